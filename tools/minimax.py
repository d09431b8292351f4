"""Minimax fits with float32 coefficients, for the `fit_*.py` scripts beside this file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Function = Callable[[Floats], Floats]

_NODES = 1000  # even, so that no node is the middle of the interval, where a weight may be 1/0
_ROUNDS = 300


@dataclass(frozen=True)
class Fit:
    """Coefficients, lowest power first, and the largest weighted error that they leave."""

    numerator: list[float]
    denominator: list[float]  # [1.0] for a polynomial
    error: float


def fit(
    target: Function,
    low: float,
    high: float,
    powers: Iterable[int],
    weight: Function | None = None,
    denominator_powers: Iterable[int] = (),
    dtype: type[np.floating] = np.float32,
) -> Fit:
    """Minimise the largest `|weight(x) * (p(x) / q(x) - target(x))|` from `low` to `high`.

    p has the terms `powers`, and q is 1 plus the terms `denominator_powers`. With no weight the
    error is relative. Coefficients are rounded to `dtype` one by one, lowest power first, and the
    rest are fitted again each time, so that they make up for the rounding.
    """
    angles = np.pi * (np.arange(_NODES) + 0.5) / _NODES
    x = (low + high) / 2 - (high - low) / 2 * np.cos(angles)
    wanted = target(x)
    weights = np.abs(weight(x) if weight else 1 / wanted)
    upper = list(powers)
    exponents = np.array([*upper, *denominator_powers])
    terms = x[:, None] ** exponents
    above = np.arange(exponents.size) < len(upper)

    coefficients = np.zeros(exponents.size)
    free = np.ones(exponents.size, bool)
    for position in np.argsort(exponents, kind="stable"):
        coefficients = _lawson(terms, above, wanted, weights, coefficients, free)
        coefficients[position] = dtype(coefficients[position])
        free[position] = False
    errors, _ = _errors(terms, above, wanted, weights, coefficients)
    return Fit(coefficients[above].tolist(), [1.0, *coefficients[~above].tolist()], errors.max())


def literal(value: float) -> str:
    """Write the shortest GLSL literal that gives this float32."""
    return str(np.float32(value))


def horner(coefficients: Sequence[float], variable: str, name: str = "p") -> str:
    """Write GLSL that evaluates a polynomial into `name`. Coefficients are lowest power first."""

    def plus(value: float) -> str:
        return f"{'-' if value < 0 else '+'} {literal(abs(value))};"

    highest, second, *rest = reversed(coefficients)
    first = f"    T {name} = {literal(highest)} * {variable} {plus(second)}"
    return "\n".join([first, *(f"    {name} = {name} * {variable} {plus(c)}" for c in rest)])


def report(title: str, result: Fit, variable: str) -> None:
    """Print a fit as it stands in a shader."""
    print(f"// {title}: error {result.error:.2e}")
    print(horner(result.numerator, variable))
    if len(result.denominator) > 1:
        print(horner(result.denominator, variable, "q"))


def high_part(value: float) -> float:
    """Round to twelve bits, so that the product of two such numbers is exact in float32."""
    fraction, exponent = np.frexp(value)
    return float(np.ldexp(np.round(fraction * 2**12), exponent - 12))


def report_split(name: str, value: float) -> None:
    """Print a constant as its first twelve bits and the rest."""
    print(f"const float {name}_HIGH = {high_part(value)};")
    print(f"const float {name}_LOW = {literal(value - high_part(value))};")


def _errors(
    terms: Floats, above: NDArray[np.bool_], wanted: Floats, weights: Floats, coefficients: Floats
) -> tuple[Floats, Floats]:
    """Compute the weighted error and the denominator at each node."""
    denominator = 1 + terms[:, ~above] @ coefficients[~above]
    value = terms[:, above] @ coefficients[above] / denominator
    return weights * np.abs(value - wanted), denominator


def _lawson(
    terms: Floats,
    above: NDArray[np.bool_],
    wanted: Floats,
    weights: Floats,
    start: Floats,
    free: NDArray[np.bool_],
) -> Floats:
    """Approach the minimax fit by repeating least squares, with more weight on large errors."""
    # p - wanted * q = 0 is linear in the coefficients. Dividing by the last q restores its scale.
    columns = np.where(above, terms, -wanted[:, None] * terms)
    emphasis = np.ones(wanted.size)
    current = start.copy()
    errors, denominator = _errors(terms, above, wanted, weights, current)
    best, least = start, np.inf
    for _ in range(_ROUNDS):
        rows = np.sqrt(emphasis) * weights / np.abs(denominator)
        matrix = rows[:, None] * columns[:, free]
        scales = np.linalg.norm(matrix, axis=0)
        residual = rows * (wanted - columns @ current)
        current[free] += np.linalg.lstsq(matrix / scales, residual, rcond=None)[0] / scales
        errors, denominator = _errors(terms, above, wanted, weights, current)
        if errors.max() < least:
            best, least = current.copy(), errors.max()
        emphasis *= errors / errors.max() + 1e-3
        emphasis /= emphasis.max()
    return best
