"""Factorizations, and what follows from them. They run on NumPy, in double precision.

Results are rounded to the inputs' precision, which for integers is float32.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from glbackend.api.linear_algebra import factors
from glbackend.array.arguments import as_tensor, as_tensors, backend_of
from glbackend.array.host_calls import on_host
from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import (
    COMPLEX64,
    FLOAT64,
    INEXACT,
    Array,
    DType,
    float_dtype,
    promote,
)
from glbackend.linalg.matrices import as_matrices
from glbackend.ops.arithmetic import real_dtype


class Eigen(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class SignedLog(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """The lower triangle L with L Lᴴ = `x`, or Lᴴ. Runs on NumPy.

    A matrix that is not positive definite is a LinAlgError.
    """
    return in_double("cholesky", lambda a: np.linalg.cholesky(a, upper=upper), x)


def det(x: Tensor, /) -> Tensor:
    """The determinant of each matrix. Runs on NumPy."""
    return in_double("det", lambda a: _keeping_nan(np.linalg.det(a), a), x)


def slogdet(x: Tensor, /) -> SignedLog:
    """The sign of each determinant, and the logarithm of its magnitude. Runs on NumPy."""

    def signed_log(matrices: Array) -> tuple[Array, ...]:
        return tuple(_keeping_nan(part, matrices) for part in np.linalg.slogdet(matrices))

    return SignedLog(*in_double("slogdet", signed_log, x))


def eig(x: Tensor, /) -> Eigen:
    """The eigenvalues, and the unit eigenvectors as columns; both complex. Runs on NumPy."""
    return Eigen(*in_double("eig", lambda a: tuple(part + 0j for part in np.linalg.eig(a)), x))


def eigvals(x: Tensor, /) -> Tensor:
    """The eigenvalues, always complex, in no set order. Runs on NumPy."""
    return in_double("eigvals", lambda a: np.linalg.eigvals(a) + 0j, x)


def eigh(x: Tensor, /) -> Eigen:
    """The ascending eigenvalues of Hermitian matrices, and their eigenvectors. Runs on NumPy.

    Only the lower triangle counts.
    """
    return Eigen(*in_double("eigh", lambda a: np.linalg.eigh(_finite(np.tril(a))), x))


def eigvalsh(x: Tensor, /) -> Tensor:
    """The eigenvalues that `eigh` gives. Runs on NumPy."""
    return in_double("eigvalsh", lambda a: np.linalg.eigvalsh(_finite(np.tril(a))), x)


def inv(x: Tensor, /) -> Tensor:
    """The inverse of each matrix; a singular one is a LinAlgError. Runs on NumPy."""
    return in_double("inv", np.linalg.inv, x)


def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The `x` with `x1 @ x == x2`, where `x2` is one vector or else matrices. Runs on NumPy."""
    x1, x2 = as_tensors([x1, x2])
    if x1.shape[-1:] != x2.shape[-2:][:1]:
        raise ValueError(f"solve: the columns of {x1.shape} do not match the rows of {x2.shape}")
    return in_double("solve", np.linalg.solve, x1, x2)


def qr(x: Tensor, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """Orthonormal Q and upper triangular R with `Q @ R == x`. Runs on NumPy.

    "complete" makes Q square.
    """
    if mode not in ("reduced", "complete"):
        raise ValueError(f'mode must be "reduced" or "complete", not {mode!r}')
    if mode == "complete":
        _check_square_fits(x, [-2])
    return QR(*in_double("qr", lambda a: np.linalg.qr(a, mode), x))


def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVD:
    """U, the descending singular values S, and Vh, with U diag(S) Vh = `x`. Runs on NumPy.

    With `full_matrices`, U and Vh are square.
    """
    if full_matrices:
        _check_square_fits(x, [-2, -1])
    return SVD(*in_double("svd", lambda a: np.linalg.svd(_finite(a), full_matrices), x))


def svdvals(x: Tensor, /) -> Tensor:
    """The singular values, in descending order. Runs on NumPy."""
    return in_double("svdvals", singular_values, x)


def matrix_rank(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """How many singular values exceed `rtol` times the largest. Runs on NumPy.

    By default `rtol` is the longer side times the dtype's epsilon.
    """

    def rank(matrices: Array, tolerance: Array) -> Array:
        values = singular_values(matrices)
        cutoff = values.max(-1, initial=0) * tolerance
        return np.sum(values > cutoff[..., None], -1)

    return _with_tolerance("matrix_rank", rank, x, rtol)._as(Tensor, weak=True)


def pinv(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """The Moore-Penrose inverse, from the singular values `matrix_rank` counts. Runs on NumPy."""
    return _with_tolerance("pinv", lambda a, cutoff: np.linalg.pinv(_finite(a), cutoff), x, rtol)


def singular_values(matrices: Array) -> Array:
    return np.linalg.svdvals(_finite(matrices))


def in_double(name: str, function: Callable[..., Any], *inputs: Tensor) -> Any:
    """NumPy's `function` of matrices in double precision, with the results rounded back."""
    tensors = as_tensors(inputs)
    as_matrices(name, tensors[0])
    precision = real_dtype(float_dtype(factors(name, *tensors)[0]._kind))

    def widened(*arrays: Array) -> Array | tuple[Array, ...]:
        result = function(*(np.asarray(array, promote(array.dtype, FLOAT64)) for array in arrays))
        if isinstance(result, tuple):
            return tuple(_rounded(part, precision) for part in result)
        return _rounded(result, precision)

    results = on_host(name, widened, *tensors)
    return results[0] if len(results) == 1 else tuple(results)


def _rounded(result: Array, precision: DType) -> Array:
    if result.dtype not in INEXACT:
        return result
    is_complex = result.dtype.kind == "c"
    return result.astype(promote(precision, COMPLEX64) if is_complex else precision, copy=False)


def _with_tolerance(
    name: str, function: Callable[[Array, Array], Array], x: Tensor, rtol: float | Tensor | None
) -> Tensor:
    x = as_matrices(name, x)
    backend_of([x, rtol])
    if rtol is None:  # integers are exact, so only the arithmetic's own error counts
        rtol = max(x.shape[-2:]) * float(np.finfo(x.dtype if x.dtype in INEXACT else FLOAT64).eps)
    return in_double(name, lambda matrices: function(matrices, np.asarray(rtol, FLOAT64)), x)


def _keeping_nan(determinants: Array, matrices: Array) -> Array:
    """LAPACK stops at a zero pivot, and gives 0 without having met the NaN."""
    return np.where(np.isnan(matrices).any((-2, -1)), np.nan, determinants)


def _finite(matrices: Array) -> Array:
    """LAPACK's iterations can turn NaN into plausible numbers, and never end on an infinity."""
    if not np.isfinite(matrices).all():
        raise LinAlgError("the matrix holds NaN or an infinity, so it cannot be factorized")
    return matrices


def _check_square_fits(x: Tensor, axes: list[int]) -> None:
    """Refuse a square factor, as long as one of `axes`, that a thin matrix makes too large."""
    x = as_tensor(x)
    if x.ndim >= 2:
        side = max(x.shape[axis] for axis in axes)
        check_fits(x.device, (*x.shape[:-2], side, side), x.dtype)
