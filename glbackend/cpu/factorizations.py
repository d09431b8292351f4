"""Factorizations on NumPy, whose LAPACK works in double precision."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError

from glbackend.core.dtypes import Array
from glbackend.cpu.chain import Variables
from glbackend.cpu.execute import Runner, evaluators, prepare_operation
from glbackend.cpu.memory import flat_result
from glbackend.kernels.factorizations import SMALL, Factorization, Function
from glbackend.kernels.kernel import Kernel

_BLOCK = 64  # rows of a triangle that LAPACK solves at once
_IS_UPPER: Array = np.triu(np.ones((_BLOCK, _BLOCK), bool))
_MANY = 16  # matrices for each row, from which substitution across the stack beats LAPACK's calls
_SUSPICIOUS = 2.0**80  # a squared estimate of the condition number, past which it is worked out
_SUSPICIOUS_PIVOT = 2.0**-20  # the same for Cholesky's pivots, against their diagonal entries
_ROUNDING = 2.0**-51  # what LAPACK's rounding may change an entry by
_TWICE = 1024  # elements of a matrix that is cheap to solve twice, which keeps NumPy's last bits
_PROBES = 16  # random right-hand sides, which estimate the rows of an inverse


@prepare_operation.register
def _prepare(operation: Factorization, kernel: Kernel) -> Runner:
    operands, outputs = evaluators(kernel), kernel.outputs

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        try:
            arrays = factorize(operation, *[operand(inputs, variables) for operand in operands])
            arrays.append(np.zeros(1))
        except LinAlgError:
            arrays = [np.full(x.shape, 1 if x.dtype.kind == "u" else np.nan) for x in outputs]
        return [flat_result(np.asarray(x), y.dtype) for x, y in zip(arrays, outputs, strict=False)]

    return run


def factorize(operation: Factorization, a: Array, b: Any = None) -> list[Array]:
    """Compute the operation's results, or raise LinAlgError."""
    lower = operation.lower
    triangle: Literal["L", "U"] = "L" if lower else "U"
    calls: dict[Function, Callable[[], Any]] = {
        "cholesky": lambda: cholesky(a, upper=not lower),
        "solve": lambda: solve(a, b),
        "inv": lambda: inv(a),
        "solve_triangular": lambda: _triangular(a, b, lower),
        "det": lambda: _keeping_nan(np.linalg.det(a), a),
        "slogdet": lambda: tuple(_keeping_nan(x, a) for x in np.linalg.slogdet(a)),
        "qr": lambda: np.linalg.qr(a, "complete" if operation.full else "reduced"),
        "eigh": lambda: np.linalg.eigh(_finite_triangle(a, lower), triangle),
        "eigvalsh": lambda: np.linalg.eigvalsh(_finite_triangle(a, lower), triangle),
        "svd": lambda: np.linalg.svd(_finite(a), operation.full),
        "svdvals": lambda: np.linalg.svdvals(_finite(a)),
    }
    found = calls[operation.function]()
    return list(found) if isinstance(found, tuple) else [found]


def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    """Call NumPy's `cholesky`, but also refuse a pivot that is only what rounding left."""
    factor: Array = np.linalg.cholesky(a, upper=upper)
    with np.errstate(all="ignore"):
        roots = np.sqrt(np.asarray(a).diagonal(0, -2, -1).real, dtype=factor.real.dtype)
        if (factor.diagonal(0, -2, -1).real / roots).min(initial=1) ** 2 > _SUSPICIOUS_PIVOT:
            return factor
        # A row's squares in the inverse factor are the shares of its pivot that errors make up.
        lower = _in_doubles(factor.swapaxes(-1, -2) if upper else factor)
        solved = np.multiply(_probes(roots.shape[-1], _PROBES), roots[..., None], dtype=lower.dtype)
        _substitute(lower, solved, lower=True)
        if np.isfinite(roots).all() and ((abs(solved) ** 2).mean(-1) * _ROUNDING < 1).all():
            return factor
    raise LinAlgError("Matrix is not positive definite")


def inv(a: Any) -> Array:
    """Call NumPy's `inv`, but also refuse a matrix that only rounding kept from a zero pivot."""
    inverse: Array = np.linalg.inv(a)
    _check_regular(a, inverse)
    return inverse


def solve(a: Any, b: Any) -> Array:
    """Call NumPy's `solve`, and refuse what `inv` does.

    `b` may lie in a singular matrix's range, so a random column beside it shows the condition.
    """
    a, b = np.asarray(a), np.asarray(b)
    columns = b[:, None] if b.ndim == 1 else b
    if a.size <= _TWICE or a.ndim < 2 or a.shape[-1:] != columns.shape[-2:-1] or not b.size:
        x: Array = np.linalg.solve(a, b)  # which also refuses wrong shapes
        _check_regular(a, np.linalg.solve(a, _probes(a.shape[-1], 1)))
        return x
    dtype = b.dtype if b.dtype.kind not in "biu" else np.float64
    both = np.empty((*columns.shape[:-1], columns.shape[-1] + 1), dtype)
    both[..., :-1], both[..., -1:] = columns, _probes(a.shape[-1], 1)
    x = np.linalg.solve(a, both)
    _check_regular(a, x[..., -1])
    return (x[..., 0] if b.ndim == 1 else x[..., :-1]).copy()


@lru_cache(16)
def _probes(rows: int, columns: int) -> Array:
    return np.random.default_rng(0).standard_normal((rows, columns))


def _in_doubles(a: Array) -> Array:
    return a.astype(np.promote_types(a.dtype, np.float64), copy=False)


def _check_regular(a: Any, solution: Array) -> None:
    """Raise if `a` is singular within rounding, given its `solution` for sides of about 1."""
    a = np.asarray(a, solution.dtype)
    if float(np.vdot(a, a).real) * float(np.vdot(solution, solution).real) <= _SUSPICIOUS:
        return
    with np.errstate(all="ignore"):
        # Each term is the determinant's relative change with one entry's, whatever their scales.
        scaled = _in_doubles(a) / abs(a).max(-1, keepdims=True)  # for good pivots
        terms = abs(scaled * np.linalg.inv(scaled).swapaxes(-1, -2))
        errors = np.linalg.norm(terms, axis=(-2, -1)) * a.shape[-1] ** 0.5 * _ROUNDING
    if ((errors > 1) & (terms < np.inf).all((-2, -1))).any():
        raise LinAlgError("Singular matrix")


def _triangular(a: Array, b: Array, lower: bool) -> Array:
    """Solve for one triangle of `a`, which NumPy has no function for."""
    if not a.diagonal(0, -2, -1).all():
        raise LinAlgError
    solution = np.array(b, order="C")
    _substitute(a, solution, lower)
    return solution


def _substitute(a: Array, x: Array, lower: bool) -> None:
    """Solve in place: one half of the rows, then the other."""
    side = a.shape[-1]
    is_many = side <= SMALL and x.size >= _MANY * side * side
    if side == 1:
        x /= a
    elif side <= _BLOCK and not is_many and x.shape[-1] <= _BLOCK:
        order = slice(None, None, -1 if lower else 1)  # an upper triangle needs no pivoting
        upper = np.where(_IS_UPPER[:side, :side], a[..., order, order], 0)
        x[..., order, :] = np.linalg.solve(upper, x[..., order, :])
    else:
        first, second = [slice(side // 2), slice(side // 2, None)][:: 1 if lower else -1]
        _substitute(a[..., first, first], x[..., first, :], lower)
        block, solved = a[..., second, first], x[..., first, :]
        x[..., second, :] -= block * solved if block.shape[-1] == 1 else block @ solved
        _substitute(a[..., second, second], x[..., second, :], lower)


def _keeping_nan(determinants: Array, a: Array) -> Array:
    """Give NaN for each matrix that holds one. LAPACK may stop at a zero pivot before it."""
    is_nan = np.isnan(a)
    return np.where(is_nan.any((-2, -1)), np.nan, determinants) if is_nan.any() else determinants


def _finite(a: Array) -> Array:
    """Refuse NaN and infinities: LAPACK's iterations can hide the first, and hang on the second."""
    if not np.isfinite(a).all():
        raise LinAlgError("the matrix holds NaN or an infinity, so it cannot be factorized")
    return a


def _finite_triangle(a: Array, lower: bool) -> Array:
    return a if np.isfinite(a).all() else _finite(np.tril(a) if lower else np.triu(a))
