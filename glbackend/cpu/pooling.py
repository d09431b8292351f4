"""Pooling on NumPy: a block of images is folded down its windows' rows, then across."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOAT64, Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Grid
from glbackend.cpu.execute import compute
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import share, threads_for
from glbackend.cpu.windows import Slide, padded_region
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pooling import Pool2d
from glbackend.ops.arithmetic import ADD

_AXES = range(3)  # of a block: planes, rows and columns
_SHORT_STRIDE = 2  # up to which folding a window at every element beats striding
_ELEMENT_NANOSECONDS = 1.0


@compute.register
def _pool2d(operation: Pool2d, kernel: Kernel, images: Array) -> Array:
    planes = images.reshape(-1, *images.shape[-2:])
    result = empty((len(planes), *kernel.shape[-2:]), kernel.dtype)
    axes = operation.window, operation.stride, operation.padding, operation.dilation
    down, across = map(Slide, planes.shape[1:], *axes)
    if operation.op is ADD:
        dtype, outside = FLOAT64, 0.0  # so that the sum is rounded once
    else:
        dtype = kernel.dtype
        outside = -np.inf if dtype.kind == "f" else np.iinfo(dtype).min
    grid = Grid.of(result.shape, max(1, BLOCK_ELEMENTS // prod(operation.stride)), _AXES)
    is_dense = across.stride <= _SHORT_STRIDE and across.taps > across.stride
    column_step = across.stride if is_dense else 1

    def work(numbers: Iterator[int]) -> None:
        for number in numbers:
            block = chosen, rows, columns = grid.block(number, _AXES)
            region = padded_region(planes[chosen], [down, across], rows, columns, dtype, outside)
            out = result[block]
            total = _folded(operation.op.cpu, region, 1, down, as_one_line=down.stride == 1)
            total = _folded(operation.op.cpu, total, 2, across, as_one_line=is_dense)
            out[...] = total[:, : out.shape[1], ::column_step][..., : out.shape[2]]

    share(work, grid.boxes_along(_AXES), threads_for(images.size * _ELEMENT_NANOSECONDS))
    return result


def _folded(ufunc: Any, region: Array, axis: int, slide: Slide, as_one_line: bool) -> Array:
    """Reduce each window along an axis of a contiguous region with `ufunc`.

    `as_one_line` folds a window at every element, even where it runs off the axis, and keeps the
    region's shape. That wastes some work, but NumPy vectorizes only long contiguous runs.
    """
    if as_one_line:
        lines, step = region.reshape(-1), slide.dilation * prod(region.shape[axis + 1 :])
        count = lines.size - (slide.taps - 1) * step
        taps = [lines[tap * step :][:count] for tap in range(slide.taps)]
        result = empty(region.shape, region.dtype)
        total = result.reshape(-1)[:count]
        result.reshape(-1)[count:] = 0  # uninitialized memory could hold subnormals, which are slow
    else:
        count, before = (
            region.shape[axis] - (slide.taps - 1) * slide.dilation,
            (slice(None),) * axis,
        )
        starts = range(0, slide.taps * slide.dilation, slide.dilation)
        taps = [region[(*before, slice(start, start + count, slide.stride))] for start in starts]
        result = total = empty(taps[0].shape, region.dtype)
    if len(taps) == 1:
        total[...] = taps[0]
    for at in range(1, len(taps)):
        ufunc(total if at > 1 else taps[0], taps[at], out=total)
    return result
