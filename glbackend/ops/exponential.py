"""Exponentials, logarithms and powers."""

import math
from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOAT64, FLOATS, INEXACT, INTEGERS, NUMBERS, Array
from glbackend.ops.record import NanRule, Op, define

_MAX_MULTIPLIED = 8  # up to this power, products of doubles are quicker than NumPy's pow


def _complex_expm1(x: Array) -> Array:
    result = np.expm1(x)
    # NumPy's formula gives NaN where exp has a limit, and keeps the sign of a real -0.
    return np.where(np.isfinite(result) & (x != 0), result, np.exp(x) - 1)


def _complex_log1p(x: Array) -> Array:
    result = np.asarray(np.log1p(x))  # which adds the 1 first, and so loses a small real part
    near_zero = 0.5 * np.log1p(x.real * (2 + x.real) + x.imag * x.imag)
    np.copyto(result.real, near_zero, where=np.abs(x) < 0.5)
    return result


def _log10(x: Array) -> Array:
    # NumPy's float32 routine gives 2.0000002 for 100.
    return np.log10(x, dtype=np.float64) if x.dtype in FLOATS else np.log10(x)


def _integer_power(base: Array, exponent: Array) -> Array:
    negative = exponent < 0
    if not negative.any():
        return np.power(base, exponent)
    # A negative power is a fraction, which truncates to zero unless the base is 1 or -1.
    power = np.power(base, np.where(negative, exponent & 1, exponent))
    return np.where(negative & (np.abs(base) != 1), 0, power)


def _whole_power(base: Array, exponent: Array) -> Array:
    """Raise to one whole power. NumPy takes 20 to 50 times as long for a negative base."""
    count = exponent.item()
    if base.dtype == FLOAT64 or not 2 < count <= _MAX_MULTIPLIED:
        power = np.power(np.abs(base), exponent, dtype=np.float64)
        return np.copysign(power, base) if count % 2 else power
    wide = base.astype(np.float64)
    power = wide * wide
    for _ in range(int(count) - 2):
        power *= wide
    return power


def _float_power(base: Array, exponent: Array) -> Array:
    doubled = 2 * exponent
    if (doubled > np.floor(doubled)).all():
        return np.power(base, exponent)
    if (exponent == 2).all():
        return np.square(np.broadcast_arrays(base, exponent)[0])
    if exponent.size == 1 and exponent.ndim <= base.ndim and exponent.item().is_integer():
        return _whole_power(base, exponent)
    roots = exponent == 0.5
    # Whole powers and roots must be exact where they can be, which float32 pow does not promise.
    power = np.sqrt(base) if roots.all() else np.power(base, exponent, dtype=np.float64)
    if roots.any():
        # A square root, which NumPy's power may take too, differs at -0 and at -inf.
        return np.where(roots & ((base == 0) | np.isinf(base)), np.abs(base), power)
    return power


def _power(base: Array, exponent: Array) -> Array:
    if base.dtype in INTEGERS:
        return _integer_power(base, exponent)
    return _float_power(base, exponent) if base.dtype in FLOATS else np.power(base, exponent)


def _share(f: Any, x1: Any, x2: Any) -> Any:
    """Compute e^x1 / (e^x1 + e^x2), which is 1/2 for equal infinities."""
    return f.sigmoid(f.where(f.isinf(x1) & (x1 == x2), 0, x1 - x2))


def _of_base(f: Any, g: Any, y: Any, x1: Any, x2: Any) -> Any:
    return f.where((x2 == 0) & (x1 == 0), 0, g * (x2 * f.pow(x1, x2 - 1)))


def _of_exponent(f: Any, g: Any, y: Any, x1: Any, x2: Any) -> Any:
    return f.where((x1 == 0) & (f.real(x2) >= 0), 0, g * y * f.log(x1))


EXP = define(
    Op(
        "exp",
        np.exp,
        INEXACT,
        ulp=4,
        cost=30,
        loop_kinds="c",
        derivative=(lambda f, g, y, x: g * y,),
    )
)
EXPM1 = define(
    Op(
        "expm1",
        np.expm1,
        INEXACT,
        ulp=4,
        cost=40,
        loop_kinds="c",
        complex_cpu=_complex_expm1,
        derivative=(lambda f, g, y, x: g * f.exp(x),),
    )
)
LOG = define(Op("log", np.log, INEXACT, ulp=4, cost=35, derivative=(lambda f, g, y, x: g / x,)))
LOG1P = define(
    Op(
        "log1p",
        np.log1p,
        INEXACT,
        ulp=4,
        cost=45,
        complex_cpu=_complex_log1p,
        derivative=(lambda f, g, y, x: g / (1 + x),),
    )
)
LOG2 = define(
    Op(
        "log2",
        np.log2,
        INEXACT,
        ulp=4,
        cost=35,
        derivative=(lambda f, g, y, x: g / x * (1 / math.log(2)),),
    )
)
LOG10 = define(
    Op(
        "log10",
        _log10,
        INEXACT,
        ulp=4,
        cost=38,
        derivative=(lambda f, g, y, x: g / x * (1 / math.log(10)),),
    )
)
LOGADDEXP = define(
    Op(
        "logaddexp",
        np.logaddexp,
        FLOATS,
        arity=2,
        ulp=4,
        absolute=2.0**-22,
        cost=90,
        derivative=(
            lambda f, g, y, x1, x2: g * _share(f, x1, x2),
            lambda f, g, y, x1, x2: g * _share(f, x2, x1),
        ),
    )
)
POW = define(
    Op(
        "pow",
        _power,
        NUMBERS,
        arity=2,
        nan=NanRule.OWN,
        ulp=8,
        cost=120,
        loop_kinds="iuc",
        derivative=(_of_base, _of_exponent),
    )
)
