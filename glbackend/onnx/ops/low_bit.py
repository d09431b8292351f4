"""ONNX Runtime's ops on weights of 2, 4 or 8 bits, which have a scale for each block."""

from functools import partial
from math import prod
from typing import Any, Literal, TypeAlias

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.core.layout import Shape, as_axis
from glbackend.onnx.operators import Operator, runtime_op
from glbackend.onnx.ops.fused import biased
from glbackend.onnx.values import cast

MATMUL = "com.microsoft.MatMulNBits"
Bits: TypeAlias = Literal[2, 4, 8]


def _unpacked(packed: Tensor, bits: int) -> Tensor:
    """Spread each byte's levels along the last axis, the lowest bits first."""
    if bits == 8:
        return packed
    if bits == 4:  # products know this form, and fetch each texel once
        levels = gl.stack([packed & 15, packed >> 4], axis=-1)
    else:
        levels = packed[..., None] >> gl.arange(0, 8, 2, dtype=gl.uint8) & 3
    return levels.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


def _shaped(x: Tensor, shape: Shape, name: str) -> Tensor:
    if x.size != prod(shape):
        raise ValueError(f"its {name} must have shape {shape}, not {x.shape}")
    return x.reshape(shape)


def dequantized(
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: Literal[16, 32, 64, 128, 256, 512],
    bits: Bits = 4,
    accuracy_level: int = 0,
    weight_prepacked: Literal[0] = 0,
) -> Tensor:
    """Dequantize the (N, K) weights. `accuracy_level` permits rounding the input; we never do."""
    if packed.dtype != gl.uint8:
        raise TypeError(f"its weights must be uint8, not {packed.dtype}")
    blocks = -(-K // block_size)
    packed = _shaped(packed, (N, blocks, block_size * bits // 8), "weights")
    levels = cast(_unpacked(packed, bits), gl.float32)
    if zeros is not None and zeros.dtype == gl.uint8:
        zeros = _shaped(zeros, (N, -(-blocks * bits // 8)), "zero points")
        zeros = _unpacked(zeros, bits)[:, :blocks]
    centre = 1 << bits - 1 if zeros is None else _shaped(zeros, (N, blocks, 1), "zero points")
    weight = (levels - centre) * _shaped(scales, (N, blocks, 1), "scales")
    return weight.reshape(N, -1)[:, :K]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return cast(biased(widen_half(x) @ weight.T, bias), x.dtype)


@runtime_op(MATMUL, attributes_of=dequantized, refuses={"g_idx": lambda x: "g_idx" in x["inputs"]})
def matmul_low_bit(
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    g_idx: Tensor | None = None,
    bias: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    return linear(x, dequantized(packed, scales, zeros, **attributes), bias)


def _gather(
    are_levels: bool,
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    bits: Bits = 4,
    block_size: Literal[16, 32, 64, 128, 256, 512] = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    """Gather from a quantized table, and dequantize.

    With `are_levels` the table has one int4 or uint4 in each element. Otherwise it has bytes that
    are packed along its last axis.
    """
    picked, blocked = as_axis(gather_axis, table.ndim), as_axis(quantize_axis, table.ndim)
    if not are_levels and (table.dtype, picked, blocked) != (gl.uint8, 0, table.ndim - 1):
        raise ValueError("its table must be int4, uint4, or uint8 with blocks along its last axis")
    sizes = list(table.shape)
    length = sizes[blocked] * (1 if are_levels else 8 // bits)
    sizes[blocked] = blocks = -(-length // block_size)
    if scales.shape != tuple(sizes):
        raise ValueError(f"its scales must have shape {tuple(sizes)}, not {scales.shape}")
    levels = gl.take(table, indices, axis=picked)

    def for_each_level(values: Tensor) -> Tensor:
        if picked == blocked:
            return gl.take(values, indices % length // block_size, axis=picked)
        axis = blocked + (indices.ndim - 1) * (blocked > picked)
        repeated = gl.repeat(gl.take(values, indices, axis=picked), block_size, axis=axis)
        return repeated[(slice(None),) * axis + (slice(length),)]

    if not are_levels:
        levels = _unpacked(levels, bits)
        zeros = None if zeros is None else _unpacked(zeros, bits)[..., :blocks]
    centre = 0 if are_levels else 1 << bits - 1
    centred = cast(levels, gl.float32) - (centre if zeros is None else for_each_level(zeros))
    return cast(centred * for_each_level(scales), scales.dtype)


runtime_op("com.microsoft.GatherBlockQuantized")(partial(_gather, False))
GATHER_LEVELS = Operator(partial(_gather, True))
