"""A contraction in tiles, in which each texel that is fetched serves many sums."""

from math import gcd, prod

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.products.direct import add_parts
from glbackend.glsl.products.factors import (
    MAX_STEPS,
    Factor,
    Sizes,
    bind_maps,
    ceil_div,
    divisors,
    round_up,
    split_steps,
)
from glbackend.glsl.products.packing import copy_size, holds_terms, packed
from glbackend.glsl.products.tile_programs import AssembleProgram, Scheme, TileProgram, Tiling
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.products import accumulator

_ACCURATE_STEPS = 1024
_STRIP = 8  # rows of tiles that run together, and so share the right factor in the cache
_WIDE_GRID = 512

# Costs, in multiply-adds, as llvmpipe has them.
_FETCH = 32
_GATHER = 64  # of one texel's lanes, from anywhere
_STORE = 256
_COPY = 384  # of a texel, by a pass of its own
_NEGLIGIBLE = 1 << 24


def choose_tiling(target: Target, sizes: Sizes, terms: int, copies: list[int]) -> Tiling | None:
    """The target's tiling, or None if the direct kernel is cheaper or tiles have no room.

    Tiles sum `terms` products, padding included, after packing `copies` elements.
    """
    lanes, tiling = target.lanes, _tiling(target)
    padded = sizes.batch * sizes.rows * round_up(sizes.columns, lanes)
    if max(padded * ceil_div(terms, MAX_STEPS * lanes), *copies) > target.capacity:
        return None
    invocations = sizes.batch * prod(tiling.cover(sizes.rows, sizes.columns)) * tiling.side**2
    each = terms // lanes * _step_cost(tiling) + tiling.texels * _STORE
    tiled = invocations * each + _COPY * sum(copies) // lanes
    direct = ceil_div(sizes.outputs * sizes.inner, lanes) * 2 * _GATHER
    # A network's product keeps its programs on a short input, where compiling is the real cost.
    sides = sizes.rows, sizes.columns, sizes.inner
    leeway = _NEGLIGIBLE * tiling.side if min(sides) >= 3 and max(sides) >= 32 else 0
    return tiling if tiled < max(direct, leeway) else None


def multiply_tiles(schedule: Schedule, tiling: Tiling, left: Factor, right: Factor) -> Slot:
    """Add the passes of a contraction, and return the slot of its flat result."""
    target, lanes = schedule.target, tiling.lanes
    batch, rows, columns, _ = Sizes.of(left.indexing, right.indexing)
    left = packed(schedule, left) if copy_size(target, left, columns) else left
    right = packed(schedule, right) if copy_size(target, right, rows) else right
    terms = left.indexing.inner.size
    down, across = tiling.cover(rows, columns)
    row_texels = ceil_div(columns, lanes)
    part_size = batch * rows * row_texels * lanes
    invocations = batch * down * across * tiling.side**2
    parts, steps = split_steps(target, terms // lanes, _ACCURATE_STEPS, invocations, part_size)

    strip = gcd(down, _STRIP) if tiling.threads else 1
    inputs: dict[str, Slot] = {}
    uniforms: Uniforms = {
        "u_tiles": divisors(strip, across, down // strip, batch),
        "u_sizes": ints(rows, row_texels, batch, parts),
        "u_inner": ints(steps * lanes, terms),
    }
    maps: dict[str, Layout] = {}
    for name, (source, indexing) in (("left", left), ("right", right)):
        source.bind(name, inputs, uniforms)
        maps |= {f"{name}_{axes}": layout for axes, layout in indexing._asdict().items()}
    program = TileProgram(
        tiling,
        (left.source.operand.dtype, right.source.operand.dtype),
        bind_maps(maps, uniforms),
        bool(holds_terms(left, lanes)),
        bool(holds_terms(right, lanes)),
        target.style(inputs=2),
    )
    work = 2 * steps * _step_cost(tiling) + tiling.texels * _STORE
    result = target.slot(accumulator(left.source.operand.dtype), parts * part_size)
    if tiling.threads:
        groups = ceil_div(parts * invocations, tiling.threads)
        schedule.add(program, inputs, [result], uniforms, work * tiling.threads, groups)
    else:
        targets = [_grid(target, result.dtype, parts * invocations) for _ in range(tiling.texels)]
        schedule.add(program, inputs, targets, uniforms, work)
        placing: Uniforms = {"u_result": divisors(row_texels, rows), "u_tiles": ints(across, down)}
        assemble = AssembleProgram(tiling, result.dtype, program.style)
        inputs = {}
        for at, slot in enumerate(targets):
            Source.of(slot, ()).bind(f"target{at}", inputs, placing)
        schedule.add(assemble, inputs, [result], placing, _COPY)
    if parts == 1 and columns % lanes == 0:
        return result
    sums = Layout((batch * rows, columns, parts), (row_texels * lanes, 1, part_size))
    return add_parts(schedule, result, sums)


def _tiling(target: Target) -> Tiling:
    """Eight by eight sums an invocation, or as many as its render targets hold.

    On llvmpipe, tiles four times as large save a fifth of the time and compile five times as long.
    """
    lanes = target.lanes
    if target.workgroups:
        scheme = Scheme.SHARED if target.profile.shared_memory or target.compute else Scheme.THREADS
        blocks = 2 if lanes == 4 else 4
        return Tiling(scheme, blocks, blocks, lanes)
    blocks = 1 if lanes == 4 else 2  # for four targets
    return Tiling(
        Scheme.TARGETS, blocks * (2 if target.profile.draw_buffers >= 8 else 1), blocks, lanes
    )


def _step_cost(tiling: Tiling) -> int:
    """Of one block's worth of terms, in one invocation."""
    fetches = (tiling.row_blocks + tiling.column_blocks) * tiling.lanes
    return fetches * _FETCH + tiling.texels * tiling.lanes**2


def _grid(target: Target, dtype: DType, texels: int) -> Slot:
    """A render target. llvmpipe gives each thread 64 by 64 texels, so a small square gets one."""
    square = target.slot(dtype, texels * target.lanes)
    if target.profile.core_tile is None:
        return square
    wide = min(max(texels // 4, 1), _WIDE_GRID, target.max_side)
    width = max(square.width, 1 << (wide.bit_length() - 1))
    return Slot(dtype, target.lanes, width, ceil_div(texels, width))
