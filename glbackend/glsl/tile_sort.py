"""The stable merge sort, for workgroups.

A workgroup sorts a tile in shared memory. Each further pass merges up to eight runs at once, so
the data makes a third as many trips through memory as when pairs are merged.

Where only a few of each line are wanted, every tile keeps that many, and those are sorted again.
"""

from math import ceil, log2
from typing import NamedTuple

from glbackend.core.dtypes import INT32, PLANES, DType
from glbackend.core.layout import round_up
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.skeletons import Skeleton, own_indices, stored
from glbackend.glsl.sort_runs import Runs, key_constants, power_of_two
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.glsl.store_first import repeatable
from glbackend.kernels.ordering import Sort

THREADS = 256
_WAYS = 8
_CUT_THREADS = 64
_LEAST_SHRINKING = 4  # of a pass that sorts tiles again. With less, merging takes fewer passes.
LEVEL_WORK = 50  # instructions an element, to merge two runs in shared memory
_CUT_STEP_WORK = 150


class SortEstimate(NamedTuple):
    """The work of one sort, for placement."""

    launches: int
    trips: int  # of all the elements through memory
    levels: int  # of merging them in shared memory


def _items_a_thread(dtype: DType, indices: bool) -> int:
    """Count a thread's elements, so that a tile fits the 32 KiB that OpenGL 4.3 promises."""
    return 16 if PLANES[dtype] + indices == 1 else 8


def estimate_sort(sort: Sort, dtype: DType, length: int) -> SortEstimate:
    """Estimate the work of sorting lines of `length`, for placement."""
    tile, kept = THREADS * _items_a_thread(dtype, sort.indices), power_of_two(sort.count)
    # Past `count`, each level has half the elements of the last, so they add up to one more.
    levels = min(length - 1, 2 * kept - 1).bit_length()
    if length <= tile:
        return SortEstimate(1, 1, levels)
    if _sorts_tiles_again(sort.count, tile):
        return SortEstimate(
            estimate_sort(sort, dtype, -(-length // tile) * sort.count).launches + 1, 1, levels
        )
    merges, whole = (ceil(log2(max(x / tile, 1)) / log2(_WAYS)) for x in (length, sort.count))
    return SortEstimate(1 + 2 * merges, 1 + whole, levels)


def _sorts_tiles_again(count: int, tile: int) -> bool:
    return count * _LEAST_SHRINKING <= tile


def sorted_in_tiles(schedule: Schedule, sort: Sort, source: Source, length: int) -> list[Slot]:
    """Sort `source`'s lines of `length`. In the results, each line starts at a texel."""
    sorter = _TileSorter(schedule, sort, source.operand.dtype, source.operand.size // length)
    if source.operand.maps and schedule.target.profile.fetch_loops:  # each read would be a loop
        source = stored(schedule, source)
    sorter.sort_tiles(repeatable(schedule, source), length, length)
    while not sorter.is_done:
        sorter.go_on()
    return sorter.slots


class _TileSorter:
    """Adds the passes of one sort, and tracks the runs that the latest one wrote."""

    def __init__(self, schedule: Schedule, sort: Sort, dtype: DType, lines: int) -> None:
        self._schedule, self._sort, self._dtype, self._lines = schedule, sort, dtype, lines
        self._lanes = schedule.target.lanes
        self._items = _items_a_thread(dtype, sort.indices)
        self._tile = THREADS * self._items
        self._runs = Runs(0, 0)
        self.slots: list[Slot] = []
        self.is_done = False

    def go_on(self) -> None:
        """Add the next passes: sort what the tiles kept, or merge their runs."""
        given = self._runs
        stride = round_up(given.length, self._lanes)
        values, *indices = (Source.of(slot, (self._lines * stride,)) for slot in self.slots)
        if _sorts_tiles_again(self._sort.count, self._tile):
            self.sort_tiles(values, given.length, stride, *indices)
        else:
            self._merge(given, values, *indices)

    def sort_tiles(self, x: Source, length: int, stride: int, index: Source | None = None) -> None:
        """Sort each piece of a line: a tile, or the whole line if several fit in one."""
        lanes, tile = self._lanes, self._tile
        piece = min(max(power_of_two(length), self._items), tile)
        pieces = -(-length // piece)
        self._advance(Runs(length, piece))
        aligned = self._lines == 1 or stride % lanes == 0
        skeleton = self._pass("sort_tiles", ALIGNED=aligned, READS_INDICES=index is not None)
        skeleton.divisors(u_pieces=pieces)
        skeleton.integers(
            u_length=length,
            u_stride=stride,
            u_lines=self._lines,
            u_piece_shift=piece.bit_length() - 1,
            u_longest_shift=max(power_of_two(self._sort.count), self._items).bit_length() - 1,
            u_run_texels=self._runs.run // lanes,
        )
        skeleton.read("x", x, Entry.TEXEL if aligned else Entry.RUN, tile // lanes)
        if index is not None:
            skeleton.read("x_index", index, times=tile // lanes)
        self._finish(skeleton, piece.bit_length(), -(-self._lines * pieces * piece // tile))

    def _merge(self, given: Runs, x: Source, index: Source | None = None) -> None:
        lanes = self._lanes
        levels = (min(-(-given.length // given.run), _WAYS) - 1).bit_length()
        self._advance(Runs(given.length, given.run << levels))
        # A run's share of a tile starts at a thread, which leaves gaps.
        span, merged = self._tile - _WAYS * self._items, self._runs
        run = min(merged.run, merged.length)
        run_tiles = -(-run // span)
        line_tiles = merged.length // run * run_tiles - (-(merged.length % run) // span)
        tiles = self._lines * line_tiles

        def shape(skeleton: Skeleton) -> None:
            skeleton.divisors(u_line_tiles=line_tiles)
            skeleton.divisors(u_run_tiles=run_tiles)
            skeleton.integers(
                u_levels=levels,
                u_input=given.length,
                u_input_run=given.run,
                u_output=merged.length,
                u_output_run=run,
                u_span=span,
            )

        constants = key_constants(self._dtype) | {"STORES_VALUES": False, "WAYS": _WAYS}
        cutting = Skeleton(self._schedule, self._dtype, "sort_ways", "sort_cuts", **constants)
        shape(cutting)
        cutting.integers(u_tiles=tiles, u_flip=-self._sort.descending)
        steps = 2 * _WAYS * run.bit_length() * _CUT_THREADS // lanes
        cutting.read("x", x, times=steps)
        cutting.spend(steps * _CUT_STEP_WORK)
        (cuts,) = cutting.finish(tiles * _WAYS, [INT32], _CUT_THREADS, -(-tiles // _CUT_THREADS))

        skeleton = self._pass("sort_ways", "sort_merge_ways", WAYS=_WAYS)
        shape(skeleton)
        skeleton.read("cuts", Source.of(cuts, (tiles * _WAYS,)))
        skeleton.read("x", x, Entry.RUN, self._tile // lanes)
        skeleton.read(
            "x_index", index or own_indices(x.operand.shape), Entry.RUN, self._tile // lanes
        )
        self._finish(skeleton, levels, tiles)

    def _advance(self, whole: Runs) -> None:
        self._runs = whole.cut(round_up(self._sort.count, self._lanes), self._sort.count)
        self.is_done = whole.run >= whole.length

    @property
    def _stores_values(self) -> bool:
        return self._sort.values or not self.is_done

    def _pass(self, *files: str, **constants: int) -> Skeleton:
        constants |= key_constants(self._dtype) | {"ITEMS": self._items}
        constants |= {"STORES_VALUES": self._stores_values, "STORES_INDICES": self._sort.indices}
        skeleton = Skeleton(self._schedule, self._dtype, "sort_shared", *files, **constants)
        skeleton.integers(
            u_flip=-self._sort.descending, u_line_texels=self._runs.texels(self._lanes)
        )
        return skeleton

    def _finish(self, skeleton: Skeleton, levels: int, groups: int) -> None:
        skeleton.spend(levels * LEVEL_WORK * self._tile // self._lanes)
        dtypes = [self._dtype] * self._stores_values + [INT32] * self._sort.indices
        size = self._lines * round_up(self._runs.length, self._lanes)
        self.slots = skeleton.finish(size, dtypes, THREADS, groups)
