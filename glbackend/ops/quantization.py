"""Saturating conversions, and conversions between floats and quantized integers."""

from numbers import Integral
from typing import Any

import numpy as np

from glbackend.core.dtypes import (
    FLOAT32,
    FLOATS,
    INT8,
    INT16,
    INT32,
    INT64,
    INTEGERS,
    REALS,
    UINT8,
    UINT16,
    Array,
    DType,
)
from glbackend.ops.fixed_point import positive_scale
from glbackend.ops.record import NanRule, Op, Param, define


def check_zero_point(zero_point: Any, dtype: DType = INT32) -> int:
    """Check that the integer `dtype` can hold `zero_point`, and return it as an int."""
    if not isinstance(zero_point, Integral):
        raise TypeError(f"zero_point must be an integer, not {type(zero_point).__name__}")
    if not np.iinfo(dtype).min <= int(zero_point) <= np.iinfo(dtype).max:
        raise ValueError(f"zero_point {zero_point} does not fit in {dtype}")
    return int(zero_point)


def _convert(x: Array, dtype: DType) -> Array:
    target = np.iinfo(dtype)
    if x.dtype in INTEGERS:
        source = np.iinfo(x.dtype)
        return np.clip(x, max(source.min, target.min), min(source.max, target.max))
    whole = _nearest_whole(x.astype(np.promote_types(x.dtype, FLOAT32), copy=False))
    if dtype.itemsize <= 2:
        return np.clip(whole, target.min, target.max)
    # A wide dtype's largest value is no float, but the one after it is.
    is_too_large = whole >= float(target.max + 1)
    fitting = np.where(is_too_large, 0, np.maximum(whole, target.min)).astype(dtype)
    return np.where(is_too_large, dtype.type(target.max), fitting)


def _nearest_whole(x: Array) -> Array:
    """Round ties to even, and turn NaN into 0."""
    is_nan = np.isnan(x)
    return np.rint(np.where(is_nan, 0, x) if is_nan.any() else x)


def _quantize(x: Array, scale: Array, zero_point: Array, dtype: DType) -> Array:
    steps = _nearest_whole(x / scale)
    return np.clip(steps + int(zero_point), np.iinfo(dtype).min, np.iinfo(dtype).max)


def _dequantize(q: Array, scale: Array, zero_point: Array) -> Array:
    exact = INT64 if q.dtype == INT32 else FLOAT32
    return (q.astype(exact) - int(zero_point)).astype(FLOAT32, copy=False) * scale


_SCALE_AND_ZERO_POINT = (
    Param("scale", encode=positive_scale),
    Param("zero_point", dtype=INT32, encode=check_zero_point),
)

CONVERT = define(Op("convert", _convert, REALS, nan=NanRule.OWN, cost=18, takes_dtype=INTEGERS))
QUANTIZE = define(
    Op(
        "quantize",
        _quantize,
        FLOATS,
        params=_SCALE_AND_ZERO_POINT,
        nan=NanRule.OWN,
        cost=48,
        takes_dtype=frozenset({INT8, UINT8}),
    )
)
DEQUANTIZE = define(
    Op(
        "dequantize",
        _dequantize,
        frozenset({INT8, UINT8, INT16, UINT16, INT32}),
        params=_SCALE_AND_ZERO_POINT,
        nan=NanRule.OWN,
        cost=4,
        result=lambda dtype: FLOAT32,
    )
)
