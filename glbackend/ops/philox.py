"""Philox4x32-10 on NumPy, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).

A counter is `(block, part, draw's low word, draw's high word)`, and `stream` is the key's two words
and then the draw's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glbackend.core.dtypes import UINT32, UINT64, Array

_ROUNDS = 10
_FIRST_MULTIPLIER, _SECOND_MULTIPLIER = 0xD2511F53, 0xCD9E8D57
_FIRST_KEY_STEP, _SECOND_KEY_STEP = 0x9E3779B9, 0xBB67AE85
_WORD = 0xFFFFFFFF
_FEW = 12  # blocks, which Python's integers make sooner than NumPy's calls do
_AT_ONCE = 1 << 14  # blocks, whose words stay in cache

_MULTIPLIERS = np.array([[_FIRST_MULTIPLIER], [_SECOND_MULTIPLIER]], UINT64)
_KEY_STEPS = np.outer(np.arange(_ROUNDS), [_FIRST_KEY_STEP, _SECOND_KEY_STEP]).astype(UINT64)
_WORD_MASK = np.array(_WORD, UINT64)


def philox_blocks(blocks: Array, part: int, stream: Sequence[int]) -> Array:
    """A row of four uint32 words for each of the block numbers `blocks`."""
    if len(blocks) <= _FEW:
        return np.array([_one_block(block, part, *stream) for block in blocks.tolist()], UINT32)
    words = np.empty((len(blocks), 4), UINT32)
    keys = (np.array(stream[:2], UINT64) + _KEY_STEPS)[..., None]
    for first in range(0, len(blocks), _AT_ONCE):
        rows = slice(first, first + _AT_ONCE)
        _fill(words[rows], (blocks[rows], part, *stream[2:]), keys)
    return words


def _fill(words: Array, counter: tuple[Any, ...], keys: Array) -> None:
    """Run the rounds in place, on a counter `(a, b, c, d)` whose words are each held in 64 bits."""
    state = np.empty((2, 2, len(words)), UINT64)
    factors, others = state  # the rows `a` and `c`, and the rows `b` and `d`
    factors[0], others[0], factors[1], others[1] = counter
    factor_halves, other_halves = state.view(UINT32)
    for key in keys:
        factors *= _MULTIPLIERS
        factors, factor_halves = factors[::-1], factor_halves[::-1]
        # Read one half further on, each product's top half meets the other word, with no shift.
        low_halves = other_halves[:, :-1]
        low_halves ^= factor_halves[:, 1:]
        others ^= key
        others &= _WORD_MASK
        factors, factor_halves, others, other_halves = others, other_halves, factors, factor_halves
    words[:, 0], words[:, 2], words[:, 1], words[:, 3] = *factors, *others


def _one_block(a: int, b: int, first_key: int, second_key: int, c: int, d: int) -> tuple[int, ...]:
    for _ in range(_ROUNDS):
        first, second = a * _FIRST_MULTIPLIER, c * _SECOND_MULTIPLIER
        a, c = (second >> 32 ^ b ^ first_key) & _WORD, (first >> 32 ^ d ^ second_key) & _WORD
        b, d = second, first
        first_key, second_key = first_key + _FIRST_KEY_STEP, second_key + _SECOND_KEY_STEP
    return a, b & _WORD, c, d & _WORD
