"""Takes and puts elements by their indices."""

from typing import Any

import numpy as np

from glbackend.api import creation, indexing, manipulation, utility
from glbackend.array.tensor import Tensor
from glbackend.numpy._arguments import ArrayLike, as_array, as_operand, promoted
from glbackend.numpy._functions import implements
from glbackend.numpy._rules import follows_numpy, leave_to_numpy
from glbackend.numpy._writes import deliver


@implements(np.take)
def take(
    a: ArrayLike, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Tensor:
    """The slices at `indices` along `axis`, or with no axis the elements in flat order."""
    leave_to_numpy(mode=mode != "raise")
    return deliver(indexing.take(as_array(a), indices, axis=axis), out)


@implements(np.take_along_axis)
def take_along_axis(arr: ArrayLike, indices: Any, axis: int | None = -1) -> Tensor:
    """The elements at `indices` along `axis`. The other axes of the two broadcast."""
    x = as_array(arr)
    if axis is None:
        x, axis = x.reshape(-1), 0
    return indexing.take_along_axis(x, indices, axis=axis)


@implements(np.tril)
def tril(m: ArrayLike, k: int = 0) -> Tensor:
    """The matrices, with zeros above the diagonal that is `k` above the main one."""
    return creation.tril(_matrices(as_array(m)), k=k)


@implements(np.triu)
def triu(m: ArrayLike, k: int = 0) -> Tensor:
    """The matrices, with zeros below the diagonal that is `k` above the main one."""
    return creation.triu(_matrices(as_array(m)), k=k)


def _matrices(m: Tensor) -> Tensor:
    return manipulation.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


@implements(np.diff)
def diff(
    a: ArrayLike, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None
) -> Tensor:
    """The differences of neighbours along `axis`, taken `n` times."""
    x = as_operand(a)
    if n == 0:
        return as_array(x)
    if follows_numpy():
        parts = iter(
            promoted(*(as_array(part) for part in (x, prepend, append) if part is not None))
        )
        x = next(parts)
        prepend, append = (None if part is None else next(parts) for part in (prepend, append))
    return utility.diff(x, n=n, axis=axis, prepend=prepend, append=append)
