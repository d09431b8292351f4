"""Changes of dtype."""

import numpy as np

from glbackend.core.dtypes import (
    ALL,
    FLOAT16,
    FLOAT32,
    FLOATS,
    INT32,
    INT64,
    INTEGERS,
    UINT32,
    UINT64,
    Array,
    DType,
)
from glbackend.ops.record import NanRule, Op, define


def _truncate(x: Array, signed: DType) -> Array:
    """x without its fraction; the least integer where that does not fit, and for NaN."""
    limit = 2.0 ** (8 * signed.itemsize - 1)
    fits = np.abs(x) < limit
    return (x if fits.all() else np.where(fits, x, -limit)).astype(signed)


def _float_to_integer(x: Array, dtype: DType) -> Array:
    # Out of range, C's cast is undefined, and NumPy's result changes with the CPU and even with
    # an element's position. This spells out what x86-64 does to a single value.
    if x.dtype == FLOAT16:
        x = x.astype(FLOAT32)
    if dtype == UINT64:
        upper_half = _truncate(x - 2.0**63, INT64) ^ np.iinfo(INT64).min
        return np.where(x >= 2.0**63, upper_half, _truncate(x, INT64)).astype(dtype)
    return _truncate(x, INT64 if dtype in (UINT32, INT64) else INT32).astype(dtype, copy=False)


def _astype(x: Array, dtype: DType) -> Array:
    if x.dtype in FLOATS and dtype in INTEGERS:
        return _float_to_integer(x, dtype)
    return x.astype(dtype)


ASTYPE = define(
    Op(
        "astype",
        "x in another dtype; float to integer truncates",
        _astype,
        ALL,
        nan=NanRule.OWN,
        cost=3,
        takes_dtype=ALL,
    )
)
