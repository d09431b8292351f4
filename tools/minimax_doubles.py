"""Minimax fits with float64 coefficients, for `fit_doubles.py`.

The method is that of `minimax.py`, in 90 digits: float64 cannot measure an error of 2^-55.
"""

from collections.abc import Callable, Iterable
from decimal import Decimal, getcontext
from typing import Any

import mpmath
import numpy as np
from minimax import Fit
from numpy.typing import NDArray

Decimals = NDArray[np.object_]
Function = Callable[[Any], Any]  # of one mpmath number

_NODES = 200  # even, so that no node is the middle of the interval, where a weight may be 1/0
_PLAIN_ROUNDS = 6  # these settle the denominator, before the emphasis starts to move
_ROUNDS = 30

mpmath.mp.dps = getcontext().prec = 90


def fit(
    target: Function,
    low: Any,
    high: Any,
    powers: Iterable[int],
    weight: Function,
    denominator_powers: Iterable[int] = (),
) -> Fit:
    """Fit as `minimax.fit` does, with functions that take one mpmath number."""
    steps = [(1 - mpmath.cospi(mpmath.mpf(2 * n + 1) / (2 * _NODES))) / 2 for n in range(_NODES)]
    nodes = [low + (high - low) * step for step in steps]
    wanted, weights = _decimals(map(target, nodes)), np.abs(_decimals(map(weight, nodes)))
    upper = list(powers)
    exponents = [*upper, *denominator_powers]
    terms = np.stack([_decimals(nodes) ** power for power in exponents], axis=1)
    above = np.arange(len(exponents)) < len(upper)
    # p - wanted * q = 0 is linear in the coefficients. Dividing by the last q restores its scale.
    columns = np.where(above, terms, -wanted[:, None] * terms)
    coefficients = np.full(len(exponents), Decimal(0))
    emphasis = np.full(_NODES, Decimal(1))
    free = np.ones(len(exponents), bool)

    def denominator() -> Decimals:
        return 1 + terms[:, ~above] @ coefficients[~above] + np.full(_NODES, Decimal(0))

    def errors() -> Decimals:
        return weights * np.abs((columns @ coefficients - wanted) / denominator())

    def improve() -> None:
        weighted = columns[:, free].T * (emphasis * (weights / denominator()) ** 2)
        residual = wanted - columns @ coefficients
        coefficients[free] += _solve(weighted @ columns[:, free], weighted @ residual)

    for turn in range(_ROUNDS):
        improve()
        if turn >= _PLAIN_ROUNDS:
            found = errors()
            emphasis *= found / found.max() + Decimal("0.001")
    for position in np.argsort(exponents, kind="stable"):
        improve()
        coefficients[position] = Decimal(float(coefficients[position]))
        free[position] = False
    rounded = coefficients.astype(float)
    return Fit(rounded[above].tolist(), [1.0, *rounded[~above].tolist()], float(errors().max()))


def _decimals(values: Iterable[Any]) -> Decimals:
    return np.array([Decimal(str(mpmath.mpf(value))) for value in values])


def _solve(matrix: Decimals, right: Decimals) -> Decimals:
    """Solve by Gauss-Jordan elimination. Normal equations are definite, and need no pivoting."""
    rows = np.column_stack([matrix, right])
    for at in range(len(rows)):
        pivot = rows[at] / rows[at, at]
        rows -= rows[:, at : at + 1] * pivot
        rows[at] = pivot
    return rows[:, -1]
