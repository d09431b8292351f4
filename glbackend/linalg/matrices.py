"""Diagonals, traces and adjoints of stacks of matrices."""

import operator

from numpy.linalg import LinAlgError
from numpy.typing import DTypeLike

from glbackend.api.statistical import sum
from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Layout


def diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    """Return a read-only view of each matrix's diagonal.

    Args:
        x: Matrices, in the last two axes.
        offset: How far above the main diagonal it lies. A negative one lies below.
    """
    x, offset = as_matrices("diagonal", x), operator.index(offset)
    (*batch, rows, columns), (*batch_strides, down, across), start = x._strided
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(rows - row, columns - column), 0)
    if length:
        start += row * down + column * across
    layout = Layout((*batch, length), (*batch_strides, down + across), start)
    return x._view(layout, writable=False)


def trace(x: Tensor, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """Sum each matrix's diagonal.

    Args:
        x: Matrices, in the last two axes.
        offset: How far above the main diagonal it lies.
        dtype: The dtype of the sum. By default, the one that `sum` gives.
    """
    return sum(diagonal(as_matrices("trace", x), offset=offset), axis=-1, dtype=dtype)


def adjoint(x: Tensor) -> Tensor:
    """Transpose each matrix, and conjugate it."""
    return x.mT.conj() if x.dtype.kind == "c" else x.mT


def as_matrices(name: str, x: Tensor) -> Tensor:
    """Convert `x` to a tensor, and refuse one with fewer than two axes on behalf of `name`."""
    x = as_tensor(x)
    if x.ndim < 2:
        raise LinAlgError(f"{name} takes matrices, of at least two axes, not the shape {x.shape}")
    return x
