"""A contraction in tiles, in which each texel that is fetched serves many sums."""

from math import prod

from glbackend.dtypes import FLOAT16
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Pass, Reads, ints
from glbackend.glsl.products.direct import add_parts
from glbackend.glsl.products.factors import (
    MAX_STEPS,
    Factor,
    Sizes,
    bind_maps,
    ceil_div,
    divided_by,
    joined,
    round_up,
    split_steps,
)
from glbackend.glsl.products.packing import distinct_shape, packed
from glbackend.glsl.products.tile_programs import AssembleProgram, Scheme, TileProgram, Tiling
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.expression import stored_operand
from glbackend.kernels.products import accumulator
from glbackend.layout import Layout, merged

_ACCURATE_STEPS = 1024

# Costs, in multiply-adds, as llvmpipe has them.
_FETCH = 32
_GATHER = 96  # of one texel's lanes from anywhere
_STORE = 256
_COPY = 512  # of a texel, by a pass of its own

THREAD_TILES = [(2, 4), (4, 4)]


def choose_tiling(target: Target, sizes: Sizes, terms: int, copies: list[int]) -> Tiling | None:
    """The cheapest tiling, or None if the direct kernel is cheaper or there is no room.

    Tiles sum `terms` products, padding included, after packing `copies` elements.
    """
    lanes = target.lanes
    padded = sizes.batch * sizes.rows * round_up(sizes.columns, lanes)
    if max([padded * ceil_div(terms, MAX_STEPS * lanes), *copies]) > target.capacity:
        return None
    whole = sizes._replace(inner=terms)
    best = min(_tilings(target), key=lambda tiling: _cost(tiling, whole))
    tiled = _cost(best, whole) + _COPY * sum(copies) // lanes
    direct = ceil_div(sizes.outputs * sizes.inner, lanes) * 2 * _GATHER
    return best if tiled < direct else None


def copy_size(factor: Factor, lanes: int) -> int:
    """How many elements `multiply_tiles` packs for this factor."""
    if _by_term(factor, lanes) is not None:
        return 0
    batch, lines, inner = factor.indexing
    terms = prod(inner.shape[:-1]) * round_up(inner.shape[-1], lanes)
    return prod(distinct_shape(joined(batch, lines))) * terms


def multiply_tiles(schedule: Schedule, tiling: Tiling, left: Factor, right: Factor) -> Slot:
    """Add the passes of a contraction, and return the slot of its flat result."""
    target, lanes = schedule.target, tiling.lanes
    left, right = (
        packed(schedule, factor) if copy_size(factor, lanes) else factor for factor in (left, right)
    )
    sizes = Sizes.of(left.indexing, right.indexing)
    across, down = ceil_div(sizes.columns, tiling.columns), ceil_div(sizes.rows, tiling.rows)
    row_texels = ceil_div(sizes.columns, lanes)
    shape = (sizes.batch, sizes.rows, row_texels * lanes)
    tiles = sizes.batch * down * across
    parts, steps = split_steps(
        target, sizes.inner // lanes, _ACCURATE_STEPS, tiles * tiling.side**2, prod(shape)
    )
    tiles *= parts

    inputs: dict[str, Slot] = {}
    uniforms = {
        "u_tiles": ints(*divided_by(across), *divided_by(down), *divided_by(sizes.batch)),
        "u_sizes": ints(sizes.rows, row_texels, sizes.batch, parts),
        "u_inner": ints(steps * lanes, sizes.inner),
    }
    maps: dict[str, Layout] = {}
    for name, (source, (batch, lines, inner)) in (("left", left), ("right", right)):
        source.bind(name, inputs, uniforms)
        maps |= {f"{name}_batch": batch, f"{name}_line": lines, f"{name}_step": inner}
    dtype = accumulator(left.source.operand.dtype)
    orientations = (bool(_by_term(factor, lanes)) for factor in (left, right))
    dtypes = left.source.operand.dtype, right.source.operand.dtype
    reads = Reads.fastest(target, inputs=2)
    program = TileProgram(tiling, dtypes, bind_maps(maps, uniforms), *orientations, reads)
    work = 2 * steps * _step_cost(tiling)
    result = target.slot(dtype, parts * prod(shape))
    if tiling.threads:
        groups = ceil_div(tiles * tiling.side**2, tiling.threads)
        launch = Pass(program, inputs, (result,), uniforms, work * tiling.threads, groups)
        schedule.passes.append(launch)
    else:
        targets = tuple(target.slot(dtype, tiles * lanes) for _ in range(tiling.texels))
        schedule.passes.append(Pass(program, inputs, targets, uniforms, work))
        placing = {
            "u_result": ints(*divided_by(row_texels), *divided_by(sizes.rows)),
            "u_tiles": ints(across, down),
        }
        launch = Pass(AssembleProgram(tiling, dtype, reads), {}, (result,), placing, _COPY)
        for at, slot in enumerate(targets):
            Source.of(slot, ()).bind(f"target{at}", launch.inputs, placing)
        schedule.passes.append(launch)
    if parts == 1 and shape[-1] == sizes.columns:
        return result
    sums = Layout((sizes.batch * sizes.rows, sizes.columns, parts), (shape[-1], 1, prod(shape)))
    return add_parts(schedule, result, sums)


def _tilings(target: Target) -> list[Tiling]:
    lanes = target.lanes
    scale = 1 if lanes == 4 else 2
    if target.compute or (target.workgroups and not target.software):
        return [Tiling(Scheme.SHARED, 2 * scale, 2 * scale, lanes)]
    if target.workgroups:
        return [Tiling(Scheme.THREADS, r * scale, c * scale, lanes) for r, c in THREAD_TILES]
    return [Tiling(Scheme.TARGETS, scale * min(target.draw_buffers // 4, 2), scale, lanes)]


def _step_cost(tiling: Tiling) -> int:
    """Of one block's worth of terms, in one invocation."""
    fetches = (tiling.row_blocks + tiling.column_blocks) * tiling.lanes
    return fetches * _FETCH + tiling.texels * tiling.lanes**2


def _cost(tiling: Tiling, sizes: Sizes) -> int:
    tiles = (
        sizes.batch * ceil_div(sizes.rows, tiling.rows) * ceil_div(sizes.columns, tiling.columns)
    )
    each = sizes.inner // tiling.lanes * _step_cost(tiling) + tiling.texels * _STORE
    return tiles * tiling.side**2 * each


def _by_term(factor: Factor, lanes: int) -> bool | None:
    """Whether a factor's texels hold neighbouring terms or neighbouring lines; None if neither."""
    dtype = factor.source.operand.dtype
    # Decoding float16 costs more than the products, so it is done once, in packing.
    if dtype == FLOAT16 or factor.source.operand.expression != stored_operand(dtype, ()).expression:
        return None
    if lanes == 1:
        return True
    batch, lines, inner = factor.indexing
    if inner.shape[-1] % lanes:
        return None
    if _runs_in_texels(merged(inner), merged(joined(batch, lines)), lanes):
        return True
    return False if _runs_in_texels(merged(lines), merged(joined(batch, inner)), lanes) else None


def _runs_in_texels(along: Layout, others: Layout, lanes: int) -> bool:
    """Whether each texel's worth of elements of `along` is one texel, at every place in `others`."""
    if along.strides[-1:] != (1,):
        return False
    inner_size = along.shape[-1:] if len(along.shape) > 1 else ()
    steps = (others.offset, *others.strides, *along.strides[:-1], *inner_size)
    return all(step % lanes == 0 for step in steps)
