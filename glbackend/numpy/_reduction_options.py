"""Reads the `axis`, `where` and `initial` arguments that the reductions share."""

from typing import Any

import numpy as np

from glbackend.api import manipulation, searching
from glbackend.array.reductions import Axes, chosen_axes, without_axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, DType
from glbackend.core.layout import Shape, as_axis
from glbackend.graph.reductions import kept_shape
from glbackend.numpy._arguments import as_array
from glbackend.numpy._ndarray import ndarray


def numpy_axis(x: Tensor, axis: Any) -> Any:
    """Accept 0 and -1 for an array with no axes, as NumPy does, by turning them into None."""
    return None if not x.ndim and type(axis) is int and axis in (0, -1) else axis


def flat_or_along(x: ndarray, axis: int | None) -> tuple[ndarray, int]:
    """Check `axis`, or flatten `x` if it is None. Return the array and the axis to work along."""
    return (x.reshape(-1), 0) if axis is None else (x, as_axis(axis, x.ndim))


def mask_of(where: Any, x: Tensor) -> Tensor | None:
    """Broadcast `where` to bools in the shape of `x`. Return None if it is plain True."""
    if where is True:
        return None
    mask = as_array(where, None if hasattr(where, "dtype") and np.ndim(where) else BOOL)
    if mask.dtype != BOOL:
        raise TypeError(f"where must hold bools, not {mask.dtype}")
    return manipulation.broadcast_to(mask, x.shape)


def fill_excluded(x: ndarray, where: Any, filler: Any) -> ndarray:
    """Replace the elements that `where` leaves out by `filler`."""
    mask = mask_of(where, x)
    return x if mask is None else as_array(searching.where(mask, x, as_array(filler, x.dtype)))


def as_initial(initial: Any, dtype: DType) -> ndarray:
    """Convert the value with which a reduction in `dtype` starts, which must be one number."""
    start = as_array(initial, dtype)
    if start.ndim:
        raise ValueError(f"initial must be one number, not an array of shape {start.shape}")
    return start


def reduced_shape(x: Tensor, axis: Axes, keepdims: bool) -> Shape:
    return (kept_shape if keepdims else without_axes)(x.shape, chosen_axes(axis, x.ndim))
