"""Elementwise mathematical and bit functions beyond the standard."""

from glbackend.array.arguments import apply
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Scalar
from glbackend.ops import bitwise, comparison, division, gaussian, roots, rounding


def cbrt(x: Tensor, /) -> Tensor:
    """The real cube root of x."""
    return apply(roots.CBRT, x)


def count_leading_zeros(x: Tensor, /) -> Tensor:
    """The number of zeros above the highest set bit of x, in x's dtype."""
    return apply(bitwise.COUNT_LEADING_ZEROS, x)


def erf(x: Tensor, /) -> Tensor:
    """The error function of x."""
    return apply(gaussian.ERF, x)


def erfc(x: Tensor, /) -> Tensor:
    """1 - erf(x), accurate in the tail."""
    return apply(gaussian.ERFC, x)


def erfcinv(x: Tensor, /) -> Tensor:
    """The number whose `erfc` is x, accurate in the tail."""
    return apply(gaussian.ERFCINV, x)


def erfinv(x: Tensor, /) -> Tensor:
    """The number whose `erf` is x."""
    return apply(gaussian.ERFINV, x)


def fmax(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The greater of x1 and x2. If one is NaN, the other."""
    return apply(comparison.FMAX, x1, x2)


def fmin(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The lesser of x1 and x2. If one is NaN, the other."""
    return apply(comparison.FMIN, x1, x2)


def fmod(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """The exact remainder of x1 / x2, with the sign of x1."""
    return apply(division.FMOD, x1, x2)


def popcount(x: Tensor, /) -> Tensor:
    """The number of set bits in x's bit pattern, in x's dtype."""
    return apply(bitwise.POPCOUNT, x)


def round_half_away(x: Tensor, /) -> Tensor:
    """The whole number nearest to x, ties away from zero."""
    return apply(rounding.ROUND_HALF_AWAY, x)


def rsqrt(x: Tensor, /) -> Tensor:
    """1 / √x."""
    return apply(roots.RSQRT, x)
