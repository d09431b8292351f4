"""References for `gl.nn`, written directly from the definitions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glbackend.core.dtypes import Array


def _windows(
    x: Array, side: int, stride: int, padding: int, fill: float, dilation: int = 1
) -> Array:
    """View the windows by batch, channel, row, column, and the row and column within one."""
    padded = np.pad(x, [(0, 0), (0, 0), *[(padding, padding)] * 2], constant_values=fill)
    reach = dilation * (side - 1) + 1
    windows = sliding_window_view(padded, (reach, reach), axis=(2, 3))
    return windows[:, :, ::stride, ::stride, ::dilation, ::dilation]


def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: int = 1,
    padding: int = 0,
    dilation: int = 1,
    groups: int = 1,
) -> Array:
    windows = np.split(_windows(x, weight.shape[-1], stride, padding, 0, dilation), groups, 1)
    pairs = zip(windows, np.split(weight, groups), strict=True)
    y = np.concatenate([np.einsum("ncijpq,ocpq->noij", *pair, optimize=True) for pair in pairs], 1)
    return y if bias is None else y + bias[:, None, None]


def max_pool2d(x: Array, side: int, stride: int, padding: int = 0) -> Array:
    return _windows(x, side, stride, padding, -np.inf).max((4, 5))


def avg_pool2d(x: Array, side: int, stride: int, padding: int = 0) -> Array:
    return _windows(x, side, stride, padding, 0).mean((4, 5))


def logsumexp(x: Array, axis: int) -> Array:
    return np.log(np.exp(x).sum(axis))


def softmax(x: Array, axis: int = -1) -> Array:
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def log_softmax(x: Array, axis: int = -1) -> Array:
    return np.log(softmax(x, axis))


def layer_norm(x: Array, _: int, weight: Array, bias: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * weight + bias


def scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    key_length: Array | int | None = None,
) -> Array:
    query, key, value = (x.astype(np.float64) for x in (query, key, value))
    if enable_gqa:
        key, value = (np.repeat(x, query.shape[-3] // x.shape[-3], axis=-3) for x in (key, value))
    scores = query @ key.mT * (scale or max(query.shape[-1], 1) ** -0.5)
    rows, columns = np.arange(scores.shape[-2])[:, None], np.arange(scores.shape[-1])
    if key_length is not None:
        length = np.asarray(key_length)[..., None, None]
        scores = np.where(columns < length, scores, -np.inf)
        value = np.where(columns[:, None] < length, value, 0)
        rows = rows + length - rows.size
    if is_causal:
        scores = np.where(columns <= rows, scores, -np.inf)
    if attn_mask is not None:
        scores += np.where(attn_mask, 0, -np.inf) if attn_mask.dtype == bool else attn_mask
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-1e300))
    return weights @ value / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)


def pad(x: Array, widths: tuple[int, ...], mode: str = "constant") -> Array:
    """Pad `x` by `widths`, which start at the last axis, as PyTorch's do."""
    pairs = [*zip(widths[::2], widths[1::2], strict=True), *[(0, 0)] * (x.ndim - len(widths) // 2)]
    return np.pad(x, pairs[::-1], {"replicate": "edge", "circular": "wrap"}.get(mode, mode))  # type: ignore[call-overload]


def conv2d_gradients(
    x: Array, weight: Array, g: Array, stride: int = 1, padding: int = 0, groups: int = 1
) -> tuple[Array, Array]:
    """Compute the gradients of `x` and `weight`, from the gradient `g` of the result."""
    side, by_group = weight.shape[-1], g.reshape(len(g), groups, -1, *g.shape[2:])
    windows = _windows(x, side, stride, padding, 0)
    windows = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    of_taps = np.einsum("ngoij,gocpq->ngcijpq", by_group, filters, optimize=True)
    of_filters = np.einsum("ngoij,ngcijpq->gocpq", by_group, windows, optimize=True)
    return _added_back(of_taps, x, side, stride, padding), of_filters.reshape(weight.shape)


def max_pool2d_gradients(x: Array, g: Array, side: int, stride: int, padding: int) -> tuple[Array]:
    winners = _windows(x, side, stride, padding, -np.inf).reshape(*g.shape, -1).argmax(-1)
    of_taps = g[..., None] * (winners[..., None] == np.arange(side**2))
    return (_added_back(of_taps, x, side, stride, padding),)


def avg_pool2d_gradients(x: Array, g: Array, side: int, stride: int, padding: int) -> tuple[Array]:
    return (_added_back(np.repeat(g / side**2, side**2), x, side, stride, padding),)


def _added_back(of_taps: Array, x: Array, side: int, stride: int, padding: int) -> Array:
    """Add the value of each tap of each window to the element that it reads."""
    places = _windows(np.arange(x.size).reshape(x.shape), side, stride, padding, x.size)
    return np.bincount(places.ravel(), of_taps.ravel(), x.size)[: x.size].reshape(x.shape)
