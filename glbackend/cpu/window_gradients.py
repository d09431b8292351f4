"""The backward kernels of convolution and pooling on NumPy."""

from itertools import product
from math import prod

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Grid
from glbackend.cpu.execute import compute
from glbackend.cpu.memory import empty
from glbackend.cpu.products import multiply_matrices
from glbackend.cpu.threads import in_parts
from glbackend.cpu.windows import Slide, padded_region, unfolded, windows_of
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pooling import Pool2d, PoolWinners, Unpool
from glbackend.kernels.products import FilterGradient

_UNFOLDED_ELEMENTS = 1 << 19  # at one time, which bounds the scratch memory
_AXES = range(4)  # of a block: groups, images, rows and columns
_ELEMENT_NANOSECONDS = 2.0
_LEAST_WINDOWS = 64  # in a block, however large each is


@compute.register
def _filter_gradient(
    operation: FilterGradient, kernel: Kernel, images: Array, gradient: Array
) -> Array:
    """Unfold a block of windows at a time, and add up its products with the gradient."""
    convolution, dtype = operation.convolution, kernel.dtype
    groups, window = convolution.groups, prod(kernel.shape[1:])
    steps = convolution.stride, convolution.padding, convolution.dilation
    slides = list(map(Slide, images.shape[2:], kernel.shape[2:], *steps))
    images, gradient = (x.reshape(len(x), groups, -1, *x.shape[2:]) for x in (images, gradient))
    result = np.zeros((groups, gradient.shape[2], window), dtype)
    shape = (groups, len(images), *gradient.shape[3:])
    grid = Grid.of(shape, max(_LEAST_WINDOWS, _UNFOLDED_ELEMENTS // window), _AXES)
    for number in range(grid.boxes_along(_AXES)):
        some, batch, rows, columns = grid.block(number, _AXES)
        part = gradient[batch, some, :, rows, columns]
        region = padded_region(images[batch, some], slides, rows, columns, dtype, 0)
        windows = windows_of(region, slides, *part.shape[3:]).transpose(1, 2, 3, 4, 0, 5, 6)
        total = result[some]
        left = unfolded(part.transpose(1, 2, 0, 3, 4), dtype).reshape(*total.shape[:2], -1)
        right = unfolded(windows, dtype).reshape(len(total), window, -1)
        total += multiply_matrices(left, right.mT, empty(total.shape, dtype))
    return result


def _slides(pool: Pool2d, image: tuple[int, ...]) -> list[Slide]:
    return list(map(Slide, image, pool.window, pool.stride, pool.padding, pool.dilation))


@compute.register
def _winners(operation: PoolWinners, kernel: Kernel, images: Array) -> Array:
    """Find which tap of each window holds its first maximum, or its last NaN."""
    planes, (height, width) = images.reshape(-1, *images.shape[-2:]), kernel.shape[-2:]
    slides, taps = _slides(operation.pool, planes.shape[1:]), prod(operation.pool.window)
    result = empty((len(planes), height, width), kernel.dtype)
    down, across = (
        -(np.minimum(np.arange(count) * slide.stride - slide.padding, 0) // slide.dilation)
        for count, slide in zip((height, width), slides, strict=True)
    )
    first_inside = (down[:, None] * slides[1].taps + across).astype(kernel.dtype)
    places = list(product(*map(range, operation.pool.window)))
    everywhere = slice(0, height), slice(0, width)

    def work(some: slice) -> None:
        region = padded_region(planes[some], slides, *everywhere, planes.dtype, -np.inf)
        windows, out = windows_of(region, slides, height, width), result[some]
        greatest, tap = empty(out.shape, planes.dtype), empty(out.shape, planes.dtype)
        greatest[...], out[...] = -np.inf, first_inside
        for number, (row, column) in enumerate(places):
            tap[...] = windows[:, row, column]
            if number:
                wins = (tap > greatest).view(np.uint8)
                np.maximum(out, wins * kernel.dtype.type(number), out=out)
            np.maximum(greatest, tap, out=greatest)
        if np.isnan(greatest.max()):
            for number, (row, column) in enumerate(places):
                out[np.isnan(windows[:, row, column])] = number

    step = max(1, BLOCK_ELEMENTS // (height * width))
    in_parts(work, len(planes), step, kernel.size * taps * _ELEMENT_NANOSECONDS)
    return result


@compute.register
def _unpool(operation: Unpool, kernel: Kernel, values: Array, *winners: Array) -> Array:
    """Add each window's value to its winning element, or with no `winners` to all of them."""
    (height, width), slides = values.shape[-2:], _slides(operation.pool, kernel.shape[-2:])
    planes = values.reshape(-1, height, width)
    result = empty((len(planes), *kernel.shape[-2:]), kernel.dtype)
    rows, columns = (  # of the image with its padding
        max(slide.reach(slice(0, count))[0], slide.padding + slide.size)
        for count, slide in zip((height, width), slides, strict=True)
    )
    is_padded = (rows, columns) != result.shape[1:]
    inside = [slice(slide.padding, slide.padding + slide.size) for slide in slides]
    step = min(len(planes), max(1, BLOCK_ELEMENTS // (rows * columns)))

    def work(some: slice) -> None:
        part, out = planes[some], result[some]
        region = empty((len(part), rows, columns), kernel.dtype) if is_padded else out
        region.fill(0)
        if winners:
            places = offsets.take(winners[0].reshape(planes.shape)[some].ravel(), mode="clip")
            places += corners[: len(places)]
            np.add.at(region.reshape(-1), places, part.ravel())
        elif operation.tries == (1, 1):
            windows_of(region, slides, height, width)[...] = part[:, None, None]
        else:
            windows = windows_of(region, slides, height, width)
            for row, column in product(*map(range, operation.pool.window)):
                windows[:, row, column] += part
        if is_padded:
            out[...] = region[:, inside[0], inside[1]]

    if winners:
        (down, across), ramp = slides, np.arange
        offsets = _sums(
            ramp(down.taps) * down.dilation * columns, ramp(across.taps) * across.dilation
        )
        corners = _sums(ramp(height) * down.stride * columns, ramp(width) * across.stride)
        corners = _sums(ramp(step) * rows * columns, corners)
    in_parts(work, len(planes), step, kernel.size * _ELEMENT_NANOSECONDS)
    return result


def _sums(outer: Array, inner: Array) -> Array:
    return np.add.outer(outer, inner).ravel()
