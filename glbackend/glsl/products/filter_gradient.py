"""Lowers the gradient of a convolution's filters as a contraction over images and windows.

Its rows are the filters, and its columns their taps. The windows are strides that overlap, so they
are never stored.
"""

from glbackend.core.layout import Layout, contiguous, round_up
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.products.complex_parts import multiply_by_parts
from glbackend.glsl.products.contraction import cheapest_tiles, contract, copy_reader
from glbackend.glsl.products.convolution import grouped, reach_of
from glbackend.glsl.products.direct import Bounds, direct_cost, multiply_directly
from glbackend.glsl.products.factors import Factor, Indexing, Sizes, unviewed
from glbackend.glsl.products.packing import copy_cost, pack_boxes, packed
from glbackend.glsl.products.tiles import multiply_tiles
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.products import Conv2d, FilterGradient

_MOST_SPARE_LANES = 4 / 3  # a batch that is filled up to whole texels grows by no more than this


@lower_operation.register
def _filter_gradient(
    operation: FilterGradient, kernel: Kernel, schedule: Schedule, x: Source, gradient: Source
) -> Slot:
    if kernel.dtype.kind == "c":
        return multiply_by_parts(schedule, kernel, x, gradient)
    convolution, target, lanes = operation.convolution, schedule.target, schedule.target.lanes
    batch, outputs, *places = gradient.operand.shape
    groups, taps = convolution.groups, kernel.shape[2:]
    source, images = unviewed(x)
    reach = reach_of(convolution, places, taps)
    overhangs = any(convolution.padding) or reach[0] > images.shape[2] or reach[1] > images.shape[3]

    def windows(layout: Layout, padding: tuple[int, int] = (0, 0)) -> Indexing:
        return _windows(convolution, layout, (*taps, *places), padding)

    by_filter = gradient.viewed(contiguous(gradient.operand.shape).permuted((1, 0, 2, 3)))
    rows = contiguous((groups, outputs // groups, gradient.operand.size // outputs))
    left = Factor(by_filter, Indexing.cut(rows))
    right = Factor(source, windows(images, convolution.padding), overlaps=True)

    def directly() -> Slot:
        down, across = (
            windows(Layout(images.shape, strides), convolution.padding)
            for strides in ((0, 0, 1, 0), (0, 0, 0, 1))
        )
        bounds = Bounds(down, across, *images.shape[2:]) if overhangs else None
        return multiply_directly(schedule, left, right, bounds)

    # With neighbouring images in each texel, every tap of every window is a whole texel.
    depth = round_up(batch, lanes)
    is_by_image = depth <= _MOST_SPARE_LANES * batch and taps != (1, 1)
    if not (is_by_image or overhangs) and source.operand.as_view():
        return contract(schedule, left, right)
    channels = images.shape[1]
    room = (*reach, depth) if is_by_image else (1, reach[0], round_up(reach[1], lanes))
    padded = contiguous((channels if is_by_image else batch * channels, *room))
    sizes = Sizes.of(left.indexing, right.indexing)
    if is_by_image:
        sizes = sizes._replace(inner=sizes.inner // batch * depth)
    choice = None
    if max(padded.size, outputs * sizes.inner) <= target.capacity:
        choice = cheapest_tiles(target, kernel.dtype, sizes, None, None)
    copies = copy_cost(source, padded.size, lanes)
    copies += copy_cost(gradient, outputs * sizes.inner, lanes)
    if not choice or direct_cost(target, left, right) < choice.cost + copies:
        return directly()

    if not is_by_image:
        corners, _, box = Indexing.cut(images, line_axes=0, inner_axes=2)
        box = box.broadcast_to((1, *box.shape))
        copy = pack_boxes(schedule, source, corners, box, room, (0, *convolution.padding))
        planes = contiguous((batch, channels, *room[1:]))
        return contract(schedule, left, Factor(copy, windows(planes), overlaps=True))

    corners, _, box = Indexing.cut(images.permuted((1, 2, 3, 0)), line_axes=0, inner_axes=3)
    copy = pack_boxes(schedule, source, corners, box, room, (*convolution.padding, 0))
    copied = windows(padded.permuted((3, 0, 1, 2)))
    right = Factor(copy, copied._replace(inner=copied.inner.permuted((1, 2, 0))))
    source, layout = unviewed(gradient)
    layout = grouped(layout, 1, groups).permuted((1, 2, 3, 4, 0))
    left = packed(schedule, Factor(source, Indexing.cut(layout, inner_axes=3)))
    return multiply_tiles(
        schedule, choice.division, copy_reader(left, lanes), copy_reader(right, lanes)
    )


def _windows(
    convolution: Conv2d, images: Layout, sizes: tuple[int, ...], padding: tuple[int, int]
) -> Indexing:
    """Index by group, then by (channel, tap), then by (image, window)."""
    images = grouped(images, 1, convolution.groups)
    image, group, channel, down, across = images.strides
    (tap_rows, tap_columns), (rows, columns) = convolution.dilation, convolution.stride
    return Indexing(
        Layout(
            images.shape[1:2], (group,), images.offset - padding[0] * down - padding[1] * across
        ),
        Layout((images.shape[2], *sizes[:2]), (channel, down * tap_rows, across * tap_columns)),
        Layout((images.shape[0], *sizes[2:]), (image, down * rows, across * columns)),
    )
