"""Attention, with each way to hide a key."""

import numpy as np

import glbackend as gl
from tests.transforms.checker import row

attention = gl.nn.scaled_dot_product_attention

HEADS = (2, 3, 3), (2, 5, 3), (2, 5, 2)
IS_OPEN = np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 0, 1, 0, 0]], bool)


def added(query, key, value, bias):
    return attention(query, key, value, gl.where(IS_OPEN, bias, -np.inf), scale=0.7)


def cached(query, key, value):
    """What lies past the length must reach no gradient."""
    key, value = (gl.where(np.arange(5)[:, None] < 4, x, np.nan) for x in (key, value))
    lengths = np.int32([[4], [1]])
    return attention(query, key, value, is_causal=True, enable_gqa=True, key_length=lengths)


ROWS = {
    "causal": row(lambda *x: attention(*x, is_causal=True), (2, 6, 4), (5, 4), (2, 5, 4)),
    "bool mask": row(lambda *x: attention(*x, IS_OPEN), *HEADS),
    "added mask": row(added, *HEADS, (3, 5)),
    "cache": row(cached, (2, 4, 2, 4), (2, 2, 5, 4), (2, 2, 5, 4)),
    "one query": row(lambda *x: attention(*x, enable_gqa=True), (4, 1, 4), (2, 5, 4), (2, 5, 4)),
}
