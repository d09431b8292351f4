"""Differences, integrals, interpolation and convolution of sampled values."""

from math import pi
from typing import Any

import numpy as np

from glbackend import nn
from glbackend.api import searching, utility
from glbackend.array.arguments import apply
from glbackend.array.reductions import Axes, chosen_axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT64, INEXACT, INT32, Rules
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_axis
from glbackend.graph import build, ordering, tracing
from glbackend.numpy._arguments import ArrayLike, as_array, as_array_or_number, promoted
from glbackend.numpy._arithmetic import clip, where
from glbackend.numpy._elementwise import isfinite, isnan
from glbackend.numpy._functions import implements, implements_by_rules
from glbackend.numpy._joining import concatenate
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._results import raise_if_any
from glbackend.numpy._rules import common_dtype, float_dtype, leave_to_numpy, ndim_of
from glbackend.ops.internal import FROM_PARTS


def slice_along(
    x: ndarray, axis: int, start: int | None, stop: int | None, step: int = 1
) -> ndarray:
    """Slice `x` along `axis`."""
    return x[(slice(None),) * as_axis(axis, x.ndim) + (slice(start, stop, step),)]


@implements_by_rules(np.diff)
def diff(
    rules: Rules, a: ArrayLike, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None
) -> Tensor:
    """Subtract neighbours along `axis`, `n` times over."""
    x: Any = a
    if n == 0:
        return as_array(x)
    if not rules.narrows:
        parts = iter(promoted(*(as_array(x) for x in (x, prepend, append) if x is not None)))
        x = next(parts)
        prepend, append = (None if edge is None else next(parts) for edge in (prepend, append))
    return utility.diff(x, n=n, axis=axis, prepend=prepend, append=append)


@implements(np.ediff1d)
def ediff1d(
    ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None
) -> Tensor:
    """Subtract neighbours in the flattened array, and add `to_begin` and `to_end` at the ends."""
    x = as_array(ary).reshape(-1)
    parts = [edge for edge in (to_begin, x[1:] - x[:-1], to_end) if edge is not None]
    return concatenate(parts, None, dtype=x.dtype)


@implements(np.gradient)
def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """Estimate the derivative along each axis, by central differences and one-sided at the ends.

    `varargs` is one spacing, or for each axis a spacing or the coordinates.
    """
    x = as_array(f)
    leave_to_numpy(dtype=x.dtype == BOOL)
    x, axes = as_array(x, float_dtype(x.dtype)), chosen_axes(axis, x.ndim)
    is_shared = not varargs or (len(varargs) == 1 and not ndim_of(varargs[0]))
    spacings = (varargs or (1.0,)) * len(axes) if is_shared else varargs
    if len(spacings) != len(axes):
        raise TypeError(f"gradient takes one spacing, or one for each of {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError(f"edge_order must be 1 or 2, not {edge_order}")
    results = tuple(
        _derivative(x, along, spacing, edge_order).astype(x.dtype, copy=False)
        for along, spacing in zip(axes, spacings, strict=True)
    )
    return results[0] if len(results) == 1 else results


def _derivative(x: ndarray, axis: int, spacing: Any, edge_order: int) -> ndarray:
    size = x.shape[axis]
    if size <= edge_order:
        raise ValueError(f"edge_order={edge_order} needs more than {size} elements along each axis")
    before, middle, after = (slice_along(x, axis, at, size - 2 + at) for at in range(3))
    if not ndim_of(spacing):
        step = as_array_or_number(spacing)
        inside, head_steps, tail_steps = (after - before) / (2.0 * step), [step] * 2, [step] * 2
    else:
        places = as_array(spacing)
        if places.shape != (size,):
            raise ValueError(f"coordinates of shape {places.shape} do not fit an axis of {size}")
        steps = diff(as_array(places, float_dtype(places.dtype)))
        steps = steps.reshape(-1, *[1] * (x.ndim - axis - 1))
        left, right = steps[:-1], steps[1:]
        inside = (
            -right / (left * (left + right)) * before
            + (right - left) / (left * right) * middle
            + left / (right * (left + right)) * after
        )
        # Even steps give the middle element no weight, so its NaN or infinity must not count.
        inside = where((steps == steps[:1]).all(), (after - before) / (2.0 * left), inside)
        head_steps, tail_steps = [steps[:1], steps[1:2]], [steps[-1:], steps[-2:-1]]
    head = _end_slope(x, axis, head_steps, edge_order)
    tail = -_end_slope(slice_along(x, axis, None, None, -1), axis, tail_steps, edge_order)
    return concatenate([head, inside, tail], axis)


def _end_slope(x: ndarray, axis: int, steps: list[Any], order: int) -> ndarray:
    """Compute the slope at the first element, from a line or a parabola through the first few."""
    first, second, third = (slice_along(x, axis, at, at + 1) for at in range(3))
    slope = (second - first) / steps[0]
    if order == 1:
        return slope
    return slope - ((third - second) / steps[1] - slope) * (steps[0] / (steps[0] + steps[1]))


@implements(np.trapezoid)
def trapezoid(
    y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1
) -> Tensor:
    """Integrate along `axis` by the trapezoidal rule, at the points `x` or `dx` apart."""
    values, steps = as_array(y), as_array_or_number(dx)
    if x is not None:
        places, later_axes = as_array(x), values.ndim - as_axis(axis, values.ndim) - 1
        is_vector = places.ndim == 1
        steps = diff(places).reshape(-1, *[1] * later_axes) if is_vector else diff(places, 1, axis)
    return (
        steps * (slice_along(values, axis, 1, None) + slice_along(values, axis, None, -1)) / 2.0
    ).sum(axis)


@implements(np.interp)
def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: Any = None,
    right: Any = None,
    period: float | None = None,
) -> Tensor:
    """Interpolate linearly at `x` between the points (`xp`, `fp`), where `xp` increases."""
    at, places = (as_array(a).astype(FLOAT64, casting="safe", copy=False) for a in (x, xp))
    values = as_array(fp, common_dtype(as_array(fp), FLOAT64))
    if places.ndim != 1 or places.shape != values.shape or not places.size:
        raise ValueError(
            f"xp and fp must be equally long vectors, not {places.shape} and {values.shape}"
        )
    if period is not None:
        if period == 0:
            raise ValueError("period must not be zero")
        at, places, left, right = at % abs(period), places % abs(period), None, None
        order = places.argsort()
        places, values = places[order], values[order]
        places = concatenate([places[-1:] - abs(period), places, places[:1] + abs(period)])
        values = concatenate([values[-1:], values, values[:1]])
    if places.size == 1:
        result = where(at == places[0], values[0], values[0])
    else:
        after = as_array(searching.searchsorted(places, at, side="right"))
        result = _on_segment(at, places, values, clip(after, 1, places.size - 1))
    result = where(
        at < places[0], values[0] if left is None else as_array(left, values.dtype), result
    )
    beyond = values[-1] if right is None else as_array(right, values.dtype)
    return where(at >= places[-1], where(at > places[-1], beyond, values[-1]), result)


def _on_segment(at: ndarray, places: ndarray, values: ndarray, end: ndarray) -> ndarray:
    """Interpolate each element on the segment that ends at the point `end`."""
    if values.dtype.kind == "c":  # apart, or an infinity in one part would spoil the other
        parts = [_on_segment(at, places, x, end) for x in (values.real, values.imag)]
        return as_array(apply(FROM_PARTS, *parts))
    ends = [build.cast(x._node, ordering.index_dtype(places.size)) for x in (end - 1, end)]
    x0, x1, y0, y1 = (at._new(build.gather(x._node, i)) for x in (places, values) for i in ends)
    slope = (y1 - y0) / (x1 - x0)
    # With an infinite end, the line may be defined only from the other end, or be level.
    result = slope * (at - x0) + y0
    result = where(isnan(result), slope * (at - x1) + y1, result)
    return where((at == x0) | (isnan(result) & (y0 == y1) & ~isnan(at)), y0, result)


@implements(np.correlate)
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Tensor:
    """Cross-correlate two vectors, with `v` conjugated."""
    signal, weights = _vectors(a, v)
    if weights.size > signal.size:
        return _slid(weights.conj(), signal, mode)[::-1].copy()
    return _slid(signal, weights.conj(), mode)


@implements(np.convolve)
def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Tensor:
    """Convolve two vectors."""
    longer, shorter = sorted(
        _vectors(np.atleast_1d(as_array(a)), np.atleast_1d(as_array(v))), key=len, reverse=True
    )
    return _slid(longer, shorter[::-1], mode)


def _vectors(*given: ArrayLike) -> list[ndarray]:
    vectors = promoted(*map(as_array, given))
    if any(x.ndim != 1 or not x.size for x in vectors):
        raise ValueError(
            f"expected vectors with elements, not the shapes {[x.shape for x in vectors]}"
        )
    return vectors


def _slid(signal: ndarray, weights: ndarray, mode: str) -> ndarray:
    """Slide `weights` along the longer `signal`, and sum the products at each shift."""
    leave_to_numpy(mode=not isinstance(mode, str))
    if mode not in ("valid", "same", "full"):
        raise ValueError(f'mode must be "valid", "same" or "full", not {mode!r}')
    if signal.dtype == BOOL:
        return _slid(signal.astype(INT32), weights.astype(INT32), mode) != 0
    width = weights.size
    margin = {"valid": 0, "same": width // 2, "full": width - 1}[mode]
    if margin and weights.dtype in INEXACT:
        weights = _finite_weights(weights)
    sums = nn.conv2d(signal.reshape(1, 1, -1), weights.reshape(1, 1, 1, -1), padding=(0, margin))
    return as_array(sums).reshape(-1)[: signal.size if mode == "same" else None]


def _finite_weights(weights: ndarray) -> ndarray:
    """Refuse an infinite or NaN weight, which would turn the zeros of the padding into NaN."""
    reason = 'an infinite or NaN weight has a shader only in mode "valid"'
    kind = ValueError if tracing.is_traced(weights._node) else UnsupportedError  # so NumPy answers
    return raise_if_any(~isfinite(weights), weights, reason, kind)


@implements(np.unwrap)
def unwrap(
    p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * pi
) -> Tensor:
    """Add multiples of `period`, so that neighbours differ by at most `discont`."""
    x = as_array(p)
    dtype = common_dtype(x, period)
    leave_to_numpy(dtype=dtype not in INEXACT)
    steps, half = diff(x, axis=axis), period / 2
    wrapped = (steps + half) % period - half
    wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    corrections = where(abs(steps) < (half if discont is None else discont), 0, wrapped - steps)
    later = slice_along(x, axis, 1, None) + corrections.cumsum(axis)
    return concatenate([slice_along(x, axis, None, 1), later], axis, dtype=dtype)
