"""A number's sign, its neighbouring floats, and the tests for NaN and infinity."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.core.dtypes import ALL, COMPLEXES, FLOATS, NUMBERS, Array, DType
from glbackend.ops.comparison import ORDERED, always_bool
from glbackend.ops.record import NanRule, Op, define, unchanged


def _predicate(name: str, cpu: Callable[[Array], Array], dtypes: frozenset[DType] = ALL) -> Op:
    return define(Op(name, cpu, dtypes, nan=NanRule.OWN, cost=2, result=always_bool))


def _sign(x: Array) -> Array:
    if x.dtype in COMPLEXES:
        tiny = np.finfo(x.dtype).tiny
        if (is_small := (np.abs(x.real) < tiny) & (np.abs(x.imag) < tiny)).any():
            x = np.array(x)  # scaled up, since a subnormal |x| has too few digits to divide by
            for part in (x.real, x.imag):
                np.ldexp(part, 60, out=part, where=is_small)
        # NumPy lets an infinite part win over a NaN one.
        return np.where(np.isnan(x), complex(np.nan, np.nan), np.sign(x))
    return np.sign(x)


def _of_sign(f: Any, g: Any, y: Any, x: Any) -> Any:
    """Compute the cotangent of a complex sign, which can only rotate. A real sign has none."""
    if x.dtype not in COMPLEXES:
        return None
    return f.where(x == 0, 0, f.from_parts(0, f.imag(g * y) / f.abs(x)) * f.conj(y))


def _nextafter(x1: Array, x2: Array) -> Array:
    # Between two float16 zeros NumPy returns the first.
    return np.where(x1 == x2, x2, np.nextafter(x1, x2))


ISNAN = _predicate("isnan", np.isnan)
ISINF = _predicate("isinf", np.isinf)
ISFINITE = _predicate("isfinite", np.isfinite)
SIGNBIT = _predicate("signbit", np.signbit, ORDERED)

SIGN = define(Op("sign", _sign, NUMBERS, cost=7, derivative=(_of_sign,)))
COPYSIGN = define(
    Op(
        "copysign",
        np.copysign,
        FLOATS,
        arity=2,
        nan=NanRule.OWN,
        cost=3,
        derivative=(lambda f, g, y, x1, x2: g * f.sign(x1) * f.sign(y), None),
    )
)
NEXTAFTER = define(
    Op("nextafter", _nextafter, FLOATS, arity=2, cost=20, derivative=(unchanged, None))
)
