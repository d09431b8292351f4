"""Quantized ops. Sums of products are exact in int32, and weights are widened as they are read."""

from math import prod
from typing import Any

import glbackend as gl
from glbackend import Tensor
from glbackend.api.quantized import quantized_in
from glbackend.core.dtypes import FLOAT32, UINT8, DType
from glbackend.graph.bounds import bounds_of
from glbackend.graph.reductions import working_dtype
from glbackend.onnx.operators import Flag, Operator, from_body, op
from glbackend.onnx.ops.windows import conv
from glbackend.onnx.values import Ints, cast

from_body("Pack", dtypes=["output_type"])
from_body("Unpack")


def _unpack(packed: Tensor, *, shape: Ints, signed: bool) -> Tensor:
    """Unpack 4-bit integers. This fuses into its reader, so they stay packed in memory."""
    if shape and shape[-1] % 2 == 0:
        packed = packed.reshape(*shape[:-1], shape[-1] // 2)
    levels = gl.stack([packed & 15, packed >> 4], axis=-1).ravel()[: prod(shape)].reshape(shape)
    return cast(levels ^ 8, gl.int8) - 8 if signed else levels


UNPACK = Operator(_unpack)


def _granularity(
    scale: Tensor, zero: Tensor | None, axis: int, block_size: int
) -> tuple[Tensor, Any, int | None, int | None]:
    """Convert the scale, zero point, axis and block size to the form that `gl.quantize` takes."""
    zero_point = 0 if zero is None else single(zero)
    if scale.size == 1 and not block_size:
        return single(scale), zero_point, None, None
    return scale, zero_point, axis, block_size or None


def single(x: Tensor) -> Tensor:
    """View a tensor of one element as a scalar, and leave any other as it is."""
    return x.reshape(()) if x.size == 1 else x


@op("QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
    precision: DType | None = None,
    saturate: Flag = 1,
) -> Tensor:
    """Quantize. `saturate` applies only to 8-bit floats, which are refused."""
    dtype = output_dtype or (UINT8 if zero is None else zero.dtype)
    if dtype.kind not in "iu" or dtype.itemsize > 2:
        raise TypeError(f"it cannot quantize to {dtype}")
    precision = precision or (scale.dtype if scale.dtype.kind == "f" else FLOAT32)
    scale, zero_point, along, block = _granularity(scale, zero, axis, block_size)
    return quantized_in(precision, x, scale, zero_point, dtype, along, block)


@op("DequantizeLinear")
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
) -> Tensor:
    scale, zero_point, along, block = _granularity(scale, zero, axis, block_size)
    result = gl.dequantize(x, scale, zero_point, axis=along, block_size=block)
    return cast(result, output_dtype or scale.dtype)


@op("DynamicQuantizeLinear")
def dynamic_quantize(x: Tensor) -> list[Tensor]:
    low, high = (gl.min(x), gl.max(x)) if x.size else (gl.zeros(()), gl.zeros(()))
    low, high = gl.minimum(low, 0), gl.maximum(high, 0)
    scale = gl.where(high == low, 1, (high - low) / 255)
    zero = gl.convert(-low / scale, UINT8)
    return [quantized_in(working_dtype(x.dtype), x, scale, zero, UINT8, None, None), scale, zero]


def centred(x: Tensor, zero: Tensor | None, trailing: int) -> Tensor:
    """Subtract the zero point, in int32. A vector of them has `trailing` axes after its own."""
    if zero is None:
        return cast(x, gl.int32)
    zeros = gl.broadcast_to(cast(_along(zero, trailing), gl.int32), x.shape)
    return cast(x, gl.int32) if bounds_of(zero._node) == (0, 0) else cast(x, gl.int32) - zeros


def _along(values: Tensor, trailing: int) -> Tensor:
    values = single(values)
    return values.reshape(values.size, *[1] * trailing) if values.ndim == 1 else values


def requantized(sums: Tensor, a: Tensor, b: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """Quantize the sums of a product whose factors have the scales `a` and `b`."""
    multiplier = cast(a * b / single(scale), FLOAT32)
    return gl.convert(gl.round(cast(sums, FLOAT32) * multiplier) + single(zero), zero.dtype)


@op("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    """Multiply exactly. A float32 `b` comes from `widening.py`, which has checked its sums."""
    if a.dtype not in (gl.int8, gl.uint8):
        raise TypeError(f"it multiplies int8 or uint8, not {a.dtype}")
    if b.dtype == FLOAT32 and b_zero is None:
        zeros = 0 if a_zero is None else gl.broadcast_to(cast(_along(a_zero, 1), FLOAT32), a.shape)
        return cast((cast(a, FLOAT32) - zeros) @ b, gl.int32)
    return centred(a, a_zero, 1) @ centred(b, b_zero, 0)


@op("QLinearMatMul")
def quantized_matmul(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    sums = matmul_integer(a, b, a_zero, b_zero)
    return requantized(sums, _along(a_scale, 1), _along(b_scale, 0), scale, zero)


@op("ConvInteger", attributes_of=conv)
def conv_integer(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    filters = centred(weight, weight_zero, weight.ndim - 1)
    return conv(centred(x, x_zero, x.ndim - 2), filters, **attributes)


@op("QLinearConv", attributes_of=conv)
def quantized_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    weight_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    sums = conv_integer(x, weight, x_zero, weight_zero, **attributes)
    if bias is not None:
        sums = sums + _along(bias, x.ndim - 2)
    return requantized(sums, single(x_scale), _along(weight_scale, x.ndim - 2), scale, zero)
