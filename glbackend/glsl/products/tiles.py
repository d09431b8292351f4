"""Lowers a contraction in tiles, so that each texel that is fetched serves many sums."""

from collections.abc import Sequence
from math import gcd, prod
from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, ceil_div, round_up
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.epilogue import no_epilogue, take_epilogue
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.products.direct import add_parts
from glbackend.glsl.products.factors import (
    FETCH_COST,
    LAUNCH_COST,
    STORE_COST,
    Sizes,
    is_long,
    split_steps,
)
from glbackend.glsl.products.readers import Reader
from glbackend.glsl.products.tile_programs import FinishProgram, TileProgram
from glbackend.glsl.products.tilings import TURN_THREADS, Scheme, Tiling, one_texel
from glbackend.glsl.sources import bind_texture
from glbackend.glsl.storage import Slot, Target, count_textures
from glbackend.kernels.products import accumulator

_ACCURATE_STEPS = 1024  # a longer sum is cut into parts, which keeps its rounding error small
_ACCURATE_VECTOR_STEPS = 128  # a vector's parts cost little to store, so they are shorter
_MOST_PARTS = 256  # that one invocation adds up
_NEIGHBOURS = 16  # texels that a GPU reads together
_LONG_PRODUCT = 8  # what a multiply-add of 64-bit integers costs
_FEWEST_TURNS = 8  # a shorter sum gains nothing by being shared
_STRIP = 8  # rows of tiles that run together, and so share the right factor in the cache
_FEWEST_SQUARES, _MOST_SQUARES = 4, 32


class Division(NamedTuple):
    """A contraction, cut into tiles and each of its sums into parts."""

    tiling: Tiling
    sizes: Sizes
    parts: int
    steps: int  # in a part
    repeats: int = 1  # tiles that a fragment sums, if it makes a texel of an unaligned result
    stretch: int = 0  # if not 0, the parts are interleaved: they take so many steps each, in turn

    @staticmethod
    def of(target: Target, tiling: Tiling, sizes: Sizes, busy: int) -> "Division | None":
        """Split the sum until `busy` threads have work.

        Return None if no texture holds the sums.
        """
        steps = ceil_div(sizes.inner, tiling.lanes)
        whole = Division(tiling, sizes, 1, steps)
        accurate = _ACCURATE_VECTOR_STEPS if sizes.rows == 1 else _ACCURATE_STEPS
        wanted = busy // whole.invocations
        division = Division(
            tiling, sizes, *split_steps(target, steps, accurate, wanted, whole.part_size)
        )
        return division if division.parts * whole.part_size <= target.capacity else None

    @property
    def tiles(self) -> int:
        """Count the tiles of one part."""
        return self.sizes.batch * prod(self.tiling.cover(self.sizes.rows, self.sizes.columns))

    @property
    def invocations(self) -> int:
        return self.parts * self.tiles * self.tiling.invocations

    @property
    def part_size(self) -> int:
        """Count the elements of one part of the result, with rows padded to whole texels."""
        batch, rows, columns, _ = self.sizes
        return batch * rows * round_up(columns, self.tiling.lanes)

    @property
    def is_aligned(self) -> bool:
        """Tell whether each row of the result starts a texel."""
        batch, rows, columns, _ = self.sizes
        return columns % self.tiling.lanes == 0 or batch * rows == 1

    @property
    def is_one_pass(self) -> bool:
        in_place = self.is_aligned or self.repeats > 1
        is_whole = self.parts == 1 or self.tiling.scheme == Scheme.TURNS
        return is_whole and in_place and self.tiling.targets == 1

    def variants(self) -> list["Division"]:
        """List itself, and any way to save the second pass of an unaligned result."""
        if self.is_aligned or self.parts > 1 or self.tiling != one_texel(self.tiling.lanes):
            return [self]
        return [self, self._replace(repeats=4 if self.sizes.columns == 1 else 3)]

    def in_turns(self, target: Target, stretch: int, is_large: bool) -> "Division":
        """Interleave the parts of a vector's sums, so that neighbours read adjacent texels.

        Workgroups do so if they can. Without them it is done only for a large matrix.
        """
        lanes = self.tiling.lanes
        steps = ceil_div(self.sizes.inner, lanes)
        stretches, tiling = ceil_div(steps, stretch), one_texel(lanes)
        for_idle = 4 * target.profile.busy_tiles * lanes // self.part_size
        parts = min(max(for_idle, 2 * _NEIGHBOURS), stretches, TURN_THREADS)
        parts = 1 << (max(parts, ceil_div(steps, _ACCURATE_VECTOR_STEPS)) - 1).bit_length()
        if target.workgroups and self.is_aligned and _FEWEST_TURNS <= parts <= TURN_THREADS:
            tiling = tiling._replace(scheme=Scheme.TURNS)
        else:
            parts = round_up(self.parts, _NEIGHBOURS)
            has_room = parts * self.part_size <= target.capacity
            if not (is_large and has_room and parts <= min(stretches, _MOST_PARTS)):
                return self
        return Division(tiling, self.sizes, parts, ceil_div(stretches, parts) * stretch, 1, stretch)

    def in_pairs(self) -> "Division":
        """Give each part an even number of steps."""
        if self.stretch:
            return self
        steps = round_up(self.steps, 2)
        return self._replace(
            parts=ceil_div(self.sizes.inner, steps * self.tiling.lanes), steps=steps
        )

    def reading_cost(self, block_cost: int, is_left: bool) -> int:
        """Estimate what one invocation spends on reading a factor, in multiply-adds."""
        tiling = self.tiling
        lines = tiling.rows if is_left else tiling.columns
        return self.repeats * self.steps * lines * block_cost // (tiling.lanes * tiling.invocations)

    @property
    def summing_cost(self) -> int:
        """Estimate what one invocation spends on multiplying and storing."""
        texels = self.tiling.own_rows * self.tiling.own_texels
        return self.repeats * texels * (self.steps * self.tiling.lanes**2 + STORE_COST)

    @property
    def finishing_cost(self) -> int:
        """Estimate the cost of the pass after the tiles', or 0 if there is none."""
        if self.is_one_pass:
            return 0
        each = self.parts * self.tiling.targets * FETCH_COST + STORE_COST
        return LAUNCH_COST + self.part_size // self.tiling.lanes * each


class _Dealing(NamedTuple):
    """A shape of render targets that gives each core an equal share: see `product_grid.glsl`."""

    square_bits: int
    block_bits: int

    @staticmethod
    def of(target: Target, tiles: int) -> "_Dealing | None":
        """Choose the shape, or None if the driver gains nothing or no texture can have it."""
        side = target.profile.core_tile
        if side is None:
            return None
        cores = target.profile.busy_invocations // side**2
        squares = min(max(2 * cores, _FEWEST_SQUARES), _MOST_SQUARES)
        dealing = _Dealing((squares - 1).bit_length(), (side // 4 - 1).bit_length())
        return dealing if max(dealing.shape(tiles)) <= target.max_side else None

    def shape(self, tiles: int) -> tuple[int, int]:
        width = 4 << (self.square_bits + self.block_bits)
        return width, round_up(ceil_div(tiles, width), 4)

    def slot(self, dtype: DType, lanes: int, tiles: int) -> Slot:
        return Slot(dtype, lanes, *self.shape(tiles))


def multiply_tiles(schedule: Schedule, division: Division, left: Reader, right: Reader) -> Slot:
    """Add the passes of a contraction, and return the slot of its flat result."""
    target, (tiling, sizes, parts, steps, repeats, stretch) = schedule.target, division
    interleaved = stretch > 0
    lanes, dtype = tiling.lanes, accumulator(left.combine.operand.dtype)
    textures = left.textures + right.textures
    is_last = division.is_one_pass
    epilogue = take_epilogue(schedule, dtype, textures) if is_last else no_epilogue(dtype)
    down, across = tiling.cover(sizes.rows, sizes.columns)
    strip = gcd(down, _STRIP) if tiling.threads else 1
    inputs: dict[str, Slot] = {}
    uniforms: Uniforms = {
        "u_strip": divisor_uniform(strip),
        "u_across": divisor_uniform(across),
        "u_strips": divisor_uniform(down // strip),
        "u_matrices": divisor_uniform(sizes.batch),
        "u_sizes": ints(sizes.rows, ceil_div(sizes.columns, lanes), sizes.batch, parts),
        "u_inner": ints((stretch or steps) * lanes, sizes.inner),
    }
    run_length = gcd(left.run_length, right.run_length)
    has_runs = run_length > 0 and not interleaved and tiling.scheme != Scheme.SHARED
    if has_runs:
        uniforms["u_run"] = divisor_uniform(run_length)
    if interleaved:
        uniforms["u_parts"] = divisor_uniform(parts)
    if repeats > 1:
        uniforms["u_columns"] = divisor_uniform(sizes.columns)
    dealing = None if tiling.threads or is_last else _Dealing.of(target, division.invocations)
    if dealing is not None:
        uniforms["u_dealing"] = ints(*dealing)
    epilogue.bind("epilogue", inputs, uniforms)
    if is_last:
        outputs = [target.slot(epilogue.operand.dtype, sizes.outputs)]
    elif tiling.threads:
        outputs = [target.slot(dtype, parts * division.part_size)]
    else:
        tiles = division.invocations
        outputs = [
            dealing.slot(dtype, lanes, tiles) if dealing else target.slot(dtype, tiles * lanes)
            for _ in range(tiling.targets)
        ]
    may_loop = tiling.rows > 1 and target.profile.max_loops is None
    program = TileProgram(
        tiling,
        dtype,
        left.bind("left", inputs, uniforms, may_loop),
        right.bind("right", inputs, uniforms, may_loop),
        repeats == 1,
        interleaved,
        has_runs,
        sizes.inner % lanes != 0,
        dealing is not None,
        epilogue.operand.expression,
        target.style_for(inputs, outputs if target.compute else outputs[:1]),
    )
    work = division.summing_cost * (_LONG_PRODUCT if is_long(dtype) else 1)
    work += epilogue.work * lanes * tiling.own_rows * tiling.own_texels
    work += division.reading_cost(left.block_cost, is_left=True)
    work += division.reading_cost(right.block_cost, is_left=False)
    groups = ceil_div(division.invocations, tiling.threads) if tiling.threads else 0
    schedule.add(program, inputs, outputs, uniforms, 2 * work * (tiling.threads or 1), groups)
    return outputs[0] if is_last else _finish(schedule, division, outputs, dealing)


def _finish(
    schedule: Schedule, division: Division, sums: Sequence[Slot], dealing: _Dealing | None
) -> Slot:
    """Add the pass that makes the flat result from the tiles' `sums`."""
    target, (tiling, sizes, parts, *_), dtype = schedule.target, division, sums[0].dtype
    textures = count_textures(sums)
    is_last = parts <= _MOST_PARTS  # or else it only puts the parts in order
    epilogue = take_epilogue(schedule, dtype, textures) if is_last else no_epilogue(dtype)
    rows, texels = (1, 1) if tiling.threads else (tiling.own_rows, tiling.own_texels)
    down, across = ceil_div(sizes.rows, rows), ceil_div(sizes.columns, texels * tiling.lanes)
    added = parts if is_last else 1
    inputs: dict[str, Slot] = {}
    uniforms: Uniforms = {
        "u_columns": divisor_uniform(sizes.columns),
        "u_rows": divisor_uniform(sizes.rows),
        "u_tiles": ints(across, down, added),
        "u_strides": ints(parts, 1) if division.stretch else ints(1, sizes.batch * down * across),
    }
    if dealing is not None:
        uniforms["u_dealing"] = ints(*dealing)
    for at, slot in enumerate(sums):
        bind_texture(f"target{at}", slot, inputs, uniforms)
    epilogue.bind("epilogue", inputs, uniforms)
    aligned = sizes.columns % tiling.lanes == 0
    expression = epilogue.operand.expression
    output = target.slot(expression.dtype, sizes.outputs * (parts // added))
    style = target.style_for(inputs, [output])
    program = FinishProgram(rows, texels, dtype, aligned, dealing is not None, expression, style)
    work = tiling.lanes * (added * textures * FETCH_COST + epilogue.work) + STORE_COST
    schedule.add(program, inputs, [output], uniforms, work)
    if is_last:
        return output
    return add_parts(schedule, output, Layout((sizes.outputs, parts), (1, sizes.outputs)))
