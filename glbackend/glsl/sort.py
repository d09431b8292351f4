"""A stable merge sort: one pass makes short runs, and each further pass merges pairs of them.

Where only the first few of a line are wanted, runs stop growing at that length, so from then on
each pass writes half as much as the one before.
"""

from typing import NamedTuple

from glbackend.core.dtypes import INT32, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.core.layout import Layout
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.skeletons import Skeleton, own_indices, stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import MAX_ELEMENTS, Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ordering import Sort
from glbackend.kernels.reduce import Span

_FIRST_RUN_TEXELS = 4
_MAX_REREAD_WORK = 100  # of an operand that each texel of a first run computes again


class _Runs(NamedTuple):
    """Lines of sorted runs, as `kernels/sort_runs.glsl` lays them out."""

    length: int  # of a line
    run: int  # elements

    def texels(self, lanes: int) -> int:
        return -(-self.length // lanes)

    def cut(self, run: int, count: int) -> "_Runs":
        """These runs, with only the first `run` of each kept, or `count` of a line's only run."""
        if self.length <= self.run:
            return _Runs(min(self.length, count), min(self.run, run))
        whole, rest = divmod(self.length, self.run)
        run = min(self.run, run)
        return _Runs(whole * run + min(rest, run), run)


def key_constants(dtype: DType) -> dict[str, int]:
    """What `kernels/sort_keys.glsl` needs to know of a dtype."""
    return {"FLOAT": dtype.kind == "f", "UNSIGNED": dtype.kind == "u", "WIDE": dtype.itemsize == 8}


@lower_operation.register
def _sort(operation: Sort, kernel: Kernel, schedule: Schedule, source: Source) -> list[Slot]:
    span = Span.along(source.operand.shape, operation.axis, operation.axis)
    outer, length, inner = span
    if span.size > MAX_ELEMENTS:  # possible, since a fused operand needs no texture
        raise OutOfMemoryError(
            f"{operation.name} of {span.size:,} elements: a shader indexes {MAX_ELEMENTS:,}"
        )
    lines = source.viewed(Layout((outer, inner, length), (length * inner, 1, inner)))
    slots = sorted_lines(schedule, operation, lines, length)
    stride = _round_up(operation.count, schedule.target.lanes)
    layout = Layout((outer, operation.count, inner), (inner * stride, 1, stride))
    if inner == 1 and (outer == 1 or stride == operation.count):
        return slots
    padded = (outer * inner * stride,)
    return [schedule.store(Source.of(slot, padded).viewed(layout)) for slot in slots]


def sorted_vector(
    schedule: Schedule, source: Source, indices: bool = False, longest_run: int = MAX_ELEMENTS
) -> list[Source]:
    """All of `source`'s elements in ascending order, and if asked their indices."""
    size = source.operand.size
    operation = Sort(0, size, descending=False, values=True, indices=indices)
    slots = sorted_lines(schedule, operation, source, size, longest_run)
    return [Source.of(slot, (size,)) for slot in slots]


def sorted_lines(
    schedule: Schedule, sort: Sort, source: Source, length: int, longest_run: int = MAX_ELEMENTS
) -> list[Slot]:
    """`source`'s lines of `length`, each starting at a texel. Merging stops at `longest_run`."""
    lanes, dtype = schedule.target.lanes, source.operand.dtype
    lines, kept = source.operand.size // length, max(_power_of_two(sort.count), lanes)

    def sort_pass(name: str, given: int, whole: _Runs, **constants: int) -> tuple[Skeleton, _Runs]:
        runs, is_last = whole.cut(kept, sort.count), whole.run >= min(whole.length, longest_run)
        stores = {"STORES_VALUES": sort.values or not is_last, "STORES_INDICES": sort.indices}
        files = ("sort_keys", "sort_runs", name)
        skeleton = Skeleton(schedule, dtype, *files, **key_constants(dtype), **stores, **constants)
        skeleton.uniforms["u_line_texels"] = divisor_uniform(runs.texels(lanes))
        skeleton.integers(
            u_run_shift=(runs.run // lanes).bit_length() - 1,
            u_last_texel=lines * runs.texels(lanes) - 1,
            u_length=given,
            u_flip=-sort.descending,
        )
        return skeleton, runs

    texels = min(_power_of_two(-(-length // lanes)), _FIRST_RUN_TEXELS)
    if min(kept // lanes, texels) > 1 and (source.operand.maps or source.work > _MAX_REREAD_WORK):
        source = stored(schedule, source)
    aligned, whole = lines == 1 or length % lanes == 0, _Runs(length, texels * lanes)
    skeleton, runs = sort_pass("sort_start", length, whole, TEXELS=texels, ALIGNED=aligned)
    skeleton.read("x", source, Entry.TEXEL if aligned else Entry.RUN, 2 * texels)
    while True:
        size = lines * runs.texels(lanes) * lanes
        if whole.run >= min(whole.length, longest_run):
            return skeleton.finish(size, [dtype] * sort.values + [INT32] * sort.indices)
        slots = skeleton.finish(size, [dtype] + [INT32] * sort.indices)
        values, *indices = (Source.of(slot, (size,)) for slot in slots)
        given, whole = runs, _Runs(runs.length, 2 * runs.run)
        skeleton, runs = sort_pass("sort_merge", given.length, whole)
        skeleton.integers(
            u_input_line_texels=given.texels(lanes), u_input_run_texels=given.run // lanes
        )
        skeleton.read("x", values, times=2 * given.run.bit_length() // lanes + 4)
        skeleton.read("x_index", indices[0] if indices else own_indices((size,)))


def _power_of_two(size: int) -> int:
    """The least that is at least `size`."""
    return 1 << (size - 1).bit_length()


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step
