"""Attention by its definition, in float64."""

import numpy as np


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def expected_attention(
    query,
    key,
    value,
    attn_mask=None,
    is_causal=False,
    scale=None,
    enable_gqa=False,
    key_length=None,
):
    query, key, value = (x.astype(np.float64) for x in (query, key, value))
    if enable_gqa:
        key, value = (np.repeat(x, query.shape[-3] // x.shape[-3], axis=-3) for x in (key, value))
    scores = query @ key.mT * (scale or max(query.shape[-1], 1) ** -0.5)
    rows, columns = np.ogrid[: scores.shape[-2], : scores.shape[-1]]
    if key_length is not None:
        length = np.asarray(key_length)[..., None, None]
        scores = np.where(columns < length, scores, -np.inf)
        value = np.where(length > columns.T, value, 0)
        rows = rows + length - rows.size
    if is_causal:
        scores = np.where(columns <= rows, scores, -np.inf)
    if attn_mask is not None:
        scores = scores + (
            np.where(attn_mask, 0, -np.inf) if attn_mask.dtype == bool else attn_mask
        )
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-1e300))
    return weights @ value / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)
