"""ONNX Runtime's ops for language models: rotary positions, and attention over a cache."""

from math import inf
from typing import Any, Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.graph.bounds import bounds_of
from glbackend.nn.attention import attention
from glbackend.onnx.operators import Flag, runtime_op
from glbackend.onnx.ops.indexing import requiring
from glbackend.onnx.ops.multi_head_attention import by_head
from glbackend.onnx.values import cast


def _rotated(x: Tensor, angles: list[Tensor], interleaved: int) -> Tensor:
    """Rotate pairs of the first features of (batch, heads, length, features).

    The cosines and the sines are (batch or 1, length, pairs).
    """
    cos, sin = angles
    pairs = cos.shape[-1]
    if 2 * pairs > x.shape[-1] or cos.shape != sin.shape:
        raise ValueError(f"its cosines and sines do not fit heads of {x.shape[-1]} features")
    axis = -1 if interleaved else -2
    sides = (pairs, 2) if interleaved else (2, pairs)
    split = widen_half(x)[..., : 2 * pairs].reshape(*x.shape[:-1], *sides)
    cos, sin = (gl.expand_dims(widen_half(table)[:, None], axis=axis) for table in (cos, sin))
    is_first = gl.arange(2).reshape(2, *[1] * (-1 - axis)) == 0
    turned = split * cos + gl.flip(split, axis=axis) * gl.where(is_first, -sin, sin)
    turned = cast(turned.reshape(*x.shape[:-1], 2 * pairs), x.dtype)
    return turned if 2 * pairs == x.shape[-1] else gl.concat([turned, x[..., 2 * pairs :]], axis=-1)


def angles_at(cos: Tensor, sin: Tensor, positions: Tensor) -> list[Tensor]:
    """Look up each position's row of both tables. A negative position is out of range."""
    if bounds_of(positions._node)[0] < 0:  # which `take` would count from the end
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
    """Rotate by position. A single position is the first. `scale` is unused, as in ONNX Runtime."""
    heads = x if x.ndim == 4 else by_head(x, num_heads or x.shape[-1] // (2 * cos.shape[1]))
    batch, _, length, size = heads.shape
    if positions.size == 1 and positions.ndim < 2:
        positions = positions.reshape(1, 1) + gl.arange(length)
    elif positions.shape != (batch, length):
        raise ValueError(f"its positions must be (1,) or {(batch, length)}, not {positions.shape}")
    pairs = (rotary_embedding_dim or size) // 2
    if cos.shape[1] != pairs:  # ONNX Runtime takes wider ones, but then reads across their rows
        raise ValueError(f"its tables must have {pairs} columns, not {cos.shape[1]}")
    y = _rotated(heads, angles_at(cos, sin, positions), interleaved)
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
    query, *seen = map(widen_half, heads)
    key, value = (gl.repeat(x, query.shape[1] // x.shape[1], axis=1) for x in seen)
    scores = query @ key.mT * scale
    scores = (softcap * gl.tanh(scores / softcap) if softcap else scores) + added
    if sinks is not None:
        column = gl.broadcast_to(widen_half(sinks).reshape(-1, 1, 1), (*scores.shape[:3], 1))
        scores = gl.concat([scores, column], axis=-1)
    # A query in the padding may have no key in its window. Its NaN would reach the next layer.
    sees_none = gl.all(added == -inf, axis=-1, keepdims=True)
    return gl.where(sees_none, 0, gl.nn.softmax(scores)[..., : key.shape[2]] @ value)


def rotated_heads(
    given: list[Tensor | None],
    angles: list[Tensor],
    *,
    num_heads: int,
    kv_num_heads: int,
    rotary_interleaved: Flag = 0,
    **_: Any,
) -> tuple[Tensor, Tensor]:
    """Split a query, a key and a value into the query's heads, and those of the other two.

    The query may have all three packed in it.
    """
    parts = [x for x in given if x is not None]
    heads = by_head(
        gl.concat(parts, axis=-1) if parts[1:] else parts[0], num_heads + 2 * kv_num_heads
    )
    if parts[1:] and [x.shape[-1] for x in parts[1:]] != [kv_num_heads * heads.shape[3]] * 2:
        raise ValueError(f"shapes {[x.shape for x in parts]} do not fit its numbers of heads")
    query, seen = heads[:, :num_heads], heads[:, num_heads:]
    if not angles:
        return query, seen
    is_key = gl.arange(2 * kv_num_heads)[:, None, None] < kv_num_heads
    seen = gl.where(is_key, _rotated(seen, angles, rotary_interleaved), seen)
    return _rotated(query, angles, rotary_interleaved), seen


def attend_from(
    start: Tensor,
    heads: list[Tensor],
    added: Tensor | None,
    sinks: Tensor | None,
    *,
    causal: Literal[1] = 1,
    local_window_size: int = -1,
    qk_output: Literal[0] = 0,
    scale: float = 0.0,
    sliding_window_cache: Literal[0] = 0,
    smooth_softmax: Literal[-1, 0, 1] = 0,
    softcap: float = 0.0,
    **_: Any,
) -> Tensor:
    """Attend with queries whose first is at `start`. Later keys than the last may hold anything."""
    query, key, value = heads
    (batch, num_heads, count, size), capacity = query.shape, key.shape[2]
    scale, start = scale or size**-0.5, start.reshape(-1, 1)
    if added is not None:
        added = widen_half(gl.nn.pad(added, (0, capacity - added.shape[-1])))
    if sinks is None and smooth_softmax == 1:
        sinks = gl.zeros(num_heads)
    back = (start + gl.arange(count))[:, None, :, None] - gl.arange(capacity)
    if 0 < local_window_size < capacity:
        added = gl.where(back < local_window_size, 0.0 if added is None else added, -inf)
    if softcap or sinks is not None:
        added = gl.where(back >= 0, 0.0 if added is None else added, -inf)
        seen = [gl.where(back[:, :, -1, :, None] >= 0, x, 0) for x in (key, value)]
        y = _with_stored_scores([query, *seen], added, scale, softcap, sinks)
    else:
        y = attention(query, key, value, added, True, scale, True, start + count)
    return cast(y, query.dtype).swapaxes(1, 2).reshape(batch, count, num_heads * size)


@runtime_op(
    "com.microsoft.GroupQueryAttention",
    most_outputs=3,
    attributes_of=attend_from,
    refuses={"a `local_window_size` of 0": lambda given: given.get("local_window_size") == 0},
)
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
    do_rotary: Flag = 0,
    rotary_interleaved: Flag = 0,
    **attributes: Any,
) -> list[Tensor]:
    """Attend over the past and the new tokens. `last_positions` says where each row's keys end."""
    batch, count, _ = query.shape
    room = 0 if past_key is None else past_key.shape[2]
    capacity, ends = max(total_length, room), last_positions.reshape(batch) + 1
    if count == total_length:  # a first prompt, whose rows may end in padding
        start, faults = gl.zeros(batch, dtype=gl.int32), (ends < 1) | (ends > count)
        is_real = gl.arange(count) < ends[:, None, None, None]
        added = gl.where(is_real, 0.0 if added is None else added, -inf)
        positions = None if positions is None else positions.ravel()[:1] + gl.arange(count)[None]
    else:
        start = ends - count
        faults = (start < 0) | (start > room) | (ends > total_length)
    start = requiring(start, faults, "seqlens_k does not fit the past and the query", ValueError)
    angles = []
    if do_rotary:
        if cos is None or sin is None:
            raise ValueError("do_rotary needs the cosines and the sines")
        places = start[:, None] + gl.arange(count) if positions is None else positions
        angles = angles_at(cos, sin, places)
    query, new = rotated_heads(
        [query, key, value],
        angles,
        num_heads=num_heads,
        kv_num_heads=kv_num_heads,
        rotary_interleaved=rotary_interleaved,
    )
    key = _appended(past_key, new[:, :kv_num_heads], start, capacity)
    value = _appended(past_value, new[:, kv_num_heads:], start, capacity)
    return [attend_from(start, [query, key, value], added, sinks, **attributes), key, value]
