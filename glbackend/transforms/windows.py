"""The gradient and vmap rules of convolution and pooling, and of their backward kernels."""

from dataclasses import replace
from math import prod

from glbackend.api.indexing import take_along_axis
from glbackend.api.manipulation import broadcast_to, moveaxis
from glbackend.api.ranges import arange
from glbackend.api.searching import where
from glbackend.array.products import in_dtype, sum_of_products
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT32, INT32
from glbackend.core.layout import Shape
from glbackend.graph import build
from glbackend.graph.nodes import Call
from glbackend.graph.window_gradients import filter_gradient, image_gradient, unpooled, winners
from glbackend.kernels.pooling import Pool2d, PoolWinners, Unpool
from glbackend.kernels.products import Conv2d, FilterGradient
from glbackend.ops.arithmetic import ADD
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    pullback,
    reach,
)


@pullback.register
def _conv2d_pullback(operation: Conv2d, step: RecordedCall, g: Tensor) -> Cotangents:
    x, filters = (in_dtype(each, g.dtype)._node for each in step.operands)
    return [
        g._new(image_gradient(operation, g._node, filters, x.shape)) if step.wanted[0] else None,
        g._new(filter_gradient(operation, x, g._node, filters.shape)) if step.wanted[1] else None,
    ]


@pullback.register
def _filter_gradient_pullback(
    operation: FilterGradient, step: RecordedCall, g: Tensor
) -> Cotangents:
    x, y = (in_dtype(each, g.dtype)._node for each in step.operands)
    convolution = operation.convolution
    return [
        g._new(image_gradient(convolution, y, g._node, x.shape)) if step.wanted[0] else None,
        g._new(sum_of_products(convolution, y.shape, x, g._node)) if step.wanted[1] else None,
    ]


@reach.register
def _conv2d_reach(operation: Conv2d, step: RecordedCall, live: Tensor) -> Cotangents:
    (x, filters), groups = step.operands, operation.groups
    by_group = live.reshape(len(live), groups, -1, *live.shape[2:]).any(2).astype(FLOAT32)
    ones = build.constant(1, FLOAT32, (groups, 1, *filters.shape[2:]))
    planes = (len(x), groups, *x.shape[2:])
    covered = live._new(image_gradient(operation, by_group._node, ones, planes))[:, :, None] > 0
    return [
        broadcast_to(covered, (*planes[:2], filters.shape[1], *planes[2:])).reshape(x.shape),
        broadcast_to(live.any((0, 2, 3))[:, None, None, None], filters.shape),
    ]


@batched.register
def _conv2d_batched(operation: Conv2d, batch: BatchedCall) -> list[Tensor]:
    (x, filters), (size, images, outputs, *places) = batch.operands, batch.shape
    if not batch.mapped[1]:  # more images
        shape = (size * images, outputs, *places)
        (y,) = batch.call(operation, x.reshape(-1, *x.shape[2:]), filters, shape=shape)
        return [y.reshape(batch.shape)]
    # The samples become more groups, or on shared images, more filters of each group.
    outer = 1 if batch.mapped[0] else operation.groups
    if batch.mapped[0]:
        x, operation = _joined(x, 1, 1), replace(operation, groups=size * operation.groups)
    shape = (images, size * outputs, *places)
    (y,) = batch.call(operation, x, _joined(filters, 0, outer), shape=shape)
    return [_parted(y, 1, outer, batch.shape)]


@batched.register
def _filter_gradient_batched(operation: FilterGradient, batch: BatchedCall) -> list[Tensor]:
    x, convolution, (size, outputs, *window) = batch.operands[0], operation.convolution, batch.shape
    outer = 1 if batch.mapped[0] else convolution.groups
    if batch.mapped[0]:
        x, convolution = _joined(x, 1, 1), replace(convolution, groups=size * convolution.groups)
    g, shape = _joined(batch.full(1), 1, outer), (size * outputs, *window)
    (y,) = batch.call(FilterGradient(convolution), x, g, shape=shape)
    return [_parted(y, 0, outer, batch.shape)]


def _joined(x: Tensor, axis: int, groups: int) -> Tensor:
    """Merge the first axis into a sample's `axis`, which then counts (group, sample, the rest)."""
    before, after = x.shape[1 : axis + 1], x.shape[axis + 2 :]
    split = x.reshape(len(x), *before, groups, -1, *after)
    return moveaxis(split, 0, axis + 1).reshape(*before, -1, *after)


def _parted(y: Tensor, axis: int, groups: int, shape: Shape) -> Tensor:
    """Undo `_joined`."""
    split = y.reshape(*y.shape[:axis], groups, shape[0], -1, *y.shape[axis + 1 :])
    return moveaxis(split, axis + 1, 0).reshape(shape)


@pullback.register
def _pool2d_pullback(operation: Pool2d, step: RecordedCall, g: Tensor) -> Cotangents:
    x = step.operands[0]._node
    taps = [] if operation.op is ADD else [winners(operation, x, g.shape)]
    return [g._new(unpooled(operation, x.shape, g._node, *taps))]


@reach.register
def _pool2d_reach(operation: Pool2d, step: RecordedCall, live: Tensor) -> Cotangents:
    (counts,) = _pool2d_pullback(replace(operation, op=ADD), step, live.astype(FLOAT32))
    assert counts is not None
    return [counts > 0]


@pullback.register
def _unpool_pullback(operation: Unpool, step: RecordedCall, g: Tensor) -> Cotangents:
    pool, (values, *chosen) = operation.pool, step.operands
    if not chosen:
        return [g._new(Call(pool, values.shape, g.dtype, (g._node,)))]
    # Each window reads the element that won it. One that lies wholly in the padding has none.
    taps, (height, width) = chosen[0].astype(INT32), g.shape[-2:]
    axes = values.shape[-2:], divmod(taps, pool.window[1]), pool.stride, pool.dilation, pool.padding
    row, column = (
        arange(count, dtype=INT32, device=g.device).reshape(shape) * stride + tap * step - padding
        for count, tap, stride, step, padding, shape in zip(*axes, ((-1, 1), (-1,)), strict=True)
    )
    is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    planes = prod(g.shape[:-2])
    places = (row * width + column).clip(0, height * width - 1).reshape(planes, -1)
    won = take_along_axis(g.reshape(planes, -1), places, axis=1).reshape(values.shape)
    return [where(is_inside, won, 0), None]


@batched.register
def _planes_batched(operation: Pool2d | PoolWinners | Unpool, batch: BatchedCall) -> list[Tensor]:
    return batch.call(operation)
