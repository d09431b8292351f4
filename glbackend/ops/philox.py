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
_AT_ONCE = 1 << 13  # blocks, whose temporaries stay in cache

_MULTIPLIERS = [np.array(x, UINT64) for x in (_FIRST_MULTIPLIER, _SECOND_MULTIPLIER)]
_KEY_STEPS = np.outer(np.arange(_ROUNDS), [_FIRST_KEY_STEP, _SECOND_KEY_STEP]).astype(UINT64)
_WORD_BITS, _WORD_MASK = np.array(32, UINT64), np.array(_WORD, UINT64)


def philox_blocks(blocks: Array, part: int, stream: Sequence[int]) -> Array:
    """A row of four uint32 words for each of the block numbers `blocks`."""
    if len(blocks) <= _FEW:
        return np.array([_one_block(block, part, *stream) for block in blocks.tolist()], UINT32)
    words = np.empty((len(blocks), 4), UINT32)
    keys = np.array(stream[:2], UINT64) + _KEY_STEPS
    for first in range(0, len(blocks), _AT_ONCE):
        rows = slice(first, first + _AT_ONCE)
        _fill(words[rows], (blocks[rows], part, *stream[2:]), keys)
    return words


def _fill(words: Array, counter: tuple[Any, ...], keys: Array) -> None:
    """Each word is held in 64 bits. Only `a` and `c`, which are multiplied, keep a clear top."""
    a, b, c, d, first, second = (np.empty(len(words), UINT64) for _ in range(6))
    a[:], b[:], c[:], d[:] = counter
    for key in keys:
        np.multiply(a, _MULTIPLIERS[0], first)
        np.multiply(c, _MULTIPLIERS[1], second)
        for word, product, other, at in ((a, second, b, 0), (c, first, d, 1)):
            np.right_shift(product, _WORD_BITS, word)
            word ^= other
            word ^= key[at, ...]
            word &= _WORD_MASK
        b, d, first, second = second, first, b, d
    words[:, 0], words[:, 1], words[:, 2], words[:, 3] = a, b, c, d


def _one_block(a: int, b: int, first_key: int, second_key: int, c: int, d: int) -> tuple[int, ...]:
    for _ in range(_ROUNDS):
        first, second = a * _FIRST_MULTIPLIER, c * _SECOND_MULTIPLIER
        a, c = (second >> 32 ^ b ^ first_key) & _WORD, (first >> 32 ^ d ^ second_key) & _WORD
        b, d = second, first
        first_key, second_key = first_key + _FIRST_KEY_STEP, second_key + _SECOND_KEY_STEP
    return a, b & _WORD, c, d & _WORD
