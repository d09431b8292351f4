"""ONNX Runtime's multi-head attention ops."""

from math import inf
from typing import Any, Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.onnx.operators import Flag, runtime_op
from glbackend.onnx.ops.fused import biased
from glbackend.onnx.ops.fused_quantized import matmul_to_float
from glbackend.onnx.ops.shapes import split
from glbackend.onnx.values import Ints, as_tensor, cast


def by_head(x: Tensor, heads: int) -> Tensor:
    """View (batch, length, heads · features) as (batch, heads, length, features)."""
    if x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise ValueError(f"{x.shape} is not (batch, length, features of {heads} heads)")
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def _parts(x: Tensor, sizes: Ints) -> list[Tensor]:
    return [as_tensor(part) for part in split(x, sizes, axis=-1, outputs=3)]


def _is_kept(mask: Tensor, batch: int, length: int, keys: int) -> Tensor:
    """Read a mask of ones and zeros, or of each row's end, or of all ends and then all starts."""
    if mask.shape in ((batch,), (2 * batch,)):
        places, bounds = gl.arange(keys), mask[:, None, None, None]
        is_kept = places < bounds[:batch]
        return is_kept if len(mask) == batch else is_kept & (places >= bounds[batch:])
    if mask.shape in ((batch, keys), (batch, 1), (1, 1)):
        return mask[:, None, None] > 0
    if mask.shape == (batch, length, keys):
        return mask[:, None] > 0
    raise ValueError(f"a mask of shape {mask.shape} does not fit {batch} rows of {keys} keys")


def _attend(
    heads: list[Tensor],
    past: list[Tensor],
    mask: Tensor | None,
    added: Tensor | None,
    *,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: Flag = 0,
) -> list[Tensor]:
    """Compute the result, and all the keys and values. `heads` is the query, key and value."""
    query, *seen = heads
    if past:
        seen = [
            gl.concat([old, cast(x, old.dtype)], axis=2) for old, x in zip(past, seen, strict=True)
        ]
    (batch, count, length, _), keys = query.shape, seen[0].shape[2]
    added = None if added is None else widen_half(added)
    if mask is not None:
        penalty = gl.where(_is_kept(mask, batch, length, keys), 0.0, mask_filter_value)
        added = penalty if added is None else added + penalty
    is_causal = bool(unidirectional) and length > 1
    if is_causal and heads[1].shape[2] != length:
        raise ValueError(f"unidirectional needs as many new keys as its {length} queries")
    if is_causal and (past or added is not None):
        is_later = gl.arange(keys) > gl.arange(length)[:, None] + (keys - length)
        added, is_causal = gl.where(is_later, -inf, 0.0 if added is None else added), False
    key, value = map(widen_half, seen)
    y = gl.nn.scaled_dot_product_attention(
        widen_half(query), key, value, added, is_causal=is_causal, scale=scale or None
    )
    return [y.swapaxes(1, 2).reshape(batch, length, count * y.shape[3]), *seen]


@runtime_op("com.microsoft.MultiHeadAttention", most_outputs=3, attributes_of=_attend)
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    added: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *,
    num_heads: int,
    **attributes: Any,
) -> list[Tensor]:
    """Attend. A missing key or value is packed in the input before it, on its axis 3."""
    given = [x for x in (query, key, value) if x is not None]
    if len(given) < 3:
        packed = given.pop()
        count = 3 - len(given)
        if packed.ndim != 5 or packed.shape[2:4] != (num_heads, count):
            raise ValueError(f"{packed.shape} is not (batch, length, {num_heads}, {count}, size)")
        given += [packed[:, :, :, at].reshape(*packed.shape[:2], -1) for at in range(count)]
    # A key and a value that are already split by head have had their bias.
    heads = [x if at and x.ndim == 4 else by_head(x, num_heads) for at, x in enumerate(given)]
    if bias is not None:
        terms = _parts(bias[None, None], tuple(num_heads * x.shape[3] for x in heads))
        heads = [
            x if source.ndim == 4 else biased(x, by_head(term, num_heads))
            for x, source, term in zip(heads, given, terms, strict=True)
        ]
    past = [x for x in (past_key, past_value) if x is not None]
    return [cast(x, query.dtype) for x in _attend(heads, past, mask, added, **attributes)]


def _attend_to_self(
    projected: Tensor,
    mask: Tensor | None,
    past: Tensor | None,
    added: Tensor | None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Ints = (),
    outputs: int,
    **attributes: Any,
) -> list[Tensor]:
    sizes = qkv_hidden_sizes or (projected.shape[-1] // 3,) * 3
    heads = [by_head(x, num_heads) for x in _parts(projected, sizes)]
    y, *seen = _attend(heads, [] if past is None else list(past), mask, added, **attributes)
    return [y, gl.stack(seen)] if outputs > 1 else [y]


@runtime_op("com.microsoft.Attention", most_outputs=2, attributes_of=_attend)
def attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    added: Tensor | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Ints = (),
    do_rotary: Literal[0] = 0,
    past_present_share_buffer: Literal[0] = 0,
    outputs: int,
    **attributes: Any,
) -> list[Tensor]:
    projected = biased(widen_half(x) @ widen_half(weight), bias)
    attributes |= {"num_heads": num_heads, "qkv_hidden_sizes": qkv_hidden_sizes, "outputs": outputs}
    return [cast(y, x.dtype) for y in _attend_to_self(projected, mask, past, added, **attributes)]


@runtime_op("com.microsoft.QAttention", most_outputs=2, attributes_of=_attend)
def quantized_attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
    *,
    num_heads: int,
    outputs: int,
    **attributes: Any,
) -> list[Tensor]:
    projected = matmul_to_float(x, weight, x_scale, weight_scale, x_zero, weight_zero, bias)
    attributes |= {"num_heads": num_heads, "outputs": outputs}
    return [cast(y, bias.dtype) for y in _attend_to_self(projected, mask, past, None, **attributes)]
