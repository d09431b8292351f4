"""Checks an array or tensor of indices, and turns it into a node whose values are in range."""

import numpy as np

from glbackend.array.base import TensorBase
from glbackend.array.host_calls import host_nodes
from glbackend.array.subscripts import check_range
from glbackend.core.dtypes import INT32, INT64, Array, DType
from glbackend.graph import build, checks, movement, reductions, tracing
from glbackend.graph.bounds import Bounds, bounds_of, limits
from glbackend.graph.nodes import Node, owner, stored_form
from glbackend.graph.ordering import index_dtype
from glbackend.graph.tracing import is_traced
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import ArraySpec
from glbackend.ops.arithmetic import ADD, WHERE
from glbackend.ops.comparison import CLIP, LESS, MAXIMUM, MINIMUM
from glbackend.runtime.engine import Engine

_FEW = 16  # indices, which cost less to download than to reduce


def index_node(engine: Engine, indices: TensorBase | Array, size: int, axis: int) -> Node:
    """Make a node of `indices` for an axis of `size`: check them, and wrap the negative ones."""
    if not isinstance(indices, TensorBase):
        return stored_index(engine, positions_of(indices, size, axis), size)
    node, dtype = stored_form(indices._node), index_dtype(size)
    if dtype != INT32 or not node.size:
        if not is_traced(node):
            return index_node(engine, engine.host_arrays([node])[0], size, axis)
        result = ArraySpec(node.shape, dtype)
        return host_nodes(Host("index", _positions_in, (size, axis, dtype), (result,)), [node])[0]
    lowest, highest = bounds_of(node)
    if lowest < -size or highest >= size:
        if is_traced(node):
            node = _checked_later(node, size, axis)
        else:
            node = _checked_now(engine, node, size, axis)
            lowest = bounds_of(node)[0]
    index = build.cast(node, INT32)
    if lowest >= 0:
        return index
    negative, wrapped = build.elementwise(LESS, [index, 0]), build.elementwise(ADD, [index, size])
    return build.elementwise(WHERE, [negative, wrapped, index])


def positions_of(indices: Array, size: int, axis: int) -> Array:
    """Check an array of indices for an axis of `size`, and wrap the negative ones."""
    wide = indices.astype(np.intp, copy=False)
    if not indices.size:
        return wide
    lowest = int(indices.min())
    check_range(lowest, int(indices.max()), size, axis)
    return np.where(wide < 0, wide + size, wide) if lowest < 0 else wide


def stored_index(engine: Engine, positions: Array, size: int) -> Node:
    is_for_shaders = engine.has_shaders or tracing.active.get() is not None
    dtype = index_dtype(size) if is_for_shaders else INT64  # NumPy is quickest with int64
    return engine.store(positions.astype(dtype, copy=False))


def _positions_in(indices: Array, size: int, axis: int, dtype: DType) -> Array:
    return positions_of(indices, size, axis).astype(dtype)


def _checked_now(engine: Engine, node: Node, size: int, axis: int) -> Node:
    """Check the indices' range now.

    Pending 64-bit ones are stored in 32, which fit any valid one.
    """
    held = node
    if node.dtype.itemsize == 8 and engine.device is not None and owner(node).buffer is None:
        ends = max(-size - 1, limits(node.dtype)[0]), size
        held = stored_form(engine.admit(build.elementwise(CLIP, [node, *ends])))
    lowest, highest = _bounds_from_zero(engine, held, size) or measured_bounds(engine, held)
    if lowest < -size or highest >= size:
        check_range(*measured_bounds(engine, node), size, axis)
    owner(node).bounds = lowest, highest
    return held


def _checked_later(node: Node, size: int, axis: int) -> Node:
    """Clip traced indices into range, and attach a check that raises if any was outside."""
    if size == 0:
        raise IndexError(f"every index is out of range for axis {axis}, of size 0")
    least, greatest = limits(node.dtype)
    safe = build.elementwise(CLIP, [node, max(-size, least), min(size - 1, greatest)])
    return checks.checked_index(node, safe, size, axis)


def _is_measured_on_host(engine: Engine, node: Node) -> bool:
    buffer = owner(node).buffer
    is_on_host = engine.device is None or (buffer is not None and buffer.host is not None)
    return is_on_host or node.size <= _FEW or bool(node.origin)


def _bounds_from_zero(engine: Engine, node: Node, size: int) -> Bounds | None:
    """Check the usual case with one reduction. Return None if an index is negative or too large.

    Read as unsigned, a negative index is too large too.
    """
    if _is_measured_on_host(engine, node):
        return None
    bits = build.cast(build.reshape(node, (node.size,)), np.dtype(f"u{node.dtype.itemsize}"))
    greatest = reductions.reduce("index", MAXIMUM, bits, (0,), bits.dtype)
    engine.evaluate([node, greatest])
    highest = engine.read(greatest).item()
    return (0, highest) if highest <= min(size - 1, limits(node.dtype)[1]) else None


def measured_bounds(engine: Engine, node: Node) -> Bounds:
    """Find the least and the greatest index, on whichever side holds the indices."""
    node = stored_form(node)
    if _is_measured_on_host(engine, node):
        (values,) = engine.host_arrays([node])
    else:
        flat = build.reshape(node, (node.size,))
        ends = [reductions.reduce("index", op, flat, (0,), flat.dtype) for op in (MINIMUM, MAXIMUM)]
        both = movement.concat(ends, 0)
        engine.evaluate([node, both])  # the indices too, or their reader would compute them again
        values = engine.read(both)
    owner(node).bounds = bounds = int(values.min()), int(values.max())
    return bounds
