"""Functions that reshape, reorder, join and repeat tensors."""

from collections.abc import Sequence

import numpy as np

from glbackend.api.indexing import take
from glbackend.array import shapes
from glbackend.array.arguments import as_tensor, as_tensors
from glbackend.array.masks import repeated_indices
from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Tensor, record
from glbackend.core import layout as layouts
from glbackend.core.dtypes import promote, stays_weak
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Shape, ShapeLike, as_axes, as_axis, as_ints, as_shape, contiguous
from glbackend.graph import build, movement
from glbackend.graph.movement import with_axis
from glbackend.graph.nodes import Node


def reshape(x: Tensor, /, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """Give x's elements a new shape, in row-major order. The result is a view if strides allow.

    Args:
        shape: the new sizes, of which one may be -1 to have it worked out.
        copy: True to always copy, or False to refuse to.

    Raises:
        ValueError: the number of elements differs, or `copy` is False and a copy is needed.
    """
    return shapes.reshape(as_tensor(x), shape, copy)


def permute_dims(x: Tensor, /, axes: ShapeLike) -> Tensor:
    """Reorder the axes: return a view whose axis `i` is x's axis `axes[i]`.

    Raises:
        ValueError: `axes` does not name each axis once.
    """
    return shapes.permute(as_tensor(x), axes)


def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """Broadcast x to `shape`, as a read-only view.

    Raises:
        ValueError: x's shape does not broadcast to `shape`.
    """
    x = as_tensor(x)
    return x._view(x._strided.broadcast_to(as_shape(shape)), writable=False)


def broadcast_arrays(*arrays: Tensor) -> tuple[Tensor, ...]:
    """Broadcast tensors against each other, and return a read-only view of each.

    Raises:
        ValueError: the shapes do not broadcast.
    """
    tensors = _tensors(arrays)
    shape = layouts.broadcast_shapes(*(x.shape for x in tensors))
    return tuple(broadcast_to(x, shape) for x in tensors)


def broadcast_shapes(*shapes: ShapeLike) -> Shape:
    """Find the shape that all of `shapes` broadcast to.

    Raises:
        ValueError: the shapes do not broadcast.
    """
    return layouts.broadcast_shapes(*map(as_shape, shapes))


def expand_dims(x: Tensor, /, axis: ShapeLike = 0) -> Tensor:
    """Insert axes of size 1, as a view. `axis` is their position, or positions, in the result.

    Raises:
        ValueError: an axis is out of range or repeated.
    """
    x, named = as_tensor(x), as_ints(axis)
    sizes = list(x.shape)
    for position in sorted(as_axes(named, x.ndim + len(named))):
        sizes.insert(position, 1)
    return reshape(x, sizes)


def squeeze(x: Tensor, /, axis: ShapeLike | None = None) -> Tensor:
    """Remove the axes of size 1 that `axis` names, or by default all of them, as a view.

    Raises:
        ValueError: an axis is out of range, or its size is not 1.
    """
    x = as_tensor(x)
    singles = [position for position, size in enumerate(x.shape) if size == 1]
    dropped = singles if axis is None else as_axes(axis, x.ndim)
    if not set(dropped) <= set(singles):
        raise ValueError(f"cannot squeeze axis {axis} of shape {x.shape}: its size is not 1")
    return reshape(x, [size for position, size in enumerate(x.shape) if position not in dropped])


def flip(x: Tensor, /, *, axis: ShapeLike | None = None) -> Tensor:
    """Reverse x along one or several axes, or by default along all, as a view.

    Raises:
        ValueError: an axis is out of range or repeated.
    """
    x = as_tensor(x)
    return x._view(x._strided.flipped(range(x.ndim) if axis is None else as_axes(axis, x.ndim)))


def moveaxis(x: Tensor, source: ShapeLike, destination: ShapeLike, /) -> Tensor:
    """Move the axes `source` to the positions `destination`, as a view. Others keep their order.

    Raises:
        ValueError: an axis is out of range or repeated, or the two differ in length.
    """
    x = as_tensor(x)
    moved, places = as_axes(source, x.ndim), as_axes(destination, x.ndim)
    if len(moved) != len(places):
        raise ValueError(f"axes {moved} need as many destinations, not {places}")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return permute_dims(x, order)


def matrix_transpose(x: Tensor, /) -> Tensor:
    """Swap the last two axes, as a view. It is the same as `x.mT`.

    Raises:
        ValueError: x has fewer than two axes.
    """
    return shapes.matrix_transpose(as_tensor(x))


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Split x along `axis` into a tuple of slices without that axis, as indexing gives them.

    Raises:
        ValueError: `axis` is out of range.
    """
    return tuple(moveaxis(x, axis, 0))


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Join tensors along an existing axis, in their promoted dtype.

    With `axis=None`, each is flattened first.

    Raises:
        ValueError: there are no tensors, `axis` is out of range, or the other sizes differ.
    """
    tensors = _tensors(arrays)
    if not tensors:
        raise ValueError("there are no tensors to join")
    if axis is None:
        tensors, axis = [reshape(x, x.size) for x in tensors], 0
    first, engine = tensors[0].shape, tensors[0].device._engine
    axis = as_axis(axis, len(first))
    for x in tensors:
        if x.ndim != len(first) or with_axis(x.shape, axis) != with_axis(first, axis):
            raise ValueError(f"shapes {first} and {x.shape} cannot be joined along axis {axis}")
    kinds = {x._kind for x in tensors}
    dtype = promote(*kinds)
    parts = [
        x._node if x.dtype == dtype else engine.admit(build.cast(x._node, dtype)) for x in tensors
    ]
    return record(tensors[0].device, movement.concat(parts, axis), stays_weak(*kinds))


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis, in their promoted dtype.

    Raises:
        ValueError: there are no tensors, `axis` is out of range, or the shapes differ.
    """
    tensors = _tensors(arrays)
    for x in tensors:
        if x.shape != tensors[0].shape:
            raise ValueError(f"cannot stack the different shapes {tensors[0].shape} and {x.shape}")
    return concat([expand_dims(x, axis) for x in tensors], axis=axis)


def roll(x: Tensor, /, shift: ShapeLike, *, axis: ShapeLike | None = None) -> Tensor:
    """Shift the elements along axes. Those that leave one end come back in at the other.

    Args:
        shift: the number of places, or one number for each axis. Positive is towards the end.
        axis: one axis or several. By default, roll the flattened x and restore its shape.

    Raises:
        ValueError: an axis is out of range, or the shifts do not pair up with the axes.
    """
    x = as_tensor(x)
    node = x._node if axis is not None else build.reshape(x._node, (x.size,))
    shifts, axes = as_ints(shift), as_ints(0 if axis is None else axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError(f"shifts {shifts} do not pair up with axes {axes}")
    totals = [0] * len(node.shape)
    for steps, along in np.broadcast(np.array(shifts, object), np.array(axes, object)):
        totals[as_axis(along, len(totals))] += steps
    for along, steps in enumerate(totals):
        if x.size and steps % node.shape[along]:
            node = x.device._engine.admit(_rolled(node, along, steps))
    return x._new(build.reshape(node, x.shape))


def tile(x: Tensor, repetitions: ShapeLike, /) -> Tensor:
    """Repeat the whole of x along each axis, as `numpy.tile` does.

    Args:
        repetitions: a count for each of the last axes. Extra counts add leading axes.

    Raises:
        ValueError: a count is negative.
    """
    x, counts = as_tensor(x), as_ints(repetitions)
    if any(count < 0 for count in counts):
        raise ValueError(f"repetitions {counts} has a negative count")
    rank = max(x.ndim, len(counts))
    sizes, counts = ((1,) * (rank - len(given)) + given for given in (x.shape, counts))
    shape = as_shape([count * size for count, size in zip(counts, sizes, strict=True)])
    single = tuple(side for size in sizes for side in (1, size))
    tiled = tuple(side for pair in zip(counts, sizes, strict=True) for side in pair)
    node = build.view(x._node, contiguous(single).broadcast_to(tiled))
    return x._new(build.reshape(node, shape))


def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Tensor:
    """Repeat each slice of x along `axis`, as `numpy.repeat` does.

    Args:
        repeats: one count, or one for each slice. A tensor of counts decides the result's shape,
            so its total is downloaded, which `jit` cannot do.
        axis: by default, repeat each element of the flattened x.

    Raises:
        ValueError: a count is negative, or there is not one for each slice.
        TypeError: the counts are not integers.
    """
    x = as_tensor(x)
    if axis is None:
        x, axis = reshape(x, x.size), 0
    axis = as_axis(axis, x.ndim)
    length = x.shape[axis]
    counts = repeats if isinstance(repeats, Tensor) else np.asarray(repeats)
    if counts.size and counts.dtype.kind not in "iu":
        raise UnsupportedError(f"repeats must be integers, not {counts.dtype}")
    if counts.shape not in ((), (1,), (length,)):
        raise ValueError(f"repeats of shape {counts.shape} do not fit an axis of size {length}")
    if counts.size != 1:
        if isinstance(counts, Tensor):
            return take(x, record(counts.device, repeated_indices(counts)), axis=axis)
        total = int(np.maximum(counts, 0).sum(dtype=float))
        check_fits(x.device, with_axis(x.shape, axis, total), x.dtype)
        chosen = np.repeat(np.arange(length), counts.astype(np.intp))
        return take(x, chosen, axis=axis)  # type: ignore[arg-type]
    count = int(counts.item())
    if count < 0:
        raise ValueError(f"repeats must not be negative, but is {count}")
    shape = as_shape(with_axis(x.shape, axis, length * count))
    single = contiguous(with_axis(x.shape, axis, length, 1))
    node = build.view(x._node, single.broadcast_to(with_axis(x.shape, axis, length, count)))
    return x._new(build.reshape(node, shape))


def _tensors(arrays: Sequence[Tensor]) -> list[Tensor]:
    """Convert `arrays` to tensors, on the backend of those that are tensors already."""
    given = list(arrays)
    return as_tensors(given) if given else []  # an empty list must not open a backend


def _rolled(node: Node, axis: int, shift: int) -> Node:
    """Roll one axis by joining two views, which the planner reads as a single index map."""
    whole, split = contiguous(node.shape), -shift % node.shape[axis]
    head = whole._replace(shape=with_axis(node.shape, axis, split))
    tail = whole._replace(
        shape=with_axis(node.shape, axis, node.shape[axis] - split),
        offset=split * whole.strides[axis],
    )
    return movement.concat([build.view(node, tail), build.view(node, head)], axis)
