"""Searching functions."""

from typing import Any, Literal

import numpy as np

from glbackend.api.axes import Axes, reduced, without_axes
from glbackend.api.indexing import take
from glbackend.array.tensor import Tensor, apply, as_operand, as_tensor, backend_of, on_host, record
from glbackend.core.dtypes import BOOL, INT32, Array, Scalar
from glbackend.core.layout import as_axis
from glbackend.graph import build, reductions
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.reduce import Locate
from glbackend.kernels.search import SearchSorted
from glbackend.ops import arithmetic
from glbackend.ops.comparison import MAXIMUM, MINIMUM
from glbackend.ops.record import Op


def where(condition: Tensor, x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 where `condition` holds, else x2. The side not chosen has no effect, even if NaN."""
    return apply(arithmetic.WHERE, condition, x1, x2)


def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int32 index of the first maximum, or first NaN, along `axis` or in the flattened `x`."""
    return _position("argmax", MAXIMUM, x, axis, keepdims)


def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int32 index of the first minimum, or first NaN, along `axis` or in the flattened `x`."""
    return _position("argmin", MINIMUM, x, axis, keepdims)


def count_nonzero(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """How many elements along `axis`, or of all, are not zero, as int32. NaN counts."""

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        reductions.check_countable("count_nonzero", node, axes)
        truth = build.cast(node, BOOL)
        return reductions.reduce("count_nonzero", arithmetic.ADD, truth, axes, INT32)

    return reduced("count_nonzero", x, axis, keepdims, reduction)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the int32 indices of the elements that are not zero. Runs on NumPy."""
    x = as_tensor(x)
    if not x.ndim:
        raise ValueError("nonzero needs at least one axis; reshape a 0-d tensor to (1,)")
    return on_host("nonzero", lambda array: tuple(map(as_indices, np.nonzero(array))), x)


def searchsorted(
    x1: Tensor,
    x2: Tensor | Scalar,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Tensor | None = None,
) -> Tensor:
    """The int32 places at which `x2`'s values would keep the ascending vector `x1` in order.

    `side` says on which side of equal elements; NaN sorts last. `sorter` is `argsort(x1)`, for an
    `x1` that is not in order.
    """
    table, values = comparable(x1, x2)
    if table.ndim != 1:
        raise ValueError(f"searchsorted searches a vector, not the shape {table.shape}")
    if side not in ("left", "right"):
        raise ValueError(f'side must be "left" or "right", not {side!r}')
    reductions.check_countable("searchsorted", table._node, (0,))
    if sorter is not None:
        if np.shape(sorter) != table.shape:
            raise ValueError(f"a sorter of shape {np.shape(sorter)} cannot sort {table.shape}")
        table = take(table, sorter)
    if not table.size:
        return record(table.device, build.constant(0, INT32, values.shape))
    search = Call(SearchSorted(side), values.shape, INT32, (table._node, values._node))
    return record(table.device, search)


def comparable(*values: Any) -> list[Tensor]:
    """Tensors, arrays and scalars as tensors of the one dtype in which `equal` compares them."""
    backend = backend_of(values)
    operands = [as_operand(value, backend) for value in values]
    dtype = build.common_dtype([x.dtype if isinstance(x, Node) else type(x) for x in operands])
    return [
        record(backend, build.cast(x, dtype) if isinstance(x, Node) else build.constant(x, dtype))
        for x in operands
    ]


def as_indices(positions: Array) -> Array:
    """NumPy's indices or counts in int32, which must hold them."""
    if positions.max(initial=0) > np.iinfo(INT32).max:
        raise OverflowError(f"indices are int32, which cannot hold {positions.max():,}")
    return positions.astype(INT32)


def _position(name: str, op: Op, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    x = as_tensor(x)
    if axis is None:
        axes, along, lines = tuple(range(x.ndim)), 0, build.reshape(x._node, (x.size,))
    else:
        along, lines = as_axis(axis, x.ndim), x._node
        axes = (along,)
    reductions.check_reducible(name, op, x._node, axes)
    reductions.check_countable(name, x._node, axes)
    shape = reductions.kept_shape(x.shape, axes) if keepdims else without_axes(x.shape, axes)
    return record(x.device, Call(Locate(name, op, along), shape, INT32, (lines,)))
