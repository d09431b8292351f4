"""Elementwise mathematical and bit functions that the Array API standard does not have."""

from glbackend.array.arguments import apply
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Scalar
from glbackend.ops import bitwise, comparison, division, gaussian, roots, rounding


def cbrt(x: Tensor, /) -> Tensor:
    """Compute the real cube root of x."""
    return apply(roots.CBRT, x)


def count_leading_zeros(x: Tensor, /) -> Tensor:
    """Count the zeros above the highest set bit of x. The result has x's dtype."""
    return apply(bitwise.COUNT_LEADING_ZEROS, x)


def erf(x: Tensor, /) -> Tensor:
    """Compute the error function of x."""
    return apply(gaussian.ERF, x)


def erfc(x: Tensor, /) -> Tensor:
    """Compute 1 - erf(x), accurately in the tail."""
    return apply(gaussian.ERFC, x)


def erfcinv(x: Tensor, /) -> Tensor:
    """Compute the inverse of `erfc`, accurately in the tail."""
    return apply(gaussian.ERFCINV, x)


def erfinv(x: Tensor, /) -> Tensor:
    """Compute the inverse of `erf`."""
    return apply(gaussian.ERFINV, x)


def fmax(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Take the greater of x1 and x2. If one is NaN, take the other."""
    return apply(comparison.FMAX, x1, x2)


def fmin(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Take the lesser of x1 and x2. If one is NaN, take the other."""
    return apply(comparison.FMIN, x1, x2)


def fmod(x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """Compute the remainder of x1 / x2, with the sign of x1, as C's `fmod` does."""
    return apply(division.FMOD, x1, x2)


def popcount(x: Tensor, /) -> Tensor:
    """Count the set bits in x's two's-complement pattern. The result has x's dtype."""
    return apply(bitwise.POPCOUNT, x)


def round_half_away(x: Tensor, /) -> Tensor:
    """Round x to the nearest whole number, with ties away from zero."""
    return apply(rounding.ROUND_HALF_AWAY, x)


def rsqrt(x: Tensor, /) -> Tensor:
    """Compute 1 / √x."""
    return apply(roots.RSQRT, x)
