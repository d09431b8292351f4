"""Diagonals, triangles and the matrices that are built from them."""

from typing import Any

import numpy as np

from glbackend.api import creation
from glbackend.array.default_backend import default_backend
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import INT64
from glbackend.core.layout import Layout, as_axes, as_int
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array
from glbackend.numpy._creation import in_new_order, ones, zeros
from glbackend.numpy._functions import implements
from glbackend.numpy._joining import resize
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import common_dtype, leave_to_numpy, numpy_dtype
from glbackend.numpy._shapes import broadcast_to


@implements(np.eye)
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    order: Any = "C",
    *,
    device: Backend | None = None,
    like: Any = None,
) -> Tensor:
    """Make a matrix of zeros, with ones on the diagonal that is `k` above the main one."""
    made = creation.eye(N, M, k=k, dtype=numpy_dtype(dtype), device=default_backend())
    return in_new_order(made, order)


@implements(np.identity)
def identity(n: int, dtype: DTypeLike = None, *, like: Any = None) -> Tensor:
    """Make the identity matrix."""
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, *, like: Any = None
) -> Tensor:
    """Make a matrix with ones at and below the diagonal that is `k` above the main one."""
    return tril(ones((N, N if M is None else M), dtype), k)


@implements(np.tril)
def tril(m: ArrayLike, k: int = 0) -> Tensor:
    """Copy the matrices, with zeros above the diagonal that is `k` above the main one."""
    return creation.tril(_as_matrices(as_array(m)), k=k)


@implements(np.triu)
def triu(m: ArrayLike, k: int = 0) -> Tensor:
    """Copy the matrices, with zeros below the diagonal that is `k` above the main one."""
    return creation.triu(_as_matrices(as_array(m)), k=k)


def _as_matrices(m: ndarray) -> ndarray:
    return broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


@implements(np.diagonal)
def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """View the diagonals in two axes, which become the last one. The view is read-only."""
    x = as_array(a)
    return x._view(_diagonal_layout(x._strided, as_int(offset), (axis1, axis2)), writable=False)


def _diagonal_layout(layout: Layout, offset: int, axes: tuple[int, int]) -> Layout:
    plane, rank = as_axes(axes, len(layout.shape)), len(layout.shape)
    shape, strides, start = layout.permuted([*(x for x in range(rank) if x not in plane), *plane])
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(shape[-2] - row, shape[-1] - column), 0)
    start += row * strides[-2] + column * strides[-1] if length else 0
    return Layout((*shape[:-2], length), (*strides[:-2], strides[-2] + strides[-1]), start)


@implements(np.diag)
def diag(v: ArrayLike, k: int = 0) -> Tensor:
    """View a matrix's diagonal `k`, or make a matrix that has a vector as that diagonal."""
    x = as_array(v)
    if x.ndim not in (1, 2):
        raise ValueError(f"diag takes a vector or a matrix, not the shape {x.shape}")
    return diagonal(x, k) if x.ndim == 2 else diagflat(x, k)


@implements(np.diagflat)
def diagflat(v: ArrayLike, k: int = 0) -> Tensor:
    """Make a matrix with the flattened `v` on the diagonal that is `k` above the main one."""
    x, offset = as_array(v), as_int(k)
    result = zeros((x.size + abs(offset),) * 2, x.dtype)
    result._view(_diagonal_layout(result._strided, offset, (0, 1)))[...] = x.reshape(-1)
    return result


@implements(np.fill_diagonal)
def fill_diagonal(a: Tensor, val: ArrayLike, wrap: bool = False) -> None:
    """Write `val`, repeated as needed, to the main diagonal of `a`."""
    leave_to_numpy(array=not isinstance(a, Tensor))
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"the shape {a.shape} has no diagonal")
    leave_to_numpy(wrap=wrap and a.shape[0] > a.shape[1] + 1)
    shape, strides, offset = a._strided
    if (values := as_array(val, a.dtype)).size:
        a._view(Layout((min(shape),), (sum(strides),), offset))[...] = resize(values, min(shape))


@implements(np.vander)
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Tensor:
    """Make a matrix with `N` powers of each element of `x` in a row, by default decreasing."""
    bases = as_array(x)
    if bases.ndim != 1:
        raise ValueError(f"vander takes a vector, not the shape {bases.shape}")
    powers = ones((bases.size, bases.size if N is None else N), common_dtype(bases, INT64))
    powers[:, 1:] = bases[:, None]
    powers = powers.cumprod(1, powers.dtype)
    return powers if increasing else powers[:, ::-1].copy()
