"""The ops that ONNX Runtime's optimizers put in the place of several standard ones."""

from typing import Any, Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.core.dtypes import FLOAT32, DType
from glbackend.core.layout import as_axis
from glbackend.onnx.operators import Flag, runtime_op
from glbackend.onnx.ops.activations import ActivationName, named_activation
from glbackend.onnx.ops.indexing import requiring
from glbackend.onnx.ops.normalization import layer_norm, rms_norm
from glbackend.onnx.ops.products import gemm
from glbackend.onnx.ops.windows import conv
from glbackend.onnx.values import Floats, cast


def biased(x: Tensor, *terms: Tensor | None) -> Tensor:
    """Add the terms that are given, in float32 at least."""
    total = widen_half(x)
    for term in terms:
        total = total if term is None else total + gl.broadcast_to(term, x.shape)
    return total


@runtime_op("com.microsoft.Gelu")
def gelu(x: Tensor) -> Tensor:
    return gl.gelu(x)


@runtime_op("com.microsoft.BiasGelu")
def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return cast(gl.gelu(biased(x, bias)), x.dtype)


@runtime_op("com.microsoft.FastGelu")
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return cast(gl.gelu(biased(x, bias), "tanh"), x.dtype)


@runtime_op("com.microsoft.QuickGelu")
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return cast(widen_half(x) * gl.sigmoid(widen_half(x) * alpha), x.dtype)


@runtime_op("com.microsoft.SkipLayerNormalization", most_outputs=4)
def skip_layer_norm(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    outputs: int,
) -> list[Tensor]:
    total = biased(x, bias, skip)
    y, *statistics = layer_norm(total, scale, shift, epsilon=epsilon, outputs=outputs)
    return [cast(y, x.dtype), *statistics, cast(total, x.dtype)]


@runtime_op("SimplifiedLayerNormalization", most_outputs=2)
def simplified_layer_norm(
    x: Tensor,
    scale: Tensor,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: DType = FLOAT32,
) -> list[Tensor]:
    y = rms_norm(x, scale, axis=axis, epsilon=epsilon, stash_type=stash_type)
    axes = tuple(range(as_axis(axis, x.ndim), x.ndim))
    power = gl.mean(gl.square(widen_half(x)), axis=axes, keepdims=True)
    return [y, cast(gl.rsqrt(power + epsilon), stash_type)]


@runtime_op("com.microsoft.SkipSimplifiedLayerNormalization", most_outputs=4)
def skip_simplified_layer_norm(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> list[Tensor]:
    total = biased(x, bias, skip)
    y, inverse = simplified_layer_norm(total, scale, epsilon=epsilon)
    return [cast(y, x.dtype), gl.zeros_like(inverse), inverse, cast(total, x.dtype)]


def _embedded(table: Tensor, ids: Tensor) -> Tensor:
    return requiring(widen_half(gl.take(table, ids, axis=0)), ids < 0, "an id is negative")


@runtime_op("com.microsoft.EmbedLayerNormalization", most_outputs=3)
def embed_layer_norm(
    ids: Tensor,
    segment_ids: Tensor | None,
    words: Tensor,
    places: Tensor,
    segments: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    place_ids: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: Flag = 1,
) -> list[Tensor]:
    """Add up the embeddings and normalize. Also give the mask's count of ones, and the sum."""
    if ids.ndim != 2 or (place_ids is None and ids.shape[1] > len(places)):
        raise ValueError(f"the ids must be (batch, at most {len(places)}), not {ids.shape}")
    if (segment_ids is None) != (segments is None):
        raise ValueError("it needs both the segments' ids and their table, or neither")
    total = biased(
        _embedded(words, ids),
        places[: ids.shape[1]] if place_ids is None else _embedded(places, place_ids),
        None if segments is None or segment_ids is None else _embedded(segments, segment_ids),
    )
    (y,) = layer_norm(total, scale, shift, epsilon=epsilon, outputs=1)
    lengths = gl.zeros(len(ids)) if mask is None else gl.sum(mask == 1, axis=1)
    return [cast(y, scale.dtype), cast(lengths, gl.int32), cast(total, scale.dtype)]


def _turned(x: Tensor, last_two: int, batch: int) -> Tensor:
    x = gl.moveaxis(x, 0, -2) if batch else x
    return widen_half(x.mT if last_two and x.ndim > 1 else x)


@runtime_op("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul")
def fused_matmul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
    transBatchA: Flag = 0,
    transBatchB: Flag = 0,
) -> Tensor:
    product = _turned(a, transA, transBatchA) @ _turned(b, transB, transBatchB)
    return cast(product if alpha == 1 else product * alpha, a.dtype)


@runtime_op("com.microsoft.FusedGemm")
def fused_gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: Literal[ActivationName, "Selu"] | None = None,
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
) -> Tensor:
    y = gemm(widen_half(a), b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    numbers = activation_alpha, activation_gamma if activation == "Selu" else activation_beta
    supplies = [iter(() if number is None else (number,)) for number in numbers]
    return cast(named_activation(activation, supplies)(y) if activation else y, a.dtype)


@runtime_op("com.microsoft.FusedConv", attributes_of=conv)
def fused_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    activation: Literal["Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid", "HardSwish"]
    | None = None,
    activation_params: Floats = (),
    **attributes: Any,
) -> Tensor:
    y = biased(conv(x, weight, bias, **attributes), residual)
    supplies = [iter(activation_params)] * 2
    return cast(named_activation(activation, supplies)(y) if activation else y, x.dtype)
