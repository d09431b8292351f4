"""Functions for quantized and fixed-point numbers."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glbackend.api.creation import asarray
from glbackend.api.data_types import astype
from glbackend.api.elementwise import isfinite, isnan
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
from glbackend.graph import build, checks
from glbackend.graph.movement import with_axis
from glbackend.graph.reductions import working_dtype
from glbackend.ops import fixed_point, quantization


def convert(x: Tensor, /, dtype: DTypeLike) -> Tensor:
    """Convert x to `dtype`. To an integer dtype, round ties to even, saturate, and map NaN to 0.

    It saturates between integer dtypes too. To any other dtype it does what `astype` does.

    Raises:
        TypeError: x is complex and `dtype` is an integer or a real float.
    """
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
    """Compute (q - zero_point) · scale as float32, which undoes `quantize`.

    The subtraction is exact. `scale`, `zero_point`, `axis` and `block_size` are as in `quantize`,
    and a bad one raises as it does there.
    """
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
    """Look up `table[x]` for each element of x. The result has the table's dtype.

    Args:
        x: uint8 indices.
        table: a tensor, array or list of 256 entries.

    Raises:
        TypeError: x is not uint8.
        ValueError: the table's shape is not (256,).
    """
    backend = backend_of([x, table])
    x, entries = asarray(x, device=backend), asarray(table, device=backend)
    if x.dtype != UINT8:
        raise UnsupportedError(f"lut takes uint8, not {x.dtype}")
    if entries.shape != (256,):
        raise ValueError(f"lut needs a table of shape (256,), not {entries.shape}")
    return entries._new(build.gather(entries._node, build.cast(x._node, INT32)))


def q_scale(x: Tensor, /, scale: float, ties: str = "even") -> Tensor:
    """Compute x · scale exactly, round it once to the nearest integer, and wrap it to int32.

    Args:
        scale: a positive number, which is taken as a float32.
        ties: how exact halves round, as in `q_shr`.

    Raises:
        ValueError: `scale` is not a positive normal float32, or `ties` is unknown.
    """
    return apply(fixed_point.Q_SCALE, x, scale=scale, ties=ties)


def q_shr(x: Tensor, /, shift: int, ties: str = "even") -> Tensor:
    """Compute x / 2^shift, rounded to the nearest integer.

    Args:
        shift: an integer from 0 up.
        ties: how exact halves round: "zero", "away", "minus_inf", "plus_inf", "even" or "odd".

    Raises:
        ValueError: `shift` is negative, or `ties` is unknown.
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
    """Compute round(x / scale) + zero_point, saturated to `dtype`. NaN gives `zero_point`.

    Ties round to even, as in ONNX's QuantizeLinear.

    Args:
        scale: a positive number. With `axis`, it may be a vector along that axis. With
            `block_size` too, it may have x's shape, but with one element per block along `axis`.
            A tensor is checked on its device, and raises when the result is read.
        zero_point: an integer that `dtype` holds, or integers in one of those shapes.
        dtype: int8 or uint8.
        axis: the axis along which the scales and zero points vary.
        block_size: how many neighbours along `axis` share them. The last block may be short.

    Raises:
        TypeError: `dtype` is another one, or a tensor of zero points does not have it.
            With `axis` or an array of scales, also if x is not a float.
        ValueError: a scale is not positive, a zero point is out of range, or a shape is wrong.
    """
    x, dtype = as_tensor(x), as_dtype(dtype)
    if _is_plain(scale, zero_point, axis, block_size):
        if dtype in quantization.QUANTIZE.takes_dtype:
            quantization.check_zero_point(zero_point, dtype)
        return apply(quantization.QUANTIZE, x, scale=scale, zero_point=zero_point, dtype=dtype)
    if x.dtype not in FLOATS or dtype not in quantization.QUANTIZE.takes_dtype:
        raise UnsupportedError(f"quantize takes floats to int8 or uint8, not {x.dtype} to {dtype}")
    levels = quantized_in(working_dtype(x.dtype), x, scale, zero_point, dtype, axis, block_size)
    if not isinstance(scale, Tensor) or not scale.size:
        return levels
    # Saturation would turn the infinities and NaNs of a bad scale into ordinary levels.
    is_bad = ~((scale > 0) & isfinite(scale))
    rule = checks.Requirement("scale must be positive and finite")
    return levels._new(checks.checked(levels._node, rule, is_bad._node))


def quantized_in(
    precision: DType,
    x: Tensor,
    scale: Any,
    zero_point: Any,
    dtype: DType,
    axis: int | None,
    block_size: int | None,
) -> Tensor:
    """Quantize to 8 or 16 bits, and do the division in the float dtype `precision`."""
    values, scales, zeros = _aligned(x, scale, zero_point, dtype, axis, block_size)
    steps = in_dtype(values, precision) / in_dtype(scales, precision)
    steps = in_dtype(steps, working_dtype(precision))
    if zeros is not None:
        steps = where(isnan(steps), 0, steps.round()) + zeros
    return reshape(convert(steps, dtype), x.shape)


def _is_plain(scale: Any, zero_point: Any, axis: int | None, block_size: int | None) -> bool:
    """Tell whether one scale and one zero point, both Python numbers, serve the whole tensor."""
    has_array = any(isinstance(x, Tensor | np.ndarray | list | tuple) for x in (scale, zero_point))
    return not has_array and axis is None and block_size is None


def _aligned(
    x: Tensor, scale: Any, zero_point: Any, dtype: DType, axis: int | None, block_size: int | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Check scales and zero points, and shape them and x to broadcast. A zero point 0 is None."""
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
    """Multiply two fixed-point fractions, with rounding and saturation.

    That is ⌊(x1 · x2 + 2^(d-1)) / 2^d⌋ on the exact product, where d is 31, 15 and 7 for int32,
    int16 and int8, and 8 for uint8.
    """
    return apply(fixed_point.RMULH, x1, x2)
