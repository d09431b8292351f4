"""Activation functions."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np

from glbackend.core.dtypes import FLOAT64, FLOATS, REALS, Array
from glbackend.ops.arithmetic import branchless_where
from glbackend.ops.exact import product_error
from glbackend.ops.record import Op, Param, define

_MANY = 4096  # elements from which a vectorized `clip` makes up for its slower call
_FLOAT32 = np.finfo(np.float32)
_SMALLEST, _LARGEST = float(_FLOAT32.smallest_normal), float(_FLOAT32.max)


def _number(name: str, default: float, needs: str, holds: Callable[[float], bool]) -> Param:
    """Declare a real parameter that must pass the test `holds`. `needs` words that for errors."""

    def encode(value: object) -> float:
        if not isinstance(value, Real):
            raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
        if not holds(float(value)):
            raise ValueError(f"{name} must be {needs}, not {value}")
        return float(value)

    return Param(name, default, encode=encode)


def _factor(name: str, default: float) -> Param:
    return _number(name, default, "finite in float32", lambda value: abs(value) <= _LARGEST)


_BETA = _number(
    "beta", 1.0, "finite and nonzero in float32", lambda value: _SMALLEST <= abs(value) <= _LARGEST
)
_CAP = _number("cap", 6.0, "zero or more", lambda value: value >= 0)
_THRESHOLD = _number("threshold", 1.0, "a number", lambda value: not math.isnan(value))


# NumPy's float32 exp and expm1 use up most of the error bounds, so these kernels work in float64.
def _sigmoid(x: Array) -> Array:
    if x.dtype == FLOAT64:  # e^-x overflows while the result is still a subnormal
        small = np.exp(-np.abs(x))
        return branchless_where(x < 0, small, 1) / (1 + small)
    return 1 / (1 + np.exp(-x, dtype=np.float64))


def _softplus(x: Array, beta: Array) -> Array:
    product = np.multiply(x, beta, dtype=np.float64)
    small = np.exp(-np.abs(product))
    if x.dtype == FLOAT64 and beta != 1:  # the tail magnifies the rounding of the product
        small -= np.where(small > 0, small * np.sign(product) * product_error(x, beta), 0)
    excess = np.log1p(small) / beta
    return branchless_where(product > 0, x + excess, excess)


def _elu(x: Array, alpha: Array) -> Array:
    return branchless_where(x > 0, x, alpha * np.expm1(x, dtype=np.float64))


def _hardswish(x: Array) -> Array:
    three = np.float32(3)  # float16 is worked in float32, as on a shader
    return np.maximum(x, -three) * (np.clip(x + three, 0, 6) / 6)


def _relu(x: Array, out: Array | None = None) -> Array:
    if x.dtype.kind != "f":
        return np.maximum(x, 0, out=out)
    # NumPy vectorizes `clip` by a scalar, and not `maximum`. Either may leave -0 its sign.
    floored = x.clip(0, np.inf, out=out) if x.size > _MANY else np.maximum(x, 0, out=out)
    return np.abs(floored, out=out)


def _leaky_relu(x: Array, slope: Array) -> Array:
    return branchless_where(x > 0, x, slope * x)


def _clipped_relu(x: Array, cap: Array) -> Array:
    return branchless_where(x < 0, 0, branchless_where(x > cap, cap, x))


def _threshold_relu(x: Array, threshold: Array) -> Array:
    return branchless_where(x <= threshold, 0, x)


SIGMOID = define(
    Op(
        "sigmoid",
        _sigmoid,
        FLOATS,
        ulp=4,
        cost=42,
        derivative=(lambda f, g, y, x: g * y * f.sigmoid(-x),),
    )
)
SOFTPLUS = define(
    Op(
        "softplus",
        _softplus,
        FLOATS,
        params=(_BETA,),
        ulp=4,
        cost=100,
        derivative=(lambda f, g, y, x, beta: g * f.sigmoid(beta * x),),
    )
)
ELU = define(
    Op(
        "elu",
        _elu,
        FLOATS,
        params=(_factor("alpha", 1.0),),
        ulp=4,
        cost=33,
        derivative=(lambda f, g, y, x, alpha: f.where(x > 0, g, g * alpha * f.exp(x)),),
    )
)
HARDSWISH = define(
    Op(
        "hardswish",
        _hardswish,
        FLOATS,
        ulp=4,
        cost=12,
        derivative=(lambda f, g, y, x: f.where(x <= -3, 0, f.where(x >= 3, g, g * (x + 1.5) / 3)),),
    )
)
RELU = define(
    Op(
        "relu",
        _relu,
        REALS,
        cost=4,
        takes_out=True,
        derivative=(lambda f, g, y, x: f.where(y <= 0, 0, g),),
    )
)
LEAKY_RELU = define(
    Op(
        "leaky_relu",
        _leaky_relu,
        FLOATS,
        params=(_factor("slope", 0.01),),
        cost=6,
        derivative=(lambda f, g, y, x, slope: f.where(x > 0, g, g * slope),),
    )
)
CLIPPED_RELU = define(
    Op(
        "clipped_relu",
        _clipped_relu,
        FLOATS,
        params=(_CAP,),
        cost=7,
        derivative=(lambda f, g, y, x, cap: f.where((y <= 0) | (y >= cap), 0, g),),
    )
)
THRESHOLD_RELU = define(
    Op(
        "threshold_relu",
        _threshold_relu,
        FLOATS,
        params=(_THRESHOLD,),
        cost=5,
        derivative=(lambda f, g, y, x, threshold: f.where(x <= threshold, 0, g),),
    )
)
