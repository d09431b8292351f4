"""The embedding layer, which looks up rows of a table."""

import operator
from typing import Any

from glbackend.api.indexing import take
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensors
from glbackend.array.composites import with_pullback
from glbackend.array.tensor import Tensor
from glbackend.graph.derivatives import stopped
from glbackend.graph.ordering import bin_count
from glbackend.linalg.norms import vector_norm
from glbackend.nn.arguments import check_updatable, checked_labels


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Look up the row of `weight` for each index in `input`, as PyTorch's `embedding` does.

    Args:
        input: integers of any shape. The result has that shape, and then the features.
        weight: (rows, features).
        padding_idx: a row that gets no gradient.
        max_norm: first scale each chosen row down to at most this norm, in `weight` itself.
        norm_type: the order of that norm.
        scale_grad_by_freq: divide each row's gradient by the number of times it was chosen.
        sparse: has no effect. The gradient is always dense.

    Raises:
        IndexError: an index is negative or too large. It is raised when the result is read.
        ValueError: `weight` is not a matrix, or `padding_idx` is out of range.
        TypeError: `input` is not integers, or `max_norm` is set and `weight` is no float tensor.
    """
    indices, table = as_tensors([input, weight])
    if table.ndim != 2:
        raise ValueError(f"embedding takes weight of shape (rows, features), not {table.shape}")
    count, features = table.shape
    if padding_idx is not None and not -count <= operator.index(padding_idx) < count:
        raise ValueError(f"embedding: padding_idx {padding_idx} is not one of {count} rows")
    flat = checked_labels("embedding", "input", indices, count).ravel()
    rows = take(table, flat, axis=0)
    if max_norm is not None:
        check_updatable("embedding with max_norm", "weight", weight)
        fixed = rows._new(stopped(rows._node))
        norms = vector_norm(fixed, axis=1, keepdims=True, ord=norm_type)
        short = where(norms > max_norm, fixed * (max_norm / (norms + 1e-7)), fixed)
        rows = with_pullback("embedding", short, [rows], lambda step, g: [g])
        table[flat] = short
    if scale_grad_by_freq and flat.size:
        uses = take(flat._new(bin_count(flat._node, count)), flat)[:, None]
        rows = with_pullback("embedding", rows, [rows, uses], _shared_out)
    if padding_idx is not None:
        rows = where((flat == padding_idx % count)[:, None], rows._new(stopped(rows._node)), rows)
    return rows.reshape(*indices.shape, features)


def _shared_out(step: Any, g: Tensor) -> list[Tensor | None]:
    return [g / step.operands[1].astype(g.dtype), None]
