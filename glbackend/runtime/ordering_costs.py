"""Estimates what sorts, searches and scatters cost, beyond reading operands and writing results."""

from math import ceil, log2

from glbackend.core.dtypes import BOOL, INT32, PLANES, DType
from glbackend.cpu.search import STEP_NANOSECONDS
from glbackend.glsl import selection, tile_sort
from glbackend.glsl.counting import counts_in_a_texture, counts_in_shared_memory, sorted_part
from glbackend.glsl.exact_sums import adds_exactly, words_a_bin
from glbackend.glsl.scan import count_passes
from glbackend.glsl.sort import sorts_in_tiles
from glbackend.glsl.storage import Target
from glbackend.kernels.kernel import Effort, Kernel
from glbackend.kernels.movement import Scatter
from glbackend.kernels.ordering import BinCount, Compact, OrderStatistics, Sort
from glbackend.kernels.reduce import Span
from glbackend.kernels.search import IsIn, SearchSorted
from glbackend.ops.arithmetic import ADD

# In plain reads and writes of an element, as `Rates.element` prices them.
_MERGE, _MERGE_STEP = 6.0, 1.5  # for each element of a merge pass, and each step of its search
_SEARCH_STEP = 4.0
_SEGMENTS = 24.0  # for each value that is combined
_ATOMIC = 4.0
# The same for an element, where a processor's cores imitate shared memory and atomics.
_CORES_LEVEL, _CORES_ROUND, _CORES_GROUPING, _CORES_DIGIT = 9.0, 7.0, 15.0, 25.0

_GROUPING_WORK, _DIGIT_WORK = 150, 60  # instructions

_FIRST_RUN = 16  # elements that a merge sort's first pass puts in order
_MAX_STEPS = 6  # where a pass of splits narrows the search

# Nanoseconds on NumPy.
_SORT_STEP = 0.6  # an element, for each doubling of the line; from 0.2 to 2, by processor
_ORDER = 6.0  # an element, to make keys that hold its index
_LINE = 40.0  # to start sorting one line
_SELECTION = 4.0  # an element, to find the few that `top_k` sorts
_INDEXED = 2.0  # an element that is read, written or counted by its index
_HOST_MASK = 1.0  # an element of a mask whose positions are listed


def ordering_effort(kernel: Kernel, target: Target | None) -> Effort | None:
    """Estimate a sort, search, count or scatter. Return None for any other operation."""
    operation, sizes = kernel.operation, [operand.size for operand in kernel.operands]
    match operation:
        case Sort():
            return _ordering(operation, kernel, target, selects_only=False)
        case OrderStatistics(axis, places):
            sort = Sort(axis, kernel.operands[0].shape[axis], False, True, False, places)
            return _ordering(sort, kernel, target, selects_only=True)
        case SearchSorted():
            return _search(*sizes)
        case IsIn():
            shaders = _sum(
                _vector_sort(sizes[0], kernel.operands[0].dtype, target), _search(*sizes)
            )
            is_tabled = kernel.operands[0].dtype.kind != "f"
            return (
                shaders._replace(numpy_nanoseconds=3 * _INDEXED * sum(sizes))
                if is_tabled
                else shaders
            )
        case BinCount():
            part = min(sorted_part(kernel.size), sizes[0])
            shaders = Effort(sizes[0] * _ATOMIC, launches=2)
            if target is not None and counts_in_a_texture(kernel.size, sizes[0], target):
                shaders = _exact_sums(sizes[0], kernel.size, INT32, target)
            elif target is None or not counts_in_shared_memory(kernel.size, target):
                searches = _search(part, 2 * kernel.size * -(-sizes[0] // part))
                shaders = _sum(_merges(sizes[0], part, part), searches)
            return shaders._replace(numpy_nanoseconds=sizes[0] * _INDEXED)
        case Compact():
            shaders = _sum(_scan(sizes[0], target), _search(sizes[0] // 32 + 1, kernel.size))
            return shaders._replace(numpy_nanoseconds=sizes[0] * _HOST_MASK)
        case Scatter(axis, op, ascending):
            _, values, count = sizes
            if kernel.operands[2].dtype == BOOL:
                return _sum(_scan(count, target), Effort(2 * count, launches=1))._replace(
                    numpy_nanoseconds=values * _INDEXED
                )
            shaders = _sum(
                Effort() if ascending else _vector_sort(count, INT32, target, indices=True),
                _search(count, kernel.shape[axis]),
                Effort(values * _SEGMENTS, launches=log2(count) * 2 // 5) if op else Effort(),
                Effort(launches=1),
            )
            if op is ADD and target and adds_exactly(target, kernel.dtype, *sizes):
                shaders = _exact_sums(values, kernel.size, kernel.dtype, target)
            return shaders._replace(numpy_nanoseconds=values * _INDEXED * (2 if op else 1))
    return None


def _ordering(sort: Sort, kernel: Kernel, target: Target | None, selects_only: bool) -> Effort:
    (operand,), places = kernel.operands, sort.places
    span, size, dtype = Span.along(operand.shape, sort.axis, sort.axis), operand.size, operand.dtype
    effort = _sort(sort, size, span.length, dtype, target)
    if not places:
        return effort
    if target is not None and selects_only and selection.selects(target, places, span):
        effort = _selection(span, len(places), dtype, target)
    elif target is not None and not selects_only and selection.partitions(target, sort, span):
        grouping = 4 * PLANES[dtype] + _cores_reads(target, _CORES_GROUPING)
        effort = _sum(
            _selection(span, len(places), dtype, target),
            Effort(size * grouping, size * _GROUPING_WORK, launches=3),
        )
    return effort._replace(numpy_nanoseconds=size * _SELECTION * len(places).bit_length())


def _cores_reads(target: Target, reads: float) -> float:
    """Return `reads` on a software renderer, which only imitates shared memory, and else 0."""
    return 0 if target.profile.shared_memory else reads


def _selection(span: Span, places: int, dtype: DType, target: Target) -> Effort:
    rounds = selection.word_rounds(places) * PLANES[dtype]
    return Effort(
        span.size * rounds * (PLANES[dtype] + _cores_reads(target, _CORES_ROUND)),
        span.size * rounds * (places + 1) * selection.PLACE_WORK,
        launches=2 * rounds * (span.length > selection.PART),
    )


def _exact_sums(values: int, bins: int, dtype: DType, target: Target) -> Effort:
    digits = values * (PLANES[dtype] + (dtype.kind == "f"))
    each = _ATOMIC + _cores_reads(target, _CORES_DIGIT)
    return Effort((digits + bins * words_a_bin(dtype) / 2) * each, digits * _DIGIT_WORK, launches=2)


def _vector_sort(size: int, dtype: DType, target: Target | None, indices: bool = False) -> Effort:
    return _sort(Sort(0, size, False, True, indices), size, size, dtype, target)


def _sort(sort: Sort, size: int, length: int, dtype: DType, target: Target | None) -> Effort:
    effort = _merges(size, length, sort.count, PLANES[dtype], sort.indices)
    if target is None or not sorts_in_tiles(target, sort, dtype, length):
        return effort
    launches, trips, levels = tile_sort.estimate_sort(sort, dtype, length)
    words = PLANES[dtype] + sort.indices
    reads = 2 * words * (trips - 1) + levels * _cores_reads(target, _CORES_LEVEL * (1 + words) / 2)
    instructions = size * levels * tile_sort.LEVEL_WORK
    return effort._replace(reads=size * reads, instructions=instructions, launches=launches - 1)


def _merges(size: int, length: int, count: int, words: int = 1, indices: bool = False) -> Effort:
    merges = max(ceil(log2(length / _FIRST_RUN)), 0)
    # Past `count`, each pass has half the elements of the last, so they add up to one more.
    whole = min(merges, max(ceil(log2(count / _FIRST_RUN)), 0) + 1)
    each = _MERGE * (words + indices) + _MERGE_STEP * words * min(2 + whole / 2, _MAX_STEPS)
    numpy = log2(length) * _SORT_STEP * max(words, 1 + indices) + indices * _ORDER
    if 8 * count <= length:
        numpy = _SELECTION
    numpy = size * numpy + size // length * _LINE
    return Effort(size * (whole + 1) * each, numpy_nanoseconds=numpy, launches=merges)


def _search(length: int, sought: int) -> Effort:
    steps = length.bit_length() * sought
    return Effort(steps * _SEARCH_STEP, numpy_nanoseconds=steps * STEP_NANOSECONDS)


def _scan(size: int, target: Target | None) -> Effort:
    """Estimate the pass that packs a mask into words, and the scan of their counts."""
    passes = 1 if target is None else count_passes(Span(1, size // 32 + 1, 1), target)
    return Effort(size, launches=1 + passes)


def _sum(*parts: Effort) -> Effort:
    return Effort(*map(sum, zip(*parts, strict=True)))
