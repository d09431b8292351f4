"""Lowers convolution as a contraction, with the filters as rows and the windows as columns.

The windows are strides that overlap, so they are never stored.
"""

import operator
from collections.abc import Sequence
from math import prod

from glbackend.core.layout import Layout, Shape, contiguous, round_up
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.products.complex_parts import multiply_by_parts
from glbackend.glsl.products.contraction import cheapest_tiles, contract, copy_reader, packed_reader
from glbackend.glsl.products.direct import Bounds, direct_cost, multiply_directly
from glbackend.glsl.products.factors import Factor, Indexing, Sizes, is_long, unviewed
from glbackend.glsl.products.packing import copy_cost, pack_boxes, packed_size
from glbackend.glsl.products.tiles import multiply_tiles
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.glsl.windows import convolve_depthwise
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.products import Conv2d

_FEW_FILTERS = 8  # over one channel; more of them share their reads better in tiles
_DEPTHWISE_TAPS = 256  # longer sums are cut into parts, for accuracy


@lower_operation.register
def _conv2d(
    operation: Conv2d, kernel: Kernel, schedule: Schedule, x: Source, weight: Source
) -> Slot:
    if kernel.dtype.kind == "c":
        return multiply_by_parts(schedule, kernel, x, weight)
    outputs, channels, *taps = weight.operand.shape
    is_depthwise = channels == 1 and outputs <= _FEW_FILTERS * operation.groups
    if is_depthwise and prod(taps) <= _DEPTHWISE_TAPS and not is_long(kernel.dtype):
        return convolve_depthwise(schedule, operation, kernel, x, weight)
    filters = _filters(operation, kernel, weight)
    window = filters.indexing.inner.shape
    source, layout = unviewed(x)
    images = grouped(layout, 1, operation.groups).permuted((0, 1, 3, 4, 2))
    windows = _windows(operation, kernel, images, window)
    reach = reach_of(operation, kernel.shape[2:], window[:2])
    overhangs = any(operation.padding) or any(map(operator.gt, reach, images.shape[2:4]))
    if window[:2] == (1, 1) and not overhangs:  # a matmul over the channels
        return contract(schedule, filters, Factor(source, windows))

    # Tiles read a copy that has its zeros around it, and neighbouring channels in each texel.
    target, lanes = schedule.target, schedule.target.lanes
    room = (*reach, round_up(window[2], lanes))
    padded, padded_window = contiguous(images.shape[:2] + room), (*window[:2], room[2])
    sizes = Sizes.of(filters.indexing, windows)._replace(inner=prod(padded_window))
    has_spare_lanes = padded_window != window  # then the filters need the same zeros
    choice = None
    if max(padded.size, packed_size(filters, lanes)) <= target.capacity:
        choice = cheapest_tiles(
            target, kernel.dtype, sizes, None if has_spare_lanes else filters, None
        )
    copies = copy_cost(source, padded.size, lanes) + copy_cost(weight, 0, lanes) * has_spare_lanes
    if not choice or direct_cost(target, filters, Factor(source, windows)) < choice.cost + copies:
        bounds = _bounds(operation, kernel, images, window) if overhangs else None
        return multiply_directly(schedule, filters, Factor(source, windows), bounds)
    corners, _, box = Indexing.cut(images, line_axes=0, inner_axes=3)
    copy = pack_boxes(schedule, source, corners, box, room, (*operation.padding, 0))
    inside = Conv2d(operation.stride, (0, 0), operation.dilation, operation.groups)
    columns = copy_reader(Factor(copy, _windows(inside, kernel, padded, padded_window)), lanes)
    rows = choice.left or packed_reader(schedule, filters)
    return multiply_tiles(schedule, choice.division, rows, columns)


def reach_of(operation: Conv2d, windows: Sequence[int], window: Shape) -> list[int]:
    """Measure the rows and the columns that the windows span, with their padding."""
    axes = zip(windows, operation.stride, window, operation.dilation, strict=True)
    return [(count - 1) * stride + (taps - 1) * step + 1 for count, stride, taps, step in axes]


def grouped(layout: Layout, axis: int, groups: int) -> Layout:
    """Split `axis` of `layout` into two: the groups, and the channels of each."""
    size, stride = layout.shape[axis] // groups, layout.strides[axis]
    return Layout(
        (*layout.shape[:axis], groups, size, *layout.shape[axis + 1 :]),
        (*layout.strides[:axis], size * stride, *layout.strides[axis:]),
        layout.offset,
    )


def _filters(operation: Conv2d, kernel: Kernel, weight: Source) -> Factor:
    """Index the filters by (image, group), then filter, then (row, column, channel)."""
    source, layout = unviewed(weight)
    layout = grouped(layout, 0, operation.groups).permuted((0, 1, 3, 4, 2))
    layout = layout.broadcast_to(kernel.shape[:1] + layout.shape)
    return Factor(source, Indexing.cut(layout, inner_axes=3))


def _windows(operation: Conv2d, kernel: Kernel, images: Layout, window: Shape) -> Indexing:
    """Index the windows of `images`, whose axes are (image, group, row, column, channel)."""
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
