"""The gradient of a strided view: a sum where it repeats elements, and a pad where it skips."""

from glbackend.api.manipulation import concat
from glbackend.array.tensor import Tensor, record
from glbackend.core.layout import (
    Layout,
    Shape,
    ceil_div,
    compose,
    contiguous,
    first_overlap,
    is_nested,
)
from glbackend.graph import build, movement
from glbackend.graph.nodes import Node, View, owner


def view_pullback(g: Tensor, layout: Layout, shape: Shape) -> Tensor:
    """Add each element of `g` to the place that the view `layout` shows in an array of `shape`."""
    backend, size = g.device, contiguous(shape).size
    if repeating := tuple(
        at for at, (n, stride) in enumerate(layout.axes()) if n > 1 > abs(stride)
    ):
        g = g.sum(repeating, keepdims=True)
        layout = layout._replace(shape=g.shape)
    if not is_nested(layout):
        return _overlapping(g, layout, size).reshape(shape)
    zeros = build.constant(0, g.dtype, shape)
    return record(backend, _without_detour(movement.assign(zeros, layout, g._node)))


def _overlapping(g: Tensor, layout: Layout, size: int) -> Tensor:
    """Put overlapping windows on separate layers, where they do not overlap, and add those up."""
    g, layout = _in_hops(g, layout)
    apart: list[int] = []
    while pair := first_overlap(_without(layout, apart)):
        apart.append(min(pair, key=layout.shape.__getitem__))
    start = min(layout.first, 0)
    length = max(size, layout.last + 1) - start
    strides, layers = list(layout.strides), 1
    for axis in apart:
        # A layer is long enough for each of its windows to start at any place.
        strides[axis] += layers * 2 * length
        layers *= layout.shape[axis]
    spread = Layout(layout.shape, tuple(strides), layout.offset - start)
    zeros = build.constant(0, g.dtype, (layers, 2 * length))
    placed = record(g.device, movement.assign(zeros, spread, g._node))
    return placed[:, -start : size - start].sum(0)


def _in_hops(g: Tensor, layout: Layout) -> tuple[Tensor, Layout]:
    """Cut each window into pieces as long as the hop between windows, to need fewer layers."""
    pair = first_overlap(layout)
    assert pair is not None
    outer, axis = pair
    hop, misfit = divmod(abs(layout.strides[outer]), abs(layout.strides[axis]))
    if misfit or not 1 < hop < layout.shape[axis]:
        return g, layout
    count, stride = ceil_div(layout.shape[axis], hop), layout.strides[axis]
    spare = movement.with_axis(g.shape, axis, count * hop - layout.shape[axis])
    g = concat([g, record(g.device, build.constant(0, g.dtype, spare))], axis=axis)
    shape = movement.with_axis(g.shape, axis, count, hop)
    strides = movement.with_axis(layout.strides, axis, hop * stride, stride)
    return g.reshape(shape), Layout(shape, strides, layout.offset)


def _without(layout: Layout, axes: list[int]) -> Layout:
    return layout._replace(shape=tuple(1 if at in axes else n for at, n in enumerate(layout.shape)))


def _without_detour(node: Node) -> Node:
    """Drop two transposes that undo each other, which would cost a result a copy."""
    outer = owner(node)
    inner = outer.inputs[0] if type(outer) is View and outer.inputs else None
    if type(inner) is View and inner.marks is None and inner.inputs:
        both = compose(outer.layout, inner.layout)  # type: ignore[attr-defined]
        keeps_checks = inner.checks <= inner.inputs[0].checks
        if keeps_checks and both is not None and both.is_whole(inner.inputs[0].size):
            return build.reshape(inner.inputs[0], node.shape)
    return node
