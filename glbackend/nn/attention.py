"""Scaled dot-product attention: checks its arguments, and records it as one operation."""

from dataclasses import replace
from math import inf, nan
from typing import Any

from glbackend.api import statistical
from glbackend.api.data_types import finfo
from glbackend.api.elementwise import clip, exp, maximum
from glbackend.api.linear_algebra import as_factors
from glbackend.api.manipulation import broadcast_to, concat, repeat, reshape
from glbackend.api.ranges import arange
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensors
from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32
from glbackend.core.layout import Shape, broadcast_shapes, round_up
from glbackend.graph import bounds, build, checks
from glbackend.graph.checks import Requirement
from glbackend.graph.nodes import Call
from glbackend.kernels.attention import (
    FEATURE_MULTIPLE,
    MAX_FEATURES,
    STATISTICS_WIDTH,
    Attention,
    Role,
)
from glbackend.nn.arguments import in_working_dtype

_NAME = "scaled_dot_product_attention"


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    key_length: Tensor | int | None = None,
) -> Tensor:
    """Compute softmax(query @ key.mT · scale + mask) @ value, as PyTorch's function does.

    The scores are not stored, so memory grows with the length and not with its square. A query that
    may see no key gives zeros.

    Args:
        query: (..., heads, queries, features).
        key: (..., heads, keys, features).
        value: (..., heads, keys, value features).
        attn_mask: broadcasts to (..., heads, queries, keys). A bool mask is True where a query
            may see a key. A float mask is added to the scores.
        dropout_p: must be 0.
        is_causal: let query i see only keys 0 to i.
        scale: by default 1 / √features.
        enable_gqa: let several query heads share one head of `key` and `value`.
        key_length: an integer, or a tensor of them that broadcasts to (..., heads). Keys from
            there on are skipped, whatever they hold. With `is_causal`, the queries then stand at
            the last positions before it. PyTorch does not have this argument.

    Raises:
        ValueError: the shapes do not fit, `dropout_p` is not 0, `key_length` is out of range, or
            both `attn_mask` and `is_causal` are given without `key_length`.
        TypeError: the mask is neither bool nor float, or `key_length` is not an integer.
    """
    if dropout_p:
        raise ValueError(f"{_NAME}: dropout_p must be 0, since the weights are never stored")
    if is_causal and attn_mask is not None and key_length is None:
        raise ValueError(f"{_NAME}: give attn_mask or is_causal, not both")
    query, key, value = as_factors(_NAME, query, key, value)
    if key_length is not None and key.ndim > 1:
        key_length = _checked_length(key, key_length)
    return attention(query, key, value, attn_mask, is_causal, scale, enable_gqa, key_length)


def _checked_length(key: Tensor, key_length: Any) -> Tensor | int:
    keys = key.shape[-2]
    message = f"{_NAME}: key_length must be from 0 to {keys}"
    if type(key_length) is int:
        if not 0 <= key_length <= keys:
            raise ValueError(f"{message}, not {key_length}")
        return key_length
    length = key.device.asarray(key_length)
    if length.dtype.kind not in "iu":
        raise TypeError(f"{_NAME}: key_length must hold integers, not {length.dtype}")
    least, most = bounds.bounds_of(length._node)
    if not length.size or 0 <= least <= most <= keys:
        return length
    faults = (length < 0) | (length > keys)
    return record(key.device, checks.checked(length._node, Requirement(message), faults._node))


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    key_length: Tensor | int | None = None,
    nan_if_hidden: bool = False,
) -> Tensor:
    """Compute attention for tensors of one dtype, with no launch to check `key_length`.

    With `nan_if_hidden`, a query that may see no key gives NaN, as a plain softmax does.
    """
    query, dtype = in_working_dtype(_NAME, query)
    if key.dtype != FLOAT16:  # which is read as it is
        key, value = in_dtype(key, query.dtype), in_dtype(value, query.dtype)
    shapes = [x.shape for x in (query, key, value)]
    if min(map(len, shapes)) < (3 if enable_gqa else 2):
        raise ValueError(f"{_NAME}: shapes {shapes} have too few axes")
    if query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise ValueError(f"{_NAME}: shapes {shapes} differ in their features or their keys")
    heads = query.shape[-3:-2]
    groups = _groups(heads[0], key, value) if enable_gqa else 1
    if enable_gqa:
        key, value = (_with_heads(x, heads[0] // groups) for x in (key, value))
    batches = [(*x.shape[:-3], *heads) if enable_gqa else x.shape[:-2] for x in (query, key, value)]
    scores = (*broadcast_shapes(*batches[:2]), query.shape[-2], key.shape[-2])
    shape = (*broadcast_shapes(*batches), query.shape[-2], value.shape[-1])
    factor = max(query.shape[-1], 1) ** -0.5 if scale is None else scale
    operands: dict[Role, Tensor] = {
        "own": in_dtype(query * factor, query.dtype),
        "other": key,
        "values": value,
        "reach": _reach(query, scores, key_length, bool(is_causal)),
    }
    if attn_mask is not None:
        operands["mask"] = _mask(query, scores, attn_mask)
    if 0 in shape or 0 in scores:
        return record(query.device, build.constant(0, dtype, shape))
    for role, x in operands.items():
        x = reshape(x, (1,) * (len(shape) - x.ndim) + x.shape)
        operands[role] = _in_groups(x, heads[0], groups) if groups > 1 else x
    is_causal = bool(is_causal) and query.shape[-2] > 1
    result = _padded_attention(operands, Attention((), is_causal, nan_if_hidden=nan_if_hidden))
    return in_dtype(reshape(result, shape), dtype)


def _groups(heads: int, key: Tensor, value: Tensor) -> int:
    """Count the query heads that share both a key's head and a value's."""
    shared = [key.shape[-3], value.shape[-3]]
    for count in shared:
        if not count or heads % count:
            raise ValueError(f"{_NAME}: {heads} query heads cannot share {count} heads evenly")
    return 1 if max(shared) % min(shared) else max(heads // max(shared), 1)


def _with_heads(x: Tensor, heads: int) -> Tensor:
    return x if x.shape[-3] in (1, heads) else repeat(x, heads // x.shape[-3], axis=-3)


def _in_groups(x: Tensor, heads: int, groups: int) -> Tensor:
    """Split the axis of heads in two, so that a key's head broadcasts to its query heads."""
    count = x.shape[-3]
    split = (heads // groups, groups) if count == heads else (count, 1)
    return reshape(x, (*x.shape[:-3], *split, *x.shape[-2:]))


def _mask(query: Tensor, scores: Shape, attn_mask: Any) -> Tensor:
    _, mask = as_tensors([query, attn_mask])
    if mask.dtype.kind not in "bf":
        raise TypeError(f"{_NAME}: attn_mask must be bool or float, not {mask.dtype}")
    broadcast_to(mask, scores)  # which raises if it does not fit
    if mask.dtype == FLOAT64 and query.dtype != FLOAT64:  # a finite number must hide no key
        mask = where(mask == -inf, mask, maximum(mask, finfo(query).min))
    return mask if mask.dtype == BOOL else in_dtype(mask, query.dtype)


def _reach(query: Tensor, scores: Shape, key_length: Any, is_causal: bool) -> Tensor:
    """Count the keys that the first query sees."""
    *batch, queries, keys = scores
    if key_length is None:
        key_length = queries if is_causal else keys
    if type(key_length) is int:
        return record(query.device, build.constant(key_length - (queries - 1) * is_causal, INT32))
    length = key_length
    broadcast_to(length, tuple(batch))
    if length.dtype.itemsize < INT32.itemsize:
        length = in_dtype(length, INT32)
    length = in_dtype(clip(length, 0, keys + queries), INT32)
    return reshape(length - (queries - 1) if is_causal else length, (*length.shape, 1, 1))


def _padded_attention(operands: dict[Role, Tensor], like: Attention) -> Tensor:
    """Pad the features to the multiple that the kernel needs, attend, and crop the result."""
    query, width = operands["own"], operands["values"].shape[-1]
    for role in ("own", "other", "values"):
        x = operands[role]
        if spare := round_up(max(x.shape[-1], 1), FEATURE_MULTIPLE) - x.shape[-1]:
            zeros = build.constant(0, x.dtype, (*x.shape[:-1], spare))
            operands[role] = concat([x, record(x.device, zeros)], axis=-1)
    # Single queries that share their keys are one matrix, which reads those keys once.
    shared = [operands[role].shape[-3:-2] for role in ("other", "values", "reach")]
    if query.shape[-2] == 1 and shared == [(1,)] * 3:
        for role, x in operands.items():
            if role in ("own", "mask"):
                operands[role] = reshape(x, (*x.shape[:-3], 1, x.shape[-3], x.shape[-1]))
    return attend(operands, like)[..., :width]


def attend(operands: dict[Role, Tensor], like: Attention) -> Tensor:
    """Record an attention operation on these operands, with the options of `like`."""
    own, values = operands["own"], operands.get("values")
    operation = replace(like, roles=tuple(operands))
    width = STATISTICS_WIDTH if values is None else values.shape[-1]
    if max(own.shape[-1], width) > MAX_FEATURES:
        return with_stored_scores(operation, *operands.values())
    batch = broadcast_shapes(*[x.shape[:-2] for x in operands.values()])
    dtype = FLOAT64 if own.dtype == FLOAT64 else FLOAT32
    nodes = tuple(x._node for x in operands.values())
    return record(own.device, Call(operation, (*batch, own.shape[-2], width), dtype, nodes))


def with_stored_scores(operation: Attention, *tensors: Tensor) -> Tensor:
    """Compute `operation` with ordinary products, which store the scores."""
    given = {
        role: in_dtype(x, FLOAT32) if x.dtype == FLOAT16 else x
        for role, x in zip(operation.roles, tensors, strict=True)
    }
    owns, others = (arange(given[x].shape[-2], device=given[x].device) for x in ("own", "other"))
    keys, queries = (owns[:, None], others) if operation.by_key else (others, owns[:, None])
    is_open = keys < (given["reach"] + queries if operation.is_causal else given["reach"])
    # Keys that no query sees may hold NaN, which a weight of 0 would not hide.
    last = given["reach"] + (queries.size - 1) * operation.is_causal
    of_keys = ("own", "own_slope") if operation.by_key else ("other", "other_slope", "values")
    for role in given.keys() & of_keys:
        given[role] = where(reshape(keys, (-1, 1)) < last, given[role], 0)
    scores = given["own"] @ given["other"].mT
    if (mask := given.get("mask")) is not None:
        is_open = is_open & (mask if mask.dtype == BOOL else mask != -inf)
        scores = scores if mask.dtype == BOOL else scores + mask
    scores = where(is_open, scores, -inf)
    sees_any = statistical.max(is_open, axis=-1, keepdims=True)
    if (peak := given.get("peak")) is None:
        peak = where(sees_any, statistical.max(scores, axis=-1, keepdims=True), finfo(scores).min)
    weights = exp(scores - peak)
    if "own_slope" in given:
        weights = weights * (given["own_slope"] @ given["other_slope"].mT - given["baseline"])
    if "peak" in given:
        return weights @ given["values"]
    total = statistical.sum(weights, axis=-1, keepdims=True)
    if "values" not in given:
        return concat([peak, total] * (STATISTICS_WIDTH // 2), axis=-1)
    result = weights @ given["values"] / where(sees_any, total, 1)
    return where(sees_any, result, nan if operation.nan_if_hidden else 0)
