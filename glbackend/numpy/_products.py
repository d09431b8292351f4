"""Sums of products."""

from typing import Any

import numpy as np

from glbackend.api import linear_algebra
from glbackend.array.operands import as_wide_scalar, is_number, is_wide_scalar
from glbackend.array.tensor import Tensor
from glbackend.numpy._arguments import ArrayLike, as_arrays, promoted
from glbackend.numpy._functions import implements
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._ufunc import ufunc
from glbackend.numpy._ufuncs import multiply
from glbackend.numpy._writes import deliver

matmul: ufunc[ndarray] = ufunc(np.matmul, linear_algebra.matmul)
vecdot: ufunc[ndarray] = ufunc(np.vecdot, linear_algebra.vecdot)


@implements(np.dot)
def dot(a: ArrayLike, b: ArrayLike, out: Any = None) -> Tensor:
    """The sums of products over the last axis of `a` and the last but one of `b`."""
    if any(is_number(x) or is_wide_scalar(x) for x in (a, b)):
        return deliver(multiply(as_wide_scalar(a), as_wide_scalar(b)), out)
    x1, x2 = as_arrays([a, b])
    if not (x1.ndim and x2.ndim):
        return deliver(multiply(x1, x2), out)
    if x2.ndim <= 2:
        return deliver(matmul(x1, x2), out)
    return deliver(tensordot(x1, x2, ([-1], [-2])), out)


@implements(np.tensordot)
def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Tensor:
    """Sums of products over the last `axes` axes of `a` and the first of `b`, or over pairs."""
    x1, x2 = promoted(*as_arrays([a, b]))
    return linear_algebra.tensordot(x1, x2, axes=axes)


@implements(np.outer)
def outer(a: ArrayLike, b: ArrayLike, out: Any = None) -> Tensor:
    """The product of each element of `a` with each of `b`, as a matrix."""
    return deliver(multiply.outer(*[x.ravel() for x in as_arrays([a, b])]), out)
