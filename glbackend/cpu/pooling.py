"""Pooling on NumPy: a block of images is folded down its windows' rows, then across."""

from collections.abc import Iterator
from math import prod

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
from glbackend.ops.record import Op

_AXES = range(3)  # of a block: planes, rows and columns
_ELEMENT_NANOSECONDS = 1.5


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

    def work(numbers: Iterator[int]) -> None:
        for number in numbers:
            block = chosen, rows, columns = grid.block(number, _AXES)
            region = padded_region(planes[chosen], [down, across], rows, columns, dtype, outside)
            folded_down = _folded(operation.op, region.swapaxes(1, 2), down).swapaxes(1, 2)
            result[block] = _folded(operation.op, folded_down, across)

    share(work, grid.boxes_along(_AXES), threads_for(images.size * _ELEMENT_NANOSECONDS))
    return result


def _folded(op: Op, lines: Array, slide: Slide) -> Array:
    """`op` over each window along the last axis."""
    starts = lines.shape[-1] - (slide.taps - 1) * slide.dilation
    total = lines[..., : starts : slide.stride]
    for tap in range(1, slide.taps):
        total = op.cpu(total, lines[..., tap * slide.dilation :][..., : starts : slide.stride])
    return total
