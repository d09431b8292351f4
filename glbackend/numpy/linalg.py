"""The functions of `numpy.linalg`. `cond`, `eig`, `eigvals` and `lstsq` run on NumPy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.linalg import LinAlgError

from glbackend import linalg as standard
from glbackend.api import manipulation
from glbackend.array.reductions import Axes, chosen_axes, euclidean
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, Rules
from glbackend.core.layout import as_int
from glbackend.numpy import _products
from glbackend.numpy._arguments import (
    ArrayLike,
    DTypeLike,
    as_array,
    as_arrays,
    in_floats,
    promoted,
)
from glbackend.numpy._factorizations import (
    cholesky,
    det,
    eigh,
    eigvalsh,
    inv,
    matrix_rank,
    pinv,
    qr,
    slogdet,
    solve,
    svd,
    svdvals,
    tensorinv,
    tensorsolve,
)
from glbackend.numpy._functions import implements, implements_by_rules
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._other_names import other_names
from glbackend.numpy._reduction_options import reduced_shape
from glbackend.numpy._results import as_scalar
from glbackend.numpy._rules import leave_to_numpy
from glbackend.numpy._writes import deliver

if TYPE_CHECKING:  # NumPy answers for these, through `__getattr__`
    from numpy.linalg import cond, eig, eigvals, lstsq

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
__getattr__ = other_names(np.linalg)


@implements_by_rules(np.linalg.norm)
def norm(
    rules: Rules, x: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Tensor:
    """Compute a norm of vectors or matrices, by default the root of the sum of the squares."""
    given = in_floats(x, rules)
    if ord is None and axis is None:
        return euclidean(given, None, keepdims)
    axes = chosen_axes(axis, given.ndim)
    if len(axes) not in (1, 2):
        raise ValueError(f"a norm is over one axis or two, not {axes}")
    if ord is None or ord in ((2,) if len(axes) == 1 else ("fro", "f")):
        return euclidean(given, axes, keepdims)
    if len(axes) == 1:
        result = standard.vector_norm(given, axis=axes, ord=ord)
    else:
        result = standard.matrix_norm(manipulation.moveaxis(given, axes, (-2, -1)), ord=ord)
    return as_scalar(result.reshape(reduced_shape(given, axes, keepdims)))


@implements(np.linalg.vector_norm)
def vector_norm(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """Compute the norm of the elements along `axis`, or of all, taken as one vector."""
    if ord == 2:
        return euclidean(in_floats(x), axis, keepdims)
    return as_scalar(standard.vector_norm(in_floats(x), axis=axis, keepdims=keepdims, ord=ord))


@implements(np.linalg.matrix_norm)
def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor:
    """Compute the norm of each matrix in the last two axes."""
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.matrix_power)
def matrix_power(a: ArrayLike, n: int) -> Tensor:
    """Raise each square matrix to the power `n`. A negative one inverts it first."""
    x = as_array(a)
    leave_to_numpy(dtype=x.dtype == BOOL)
    return standard.matrix_power(in_floats(x) if as_int(n) < 0 else x, n)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[ArrayLike], *, out: Any = None) -> Tensor:
    """Multiply matrices in the order that takes the least work. An end may be a vector."""
    factors = as_arrays(arrays)
    if len(factors) < 2:
        raise ValueError(f"multi_dot needs at least two arrays, not {len(factors)}")
    if len(factors) == 2:
        return _products.dot(factors[0], factors[1], out)
    first, *middle, last = factors
    if {first.ndim, last.ndim} - {1, 2} or any(x.ndim != 2 for x in middle):
        raise LinAlgError(f"multi_dot takes matrices, not the shapes {[x.shape for x in factors]}")
    sizes = [len(first) if first.ndim == 2 else 1, *map(len, factors[1:])]
    splits = _cheapest_splits([*sizes, last.shape[1] if last.ndim == 2 else 1])
    return deliver(_product(factors, splits, 0, len(factors)), out)


def _product(
    factors: Sequence[ndarray], splits: dict[tuple[int, int], int], start: int, end: int
) -> ndarray:
    if end - start == 1:
        return factors[start]
    cut = splits[start, end]
    left, right = _product(factors, splits, start, cut), _product(factors, splits, cut, end)
    return _products.matmul(left, right)


def _cheapest_splits(sizes: list[int]) -> dict[tuple[int, int], int]:
    """Find where best to cut each run of matrices, from their rows and the last one's columns."""
    count = len(sizes) - 1
    costs, splits = {(at, at + 1): 0 for at in range(count)}, {}
    for length in range(2, count + 1):
        for start, end in enumerate(range(length, count + 1)):
            costs[start, end], splits[start, end] = min(
                (costs[start, at] + costs[at, end] + sizes[start] * sizes[at] * sizes[end], at)
                for at in range(start + 1, end)
            )
    return splits


@implements(np.linalg.matmul)
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """Multiply matrices, or stacks of them."""
    return _products.matmul(x1, x2)


@implements(np.linalg.vecdot)
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Tensor:
    """Compute the dot products along `axis`, with `x1` conjugated."""
    return _products.vecdot(x1, x2, axis=axis)


@implements(np.linalg.tensordot)
def tensordot(a: ArrayLike, b: ArrayLike, /, *, axes: Any = 2) -> Tensor:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over pairs."""
    return _products.tensordot(a, b, axes)


@implements(np.linalg.outer)
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """Multiply each element of one vector by each of another."""
    first, second = as_arrays([x1, x2])
    if first.ndim != 1 or second.ndim != 1:
        raise ValueError(
            f"outer takes two vectors, not the shapes {first.shape} and {second.shape}"
        )
    return _products.outer(first, second)


@implements(np.linalg.cross)
def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Tensor:
    """Compute the cross products of the vectors of 3 elements along `axis`."""
    first, second = promoted(*as_arrays([x1, x2]))
    return standard.cross(first, second, axis=axis)


@implements(np.linalg.diagonal)
def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Tensor:
    """Return a read-only view of each matrix's diagonal that is `offset` above the main one."""
    return standard.diagonal(as_array(x), offset=offset)


@implements(np.linalg.trace)
def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> Tensor:
    """Sum each matrix's diagonal that is `offset` above the main one."""
    return _products.trace(x, offset, -2, -1, dtype)


@implements(np.linalg.matrix_transpose)
def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """Return a view with the last two axes swapped."""
    return as_array(x).mT
