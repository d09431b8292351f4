"""What sorting, searching and scattering cost, beyond reading operands and writing results."""

from math import ceil, log2

from glbackend.core.dtypes import BOOL
from glbackend.cpu.search import STEP_NANOSECONDS
from glbackend.glsl.counting import counts_in_shared_memory, sorted_part
from glbackend.glsl.storage import Target
from glbackend.kernels.kernel import Effort, Kernel
from glbackend.kernels.movement import Scatter
from glbackend.kernels.ordering import BinCount, Compact, Sort
from glbackend.kernels.search import IsIn, SearchSorted

# In plain reads and writes of an element, as `Rates.element` prices them.
_MERGE, _MERGE_STEP = 6.0, 1.5  # for each element of a merge pass, and each step of its search
_SEARCH_STEP = 4.0
_SEGMENTS = 24.0  # for each value that is combined
_ATOMIC = 4.0

_FIRST_RUN = 16
_MAX_STEPS = 6  # where a pass of splits narrows the search

# Nanoseconds on NumPy.
_SORT_STEP = 0.6  # an element, for each doubling of the line; from 0.2 to 2, by processor
_ORDER = 6.0  # an element, to make keys that hold its index
_LINE = 40.0
_SELECTION = 4.0  # an element, to find the few that `top_k` sorts
_INDEXED = 2.0  # an element that is read, written or counted by its index
_HOST_MASK = 1.0


def ordering_effort(kernel: Kernel, target: Target | None) -> Effort | None:
    """None for an operation of another kind."""
    operation, sizes = kernel.operation, [operand.size for operand in kernel.operands]
    match operation:
        case Sort(axis, count):
            (operand,) = kernel.operands
            words = -(-operand.dtype.itemsize // 4)
            effort = _sort(operand.size, operand.shape[axis], count, words, operation.indices)
            selecting = operand.size * _SELECTION * len(operation.places).bit_length()
            return effort._replace(numpy_nanoseconds=selecting) if selecting else effort
        case SearchSorted():
            return _search(*sizes)
        case IsIn():
            shaders = _sum(_sort(sizes[0], sizes[0], sizes[0]), _search(*sizes))
            is_tabled = kernel.operands[0].dtype.kind != "f"
            return (
                shaders._replace(numpy_nanoseconds=3 * _INDEXED * sum(sizes))
                if is_tabled
                else shaders
            )
        case BinCount():
            part = min(sorted_part(kernel.size), sizes[0])
            shaders = Effort(sizes[0] * _ATOMIC, launches=2)
            if target is None or not counts_in_shared_memory(kernel.size, target):
                searches = _search(part, 2 * kernel.size * -(-sizes[0] // part))
                shaders = _sum(_sort(sizes[0], part, part), searches)
            return shaders._replace(numpy_nanoseconds=sizes[0] * _INDEXED)
        case Compact():
            shaders = _sum(_scan(sizes[0]), _search(sizes[0] // 32 + 1, kernel.size))
            return shaders._replace(numpy_nanoseconds=sizes[0] * _HOST_MASK)
        case Scatter(axis, op, ascending):
            _, values, count = sizes
            if kernel.operands[2].dtype == BOOL:
                return _sum(_scan(count), Effort(2 * count, launches=1))._replace(
                    numpy_nanoseconds=values * _INDEXED
                )
            shaders = _sum(
                Effort() if ascending else _sort(count, count, count, indices=True),
                _search(count, kernel.shape[axis]),
                Effort(values * _SEGMENTS, launches=log2(count) * 2 // 5) if op else Effort(),
                Effort(launches=1),
            )
            return shaders._replace(numpy_nanoseconds=values * _INDEXED * (2 if op else 1))
    return None


def _sort(size: int, length: int, count: int, words: int = 1, indices: bool = False) -> Effort:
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


def _scan(size: int) -> Effort:
    return Effort(size, launches=1 + max(log2(size) - 8, 1))


def _sum(*parts: Effort) -> Effort:
    return Effort(*map(sum, zip(*parts, strict=True)))
