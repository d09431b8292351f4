"""The error functions, their inverses, and GELU in its two forms.

NumPy has none of them. For a >= 0 the kernels write erfc(a) as e^(-a²) / (1 + a · slope(a)). The
slope only rises from 2/√π to √π, so one polynomial holds it, and nothing built on it cancels.
Most work in float64, with a shorter polynomial for narrower input. A narrow GELU, which
networks spend much time in, has its polynomial in float32.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from glbackend.core.dtypes import FLOAT32, FLOAT64, FLOATS, Array
from glbackend.ops.arithmetic import branchless_where
from glbackend.ops.exact import product_error
from glbackend.ops.record import Op, define

_ERF_SLOPE_AT_ZERO = 2 / math.sqrt(math.pi)
_VANISHED = 28.0  # e^(-a²) is zero in float64 from here on
_FITTED_UP_TO = 26.5  # erfc is still a normal float64 here
_PIVOT = 3.0  # the polynomial's variable is (a - pivot) / (a + pivot)
_GELU_VANISHED = 15.0  # gelu(-a) is zero in float32 from here on
_GELU_PIVOT = 4.0
_GELU_DEGREE = 8  # enough for the op's error bound
# √(8/π) and 0.044715 times that, each as a float64 and the rest.
_GELU_TANH_TERMS = np.array(
    [(1.5957691216057308, -9.96930880911092e-17), (0.07135481627260025, -6.175149918155315e-19)]
)


def _bell(a: Array, rate: float, precise: bool) -> Array:
    """Compute e^(-rate · a²). A float32's square is exact in float64; a float64 is split first."""
    if not precise:
        return np.exp(-rate * a * a)
    high = a.astype(np.float32).astype(np.float64)
    return np.exp(-rate * high * high) * np.exp(-rate * (a - high) * (a + high))


def _true_slope(a: float) -> float:
    """Compute slope(a) from the standard library's scalar erf and erfc."""
    if a < 1:
        return math.expm1(-a * a - math.log1p(-math.erf(a))) / a
    return (float(_bell(np.array(a), 1, precise=True)) / math.erfc(a) - 1) / a


@cache
def _slope_coefficients(precise: bool) -> Array:
    """Fit a polynomial to the slope, and return its coefficients, highest power first."""
    # Far more points than coefficients, so that the samples' rounding errors average out.
    angles = np.linspace(0, np.pi, 1002)[1:-1]
    top = (_FITTED_UP_TO - _PIVOT) / (_FITTED_UP_TO + _PIVOT)
    t = (top - 1) / 2 + (top + 1) / 2 * np.cos(angles)
    slopes = np.array([_true_slope(a) for a in _PIVOT * (1 + t) / (1 - t)])
    degree = 26 if precise else 10
    fitted = Chebyshev.fit(t, slopes, degree).convert(kind=Polynomial)
    # A second fit, to what the first missed, removes the solver's own rounding.
    fitted += Chebyshev.fit(t, slopes - fitted(t), degree).convert(kind=Polynomial)
    return fitted.coef[::-1]


def _rise(a: Array, precise: bool) -> Array:
    """Compute a · slope(a) from the fitted polynomial."""
    t = (a - _PIVOT) / (a + _PIVOT)
    highest, *middle, constant = _slope_coefficients(precise)
    total = highest * t
    for coefficient in middle:
        total += coefficient
        total *= t
    return a * (total + constant)


def _bounded_magnitude(x: Array, limit: float) -> Array:
    return np.minimum(np.abs(x), limit, dtype=np.float64)


def _erf(x: Array) -> Array:
    a = _bounded_magnitude(x, _VANISHED)
    rise = _rise(a, x.dtype == FLOAT64)
    return np.copysign((rise - np.expm1(-a * a)) / (1 + rise), x)


def _erfc(x: Array) -> Array:
    precise = x.dtype == FLOAT64
    a = _bounded_magnitude(x, _VANISHED)
    tail = _bell(a, 1, precise) / (1 + _rise(a, precise))
    return branchless_where(x < 0, 2 - tail, tail)


def _solve_erfc(w: Array, precise: bool) -> Array:
    """Solve -ln erfc(a) = w for a, by Halley's method."""
    # -ln erfc(a) is close to a² + 2a/√π, at both ends.
    half = _ERF_SLOPE_AT_ZERO / 2
    a = w / (half + np.sqrt(half * half + w))
    for _ in range(3 if precise else 2):
        rise = _rise(a, precise)
        miss = a * a + np.log1p(rise) - w
        derivative = _ERF_SLOPE_AT_ZERO * (1 + rise)
        a = a - miss / (derivative - miss * (derivative / 2 - a))
    return np.where(w == np.inf, np.inf, a)


def _erfinv(x: Array) -> Array:
    w = -np.log1p(-np.abs(x), dtype=np.float64)
    return np.copysign(_solve_erfc(w, x.dtype == FLOAT64), x)


def _erfcinv(x: Array) -> Array:
    w = -np.log(np.minimum(x, 2 - x), dtype=np.float64)
    return np.copysign(_solve_erfc(w, x.dtype == FLOAT64), 1 - x)


def _gelu(x: Array) -> Array:
    if x.dtype != FLOAT64:
        return _narrow_gelu(np.array(x, FLOAT32, copy=None, ndmin=1)).reshape(x.shape)
    a = _bounded_magnitude(x, math.sqrt(2) * _VANISHED)
    dip = a * _bell(a, 0.5, True) / (2 + 2 * _rise(math.sqrt(0.5) * a, True))
    return np.copysign(np.maximum(x, 0) - dip, x)


@cache
def _gelu_coefficients() -> list[Array]:
    """Fit √2 · slope(a / √2) in (a - pivot) / (a + pivot), in float32, highest power first."""
    top = (_GELU_VANISHED - _GELU_PIVOT) / (_GELU_VANISHED + _GELU_PIVOT)
    t = (top - 1) / 2 + (top + 1) / 2 * np.cos(np.linspace(0, np.pi, 202)[1:-1])
    root = math.sqrt(2)
    slopes = [root * _true_slope(a / root) for a in _GELU_PIVOT * (1 + t) / (1 - t)]
    fitted = Chebyshev.fit(t, slopes, _GELU_DEGREE).convert(kind=Polynomial)
    return [np.array(coefficient, FLOAT32) for coefficient in fitted.coef[::-1]]


def _narrow_gelu(x: Array) -> Array:
    """Compute GELU of float32, in place where possible. Only the exponential is in float64."""
    a = np.abs(x)
    a.clip(0, _GELU_VANISHED, out=a)
    t, total = a - _GELU_PIVOT, a + _GELU_PIVOT
    t /= total
    highest, *middle, constant = _gelu_coefficients()
    np.multiply(t, highest, total)
    for coefficient in middle:
        total += coefficient
        total *= t
    total += constant
    total *= a
    total += 2
    bell = a.astype(FLOAT64)
    bell *= bell
    bell *= -0.5
    a /= total
    t[...] = np.exp(bell, bell)
    a *= t  # how far the result dips below max(x, 0)
    result = x.clip(0, np.inf, out=total)
    result -= a
    bits = result.view(np.uint32)
    bits |= np.bitwise_and(x.view(np.uint32), 1 << 31, t.view(np.uint32))  # `copysign`, vectorized
    return result


def _precise_gelu_tanh(x: Array) -> Array:
    """Compute it in float64, tracking the logit's rounding error, which the tail magnifies."""
    a = _bounded_magnitude(x, _VANISHED)
    (linear, linear_low), (cubic, cubic_low) = _GELU_TANH_TERMS
    square = a * a
    bend = cubic * square
    slope = linear + bend
    slope_low = np.minimum(linear, bend) - (slope - np.maximum(linear, bend)) + linear_low
    slope_low += product_error(cubic, square) + cubic * product_error(a, a) + cubic_low * square
    # In two halves, since e^-logit turns subnormal before its product with a does.
    half = np.exp(-0.5 * a * slope)
    other_half = half - half * (product_error(a, slope) + a * slope_low)
    dip = a * half / (1 + half * other_half) * other_half
    return np.copysign(np.maximum(x, 0) - dip, x)


def _gelu_tanh(x: Array) -> Array:
    if x.dtype == FLOAT64:
        return _precise_gelu_tanh(x)
    # (1 + tanh(u)) / 2 is 1 / (1 + e^-2u), which does not cancel. The floor keeps -inf from NaN.
    wide = np.maximum(x, -_VANISHED, dtype=np.float64)
    return wide / (1 + np.exp(-math.sqrt(8 / math.pi) * wide * (1 + 0.044715 * wide * wide)))


def _of_gelu(f: Any, g: Any, y: Any, x: Any) -> Any:
    u = f.clip(x * math.sqrt(0.5), -_VANISHED, _VANISHED)
    return g * 0.5 * (f.erfc(-u) + u * _ERF_SLOPE_AT_ZERO * f.exp(-u * u))


def _of_gelu_tanh(f: Any, g: Any, y: Any, x: Any) -> Any:
    x = f.clip(x, -_VANISHED, _VANISHED)
    linear, bend = math.sqrt(8 / math.pi) * x, 0.044715 * x * x
    logit = linear * (1 + bend)
    return g * f.sigmoid(logit) * (1 + f.sigmoid(-logit) * linear * (1 + 3 * bend))


ERF = define(
    Op(
        "erf",
        _erf,
        FLOATS,
        ulp=4,
        cost=46,
        derivative=(lambda f, g, y, x: g * _ERF_SLOPE_AT_ZERO * f.exp(-x * x),),
    )
)
ERFC = define(
    Op(
        "erfc",
        _erfc,
        FLOATS,
        ulp=8,
        cost=65,
        derivative=(lambda f, g, y, x: -g * _ERF_SLOPE_AT_ZERO * f.exp(-x * x),),
    )
)
ERFINV = define(
    Op(
        "erfinv",
        _erfinv,
        FLOATS,
        ulp=4,
        cost=90,
        derivative=(lambda f, g, y, x: g / _ERF_SLOPE_AT_ZERO * f.exp(y * y),),
    )
)
ERFCINV = define(
    Op(
        "erfcinv",
        _erfcinv,
        FLOATS,
        ulp=8,
        cost=95,
        derivative=(lambda f, g, y, x: -g / _ERF_SLOPE_AT_ZERO * f.exp(y * y),),
    )
)
GELU = define(Op("gelu", _gelu, FLOATS, ulp=8, cost=70, derivative=(_of_gelu,)))
GELU_TANH = define(Op("gelu_tanh", _gelu_tanh, FLOATS, ulp=8, cost=70, derivative=(_of_gelu_tanh,)))
