"""References for comparisons, selections, bitwise ops and casts."""

import math

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.qualification.references.exact import (
    OfNumbers,
    Reference,
    per_element,
    wrapped,
)


def _is_nan(value: float) -> bool:
    return value != value


def _propagating(choose: OfNumbers) -> Reference:
    return per_element(lambda *values: math.nan if any(map(_is_nan, values)) else choose(*values))


def _skipping(choose: OfNumbers) -> Reference:
    return per_element(lambda a, b: b if _is_nan(a) else a if _is_nan(b) else choose(a, b))


def _on_bits(function: OfNumbers) -> Reference:
    """Make a reference from `function(width, *values)`, wrapped to the inputs' dtype."""

    def reference(*inputs: Array) -> Array:
        width = 8 * inputs[0].itemsize
        return wrapped(lambda *values: function(width, *values), inputs[0].dtype)(*inputs)

    return reference


def _x86_truncation(value: float, dtype: DType) -> int:
    if dtype == np.uint64 and value >= 2**63:
        return int(value) if value < 2**64 else 0
    limit = 2**63 if dtype.itemsize == 8 or dtype == np.uint32 else 2**31
    return int(value) if abs(value) < limit else -limit


def _astype(x: Array, dtype: DType) -> Array:
    if dtype.kind in "iu" and x.dtype.kind == "f":
        return wrapped(lambda value: _x86_truncation(value, dtype), dtype)(x)
    return wrapped(int, dtype)(x) if dtype.kind in "iu" else x.astype(dtype)


def _nextafter(x: Array, towards: Array) -> Array:
    patterns = np.abs(x).view(f"i{x.itemsize}")
    is_outwards = (x == 0) | ((towards > x) == (x > 0))
    size = np.where(is_outwards, patterns + 1, patterns - 1).view(x.dtype)
    stepped = np.where(x == towards, towards, np.copysign(size, np.where(x == 0, towards, x)))
    return np.where(np.isnan(x) | np.isnan(towards), np.nan, stepped)


REFERENCES: dict[str, Reference] = {
    "minimum": _propagating(min),
    "maximum": _propagating(max),
    "fmin": _skipping(min),
    "fmax": _skipping(max),
    "clip": _propagating(lambda x, low, high: min(max(x, low), high)),
    "bitwise_left_shift": _on_bits(lambda width, x, n: x << n if 0 <= n < width else 0),
    "bitwise_right_shift": _on_bits(lambda width, x, n: x >> (n if 0 <= n < width else width)),
    "count_leading_zeros": _on_bits(lambda width, x: width - (x % 2**width).bit_length()),
    "popcount": _on_bits(lambda width, x: (x % 2**width).bit_count()),
    "astype": _astype,
    "nextafter": _nextafter,
}
