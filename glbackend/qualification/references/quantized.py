"""References for the fixed-point and quantization ops, in Python's integers."""

import math
from typing import Any

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.qualification.references.exact import (
    OfNumbers,
    Reference,
    per_element,
    wrapped,
)

# Each picks from the two integers either side of a tie.
TIES: dict[str, OfNumbers] = {
    "zero": lambda low, high: min(low, high, key=abs),
    "away": lambda low, high: max(low, high, key=abs),
    "minus_inf": min,
    "plus_inf": max,
    "even": lambda low, high: high if low % 2 else low,
    "odd": lambda low, high: low if low % 2 else high,
}


def _nearest(numerator: int, denominator: int, ties: str) -> int:
    low, rest = divmod(numerator, denominator)
    return TIES[ties](low, low + 1) if 2 * rest == denominator else low + (2 * rest > denominator)


def _q_shr(x: Array, shift: int, ties: str = "even") -> Array:
    return wrapped(lambda value: _nearest(value, 2**shift, ties), np.int32)(x)


def _q_scale(x: Array, scale: float, ties: str = "even") -> Array:
    numerator, denominator = float(np.float32(scale)).as_integer_ratio()
    return wrapped(lambda value: _nearest(value * numerator, denominator, ties), np.int32)(x)


def _rmulh(x: Array, y: Array) -> Array:
    point = {"int32": 31, "int16": 15, "int8": 7, "uint8": 8}[x.dtype.name]
    largest = np.iinfo(x.dtype).max
    return per_element(lambda a, b: min((a * b + 2 ** (point - 1)) // 2**point, largest))(x, y)


def _convert(x: Array, dtype: DType, offset: int = 0) -> Array:
    least, largest = np.iinfo(dtype).min, np.iinfo(dtype).max

    def saturated(value: float) -> float:
        whole = 0 if math.isnan(value) else value if math.isinf(value) else round(value)
        return min(max(whole + offset, least), largest)

    return per_element(saturated, dtype)(x)


def _quantize(x: Array, scale: float, zero_point: int, dtype: DType) -> Array:
    quotient = (x.astype(np.float64) / scale).astype(np.promote_types(x.dtype, np.float32))
    return _convert(quotient, dtype, zero_point)


def _dequantize(q: Array, scale: float, zero_point: int) -> Array:
    return (q.astype(np.int64) - zero_point).astype(np.float32).astype(np.float64) * scale


REFERENCES: dict[str, Reference] = {
    "q_shr": _q_shr,
    "q_scale": _q_scale,
    "rmulh": _rmulh,
    "convert": _convert,
    "quantize": _quantize,
    "dequantize": _dequantize,
}

_SCALES = [0.5, 0.75, 0.1, 1.0, 1.5, 2.0**-31, 3 * 2.0**-32, 1e-9, 1e-30, 2.0**23 + 1, 1e15, 1e30]
_AFFINE = [(0.5, 3), (0.1, 0), (1 / 255, 127), (7.0, 100), (1e-30, 1), (1e30, 5)]

PARAMETERS: dict[str, list[dict[str, Any]]] = {
    "q_shr": [
        {"shift": shift, "ties": ties} for shift in (0, 1, 4, 31, 32, 33, 200) for ties in TIES
    ],
    "q_scale": [{"scale": scale, "ties": ties} for scale in _SCALES for ties in TIES],
    "quantize": [{"scale": scale, "zero_point": zero} for scale, zero in _AFFINE],
    "dequantize": [{"scale": scale, "zero_point": zero} for scale, zero in _AFFINE],
}
