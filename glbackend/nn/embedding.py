"""Looks up rows of a table, with PyTorch's arguments."""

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
from glbackend.nn.arguments import checked_labels


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Give the row of `weight` for each index in `input`.

    The row `padding_idx` gets no gradient. A chosen row that is longer than `max_norm` is first
    shortened, in `weight` itself. The gradient is dense, whatever `sparse` says.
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
        if not isinstance(weight, Tensor):
            raise TypeError("embedding writes to weight if it has max_norm, so it must be a tensor")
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
