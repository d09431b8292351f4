"""Indexing functions."""

from typing import Any

from glbackend.array.arguments import as_tensor
from glbackend.array.base import TensorBase, check_backend
from glbackend.array.indices import index_node
from glbackend.array.subscripts import index_array
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, Array
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_axis, broadcast_shapes
from glbackend.graph import build, movement


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """`x`'s slices at `indices` along `axis`, or with no axis its elements in flat order.

    A negative index counts from the end, and one out of range is an IndexError.
    """
    x = as_tensor(x)
    source = x._node if axis is not None else build.reshape(x._node, (x.size,))
    axis = as_axis(axis or 0, len(source.shape))
    index = index_node(x.device._engine, _integers(x, indices), source.shape[axis], axis)
    return x._new(movement.take(source, index, axis))


def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """`x`'s elements at `indices` along `axis`. The other axes of the two broadcast.

    A negative index counts from the end, and one out of range is an IndexError.
    """
    x, chosen = as_tensor(x), _integers(x, indices)
    axis = as_axis(axis, x.ndim)
    if chosen.ndim != x.ndim:
        raise ValueError(f"indices of shape {chosen.shape} need as many axes as x, of {x.shape}")
    others = broadcast_shapes(*(movement.with_axis(s, axis, 1) for s in (x.shape, chosen.shape)))
    source, index = (
        build.broadcast(node, movement.with_axis(others, axis, node.shape[axis]))
        for node in (x._node, index_node(x.device._engine, chosen, x.shape[axis], axis))
    )
    return x._new(movement.take_along(source, index, axis))


def _integers(x: Tensor, indices: Any) -> TensorBase | Array:
    check_backend(x.device, [indices])
    array = index_array(indices)
    if array.dtype == BOOL:
        raise UnsupportedError("indices must be integers, not bools; for a mask use x[mask]")
    return array
