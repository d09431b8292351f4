"""The changes of shape that are both functions and methods."""

from functools import lru_cache
from math import prod

from glbackend.array.base import AnyTensor, TensorBase
from glbackend.array.shadows import TensorTrace
from glbackend.core.layout import Layout, Shape, ShapeLike, as_axes, as_axis, as_ints, as_shape
from glbackend.graph import build, tracing


def reshape(x: AnyTensor, shape: ShapeLike, copy: bool | None = None) -> AnyTensor:
    """Reshape `x`, as a view if its strides allow. `copy` forces or forbids a copy."""
    sizes = _resolved(as_ints(shape), x.size)
    note_possible_view(x)
    own = x._strided
    layout = None if copy else own.reshaped(sizes)
    if (real := x._storage.in_memory(own)) is not own and real.reshaped(sizes) is None:
        layout = None
    if layout is not None:
        return x._viewable()._view(layout)
    if copy is False:
        raise ValueError(f"this view of shape {x.shape} cannot become {sizes} without a copy")
    return x._new(build.reshape(x._node, sizes))


def memory_layout(x: TensorBase) -> Layout:
    """Find the strides that decide whether a result can be a view. An alias has its source's."""
    return x._storage.in_memory(x._strided)


def note_possible_view(x: TensorBase) -> None:
    """Tell a trace that the strides of `x` decide between a view and a copy."""
    if isinstance(trace := tracing.active.get(), TensorTrace):
        trace.reshaped.add(x._storage)


def visible_layout(x: TensorBase) -> Layout:
    """Return the layout of `x`, and tell a trace that it is valid only for these strides."""
    if isinstance(trace := tracing.active.get(), TensorTrace):
        trace.inspected.add(x._storage)
    return x._strided


def permute(x: AnyTensor, axes: ShapeLike) -> AnyTensor:
    order = as_axes(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"axes {as_ints(axes)} do not name each of {x.ndim} axes")
    return x._viewable()._view(x._strided.permuted(order))


def swap_axes(x: AnyTensor, axis1: int, axis2: int) -> AnyTensor:
    order = list(range(x.ndim))
    first, second = as_axis(axis1, x.ndim), as_axis(axis2, x.ndim)
    order[first], order[second] = second, first
    return x._view(x._strided.permuted(order))


def matrix_transpose(x: AnyTensor) -> AnyTensor:
    if x.ndim < 2:
        raise ValueError(f"a matrix needs at least two axes, not the shape {x.shape}")
    return swap_axes(x, -1, -2)


@lru_cache(maxsize=1024)
def _resolved(sizes: tuple[int, ...], count: int) -> Shape:
    """Replace a size of -1, and check that the shape has `count` elements."""
    known = prod([size for size in sizes if size != -1])
    if sizes.count(-1) == 1 and known > 0 and count % known == 0:
        return as_shape([count // known if size == -1 else size for size in sizes])
    if -1 in sizes or known != count:
        raise ValueError(f"{count} elements cannot take the shape {sizes}")
    return as_shape(sizes)
