"""Softmax and its relatives, and normalization over the last axes."""

from collections.abc import Sequence
from functools import partial
from math import inf, nan
from typing import Any, NamedTuple

from glbackend.api import statistical
from glbackend.api.data_types import finfo
from glbackend.api.elementwise import exp, expm1, isfinite, log, log1p, square
from glbackend.api.manipulation import reshape
from glbackend.api.searching import where
from glbackend.api.special import rsqrt
from glbackend.array.arguments import backend_of
from glbackend.array.composites import composite, with_pullback
from glbackend.array.reductions import Axes, chosen_axes, without_axes
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import DType, promote
from glbackend.core.layout import as_ints
from glbackend.graph import build, reductions
from glbackend.graph.derivatives import stopped
from glbackend.nn.arguments import in_working_dtype
from glbackend.ops.squares import SCALINGS


@composite
def softmax(x: Tensor, axis: Axes = -1) -> Tensor:
    """Compute e^x over its sum along `axis`, with no overflow on the way.

    Mask an element with -inf, which gives 0. As in PyTorch, a line whose maximum is infinite or NaN
    gives NaN.

    Args:
        axis: PyTorch's `dim`. It may also be a tuple of axes, or None for all.

    Raises:
        ValueError: an axis is out of range or repeated.
    """
    x, dtype = in_working_dtype("softmax", x)
    powers = exp(x - _peak(x, axis))
    y = powers / statistical.sum(powers, axis=axis, keepdims=True)
    axes = chosen_axes(axis, x.ndim)
    return x.device.asarray(with_pullback("softmax", y, [x], _softmax_pullback, axes), dtype)


def _softmax_pullback(axes: tuple[int, ...], step: Any, g: Tensor) -> list[Tensor]:
    (y,) = step.results
    return [y * (g - (g * y).sum(axes, keepdims=True))]


@composite
def log_softmax(x: Tensor, axis: Axes = -1) -> Tensor:
    """Compute the logarithm of `softmax`, which stays finite where that underflows.

    Arguments and errors are those of `softmax`.
    """
    x, dtype = in_working_dtype("log_softmax", x)
    peak = _peak(x, axis)
    y, axes = (x - peak) - log_of_summed_powers(x - peak, axis), chosen_axes(axis, x.ndim)
    return x.device.asarray(with_pullback("log_softmax", y, [x], _log_pullback, axes), dtype)


def _log_pullback(axes: tuple[int, ...], step: Any, g: Tensor) -> list[Tensor]:
    """Compute g - e^y Σg. Each element's own term is split off, so e^y near 1 cannot cancel."""
    (y,) = step.results
    return [exp(y) * (g - g.sum(axes, keepdims=True)) - g * expm1(y)]


def log_of_summed_powers(x: Tensor, axis: Axes) -> Tensor:
    """Compute ln Σ e^x. Terms of exactly 1 are counted apart, so tiny ones keep their digits."""
    ones = statistical.sum(x.device.asarray(x == 0, x.dtype), axis=axis, keepdims=True)
    others = statistical.sum(where(x == 0, 0, exp(x)), axis=axis, keepdims=True)
    return where(ones > 0, log1p(others + (ones - 1)), log(others))


def logsumexp(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Compute ln Σ e^x along `axis`, with no overflow on the way.

    A line that is empty, or all -inf, gives -inf.

    Args:
        axis: an axis or a tuple of them, by default all.
        keepdims: keep the reduced axes, with size 1.

    Raises:
        ValueError: an axis is out of range or repeated.
    """
    x, dtype = in_working_dtype("logsumexp", x)
    peak = _peak(x, axis)
    shift = where(isfinite(peak), peak, 0)  # inf - inf would be NaN
    result = log(statistical.sum(exp(x - shift), axis=axis, keepdims=True)) + shift
    result = with_pullback("logsumexp", result, [x], lambda step, g: [g * _shares(step, axis)])
    if not keepdims:
        result = reshape(result, without_axes(x.shape, chosen_axes(axis, x.ndim)))
    return x.device.asarray(result, dtype)


def _shares(step: Any, axis: Axes) -> Tensor:
    """Compute each term's share of Σ e^x. An x of -inf gets 0, even if its whole line is -inf."""
    (x,) = step.operands
    return where(x == -inf, 0, softmax(x, axis))


@composite
def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize over the last axes: (x - mean) / √(variance + eps) · weight + bias.

    It is PyTorch's `layer_norm`. A line whose squared deviations overflow gives NaN.

    Args:
        normalized_shape: the shape of those last axes, and of `weight` and `bias`.

    Raises:
        ValueError: a shape does not match `normalized_shape`, or `eps` is negative.
    """
    backend = backend_of([x, weight, bias])
    x, dtype = in_working_dtype("layer_norm", backend.asarray(x))
    axes = _last_axes("layer_norm", x, normalized_shape)
    return _affine(
        "layer_norm", standardized("layer_norm", x, axes, eps), axes, weight, bias, dtype
    )


@composite
def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Scale the last axes by their root mean square: x / √(mean(x²) + eps) · weight.

    It is PyTorch's `rms_norm`.

    Args:
        normalized_shape: the shape of those last axes, and of `weight`.
        eps: by default the machine epsilon of float32, or of float64 for such input.

    Raises:
        ValueError: a shape does not match `normalized_shape`, or `eps` is negative.
    """
    backend = backend_of([input, weight])
    x, dtype = in_working_dtype("rms_norm", backend.asarray(input))
    axes = _last_axes("rms_norm", x, normalized_shape)
    eps = finfo(x).eps if eps is None else eps
    check_eps("rms_norm", eps)
    if x.size:
        scale, _ = _scale_and_variance("rms_norm", x, axes, eps)
        x = with_pullback("rms_norm", x * scale, [x, scale], partial(_norm_pullback, False), axes)
    return _affine("rms_norm", x, axes, weight, None, dtype)


def check_eps(name: str, eps: float) -> None:
    if not eps >= 0:
        raise ValueError(f"{name}: eps must not be negative, and is {eps}")


def standardized(name: str, x: Tensor, axes: tuple[int, ...], eps: float) -> Tensor:
    """Compute (x - mean) / √(variance + eps) along `axes`, for `x` in its working dtype."""
    check_eps(name, eps)
    return standardize_with_statistics(name, x, axes, eps).standardized if x.size else x


class Standardized(NamedTuple):
    """A standardized tensor, with the statistics that were used."""

    standardized: Tensor
    scale: Tensor  # 1 / √(variance + eps)
    mean: Tensor  # with no gradient
    variance: Tensor


def standardize_with_statistics(
    name: str, x: Tensor, axes: tuple[int, ...], eps: float
) -> Standardized:
    """Standardize `x`, which must not be empty, and return its statistics too."""
    deviations = reductions.Deviations(name, x._node, axes, x.dtype, store=True)
    scale, variance = _scale_and_variance(name, record(x.device, deviations.node()), axes, eps)
    y = record(x.device, deviations.node()) * scale
    y = with_pullback(name, y, [x, scale], partial(_norm_pullback, True), axes)
    return Standardized(y, scale, record(x.device, stopped(deviations.mean())), variance)


def _norm_pullback(is_centred: bool, axes: tuple[int, ...], step: Any, g: Tensor) -> list[Any]:
    (_, scale), (y,) = step.operands, step.results
    centred = g - g.mean(axes, keepdims=True) if is_centred else g
    return [scale * (centred - y * (g * y).mean(axes, keepdims=True)), None]


def _last_axes(name: str, x: Tensor, normalized_shape: int | Sequence[int]) -> tuple[int, ...]:
    shape = as_ints(normalized_shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"{name}: x {x.shape} does not end in normalized_shape {shape}")
    return tuple(range(x.ndim - len(shape), x.ndim))


def _affine(
    name: str,
    x: Tensor,
    axes: tuple[int, ...],
    weight: Tensor | None,
    bias: Tensor | None,
    dtype: DType,
) -> Tensor:
    shape = x.shape[axes[0] :]
    for label, value, apply in (("weight", weight, Tensor.__mul__), ("bias", bias, Tensor.__add__)):
        if value is not None:
            value = x.device.asarray(value)
            if value.shape != shape:
                raise ValueError(f"{name}: {label} must have shape {shape}, not {value.shape}")
            dtype = promote(dtype, value._kind)
            x = apply(x, value)
    return x.device.asarray(x, dtype)


def _scale_and_variance(
    name: str, distances: Tensor, axes: tuple[int, ...], eps: float
) -> tuple[Tensor, Tensor]:
    """Compute 1 / √(mean(distances²) + eps), and return that mean with it."""
    backend = distances.device
    scaling = SCALINGS[distances.dtype]
    if eps >= scaling.small**2:  # then squares that underflow are too small to matter
        variance = statistical.mean(square(distances), axis=axes, keepdims=True)
        scale = rsqrt(variance + eps)
    else:
        squares = reductions.SumOfSquares(name, distances._node, axes)
        unit, count = record(backend, squares.unit), reductions.count_along(distances.shape, axes)
        variance = record(backend, squares.scaled) / count
        scaled_eps = backend.asarray(eps / scaling.unscale, unit.dtype)
        scale = rsqrt(variance + where(unit < 1, scaled_eps, eps)) / unit
        variance = variance * unit * unit
    # If the squares overflow, a scale of 0 would pass for an answer.
    return where(isfinite(variance), scale, nan), variance


def _peak(x: Tensor, axis: Axes) -> Tensor:
    """Find the maximum along `axis`, and keep that axis with size 1. No elements give -inf."""
    if x.size:
        return statistical.max(x, axis=axis, keepdims=True)
    shape = reductions.kept_shape(x.shape, chosen_axes(axis, x.ndim))
    return record(x.device, build.constant(-inf, x.dtype, shape))
