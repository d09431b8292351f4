"""A pool that reuses large host arrays, and a test of whether an array may be overwritten.

Memory that is new to the process takes a page fault every 4 kB, which costs more than most kernels.
"""

import threading
import weakref
from collections import OrderedDict, defaultdict
from math import prod
from sys import getrefcount
from typing import Any

import numpy as np

from glbackend.core import forks
from glbackend.core.dtypes import Array, DType
from glbackend.core.layout import Shape

POOL_BYTES = 256 << 20
_SMALLEST = 64 << 10  # malloc reuses smaller pieces by itself
_CACHE_LINE = 64
_LARGEST = POOL_BYTES // 2


class _Chunk(np.ndarray[Any, Any]):
    """Pooled bytes, lent to one array at a time.

    NumPy does not follow a chain of bases into another class. So every view of the lent array has
    that array as its base and keeps it alive, and when it dies the chunk is free.
    """

    start: int  # of its first whole cache line


class _Loan(weakref.ref[Array]):
    """Watches the array that a chunk is lent to."""

    __slots__ = ("chunk",)
    chunk: _Chunk | None  # None once the pool has let go of it


class _Pool:
    """Holds the most recently lent chunks, up to `POOL_BYTES`, whether in use or idle.

    Counting both bounds the idle ones with no Python code running when an array dies. Such code
    could swallow a KeyboardInterrupt, or find its own thread halfway through the pool.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.loans: OrderedDict[int, _Loan] = OrderedDict()  # by id of chunk, oldest first
        self.ended: defaultdict[int, list[_Loan]] = defaultdict(list)  # by capacity
        self.nbytes = 0

    def lend(self, shape: Shape, dtype: DType, nbytes: int) -> Array:
        spare_bits = nbytes.bit_length() - 4  # eight capacities for each power of two
        capacity = -(-nbytes >> spare_bits) << spare_bits
        with self.lock:
            ended, chunk = self.ended[capacity], None
            while ended and chunk is None:
                chunk = ended.pop().chunk
            if chunk is None:
                self.shrink_to(POOL_BYTES - capacity - _CACHE_LINE)
                chunk = _Chunk(capacity + _CACHE_LINE, np.uint8)
                chunk.start = -chunk.ctypes.data % _CACHE_LINE
                self.nbytes += chunk.size
            array: Array = np.ndarray(shape, dtype, chunk, chunk.start)
            loan = _Loan(array, ended.append)
            loan.chunk = chunk
            self.loans[id(chunk)] = loan
            self.loans.move_to_end(id(chunk))
        return array

    def shrink_to(self, nbytes: int) -> None:
        """Let go of the oldest chunks. One that is in use is freed with its array."""
        with self.lock:
            while self.loans and self.nbytes > nbytes:
                _, loan = self.loans.popitem(last=False)
                chunk, loan.chunk = loan.chunk, None
                self.nbytes -= 0 if chunk is None else chunk.size
            if not self.loans:
                self.nbytes = 0  # in case an interrupt left the count too high


_pool = _Pool()

# Until glibc has seen a large piece freed, which the pool puts off, it gives small ones back to the
# system at once. Then an op's own temporaries would take their page faults again in every block.
np.empty(4 << 20, np.uint8)


def empty(shape: Shape, dtype: DType) -> Array:
    """Make an uninitialized array. Its memory is reused once nothing refers to it or to a view."""
    nbytes = prod(shape) * dtype.itemsize
    if nbytes < _SMALLEST:
        return np.empty(shape, dtype)
    try:
        return _pool.lend(shape, dtype, nbytes) if nbytes <= _LARGEST else np.empty(shape, dtype)
    except MemoryError:
        clear_pool()
        return np.empty(shape, dtype)


def clear_pool() -> None:
    """Give the idle memory back to the system."""
    _pool.shrink_to(0)


def copied(array: Array, dtype: DType) -> Array:
    """Copy `array` into contiguous pooled memory, in `dtype`."""
    result = empty(array.shape, dtype)
    result[...] = array
    return result


def flat_result(array: Array, dtype: DType) -> Array:
    """Flatten `array` and cast it to `dtype`. Copy it if it would keep a much larger one alive."""
    base = array.base
    is_small_part = isinstance(base, np.ndarray) and base.nbytes > 2 * array.nbytes
    if is_small_part or array.dtype != dtype or not array.flags.c_contiguous:
        array = copied(array, dtype)
    return array if array.ndim == 1 else array.ravel()


def _references(arrays: list[Array], at: int) -> tuple[int, int]:
    return getrefcount(arrays[at]), getrefcount(arrays[at].base)


# Measured, since the counts include the interpreter's own references, which vary by version.
_ARRAY_REFERENCES, _BASE_REFERENCES = _references([np.empty(2)[:]], 0)


def is_unshared(arrays: list[Array], at: int, other_owners: int = 0) -> bool:
    """Tell whether only the list, and `other_owners` known references, reach `arrays[at]`."""
    references, base_references = _references(arrays, at)
    if references != _ARRAY_REFERENCES + other_owners or not arrays[at].flags.writeable:
        return False
    base = arrays[at].base
    if base is None or type(base) is _Chunk:
        return base is not None or arrays[at].flags.owndata
    if base_references != _BASE_REFERENCES or type(base) is not np.ndarray:
        return False
    return base.flags.owndata or type(base.base) is _Chunk


def _start_afresh() -> None:
    global _pool
    _pool = _Pool()  # another thread may have been inside the old one


forks.in_every_child(_start_afresh)
