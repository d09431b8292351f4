"""The Array API standard's elementwise functions. `op_notes.py` completes their docstrings."""

import numpy as np

from glbackend.array.arguments import apply
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INTEGERS, Scalar
from glbackend.ops import (
    arithmetic,
    bitwise,
    comparison,
    complex_parts,
    division,
    exponential,
    floating,
    hyperbolic,
    roots,
    rounding,
    trigonometric,
)


def abs(x: Tensor, /) -> Tensor:
    """Compute the absolute value of x. The least signed integer wraps to itself."""
    return apply(arithmetic.ABS, x)


def acos(x: Tensor, /) -> Tensor:
    """Compute the inverse cosine of x, in [0, π]."""
    return apply(trigonometric.ACOS, x)


def acosh(x: Tensor, /) -> Tensor:
    """Compute the inverse hyperbolic cosine of x."""
    return apply(hyperbolic.ACOSH, x)


def add(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 + x2. Integers wrap, and bools give x1 or x2."""
    return apply(arithmetic.ADD, x1, x2)


def asin(x: Tensor, /) -> Tensor:
    """Compute the inverse sine of x, in [-π/2, π/2]."""
    return apply(trigonometric.ASIN, x)


def asinh(x: Tensor, /) -> Tensor:
    """Compute the inverse hyperbolic sine of x."""
    return apply(hyperbolic.ASINH, x)


def atan(x: Tensor, /) -> Tensor:
    """Compute the inverse tangent of x, in [-π/2, π/2]."""
    return apply(trigonometric.ATAN, x)


def atan2(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute the angle of the point (x, y) = (x2, x1), in [-π, π]."""
    return apply(trigonometric.ATAN2, x1, x2)


def atanh(x: Tensor, /) -> Tensor:
    """Compute the inverse hyperbolic tangent of x."""
    return apply(hyperbolic.ATANH, x)


def bitwise_and(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 & x2, the bits that are set in both."""
    return apply(bitwise.BITWISE_AND, x1, x2)


def bitwise_invert(x: Tensor, /) -> Tensor:
    """Compute ~x, which flips every bit."""
    return apply(bitwise.BITWISE_INVERT, x)


def bitwise_left_shift(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 << x2. A count that is negative, or the width or more, gives 0."""
    return apply(bitwise.BITWISE_LEFT_SHIFT, x1, x2)


def bitwise_or(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute the bits that are set in x1 or x2."""
    return apply(bitwise.BITWISE_OR, x1, x2)


def bitwise_right_shift(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 >> x2, keeping the sign. A count of the width or more gives 0 or -1."""
    return apply(bitwise.BITWISE_RIGHT_SHIFT, x1, x2)


def bitwise_xor(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 ^ x2, the bits that are set in just one of them."""
    return apply(bitwise.BITWISE_XOR, x1, x2)


def ceil(x: Tensor, /) -> Tensor:
    """Round x up to a whole number."""
    return apply(rounding.CEIL, x)


def clip(
    x: Tensor, /, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    """Limit x to the range from `min` to `max`, as minimum(maximum(x, min), max) does.

    A bound of None is no bound.
    """
    if isinstance(x, Tensor) and x.dtype in INTEGERS:
        # As in NumPy, a bound beyond the dtype's range is one that never binds.
        limits = np.iinfo(x.dtype)
        min = None if isinstance(min, int) and min < limits.min else min
        max = None if isinstance(max, int) and max > limits.max else max
    if min is None:
        return positive(x) if max is None else minimum(x, max)
    return maximum(x, min) if max is None else apply(comparison.CLIP, x, min, max)


def conj(x: Tensor, /) -> Tensor:
    """Compute the complex conjugate of x."""
    return apply(complex_parts.CONJ, x)


def copysign(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Combine the magnitude of x1 with the sign of x2."""
    return apply(floating.COPYSIGN, x1, x2)


def cos(x: Tensor, /) -> Tensor:
    """Compute the cosine of x radians, accurately however large x is."""
    return apply(trigonometric.COS, x)


def cosh(x: Tensor, /) -> Tensor:
    """Compute the hyperbolic cosine of x."""
    return apply(hyperbolic.COSH, x)


def divide(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 / x2."""
    return apply(division.DIVIDE, x1, x2)


def equal(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether x1 == x2."""
    return apply(comparison.EQUAL, x1, x2)


def exp(x: Tensor, /) -> Tensor:
    """Compute e^x."""
    return apply(exponential.EXP, x)


def expm1(x: Tensor, /) -> Tensor:
    """Compute e^x - 1, accurately near 0."""
    return apply(exponential.EXPM1, x)


def floor(x: Tensor, /) -> Tensor:
    """Round x down to a whole number."""
    return apply(rounding.FLOOR, x)


def floor_divide(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 // x2, the floor of the exact quotient. An integer over zero gives 0.

    Past 2^24, where every float32 is whole, a float32 result is the rounded quotient.
    """
    return apply(division.FLOOR_DIVIDE, x1, x2)


def greater(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether x1 > x2."""
    return apply(comparison.GREATER, x1, x2)


def greater_equal(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether x1 >= x2."""
    return apply(comparison.GREATER_EQUAL, x1, x2)


def hypot(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute √(x1² + x2²), with no overflow in the squares. An infinity wins over a NaN."""
    return apply(roots.HYPOT, x1, x2)


def imag(x: Tensor, /) -> Tensor:
    """Take the imaginary part of x, which is 0 for a real number. The result is a copy."""
    return apply(complex_parts.IMAG, x)


def isfinite(x: Tensor, /) -> Tensor:
    """Test whether x is neither infinite nor NaN."""
    return apply(floating.ISFINITE, x)


def isinf(x: Tensor, /) -> Tensor:
    """Test whether x is an infinity of either sign."""
    return apply(floating.ISINF, x)


def isnan(x: Tensor, /) -> Tensor:
    """Test whether x is NaN."""
    return apply(floating.ISNAN, x)


def less(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether x1 < x2."""
    return apply(comparison.LESS, x1, x2)


def less_equal(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether x1 <= x2."""
    return apply(comparison.LESS_EQUAL, x1, x2)


def log(x: Tensor, /) -> Tensor:
    """Compute the natural logarithm of x."""
    return apply(exponential.LOG, x)


def log10(x: Tensor, /) -> Tensor:
    """Compute the base-10 logarithm of x."""
    return apply(exponential.LOG10, x)


def log1p(x: Tensor, /) -> Tensor:
    """Compute ln(1 + x), accurately near 0."""
    return apply(exponential.LOG1P, x)


def log2(x: Tensor, /) -> Tensor:
    """Compute the base-2 logarithm of x."""
    return apply(exponential.LOG2, x)


def logaddexp(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute ln(e^x1 + e^x2), with no overflow."""
    return apply(exponential.LOGADDEXP, x1, x2)


def logical_and(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether x1 and x2 are both nonzero."""
    return apply(bitwise.LOGICAL_AND, x1, x2)


def logical_not(x: Tensor, /) -> Tensor:
    """Test whether x is zero."""
    return apply(bitwise.LOGICAL_NOT, x)


def logical_or(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether x1 or x2 is nonzero."""
    return apply(bitwise.LOGICAL_OR, x1, x2)


def logical_xor(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether just one of x1 and x2 is nonzero."""
    return apply(bitwise.LOGICAL_XOR, x1, x2)


def maximum(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Take the greater of x1 and x2."""
    return apply(comparison.MAXIMUM, x1, x2)


def minimum(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Take the lesser of x1 and x2."""
    return apply(comparison.MINIMUM, x1, x2)


def multiply(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 · x2. Integers wrap, and bools give x1 and x2."""
    return apply(arithmetic.MULTIPLY, x1, x2)


def negative(x: Tensor, /) -> Tensor:
    """Compute -x. Integers wrap."""
    return apply(arithmetic.NEGATIVE, x)


def nextafter(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Step from x1 to the next float in the direction of x2."""
    return apply(floating.NEXTAFTER, x1, x2)


def not_equal(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Test whether x1 != x2."""
    return apply(comparison.NOT_EQUAL, x1, x2)


def positive(x: Tensor, /) -> Tensor:
    """Compute +x, which is a copy."""
    return apply(arithmetic.POSITIVE, x)


def pow(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Raise x1 to the power x2. Integers wrap.

    For integers, a negative power is a ValueError if it is a Python number. Negative powers in a
    tensor truncate the result towards zero.
    """
    return apply(exponential.POW, x1, x2)


def real(x: Tensor, /) -> Tensor:
    """Take the real part of x. The result is a copy."""
    return apply(complex_parts.REAL, x)


def reciprocal(x: Tensor, /) -> Tensor:
    """Compute 1 / x."""
    return apply(division.RECIPROCAL, x)


def remainder(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 % x2, with the sign of x2. An integer modulo zero gives 0."""
    return apply(division.REMAINDER, x1, x2)


def round(x: Tensor, /) -> Tensor:
    """Round x to the nearest whole number, with ties to even."""
    return apply(rounding.ROUND, x)


def sign(x: Tensor, /) -> Tensor:
    """Give -1, 0 or 1 for the sign of x, or x / abs(x) for a complex x."""
    return apply(floating.SIGN, x)


def signbit(x: Tensor, /) -> Tensor:
    """Test whether the sign bit of x is set, as it is for -0."""
    return apply(floating.SIGNBIT, x)


def sin(x: Tensor, /) -> Tensor:
    """Compute the sine of x radians, accurately however large x is."""
    return apply(trigonometric.SIN, x)


def sinh(x: Tensor, /) -> Tensor:
    """Compute the hyperbolic sine of x."""
    return apply(hyperbolic.SINH, x)


def sqrt(x: Tensor, /) -> Tensor:
    """Compute the square root of x."""
    return apply(roots.SQRT, x)


def square(x: Tensor, /) -> Tensor:
    """Compute x · x. Integers wrap."""
    return apply(arithmetic.SQUARE, x)


def subtract(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute x1 - x2. Integers wrap."""
    return apply(arithmetic.SUBTRACT, x1, x2)


def tan(x: Tensor, /) -> Tensor:
    """Compute the tangent of x radians, accurately however large x is."""
    return apply(trigonometric.TAN, x)


def tanh(x: Tensor, /) -> Tensor:
    """Compute the hyperbolic tangent of x."""
    return apply(hyperbolic.TANH, x)


def trunc(x: Tensor, /) -> Tensor:
    """Round x towards zero to a whole number."""
    return apply(rounding.TRUNC, x)
