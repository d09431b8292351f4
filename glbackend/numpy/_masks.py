"""Finds, takes and replaces the elements where a condition holds."""

from typing import Any

import numpy as np

from glbackend.api import indexing, manipulation, searching, statistical
from glbackend.array.reductions import Axes, chosen_axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, INT32
from glbackend.core.errors import UnsupportedError
from glbackend.numpy._arguments import ArrayLike, as_array, as_indices
from glbackend.numpy._functions import implements
from glbackend.numpy._writes import deliver


@implements(np.nonzero)
def nonzero(a: ArrayLike) -> tuple[Tensor, ...]:
    """Find the indices of the elements that are not zero, as one array for each axis."""
    return searching.nonzero(as_array(a))


@implements(np.flatnonzero)
def flatnonzero(a: ArrayLike) -> Tensor:
    """Find the flat indices of the elements that are not zero."""
    return as_indices(_flat_indices(a))


@implements(np.argwhere)
def argwhere(a: ArrayLike) -> Tensor:
    """Find the indices of the elements that are not zero, as one row for each element."""
    x = as_array(a)
    found = manipulation.stack(searching.nonzero(x if x.ndim else x.reshape(1)), axis=1)
    return found[:, : x.ndim].copy()


@implements(np.compress)
def compress(
    condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Any = None
) -> Tensor:
    """Take the slices along `axis`, or with no axis the elements, where `condition` holds."""
    chosen = as_array(condition)
    if chosen.ndim != 1:
        raise ValueError(f"condition must be a vector, not of shape {chosen.shape}")
    return deliver(indexing.take(as_array(a), _flat_indices(chosen), axis=axis), out)


@implements(np.extract)
def extract(condition: ArrayLike, arr: ArrayLike) -> Tensor:
    """Take the elements where `condition` holds, with both in flat order."""
    return indexing.take(as_array(arr), _flat_indices(condition))


@implements(np.place)
def place(arr: Tensor, mask: ArrayLike, vals: ArrayLike) -> None:
    """Write `vals`, repeated as needed, to the elements of `arr` where `mask` holds."""
    if not isinstance(arr, Tensor):
        raise UnsupportedError("arr is not on the backend")
    chosen = as_array(mask, BOOL).reshape(-1)
    if chosen.size != arr.size:
        raise ValueError(f"a mask of {chosen.size} elements does not fit an array of {arr.size}")
    if isinstance(vals, Tensor | np.ndarray) and not np.can_cast(vals.dtype, arr.dtype):
        raise TypeError(f"cannot cast {vals.dtype} values to {arr.dtype} by the rule 'safe'")
    values = as_array(vals, arr.dtype).reshape(-1)
    if not values.size:
        if chosen.any():
            raise ValueError("there are no values to place")
        return
    if values.size > 1:
        turns = statistical.cumulative_sum(chosen, dtype=INT32) - 1
        values = values[turns % values.size]
    with arr.device._engine.lock:
        arr[...] = searching.where(chosen, values, arr.reshape(-1)).reshape(arr.shape)


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: Any = "fb", axis: Axes = None) -> Any:
    """View the array without the zeros at the front ("f") and back ("b") of each `axis`."""
    if isinstance(filt, list | tuple):  # it gives the type that it takes
        return np.trim_zeros(filt, trim, **({} if axis is None else {"axis": axis}))
    x, sides = as_array(filt), trim.lower()
    if sides not in ("f", "b", "fb", "bf"):
        raise ValueError(f'trim must be "f", "b" or "fb", not {trim!r}')
    axes, key = chosen_axes(axis, x.ndim), [slice(None)] * x.ndim
    found = np.zeros((len(axes), 3), INT32)
    if x.size and axes:
        found = manipulation.stack([_margins(x, along) for along in axes]).numpy()
    for along, (has_any, front, back) in zip(axes, found.tolist(), strict=True):
        stop = x.shape[along] - back * ("b" in sides)
        key[along] = slice(front * ("f" in sides), stop) if has_any else slice(0)
    return x[tuple(key)] if axes else x


def _flat_indices(a: ArrayLike) -> Tensor:
    return searching.nonzero(as_array(a).reshape(-1))[0]


def _margins(x: Tensor, axis: int) -> Tensor:
    """Find whether any element is not zero, and how many slices of zeros each end has."""
    is_filled = x.any(axis=tuple(other for other in range(x.ndim) if other != axis))
    ends = [searching.argmax(is_filled), searching.argmax(is_filled[::-1])]
    return manipulation.stack([is_filled.any().astype(INT32), *ends])
