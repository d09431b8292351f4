"""Functions that sort."""

import operator
from typing import NamedTuple

from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Tensor
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_axis
from glbackend.graph import ordering
from glbackend.kernels.ordering import Sort


class TopK(NamedTuple):
    """The result of `top_k`."""

    values: Tensor
    indices: Tensor


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """Sort x along `axis`, into a new tensor. NaN counts as the greatest value.

    Complex numbers are ordered by their real parts, and then by their imaginary parts.

    Args:
        descending: put the greatest first.
        stable: has no effect. Equal elements, such as 0 and -0, always keep their order.

    Raises:
        ValueError: `axis` is out of range.
    """
    return _sorted(as_tensor(x), axis, descending, values=True, indices=False)[0]


def argsort(
    x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """Find the int64 indices that sort x along `axis`. NaN counts as the greatest value.

    Args:
        descending: put the greatest first.
        stable: has no effect. Equal elements always keep their order, when descending too.

    Raises:
        ValueError: `axis` is out of range.
    """
    return _sorted(as_tensor(x), axis, descending, values=False, indices=True)[0]


def top_k(x: Tensor, k: int, *, axis: int = -1, largest: bool = True) -> TopK:
    """Find the `k` largest elements along `axis`, in order, and their indices.

    NaN counts as the greatest value. Among equal values, the lower index comes first.

    Args:
        largest: if False, find the smallest instead.

    Returns:
        The named tuple `(values, indices)`.

    Raises:
        ValueError: `axis` is out of range, or `k` is negative or more than that axis's size.
        TypeError: x is complex.
    """
    x, count = as_tensor(x), operator.index(k)
    length = x.shape[as_axis(axis, x.ndim)]
    if x.dtype.kind == "c":
        raise UnsupportedError(f"top_k needs ordered numbers, not {x.dtype}")
    if not 0 <= count <= length:
        raise ValueError(f"k must be from 0 to {length}, the size of axis {axis}, not {count}")
    return TopK(*_sorted(x, axis, largest, values=True, indices=True, count=count))


def sort_with_indices(x: Tensor) -> list[Tensor]:
    """Compute both `sort(x)` and `argsort(x)` with a single sort."""
    return _sorted(x, -1, False, values=True, indices=True)


def _sorted(
    x: Tensor, axis: int, descending: bool, values: bool, indices: bool, count: int | None = None
) -> list[Tensor]:
    axis = as_axis(axis, x.ndim)
    count = x.shape[axis] if count is None else count
    operation = Sort(axis, count, bool(descending), values, indices)
    weaks = [x._weak] * values + [True] * indices
    return list(map(x._new, ordering.sort(x._node, operation), weaks))
