"""Normalization, and the losses.

Statistics are taken in float32 at least, which is as accurate as any `stash_type` but float64.
"""

from collections.abc import Mapping
from math import prod
from typing import Any, Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.core.dtypes import FLOAT32, DType
from glbackend.core.layout import as_axis
from glbackend.nn.pooling import PoolAxis, reduce_windows
from glbackend.onnx.operators import Flag, from_body, op, runtime_op
from glbackend.onnx.values import Ints, cast
from glbackend.ops.arithmetic import ADD

from_body("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss", reduction=("none", "sum", "mean"))


def _stashed(x: Tensor, stash_type: DType) -> Tensor:
    return cast(x, gl.result_type(widen_half(x), stash_type))


def _trains_unasked(given: Mapping[str, Any]) -> bool:
    return given["outputs"] > 1 and not given.get("training_mode")


@op("BatchNormalization", refuses={"statistics as outputs but no training_mode": _trains_unasked})
def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    spatial: Flag = 1,
    training_mode: Flag = 0,
    outputs: int,
) -> list[Tensor]:
    vectors = [gl.reshape(vector, (vector.size,)) for vector in (mean, variance, scale, bias)]
    rows = x if spatial and x.ndim > 1 else x.reshape(len(x), prod(x.shape[1:]))
    results = []
    if training_mode:
        axes = (0, *range(2, x.ndim))
        vectors[:2] = gl.mean(widen_half(x), axis=axes), gl.var(widen_half(x), axis=axes)
        for kept, found in zip((mean, variance), vectors, strict=False):
            results.append(cast(kept * momentum + found * (1 - momentum), kept.dtype))
    centre, spread, weight, shift = vectors
    normalized = gl.nn.batch_norm(rows, centre, spread, weight, shift, eps=epsilon)
    return [normalized.reshape(x.shape), *results][:outputs]


@op("InstanceNormalization")
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return gl.nn.group_norm(x, x.shape[1], scale, bias, epsilon)


@op("GroupNormalization")
def group_norm_by_group(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int
) -> Tensor:
    scale, bias = (gl.repeat(vector, x.shape[1] // num_groups) for vector in (scale, bias))
    return gl.nn.group_norm(x, num_groups, scale, bias, epsilon)


@op("GroupNormalization", since=21)
def group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int, stash_type: DType
) -> Tensor:
    return cast(
        gl.nn.group_norm(_stashed(x, stash_type), num_groups, scale, bias, epsilon), x.dtype
    )


@runtime_op("LayerNormalization", most_outputs=3)  # in the opsets before ONNX had it
@op("LayerNormalization", since=17)
def layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: DType = FLOAT32,
    outputs: int,
) -> list[Tensor]:
    axis, wide = as_axis(axis, x.ndim), _stashed(x, stash_type)
    y = gl.nn.layer_norm(wide, x.shape[axis:], eps=epsilon) * gl.broadcast_to(scale, x.shape)
    results = [cast(y if bias is None else y + gl.broadcast_to(bias, x.shape), x.dtype)]
    if outputs > 1:
        axes = tuple(range(axis, x.ndim))
        results.append(cast(gl.mean(wide, axis=axes, keepdims=True), stash_type))
        results.append(cast(gl.rsqrt(gl.var(wide, axis=axes, keepdims=True) + epsilon), stash_type))
    return results


@op("RMSNormalization")
def rms_norm(
    x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: DType = FLOAT32
) -> Tensor:
    y = gl.nn.rms_norm(_stashed(x, stash_type), x.shape[as_axis(axis, x.ndim) :], eps=epsilon)
    return cast(y * gl.broadcast_to(scale, x.shape), scale.dtype)


@op("MeanVarianceNormalization")
def mean_variance_norm(x: Tensor, *, axes: Ints, epsilon: float = 1e-9) -> Tensor:
    wide = widen_half(x)
    centred = wide - gl.mean(wide, axis=axes or None, keepdims=True)
    return cast(centred / (gl.std(wide, axis=axes or None, keepdims=True) + epsilon), x.dtype)


@op("LpNormalization")
def lp_norm(x: Tensor, *, axis: int, p: Literal[1, 2]) -> Tensor:
    norm = gl.linalg.vector_norm(widen_half(x), axis=axis, keepdims=True, ord=p)
    return cast(gl.where(norm == 0, 0, x / norm), x.dtype)


@op("LRN")
def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    planes = widen_half(x).reshape(*x.shape[:2], prod(x.shape[2:]))
    channels = PoolAxis(x.shape[1], size, 1, (size - 1) // 2, size // 2, 1, False)
    places = PoolAxis(planes.shape[2], 1, 1, 0, 0, 1, False)
    totals = reduce_windows("LRN", ADD, gl.square(planes), [channels, places], 0, planes.dtype)
    return cast(planes / (bias + alpha / size * totals) ** beta, x.dtype).reshape(x.shape)
