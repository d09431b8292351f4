"""Arithmetic on the masks that go beside cotangents.

Most masks repeat along some axes, as one for whole tokens does. They are kept as broadcast views,
so that combining and reducing them is small work, or none.
"""

from glbackend.api.manipulation import broadcast_to
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Layout, compose, contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Constant, Node, View, owner


def unbroadcast(mask: Tensor) -> Tensor:
    """Undo a mask's broadcasts, so that each axis along which it repeats has length 1."""
    source, layout = _as_view(mask)
    shape = tuple(size if stride else min(size, 1) for size, stride in layout.axes())
    return (
        mask if shape == mask.shape else mask._new(build.view(source, layout._replace(shape=shape)))
    )


def any_along(mask: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Reduce `axes` to length 1 by "any". The axes along which `mask` repeats shrink too."""
    mask = unbroadcast(mask)
    axes = tuple(axis for axis in axes if mask.shape[axis] != 1)
    return mask.any(axes, keepdims=True) if axes else mask


def both(first: Tensor, second: Tensor) -> Tensor:
    return broadcast_to(unbroadcast(first) & unbroadcast(second), first.shape)


def either(first: Tensor, second: Tensor) -> Tensor:
    if _as_view(first) == _as_view(second):
        return first
    return broadcast_to(unbroadcast(first) | unbroadcast(second), first.shape)


def opposite(mask: Tensor) -> Tensor:
    return broadcast_to(~unbroadcast(mask), mask.shape)


def _as_view(mask: Tensor) -> tuple[Node, Layout]:
    """Find the earliest node of which `mask` is a strided view, and that view."""
    source, layout = owner(mask._node), contiguous(mask.shape)
    found = source, layout
    while type(source) is View and source.inputs and mask.size:
        if (composed := compose(layout, source.layout)) is None:
            break
        source, layout = owner(source.inputs[0]), composed
        if (shaped := layout.reshaped(mask.shape)) is not None:
            found = source, shaped
    return (source, Layout(mask.shape, (0,) * mask.ndim)) if type(source) is Constant else found
