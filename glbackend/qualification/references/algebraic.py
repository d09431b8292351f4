"""References for quotients, remainders, roots and rounding."""

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.qualification.references.exact import (
    OfNumbers,
    Reference,
    by_kind,
)


def _division(on_floats: Reference, on_integers: OfNumbers) -> Reference:
    return by_kind(on_floats, lambda a, b: on_integers(a, b) if b else 0)


def _floor_divide(a: Array, b: Array) -> Array:
    return np.where(np.isinf(a) | np.isinf(b), a / b, a // b)


def _truncated_modulo(a: int, b: int) -> int:
    return abs(a) % abs(b) * (-1 if a < 0 else 1)


def _round_half_away(x: Array) -> Array:
    fraction, whole = np.modf(x)
    return whole + np.copysign(np.abs(fraction) >= 0.5, x)


def _hypot(a: Array, b: Array) -> Array:
    return np.where(np.isinf(a) | np.isinf(b), np.inf, np.hypot(a, b))


REFERENCES: dict[str, Reference] = {
    "divide": np.divide,
    "reciprocal": np.reciprocal,
    "floor_divide": _division(_floor_divide, lambda a, b: a // b),
    "remainder": _division(np.remainder, lambda a, b: a % b),
    "fmod": _division(np.fmod, _truncated_modulo),
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "cbrt": np.cbrt,
    "hypot": _hypot,
    "ceil": by_kind(np.ceil, int),
    "floor": by_kind(np.floor, int),
    "trunc": by_kind(np.trunc, int),
    "round": by_kind(np.rint, int),
    "round_half_away": by_kind(_round_half_away, int),
}
