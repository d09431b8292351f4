"""Functions that select, locate and count elements."""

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
    """Take x1 where `condition` is nonzero, and x2 elsewhere. A NaN not chosen has no effect."""
    return apply(arithmetic.WHERE, condition, x1, x2)


def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Find the index of the first maximum, or of the first NaN if there is one.

    Args:
        axis: the axis to search along. By default, the index is into the flattened x.
        keepdims: keep the searched axes, with size 1.

    Raises:
        ValueError: `axis` is out of range, or there are no elements to search.
        TypeError: x is complex.
    """
    return position("argmax", MAXIMUM, as_tensor(x), axis, keepdims)


def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Find the index of the first minimum, or of the first NaN if there is one.

    Arguments and errors are those of `argmax`.
    """
    return position("argmin", MINIMUM, as_tensor(x), axis, keepdims)


def count_nonzero(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Count the elements that are not zero, as int64. NaN is not zero.

    Args:
        axis: an axis or a tuple of them, by default all.
        keepdims: keep the reduced axes, with size 1.

    Raises:
        ValueError: an axis is out of range or repeated.
    """

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        truth = build.cast(node, BOOL)
        return reductions.reduce("count_nonzero", arithmetic.ADD, truth, axes, INT64)

    return reduced("count_nonzero", as_tensor(x), axis, keepdims, reduction)._as(Tensor, weak=True)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """Find the elements that are not zero, and return a vector of their indices for each axis.

    The result's shape depends on the values, so one count is downloaded.

    Raises:
        ValueError: x has no axes, or depends on the arguments of a jitted function.
    """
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
    """Find the indices at which inserting x2's values would keep the vector x1 sorted.

    Args:
        x1: a vector in ascending order, with any NaN last.
        x2: the values, of any shape, which the result also has.
        side: "left" to insert before equal elements, or "right" to insert after them.
        sorter: `argsort(x1)`, for an x1 that is not in order.

    Raises:
        ValueError: x1 is not a vector, `side` is unknown, or `sorter` has another shape.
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
    """Convert tensors, arrays and scalars to one dtype in which their comparisons stay exact."""
    backend = backend_of(values)
    meeting = as_meeting(Tensor, backend, values)
    operands, kinds = list(map(as_operand, meeting)), list(map(kind_of, meeting))
    nodes = precision.comparable(operands, kinds, backend._engine.runs_doubles)
    return [record(backend, node) for node in nodes]
