"""Attention, as an op and as the nodes that exporters write for it."""

from collections.abc import Sequence
from math import inf, isfinite

import numpy as np
from onnx import TensorProto

import glbackend as gl
from glbackend import Tensor
from glbackend.core.layout import Shape
from glbackend.nn.attention import attention
from glbackend.onnx.operators import Operator, from_body
from glbackend.onnx.steps import OnnxStep
from glbackend.onnx.values import Value, as_tensor

_MAX_FUSED_FEATURES = 128  # with more, the products' own kernels are faster


def _in_one_kernel(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    outputs: int,
    is_causal: int = 0,
    scale: float | None = None,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    softcap: float = 0,
    softmax_precision: int = TensorProto.FLOAT,
    qk_matmul_output_mode: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> list[Tensor] | None:
    """Run an Attention node, unless it needs its scores or is not well formed."""
    has_window = (left_window_size, right_window_size) != (-1, -1)
    if outputs > 3 or softcap or has_window or softmax_precision != TensorProto.FLOAT:
        return None
    rank, has_past = query.ndim, past_key is not None
    if {key.ndim, value.ndim} != {rank} or rank != (3 if q_num_heads and kv_num_heads else 4):
        return None
    if value.dtype != query.dtype or has_past != (past_value is not None):
        return None
    if rank == 3:
        counts = zip((query, key, value), (q_num_heads, kv_num_heads, kv_num_heads), strict=True)
        query, key, value = (
            gl.permute_dims(x.reshape(*x.shape[:2], count, x.shape[2] // count), (0, 2, 1, 3))
            for x, count in counts
        )
    length: Tensor | int | None = None if lengths is None else lengths.reshape(-1, 1)
    if past_key is not None and past_value is not None:
        if lengths is not None:
            return None
        key, value = gl.concat([past_key, key], axis=2), gl.concat([past_value, value], axis=2)
        length = past_key.shape[2] + query.shape[2] if is_causal else None
    keys = key.shape[2]
    if mask is not None and mask.ndim and 1 < mask.shape[-1] < keys and mask.dtype.kind in "bf":
        hidden = False if mask.dtype == gl.bool else -inf
        mask = gl.nn.pad(mask, (0, keys - mask.shape[-1]), value=hidden)
    if mask is not None and not (
        mask.dtype.kind in "bf" and mask.shape[-1:] == (keys,) and _fits(mask, query, key)
    ):
        return None
    result = attention(query, key, value, mask, bool(is_causal), scale, True, length)
    if rank == 3:
        batch, heads, queries, width = result.shape
        result = gl.permute_dims(result, (0, 2, 1, 3)).reshape(batch, queries, heads * width)
    return [result, key, value][:outputs]


from_body(
    "Attention",
    dtypes=["softmax_precision"],
    shortcut=_in_one_kernel,
    is_causal=(0, 1),
    qk_matmul_output_mode=(0, 1, 2, 3),
)


def _fits(mask: Value, query: Value, key: Value) -> bool:
    """Tell whether `mask` broadcasts to a score for each query and key."""
    scores: Shape = (*query.shape[:-1], key.shape[-2])
    sizes = zip(mask.shape[::-1], scores[::-1], strict=False)
    return mask.ndim <= len(scores) and all(size in (1, whole) for size, whole in sizes)


def fuse_attention_steps(steps: Sequence[OnnxStep]) -> OnnxStep:
    """Make one step of a MatMul, any Muls and Divs, at most one Add, a Softmax and a MatMul.

    Each reads the one before it. They run as they are if their values turn out not to suit.
    """
    inner = {step.outputs[0] for step in steps}
    names = [name for step in steps for name in step.inputs if name not in inner]

    def run(*inputs: Value) -> Value:
        if (result := _attend(steps, *inputs)) is not None:
            return result
        values = dict(zip(names, inputs, strict=True))
        for step in steps:
            values |= step.run(values)
        return values[steps[-1].outputs[0]]

    return OnnxStep(
        steps[-1].label, Operator(run), names, steps[-1].outputs, kind="MatMulSoftmaxMatMul"
    )


def _attend(steps: Sequence[OnnxStep], *inputs: Value) -> Tensor | None:
    """Run the fused steps as one attention kernel, or return None if their values do not suit."""
    query, turned_key, *operands, value = inputs
    rank = query.ndim
    if any(x.dtype != gl.float32 for x in inputs) or not 2 <= turned_key.ndim == value.ndim == rank:
        return None
    key = as_tensor(turned_key).mT
    if (
        steps[-2].attributes["axis"] not in (-1, rank - 1)
        or (query.shape[-1], key.shape[-2]) != (key.shape[-1], value.shape[-2])
        or max(query.shape[-1], value.shape[-1]) > _MAX_FUSED_FEATURES
    ):
        return None
    scale, mask = 1.0, None
    for step, x in zip(steps[1:-2], operands, strict=True):
        if step.kind == "Add" and _fits(x, query, key):
            mask = as_tensor(x)
        elif step.kind != "Add" and _is_plain_factor(x, rank):
            scale = scale * x.item() if step.kind == "Mul" else scale / x.item()
        else:
            return None
    return attention(as_tensor(query), key, as_tensor(value), mask, scale=scale, nan_if_hidden=True)


def _is_plain_factor(x: Value, rank: int) -> bool:
    is_known = isinstance(x, np.ndarray) and x.size == 1 and x.ndim <= rank
    return is_known and isfinite(x.item()) and x.item() != 0
