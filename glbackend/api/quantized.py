"""Functions for quantized and fixed-point numbers."""

from typing import Any

from numpy.typing import DTypeLike

from glbackend.api.creation import asarray
from glbackend.api.data_types import astype
from glbackend.array.arguments import apply, as_tensor, backend_of
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INT32, INTEGERS, UINT8, as_dtype
from glbackend.core.errors import UnsupportedError
from glbackend.graph import build
from glbackend.ops import fixed_point, quantization


def convert(x: Tensor, /, dtype: DTypeLike) -> Tensor:
    """`x` in `dtype`. To an integer dtype it rounds ties to even, saturates and maps NaN to 0."""
    x = as_tensor(x)
    if x.dtype == BOOL or as_dtype(dtype) not in INTEGERS:
        return astype(x, dtype)
    return apply(quantization.CONVERT, x, dtype=dtype)


def dequantize(q: Tensor, /, scale: float, zero_point: int) -> Tensor:
    """(q - zero_point) · scale, as float32."""
    q = as_tensor(q)
    if q.dtype in quantization.DEQUANTIZE.dtypes:
        quantization.check_zero_point(zero_point, q.dtype)
    return apply(quantization.DEQUANTIZE, q, scale=scale, zero_point=zero_point)


def lut(x: Tensor, /, table: Any) -> Tensor:
    """`table[x]`, for uint8 `x` and a table of 256 entries, in the table's dtype."""
    backend = backend_of([x, table])
    x, entries = asarray(x, device=backend), asarray(table, device=backend)
    if x.dtype != UINT8:
        raise UnsupportedError(f"lut takes uint8, not {x.dtype}")
    if entries.shape != (256,):
        raise ValueError(f"lut needs a table of shape (256,), not {entries.shape}")
    return record(backend, build.gather(entries._node, build.cast(x._node, INT32)))


def q_scale(x: Tensor, /, scale: float, ties: str = "even") -> Tensor:
    """The exact product of int32 `x` and a positive float32 `scale`, rounded once, and wrapped.

    It rounds to nearest; `ties` is as for `q_shr`.
    """
    return apply(fixed_point.Q_SCALE, x, scale=scale, ties=ties)


def q_shr(x: Tensor, /, shift: int, ties: str = "even") -> Tensor:
    """int32 `x` / 2^shift, rounded to nearest.

    `ties` decides exact halves only: "zero", "away", "minus_inf", "plus_inf", "even" or "odd".
    """
    return apply(fixed_point.Q_SHR, x, shift=shift, ties=ties)


def quantize(x: Tensor, /, scale: float, zero_point: int, dtype: DTypeLike) -> Tensor:
    """x / scale, rounded ties to even, plus `zero_point`, saturated to int8 or uint8.

    NaN gives `zero_point`.
    """
    if as_dtype(dtype) in quantization.QUANTIZE.takes_dtype:
        quantization.check_zero_point(zero_point, as_dtype(dtype))
    return apply(quantization.QUANTIZE, x, scale=scale, zero_point=zero_point, dtype=dtype)


def rmulh(x1: Tensor | int, x2: Tensor | int, /) -> Tensor:
    """⌊(x1 · x2 + 2^(d-1)) / 2^d⌋ on the exact product, saturated.

    d is 31, 15 and 7 for int32, int16 and int8, and 8 for uint8.
    """
    return apply(fixed_point.RMULH, x1, x2)
