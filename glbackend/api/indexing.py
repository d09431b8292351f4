"""Functions that gather elements by index."""

from typing import Any

from glbackend.array.arguments import as_tensor
from glbackend.array.base import TensorBase, check_backend
from glbackend.array.index_arrays import index_node
from glbackend.array.subscripts import index_array
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, Array
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_axis, broadcast_shapes
from glbackend.graph import build, movement


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """Gather the slices of x at `indices` along `axis`, as `numpy.take` does.

    Args:
        indices: integers of any shape. A negative one counts from the end.
        axis: by default, index the flattened x.

    Raises:
        IndexError: an index is out of range, or is a float.
        TypeError: the indices are bools. Use `x[mask]` for those.
    """
    x = as_tensor(x)
    source = x._node if axis is not None else build.reshape(x._node, (x.size,))
    axis = as_axis(axis or 0, len(source.shape))
    index = index_node(x.device._engine, _integers(x, indices), source.shape[axis], axis)
    return x._new(movement.take(source, index, axis))


def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """Gather elements from each line of x along `axis`, as `numpy.take_along_axis` does.

    Args:
        indices: integers with as many axes as x, such as `argsort` gives. A negative one counts
            from the end. The axes other than `axis` broadcast against x's.

    Raises:
        IndexError: an index is out of range, or is a float.
        ValueError: the shapes do not fit each other.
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
