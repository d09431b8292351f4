"""ONNX Runtime's quantized ops. Most dequantize their inputs, work on floats and quantize again."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.core.dtypes import FLOAT32
from glbackend.core.layout import as_axis
from glbackend.onnx.operators import Flag, runtime_op
from glbackend.onnx.ops.fused import biased, embed_layer_norm
from glbackend.onnx.ops.quantized import (
    dequantize,
    dynamic_quantize,
    matmul_integer,
    quantize,
    requantized,
    single,
)
from glbackend.onnx.ops.windows import AutoPad, average_pool, global_average_pool, slides_of
from glbackend.onnx.values import Ints, cast

runtime_op("com.microsoft.QuantizeLinear")(quantize)
runtime_op("com.microsoft.DequantizeLinear")(dequantize)


@runtime_op("com.microsoft.MatMulIntegerToFloat")
def matmul_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    if a_zero is not None and a_zero.size != 1:
        raise ValueError(f"A must have one zero point, not {a_zero.shape}")
    sums = cast(matmul_integer(a, b, a_zero, b_zero), FLOAT32)
    scale = widen_half(single(a_scale)) * widen_half(single(b_scale))
    return cast(biased(sums * scale, bias), b_scale.dtype)


@runtime_op("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    levels, scale, zero = dynamic_quantize(a)
    return matmul_to_float(levels, b, scale, b_scale, zero, b_zero, bias)


@runtime_op("com.microsoft.QGemm")
def quantized_gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
) -> Tensor:
    """Multiply quantized matrices. The result is quantized by `scale`, or float32 without one."""
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"it takes matrices, not {a.shape} and {b.shape}")
    sums = biased(matmul_integer(a.T if transA else a, b.T if transB else b, a_zero, b_zero), c)
    factors = alpha * a_scale.reshape(()), single(b_scale)
    if scale is None:
        return cast(sums, FLOAT32) * (factors[0] * factors[1])
    return requantized(sums, *factors, scale, gl.zeros((), dtype=a.dtype) if zero is None else zero)


def _real(x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    return dequantize(x, scale.reshape(()), zero)


def _levels(y: Tensor, scale: Tensor, zero: Tensor | None, like: Tensor) -> Tensor:
    return quantize(y, scale.reshape(()), zero, output_dtype=like.dtype)


@runtime_op("com.microsoft.QEmbedLayerNormalization", most_outputs=2)
def quantized_embed_layer_norm(
    ids: Tensor, segment_ids: Tensor | None, *others: Tensor | None, epsilon: float = 1e-12
) -> list[Tensor]:
    """Dequantize, and embed. `others` is 3 tables, 2 vectors, the mask, 5 scales and 5 zeros."""
    stored, mask, scales, zeros = others[:5], others[5], others[6:11], others[11:]
    reals: list[Any] = [
        None if x is None or scale is None else _real(x, scale, zero)
        for x, scale, zero in zip(stored, scales, zeros, strict=True)
    ]
    reals.append(mask)
    return embed_layer_norm(ids, segment_ids, *reals, epsilon=epsilon)


def _register_binary(name: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @runtime_op(name)
    def apply(
        a: Tensor,
        a_scale: Tensor,
        a_zero: Tensor | None,
        b: Tensor,
        b_scale: Tensor,
        b_zero: Tensor | None,
        scale: Tensor,
        zero: Tensor | None = None,
    ) -> Tensor:
        y = function(_real(a, a_scale, a_zero), _real(b, b_scale, b_zero))
        return _levels(y, scale, zero, a)


_register_binary("com.microsoft.QLinearAdd", gl.add)
_register_binary("com.microsoft.QLinearMul", gl.multiply)


def _unary(name: str) -> Callable[[Callable[..., Tensor]], None]:
    """Register the quantized form of a function of one float tensor, and of its attributes."""

    def register(function: Callable[..., Tensor]) -> None:
        @runtime_op(name, attributes_of=function)
        def apply(
            x: Tensor,
            x_scale: Tensor,
            x_zero: Tensor | None,
            scale: Tensor,
            zero: Tensor | None = None,
            **attributes: Any,
        ) -> Tensor:
            return _levels(function(_real(x, x_scale, x_zero), **attributes), scale, zero, x)

    return register


@_unary("com.microsoft.QLinearSigmoid")
def _sigmoid(x: Tensor) -> Tensor:
    return gl.sigmoid(x)


@_unary("com.microsoft.QLinearLeakyRelu")
def _leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return gl.leaky_relu(x, alpha)


@_unary("com.microsoft.QLinearSoftmax")
def _softmax(x: Tensor, *, opset: int, axis: int = -1) -> Tensor:
    """Take the softmax along `axis`, or before opset 13 over all the axes from `axis` on."""
    if opset >= 13:
        return gl.nn.softmax(x, axis)
    first = as_axis(axis, x.ndim)
    return gl.nn.softmax(x.reshape(*x.shape[:first], prod(x.shape[first:])), -1).reshape(x.shape)


def _pooled(x: Tensor, channels_last: int, pool: Callable[[Tensor], Tensor]) -> Tensor:
    return gl.moveaxis(pool(gl.moveaxis(x, -1, 1)), 1, -1) if channels_last else pool(x)


@_unary("com.microsoft.QLinearGlobalAveragePool")
def _global_average_pool(x: Tensor, *, channels_last: Flag = 0) -> Tensor:
    return _pooled(x, channels_last, global_average_pool)


@_unary("com.microsoft.QLinearAveragePool")
def _average_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: Flag = 0,
    channels_last: Flag = 0,
    count_include_pad: Flag = 0,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    sizes = x.shape[1:-1] if channels_last else x.shape[2:]
    slides = slides_of(sizes, kernel_shape, strides, (), pads, auto_pad, ceil_mode)
    if count_include_pad and any(slide.margins[1] > slide.end_padding for slide in slides):
        # ONNX Runtime counts the part that hangs over in this op, but not in the float one.
        raise ValueError(
            "count_include_pad is ambiguous for a window that ceil_mode leaves hanging"
        )
    pool = partial(
        average_pool,
        auto_pad=auto_pad,
        kernel_shape=kernel_shape,
        count_include_pad=count_include_pad,
        ceil_mode=ceil_mode,
        pads=pads,
        strides=strides,
    )
    return _pooled(x, channels_last, pool)


@runtime_op("com.microsoft.QLinearConcat")
def quantized_concat(scale: Tensor, zero: Tensor, *triples: Tensor, axis: int) -> Tensor:
    """Requantize and join the parts, each of which is followed by its scale and zero point."""
    parts = zip(triples[::3], triples[1::3], triples[2::3], strict=True)
    return gl.concat([_levels(_real(*part), scale, zero, zero) for part in parts], axis=axis)


@runtime_op("com.microsoft.QLinearWhere")
def quantized_where(
    condition: Tensor,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    y: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    chosen = gl.where(condition, _real(x, x_scale, x_zero), _real(y, y_scale, y_zero))
    return _levels(chosen, scale, zero, zero)
