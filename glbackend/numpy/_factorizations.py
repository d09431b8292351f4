"""The part of `numpy.linalg` that NumPy answers, as a fallback, with signatures for editors."""

from typing import Any

import numpy as np

from glbackend.numpy._arguments import ArrayLike
from glbackend.numpy._fallback import answered_by_numpy
from glbackend.numpy._ndarray import ndarray


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> ndarray:
    """The lower triangle L with L Lᴴ = `a`, or Lᴴ."""
    return answered_by_numpy(np.linalg.cholesky, [a], {"upper": upper})


def cond(x: ArrayLike, p: Any = None) -> ndarray:
    """The condition number in the norm `p`."""
    return answered_by_numpy(np.linalg.cond, [x, p], {})


def det(a: ArrayLike) -> ndarray:
    """The determinant of each matrix."""
    return answered_by_numpy(np.linalg.det, [a], {})


def eig(a: ArrayLike) -> Any:
    """The eigenvalues and eigenvectors."""
    return answered_by_numpy(np.linalg.eig, [a], {})


def eigh(a: ArrayLike, UPLO: str = "L") -> Any:
    """The eigenvalues and eigenvectors of Hermitian matrices."""
    return answered_by_numpy(np.linalg.eigh, [a, UPLO], {})


def eigvals(a: ArrayLike) -> ndarray:
    """The eigenvalues."""
    return answered_by_numpy(np.linalg.eigvals, [a], {})


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> ndarray:
    """The eigenvalues of Hermitian matrices."""
    return answered_by_numpy(np.linalg.eigvalsh, [a, UPLO], {})


def inv(a: ArrayLike) -> ndarray:
    """The inverse of each matrix."""
    return answered_by_numpy(np.linalg.inv, [a], {})


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> Any:
    """The least-squares solution, its residuals, the rank and the singular values."""
    return answered_by_numpy(np.linalg.lstsq, [a, b, rcond], {})


def matrix_rank(
    A: ArrayLike, tol: Any = None, hermitian: bool = False, *, rtol: Any = None
) -> ndarray:
    """How many singular values exceed the tolerance."""
    return answered_by_numpy(np.linalg.matrix_rank, [A, tol, hermitian], {"rtol": rtol})


def pinv(a: ArrayLike, rcond: Any = None, hermitian: bool = False, **options: Any) -> ndarray:
    """The Moore-Penrose inverse. It also takes `rtol`."""
    return answered_by_numpy(np.linalg.pinv, [a, rcond, hermitian], options)


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """Orthonormal Q and upper triangular R with `Q @ R == a`."""
    return answered_by_numpy(np.linalg.qr, [a, mode], {})


def slogdet(a: ArrayLike) -> Any:
    """The sign of each determinant, and the logarithm of its magnitude."""
    return answered_by_numpy(np.linalg.slogdet, [a], {})


def solve(a: ArrayLike, b: ArrayLike) -> ndarray:
    """The `x` with `a @ x == b`."""
    return answered_by_numpy(np.linalg.solve, [a, b], {})


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """U, the singular values S, and Vh; without `compute_uv`, only S."""
    return answered_by_numpy(np.linalg.svd, [a, full_matrices, compute_uv, hermitian], {})


def svdvals(x: ArrayLike, /) -> ndarray:
    """The singular values, in descending order."""
    return answered_by_numpy(np.linalg.svdvals, [x], {})


def tensorinv(a: ArrayLike, ind: int = 2) -> ndarray:
    """The inverse for `tensordot` over `ind` axes."""
    return answered_by_numpy(np.linalg.tensorinv, [a, ind], {})


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Any = None) -> ndarray:
    """The `x` with `tensordot(a, x, x.ndim) == b`."""
    return answered_by_numpy(np.linalg.tensorsolve, [a, b, axes], {})
