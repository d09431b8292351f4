"""References for `gl.nn`, written directly from the definitions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glbackend.core.dtypes import Array


def _windows(
    x: Array, side: int, stride: int, padding: int, fill: float, dilation: int = 1
) -> Array:
    """Axes: batch, channel, row, column, and the row and column within a window."""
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


def pad(x: Array, widths: tuple[int, ...], mode: str = "constant") -> Array:
    """`widths` starts at the last axis, as PyTorch's does."""
    pairs = [*zip(widths[::2], widths[1::2], strict=True), *[(0, 0)] * (x.ndim - len(widths) // 2)]
    return np.pad(x, pairs[::-1], {"replicate": "edge", "circular": "wrap"}.get(mode, mode))  # type: ignore[call-overload]
