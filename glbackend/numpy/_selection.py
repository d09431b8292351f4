"""Takes, puts and chooses elements by their indices or by conditions."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from glbackend.api import indexing, searching
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, INT64, INTEGERS, Rules
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_axis, broadcast_shapes
from glbackend.numpy._arguments import ON_BACKEND, ArrayLike, as_array, first_of, promoted, under
from glbackend.numpy._arithmetic import clip, where
from glbackend.numpy._creation import zeros_like
from glbackend.numpy._functions import implements, implements_by_rules
from glbackend.numpy._joining import concatenate, resize, stack
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._ranges import arange
from glbackend.numpy._reduction_options import flat_or_along
from glbackend.numpy._results import raise_if_any
from glbackend.numpy._rules import leave_to_numpy
from glbackend.numpy._shapes import broadcast_arrays, broadcast_to, moveaxis
from glbackend.numpy._writes import deliver


def indices_by_mode(indices: Any, size: int, mode: str) -> Any:
    """Wrap or clip `indices` into `size` elements, as `mode` says. "raise" leaves them alone."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f'mode must be "raise", "wrap" or "clip", not {mode!r}')
    if type(indices) is bool or (type(indices) in (list, tuple) and indices):
        indices = (
            as_array(indices)
            if first_of([indices], ON_BACKEND) is not None
            else np.asarray(indices)
        )
    if getattr(indices, "dtype", None) == BOOL:  # they count as 0 and 1, and are no mask
        indices = indices.astype(INT64)
    if mode == "raise" or not size:
        return indices
    wide = as_array(indices).astype(INT64, casting="same_kind" if np.size(indices) else "unsafe")
    return wide % size if mode == "wrap" else clip(wide, 0, size - 1)


@implements_by_rules(np.take)
def take(
    rules: Rules,
    a: ArrayLike,
    indices: Any,
    axis: int | None = None,
    out: Any = None,
    mode: str = "raise",
) -> Tensor:
    """Take the slices at `indices` along `axis`, or with no axis the elements in flat order."""
    x = under(rules, a)
    size = x.size if axis is None else x.shape[as_axis(axis, x.ndim)]
    return deliver(indexing.take(x, indices_by_mode(indices, size, mode), axis=axis), out)


@implements_by_rules(np.take_along_axis)
def take_along_axis(rules: Rules, arr: ArrayLike, indices: Any, axis: int | None = -1) -> Tensor:
    """Take the elements at `indices` along `axis`. The other axes of the two broadcast."""
    x = under(rules, arr)
    if axis is None:
        x, axis = x.reshape(-1), 0
    return indexing.take_along_axis(x, indices, axis=axis)


def _target(a: Any) -> ndarray:
    leave_to_numpy(array=not isinstance(a, Tensor))
    return as_array(a)


@implements(np.put)
def put(a: Tensor, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    """Write `v`, repeated as needed, at the flat indices `ind`."""
    x = _target(a)
    x.flat[indices_by_mode(ind, x.size, mode)] = v


@implements(np.putmask)
def putmask(a: Tensor, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Write to `a` where `mask` holds, from `values` repeated to the size of `a`."""
    x, chosen = _target(a), as_array(mask, BOOL)
    if chosen.size != x.size:
        raise ValueError(f"a mask of {chosen.size} elements does not fit {x.size}")
    given = as_array(values).astype(x.dtype, casting="safe") if hasattr(values, "dtype") else values
    if (new := as_array(given, x.dtype)).size:
        with x.device._engine.lock:
            x[...] = where(chosen.reshape(x.shape), resize(new, x.shape), x)


@implements(np.put_along_axis)
def put_along_axis(arr: Tensor, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Write `values` at `indices` along `axis`."""
    x, chosen = _target(arr), as_array(indices)
    if chosen.dtype not in INTEGERS:
        raise IndexError(f"indices must be integers, not {chosen.dtype}")
    if chosen.ndim != (1 if axis is None else x.ndim):
        raise ValueError(f"indices of shape {chosen.shape} do not fit the shape {x.shape}")
    if axis is None:
        x.flat[chosen] = broadcast_to(as_array(values, x.dtype), chosen.shape)
        return
    key = [arange(size).reshape(size, *[1] * (x.ndim - at - 1)) for at, size in enumerate(x.shape)]
    key[as_axis(axis, x.ndim)] = chosen
    x[tuple(key)] = values


@implements(np.choose)
def choose(a: ArrayLike, choices: Any, out: Any = None, mode: str = "raise") -> Tensor:
    """Take each element from the one of `choices` that the element of `a` numbers."""
    index, options = (
        as_array(a).astype(INT64, casting="safe"),
        stack(broadcast_arrays(*promoted(*choices))),
    )
    if mode == "raise":
        index = raise_if_any(
            (index < 0) | (index >= len(options)), index, "choose has no such choice"
        )
    index = indices_by_mode(index, len(options), "clip" if mode == "raise" else mode)
    shape = broadcast_shapes(index.shape, options.shape[1:])
    options = broadcast_to(moveaxis(options, 0, -1), (*shape, len(options)))
    chosen = take_along_axis(options, broadcast_to(index, shape)[..., None])
    return deliver(chosen.reshape(shape), out)


@implements(np.select)
def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Tensor:
    """Take each element from the choice of the first condition that holds, or from `default`."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs one choice for each condition, and at least one")
    result, *choices = promoted(default, *choicelist)
    for condition, choice in zip(map(as_array, condlist[::-1]), choices[::-1], strict=True):
        if condition.dtype != BOOL:
            raise TypeError(f"select's conditions must be bools, not {condition.dtype}")
        result = where(condition, choice, result)
    return result


@implements(np.piecewise)
def piecewise(
    x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any
) -> Tensor:
    """Give each element the value or the function of the last condition that holds.

    One more function is for the elements that meet no condition, which are otherwise 0.
    """
    values, conditions = as_array(x), as_array(condlist, BOOL)
    masks = list(conditions) if conditions.ndim > values.ndim else [conditions]
    if len(funclist) == len(masks) + 1:
        masks.append(~stack(masks).any(0))
    if len(funclist) != len(masks):
        raise ValueError(f"{len(masks)} condition(s) need as many functions, or one more")
    result = zeros_like(values)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif (chosen := values[mask]).size:
            result[mask] = piece(chosen, *args, **kw)
    return result


def _on_host(obj: Any) -> Any:
    """Download indices that decide a result's shape."""
    return (
        obj
        if isinstance(obj, slice) or type(obj) is int
        else np.asarray(obj, None if np.size(obj) else int)
    )


@implements(np.delete)
def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Tensor:
    """Copy the array without the slices `obj` along `axis`, or by default those elements."""
    x, along = flat_or_along(as_array(arr), axis)
    if type(obj) is int and -x.shape[along] <= obj < x.shape[along]:
        before, place = (slice(None),) * along, obj % x.shape[along]
        return concatenate(
            [x[(*before, slice(place))], x[(*before, slice(place + 1, None))]], along
        )
    return take(x, np.delete(np.arange(x.shape[along]), _on_host(obj)), along)


@implements(np.insert)
def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Tensor:
    """Copy the array with `values` before the slices `obj` along `axis`, or flattened."""
    x, along = flat_or_along(as_array(arr), axis)
    size, places, new = x.shape[along], _on_host(obj), as_array(values, x.dtype)
    count = len(np.insert(np.empty(size, bool), places, False)) - size
    if count == 1:  # one place takes any number of slices
        new = new.reshape((1,) * (x.ndim - new.ndim) + new.shape)
        new = new if isinstance(places, slice) or np.ndim(places) else moveaxis(new, 0, along)
        count = new.shape[along]
    new = broadcast_to(new, (*x.shape[:along], count, *x.shape[along + 1 :]))
    order = np.insert(np.arange(size), places, np.arange(size, size + count))
    return take(concatenate([x, new], along), order, along)


@implements(np.searchsorted)
def searchsorted(
    a: ArrayLike, v: ArrayLike, side: Literal["left", "right"] = "left", sorter: Any = None
) -> Tensor:
    """Find the places at which the values `v` would keep the ascending vector `a` in order."""
    table, values = promoted(as_array(a), as_array(v))
    return searching.searchsorted(table, values, side=side, sorter=sorter)


@implements(np.digitize)
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Tensor:
    """Find the number of the bin that each element falls in. The edges rise or fall."""
    values, edges = as_array(x), as_array(bins)
    if "c" in (values.dtype.kind, edges.dtype.kind):
        raise UnsupportedError("complex numbers have no bins")
    side: Literal["left", "right"] = "left" if right else "right"
    if edges.ndim != 1 or edges.size < 2:
        return searchsorted(edges, values, side)
    falls = edges[0] > edges[-1]
    rising = where(falls, edges[::-1], edges)
    places = searchsorted(
        raise_if_any(rising[1:] < rising[:-1], rising, "bins must rise or fall"), values, side
    )
    return where(falls, edges.size - places, places)
