"""Matmul and convolution on NumPy, through its BLAS wherever that is exact enough."""

from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glbackend.core.dtypes import FLOAT64, Array, DType
from glbackend.cpu.execute import compute
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.products import Conv2d, Matmul

_BLOCK_ELEMENTS = 1 << 19  # of windows, unfolded at one time
_LONGEST_SUM = 1 << 18  # parts of longer ones are added up in float64
_BLAS_SIDE = 16  # a thinner product gains less from BLAS than converting its operands costs


@compute.register
def _matmul(operation: Matmul, kernel: Kernel, left: Array, right: Array) -> Array:
    return _multiply(left, right, kernel.dtype)


@compute.register
def _conv2d(operation: Conv2d, kernel: Kernel, images: Array, filters: Array) -> Array:
    batch, outputs, height, width = kernel.shape
    groups = operation.groups
    matrices = filters.astype(kernel.dtype, copy=False).reshape(groups, outputs // groups, -1)
    window = groups * matrices.shape[-1]
    columns = min(width, max(1, _BLOCK_ELEMENTS // window))
    rows = min(height, max(1, _BLOCK_ELEMENTS // (window * columns)))
    count = max(1, _BLOCK_ELEMENTS // (window * columns * rows))
    result = np.empty(kernel.shape, kernel.dtype)
    for first, top, left in product(
        range(0, batch, count), range(0, height, rows), range(0, width, columns)
    ):
        block = result[first : first + count, :, top : top + rows, left : left + columns]
        windows = _windows(operation, images[first : first + count], filters, block, (top, left))
        unfolded = windows.reshape(len(block), groups, matrices.shape[-1], -1)
        block[...] = _multiply(matrices, unfolded, kernel.dtype).reshape(block.shape)
    return result


def _windows(
    operation: Conv2d, images: Array, filters: Array, block: Array, corner: tuple[int, int]
) -> Array:
    """What a block of the result reads: (images, channels, filter's rows and columns, block's)."""
    spans, cuts, margins = [], [], []
    for axis, (stride, dilation) in enumerate(
        zip(operation.stride, operation.dilation, strict=True)
    ):
        spans.append((block.shape[2 + axis] - 1) * stride + 1)
        length = spans[-1] + (filters.shape[2 + axis] - 1) * dilation
        start = corner[axis] * stride - operation.padding[axis]
        first, end = np.clip([start, start + length], 0, images.shape[2 + axis])
        before = min(max(-start, 0), length)
        cuts.append(slice(first, end))
        margins.append((before, length - before - (end - first)))
    region = images[:, :, cuts[0], cuts[1]]
    if np.any(margins):
        region = np.pad(region, [(0, 0), (0, 0), *margins])
    steps = [slice(None, None, step) for step in (*operation.dilation, *operation.stride)]
    every: Array = sliding_window_view(region, (1, 1, *spans))[..., 0, 0, :, :]
    return every[:, :, steps[0], steps[1], steps[2], steps[3]]


def _multiply(left: Array, right: Array, dtype: DType) -> Array:
    """The matrix product, summed in `dtype`."""
    if dtype.kind in "iu" and _fits_blas(left, right):
        exact: Array = np.matmul(left, right, dtype=FLOAT64)
        return exact.astype(np.int64).astype(dtype)
    terms = left.shape[-1]
    if terms > _LONGEST_SUM and dtype.kind in "fc":
        total: Any = np.float64(0)
        for first in range(0, terms, _LONGEST_SUM):
            part = slice(first, first + _LONGEST_SUM)
            total = total + _multiply(left[..., part], right[..., part, :], dtype)
        return np.asarray(total, dtype)
    result: Array = np.matmul(_for_blas(left, dtype), _for_blas(right, dtype))
    return result


def _for_blas(matrices: Array, dtype: DType) -> Array:
    """On repeated or reversed elements NumPy uses a plain loop, which is slow and less accurate."""
    axes = zip(matrices.shape[-2:], matrices.strides[-2:], strict=True)
    if any(size > 1 and stride <= 0 for size, stride in axes):
        return np.ascontiguousarray(matrices, dtype)
    return matrices.astype(dtype, copy=False)


def _fits_blas(left: Array, right: Array) -> bool:
    """Whether an integer product, for which NumPy has only a plain loop, is exact in float64."""
    if min(*left.shape[-2:], right.shape[-1]) < _BLAS_SIDE:
        return False
    largest = [max(-int(array.min()), int(array.max())) for array in (left, right)]
    return bool(largest[0] * largest[1] * left.shape[-1] <= 1 << 53)
