"""Convolution as a contraction: the filters are its rows, and the images' windows its columns.

The windows are strides that overlap, so they are never stored.
"""

import operator
from math import prod

from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.products.direct import Bounds, multiply_directly
from glbackend.glsl.products.factors import Factor, Indexing, Sizes, round_up, unviewed
from glbackend.glsl.products.packing import copy_size, pack_boxes
from glbackend.glsl.products.tiles import choose_tiling, multiply_tiles
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.products import Conv2d


@lower_operation.register
def _conv2d(
    operation: Conv2d, kernel: Kernel, schedule: Schedule, x: Source, weight: Source
) -> Slot:
    filters = _filters(operation, kernel, weight)
    window = filters.indexing.inner.shape
    source, layout = unviewed(x)
    images = _grouped(layout, 1, operation.groups).permuted((0, 1, 3, 4, 2))
    windows = _windows(operation, kernel, images, window)

    # Tiles read a copy that has its zeros around it, and neighbouring channels in each texel.
    lanes = schedule.target.lanes
    reach = [
        (outputs - 1) * stride + (taps - 1) * dilation + 1
        for outputs, stride, taps, dilation in zip(
            kernel.shape[2:], operation.stride, window[:2], operation.dilation, strict=True
        )
    ]
    room = (*reach, round_up(window[2], lanes))
    padded, padded_window = contiguous(images.shape[:2] + room), (*window[:2], room[2])
    sizes = Sizes.of(filters.indexing, windows)
    copies = [copy_size(schedule.target, filters, sizes.columns), padded.size]
    tiling = choose_tiling(schedule.target, sizes, prod(padded_window), copies)
    if tiling is None:
        overhangs = any(operation.padding) or any(map(operator.gt, reach, images.shape[2:4]))
        bounds = _bounds(operation, kernel, images, window) if overhangs else None
        return multiply_directly(schedule, filters, Factor(source, windows), bounds)
    corners, _, box = Indexing.cut(images, line_axes=0, inner_axes=3)
    copy = pack_boxes(schedule, source, corners, box, room, operation.padding)
    inside = Conv2d(operation.stride, (0, 0), operation.dilation, operation.groups)
    return multiply_tiles(
        schedule, tiling, filters, Factor(copy, _windows(inside, kernel, padded, padded_window))
    )


def _grouped(layout: Layout, axis: int, groups: int) -> Layout:
    """`layout` with `axis` split into the groups and what each of them has."""
    size, stride = layout.shape[axis] // groups, layout.strides[axis]
    return Layout(
        (*layout.shape[:axis], groups, size, *layout.shape[axis + 1 :]),
        (*layout.strides[:axis], size * stride, *layout.strides[axis:]),
        layout.offset,
    )


def _filters(operation: Conv2d, kernel: Kernel, weight: Source) -> Factor:
    """By (image, group), then filter, then (row, column, channel)."""
    source, layout = unviewed(weight)
    layout = _grouped(layout, 0, operation.groups).permuted((0, 1, 3, 4, 2))
    layout = layout.broadcast_to(kernel.shape[:1] + layout.shape)
    return Factor(source, Indexing.cut(layout, inner_axes=3))


def _windows(operation: Conv2d, kernel: Kernel, images: Layout, window: Shape) -> Indexing:
    """The windows of `images`, whose axes are (image, group, row, column, channel)."""
    down, across, deeper = images.strides[2:]
    offset = images.offset - operation.padding[0] * down - operation.padding[1] * across
    return Indexing(
        Layout(images.shape[:2], images.strides[:2], offset),
        Layout(kernel.shape[2:], (down * operation.stride[0], across * operation.stride[1])),
        Layout(window, (down * operation.dilation[0], across * operation.dilation[1], deeper)),
    )


def _bounds(operation: Conv2d, kernel: Kernel, images: Layout, window: Shape) -> Bounds:
    y = _windows(operation, kernel, Layout(images.shape, (0, 0, 1, 0, 0)), window)
    x = _windows(operation, kernel, Layout(images.shape, (0, 0, 0, 1, 0)), window)
    return Bounds(y, x, *images.shape[2:4])
