"""The public factorizations and solvers, and the functions that are built on them.

Results have the inputs' precision, which for integers is float32.
"""

from collections.abc import Callable
from math import inf, sqrt
from typing import Any, Literal, NamedTuple

import numpy as np

from glbackend.api.creation import eye
from glbackend.api.elementwise import minimum
from glbackend.api.linear_algebra import as_factors
from glbackend.api.manipulation import expand_dims
from glbackend.api.searching import count_nonzero, where
from glbackend.array.arguments import as_tensors, backend_of
from glbackend.array.composites import with_pullback
from glbackend.array.host_calls import on_host
from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import (
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INEXACT,
    Array,
    DType,
    float_dtype,
    promote,
)
from glbackend.graph import tracing
from glbackend.kernels.factorizations import Factorization
from glbackend.linalg.calls import (
    as_factorizable,
    in_precision,
    record_factorization,
    run_factorization,
)
from glbackend.linalg.matrices import adjoint, as_matrices

_TRANSPOSES = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


class Eigen(NamedTuple):
    """The result of `eig` and `eigh`. Each column of `eigenvectors` goes with one eigenvalue."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class QR(NamedTuple):
    """The result of `qr`."""

    Q: Tensor
    R: Tensor


class SignedLog(NamedTuple):
    """The result of `slogdet`: the determinant is `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


class SVD(NamedTuple):
    """The result of `svd`."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """Compute the Cholesky factor of each positive definite matrix.

    Args:
        x: Hermitian matrices. Only the triangle that the factor fills is read.
        upper: Return the upper triangle Lᴴ in place of the lower L, where L Lᴴ = `x`.

    Raises:
        LinAlgError: If a matrix is not positive definite, is within rounding of a singular one,
            or is not finite.
    """
    return run_factorization(Factorization("cholesky", lower=not upper), x)[0]


def det(x: Tensor, /) -> Tensor:
    """Compute the determinant of each square matrix.

    It overflows or underflows only if the result does. `slogdet` has a wider range.
    """
    return run_factorization(Factorization("det"), x)[0]


def slogdet(x: Tensor, /) -> SignedLog:
    """Compute the sign of each square matrix's determinant, and the logarithm of its size.

    Returns:
        `(sign, logabsdet)`, which is `(0, -inf)` where the determinant is 0.
    """
    return SignedLog(*run_factorization(Factorization("slogdet"), x))


def eig(x: Tensor, /) -> Eigen:
    """Compute the eigenvalues and eigenvectors of each square matrix, on NumPy.

    Returns:
        The eigenvalues, in no set order, and the unit eigenvectors as columns. Both are complex.

    Raises:
        LinAlgError: If a matrix holds NaN or an infinity.
    """
    return Eigen(*_on_numpy("eig", np.linalg.eig, x))


def eigvals(x: Tensor, /) -> Tensor:
    """Compute the complex eigenvalues that `eig` gives, on NumPy."""
    return _on_numpy("eigvals", lambda a: [np.linalg.eigvals(a)], x)[0]


def eigh(x: Tensor, /) -> Eigen:
    """Compute the eigenvalues and eigenvectors of each symmetric or Hermitian matrix.

    Only the lower triangle is read. Past 16 x 16, and for complex matrices, it runs on NumPy.

    Returns:
        The eigenvalues in ascending order, and the unit eigenvectors as columns. A vector's sign
        may differ from NumPy's.

    Raises:
        LinAlgError: If a matrix holds NaN or an infinity.
    """
    return Eigen(*run_factorization(Factorization("eigh"), x))


def eigvalsh(x: Tensor, /) -> Tensor:
    """Compute the ascending eigenvalues that `eigh` gives, without the vectors."""
    return run_factorization(Factorization("eigvalsh"), x)[0]


def inv(x: Tensor, /) -> Tensor:
    """Invert each square matrix.

    Raises:
        LinAlgError: If a matrix is singular, or so nearly that no digit would be right.
    """
    return run_factorization(Factorization("inv"), x)[0]


def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Solve the linear system `x1 @ x == x2`.

    Args:
        x1: Square matrices, in the last two axes.
        x2: One vector, or else matrices whose leading axes broadcast with those of `x1`.

    Raises:
        LinAlgError: If a matrix is singular, or so nearly that no digit would be right.
    """
    return _solved("solve", lambda a, b: run_factorization(Factorization("solve"), a, b)[0], x1, x2)


def solve_triangular(
    a: Tensor,
    b: Tensor,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve `a @ x == b` for triangular matrices, as SciPy's function does.

    Args:
        a: Square matrices, of which one triangle is read.
        b: One vector, or else matrices whose leading axes broadcast with those of `a`.
        trans: 0 or "N" for `a` itself, 1 or "T" for `aᵀ`, and 2 or "C" for `aᴴ`.
        lower: Read the lower triangle, in place of the upper.
        unit_diagonal: Take the diagonal for ones.
        overwrite_b, check_finite: Ignored. `b` is never overwritten, and NaN spreads.

    Raises:
        LinAlgError: If the diagonal has a zero.
    """
    if trans not in _TRANSPOSES:
        raise ValueError(f'trans is 0, 1, 2, "N", "T" or "C", not {trans!r}')
    form = _TRANSPOSES[trans]

    def substituted(a: Tensor, b: Tensor) -> Tensor:
        a = a if form == "N" else a.mT if form == "T" else adjoint(a)
        if unit_diagonal:
            a = where(eye(*a.shape[-2:], dtype=bool, device=a.device), 1, a)
        is_lower = bool(lower) == (form == "N")
        return run_factorization(Factorization("solve_triangular", lower=is_lower), a, b)[0]

    return _solved("solve_triangular", substituted, a, b)


def cho_solve(
    c_and_lower: tuple[Tensor, bool],
    b: Tensor,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve `a @ x == b` from the Cholesky factor of `a`, as SciPy's function does.

    Args:
        c_and_lower: The factor, and whether it is the lower one, as in `(cholesky(a), True)`.
        b: One vector, or else matrices whose leading axes broadcast with the factor's.
        overwrite_b, check_finite: Ignored. `b` is never overwritten, and NaN spreads.

    Raises:
        LinAlgError: If the factor's diagonal has a zero.
    """
    if not isinstance(c_and_lower, tuple | list) or len(c_and_lower) != 2:
        raise TypeError("cho_solve takes a pair first, as in cho_solve((factor, True), b)")

    def substituted(c: Tensor, b: Tensor) -> Tensor:
        (c, b), precision = as_factorizable("cho_solve", c, b)
        c = c if c_and_lower[1] else adjoint(c)
        (half,) = run_factorization(Factorization("solve_triangular"), c, b)
        second = Factorization("solve_triangular", lower=False)
        return in_precision(
            record_factorization(second, adjoint(c), half, is_checked=False)[0], precision
        )

    return _solved("cho_solve", substituted, c_and_lower[0], b)


def qr(x: Tensor, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """Factorize each matrix into orthonormal columns Q and an upper triangle R.

    Args:
        x: Matrices, in the last two axes.
        mode: "complete" makes Q square. With "reduced", it has at most as many columns as `x`.

    Returns:
        `(Q, R)`, with `Q @ R == x`. R's diagonal may be negative, as NumPy's may.
    """
    if mode not in ("reduced", "complete"):
        raise ValueError(f'mode must be "reduced" or "complete", not {mode!r}')
    return QR(*run_factorization(Factorization("qr", full=mode == "complete"), x))


def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVD:
    """Compute the singular value decomposition of each matrix.

    If both sides exceed 16, and for complex matrices, it runs on NumPy.

    Args:
        x: Matrices, in the last two axes.
        full_matrices: Make U and Vh square. For a long, thin matrix, False is far cheaper.

    Returns:
        `(U, S, Vh)`, with S descending and U diag(S) Vh = `x`. Signs may differ from NumPy's.

    Raises:
        LinAlgError: If a matrix holds NaN or an infinity.
    """
    return SVD(*run_factorization(Factorization("svd", full=bool(full_matrices)), x))


def svdvals(x: Tensor, /) -> Tensor:
    """Compute the descending singular values that `svd` gives, without the vectors."""
    return run_factorization(Factorization("svdvals"), x)[0]


def matrix_rank(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """Count each matrix's singular values that exceed `rtol` times the largest.

    Args:
        x: Matrices, in the last two axes.
        rtol: A number, or one for each matrix. By default, the longer side times the epsilon.

    Raises:
        LinAlgError: If a matrix holds NaN or an infinity.
    """
    x, tolerance, _ = _with_tolerance("matrix_rank", x, rtol)
    return count_nonzero(_significant(svdvals(x), tolerance), axis=-1)


def pinv(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """Compute the Moore-Penrose pseudoinverse of each matrix.

    Singular values of up to `rtol` times the largest count as zero.

    Args:
        x: Matrices, in the last two axes.
        rtol: A number, or one for each matrix. By default, the longer side times the epsilon.

    Raises:
        LinAlgError: If a matrix holds NaN or an infinity.
    """
    x, tolerance, precision = _with_tolerance("pinv", x, rtol)
    u, s, vh = svd(x, full_matrices=False)
    inverses = 1 / where(_significant(s, tolerance), s, inf)
    inverse = (adjoint(vh) * inverses[..., None, :]) @ adjoint(u)
    noise = 8 * max(x.shape[-2:]) * np.finfo(x.dtype).eps
    drops_only_noise = type(tolerance) is float and tolerance <= noise
    sources = [x] if drops_only_noise else [x, u, s, vh, inverses > 0]
    return in_precision(with_pullback("pinv", inverse, sources, _pinv_pullback), precision)


def _pinv_pullback(step: Any, g: Tensor) -> list[Tensor]:
    """Differentiate at constant rank. Unlike the gradient of `svd`, this allows equal values."""
    (a, *parts), (x,), g = step.operands, step.results, g.mT
    left, right = adjoint(x) @ x, x @ adjoint(x)
    outside = adjoint(g) - x @ (a @ adjoint(g))
    across = adjoint(g) - (adjoint(g) @ a) @ x
    found = right @ across + outside @ left - x @ g @ x
    return [(found + _of_dropped_values(g, *parts) if parts else found).mT]


def _of_dropped_values(g: Tensor, u: Tensor, s: Tensor, vh: Tensor, is_kept: Tensor) -> Tensor:
    """Compute the gradient's terms for dropped singular values, which matter if those are not 0."""
    row_is_kept, rows, columns = is_kept[..., None], s[..., None], s[..., None, :]
    is_pair = row_is_kept != is_kept[..., None, :]
    kept, dropped = where(row_is_kept, rows, columns), where(row_is_kept, columns, rows)
    ratio, turned = dropped / kept, adjoint(u) @ g @ adjoint(vh)
    terms = ratio * (turned + ratio * adjoint(turned)) / (kept - dropped) / (kept + dropped)
    return adjoint(vh) @ where(is_pair, terms, 0) @ adjoint(u)


def _significant(values: Tensor, tolerance: Any) -> Tensor:
    """Mark the singular values that exceed `tolerance` times the first, which may overflow."""
    return values > minimum(values[..., :1], float(np.finfo(values.dtype).max)) * tolerance


def _with_tolerance(name: str, x: Tensor, rtol: Any) -> tuple[Tensor, Any, DType]:
    """Convert `x` to a dtype that resolves the tolerance `rtol`.

    Returns that tensor, the tolerance for a row of singular values, and the results' precision.
    """
    x = as_matrices(name, x)
    backend_of([x, rtol])
    rtol = _default_tolerance(x) if rtol is None else rtol
    if isinstance(rtol, Tensor):  # whose values are not known yet
        is_fine = x.device._engine.runs_doubles and not tracing.is_portable()
    else:
        given = rtol if isinstance(rtol, float) else np.asarray(rtol)
        is_fine = bool(np.any((given > 0) & (given < float(np.finfo(FLOAT32).eps))))
    (x,), precision = as_factorizable(name, x, needs_doubles=is_fine)
    if isinstance(rtol, Tensor | np.ndarray | list | tuple):
        rtol = expand_dims(in_dtype(as_tensors([x, rtol])[1], x.real.dtype), axis=-1)
    return x, rtol, precision


def _default_tolerance(x: Tensor) -> float:
    """Estimate the rounding error of the singular values, relative to the largest."""
    shorter, longer = sorted(x.shape[-2:])
    if x.dtype == FLOAT16:  # only the entries are that coarse, and a long side must not reach 1
        return sqrt(shorter) * float(np.finfo(FLOAT16).eps) + longer * float(np.finfo(FLOAT32).eps)
    # Integers are exact, so only the arithmetic's own error counts.
    return longer * float(np.finfo(x.dtype if x.dtype in INEXACT else FLOAT64).eps)


def _solved(name: str, function: Callable[[Tensor, Tensor], Tensor], a: Any, b: Any) -> Tensor:
    """Call a solver of matrices, where `b` may also be one vector."""
    a, b = as_tensors([a, b])
    if a.shape[-1:] != b.shape[-2:][:1]:
        raise ValueError(f"{name}: the columns of {a.shape} do not match the rows of {b.shape}")
    x = function(as_matrices(name, a), b.reshape(len(b), 1) if b.ndim == 1 else b)
    return x.reshape(x.shape[:-1]) if b.ndim == 1 else x


def _on_numpy(name: str, function: Callable[[Array], Any], x: Tensor) -> list[Tensor]:
    """Call NumPy's `function` in double precision, and round to the complex dtype for `x`."""
    x = as_matrices(name, x)
    dtype = promote(float_dtype(as_factors(name, x)[0]._kind), COMPLEX64)

    def call(a: Array) -> tuple[Array, ...]:
        return tuple(y.astype(dtype) for y in function(a.astype(promote(a.dtype, FLOAT64))))

    return on_host(name, call, x)
