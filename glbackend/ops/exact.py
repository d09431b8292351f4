"""float64 products with their rounding errors, for kernels whose tails magnify those."""

import numpy as np

from glbackend.core.dtypes import FLOAT64, Array


def high_half(x: Array) -> Array:
    """The top 26 bits of x's significand. The product of two such halves is exact."""
    return (np.asarray(x, FLOAT64).view(np.int64) & -(1 << 27)).view(FLOAT64)


def product_error(a: Array, b: Array) -> Array:
    """What the rounding of `a * b` loses, while nothing overflows."""
    a_high, b_high = high_half(a), high_half(b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low
