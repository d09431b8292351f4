"""Square and cube roots, and the hypotenuse."""

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOATS, INEXACT, Array
from glbackend.ops.record import NanRule, Op, define


def _rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x, dtype=np.promote_types(x.dtype, FLOAT32))


def _hypot(x1: Array, x2: Array) -> Array:
    diagonal = np.hypot(x1, x2)
    # C's hypot lets a signalling NaN win over an infinity.
    if np.isnan(diagonal).any():
        return np.where(np.isinf(x1) | np.isinf(x2), np.inf, diagonal)
    return diagonal


SQRT = define(
    Op("sqrt", np.sqrt, INEXACT, ulp=1, cost=26, derivative=(lambda f, g, y, x: g / (2 * y),))
)
RSQRT = define(
    Op("rsqrt", _rsqrt, FLOATS, ulp=4, cost=24, derivative=(lambda f, g, y, x: -0.5 * g * y / x,))
)
CBRT = define(
    Op("cbrt", np.cbrt, FLOATS, ulp=4, cost=38, derivative=(lambda f, g, y, x: g / (3 * y * y),))
)
HYPOT = define(
    Op(
        "hypot",
        _hypot,
        FLOATS,
        arity=2,
        nan=NanRule.OWN,
        ulp=4,
        cost=42,
        derivative=(
            lambda f, g, y, x1, x2: f.where(y == 0, 0, g * (x1 / y)),
            lambda f, g, y, x1, x2: f.where(y == 0, 0, g * (x2 / y)),
        ),
    )
)
