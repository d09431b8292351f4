"""Factorizations on NumPy, whose LAPACK works in double precision."""

from collections.abc import Callable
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
_MANY = 16  # matrices, for each of their rows
_SUSPICIOUS, _SINGULAR = 2.0**36, 2.0**51  # estimates of the condition number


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
        "cholesky": lambda: _cholesky(a, lower),
        "solve": lambda: _regular(a, np.linalg.solve(a, b), _largest(b)),
        "inv": lambda: _regular(a, np.linalg.inv(a), 1),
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


def _cholesky(a: Array, lower: bool) -> Array:
    factor = np.linalg.cholesky(a, upper=not lower)
    if not np.isfinite(factor.diagonal(0, -2, -1)).all():
        raise LinAlgError
    return factor


def _largest(x: Array) -> float:
    """Find about the greatest magnitude, with no copy of a real array."""
    x = abs(x) if x.dtype.kind == "c" else x
    return max(float(x.max(initial=0)), -float(x.min(initial=0)))


def _regular(a: Array, solution: Array, largest_side: float) -> Array:
    """Pass `solution` on, unless rounding alone kept `a` from having a zero pivot."""
    if not _largest(a) * _largest(solution) <= _SUSPICIOUS * largest_side:
        wide = a.astype(np.promote_types(a.dtype, np.float64))
        # These terms sum to 1 in each row, however the rows and columns are scaled.
        terms = abs(wide * np.linalg.inv(wide).swapaxes(-1, -2)).sum(-1)
        if ((terms > _SINGULAR) & (terms < np.inf)).any():
            raise LinAlgError
    return solution


def _triangular(a: Array, b: Array, lower: bool) -> Array:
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
    """LAPACK stops at a zero pivot, and gives 0 without having met the NaN."""
    is_nan = np.isnan(a)
    return np.where(is_nan.any((-2, -1)), np.nan, determinants) if is_nan.any() else determinants


def _finite(a: Array) -> Array:
    """LAPACK's iterations can turn NaN into plausible numbers, and never end on an infinity."""
    if not np.isfinite(a).all():
        raise LinAlgError("the matrix holds NaN or an infinity, so it cannot be factorized")
    return a


def _finite_triangle(a: Array, lower: bool) -> Array:
    return a if np.isfinite(a).all() else _finite(np.tril(a) if lower else np.triu(a))
