"""The `axis` and `keepdims` arguments that reductions share."""

from collections.abc import Callable
from typing import TypeAlias

from glbackend.array.tensor import Tensor, as_tensor, record
from glbackend.core.layout import Layout, Shape, as_axes, contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.runtime import budgets

Axes: TypeAlias = int | tuple[int, ...] | None
Reduction: TypeAlias = Callable[[Node, tuple[int, ...]], Node]


def chosen_axes(axis: Axes, rank: int) -> tuple[int, ...]:
    """The axes that `axis` names, counted from the front; None names all."""
    return tuple(range(rank)) if axis is None else as_axes(axis, rank)


def without_axes(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def reduced(name: str, x: Tensor, axis: Axes, keepdims: bool, reduction: Reduction) -> Tensor:
    """`reduction` of `x`. It keeps the axes at length 1, and may take elements in any order."""
    x = as_tensor(x)
    axes = chosen_axes(axis, x.ndim)
    engine = x.device._engine
    engine.report_dtype(name, x.dtype)
    order = _stored_order(x._strided)
    if order == sorted(order):
        node = reduction(x._node, axes)
    else:  # a transposed view is read as it is stored, and the result is turned back
        node = reduction(x._view(x._strided.permuted(order))._node, tuple(map(order.index, axes)))
        back = contiguous(node.shape).permuted([order.index(axis) for axis in range(x.ndim)])
        node = build.view(engine.admit(node), back)
    if node.size and budgets.pins_too_much(node, engine.settings.memory_limit):
        engine.evaluate([engine.admit(node)])
    if not keepdims:
        node = build.reshape(engine.admit(node), without_axes(node.shape, axes))
    return record(x.device, node)


def _stored_order(layout: Layout) -> list[int]:
    """The axes by falling stride. Broadcast axes and those of length 1 keep their places."""
    moving = [axis for axis, (size, stride) in enumerate(layout.axes()) if size > 1 and stride]
    by_stride = iter(sorted(moving, key=lambda axis: -abs(layout.strides[axis])))
    return [next(by_stride) if axis in moving else axis for axis in range(len(layout.shape))]
