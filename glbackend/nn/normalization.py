"""Softmax and its relatives, and layer normalization."""

from collections.abc import Sequence
from math import inf, nan

from glbackend.api import statistical
from glbackend.api.elementwise import exp, isfinite, log, square
from glbackend.api.manipulation import reshape
from glbackend.api.searching import where
from glbackend.api.special import rsqrt
from glbackend.array.arguments import as_tensor, backend_of
from glbackend.array.backend import Backend
from glbackend.array.reductions import Axes, chosen_axes, without_axes
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import DType
from glbackend.core.layout import as_ints
from glbackend.graph import build, reductions
from glbackend.ops.squares import SCALINGS


def softmax(x: Tensor, axis: Axes = -1) -> Tensor:
    """e^x over its sum along `axis`. -inf gives 0; a line with no finite maximum gives NaN."""
    x, dtype = _widened("softmax", x)
    powers = exp(x - _peak(x, axis))
    return x.device.asarray(powers / statistical.sum(powers, axis=axis, keepdims=True), dtype)


def log_softmax(x: Tensor, axis: Axes = -1) -> Tensor:
    """The logarithm of `softmax`, which stays finite where that underflows."""
    x, dtype = _widened("log_softmax", x)
    peak = _peak(x, axis)
    total = statistical.sum(exp(x - peak), axis=axis, keepdims=True)
    return x.device.asarray((x - peak) - log(total), dtype)


def logsumexp(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """ln of the sum of e^x along `axis`, or over all elements, with no overflow on the way."""
    x, dtype = _widened("logsumexp", x)
    peak = _peak(x, axis)
    shift = where(isfinite(peak), peak, 0)  # inf - inf would be NaN
    result = log(statistical.sum(exp(x - shift), axis=axis, keepdims=True)) + shift
    if not keepdims:
        result = reshape(result, without_axes(x.shape, chosen_axes(axis, x.ndim)))
    return x.device.asarray(result, dtype)


def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """(x - mean) / √(variance + eps) · weight + bias, over the last axes.

    `normalized_shape` is the shape of those axes, and of `weight` and `bias`.
    """
    backend = backend_of([x, weight, bias])
    x, dtype = _widened("layer_norm", backend.asarray(x))
    shape = as_ints(normalized_shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"layer_norm: x {x.shape} does not end in normalized_shape {shape}")
    if not eps >= 0:
        raise ValueError(f"layer_norm: eps must not be negative, and is {eps}")
    result = x
    if x.size:
        axes = tuple(range(x.ndim - len(shape), x.ndim))
        deviations = reductions.Deviations("layer_norm", x._node, axes, store=True)
        scale = _scale(backend, deviations, axes, eps)
        result = record(backend, deviations.node()) * scale
    for name, value, apply in (("weight", weight, Tensor.__mul__), ("bias", bias, Tensor.__add__)):
        if value is not None:
            value = backend.asarray(value)
            if value.shape != shape:
                raise ValueError(f"layer_norm: {name} must have shape {shape}, not {value.shape}")
            dtype = build.common_dtype([dtype, value.dtype])
            result = apply(result, value)
    return x.device.asarray(result, dtype)


def _scale(
    backend: Backend, deviations: reductions.Deviations, axes: tuple[int, ...], eps: float
) -> Tensor:
    """1 / √(variance + eps)."""
    distances = record(backend, deviations.node())
    scaling = SCALINGS[distances.dtype]
    if eps >= scaling.small**2:  # beside which no subnormal square counts
        variance = statistical.mean(square(distances), axis=axes, keepdims=True)
        scale = rsqrt(variance + eps)
    else:
        squares = deviations.squares()
        unit, count = record(backend, squares.unit), reductions.count_along(distances.shape, axes)
        variance = record(backend, squares.scaled) / count
        scaled_eps = backend.asarray(eps / scaling.unscale, unit.dtype)
        scale = rsqrt(variance + where(unit < 1, scaled_eps, eps)) / unit
    # If the squares overflow, a scale of 0 would pass for an answer.
    return where(isfinite(variance), scale, nan)


def _widened(name: str, x: Tensor) -> tuple[Tensor, DType]:
    """`x` in the dtype to work in, and the dtype of the result."""
    x = as_tensor(x)
    if x.dtype.kind == "c":
        raise TypeError(f"{name} takes real numbers, not {x.dtype}")
    x.device._engine.fallbacks.report_dtype(name, x.dtype)
    return x.device.asarray(x, reductions.working_dtype(x.dtype)), reductions.float_dtype(x.dtype)


def _peak(x: Tensor, axis: Axes) -> Tensor:
    """The maximum along `axis`, which stays at length 1. That of no elements is -inf."""
    if x.size:
        return statistical.max(x, axis=axis, keepdims=True)
    shape = reductions.kept_shape(x.shape, chosen_axes(axis, x.ndim))
    return record(x.device, build.constant(-inf, x.dtype, shape))
