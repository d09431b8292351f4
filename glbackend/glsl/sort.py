"""A stable merge sort: one pass makes short runs, and each further pass merges pairs of them.

Where only the first few of a line are wanted, runs stop growing at that length, so from then on
each pass writes half as much as the one before.

This is the form for fragment shaders. `tile_sort.py` has the one for workgroups.
"""

from glbackend.core.dtypes import INT32, PLANES, DType
from glbackend.core.layout import Layout, round_up
from glbackend.glsl import selection
from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import check_indexable
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.skeletons import Skeleton, own_indices, stored
from glbackend.glsl.sort_runs import Runs, key_constants, power_of_two
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import MAX_ELEMENTS, Slot, Target
from glbackend.glsl.tile_sort import sorted_in_tiles
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ordering import OrderStatistics, Sort
from glbackend.kernels.reduce import Span

_FIRST_RUN_TEXELS = 4  # counting each plane: more would take all of a GPU's registers
# Each texel of a first run computes the operand again, so one that takes more work is stored first.
_MAX_REREAD_WORK = 100
# A pass of its own to narrow the searches pays in a large sort, once its runs are long.
_SPLIT_SPACING, _SPLIT_RUN_TEXELS, _SPLIT_TEXELS = 16, 1 << 7, 1 << 17


@lower_operation.register
def _sort(operation: Sort, kernel: Kernel, schedule: Schedule, source: Source) -> list[Slot]:
    span, lines = _as_lines(source, operation)
    if selection.partitions(schedule.target, operation, span):
        slots = selection.partitioned_lines(schedule, operation, lines, span.length)
    else:
        slots = sorted_lines(schedule, operation, lines, span.length)
    return [_from_lines(schedule, slot, span._replace(length=operation.count)) for slot in slots]


@lower_operation.register
def _order_statistics(
    operation: OrderStatistics, kernel: Kernel, schedule: Schedule, source: Source
) -> Slot:
    (span, lines), places = _as_lines(source, operation), operation.places
    if selection.selects(schedule.target, places, span):
        slot = selection.selected(schedule, lines, span.length, places)
    else:
        sort = Sort(0, span.length, descending=False, values=True, indices=False)
        (slot,) = sorted_lines(schedule, sort, lines, span.length)
        slot = selection.read_places(schedule, slot, span, places)
    return _from_lines(schedule, slot, span._replace(length=len(places)))


def _as_lines(source: Source, operation: Sort | OrderStatistics) -> tuple[Span, Source]:
    """View `source` with the operation's axis last."""
    outer, length, inner = span = Span.along(source.operand.shape, operation.axis, operation.axis)
    check_indexable(operation.name, span)
    return span, source.viewed(Layout((outer, inner, length), (length * inner, 1, inner)))


def _from_lines(schedule: Schedule, slot: Slot, span: Span) -> Slot:
    """Put lines that each start at a texel into the flat order of `span`."""
    outer, length, inner = span
    stride = round_up(length, schedule.target.lanes)
    if inner == 1 and (outer == 1 or stride == length):
        return slot
    layout = Layout(tuple(span), (inner * stride, 1, stride))
    return schedule.store(Source.of(slot, (outer * inner * stride,)).viewed(layout))


def sorted_vector(
    schedule: Schedule, source: Source, indices: bool = False, longest_run: int = MAX_ELEMENTS
) -> list[Source]:
    """Sort all of `source`'s elements in ascending order, with their `indices` if asked."""
    size = source.operand.size
    operation = Sort(0, size, descending=False, values=True, indices=indices)
    slots = sorted_lines(schedule, operation, source, size, longest_run)
    return [Source.of(slot, (size,)) for slot in slots]


def sorts_in_tiles(target: Target, sort: Sort, dtype: DType, length: int) -> bool:
    """Tell whether workgroups sort such lines. The shortest take one pass without them."""
    # A processor also runs the threads that have nothing left to do once runs are cut short.
    is_suited = target.profile.shared_memory or (target.compute and sort.count == length)
    is_long = length > _FIRST_RUN_TEXELS // PLANES[dtype] * target.lanes
    return target.workgroups and is_suited and is_long


def sorted_lines(
    schedule: Schedule, sort: Sort, source: Source, length: int, longest_run: int = MAX_ELEMENTS
) -> list[Slot]:
    """Sort `source`'s lines of `length`, or only their runs of up to `longest_run`.

    In the results, each line starts at a texel.
    """
    if length <= longest_run and sorts_in_tiles(
        schedule.target, sort, source.operand.dtype, length
    ):
        return sorted_in_tiles(schedule, sort, source, length)
    sorter = _Sorter(
        schedule, sort, source.operand.dtype, source.operand.size // length, longest_run
    )
    slots = sorter.start(source, length)
    while not sorter.is_done:
        slots = sorter.merge(slots)
    return slots


class _Sorter:
    """Adds the passes of one sort, and tracks the runs that the latest one wrote."""

    def __init__(
        self, schedule: Schedule, sort: Sort, dtype: DType, lines: int, longest_run: int
    ) -> None:
        self._schedule, self._sort, self._dtype = schedule, sort, dtype
        self._lines, self._longest_run, self._lanes = lines, longest_run, schedule.target.lanes
        self._runs = Runs(0, 0)
        self.is_done = False

    def start(self, source: Source, length: int) -> list[Slot]:
        lanes = self._lanes
        texels = min(power_of_two(-(-length // lanes)), _FIRST_RUN_TEXELS // PLANES[self._dtype])
        self._advance(Runs(length, texels * lanes))
        if texels > 1 and (source.operand.maps or source.work > _MAX_REREAD_WORK):
            source = stored(self._schedule, source)
        aligned = self._lines == 1 or length % lanes == 0
        skeleton = self._pass("sort_start", length, TEXELS=texels, ALIGNED=aligned)
        skeleton.read("x", source, Entry.TEXEL if aligned else Entry.RUN, 2 * texels)
        return self._finish(skeleton)

    def merge(self, slots: list[Slot]) -> list[Slot]:
        given, shape = self._runs, (self._texels * self._lanes,)
        self._advance(Runs(given.length, 2 * given.run))
        splits = given.run // self._lanes >= _SPLIT_RUN_TEXELS and self._texels >= _SPLIT_TEXELS

        def merging(finds: bool) -> Skeleton:
            reads = splits and not finds
            constants = {"FINDS_SPLITS": finds, "READS_SPLITS": reads, "SPACING": _SPLIT_SPACING}
            skeleton = self._pass("sort_merge", given.length, **constants)
            skeleton.integers(
                u_input_line_texels=given.texels(self._lanes),
                u_input_run_texels=given.run // self._lanes,
            )
            fetches = 2 * (_SPLIT_SPACING if reads else given.run).bit_length()
            skeleton.read("x", Source.of(slots[0], shape), times=fetches // self._lanes + 4)
            has_indices = self._sort.indices and not finds
            skeleton.read(
                "x_index", Source.of(slots[1], shape) if has_indices else own_indices(shape)
            )
            return skeleton

        skeleton = merging(finds=False)
        if splits:
            size = -(-self._texels // _SPLIT_SPACING) * self._lanes  # a texel for each
            (found,) = merging(finds=True).finish(size, [INT32])
            skeleton.read("splits", Source.of(found, (size,)))
        return self._finish(skeleton)

    @property
    def _texels(self) -> int:
        return self._lines * self._runs.texels(self._lanes)

    @property
    def _stores_values(self) -> bool:
        return self._sort.values or not self.is_done

    def _advance(self, whole: Runs) -> None:
        count = self._sort.count
        self._runs = whole.cut(max(power_of_two(count), self._lanes), count)
        self.is_done = whole.run >= min(whole.length, self._longest_run)

    def _pass(self, name: str, input_length: int, **constants: int) -> Skeleton:
        constants |= key_constants(self._dtype)
        constants |= {"STORES_VALUES": self._stores_values, "STORES_INDICES": self._sort.indices}
        skeleton = Skeleton(self._schedule, self._dtype, "sort_runs", name, **constants)
        skeleton.divisors(u_line_texels=self._runs.texels(self._lanes))
        skeleton.integers(
            u_run_shift=(self._runs.run // self._lanes).bit_length() - 1,
            u_last_texel=self._texels - 1,
            u_length=input_length,
            u_flip=-self._sort.descending,
        )
        return skeleton

    def _finish(self, skeleton: Skeleton) -> list[Slot]:
        dtypes = [self._dtype] * self._stores_values + [INT32] * self._sort.indices
        return skeleton.finish(self._texels * self._lanes, dtypes)
