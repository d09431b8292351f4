"""Functions for quantized and fixed-point numbers."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glbackend.api.creation import asarray
from glbackend.api.data_types import astype
from glbackend.api.elementwise import isnan
from glbackend.api.manipulation import expand_dims, repeat, reshape
from glbackend.api.searching import where
from glbackend.array.arguments import apply, as_tensor, backend_of
from glbackend.array.operands import in_32_bits
from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import (
    BOOL,
    FLOAT32,
    FLOATS,
    INT32,
    INT64,
    INTEGERS,
    UINT8,
    DType,
    as_dtype,
)
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Shape, along, as_axis
from glbackend.graph import build
from glbackend.graph.movement import with_axis
from glbackend.graph.reductions import working_dtype
from glbackend.ops import fixed_point, quantization


def convert(x: Tensor, /, dtype: DTypeLike) -> Tensor:
    """`x` in `dtype`. To an integer dtype it rounds ties to even, saturates and maps NaN to 0."""
    x = as_tensor(x)
    if x.dtype == BOOL or as_dtype(dtype) not in INTEGERS:
        return astype(x, dtype)
    return apply(quantization.CONVERT, x, dtype=dtype)


def dequantize(
    q: Tensor,
    /,
    scale: float | Tensor,
    zero_point: int | Tensor,
    *,
    axis: int | None = None,
    block_size: int | None = None,
) -> Tensor:
    """(q - zero_point) · scale, as float32. `axis` and `block_size` are as for `quantize`."""
    q = as_tensor(q)
    q = q._new(in_32_bits(q, "dequantize"))
    if _is_plain(scale, zero_point, axis, block_size):
        if q.dtype in quantization.DEQUANTIZE.dtypes:
            quantization.check_zero_point(zero_point, q.dtype)
        return apply(quantization.DEQUANTIZE, q, scale=scale, zero_point=zero_point)
    if q.dtype not in quantization.DEQUANTIZE.dtypes:
        raise UnsupportedError(
            f"dequantize takes integers of 8 or 16 bits, or int32, not {q.dtype}"
        )
    levels, scales, zeros = _aligned(q, scale, zero_point, q.dtype, axis, block_size)
    exact = INT64 if q.dtype == INT32 else FLOAT32
    if zeros is not None:
        levels = in_dtype(levels, exact) - in_dtype(zeros, exact)
    return reshape(in_dtype(levels, FLOAT32) * in_dtype(scales, FLOAT32), q.shape)


def lut(x: Tensor, /, table: Any) -> Tensor:
    """`table[x]`, for uint8 `x` and a table of 256 entries, in the table's dtype."""
    backend = backend_of([x, table])
    x, entries = asarray(x, device=backend), asarray(table, device=backend)
    if x.dtype != UINT8:
        raise UnsupportedError(f"lut takes uint8, not {x.dtype}")
    if entries.shape != (256,):
        raise ValueError(f"lut needs a table of shape (256,), not {entries.shape}")
    return entries._new(build.gather(entries._node, build.cast(x._node, INT32)))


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


def quantize(
    x: Tensor,
    /,
    scale: float | Tensor,
    zero_point: int | Tensor,
    dtype: DTypeLike,
    *,
    axis: int | None = None,
    block_size: int | None = None,
) -> Tensor:
    """x / scale, rounded ties to even, plus `zero_point`, saturated to int8 or uint8.

    NaN gives `zero_point`. With `axis`, `scale` and `zero_point` may be vectors along it. With
    `block_size` too, they have `x`'s shape but one element for each block along `axis`.
    """
    x, dtype = as_tensor(x), as_dtype(dtype)
    if _is_plain(scale, zero_point, axis, block_size):
        if dtype in quantization.QUANTIZE.takes_dtype:
            quantization.check_zero_point(zero_point, dtype)
        return apply(quantization.QUANTIZE, x, scale=scale, zero_point=zero_point, dtype=dtype)
    if x.dtype not in FLOATS or dtype not in quantization.QUANTIZE.takes_dtype:
        raise UnsupportedError(f"quantize takes floats to int8 or uint8, not {x.dtype} to {dtype}")
    return quantized_in(working_dtype(x.dtype), x, scale, zero_point, dtype, axis, block_size)


def quantized_in(
    precision: DType,
    x: Tensor,
    scale: Any,
    zero_point: Any,
    dtype: DType,
    axis: int | None,
    block_size: int | None,
) -> Tensor:
    """`quantize` to 8 or 16 bits, with the division done in the float dtype `precision`."""
    values, scales, zeros = _aligned(x, scale, zero_point, dtype, axis, block_size)
    steps = in_dtype(values, precision) / in_dtype(scales, precision)
    steps = in_dtype(steps, working_dtype(precision))
    if zeros is not None:
        steps = where(isnan(steps), 0, steps.round()) + zeros
    return reshape(convert(steps, dtype), x.shape)


def _is_plain(scale: Any, zero_point: Any, axis: int | None, block_size: int | None) -> bool:
    """Whether two numbers serve the whole tensor."""
    has_array = any(isinstance(x, Tensor | np.ndarray | list | tuple) for x in (scale, zero_point))
    return not has_array and axis is None and block_size is None


def _aligned(
    x: Tensor, scale: Any, zero_point: Any, dtype: DType, axis: int | None, block_size: int | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`x`, its scales and its zero points, shaped to broadcast. A zero point of 0 is None."""
    backend = backend_of([x, scale, zero_point])
    if not isinstance(scale, Tensor):
        for number in _extremes(scale):
            fixed_point.positive_scale(number)
        scale = backend.asarray(scale, FLOAT32)
    if not isinstance(zero_point, Tensor):
        for number in _extremes(zero_point):
            quantization.check_zero_point(number, dtype)
        zero_point = (
            backend.asarray(zero_point, dtype) if np.ndim(zero_point) or zero_point else None
        )
    elif zero_point._weak and dtype == INT32:
        zero_point = zero_point._new(in_32_bits(zero_point, "dequantize"))
    elif zero_point.dtype != dtype:
        raise TypeError(f"a tensor of zero points must be {dtype}, not {zero_point.dtype}")
    if block_size is not None and (axis is None or operator.index(block_size) < 1):
        raise ValueError(
            f"block_size must be at least 1 and have an axis, not {block_size} and {axis}"
        )
    expected: Shape = ()
    if axis is not None:
        axis = as_axis(axis, x.ndim)
        length = x.shape[axis]
        expected = with_axis(x.shape, axis, -(-length // block_size)) if block_size else (length,)

    def spread(name: str, values: Tensor) -> Tensor:
        if values.shape not in ((), expected):
            raise ValueError(
                f"{name} must have shape {expected} for {x.shape} with axis={axis} and "
                f"block_size={block_size}, not {values.shape}"
            )
        if axis is None or not values.ndim:
            return values
        if not block_size:
            return reshape(values, (length, *[1] * (x.ndim - 1 - axis)))
        if length % block_size:
            return repeat(values, block_size, axis=axis)[along(axis, slice(length))]
        return expand_dims(values, axis + 1)

    scales = spread("scale", scale)
    zeros = None if zero_point is None else spread("zero_point", zero_point)
    if axis is not None and block_size and not length % block_size:
        x = reshape(x, with_axis(x.shape, axis, length // block_size, block_size))
    return x, scales, zeros


def _extremes(numbers: Any) -> list[Any]:
    array = np.asarray(numbers)
    return [array.min(), array.max()] if array.size else []


def rmulh(x1: Tensor | int, x2: Tensor | int, /) -> Tensor:
    """⌊(x1 · x2 + 2^(d-1)) / 2^d⌋ on the exact product, saturated.

    d is 31, 15 and 7 for int32, int16 and int8, and 8 for uint8.
    """
    return apply(fixed_point.RMULH, x1, x2)
