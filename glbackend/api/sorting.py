"""Sorting functions."""

import operator
from typing import NamedTuple

from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Tensor
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_axis
from glbackend.graph import ordering
from glbackend.kernels.ordering import Sort


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """`x` in order along `axis`, with NaN as the greatest value.

    It is always stable: zeros of either sign keep their order, in a descending sort too.
    """
    return _sorted(as_tensor(x), axis, descending, values=True, indices=False)[0]


def argsort(
    x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The indices that sort `x` along `axis`, with NaN as the greatest value.

    It is always stable: equal elements keep their order, in a descending sort too.
    """
    return _sorted(as_tensor(x), axis, descending, values=False, indices=True)[0]


def top_k(x: Tensor, k: int, *, axis: int = -1, largest: bool = True) -> TopK:
    """The `k` largest or smallest elements along `axis`, in order, and their indices.

    Among equal values the lower index comes first. NaN is the greatest value.
    """
    x, count = as_tensor(x), operator.index(k)
    length = x.shape[as_axis(axis, x.ndim)]
    if x.dtype.kind == "c":
        raise UnsupportedError(f"top_k needs ordered numbers, not {x.dtype}")
    if not 0 <= count <= length:
        raise ValueError(f"k must be from 0 to {length}, the size of axis {axis}, not {count}")
    return TopK(*_sorted(x, axis, largest, values=True, indices=True, count=count))


def sort_with_indices(x: Tensor) -> list[Tensor]:
    """`sort(x)` and `argsort(x)`, for the work of one."""
    return _sorted(x, -1, False, values=True, indices=True)


def _sorted(
    x: Tensor, axis: int, descending: bool, values: bool, indices: bool, count: int | None = None
) -> list[Tensor]:
    axis = as_axis(axis, x.ndim)
    count = x.shape[axis] if count is None else count
    operation = Sort(axis, count, bool(descending), values, indices)
    weaks = [x._weak] * values + [True] * indices
    return list(map(x._new, ordering.sort(x._node, operation), weaks))
