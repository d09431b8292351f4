"""Manipulation functions."""

from math import prod

from glbackend.graph import build
from glbackend.layout import Shape, ShapeLike, as_axes, as_ints, as_shape
from glbackend.tensor import Tensor, as_tensor, record


def reshape(x: Tensor, /, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """`x`'s elements in `shape`, where one size may be -1. It is a view if strides allow."""
    x = as_tensor(x)
    sizes = _resolved(as_ints(shape), x.size)
    layout = None if copy else x._strided.reshaped(sizes)
    if layout is not None:
        return x._view(layout)
    if copy is False:
        raise ValueError(f"this view of shape {x.shape} cannot become {sizes} without a copy")
    return record(x.device, build.reshape(x._node, sizes))


def permute_dims(x: Tensor, /, axes: ShapeLike) -> Tensor:
    """A view of `x` whose axis `i` is `x`'s axis `axes[i]`."""
    x = as_tensor(x)
    order = as_axes(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"axes {as_ints(axes)} do not name each of {x.ndim} axes")
    return x._view(x._strided.permuted(order))


def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """A read-only view of `x`, repeated to fill `shape`."""
    x = as_tensor(x)
    return x._view(x._strided.broadcast_to(as_shape(shape)))


def _resolved(sizes: tuple[int, ...], count: int) -> Shape:
    known = prod(size for size in sizes if size != -1)
    if sizes.count(-1) == 1 and known > 0 and count % known == 0:
        return as_shape(count // known if size == -1 else size for size in sizes)
    if -1 in sizes or known != count:
        raise ValueError(f"{count} elements cannot take the shape {sizes}")
    return as_shape(sizes)
