"""Integer products and shifts that round to nearest, once, from the exact value."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOAT32, INT8, INT16, INT32, INT64, UINT8, Array
from glbackend.ops.record import NanRule, Op, Param, define

# Bit (2·negative + odd) says whether a tie takes a magnitude up from its whole part.
TIE_RULES = {
    "zero": 0b0000,
    "away": 0b1111,
    "minus_inf": 0b1100,
    "plus_inf": 0b0011,
    "even": 0b1010,
    "odd": 0b0101,
}

# No product here has more than 55 bits, so every longer shift gives the same zero.
_LONGEST_SHIFT = 60
_SIGNIFICAND_BITS = 24


def _tie_rule(ties: Any) -> int:
    if not isinstance(ties, str) or ties not in TIE_RULES:
        raise ValueError(f"ties must be one of {', '.join(map(repr, TIE_RULES))}, not {ties!r}")
    return TIE_RULES[ties]


def shift_count(shift: Any) -> int:
    """Check a shift count, and cap it where longer shifts all give the same result."""
    if not isinstance(shift, Integral):
        raise TypeError(f"shift must be an integer, not {type(shift).__name__}")
    if int(shift) < 0:
        raise ValueError(f"shift must not be negative, but is {shift}")
    return min(int(shift), _LONGEST_SHIFT)


def positive_scale(scale: Any) -> float:
    """Check that `scale` is a positive normal float32, and return it as a float."""
    if not isinstance(scale, Real):
        raise TypeError(f"scale must be a real number, not {type(scale).__name__}")
    limits = np.finfo(FLOAT32)
    if not float(limits.tiny) <= float(scale) <= float(limits.max):
        raise ValueError(f"scale must be a positive, finite, normal float32, not {scale}")
    return float(scale)


def _rounded_product(x: Array, multiplier: int, shift: int, ties: Array) -> Array:
    """Compute x · multiplier / 2^shift, rounded to nearest. The caller's cast wraps it."""
    if shift <= 0:
        return x.astype(INT64) * ((multiplier << -shift) % 2**32)
    product = np.abs(x.astype(INT64)) * multiplier
    is_negative = x < 0
    tie_goes_up = (ties >> (2 * is_negative + ((product >> shift) & 1))) & 1
    rounded = (product + (2 ** (shift - 1) - 1) + tie_goes_up) >> shift
    return np.where(is_negative, -rounded, rounded)


def _q_shr(x: Array, shift: Array, ties: Array) -> Array:
    return _rounded_product(x, 1, int(shift), ties)


def _q_scale(x: Array, scale: Array, ties: Array) -> Array:
    fraction, exponent = math.frexp(scale)
    shift = min(_SIGNIFICAND_BITS - exponent, _LONGEST_SHIFT)
    return _rounded_product(x, int(fraction * 2**_SIGNIFICAND_BITS), shift, ties)


def _rmulh(x: Array, y: Array) -> Array:
    largest = np.iinfo(x.dtype).max
    point = largest.bit_length()
    product = x.astype(f"i{max(4, 2 * x.itemsize)}") * y
    return np.minimum((product + 2 ** (point - 1)) >> point, largest)


_TIES = Param("ties", "even", INT32, _tie_rule)

RMULH = define(
    Op("rmulh", _rmulh, frozenset({INT8, INT16, INT32, UINT8}), arity=2, nan=NanRule.OWN, cost=26)
)
Q_SHR = define(
    Op(
        "q_shr",
        _q_shr,
        frozenset({INT32}),
        params=(Param("shift", dtype=INT32, encode=shift_count), _TIES),
        nan=NanRule.OWN,
        cost=26,
    )
)
Q_SCALE = define(
    Op(
        "q_scale",
        _q_scale,
        frozenset({INT32}),
        params=(Param("scale", dtype=FLOAT32, encode=positive_scale), _TIES),
        nan=NanRule.OWN,
        cost=60,
    )
)
