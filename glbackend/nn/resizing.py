"""Resizing, one axis at a time. The host works out which elements each result reads."""

from collections.abc import Callable, Sequence
from math import ceil, floor, isfinite
from typing import Any, Literal, NamedTuple

import numpy as np

from glbackend.api import statistical
from glbackend.api.indexing import take
from glbackend.api.manipulation import repeat
from glbackend.array.arguments import as_tensor
from glbackend.array.products import in_dtype
from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT32, Array
from glbackend.nn.arguments import in_working_dtype, per_axis

Mode = Literal["nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic"]
_AXES = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}
_UNALIGNED = ("nearest", "nearest-exact", "area")


class Interpolant(NamedTuple):
    """An interpolation kernel: how far it reaches, and its weight at each distance."""

    radius: int
    weigh: Callable[[Array], Array]  # of a distance from 0 to the radius


LINEAR = Interpolant(1, lambda distance: 1 - distance)


def cubic(a: float) -> Interpolant:
    """Make Keys's cubic convolution kernel, whose slope at a distance of 1 is `a`."""
    return Interpolant(2, lambda d: np.where(d <= 1, cubic_near(d, a), cubic_far(d, a)))


def cubic_near(distance: Any, a: float) -> Any:
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def cubic_far(distance: Any, a: float) -> Any:
    return a * (distance - 1) * (distance - 2) * (distance - 2)


def position_type(*sizes: int) -> type[np.floating[Any]]:
    """Choose the float type in which the nearest modes place samples along axes of `sizes`.

    In float32 a position on a boundary goes the same way as in PyTorch and ONNX Runtime. But past
    2^22, float32 can be off by half an element or more.
    """
    return np.float32 if max(sizes) <= 1 << 22 else np.float64


def take_nearest(x: Tensor, axis: int, sources: Array) -> Tensor:
    """Take the slices of `x` at the indices `sources`, which are clamped to the axis."""
    size = x.shape[axis]
    sources = np.clip(sources, 0, size - 1).astype(INT32)
    times = len(sources) // size
    if np.array_equal(sources, np.arange(size).repeat(times)):
        return repeat(x, times, axis=axis)  # a view, which fuses
    return take(x, x.device.asarray(sources), axis=axis)


def interpolate_axis(
    x: Tensor, axis: int, centres: Array, kernel: Interpolant, stretch: float, inside_only: bool
) -> Tensor:
    """Interpolate `x` at the fractional positions `centres`, with `kernel` widened by `stretch`.

    Past the ends the edge is repeated. With `inside_only`, the inner weights are scaled up instead.
    """
    if stretch == 1 and np.array_equal(centres, np.arange(x.shape[axis])):
        return x
    reach = ceil(kernel.radius * stretch)
    sources = np.floor(centres) + np.arange(1 - reach, reach + 1)[:, None]
    distances = abs(sources - centres) / stretch
    counts = distances < kernel.radius
    if inside_only:
        counts &= (sources >= 0) & (sources < x.shape[axis])
    return _weighted(x, axis, sources, np.where(counts, kernel.weigh(distances), 0))


def _weighted(x: Tensor, axis: int, sources: Array, weights: Array) -> Tensor:
    """Average slices of `x`. `sources` and `weights` have a row per tap and a column per result."""
    totals = weights.sum(axis=0)
    weights = weights / np.where(totals == 0, 1, totals)
    sources = np.clip(sources, 0, x.shape[axis] - 1).astype(INT32)
    # A tap of weight 0 reads the heaviest tap's element, so a NaN out of reach cannot leak in.
    is_idle = weights == 0
    (gaps,) = is_idle.any(axis=0).nonzero()
    heaviest = sources[weights[:, gaps].argmax(axis=0), gaps]
    sources[:, gaps] = np.where(is_idle[:, gaps], heaviest, sources[:, gaps])
    taps = take(x, x.device.asarray(sources), axis=axis)
    shares = weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axis))
    return statistical.sum(taps * x.device.asarray(shares, x.dtype), axis=axis)


def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: Mode = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the spatial axes of a batch of signals, images or volumes, as PyTorch does.

    Args:
        input: (batch, channels, sizes...).
        size: the new sizes, or one for all. Give either this or `scale_factor`.
        scale_factor: a factor for each size, or one for all. The new sizes are rounded down.
        mode: "nearest" and "nearest-exact", which keep the dtype, and "area" take any number of
            axes. "linear" takes one, "bilinear" and "bicubic" two, and "trilinear" three.
        align_corners: line up the centres of the corner elements, and not their outer edges.
            Only the linear and cubic modes take it.
        recompute_scale_factor: place the samples by the rounded sizes, not by `scale_factor`.
        antialias: widen the filter when shrinking, as Pillow does. It needs "bilinear" or
            "bicubic".

    Raises:
        ValueError: the mode does not fit the shape or the options, not just one of `size` and
            `scale_factor` is given, or a new size is less than 1.
    """
    x = as_tensor(input)
    _check_mode(x, mode, align_corners, antialias)
    sizes, steps = _sizes(x, size, scale_factor, recompute_scale_factor)
    check_fits(x.device, (*x.shape[:2], *sizes), x.dtype)
    x, dtype = (x, x.dtype) if mode.startswith("nearest") else in_working_dtype("interpolate", x)
    # Axes that shrink come first, so that the others have less to do.
    for axis in sorted(range(2, x.ndim), key=lambda axis: -steps[axis - 2]):
        old, new, step = x.shape[axis], sizes[axis - 2], steps[axis - 2]
        places = np.arange(new)
        if mode.startswith("nearest"):
            real = position_type(old, new)
            middles = places.astype(real) + (0.5 if mode == "nearest-exact" else 0)
            x = take_nearest(x, axis, np.floor(middles * real(step)))
        elif mode == "area":
            first, end = places * old // new, -(-(places + 1) * old // new)
            sources = first + np.arange((end - first).max())[:, None]
            x = _weighted(x, axis, sources, sources < end)
        else:
            if align_corners:
                step = (old - 1) / (new - 1) if new > 1 else 0
            elif old == new and (antialias or mode != "bicubic"):
                step = 1
            centres = (
                places * step if align_corners and not antialias else (places + 0.5) * step - 0.5
            )
            kernel = cubic(-0.5 if antialias else -0.75) if mode == "bicubic" else LINEAR
            x = interpolate_axis(
                x, axis, centres, kernel, max(step, 1) if antialias else 1, antialias
            )
    return x.device.asarray(in_dtype(x, dtype))


def _check_mode(x: Tensor, mode: str, align_corners: bool | None, antialias: bool) -> None:
    if mode not in (*_UNALIGNED, *_AXES):
        raise ValueError(f"interpolate: mode must be one of {(*_UNALIGNED, *_AXES)}, not {mode!r}")
    if x.ndim < 3 or x.ndim - 2 != _AXES.get(mode, x.ndim - 2) or 0 in x.shape[2:]:
        raise ValueError(
            f"interpolate: mode {mode!r} takes a batch, channels and {_AXES.get(mode, 'some')} "
            f"sizes from 1, not {x.shape}"
        )
    if align_corners is not None and mode in _UNALIGNED:
        raise ValueError(f"interpolate: mode {mode!r} takes no align_corners")
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError(f'interpolate: antialias needs "bilinear" or "bicubic", not {mode!r}')


def _sizes(
    x: Tensor,
    size: int | Sequence[int] | None,
    scale_factor: float | Sequence[float] | None,
    recompute: bool | None,
) -> tuple[Sequence[int], list[float]]:
    """Work out the new sizes, and each axis's step between new elements, in input elements."""
    old = x.shape[2:]
    if (size is None) == (scale_factor is None) or (size is not None and recompute):
        raise ValueError("interpolate takes either size, or scale_factor and its options")
    if size is None:
        scales = np.ravel(np.asarray(scale_factor, np.float64)).tolist()
        if len(scales) not in (1, len(old)) or not all(map(isfinite, scales)):
            raise ValueError(f"interpolate: scale_factor {scale_factor} does not fit {x.shape}")
        scales *= len(old) // len(scales)
        size = [floor(n * scale) for n, scale in zip(old, scales, strict=True)]
        if not recompute:
            return per_axis("interpolate", "size", size, 1, len(old)), [1 / x for x in scales]
    new = per_axis("interpolate", "size", size, 1, len(old))
    return new, [a / b for a, b in zip(old, new, strict=True)]
