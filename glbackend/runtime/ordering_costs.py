"""What sorting, searching and scattering cost, beyond reading operands and writing results."""

from math import ceil, log2
from typing import NamedTuple

from glbackend.core.dtypes import BOOL
from glbackend.glsl.counting import counts_in_shared_memory, sorted_part
from glbackend.glsl.storage import Target
from glbackend.kernels.kernel import Kernel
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
_HOST_SEARCH_STEP = 3.0
_INDEXED = 2.0  # an element that is read, written or counted by its index
_HOST_MASK = 1.0


class Extra(NamedTuple):
    """Work as shaders, and the nanoseconds that NumPy takes for the same."""

    launches: float = 0
    elements: float = 0
    numpy: float = 0


def extra_work(kernel: Kernel, target: Target | None) -> Extra:
    operation, sizes = kernel.operation, [operand.size for operand in kernel.operands]
    match operation:
        case Sort(axis, count):
            (operand,) = kernel.operands
            words = -(-operand.dtype.itemsize // 4)
            return _sort(operand.size, operand.shape[axis], count, words, operation.indices)
        case SearchSorted():
            return _search(*sizes)
        case IsIn():
            shaders = _sum(_sort(sizes[0], sizes[0], sizes[0]), _search(*sizes))
            is_tabled = kernel.operands[0].dtype.kind != "f"
            return shaders._replace(numpy=3 * _INDEXED * sum(sizes)) if is_tabled else shaders
        case BinCount():
            part = min(sorted_part(kernel.size), sizes[0])
            shaders = Extra(2, sizes[0] * _ATOMIC)
            if target is None or not counts_in_shared_memory(kernel.size, target):
                searches = _search(part, 2 * kernel.size * -(-sizes[0] // part))
                shaders = _sum(_sort(sizes[0], part, part), searches)
            return shaders._replace(numpy=sizes[0] * _INDEXED)
        case Compact():
            shaders = _sum(_scan(sizes[0]), _search(sizes[0] // 32 + 1, kernel.size))
            return shaders._replace(numpy=sizes[0] * _HOST_MASK)
        case Scatter(axis, op, ascending):
            _, values, count = sizes
            if kernel.operands[2].dtype == BOOL:
                return _sum(_scan(count), Extra(1, 2 * count))._replace(numpy=values * _INDEXED)
            shaders = _sum(
                Extra() if ascending else _sort(count, count, count, indices=True),
                _search(count, kernel.shape[axis]),
                Extra(1 + log2(count) * 2 // 5, values * _SEGMENTS) if op else Extra(1),
            )
            return shaders._replace(numpy=values * _INDEXED * (2 if op else 1))
    return Extra()


def _sort(size: int, length: int, count: int, words: int = 1, indices: bool = False) -> Extra:
    merges = max(ceil(log2(length / _FIRST_RUN)), 0)
    # Past `count`, each pass has half the elements of the last, so they add up to one more.
    whole = min(merges, max(ceil(log2(count / _FIRST_RUN)), 0) + 1)
    each = _MERGE * (words + indices) + _MERGE_STEP * words * min(2 + whole / 2, _MAX_STEPS)
    numpy = log2(length) * _SORT_STEP * max(words, 1 + indices) + indices * _ORDER
    if 8 * count <= length:
        numpy = _SELECTION
    return Extra(merges, size * (whole + 1) * each, size * numpy + size // length * _LINE)


def _search(length: int, sought: int) -> Extra:
    steps = length.bit_length() * sought
    return Extra(0, steps * _SEARCH_STEP, steps * _HOST_SEARCH_STEP)


def _scan(size: int) -> Extra:
    return Extra(1 + max(log2(size) - 8, 1), size)


def _sum(*parts: Extra) -> Extra:
    return Extra(*map(sum, zip(*parts, strict=True)))
