"""The elementwise ufuncs."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.api import elementwise, searching, special
from glbackend.array.operators import checked_power
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, float_dtype
from glbackend.core.errors import UnsupportedError
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._arguments import as_array, promoted
from glbackend.numpy._functions import Function
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._ufunc import ufunc


def _of(original: np.ufunc, compute: Function) -> ufunc[ndarray]:
    """Make a ufunc whose `compute` promotes its own operands."""
    return ufunc(original, compute, promotes=True)


def _as_float(x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        raise UnsupportedError("it takes real numbers")
    return x.astype(float_dtype(x._kind), copy=False)


def _of_truths(function: Function) -> Function:
    """Let a logical function take any numbers, as NumPy's do."""
    return lambda *inputs: function(*(as_array(x, BOOL) for x in inputs))


def _rounding(function: Function) -> Function:
    return lambda x: x.copy() if x.dtype == BOOL else function(x)


def _comparison(compare: Callable[..., Tensor], by_real: Function | None = None) -> Function:
    """Make a comparison. Complex numbers go by real part, under the strict `by_real`, first."""

    def compute(x1: Any, x2: Any) -> Tensor:
        if by_real is None or not any(getattr(x, "dtype", BOOL).kind == "c" for x in (x1, x2)):
            return compare(x1, x2)
        x1, x2 = promoted(x1, x2)
        decided = by_real(x1.real, x2.real) & (x1.imag == x1.imag) & (x2.imag == x2.imag)
        return decided | ((x1.real == x2.real) & compare(x1.imag, x2.imag))

    return compute


def _reciprocal(x: Tensor) -> Tensor:
    if x.dtype.kind not in "fc":
        raise UnsupportedError("the reciprocal of an integer zero depends on the processor")
    return elementwise.reciprocal(x)


def _floor_divide(x1: Any, x2: Any) -> Tensor:
    quotient = elementwise.floor_divide(x1, x2)
    if quotient.dtype.kind != "f":
        return quotient
    # At the infinities NumPy differs from the Array API standard, which the op follows.
    if _may_be_infinite(x2):
        is_below = (builtins.abs(x2) == np.inf) & (((x1 < 0) & (x2 > 0)) | ((x1 > 0) & (x2 < 0)))
        quotient = searching.where(is_below, -1, quotient)
    if _may_be_infinite(x1):
        quotient = searching.where((builtins.abs(x1) == np.inf) & (x2 != 0), np.nan, quotient)
    return quotient


def _may_be_infinite(x: Any) -> bool:
    if isinstance(x, Tensor):
        return x.dtype.kind == "f"
    return type(x) is TracedScalar or math.isinf(x)


def _power(x1: Any, x2: Any) -> Tensor:
    if type(x2) in (int, float) and x1.dtype.kind in "fc":
        if x2 == 0.5:
            return elementwise.sqrt(x1)
        if x2 == -1:
            return elementwise.reciprocal(x1)
    return checked_power(elementwise.pow(x1, x2), x2)


def _heaviside(x1: Any, x2: Any) -> Tensor:
    x1, x2 = promoted(x1, x2)
    return searching.where(x1 == 0, x2, elementwise.maximum(elementwise.sign(x1), 0))


def _logaddexp2(x1: Any, x2: Any) -> Tensor:
    x1, x2 = promoted(x1, x2)
    gap = searching.where(x1 == x2, 0, elementwise.abs(x1 - x2))  # infinities too may be equal
    return elementwise.maximum(x1, x2) + elementwise.log1p(2.0**-gap) * (1 / math.log(2))


absolute = abs = _of(np.absolute, elementwise.abs)
add = _of(np.add, elementwise.add)
arccos = acos = _of(np.arccos, elementwise.acos)
arccosh = acosh = _of(np.arccosh, elementwise.acosh)
arcsin = asin = _of(np.arcsin, elementwise.asin)
arcsinh = asinh = _of(np.arcsinh, elementwise.asinh)
arctan = atan = _of(np.arctan, elementwise.atan)
arctan2 = atan2 = _of(np.arctan2, elementwise.atan2)
arctanh = atanh = _of(np.arctanh, elementwise.atanh)
bitwise_and = _of(np.bitwise_and, elementwise.bitwise_and)
bitwise_or = _of(np.bitwise_or, elementwise.bitwise_or)
bitwise_xor = _of(np.bitwise_xor, elementwise.bitwise_xor)
cbrt = _of(np.cbrt, special.cbrt)
ceil = _of(np.ceil, _rounding(elementwise.ceil))
conjugate = conj = _of(np.conjugate, elementwise.conj)
copysign = _of(np.copysign, elementwise.copysign)
cos = _of(np.cos, elementwise.cos)
cosh = _of(np.cosh, elementwise.cosh)
deg2rad = _of(np.deg2rad, lambda x: _as_float(x) * (math.pi / 180))
degrees = _of(np.degrees, lambda x: _as_float(x) * (180 / math.pi))
divide = true_divide = _of(np.divide, elementwise.divide)
equal = _of(np.equal, _comparison(elementwise.equal))
exp = _of(np.exp, elementwise.exp)
exp2 = _of(np.exp2, lambda x: elementwise.pow(2.0, x))
expm1 = _of(np.expm1, elementwise.expm1)
fabs = _of(np.fabs, lambda x: elementwise.abs(_as_float(x)))
float_power: ufunc[ndarray] = ufunc(np.float_power, elementwise.pow)
floor = _of(np.floor, _rounding(elementwise.floor))
floor_divide = _of(np.floor_divide, _floor_divide)
fmax = _of(np.fmax, special.fmax)
fmin = _of(np.fmin, special.fmin)
fmod = _of(np.fmod, special.fmod)
greater = _of(np.greater, _comparison(elementwise.greater, elementwise.greater))
greater_equal = _of(np.greater_equal, _comparison(elementwise.greater_equal, elementwise.greater))
heaviside: ufunc[ndarray] = ufunc(np.heaviside, _heaviside)
hypot = _of(np.hypot, elementwise.hypot)
invert = bitwise_invert = bitwise_not = _of(np.invert, elementwise.bitwise_invert)
isfinite = _of(np.isfinite, elementwise.isfinite)
isinf = _of(np.isinf, elementwise.isinf)
isnan = _of(np.isnan, elementwise.isnan)
left_shift = bitwise_left_shift = _of(np.left_shift, elementwise.bitwise_left_shift)
less = _of(np.less, _comparison(elementwise.less, elementwise.less))
less_equal = _of(np.less_equal, _comparison(elementwise.less_equal, elementwise.less))
log = _of(np.log, elementwise.log)
log10 = _of(np.log10, elementwise.log10)
log1p = _of(np.log1p, elementwise.log1p)
log2 = _of(np.log2, elementwise.log2)
logaddexp = _of(np.logaddexp, elementwise.logaddexp)
logaddexp2: ufunc[ndarray] = ufunc(np.logaddexp2, _logaddexp2)
logical_and = _of(np.logical_and, _of_truths(elementwise.logical_and))
logical_not = _of(np.logical_not, _of_truths(elementwise.logical_not))
logical_or = _of(np.logical_or, _of_truths(elementwise.logical_or))
logical_xor = _of(np.logical_xor, _of_truths(elementwise.logical_xor))
maximum = _of(np.maximum, elementwise.maximum)
minimum = _of(np.minimum, elementwise.minimum)
multiply = _of(np.multiply, elementwise.multiply)
negative = _of(np.negative, elementwise.negative)
nextafter = _of(np.nextafter, elementwise.nextafter)
not_equal = _of(np.not_equal, _comparison(elementwise.not_equal))
positive = _of(np.positive, elementwise.positive)
power = pow = _of(np.power, _power)
rad2deg = _of(np.rad2deg, lambda x: _as_float(x) * (180 / math.pi))
radians = _of(np.radians, lambda x: _as_float(x) * (math.pi / 180))
reciprocal = _of(np.reciprocal, _reciprocal)
remainder = mod = _of(np.remainder, elementwise.remainder)
right_shift = bitwise_right_shift = _of(np.right_shift, elementwise.bitwise_right_shift)
rint = _of(np.rint, lambda x: elementwise.round(x.astype(float_dtype(x._kind), copy=False)))
sign = _of(np.sign, elementwise.sign)
signbit = _of(np.signbit, elementwise.signbit)
sin = _of(np.sin, elementwise.sin)
sinh = _of(np.sinh, elementwise.sinh)
sqrt = _of(np.sqrt, elementwise.sqrt)
square = _of(np.square, elementwise.square)
subtract = _of(np.subtract, elementwise.subtract)
tan = _of(np.tan, elementwise.tan)
tanh = _of(np.tanh, elementwise.tanh)
trunc = _of(np.trunc, _rounding(elementwise.trunc))

divmod: ufunc[tuple[ndarray, ndarray]] = ufunc(
    np.divmod, lambda x1, x2: (_floor_divide(x1, x2), elementwise.remainder(x1, x2)), promotes=True
)
