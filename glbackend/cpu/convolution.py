"""Convolution on NumPy: a block of windows is unfolded into a matrix, which BLAS multiplies."""

from collections.abc import Callable, Iterator
from functools import partial
from math import prod

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.layout import Shape
from glbackend.cpu import line_filter
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Block, Grid
from glbackend.cpu.chain import Variables
from glbackend.cpu.execute import Runner, compute, first_inputs, prepare_operation
from glbackend.cpu.expression import evaluator
from glbackend.cpu.memory import copied, empty
from glbackend.cpu.products import BlockedFactor, as_factor, multiply_matrices, needs_blocks
from glbackend.cpu.threads import share, threads_for
from glbackend.cpu.windows import Slide, padded_region, unfolded, windows_of
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.products import Conv2d

_UNFOLDED_ELEMENTS = 1 << 19  # at one time, which bounds the scratch memory
_DEPTHWISE_ELEMENTS = 8 * BLOCK_ELEMENTS  # so few products an element pay only in cache
_TAP_NANOSECONDS = 0.15  # for each tap of each result
_AXES = range(4)  # of a block: images, groups, rows and columns


@compute.register
def _conv2d(operation: Conv2d, kernel: Kernel, images: Array, filters: Array) -> Array:
    return _Convolution(operation, kernel, images.shape, filters.shape).of(images, filters)


@prepare_operation.register
def _prepare_conv2d(operation: Conv2d, kernel: Kernel) -> Runner:
    (pixels, weights), (_, first), dtype = kernel.operands, first_inputs(kernel), kernel.dtype
    convolution = _Convolution(operation, kernel, pixels.shape, weights.shape)
    images = evaluator(pixels, 0)
    if convolution.has_whole_filters and needs_blocks(
        weights, dtype, operation.multiply_adds(kernel)
    ):
        matrices = weights._replace(shape=convolution.matrices)
        factor = BlockedFactor(matrices, first, dtype, True, kernel.size // weights.shape[0])

        def in_blocks(inputs: list[Array], variables: Variables) -> list[Array]:
            def product(groups: slice, windows: Array, out: Array) -> None:
                factor.multiply(inputs, variables, windows, out)

            return [convolution.unfolding(images(inputs, variables), product).ravel()]

        return in_blocks

    filters = evaluator(as_factor(weights, dtype), first)

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        return [convolution.of(images(inputs, variables), filters(inputs, variables)).ravel()]

    return run


class _Convolution:
    """Computes one convolution in blocks of its result, with the channels split into groups."""

    def __init__(self, operation: Conv2d, kernel: Kernel, images: Shape, filters: Shape) -> None:
        batch, outputs, height, width = kernel.shape
        groups, window, self._dtype = operation.groups, prod(filters[1:]), kernel.dtype
        self.matrices = (groups, outputs // groups, window)
        self._images = (batch, groups, filters[1], *images[2:])
        self._result = (batch, groups, outputs // groups, height, width)
        axes = images[2:], filters[2:], operation.stride, operation.padding, operation.dilation
        self._slides = list(map(Slide, *axes))
        is_depthwise = filters[1] == 1 and outputs == groups and self._dtype.kind == "f"
        self._is_by_rows = False
        self.has_whole_filters = not is_depthwise
        is_unspaced = operation.stride[1] == operation.dilation[1] == 1 and not operation.padding[0]
        is_one_line = is_depthwise and prod(images[:3]) == filters[2] == height == 1
        self._is_long_line = is_one_line and is_unspaced and width >= line_filter.LONG_LINE
        shape = (batch, groups, height, width)
        if is_depthwise:
            self._grid = Grid.of(shape, max(1, _DEPTHWISE_ELEMENTS // sum(filters[1:])), _AXES)
            # Going by rows filters a block's margins too, so they must be narrower than it is.
            self._is_by_rows = all(
                slide.stride == 1 and 0 < (slide.taps - 1) * slide.dilation < side
                for slide, side in zip(self._slides, self._grid.sides[2:], strict=True)
            )
            if not self._is_by_rows:
                self._grid = Grid.of(shape, max(1, _DEPTHWISE_ELEMENTS // window), _AXES)
        else:
            limit = max(groups, _UNFOLDED_ELEMENTS // window)
            self._grid = Grid.of(shape, limit, (0, 2, 3, 1))
        # Only a depthwise block's products are so small that BLAS keeps them on the calling thread.
        self._nanoseconds = kernel.size * window * _TAP_NANOSECONDS if is_depthwise else 0.0
        self._is_pointwise = filters[2:] == operation.stride == (1, 1) and images[2:] == shape[2:]

    def of(self, images: Array, filters: Array) -> Array:
        """Convolve with whole filters, by the method that suits the shapes."""
        matrices = filters.astype(self._dtype, copy=False).reshape(self.matrices)
        if self._is_long_line:
            result = empty(self._result, self._dtype)
            line_filter.slide(
                images[0, 0, 0], matrices[0, 0], self._slides[1].padding, result.ravel()
            )
            return result
        if self._is_by_rows:
            return self._in_blocks(images, partial(self._by_rows, matrices))
        return self.unfolding(
            images, lambda groups, *rest: multiply_matrices(matrices[groups], *rest)
        )

    def unfolding(self, images: Array, product: Callable[[slice, Array, Array], object]) -> Array:
        """Convolve by unfolding windows. `product` multiplies some groups' filters by them."""
        return self._in_blocks(images, partial(self._unfold, product))

    def _in_blocks(self, images: Array, fill: Callable[[Array, Block, Array], None]) -> Array:
        grouped, result = images.reshape(self._images), empty(self._result, self._dtype)

        def work(numbers: Iterator[int]) -> None:
            for number in numbers:
                block = batch, groups, rows, columns = self._grid.block(number, _AXES)
                fill(grouped[batch, groups], block, result[batch, groups, :, rows, columns])

        share(work, self._grid.boxes_along(_AXES), threads_for(self._nanoseconds))
        return result

    def _unfold(
        self,
        product: Callable[[slice, Array, Array], object],
        images: Array,
        block: Block,
        out: Array,
    ) -> None:
        _, groups, rows, columns = block
        if self._is_pointwise:
            windows = images[..., rows, columns]
        else:
            region = padded_region(images, self._slides, rows, columns, self._dtype, 0)
            windows = unfolded(windows_of(region, self._slides, *out.shape[3:]), self._dtype)
        # A block has whole rows, or part of one row, so this is a view.
        flat = out.reshape(*out.shape[:3], -1)
        product(groups, windows.reshape(*out.shape[:2], -1, flat.shape[-1]), flat)

    def _by_rows(self, matrices: Array, images: Array, block: Block, out: Array) -> None:
        """Convolve depthwise at stride 1: filter the plane by each row of taps, and add those.

        A plane is read as one long line, so the few windows that wrap round an edge are computed
        and dropped. It is copied once for each column of taps, and not once for each tap.
        """
        (_, groups, rows, columns), (down, across) = block, self._slides
        region = padded_region(images, self._slides, rows, columns, self._dtype, 0)
        *planes, _, height, width = region.shape
        step = region.itemsize
        length = height * width - (across.taps - 1) * across.dilation
        plane = height * width * step
        strides = (planes[1] * plane, plane, across.dilation * step, step)
        shifted: Array = np.ndarray((*planes, across.taps, length), self._dtype, region, 0, strides)
        filtered = empty((down.taps, *planes, height * width), self._dtype)
        filtered[..., length:] = 0  # uninitialized memory could hold subnormals, which are slow
        taps = matrices[groups].reshape(-1, down.taps, across.taps)
        multiply_matrices(
            taps, copied(shifted, self._dtype), filtered.transpose(1, 2, 0, 3)[..., :length]
        )
        lines, shift = filtered.reshape(down.taps, -1), down.dilation * width
        count = lines.shape[1] - (down.taps - 1) * shift
        total = lines[0, :count]
        for tap in range(1, down.taps):
            np.add(total, lines[tap, tap * shift :][:count], total)
        out[...] = filtered[0].reshape(region.shape)[..., : out.shape[3], : out.shape[4]]
