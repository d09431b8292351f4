"""Changes of dtype."""

import numpy as np

from glbackend.core.dtypes import ALL, FLOAT16, FLOAT32, INT32, INT64, UINT32, UINT64, Array, DType
from glbackend.ops.record import NanRule, Op, define, unchanged

_MANY = 1 << 14  # elements from which `_widen_halves` makes up for its several calls
_REBIAS = np.float32(2.0**112)  # from float16's exponents to float32's
_LEAST_SUBNORMAL = np.int32(1).view(FLOAT32)
_HALF_OVERFLOW = 65536


def _truncate(x: Array, signed: DType) -> Array:
    """Truncate floats to a signed dtype. NaN and values out of range give its least integer."""
    limit = 2.0 ** (8 * signed.itemsize - 1)
    return np.where(np.abs(x) < limit, x, -limit).astype(signed)


def _fits(x: Array, dtype: DType) -> bool:
    """Tell whether the integer `dtype` holds all of the floats, so that C's cast is defined."""
    limits = np.iinfo(dtype)
    return not x.size or (float(x.min()) >= limits.min and float(x.max()) <= limits.max)


def _float_to_integer(x: Array, dtype: DType) -> Array:
    # Out of range, C's cast is undefined, and NumPy's result changes with the CPU and even with
    # an element's position. This spells out what x86-64 does to a single value.
    if x.dtype == FLOAT16:
        x = x.astype(FLOAT32)
    if dtype == UINT64:
        upper_half = _truncate(x - 2.0**63, INT64) ^ np.iinfo(INT64).min
        return np.where(x >= 2.0**63, upper_half, _truncate(x, INT64)).astype(dtype)
    return _truncate(x, INT64 if dtype in (UINT32, INT64) else INT32).astype(dtype, copy=False)


def _widen_halves(x: Array, out: Array) -> bool:
    """Try to fill float32 `out` with float16 `x` by moving bits, which beats NumPy's own cast."""
    if _LEAST_SUBNORMAL * _REBIAS == 0:  # a library has made this thread flush subnormals
        return False
    bits = out.view(INT32)
    bits[...] = x.view(np.int16)
    bits <<= 13
    bits &= ~0x70000000  # copies of the sign
    out *= _REBIAS
    return bool(out.min() > -_HALF_OVERFLOW and out.max() < _HALF_OVERFLOW)  # no inf or NaN


def _astype(x: Array, dtype: DType, out: Array | None = None) -> Array:
    if x.dtype.kind == "f" and dtype.kind in "iu" and not _fits(x, dtype):
        x = _float_to_integer(x, dtype)
    if out is None:
        return x.astype(dtype)
    if not (x.size >= _MANY and (x.dtype, dtype) == (FLOAT16, FLOAT32) and _widen_halves(x, out)):
        out[...] = x
    return out


ASTYPE = define(
    Op(
        "astype",
        _astype,
        ALL,
        nan=NanRule.OWN,
        cost=3,
        takes_dtype=ALL,
        takes_out=True,
        derivative=(unchanged,),
    )
)
