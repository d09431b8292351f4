"""The factorizations of `gl.linalg`, with NumPy's parameters and dtypes."""

from math import prod
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.kernels.factorizations import Factorization, Function
from glbackend.linalg import factorizations
from glbackend.linalg.calls import run_factorization
from glbackend.numpy._arguments import ArrayLike, in_floats
from glbackend.numpy._functions import implements
from glbackend.numpy._rules import leave_to_numpy

_UNSET: Any = object()
_RCOND = 1e-15  # NumPy's default


@implements(np.linalg.cholesky)
def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Tensor:
    """Find the lower triangle L with L Lᴴ = `a`, or Lᴴ.

    Unlike NumPy's, it also raises LinAlgError for a matrix that is singular within rounding.
    """
    return factorizations.cholesky(in_floats(a), upper=upper)


@implements(np.linalg.det)
def det(a: ArrayLike) -> Tensor:
    """Compute the determinant of each matrix."""
    return factorizations.det(in_floats(a))


@implements(np.linalg.eigh)
def eigh(a: ArrayLike, UPLO: str = "L") -> Any:
    """Compute the eigenvalues and eigenvectors of Hermitian matrices.

    On shaders, a vector's sign may differ from NumPy's.
    """
    return factorizations.Eigen(*_of_triangle("eigh", a, UPLO))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Tensor:
    """Compute the eigenvalues of Hermitian matrices."""
    return _of_triangle("eigvalsh", a, UPLO)[0]


def _of_triangle(function: Function, a: ArrayLike, triangle: str) -> list[Tensor]:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return run_factorization(Factorization(function, lower=triangle.upper() == "L"), in_floats(a))


@implements(np.linalg.inv)
def inv(a: ArrayLike) -> Tensor:
    """Invert each matrix.

    Unlike NumPy's, it also raises LinAlgError for a matrix that is singular within rounding.
    """
    return factorizations.inv(in_floats(a))


@implements(np.linalg.matrix_rank)
def matrix_rank(
    A: ArrayLike, tol: Any = None, hermitian: bool = False, *, rtol: Any = None
) -> Tensor:
    """Count the singular values that exceed the tolerance."""
    leave_to_numpy(tol=tol is not None, hermitian=hermitian, vector=np.ndim(A) < 2)
    return factorizations.matrix_rank(in_floats(A), rtol=rtol)


@implements(np.linalg.pinv)
def pinv(a: ArrayLike, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _UNSET) -> Tensor:
    """Compute the Moore-Penrose inverse."""
    leave_to_numpy(hermitian=hermitian, tolerance=rcond is not None and rtol is not _UNSET)
    if rtol is _UNSET:
        rtol = _RCOND if rcond is None else rcond
    return factorizations.pinv(in_floats(a), rtol=rtol)


@implements(np.linalg.qr)
def qr(a: ArrayLike, mode: Any = "reduced") -> Any:
    """Find orthonormal Q and upper triangular R with `Q @ R == a`."""
    leave_to_numpy(mode=mode not in ("reduced", "complete", "r"))
    if mode == "r":
        return factorizations.qr(in_floats(a)).R
    return factorizations.qr(in_floats(a), mode=mode)


@implements(np.linalg.slogdet)
def slogdet(a: ArrayLike) -> Any:
    """Compute the sign of each determinant, and the logarithm of its magnitude."""
    return factorizations.slogdet(in_floats(a))


@implements(np.linalg.solve)
def solve(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Find the `x` with `a @ x == b`.

    Unlike NumPy's, it also raises LinAlgError for a matrix that is singular within rounding.
    """
    return factorizations.solve(in_floats(a), in_floats(b))


@implements(np.linalg.svd)
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Compute U, the singular values S, and Vh; without `compute_uv`, only S."""
    leave_to_numpy(hermitian=hermitian)
    return (
        factorizations.svd(in_floats(a), full_matrices=full_matrices) if compute_uv else svdvals(a)
    )


@implements(np.linalg.svdvals)
def svdvals(x: ArrayLike, /) -> Tensor:
    """Compute the singular values, in descending order."""
    return factorizations.svdvals(in_floats(x))


@implements(np.linalg.tensorinv)
def tensorinv(a: ArrayLike, ind: int = 2) -> Tensor:
    """Invert `a` as the matrix whose rows are its first `ind` axes."""
    x = in_floats(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    matrix = x.reshape(prod(x.shape[ind:]), prod(x.shape[:ind]))
    return factorizations.inv(matrix).reshape(x.shape[ind:] + x.shape[:ind])


@implements(np.linalg.tensorsolve)
def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Any = None) -> Tensor:
    """Find the `x` with `tensordot(a, x, x.ndim) == b`."""
    x, sides = in_floats(a), in_floats(b)
    shape = x.shape[sides.ndim :]
    leave_to_numpy(axes=axes is not None, shape=x.size != prod(shape) ** 2)
    matrix = x.reshape(prod(shape), prod(shape))
    return factorizations.solve(matrix, sides.reshape(sides.size)).reshape(shape)
