"""Indexing functions, and what a tensor's brackets do."""

from math import prod
from typing import Any

import numpy as np

from glbackend.api.subscripts import ArrayIndex, Subscript, check_range, index_array, parse
from glbackend.array.backend import Backend
from glbackend.array.tensor import Tensor, as_tensor, backend_of, on_host, record
from glbackend.core.dtypes import BOOL, HOST_DTYPES, INT32, INT64, Array, DType
from glbackend.core.layout import Shape, as_axis, broadcast_shapes
from glbackend.graph import build, movement
from glbackend.graph.nodes import Node
from glbackend.ops.arithmetic import ADD, WHERE
from glbackend.ops.comparison import LESS


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """`x`'s slices at `indices` along `axis`, or with no axis its elements in flat order.

    A negative index counts from the end, and one out of range is an IndexError.
    """
    x = as_tensor(x)
    source = x._node if axis is not None else build.reshape(x._node, (x.size,))
    axis = as_axis(axis or 0, len(source.shape))
    index = _index_node(x, _integers(indices), source.shape[axis], axis)
    return record(x.device, movement.take(source, index, axis))


def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """`x`'s elements at `indices` along `axis`. The other axes of the two broadcast.

    A negative index counts from the end, and one out of range is an IndexError.
    """
    x, chosen = as_tensor(x), _integers(indices)
    axis = as_axis(axis, x.ndim)
    if chosen.ndim != x.ndim:
        raise ValueError(f"indices of shape {chosen.shape} need as many axes as x, of {x.shape}")
    others = broadcast_shapes(*(movement.with_axis(s, axis, 1) for s in (x.shape, chosen.shape)))
    source, index = (
        build.broadcast(node, movement.with_axis(others, axis, node.shape[axis]))
        for node in (x._node, _index_node(x, chosen, x.shape[axis], axis))
    )
    return record(x.device, movement.take_along(source, index, axis))


def get_item(x: Tensor, key: Any) -> Tensor:
    """`x[key]`."""
    subscript = parse(key, x._strided)
    if not subscript.arrays:
        view = x._view(subscript.layout)
        return record(x.device, view._node) if subscript.is_element else view
    layout, shape = subscript.grouped()
    only, *others = subscript.arrays
    if others or only.is_mask:
        index = _stored_index(x.device, _flat_positions(x, subscript), shape[subscript.axis])
    else:
        index = _index_node(x, only.array, shape[subscript.axis], only.source_axis)
    source = build.reshape(x._view(layout)._node, shape)
    return record(x.device, movement.take(source, index, subscript.axis))


def set_item(x: Tensor, key: Any, value: Any) -> None:
    """`x[key] = value`."""
    x._check_writable()
    backend = backend_of([x, value])
    subscript = parse(key, x._strided)
    if x.dtype.kind == "i" and isinstance(value, np.integer | np.floating):
        value = value.item()  # so that, as in NumPy, one that does not fit is refused
    with backend._engine.lock:
        if isinstance(value, Tensor) and _is_view(value, x, subscript):
            return  # the end of `x[key] += ...`, which has written already
        node = backend.asarray(value, x.dtype)._node
        if not subscript.arrays:
            x._view(subscript.layout)._overwrite(_fitted(node, subscript.layout.shape))
        elif _is_selection(subscript, node):
            _write_where(x, subscript, node)
        else:
            _scatter(x, subscript, node)


def _is_view(value: Tensor, x: Tensor, subscript: Subscript) -> bool:
    shares = value._storage is x._storage
    return shares and not subscript.arrays and value._strided == subscript.layout


def _is_selection(subscript: Subscript, value: Node) -> bool:
    """Whether one mask chooses, and the value is the same wherever it holds."""
    mask, *others = subscript.arrays
    from_end = len(subscript.layout.shape) - len(mask.axes) + 1 - subscript.axis
    varies = len(value.shape) >= from_end and value.shape[-from_end] != 1
    return mask.is_mask and not others and not varies


def _write_where(x: Tensor, subscript: Subscript, value: Node) -> None:
    index, view = subscript.arrays[0], x._view(subscript.layout)
    mask = backend_of([x, index.array]).asarray(index.array)._node
    before, after = view.shape[: index.axes.start], view.shape[index.axes.stop :]
    value = _fitted(value, movement.with_axis(subscript.grouped()[1], subscript.axis, 1))
    value = build.reshape(value, before + (1,) * len(index.axes) + after)
    mask = build.reshape(mask, mask.shape + (1,) * len(after))
    view._overwrite(record(x.device, build.elementwise(WHERE, [mask, value, view._node]))._node)


def _scatter(x: Tensor, subscript: Subscript, value: Node) -> None:
    layout, shape = subscript.grouped()
    positions, axis = _flat_positions(x, subscript), subscript.axis
    value = _fitted(value, movement.with_axis(shape, axis, *positions.shape))
    if value.size:
        view, engine = x._view(layout), x.device._engine
        base = build.reshape(view._node, shape)
        value = build.reshape(value, movement.with_axis(shape, axis, positions.size))
        written = movement.scatter(base, positions.flatten(), value, axis, engine.has_shaders)
        view._overwrite(build.reshape(engine.admit(written), view.shape))


def _fitted(value: Node, shape: Shape) -> Node:
    """`value` broadcast to `shape`. As in NumPy, it may have more axes, of size 1, in front."""
    extra = len(value.shape) - len(shape)
    if extra > 0 and prod(value.shape[:extra]) == 1:
        value = build.reshape(value, value.shape[extra:])
    return build.broadcast(value, shape)


def _integers(indices: Any) -> Tensor | Array:
    array = index_array(indices)
    if array.dtype == BOOL:
        raise TypeError("indices must be integers, not bools; for a mask use x[mask]")
    return array


def _flat_positions(x: Tensor, subscript: Subscript) -> Array:
    """What the arrays choose, as indices into their axes taken as one."""
    each = [_positions(x, index, subscript.layout.shape) for index in subscript.arrays]
    try:
        broadcast_shapes(*(positions.shape for positions in each))
    except ValueError as error:
        raise IndexError(f"index arrays of {error}") from None
    flat = each[0]
    for index, positions in zip(subscript.arrays[1:], each[1:], strict=True):
        flat = flat * prod(subscript.layout.shape[axis] for axis in index.axes) + positions
    return np.asarray(flat)


def _positions(x: Tensor, index: ArrayIndex, shape: Shape) -> Array:
    backend_of([x, index.array])
    if index.is_mask and isinstance(index.array, Tensor):
        return on_host("indexing by a tensor mask", np.flatnonzero, index.array).numpy()
    if index.is_mask:
        return np.flatnonzero(index.array)
    values, size = np.asarray(index.array), shape[index.axes.start]
    return _from_zero(values, size, _check(values, size, index.source_axis))


def _index_node(x: Tensor, indices: Tensor | Array, size: int, axis: int) -> Node:
    """`indices` into an axis of `size`, checked, and counted from its start."""
    backend = backend_of([x, indices])
    held = indices._node if isinstance(indices, Tensor) else None
    if held is not None and backend._engine.defers_index_check(held, size, axis):
        return _wrapped(build.cast(held, INT32), size)
    values = np.asarray(indices) if held is None else backend._engine.read(held)
    has_negatives = _check(values, size, axis)
    if held is None or held.dtype in HOST_DTYPES or _index_dtype(size) != INT32:
        return _stored_index(backend, _from_zero(values, size, has_negatives), size)
    index = build.cast(held, INT32)
    return _wrapped(index, size) if has_negatives else index


def _wrapped(index: Node, size: int) -> Node:
    negative, wrapped = build.elementwise(LESS, [index, 0]), build.elementwise(ADD, [index, size])
    return build.elementwise(WHERE, [negative, wrapped, index])


def _check(indices: Array, size: int, axis: int) -> bool:
    """Refuse indices out of range, and say whether any is negative."""
    if not indices.size:
        return False
    lowest = int(indices.min())
    check_range(lowest, int(indices.max()), size, axis)
    return lowest < 0


def _from_zero(indices: Array, size: int, has_negatives: bool) -> Array:
    wide = indices.astype(np.intp, copy=False)
    return np.where(wide < 0, wide + size, wide) if has_negatives else wide


def _index_dtype(size: int) -> DType:
    return INT32 if size < 2**31 else INT64


def _stored_index(backend: Backend, positions: Array, size: int) -> Node:
    engine = backend._engine
    dtype = _index_dtype(size) if engine.has_shaders else INT64  # NumPy is quickest with int64
    return engine.store(positions.astype(dtype, copy=False))
