"""Rounding to whole numbers."""

from collections.abc import Callable

import numpy as np

from glbackend.core.dtypes import INTEGERS, NUMBERS, REALS, Array, DType
from glbackend.ops.record import Op, define


def _rounding(name: str, cpu: Callable[..., Array], dtypes: frozenset[DType] = REALS) -> Op:
    def kernel(x: Array, out: Array | None = None) -> Array:
        return np.positive(x, out=out) if x.dtype in INTEGERS else cpu(x, out=out)

    return define(Op(name, kernel, dtypes, cost=7, takes_out=True, derivative=(None,)))


def _round_half_away(x: Array, out: Array | None) -> Array:
    # Adding a full half would round the float below 1/2 up to 1.
    almost_half = np.nextafter(x.dtype.type(0.5), x.dtype.type(0))
    return np.trunc(x + np.copysign(almost_half, x), out=out)


CEIL = _rounding("ceil", np.ceil)
FLOOR = _rounding("floor", np.floor)
TRUNC = _rounding("trunc", np.trunc)
ROUND = _rounding("round", np.rint, NUMBERS)
ROUND_HALF_AWAY = _rounding("round_half_away", _round_half_away)
