"""Quotients and remainders."""

from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOAT64, INEXACT, INTEGERS, REALS, Array
from glbackend.ops.record import Op, define, unchanged


def _floor_divide(x1: Array, x2: Array) -> Array:
    if x1.dtype in INTEGERS:
        return np.floor_divide(x1, x2)
    if x1.dtype == FLOAT64:
        # At infinities the standard wants the quotient, where NumPy gives NaN or -1.
        return np.where(np.isinf(x1) | np.isinf(x2), x1 / x2, np.floor_divide(x1, x2))
    # NumPy's own is slower, and can be off by one from 2^22 up.
    quotient = np.divide(x1, x2, dtype=FLOAT64)
    return np.where(np.abs(quotient) > 2**24, quotient, np.floor(quotient))


def _of_divisor(f: Any, g: Any, y: Any, x1: Any, x2: Any) -> Any:
    """Compute the divisor's cotangent for a remainder: minus the whole quotient, times `g`."""
    return g * f.round((y - x1) / x2)


DIVIDE = define(
    Op(
        "divide",
        np.divide,
        INEXACT,
        arity=2,
        ulp=1,
        cost=32,
        derivative=(lambda f, g, y, x1, x2: g / x2, lambda f, g, y, x1, x2: -(g / x2) * y),
    )
)
RECIPROCAL = define(
    Op(
        "reciprocal",
        np.reciprocal,
        INEXACT,
        ulp=1,
        cost=22,
        derivative=(lambda f, g, y, x: -g * y * y,),
    )
)
FLOOR_DIVIDE = define(
    Op("floor_divide", _floor_divide, REALS, arity=2, ulp=1, cost=55, derivative=(None, None))
)
REMAINDER = define(
    Op(
        "remainder",
        np.remainder,
        REALS,
        arity=2,
        cost=70,
        loop_kinds="f",
        derivative=(unchanged, _of_divisor),
    )
)
FMOD = define(
    Op(
        "fmod",
        np.fmod,
        REALS,
        arity=2,
        cost=60,
        loop_kinds="f",
        derivative=(unchanged, _of_divisor),
    )
)
