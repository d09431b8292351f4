"""Hyperbolic functions and their inverses."""

from typing import Any

import numpy as np

from glbackend.core.dtypes import INEXACT, Array
from glbackend.ops.record import Op, define


def _complex_tanh(x: Array) -> Array:
    result = np.asarray(np.tanh(x))
    # At infinity the standard's zero has the sign of y, where C's has that of sin 2y.
    np.copysign(0, x.imag, out=result.imag, where=np.isinf(x.real))
    return result


def _of_tanh(f: Any, g: Any, y: Any, x: Any) -> Any:
    if x.dtype.kind == "c":
        return g * (1 - y * y)
    return g * (4 * f.sigmoid(2 * x) * f.sigmoid(-2 * x))  # 1 - y² would cancel in the tails


SINH = define(
    Op(
        "sinh",
        np.sinh,
        INEXACT,
        ulp=4,
        cost=55,
        loop_kinds="c",
        derivative=(lambda f, g, y, x: g * f.cosh(x),),
    )
)
COSH = define(
    Op(
        "cosh",
        np.cosh,
        INEXACT,
        ulp=4,
        cost=55,
        loop_kinds="c",
        derivative=(lambda f, g, y, x: g * f.sinh(x),),
    )
)
TANH = define(
    Op(
        "tanh",
        np.tanh,
        INEXACT,
        ulp=4,
        cost=35,
        loop_kinds="c",
        complex_cpu=_complex_tanh,
        derivative=(_of_tanh,),
    )
)
ASINH = define(
    Op(
        "asinh",
        np.arcsinh,
        INEXACT,
        ulp=4,
        cost=45,
        derivative=(
            lambda f, g, y, x: g / (f.hypot(x, 1) if x.dtype.kind == "f" else f.sqrt(1 + x * x)),
        ),
    )
)
ACOSH = define(
    Op(
        "acosh",
        np.arccosh,
        INEXACT,
        ulp=4,
        cost=70,
        derivative=(lambda f, g, y, x: g / (f.sqrt(x - 1) * f.sqrt(x + 1)),),
    )
)
ATANH = define(
    Op(
        "atanh",
        np.arctanh,
        INEXACT,
        ulp=4,
        cost=45,
        derivative=(lambda f, g, y, x: g / ((1 - x) * (1 + x)),),
    )
)
