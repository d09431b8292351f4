"""The Array API standard's elementwise functions."""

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
    """The magnitude of x. The least signed integer wraps to itself."""
    return apply(arithmetic.ABS, x)


def acos(x: Tensor, /) -> Tensor:
    """The angle in [0, π] whose cosine is x."""
    return apply(trigonometric.ACOS, x)


def acosh(x: Tensor, /) -> Tensor:
    """The non-negative number whose hyperbolic cosine is x."""
    return apply(hyperbolic.ACOSH, x)


def add(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 + x2. Integers wrap."""
    return apply(arithmetic.ADD, x1, x2)


def asin(x: Tensor, /) -> Tensor:
    """The angle in [-π/2, π/2] whose sine is x."""
    return apply(trigonometric.ASIN, x)


def asinh(x: Tensor, /) -> Tensor:
    """The number whose hyperbolic sine is x."""
    return apply(hyperbolic.ASINH, x)


def atan(x: Tensor, /) -> Tensor:
    """The angle in [-π/2, π/2] whose tangent is x."""
    return apply(trigonometric.ATAN, x)


def atan2(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The angle in [-π, π] of the point whose ordinate is x1 and abscissa is x2."""
    return apply(trigonometric.ATAN2, x1, x2)


def atanh(x: Tensor, /) -> Tensor:
    """The number whose hyperbolic tangent is x."""
    return apply(hyperbolic.ATANH, x)


def bitwise_and(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The bits set in both x1 and x2."""
    return apply(bitwise.BITWISE_AND, x1, x2)


def bitwise_invert(x: Tensor, /) -> Tensor:
    """x with every bit flipped."""
    return apply(bitwise.BITWISE_INVERT, x)


def bitwise_left_shift(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 shifted left by x2 bits. A shift by the width or more gives 0."""
    return apply(bitwise.BITWISE_LEFT_SHIFT, x1, x2)


def bitwise_or(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The bits set in x1 or x2."""
    return apply(bitwise.BITWISE_OR, x1, x2)


def bitwise_right_shift(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 shifted right by x2 bits, keeping its sign. From the width on that gives 0 or -1."""
    return apply(bitwise.BITWISE_RIGHT_SHIFT, x1, x2)


def bitwise_xor(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The bits set in just one of x1 and x2."""
    return apply(bitwise.BITWISE_XOR, x1, x2)


def ceil(x: Tensor, /) -> Tensor:
    """The least whole number that is not below x."""
    return apply(rounding.CEIL, x)


def clip(
    x: Tensor, /, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    """x held between `min` and `max`. `None` is no bound, and a NaN anywhere gives NaN."""
    if isinstance(x, Tensor) and x.dtype in INTEGERS:
        # As in NumPy, a bound beyond the dtype's range is one that never binds.
        limits = np.iinfo(x.dtype)
        min = None if isinstance(min, int) and min < limits.min else min
        max = None if isinstance(max, int) and max > limits.max else max
    if min is None:
        return positive(x) if max is None else minimum(x, max)
    return maximum(x, min) if max is None else apply(comparison.CLIP, x, min, max)


def conj(x: Tensor, /) -> Tensor:
    """The complex conjugate of x."""
    return apply(complex_parts.CONJ, x)


def copysign(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The magnitude of x1 with the sign of x2."""
    return apply(floating.COPYSIGN, x1, x2)


def cos(x: Tensor, /) -> Tensor:
    """The cosine of x radians, accurate however large x is."""
    return apply(trigonometric.COS, x)


def cosh(x: Tensor, /) -> Tensor:
    """The hyperbolic cosine of x."""
    return apply(hyperbolic.COSH, x)


def divide(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 / x2. Integers give float32."""
    return apply(division.DIVIDE, x1, x2)


def equal(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether x1 equals x2. NaN equals nothing."""
    return apply(comparison.EQUAL, x1, x2)


def exp(x: Tensor, /) -> Tensor:
    """e to the power x."""
    return apply(exponential.EXP, x)


def expm1(x: Tensor, /) -> Tensor:
    """exp(x) - 1, accurate near zero."""
    return apply(exponential.EXPM1, x)


def floor(x: Tensor, /) -> Tensor:
    """The greatest whole number that is not above x."""
    return apply(rounding.FLOOR, x)


def floor_divide(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The floor of x1 / x2. An integer divided by zero gives 0."""
    return apply(division.FLOOR_DIVIDE, x1, x2)


def greater(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether x1 > x2."""
    return apply(comparison.GREATER, x1, x2)


def greater_equal(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether x1 ≥ x2."""
    return apply(comparison.GREATER_EQUAL, x1, x2)


def hypot(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """√(x1² + x2²), without overflow in the squares."""
    return apply(roots.HYPOT, x1, x2)


def imag(x: Tensor, /) -> Tensor:
    """The imaginary part of x: zero for a real number."""
    return apply(complex_parts.IMAG, x)


def isfinite(x: Tensor, /) -> Tensor:
    """Whether x is neither infinite nor NaN."""
    return apply(floating.ISFINITE, x)


def isinf(x: Tensor, /) -> Tensor:
    """Whether x is an infinity of either sign."""
    return apply(floating.ISINF, x)


def isnan(x: Tensor, /) -> Tensor:
    """Whether x is NaN."""
    return apply(floating.ISNAN, x)


def less(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether x1 < x2."""
    return apply(comparison.LESS, x1, x2)


def less_equal(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether x1 ≤ x2."""
    return apply(comparison.LESS_EQUAL, x1, x2)


def log(x: Tensor, /) -> Tensor:
    """The natural logarithm of x."""
    return apply(exponential.LOG, x)


def log10(x: Tensor, /) -> Tensor:
    """The logarithm of x to base 10."""
    return apply(exponential.LOG10, x)


def log1p(x: Tensor, /) -> Tensor:
    """log(1 + x), accurate near zero."""
    return apply(exponential.LOG1P, x)


def log2(x: Tensor, /) -> Tensor:
    """The logarithm of x to base 2."""
    return apply(exponential.LOG2, x)


def logaddexp(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """log(exp(x1) + exp(x2)), without overflow."""
    return apply(exponential.LOGADDEXP, x1, x2)


def logical_and(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether x1 and x2 are both true. A number is true unless it is zero."""
    return apply(bitwise.LOGICAL_AND, x1, x2)


def logical_not(x: Tensor, /) -> Tensor:
    """Whether x is false. A number is true unless it is zero."""
    return apply(bitwise.LOGICAL_NOT, x)


def logical_or(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether x1 or x2 is true. A number is true unless it is zero."""
    return apply(bitwise.LOGICAL_OR, x1, x2)


def logical_xor(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether just one of x1 and x2 is true. A number is true unless it is zero."""
    return apply(bitwise.LOGICAL_XOR, x1, x2)


def maximum(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The greater of x1 and x2, or NaN if either is NaN."""
    return apply(comparison.MAXIMUM, x1, x2)


def minimum(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The lesser of x1 and x2, or NaN if either is NaN."""
    return apply(comparison.MINIMUM, x1, x2)


def multiply(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 · x2. Integers wrap."""
    return apply(arithmetic.MULTIPLY, x1, x2)


def negative(x: Tensor, /) -> Tensor:
    """-x. Integers wrap."""
    return apply(arithmetic.NEGATIVE, x)


def nextafter(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The float next to x1 in the direction of x2."""
    return apply(floating.NEXTAFTER, x1, x2)


def not_equal(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Whether x1 differs from x2. NaN differs from everything."""
    return apply(comparison.NOT_EQUAL, x1, x2)


def positive(x: Tensor, /) -> Tensor:
    """x, as a new tensor."""
    return apply(arithmetic.POSITIVE, x)


def pow(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 to the power x2."""
    return apply(exponential.POW, x1, x2)


def real(x: Tensor, /) -> Tensor:
    """The real part of x."""
    return apply(complex_parts.REAL, x)


def reciprocal(x: Tensor, /) -> Tensor:
    """1 / x. Integers give float32."""
    return apply(division.RECIPROCAL, x)


def remainder(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The remainder of x1 // x2, with the sign of x2. An integer modulo zero gives 0."""
    return apply(division.REMAINDER, x1, x2)


def round(x: Tensor, /) -> Tensor:
    """The whole number nearest to x, ties to even."""
    return apply(rounding.ROUND, x)


def sign(x: Tensor, /) -> Tensor:
    """-1, 0 or 1 as x is negative, zero or positive; x / abs(x) for a complex number."""
    return apply(floating.SIGN, x)


def signbit(x: Tensor, /) -> Tensor:
    """Whether the sign bit of x is set, as it is for -0."""
    return apply(floating.SIGNBIT, x)


def sin(x: Tensor, /) -> Tensor:
    """The sine of x radians, accurate however large x is."""
    return apply(trigonometric.SIN, x)


def sinh(x: Tensor, /) -> Tensor:
    """The hyperbolic sine of x."""
    return apply(hyperbolic.SINH, x)


def sqrt(x: Tensor, /) -> Tensor:
    """The square root of x."""
    return apply(roots.SQRT, x)


def square(x: Tensor, /) -> Tensor:
    """x · x. Integers wrap."""
    return apply(arithmetic.SQUARE, x)


def subtract(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 - x2. Integers wrap."""
    return apply(arithmetic.SUBTRACT, x1, x2)


def tan(x: Tensor, /) -> Tensor:
    """The tangent of x radians, accurate however large x is."""
    return apply(trigonometric.TAN, x)


def tanh(x: Tensor, /) -> Tensor:
    """The hyperbolic tangent of x."""
    return apply(hyperbolic.TANH, x)


def trunc(x: Tensor, /) -> Tensor:
    """x without its fraction."""
    return apply(rounding.TRUNC, x)
