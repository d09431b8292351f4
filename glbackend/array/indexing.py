"""Reads and writes through an index: `x[key]` and `x[key] = value`."""

import warnings
from math import prod
from typing import Any

import numpy as np

from glbackend.array import order, pieces
from glbackend.array.aliases import Derived
from glbackend.array.base import AnyTensor, TensorBase, check_backend
from glbackend.array.dynamic_views import shifted_item
from glbackend.array.foreign_shuffle import refuse_foreign_shuffle
from glbackend.array.index_arrays import index_node, positions_of, stored_index
from glbackend.array.masks import flat_mask, host_value, mask_positions
from glbackend.array.operands import as_node
from glbackend.array.shapes import memory_layout, note_possible_view
from glbackend.array.subscripts import ArrayIndex, Subscript, basic_layout, parse
from glbackend.core.dtypes import BOOL, INT32, Array, DType
from glbackend.core.layout import Layout, Shape, broadcast_shapes, position_in
from glbackend.graph import bounds, build, checks, movement, tracing
from glbackend.graph.nodes import Iota, Node
from glbackend.graph.ordering import index_dtype
from glbackend.graph.reductions import working_dtype
from glbackend.ops.arithmetic import ADD, MULTIPLY, WHERE
from glbackend.ops.comparison import EQUAL, LESS
from glbackend.ops.record import Op
from glbackend.ops.rounding import TRUNC
from glbackend.runtime.engine import Engine


def get_item(x: AnyTensor, key: Any) -> AnyTensor:
    """Return `self[key]`, by NumPy's rules. Slices give a view, and index arrays a copy."""
    if x._layout is None and not x._storage.shape:  # `_is_scalar`, without a call
        x = x._viewable()
    if tracing.active.get() is not None:
        x, key = shifted_item(x, key)
    layout = basic_layout(key, x._strided)
    if layout is not None:
        if layout.shape:
            return type(x)(x._backend, x._storage, layout, x._writable, x._weak)
        element = pieces.element(x, key)
        return x._new(x._view(layout)._node) if element is None else element
    subscript = parse(key, x._strided)
    copies = x._copies_at_0d_arrays and _has_array_tensor(key)
    if not subscript.arrays:
        view = x._view(subscript.layout)
        if subscript.is_element:
            return x._new(view._node)
        return order.copy_in_order(view, order.order_of(view)) if copies else view
    index = _flat_index(x, subscript)
    result = _taken(x, subscript, index)
    if result.shape and not copies and all(array.is_integer for array in subscript.arrays):
        row = TracedRow(x, subscript, index, result.shape)
        return type(x)(x._backend, row, None, x._writable, x._weak)
    taken = x._new(result)
    if x._rules.narrows or len(result.shape) < 2:
        return taken
    return order.arranged(taken, _order_of_taken(subscript, result.shape))


def _order_of_taken(subscript: Subscript, shape: Shape) -> order.Order:
    """Find the memory order that NumPy gives the result of indexing with arrays.

    The index arrays' axes are outermost. They keep their own order, and so do the other axes.
    """
    chosen = {axis for index in subscript.arrays for axis in index.axes}
    sizes, strides, _ = subscript.layout
    kept = [axis for axis in range(len(sizes)) if axis not in chosen]
    start, count = subscript.axis, len(shape) - len(kept)
    arrays = [index.array for index in subscript.arrays if not index.is_mask]
    picks = order.meeting(arrays) if prod(shape) == prod(shape[start : start + count]) else None
    rest = sorted(range(len(kept)), key=lambda at: -abs(strides[kept[at]]))
    axes = [start + at for at in picks or range(count)]
    return order.normal(shape, axes + [at if at < start else at + count for at in rest])


def warn_of_lost_imaginary_part() -> None:
    message = "Casting complex values to real discards the imaginary part"
    warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)


def _has_array_tensor(key: Any) -> bool:
    items = key if isinstance(key, tuple) else (key,)
    return any(isinstance(item, TensorBase) and not item._is_scalar for item in items)


def set_item(x: TensorBase, key: Any, value: Any) -> None:
    """Set `self[key]` to `value`, by NumPy's rules. Every view of those elements sees the write."""
    if not x._writable:
        x._check_writable()
    if tracing.active.get() is not None:
        x, key = shifted_item(x, key)
    layout = basic_layout(key, x._strided)
    subscript = None
    if layout is None:
        subscript = parse(key, x._strided)
        layout = None if subscript.arrays else subscript.layout
    if isinstance(value, TensorBase) and value._storage is x._storage:
        if value._strided == layout:
            return  # the last step of `x[key] += ...`, whose write is already done
        if type(key) is int and value.ndim:
            refuse_foreign_shuffle()
    if subscript is None and layout is not None and pieces.wrote(x, key, layout, value):
        return
    check_backend(x._backend, [value])
    if x.dtype.kind == "i" and isinstance(value, np.integer | np.floating):
        value = value.item()  # so that, as in NumPy, one that does not fit is refused
    is_complex = isinstance(value, TensorBase | np.ndarray | np.generic) and value.dtype.kind == "c"
    if is_complex and x.dtype.kind in "iuf" and not x._rules.narrows:
        warn_of_lost_imaginary_part()
        value = value.real
    engine = x._backend._engine
    with engine.lock:
        if x.dtype.kind == "i" and _is_real_scalar(value):
            node = engine.admit(_held(value, x.dtype))
        else:
            node = engine.admit(as_node(x._backend, value, x.dtype))
        if layout is not None:
            x._view(layout)._overwrite(_fitted(node, layout.shape))
        elif subscript is not None and _is_selection(subscript, node):
            _write_where(x, subscript, node)
        elif subscript is not None:
            _scatter(x, subscript, node)


class TracedRow(Derived):
    """The storage of `x[i]` for traced integers. As with Python's, it is a view of `x`.

    The integers choose along the `axes` of `source`, and `index` counts through those as one.
    """

    __slots__ = ("_subscript", "axes", "index")

    def __init__(self, x: TensorBase, subscript: Subscript, index: Node, shape: Shape) -> None:
        self.source, self._subscript, self.index = x._view(subscript.grouped()[0]), subscript, index
        self.axes = range(subscript.axis, subscript.axis + len(subscript.arrays))
        self.base, self.waiting = Node(shape, x.dtype), ()

    def in_memory(self, layout: Layout) -> Layout:
        note_possible_view(self.source)
        return within_row(memory_layout(self.source), self.axes, 0, layout)

    def bytes_in(self, source: TensorBase, layout: Layout) -> Layout:
        """Move a `layout` in bytes from the row to `source`'s storage. This reads the index."""
        (shape, strides, offset), width = source._strided, source.dtype.itemsize
        in_bytes = Layout((*shape, width), (*[x * width for x in strides], 1), offset * width)
        return within_row(in_bytes, self.axes, source._backend._engine.read(self.index), layout)

    def whole(self, engine: Engine) -> Node:
        return engine.admit(_taken(self.source, self._subscript, self.index))

    def view(self, engine: Engine, layout: Layout) -> Node:
        return engine.admit(build.view(self.whole(engine), layout))

    def write(self, engine: Engine, layout: Layout, value: Node) -> None:
        row = movement.assign(self.whole(engine), layout, value)
        _scatter_at(self.source, self._subscript, self.index, row)


def within_row(source: Layout, axes: range, index: Any, layout: Layout) -> Layout:
    """Place the view `layout` of a `TracedRow` in its source's storage, for a known `index`."""
    chosen = source.axes()[axes.start : axes.stop]
    others = source.axes()[: axes.start] + source.axes()[axes.stop :]
    start = position_in(others, layout.offset)
    steps = [position_in(others, layout.offset + step) - start for step in layout.strides]
    offset = source.offset + position_in(chosen, int(index)) + start
    return Layout(layout.shape, tuple(steps), offset)


def _is_real_scalar(value: Any) -> bool:
    return isinstance(value, TensorBase) and value._is_scalar and value.dtype.kind in "iuf"


def _held(scalar: TensorBase, dtype: DType) -> Node:
    """Cast `scalar` to the signed `dtype`. As in NumPy, a value that does not fit is an error."""
    node, limits = scalar._node, bounds.limits(dtype)
    if node.dtype.kind != "f" and bounds.lie_within(node, limits):
        return build.cast(node, dtype)
    if not tracing.is_traced(node):  # now, so that the tensor keeps its value
        return as_node(scalar._backend, scalar.numpy().item(), dtype)
    message = f"the assigned {node.dtype} is out of bounds for {dtype}"
    if node.dtype.kind != "f":
        return checks.narrowed(node, dtype, message)
    whole = build.elementwise(TRUNC, [build.cast(node, working_dtype(node.dtype))])
    is_low = build.elementwise(LESS, [whole, float(limits[0])])
    is_below_top = build.elementwise(LESS, [whole, -float(limits[0])])  # false for NaN
    faults = build.elementwise(EQUAL, [is_low, is_below_top])
    return checks.checked(build.cast(node, dtype), checks.fitting(message), faults)


def _taken(x: TensorBase, subscript: Subscript, index: Node) -> Node:
    layout, shape = subscript.grouped()
    return movement.take(build.reshape(x._view(layout)._node, shape), index, subscript.axis)


def _is_selection(subscript: Subscript, value: Node) -> bool:
    """Tell whether a write can be a `where`: one mask, and a value that is the same along it."""
    mask, *others = subscript.arrays
    from_end = len(subscript.layout.shape) - len(mask.axes) + 1 - subscript.axis
    varies = len(value.shape) >= from_end and value.shape[-from_end] != 1
    return mask.is_mask and not others and not varies


def _write_where(x: TensorBase, subscript: Subscript, value: Node) -> None:
    index, view, engine = subscript.arrays[0], x._view(subscript.layout), x._backend._engine
    check_backend(x._backend, [index.array])
    mask = engine.admit(as_node(x._backend, index.array))
    before, after = view.shape[: index.axes.start], view.shape[index.axes.stop :]
    value = _fitted(value, movement.with_axis(subscript.grouped()[1], subscript.axis, 1))
    value = build.reshape(value, before + (1,) * len(index.axes) + after)
    mask = build.reshape(mask, mask.shape + (1,) * len(after))
    view._overwrite(engine.admit(build.elementwise(WHERE, [mask, value, view._node])))


def combine_at(x: TensorBase, subscript: Subscript, op: Op, value: Node) -> None:
    """Do `x[key] = op(x[key], value)`, once for each time that the key names an element."""
    x._check_writable()
    with x._backend._engine.lock:
        _scatter_at(x, subscript, _flat_index(x, subscript), value, op)


def _scatter(x: TensorBase, subscript: Subscript, value: Node) -> None:
    """Write through index arrays: in place on the host if possible, and else as a new node."""
    (layout, shape), axis, engine = subscript.grouped(), subscript.axis, x._backend._engine
    tensors = [index.array for index in subscript.arrays if isinstance(index.array, TensorBase)]
    check_backend(x._backend, tensors)
    # Where the elements and the indices are both on the host, only what changes is written.
    is_on_host = x._elements.is_written_on_host(engine, value.size) and all(
        host_value(engine, tensor._node) is not None for tensor in tensors
    )
    if tensors and not is_on_host:
        if len(subscript.arrays) == 1 and subscript.arrays[0].is_mask:
            mask, count = flat_mask(tensors[0])
            _scatter_at(x, subscript, mask, value, chosen=(count,))
        else:
            _scatter_at(x, subscript, _flat_index(x, subscript), value)
        return
    positions = _flat_positions(subscript)
    value = _fitted(value, movement.with_axis(shape, axis, *positions.shape))
    if not value.size:
        return
    view = x._view(layout)
    value = build.reshape(value, movement.with_axis(shape, axis, positions.size))
    chosen = (*[slice(None)] * axis, positions.reshape(-1))
    if view.shape == shape and x._elements.wrote_on_host(engine, layout, value, chosen):
        return
    written = movement.scatter_known(
        build.reshape(view._node, shape), positions.flatten(), value, axis
    )
    view._overwrite(build.reshape(engine.admit(written), view.shape))


def _scatter_at(
    x: TensorBase,
    subscript: Subscript,
    index: Node,
    value: Node,
    op: Op | None = None,
    chosen: Shape | None = None,
) -> None:
    """Write at a node of positions, or at a mask. For a mask, `chosen` is `(its count,)`."""
    (layout, shape), axis, chosen = subscript.grouped(), subscript.axis, chosen or index.shape
    value = _fitted(value, movement.with_axis(shape, axis, *chosen))
    if not value.size:
        return
    view = x._view(layout)
    base, index = build.reshape(view._node, shape), build.reshape(index, (index.size,))
    value = build.reshape(value, movement.with_axis(shape, axis, prod(chosen)))
    if index.size == 1 and index.dtype != BOOL:
        along = Iota((shape[axis], *(1,) * (len(shape) - axis - 1)))
        value = value if op is None else build.elementwise(op, [base, value])
        written = build.elementwise(WHERE, [build.elementwise(EQUAL, [along, index]), value, base])
    else:
        written = movement.scatter(base, index, value, axis, op)
    view._overwrite(build.reshape(x._backend._engine.admit(written), view.shape))


def _fitted(value: Node, shape: Shape) -> Node:
    """Broadcast `value` to `shape`. As in NumPy, it may have extra axes of size 1 in front."""
    extra = len(value.shape) - len(shape)
    if extra > 0 and prod(value.shape[:extra]) == 1:
        value = build.reshape(value, value.shape[extra:])
    return build.broadcast(value, shape)


def _flat_index(x: TensorBase, subscript: Subscript) -> Node:
    """Combine the key's arrays into one node of indices into their axes, flattened."""
    engine, shape = x._backend._engine, subscript.layout.shape
    total = subscript.grouped()[1][subscript.axis]
    check_backend(x._backend, [index.array for index in subscript.arrays])
    if not any(isinstance(index.array, TensorBase) for index in subscript.arrays):
        return stored_index(engine, _flat_positions(subscript), total)
    sizes = [prod(shape[axis] for axis in index.axes) for index in subscript.arrays]
    each = [
        _index_node(engine, index, size)
        for index, size in zip(subscript.arrays, sizes, strict=True)
    ]
    _check_broadcast([node.shape for node in each])
    flat = each[0]
    for node, size in zip(each[1:], sizes[1:], strict=True):
        wide = flat if index_dtype(total) == INT32 else build.cast(flat, index_dtype(total))
        flat = build.elementwise(ADD, [build.elementwise(MULTIPLY, [wide, size]), node])
    return flat


def _index_node(engine: Engine, index: ArrayIndex, size: int) -> Node:
    if not index.is_mask:
        return index_node(engine, index.array, size, index.source_axis)
    if isinstance(index.array, TensorBase):
        return mask_positions(index.array)
    return stored_index(engine, np.flatnonzero(index.array), size)


def _flat_positions(subscript: Subscript) -> Array:
    """Compute the indices of `_flat_index` on the host, as an array."""
    each = [_positions(index, subscript.layout.shape) for index in subscript.arrays]
    _check_broadcast([positions.shape for positions in each])
    flat = each[0]
    for index, positions in zip(subscript.arrays[1:], each[1:], strict=True):
        flat = flat * prod(subscript.layout.shape[axis] for axis in index.axes) + positions
    return np.asarray(flat)


def _check_broadcast(shapes: list[Shape]) -> None:
    try:
        broadcast_shapes(*shapes)
    except ValueError as error:
        raise IndexError(f"index arrays of {error}") from None


def _positions(index: ArrayIndex, shape: Shape) -> Array:
    values = index.array.numpy() if isinstance(index.array, TensorBase) else index.array
    if index.is_mask:
        return np.flatnonzero(values)
    return positions_of(values, shape[index.axes.start], index.source_axis)
