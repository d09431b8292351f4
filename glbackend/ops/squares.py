"""Sums of squares that do not underflow, each held in one float.

A driver may flush a subnormal square to zero, although the root of the sum is an ordinary number.
So small numbers are scaled up before they are squared, and a minus sign marks such a total.
"""

from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOAT64, Array
from glbackend.ops.record import NanRule, Op


class Scaling(NamedTuple):
    """The limit below which a dtype's numbers are scaled before squaring, and the factor."""

    small: float  # a smaller number is scaled
    scale: float  # the square of the least normal number times this is still normal

    @property
    def unscale(self) -> float:
        """Return the factor that undoes the scaling of a total that is marked negative."""
        return self.scale**-2


SCALINGS = {FLOAT32: Scaling(2.0**-32, 2.0**63), FLOAT64: Scaling(2.0**-256, 2.0**511)}


def _add_totals(x1: Array, x2: Array, out: Array | None = None) -> Array:
    """Add two totals of squares. If only one of them is scaled, unscale it first."""
    if not np.any(np.not_equal(x1 < 0, x2 < 0)):
        return np.add(x1, x2, out=out)
    factor = -SCALINGS[x1.dtype].unscale
    first, second = (np.where((a < 0) & (b > 0), a * factor, a) for a, b in ((x1, x2), (x2, x1)))
    return np.add(first, second, out=out)


# Only for a `Reduce`, which squares its elements first.
ADD_SQUARES = Op("add_squares", _add_totals, frozenset(SCALINGS), arity=2, nan=NanRule.ARITHMETIC)
