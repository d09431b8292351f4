"""The ops behind random draws. They are not in `OPS`, so users cannot name them.

A generating op takes an element's index, and then five scalars: the key's two words, the draw's two
and a part. Each part is an independent word for every element.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOAT64, INT32, UINT32, UINT64, Array, DType
from glbackend.ops.philox import philox_blocks
from glbackend.ops.record import NanRule, Op

_WORD_SCALE = 2.0**-32
_WORD_MASK = np.uint64(0xFFFFFFFF)


def _at_indices(make: Callable[..., Array], index: Any, *scalars: Any) -> Array:
    """Generate the values at `index`. `make` returns a row of four values per block."""
    *stream, part = map(int, scalars)
    if isinstance(index, int):
        return make(np.array([index >> 2]), part, stream)[0, index & 3]
    flat = np.ravel(index)
    least, greatest = int(flat[0]), int(flat[-1])
    is_run = greatest - least + 1 == flat.size and (flat[1:] > flat[:-1]).all()
    if not is_run:
        least, greatest = int(flat.min()), int(flat.max())
    first, end = least >> 2, (greatest >> 2) + 1
    if end - first > flat.size:
        values = make(flat >> 2, part, stream)[np.arange(flat.size), flat & 3]
        return values.reshape(np.shape(index))
    run = make(np.arange(first, end), part, stream).reshape(-1)
    if is_run:
        return run[least & 3 :][: flat.size].reshape(np.shape(index))
    return run.take(index - 4 * first)


def _normal_blocks(dtype: DType, blocks: Array, part: int, stream: list[int]) -> Array:
    """Make normal values by Box-Muller. For float64, the next part's words give the low bits."""
    words = philox_blocks(blocks, part, stream).reshape(-1, 2)
    # The angle is signed, which keeps it within half a turn of zero.
    share, angle = words[:, 0].astype(dtype), words[:, 1].view(INT32).astype(dtype)
    if dtype == FLOAT64:
        low = philox_blocks(blocks, part + 1, stream).reshape(-1, 2)
        share += (low[:, 0] + 0.5) * _WORD_SCALE
        angle += low[:, 1] * _WORD_SCALE
    else:
        share += 0.5
    share *= _WORD_SCALE
    angle *= 2 * np.pi * _WORD_SCALE
    radius = np.log(np.minimum(share, 1 - np.finfo(dtype).epsneg, out=share), out=share)
    radius *= -2
    np.sqrt(radius, out=radius)
    values = np.empty(words.shape, dtype)
    np.multiply(radius, np.cos(angle), values[:, 0])
    np.multiply(radius, np.sin(angle), values[:, 1])
    return values.reshape(-1, 4)


def _up_to(most: Any, *words: Any) -> Array:
    """Compute floor((most + 1) · f), where `words` are the base 2^32 digits of the fraction f."""
    most = np.asarray(most, UINT64)
    count, high = (most & _WORD_MASK) + np.uint64(1), most >> np.uint64(32)
    if len(words) == 2:
        return (words[0] * count + (words[1] * count >> 32)) >> 32
    w0, w1, w2 = words[0], words[1], words[2] * (high != 0)
    lower = w1 * count + (w2 * count >> 32)
    upper = w0 * count + (lower >> 32)
    carry = (w2 * high + (lower & _WORD_MASK)) >> 32
    carry = (w1 * high + (upper & _WORD_MASK) + carry) >> 32
    return w0 * high + (upper >> 32) + carry


def _generating(name: str, make: Callable[..., Array], cost: int) -> Op:
    op = Op(name, partial(_at_indices, make), frozenset({INT32}), nan=NanRule.OWN, cost=cost)
    return replace(op, loop_kinds="fu", of_texel=replace(op, name=f"{name}_of_texel"))


RANDOM_WORD = _generating("random_word", philox_blocks, 40)
RANDOM_NORMAL = {
    FLOAT32: _generating("random_normal", partial(_normal_blocks, FLOAT32), 70),
    FLOAT64: _generating("random_double_normal", partial(_normal_blocks, FLOAT64), 190),
}
# Makes an integer from 0 to x out of two random words, or out of three if x is a uint64.
RANDOM_UP_TO = Op("random_up_to", _up_to, frozenset({UINT32, UINT64}), nan=NanRule.OWN, cost=15)
