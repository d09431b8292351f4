"""ONNX Runtime's ops for language models: rotary positions, and attention over a cache."""

from math import inf
from typing import Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.nn.attention import attention
from glbackend.onnx.operators import Flag, runtime_op
from glbackend.onnx.ops.fused_attention import by_head
from glbackend.onnx.ops.indexing import requiring
from glbackend.onnx.values import cast, widened


def _rotated(x: Tensor, cos: Tensor, sin: Tensor, interleaved: int) -> Tensor:
    """Turn pairs of the first features of (batch, heads, length, features).

    `cos` and `sin` are (batch or 1, length, pairs).
    """
    pairs = cos.shape[-1]
    if 2 * pairs > x.shape[-1] or cos.shape != sin.shape:
        raise ValueError(f"its cosines and sines do not fit heads of {x.shape[-1]} features")
    axis = -1 if interleaved else -2
    sides = (pairs, 2) if interleaved else (2, pairs)
    split = widened(x)[..., : 2 * pairs].reshape(*x.shape[:-1], *sides)
    cos, sin = (gl.expand_dims(widened(table)[:, None], axis=axis) for table in (cos, sin))
    is_first = gl.arange(2).reshape(2, *[1] * (-1 - axis)) == 0
    turned = split * cos + gl.flip(split, axis=axis) * gl.where(is_first, -sin, sin)
    turned = cast(turned.reshape(*x.shape[:-1], 2 * pairs), x.dtype)
    return turned if 2 * pairs == x.shape[-1] else gl.concat([turned, x[..., 2 * pairs :]], axis=-1)


def _angles(cos: Tensor, sin: Tensor, positions: Tensor) -> list[Tensor]:
    # `take` would count a negative position from the end.
    positions = gl.where(positions < 0, len(cos), positions)
    return [gl.take(table, positions, axis=0) for table in (cos, sin)]


@runtime_op("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: Flag = 0,
    is_packed_batching: Flag = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    """One number for `positions` is the first of them. ONNX Runtime ignores `scale` too."""
    heads = x if x.ndim == 4 else by_head(x, num_heads or x.shape[-1] // (2 * cos.shape[1]))
    batch, _, length, size = heads.shape
    if positions.size == 1 and positions.ndim < 2:
        positions = positions.reshape(1, 1) + gl.arange(length)
    elif positions.shape != (batch, length):
        raise ValueError(f"its positions must be (1,) or {(batch, length)}, not {positions.shape}")
    pairs = (rotary_embedding_dim or size) // 2
    if cos.shape[1] not in (pairs, size // 2):
        raise ValueError(f"its tables must have {pairs} columns, not {cos.shape[1]}")
    angles = [table[..., :pairs] for table in _angles(cos, sin, positions)]
    y = _rotated(heads, *angles, interleaved)
    return y if x.ndim == 4 else y.swapaxes(1, 2).reshape(x.shape)


def _appended(past: Tensor | None, new: Tensor, start: Tensor, capacity: int) -> Tensor:
    """Lay out `start` rows of `past`, then `new`, and then zeros."""
    batch, heads, count, size = new.shape
    rows = gl.arange(capacity)[:, None] - start[:, None, None, None]
    if count > 1:
        places = gl.broadcast_to(gl.clip(rows, 0, count - 1), (batch, heads, capacity, size))
        new = gl.take_along_axis(new, places, axis=2)
    result = gl.where(rows < count, new, 0)
    if past is None or not past.shape[2]:
        return result
    if (*past.shape[:2], *past.shape[3:]) != (batch, heads, size):
        raise ValueError(f"its past must be ({batch}, {heads}, length, {size}), not {past.shape}")
    return gl.where(rows < 0, gl.nn.pad(past, (0, 0, 0, capacity - past.shape[2])), result)


def _with_stored_scores(
    heads: list[Tensor],
    added: Tensor,
    scale: float,
    softcap: float,
    sinks: Tensor | None,
) -> Tensor:
    """Attend by plain products. A head's sink is one more score, with no value."""
    query, *seen = map(widened, heads)
    key, value = (gl.repeat(x, query.shape[1] // x.shape[1], axis=1) for x in seen)
    scores = query @ key.mT * scale
    scores = (softcap * gl.tanh(scores / softcap) if softcap else scores) + added
    if sinks is not None:
        column = gl.broadcast_to(widened(sinks).reshape(-1, 1, 1), (*scores.shape[:3], 1))
        scores = gl.concat([scores, column], axis=-1)
    return gl.nn.softmax(scores)[..., : key.shape[2]] @ value


@runtime_op("com.microsoft.GroupQueryAttention", most_outputs=3)
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_length: int,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    positions: Tensor | None = None,
    added: Tensor | None = None,
    sinks: Tensor | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: Literal[1] = 1,
    do_rotary: Flag = 0,
    local_window_size: int = -1,
    qk_output: Literal[0] = 0,
    rotary_interleaved: Flag = 0,
    scale: float = 0.0,
    sliding_window_cache: Literal[0] = 0,
    smooth_softmax: Literal[-1, 0, 1] = 0,
    softcap: float = 0.0,
) -> list[Tensor]:
    """The past may be longer than its content, which ends where `last_positions` says.

    With no `key` and `value`, their heads follow the query's.
    """
    if key is None or value is None:
        packed = by_head(query, num_heads + 2 * kv_num_heads)
        query, key = packed[:, :num_heads], packed[:, num_heads:-kv_num_heads]
        value = packed[:, -kv_num_heads:]
    else:
        query = by_head(query, num_heads)
        key, value = by_head(key, kv_num_heads), by_head(value, kv_num_heads)
    batch, _, count, size = query.shape
    room = 0 if past_key is None else past_key.shape[2]
    capacity, ends = max(total_length, room), last_positions.reshape(batch) + 1
    if count == total_length:  # a first prompt, whose rows may end in padding
        start, faults = gl.zeros(batch, dtype=gl.int32), (ends < 1) | (ends > count)
    else:
        start = ends - count
        faults = (start < 0) | (start > room) | (ends > total_length)
    start = requiring(start, faults, "seqlens_k does not fit the past and the query", ValueError)
    places = start[:, None] + gl.arange(count)
    if do_rotary:
        if cos is None or sin is None:
            raise ValueError("do_rotary needs the cosines and the sines")
        if positions is not None and count == total_length:
            positions = positions.ravel()[:1] + places
        angles = _angles(cos, sin, places if positions is None else positions)
        query, key = (_rotated(x, *angles, rotary_interleaved) for x in (query, key))
    key, value = (_appended(*x, start, capacity) for x in ((past_key, key), (past_value, value)))

    scale, keys = scale or size**-0.5, gl.arange(capacity)
    if added is not None:
        added = widened(gl.nn.pad(added, (0, capacity - added.shape[-1])))
    if sinks is None and smooth_softmax == 1:
        sinks = gl.zeros(num_heads)
    back = places[:, None, :, None] - keys
    if count == total_length:
        added = gl.where(keys < ends[:, None, None, None], 0.0 if added is None else added, -inf)
    if 0 < local_window_size < capacity:
        added = gl.where(back < local_window_size, 0.0 if added is None else added, -inf)
    if softcap or sinks is not None:
        added = gl.where(back >= 0, 0.0 if added is None else added, -inf)
        y = _with_stored_scores([query, key, value], added, scale, softcap, sinks)
    else:
        y = attention(query, key, value, added, True, scale, True, start[:, None] + count)
    return [cast(y, query.dtype).swapaxes(1, 2).reshape(batch, count, -1), key, value]
