"""The rounding error of a float64 product, for kernels whose tails would magnify it."""

import numpy as np

from glbackend.core.dtypes import FLOAT64, Array


def high_half(x: Array) -> Array:
    """Keep the top 26 bits of the significand, so that a product of two such halves is exact."""
    return (np.asarray(x, FLOAT64).view(np.int64) & -(1 << 27)).view(FLOAT64)


def product_error(a: Array, b: Array) -> Array:
    """Compute what rounding drops from `a * b`, by Dekker's method. Nothing may overflow."""
    a_high, b_high = high_half(a), high_half(b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low
