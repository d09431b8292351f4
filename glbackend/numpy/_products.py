"""Dot, matrix, outer and cross products, and the trace."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.api import linear_algebra, manipulation
from glbackend.array.operands import as_wide_scalar, is_scalar
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT32, Rules
from glbackend.linalg import matrices, products
from glbackend.numpy import _reductions
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array, as_arrays, promoted
from glbackend.numpy._elementwise import multiply
from glbackend.numpy._functions import Function, implements, implements_by_rules
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._results import as_scalar
from glbackend.numpy._ufunc import ufunc
from glbackend.numpy._writes import deliver


def _also_for_bools(product: Function) -> Function:
    """Extend a product to bools. It counts the true terms in floats, which never wrap to 0."""

    def compute(x1: Any, x2: Any, **options: Any) -> Tensor:
        if not all(isinstance(x, Tensor) and x.dtype == BOOL for x in (x1, x2)):
            return product(x1, x2, **options)
        counts = product(x1.astype(FLOAT32), x2.astype(FLOAT32), **options)
        return counts.astype(BOOL)

    return compute


def _with_cores(name: str, *operands: ArrayLike) -> tuple[Any, Any]:
    matrix, vector = (x if isinstance(x, Tensor) else as_array(x) for x in operands)
    if matrix.ndim < 2 or not vector.ndim:
        raise ValueError(
            f"{name} takes matrices and vectors, not {matrix.shape} and {vector.shape}"
        )
    return matrix, vector


def _matvec(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    matrix, vector = _with_cores("matvec", x1, x2)
    return np.matmul(matrix, vector[..., None])[..., 0]


def _vecmat(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    matrix, vector = _with_cores("vecmat", x2, x1)
    return np.matmul(vector.conj()[..., None, :], matrix)[..., 0, :]


matmul: ufunc[ndarray] = ufunc(np.matmul, _also_for_bools(linear_algebra.matmul), promotes=True)
vecdot: ufunc[ndarray] = ufunc(np.vecdot, _also_for_bools(linear_algebra.vecdot), promotes=True)
# NumPy has these two from 2.2 on.
matvec: Callable[..., ndarray] = ufunc(np.matvec, _matvec) if hasattr(np, "matvec") else _matvec
vecmat: Callable[..., ndarray] = ufunc(np.vecmat, _vecmat) if hasattr(np, "vecmat") else _vecmat


@implements_by_rules(np.dot)
def dot(rules: Rules, a: ArrayLike, b: ArrayLike, out: Any = None) -> Tensor:
    """Sum the products over the last axis of `a` and the last but one of `b`."""
    if is_scalar(a) or is_scalar(b):
        return deliver(multiply.computed(rules, [as_wide_scalar(a), as_wide_scalar(b)]), out)
    x1, x2 = as_arrays([a, b], rules)
    if not (x1.ndim and x2.ndim):
        return deliver(multiply.computed(rules, [x1, x2]), out)
    if x2.ndim <= 2:
        return deliver(matmul.computed(rules, [x1, x2]), out)
    return deliver(_contracted(rules, x1, x2, ([-1], [-2])), out)


@implements_by_rules(np.tensordot)
def tensordot(rules: Rules, a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Tensor:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over given pairs."""
    x1, x2 = as_arrays([a, b], rules)
    return _contracted(rules, x1, x2, axes)


def _contracted(rules: Rules, x1: Tensor, x2: Tensor, axes: Any) -> Tensor:
    x1, x2 = (x1, x2) if rules.narrows else promoted(x1, x2)
    return _also_for_bools(linear_algebra.tensordot)(x1, x2, axes=axes)


@implements_by_rules(np.outer)
def outer(rules: Rules, a: ArrayLike, b: ArrayLike, out: Any = None) -> Tensor:
    """Multiply each element of `a` by each of `b`, as a matrix."""
    x1, x2 = as_arrays([a, b], rules)
    return deliver(multiply.computed(rules, [x1.reshape(x1.size, 1), x2.reshape(x2.size)]), out)


@implements(np.inner)
def inner(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """Sum the products over the last axes of `a` and `b`."""
    x1, x2 = as_array(a), as_array(b)
    return as_scalar(tensordot(x1, x2, ([-1], [-1]))) if x1.ndim and x2.ndim else multiply(x1, x2)


@implements(np.vdot)
def vdot(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """Compute the dot product of the flattened arrays, with `a` conjugated."""
    return vecdot(as_array(a).reshape(-1), as_array(b).reshape(-1))


@implements(np.kron)
def kron(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Compute the Kronecker product, which has `b` times each element of `a` as a block."""
    x1, x2 = as_array(a), as_array(b)
    rank = max(x1.ndim, x2.ndim)
    outer_sizes, inner_sizes = ((1,) * (rank - x.ndim) + x.shape for x in (x1, x2))
    blocks = x1.reshape([n for size in outer_sizes for n in (size, 1)])
    blocks = blocks * x2.reshape([n for size in inner_sizes for n in (1, size)])
    return as_scalar(blocks.reshape([m * n for m, n in zip(outer_sizes, inner_sizes, strict=True)]))


@implements(np.cross)
def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Tensor:
    """Compute cross products of vectors of 3 elements. One of 2 has a zero as its third."""
    if axis is not None:
        axisa = axisb = axisc = axis
    pairs = zip(promoted(*as_arrays([a, b])), (axisa, axisb), strict=True)
    x1, x2 = (as_array(manipulation.moveaxis(x, along, -1)) for x, along in pairs)
    lengths = {x1.shape[-1], x2.shape[-1]}
    if not lengths <= {2, 3}:
        raise ValueError(f"cross takes vectors of 2 or 3 elements, not of {sorted(lengths)}")
    if lengths == {3}:
        return manipulation.moveaxis(products.cross(x1, x2), -1, axisc)
    warnings.warn("NumPy deprecates vectors of 2 elements in cross", DeprecationWarning, 4)
    along_z = x1[..., 0] * x2[..., 1] - x1[..., 1] * x2[..., 0]
    if lengths == {2}:
        return along_z
    # The missing element is left out of the terms, since zero times an infinity is NaN.
    if x1.shape[-1] == 2:
        along_x, along_y = x1[..., 1] * x2[..., 2], -x1[..., 0] * x2[..., 2]
    else:
        along_x, along_y = -x1[..., 2] * x2[..., 1], x1[..., 2] * x2[..., 0]
    return manipulation.stack([along_x, along_y, along_z], axis=axisc)


@implements(np.trace)
def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike = None,
    out: Any = None,
) -> Tensor:
    """Sum the diagonal of two axes that is `offset` above the main one."""
    last = manipulation.moveaxis(as_array(a), (axis1, axis2), (-2, -1))
    return _reductions.sum(matrices.diagonal(last, offset=offset), -1, dtype, out)
