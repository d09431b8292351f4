"""Philox4x32-10 on NumPy, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).

A counter is `(block, part, draw's low word, draw's high word)`, and `stream` is the key's two words
and then the draw's.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.dtypes import UINT32, UINT64, Array

_ROUNDS = 10
_FIRST_MULTIPLIER, _SECOND_MULTIPLIER = 0xD2511F53, 0xCD9E8D57
_FIRST_KEY_STEP, _SECOND_KEY_STEP = 0x9E3779B9, 0xBB67AE85
_WORD = 0xFFFFFFFF
_FEW = 12  # up to this many blocks, Python's integers are faster than NumPy's calls
_AT_ONCE = 1 << 14  # blocks per batch, so that their words stay in cache
_CACHE_LINE = 8  # words of 64 bits

_MULTIPLIERS = [np.array(x, UINT64) for x in (_FIRST_MULTIPLIER, _SECOND_MULTIPLIER)]
_KEY_STEPS = np.outer(np.arange(_ROUNDS), [_FIRST_KEY_STEP, _SECOND_KEY_STEP]).astype(UINT64)
_WORD_MASK = np.array(_WORD, UINT64)


class _Row(NamedTuple):
    """One word of many blocks, each held in 64 bits.

    `low` has each low half at the place where `high` has the high one, which saves a shift.
    """

    whole: Array
    low: Array
    high: Array


def philox_blocks(blocks: Array, part: int, stream: Sequence[int]) -> Array:
    """Generate a row of four random uint32 words for each block number in `blocks`."""
    if len(blocks) <= _FEW:
        return np.array([_one_block(block, part, *stream) for block in blocks.tolist()], UINT32)
    words = np.empty((len(blocks), 4), UINT32)
    keys = np.array(stream[:2], UINT64) + _KEY_STEPS
    for first in range(0, len(blocks), _AT_ONCE):
        rows = slice(first, first + _AT_ONCE)
        _fill(words[rows], (blocks[rows], part, *stream[2:]), keys)
    return words


def _fill(words: Array, counter: tuple[Any, ...], keys: Array) -> None:
    """Run the ten rounds in place. Only `a` and `c`, which are multiplied, keep a zero top."""
    a, b, c, d = rows = _rows(len(words))
    for row, value in zip(rows, counter, strict=True):
        row.whole[:] = value
    for key in keys:
        for (factor, _, high), (other, low, _), at in ((a, d, 0), (c, b, 1)):
            factor *= _MULTIPLIERS[at]
            low ^= high
            other ^= key[1 - at, ...]
            other &= _WORD_MASK
        a, b, c, d = b, c, d, a
    words[:, 0], words[:, 1], words[:, 2], words[:, 3] = a.whole, b.whole, c.whole, d.whole


def _rows(length: int) -> list[_Row]:
    """Make four rows that start on cache lines, where vector instructions are quickest."""
    stride = length + -length % _CACHE_LINE
    memory = np.empty(4 * stride + _CACHE_LINE, UINT64)
    start = -memory.ctypes.data // 8 % _CACHE_LINE
    wholes = memory[start : start + 4 * stride].reshape(4, stride)[:, :length]
    halves = wholes.view(UINT32)
    return list(map(_Row, wholes, halves[:, :-1], halves[:, 1:]))


def _one_block(a: int, b: int, first_key: int, second_key: int, c: int, d: int) -> tuple[int, ...]:
    """Run the ten rounds for a single block, on Python's integers."""
    for _ in range(_ROUNDS):
        first, second = a * _FIRST_MULTIPLIER, c * _SECOND_MULTIPLIER
        a, c = (second >> 32 ^ b ^ first_key) & _WORD, (first >> 32 ^ d ^ second_key) & _WORD
        b, d = second, first
        first_key, second_key = first_key + _FIRST_KEY_STEP, second_key + _SECOND_KEY_STEP
    return a, b & _WORD, c, d & _WORD
