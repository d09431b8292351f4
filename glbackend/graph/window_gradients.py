"""Makes the nodes of the backward passes of convolution and pooling."""

from collections.abc import Iterator
from itertools import pairwise, product
from math import gcd, prod
from typing import NamedTuple

from glbackend.core.dtypes import UINT8, UINT16
from glbackend.core.layout import Layout, Shape, ceil_div, contiguous
from glbackend.graph import build, movement
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.pooling import Pool2d, PoolWinners, Unpool
from glbackend.kernels.products import Conv2d, FilterGradient, accumulator


def filter_gradient(convolution: Conv2d, images: Node, gradient: Node, shape: Shape) -> Node:
    """Make the gradient of filters of `shape`, in the dtype in which it is summed."""
    dtype = accumulator(images.dtype)
    if not (images.size and gradient.size):
        return build.constant(0, dtype, shape)
    return Call(FilterGradient(convolution), shape, dtype, (images, gradient))


def winners(pool: Pool2d, images: Node, shape: Shape) -> Node:
    """Find the winning tap of each window, for a pooling whose result has `shape`."""
    return Call(PoolWinners(pool), shape, UINT8 if prod(pool.window) <= 256 else UINT16, (images,))


def unpooled(pool: Pool2d, shape: Shape, values: Node, *winning_taps: Node) -> Node:
    """Spread each window's value over images of `shape`."""
    wide = build.cast(values, accumulator(values.dtype))
    return build.cast(Call(Unpool(pool), shape, wide.dtype, (wide, *winning_taps)), values.dtype)


class _Phases(NamedTuple):
    """The elements along one axis of an image that the same number of a filter's taps reach.

    At a stride of 2, the even taps reach every other element, and the odd taps those between. Each
    such phase is a convolution at stride 1, and neighbouring phases are channels of one.
    """

    phases: int
    taps: int  # of each phase
    last_tap: int  # of the first phase; each further phase has the taps after that one's
    tap_step: int
    dilation: int
    padding: int  # before the gradient, which it cuts if it is negative
    length: int  # of each phase
    start: int  # the first phase's first element, which may lie before the image


def _phases(
    size: int, windows: int, taps: int, stride: int, padding: int, dilation: int
) -> Iterator[_Phases]:
    common = gcd(stride, dilation)
    step, spacing = stride // common, dilation // common
    total, longer = min(step, taps), taps % step
    edges = range(total + 1) if dilation > 1 else sorted({0, longer, total})
    for first, end in pairwise(edges):
        own = ceil_div(taps - first, step)
        reach, start = (own - 1) * spacing, first * dilation - padding
        low = max(0, ceil_div(-start - (end - first - 1), stride))
        high = min(windows + reach, ceil_div(size - start, stride))
        if low < high:
            last_tap, start = first + (own - 1) * step, start + low * stride
            yield _Phases(end - first, own, last_tap, step, spacing, reach - low, high - low, start)


def image_gradient(convolution: Conv2d, gradient: Node, filters: Node, shape: Shape) -> Node:
    """Make the gradient of images of `shape`, in the dtype in which it is summed."""
    dtype = accumulator(filters.dtype)
    axes = zip(
        shape[2:],
        gradient.shape[2:],
        filters.shape[2:],
        convolution.stride,
        convolution.padding,
        convolution.dilation,
        strict=True,
    )
    phases = [list(_phases(*axis)) for axis in axes]
    if not (all(phases) and gradient.size and filters.size):
        return build.constant(0, dtype, shape)
    # The phases are interleaved in a frame, with room for those that overhang the image.
    top, left = (max(0, *[-x.start for x in each]) for each in phases)
    bottom, right = (
        max(size, *[x.start + (x.length - 1) * stride + x.phases for x in each])
        for size, stride, each in zip(shape[2:], convolution.stride, phases, strict=True)
    )
    frame = build.constant(0, dtype, (*shape[:2], top + bottom, left + right))
    inside = Layout(shape, contiguous(frame.shape).strides, top * (left + right) + left)
    *outer, row, _ = inside.strides
    for down, across in product(*phases):
        sums = _convolved(convolution.groups, gradient, filters, down, across)
        places = Layout(
            (*shape[:2], down.phases, across.phases, down.length, across.length),
            (*outer, row, 1, row * convolution.stride[0], convolution.stride[1]),
            inside.offset + down.start * row + across.start,
        )
        frame = movement.assign(frame, places, build.reshape(sums, places.shape))
    return build.view(frame, inside)


def _convolved(groups: int, gradient: Node, filters: Node, down: _Phases, across: _Phases) -> Node:
    """Compute some phases by one convolution, as (batch, channels · phases, rows, columns)."""
    outputs, channels, *_ = filters.shape
    output, channel, row, _ = contiguous(filters.shape).strides
    each = outputs // groups
    flipped = Layout(
        (groups, channels, down.phases, across.phases, each, down.taps, across.taps),
        (each * output, channel, row, 1, output, -row * down.tap_step, -across.tap_step),
        down.last_tap * row + across.last_tap,
    )
    shape = (prod(flipped.shape[:4]), *flipped.shape[4:])
    filters = build.view(filters, flipped.reshaped(shape) or flipped)
    top, left = max(-down.padding, 0), max(-across.padding, 0)
    batch, _, height, width = gradient.shape
    whole = contiguous(gradient.shape)
    cut = Layout((batch, outputs, height - top, width - left), whole.strides, top * width + left)
    padding = down.padding + top, across.padding + left
    return Call(
        Conv2d((1, 1), padding, (down.dilation, across.dilation), groups),
        (batch, shape[0], down.length, across.length),
        accumulator(filters.dtype),
        (build.view(gradient, cut), build.reshape(filters, shape)),
    )
