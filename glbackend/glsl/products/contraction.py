"""Chooses how a contraction runs: the kernel, its tiles, and which factors are copied first."""

from collections.abc import Iterator
from math import gcd, prod
from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.products.direct import direct_cost, multiply_directly
from glbackend.glsl.products.factors import (
    FETCH_COST,
    LAUNCH_COST,
    Factor,
    Sizes,
    idle_cost,
    is_narrow,
)
from glbackend.glsl.products.packing import copy_cost, packed, packed_size
from glbackend.glsl.products.readers import Reader
from glbackend.glsl.products.tiles import Division, multiply_tiles
from glbackend.glsl.products.tilings import Scheme, Tiling, largest_tiling, one_row, one_texel
from glbackend.glsl.storage import Slot, Target

_LARGE_PROGRAM = LAUNCH_COST // 4  # large tiles are slower to compile; this is for one lane
_LARGE_MATRIX = 1 << 20  # elements; under a vector, more than a GPU's caches hide
# A workgroup stays on one core, and a large card has over a hundred. So the largest tiles need this
# many times the invocations that keep an ordinary GPU busy.
_LARGE_TILE_WAVES = 4
_CACHE_MISSES = 192  # of each step down the columns of a large matrix


class TileChoice(NamedTuple):
    """One way to run in tiles, with its cost. A factor with no reader is packed first."""

    cost: int  # in multiply-adds
    division: Division
    left: Reader | None
    right: Reader | None


class _Reading(NamedTuple):
    """The costs of reading a factor in place and of copying it, whatever the tiles."""

    in_place: dict[bool, tuple[Reader, int]]  # by `one_line`, with the cost of a block
    packed_size: int
    copy_cost: int | None  # None: it is never copied

    @staticmethod
    def of(factor: Factor | None, lanes: int) -> "_Reading | None":
        if factor is None:
            return None
        readers = {one_line: Reader.of(factor, lanes, one_line) for one_line in (False, True)}
        in_place = {key: (x, x.block_cost) for key, x in readers.items() if x is not None}
        size = packed_size(factor, lanes)
        stays = factor.overlaps or (in_place and is_narrow(factor.source))
        return _Reading(in_place, size, None if stays else copy_cost(factor.source, size, lanes))


def contract(schedule: Schedule, left: Factor, right: Factor) -> Slot:
    """Add the passes of a contraction, and return the slot of its flat result."""
    if right.indexing.lines.size == 1:  # a column lies as a row does, and a row fills texels
        left, right = right, left
    target, sizes = schedule.target, Sizes.of(left.indexing, right.indexing)
    choice = cheapest_tiles(target, left.source.operand.dtype, sizes, left, right)
    # A network's product keeps its programs on a short input, where compiling is the real cost.
    is_layer = min(sizes[1:]) >= 3 and max(sizes[1:]) >= 32
    if choice is None or direct_cost(target, left, right) + LAUNCH_COST * is_layer < choice.cost:
        return multiply_directly(schedule, left, right)
    readers = [
        reader or packed_reader(schedule, factor)
        for reader, factor in ((choice.left, left), (choice.right, right))
    ]
    return multiply_tiles(schedule, *_for_few_rows(target, choice.division, *readers))


def _for_few_rows(
    target: Target, division: Division, left: Reader, right: Reader
) -> tuple[Division, Reader, Reader]:
    """Adapt tiles to a product whose time goes into reading the right factor."""
    sizes, lanes = division.sizes, target.lanes
    paired = right.paired() if left.run_length % (2 * lanes) == 0 else right
    if target.profile.coalesces and sizes.rows == 1 and left.by_term and right.by_term:
        stretch = gcd(paired.stretch, left.run_length) // lanes
        division = division.in_turns(target, stretch, sizes.outputs * sizes.inner >= _LARGE_MATRIX)
    if paired.in_pairs and division.tiling.rows == 1 and division.repeats == 1:
        return division.in_pairs(), left, paired
    return division, left, right


def packed_reader(schedule: Schedule, factor: Factor) -> Reader:
    """Add the pass that packs `factor`, and return what reads the copy."""
    return copy_reader(packed(schedule, factor), schedule.target.lanes)


def copy_reader(copy: Factor, lanes: int) -> Reader:
    """Make the reader of a packed copy."""
    reader = Reader.of(copy, lanes, one_line=True)
    assert reader is not None  # a copy has one input and no ops
    return reader


def cheapest_tiles(
    target: Target, dtype: DType, sizes: Sizes, left: Factor | None, right: Factor | None
) -> TileChoice | None:
    """Choose the cheapest tiles, or None if none fit. The caller packs a factor given as None."""
    return min(
        _choices(target, dtype, sizes, left, right), key=lambda choice: choice.cost, default=None
    )


def _choices(
    target: Target, dtype: DType, sizes: Sizes, left: Factor | None, right: Factor | None
) -> Iterator[TileChoice]:
    busy = target.profile.busy_tiles
    divisions = [
        Division.of(target, tiling, sizes, invocations)
        for tiling in _tilings(target, dtype, sizes, right)
        for invocations in (1, busy)
    ]
    factors = [(_Reading.of(left, target.lanes), True), (_Reading.of(right, target.lanes), False)]
    for division in dict.fromkeys(each for x in divisions if x for each in x.variants()):
        first, second = [
            min(_ways(target, division, factor, is_left), key=_cost, default=None)
            for factor, is_left in factors
        ]
        if first and second:
            cost = division.invocations * division.summing_cost + division.finishing_cost
            cost += idle_cost(target, division.invocations, division.steps * division.repeats)
            cost += _LARGE_PROGRAM // target.lanes * (division.tiling != one_texel(target.lanes))
            yield TileChoice(cost + first[0] + second[0], division, first[1], second[1])


def _tilings(target: Target, dtype: DType, sizes: Sizes, right: Factor | None) -> list[Tiling]:
    tilings = [one_texel(target.lanes), largest_tiling(target, dtype)]
    if tilings[-1].scheme == Scheme.SHARED and dtype.kind == "f":  # integers multiply too slowly
        doubled = tilings[-1]._replace(own_texels=2)
        threads = sizes.batch * prod(doubled.cover(sizes.rows, sizes.columns)) * doubled.invocations
        tilings += [doubled] * (threads >= _LARGE_TILE_WAVES * target.profile.busy_tiles)
    if sizes.rows == 1 and target.profile.cache_elements is not None and not target.compute:
        reader = Reader.of(right, target.lanes) if right and is_narrow(right.source) else None
        tilings.append(
            one_row(target, dtype, narrow_rows=reader is not None and not reader.by_term)
        )
    return tilings


def _fits_registers(reader: Reader, division: Division) -> bool:
    if division.tiling.targets > 1 and reader.shuffles_planes:
        return False
    if division.tiling.scheme == Scheme.SHARED and division.tiling.own_texels > 1:
        return reader.is_light
    return division.repeats == 1 or reader.is_plain  # repeats are one more loop


def _cost(way: tuple[int, Reader | None]) -> int:
    return way[0]


def _ways(
    target: Target, division: Division, factor: _Reading | None, is_left: bool
) -> Iterator[tuple[int, Reader | None]]:
    """Yield (cost, reader) for reading a factor in place, and (cost, None) for a packed copy."""
    lanes, cached = target.lanes, target.profile.cache_elements
    from_copy = division.invocations * division.reading_cost(lanes * FETCH_COST, is_left)
    if factor is None:
        yield from_copy, None
        return
    size = factor.packed_size
    one_line = is_left and division.tiling.own_rows < lanes
    reader, block_cost = factor.in_place.get(one_line, (None, 0))
    if reader is not None and _fits_registers(reader, division):
        cost = division.invocations * division.reading_cost(block_cost, is_left)
        misses_cache = cached is not None and size >= cached and not reader.by_term
        yield cost + division.invocations * division.steps * _CACHE_MISSES * misses_cache, reader
    if size <= target.capacity and factor.copy_cost is not None:
        yield from_copy + factor.copy_cost, None
