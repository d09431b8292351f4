"""Searching functions."""

from typing import Any, Literal

import numpy as np

from glbackend.api.indexing import take
from glbackend.array.arguments import apply, as_tensor, backend_of
from glbackend.array.masks import mask_positions
from glbackend.array.operands import as_meeting, as_operand, kind_of
from glbackend.array.reductions import Axes, position, reduced
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INT32, INT64, Scalar
from glbackend.graph import build, precision, reductions
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.search import SearchSorted
from glbackend.ops import arithmetic
from glbackend.ops.comparison import MAXIMUM, MINIMUM
from glbackend.ops.division import FLOOR_DIVIDE, REMAINDER


def where(condition: Tensor, x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 where `condition` holds, else x2. The side not chosen has no effect, even if NaN."""
    return apply(arithmetic.WHERE, condition, x1, x2)


def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first maximum, or first NaN, along `axis` or in the flattened `x`."""
    return position("argmax", MAXIMUM, as_tensor(x), axis, keepdims)


def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first minimum, or first NaN, along `axis` or in the flattened `x`."""
    return position("argmin", MINIMUM, as_tensor(x), axis, keepdims)


def count_nonzero(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """How many elements along `axis`, or of all, are not zero. NaN counts."""

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        truth = build.cast(node, BOOL)
        return reductions.reduce("count_nonzero", arithmetic.ADD, truth, axes, INT64)

    return reduced("count_nonzero", as_tensor(x), axis, keepdims, reduction)._as(Tensor, weak=True)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero."""
    x = as_tensor(x)
    if not x.ndim:
        raise ValueError("nonzero needs at least one axis; reshape a 0-d tensor to (1,)")
    rest, indices = mask_positions(x), []
    for size in reversed(x.shape[1:]):
        indices.append(build.elementwise(REMAINDER, [rest, max(size, 1)]))
        rest = build.elementwise(FLOOR_DIVIDE, [rest, max(size, 1)])
    nodes = [build.cast(node, INT64) for node in (rest, *reversed(indices))]
    return tuple(x._new(node, weak=True) for node in nodes)


def searchsorted(
    x1: Tensor,
    x2: Tensor | Scalar,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Tensor | None = None,
) -> Tensor:
    """The places at which `x2`'s values would keep the ascending vector `x1` in order.

    `side` says on which side of equal elements; NaN sorts last. `sorter` is `argsort(x1)`, for an
    `x1` that is not in order.
    """
    table, values = as_comparable(x1, x2)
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
        return table._new(build.constant(0, INT64, values.shape), weak=True)
    operands = build.stored_forms([table._node, values._node])
    search = Call(SearchSorted(side), values.shape, INT32, tuple(operands))
    search.bounds = (0, table.size)
    return table._new(build.widened(search, INT64), weak=True)


def as_comparable(*values: Any) -> list[Tensor]:
    """Tensors, arrays and scalars as tensors of one dtype, in which they compare as they are."""
    backend = backend_of(values)
    meeting = as_meeting(Tensor, backend, values)
    operands, kinds = list(map(as_operand, meeting)), list(map(kind_of, meeting))
    nodes = precision.comparable(operands, kinds, backend._engine.runs_doubles)
    return [record(backend, node) for node in nodes]
