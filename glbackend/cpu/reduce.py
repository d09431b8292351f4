"""Reductions and running totals on NumPy."""

from functools import reduce
from math import prod
from typing import Any

import numpy as np

from glbackend.core.dtypes import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INEXACT,
    Array,
    DType,
)
from glbackend.cpu.execute import compute
from glbackend.cpu.expression import BLOCK_ELEMENTS
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Locate, Reduce, Scan, Span, folded, neighbouring_runs
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.comparison import MAXIMUM

_SHORT_AXIS = 8  # NumPy's loop along so few elements is slower than one call a slice
_MANY = 4096  # elements, from which that shows
_SHORT_ROW = 256
_BRANCHES = 32  # of the tree that sums an outer axis
_DOUBLED = {FLOAT32: FLOAT64, COMPLEX64: COMPLEX128}


@compute.register
def _reduce(operation: Reduce, kernel: Kernel, array: Array) -> Array:
    if operation.op is ADD and array.dtype == BOOL and kernel.size == 1:
        return np.asarray(np.count_nonzero(array)).astype(kernel.dtype)
    dtype = kernel.dtype
    if operation.op is MULTIPLY:
        dtype = _DOUBLED.get(dtype, dtype)  # or a partial product could overflow
    shape = array.shape
    for first, last in neighbouring_runs(shape, operation.axes):
        lines = array.reshape(*shape[:first], -1, *shape[last + 1 :])
        shape = folded(shape, first, last)
        array = np.reshape(_along(operation.op.cpu, lines, first, dtype), shape)
    return array


def _along(ufunc: Any, array: Array, axis: int, dtype: DType) -> Array:
    length = array.shape[axis]
    if 1 < length <= _SHORT_AXIS and array.size > _MANY:
        first, second, *others = np.moveaxis(array, axis, 0)
        total = ufunc(first, second, dtype=dtype)
        return reduce(lambda total, other: ufunc(total, other, out=total), others, total)
    # NumPy sums pairwise along the axis that is contiguous, and one by one along any other.
    is_pairwise = abs(array.strides[axis]) == array.itemsize or length == array.size
    if ufunc is not np.add or dtype not in INEXACT or is_pairwise or length <= _BRANCHES:
        return ufunc.reduce(array, axis, dtype)
    count = min(array.size // (_BRANCHES * BLOCK_ELEMENTS), _BRANCHES, length // _BRANCHES)
    if count > 1:
        slabs = np.array_split(array, count, axis)  # so that the partial sums stay in cache
        return reduce(np.add, (_along(ufunc, slab, axis, dtype) for slab in slabs))
    cut, leading = length - length % _BRANCHES, (slice(None),) * axis
    whole, rest = array[(*leading, slice(cut))], array[(*leading, slice(cut, None))]
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    if prod(after) < _SHORT_ROW:  # add long runs of rows to each other
        partials = np.add.reduce(whole.reshape(*before, _BRANCHES, -1, *after), axis, dtype)
    else:
        partials = np.add.reduce(whole.reshape(*before, -1, _BRANCHES, *after), axis + 1, dtype)
    total = _along(ufunc, partials, axis, dtype)
    return total + np.add.reduce(rest, axis, dtype) if rest.size else total


@compute.register
def _locate(operation: Locate, kernel: Kernel, array: Array) -> Array:
    return (np.argmax if operation.op is MAXIMUM else np.argmin)(array, operation.axis)


@compute.register
def _scan(operation: Scan, kernel: Kernel, array: Array) -> Array:
    ufunc: Any = operation.op.cpu
    if kernel.dtype not in _DOUBLED:
        return ufunc.accumulate(array, operation.axis, kernel.dtype)
    # In float32 a running sum of ones stops at 2^24. Blocks keep the doubles in the cache.
    span = Span.along(array.shape, operation.axis, operation.axis)
    lines, result = array.reshape(span), np.empty(span, kernel.dtype)
    steps = max(1, BLOCK_ELEMENTS // span.inner)
    rows = max(1, steps // span.length)
    for row in range(0, span.outer, rows):
        carry = None
        for step in range(0, span.length, steps):
            part = np.s_[row : row + rows, step : step + steps]
            block = lines[part].astype(_DOUBLED[kernel.dtype])
            if carry is not None:
                ufunc(carry, block[:, 0], out=block[:, 0])
            if block.shape[1] > 1:
                block = ufunc.accumulate(block, 1)
            result[part], carry = block, block[:, -1]
    return result
