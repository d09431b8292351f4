"""Pads arrays, in each of NumPy's modes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INTEGERS
from glbackend.core.layout import as_axis
from glbackend.graph.movement import with_axis
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._arguments import ArrayLike, as_array
from glbackend.numpy._calculus import slice_along
from glbackend.numpy._creation import full
from glbackend.numpy._elementwise import rint
from glbackend.numpy._functions import implements
from glbackend.numpy._joining import concatenate
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._ranges import linspace
from glbackend.numpy._results import as_scalar
from glbackend.numpy._rules import leave_to_numpy, ndim_of
from glbackend.numpy._shapes import broadcast_to, flip

_STATISTICS: dict[str, Callable[..., Any]] = {
    "maximum": np.max,
    "mean": np.mean,
    "median": np.median,
    "minimum": np.min,
}
# The one keyword that each mode takes, and its default.
_OPTIONS: dict[str, tuple[str | None, Any]] = {
    "constant": ("constant_values", 0),
    "linear_ramp": ("end_values", 0),
    **dict.fromkeys(("edge", "empty", "wrap"), (None, 0)),
    **dict.fromkeys(("reflect", "symmetric"), ("reflect_type", "even")),
    **dict.fromkeys(_STATISTICS, ("stat_length", None)),
}


@implements(np.pad)
def pad(array: ArrayLike, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Tensor:
    """Add margins, of a width or a (before, after) pair, to all the axes or to each."""
    leave_to_numpy(mode=callable(mode))
    if mode not in _OPTIONS:
        raise ValueError(f"mode must be one of {sorted(_OPTIONS)}, not {mode!r}")
    keyword, default = _OPTIONS[mode]
    if unknown := kwargs.keys() - {keyword}:
        raise ValueError(f"mode={mode!r} does not take {sorted(unknown)}")
    x = as_array(array).copy()
    widths, option = _widths(pad_width, x.ndim), kwargs.get(keyword or "", default)
    if mode in ("constant", "empty") and not ndim_of(option):
        return _surrounded(x, widths, option)
    sides = list(zip(x.shape, widths, strict=True))
    if any(max(pair) > size for size, pair in sides):  # the steps grow, and may be stored
        check_fits(x.device, [size + sum(pair) for size, pair in sides], x.dtype)
    for axis, (pair, options) in enumerate(zip(widths, _pairs(option, x.ndim), strict=True)):
        if not any(pair):
            continue
        if not x.shape[axis] and mode != "constant":
            raise ValueError(f"mode={mode!r} cannot extend axis {axis}, which is empty")
        head = flip(_margin(flip(x, axis), axis, pair[0], mode, options[0]), axis)
        x = concatenate([head, x, _margin(x, axis, pair[1], mode, options[1])], axis)
    return x


def _pairs(value: Any, rank: int) -> Any:
    """Broadcast `value` to one entry for each end of each axis."""
    if isinstance(value, Tensor):
        return broadcast_to(value, (rank, 2))
    return np.broadcast_to(np.array(value, object), (rank, 2))


def _widths(pad_width: Any, rank: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        by_axis = {as_axis(axis, rank): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(axis, 0), 2) for axis in range(rank)]
    widths = np.asarray(pad_width)
    if widths.dtype.kind != "i":
        raise TypeError(f"pad_width must be integers, not {widths.dtype}")
    if (widths < 0).any():
        raise ValueError("pad_width must not be negative")
    return np.broadcast_to(widths, (rank, 2)).tolist()


def _surrounded(x: ndarray, widths: list[list[int]], value: Any) -> ndarray:
    sides = list(zip(x.shape, widths, strict=True))
    result = full([size + sum(pair) for size, pair in sides], _as_element(value, x))
    result[tuple(slice(before, before + size) for size, (before, _) in sides)] = x
    return result


def _as_element(value: Any, x: ndarray) -> ndarray:
    """Convert a fill value as NumPy does: -1 pads uint8 with 255, and NaN is no int64."""
    if isinstance(value, Tensor | TracedScalar):
        element = ndarray((), x.dtype)
        element[...] = as_scalar(value) if isinstance(value, Tensor) else value
        return element
    cell = np.empty(1, x.dtype)
    cell[:] = np.asarray(value)[()]
    return as_array(cell[0])


def _margin(x: ndarray, axis: int, width: int, mode: str, option: Any) -> ndarray:
    """Make the `width` slices that follow `x` along `axis`."""
    shape, last = with_axis(x.shape, axis, width), slice_along(x, axis, -1, None)
    if not width:
        return slice_along(x, axis, 0, 0)
    if mode == "constant":
        return full(shape, _as_element(option, x))
    if mode == "linear_ramp":
        end = as_array(option)
        return flip(linspace(end, last.squeeze(axis), width, False, dtype=x.dtype, axis=axis), axis)
    if mode in _STATISTICS:
        return broadcast_to(_statistic(x, axis, mode, option), shape)
    if mode == "edge" or x.shape[axis] == 1:
        return broadcast_to(last, shape)
    return _continued(x, axis, width, mode, option == "odd")


def _continued(x: ndarray, axis: int, width: int, mode: str, is_odd: bool) -> ndarray:
    """Continue `x` by wrapping or reflecting it, again and again until `width` is filled."""
    following = x
    if mode != "wrap":
        following = slice_along(flip(x, axis), axis, int(mode == "reflect"), None)
    if is_odd:
        following = (2 * slice_along(x, axis, -1, None) - following).astype(x.dtype, copy=False)
    remaining = width - following.shape[axis]
    if remaining <= 0:
        return slice_along(following, axis, 0, width)
    doubled = concatenate([x, following], axis)
    return concatenate([following, _continued(doubled, axis, remaining, mode, is_odd)], axis)


def _statistic(x: ndarray, axis: int, mode: str, length: Any) -> ndarray:
    """Compute the statistic `mode` of the last `length` slices, or of all."""
    count = x.shape[axis] if length is None else round(float(length))
    if count <= 0:
        raise ValueError(f"stat_length must be positive, not {length}")
    value = _STATISTICS[mode](slice_along(x, axis, -count, None), axis, keepdims=True)
    return as_array(
        rint(value) if x.dtype in INTEGERS and value.dtype != x.dtype else value, x.dtype
    )
