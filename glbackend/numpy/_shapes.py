"""Views of an array in another shape or order."""

from typing import Any

import numpy as np

from glbackend.api import manipulation
from glbackend.array.order import as_stored, is_column_major, is_contiguous, letter_of, meeting
from glbackend.array.shapes import swap_axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Rules
from glbackend.core.layout import ShapeLike, as_axes, as_axis, as_int, as_ints
from glbackend.numpy._arguments import ArrayLike, as_array
from glbackend.numpy._functions import implements, implements_by_rules


@implements_by_rules(np.reshape)
def reshape(
    rules: Rules, a: ArrayLike, /, shape: ShapeLike, order: Any = "C", *, copy: bool | None = None
) -> Tensor:
    """Give the elements a new `shape`, where one size may be -1. It is a view if strides allow."""
    x = as_array(a)
    if (letter := _reading_order(rules, x, order)) == "K":
        raise ValueError("order 'K' is not permitted for reshaping")
    if shape is None:
        return x[...]
    if letter == "F":
        return manipulation.reshape(x.T, as_ints(shape)[::-1], copy=copy).T
    return manipulation.reshape(x, shape, copy=copy)


@implements_by_rules(np.ravel)
def ravel(rules: Rules, a: ArrayLike, order: Any = "C") -> Tensor:
    """Flatten the array to one axis. The result is a view if the elements are contiguous."""
    x = as_array(a)
    letter = _reading_order(rules, x, order)
    x = x.T if letter == "F" else as_stored(x, meeting([x])) if letter == "K" else x
    return manipulation.reshape(x, x.size, copy=None if is_contiguous(x) else True)


def _reading_order(rules: Rules, x: Tensor, order: Any) -> str:
    """Check `order`, and decide what "A" means for `x`."""
    letter = letter_of(order, "C")
    if rules.narrows and letter in "AK" and x.ndim > 1:
        raise ValueError(f'a tensor has no memory order, so order is "C" or "F", not {order!r}')
    return letter if letter != "A" else "F" if is_column_major(x) else "C"


@implements(np.transpose)
def transpose(a: ArrayLike, axes: ShapeLike | None = None) -> Tensor:
    """View the array with its axes in the order `axes`, by default reversed."""
    x = as_array(a)
    return x.T if axes is None else manipulation.permute_dims(x, axes)


permute_dims = transpose


@implements(np.matrix_transpose)
def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """View the array with its last two axes swapped."""
    return as_array(x).mT


@implements(np.swapaxes)
def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Tensor:
    """View the array with two axes swapped."""
    return swap_axes(as_array(a), axis1, axis2)


@implements(np.moveaxis)
def moveaxis(a: ArrayLike, source: ShapeLike, destination: ShapeLike) -> Tensor:
    """View the array with the axes `source` moved to `destination`."""
    return manipulation.moveaxis(as_array(a), source, destination)


@implements(np.rollaxis)
def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Tensor:
    """View the array with `axis` moved before the one that is now at `start`."""
    x = as_array(a)
    axis = as_axis(axis, x.ndim)
    start = start if start == x.ndim else as_axis(start, x.ndim)
    return moveaxis(x, axis, start - (axis < start))


@implements(np.expand_dims)
def expand_dims(a: ArrayLike, axis: ShapeLike) -> Tensor:
    """View the array with new axes of size 1, which are the result's `axis`."""
    return manipulation.expand_dims(as_array(a), axis)


@implements(np.squeeze)
def squeeze(a: ArrayLike, axis: ShapeLike | None = None) -> Tensor:
    """View the array without the given axes of size 1, or by default without all such axes."""
    return manipulation.squeeze(as_array(a), axis)


@implements(np.broadcast_to)
def broadcast_to(array: ArrayLike, shape: ShapeLike, subok: bool = False) -> Tensor:
    """View the array repeated to fill `shape`. The view is read-only."""
    return manipulation.broadcast_to(as_array(array), shape)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: ArrayLike, subok: bool = False) -> tuple[Tensor, ...]:
    """View the arrays in their common shape. Those that had another shape are read-only."""
    arrays = [as_array(x)._viewable()._as_array() for x in args]
    views = manipulation.broadcast_arrays(*arrays)
    return tuple(
        x if x.shape == view.shape else view for x, view in zip(arrays, views, strict=True)
    )


@implements(np.flip)
def flip(m: ArrayLike, axis: ShapeLike | None = None) -> Tensor:
    """View the array reversed along `axis`, by default along all."""
    return manipulation.flip(as_array(m), axis=axis)


@implements(np.fliplr)
def fliplr(m: ArrayLike) -> Tensor:
    """View the array with its columns reversed."""
    return flip(m, 1)


@implements(np.flipud)
def flipud(m: ArrayLike) -> Tensor:
    """View the array with its rows reversed."""
    return flip(m, 0)


@implements(np.rot90)
def rot90(m: ArrayLike, k: int = 1, axes: ShapeLike = (0, 1)) -> Tensor:
    """View the array turned `k` quarter turns, from the first of `axes` towards the second."""
    x, turns = as_array(m), as_int(k) % 4
    plane = as_axes(axes, x.ndim)
    if len(plane) != 2:
        raise ValueError(f"rot90 turns in the plane of two axes, not {axes}")
    flipped = flip(x, [(), plane[1:], plane, plane[:1]][turns])
    return swap_axes(flipped, *plane) if turns % 2 else flipped


def with_rank(rank: int, x: Tensor) -> Tensor:
    """Add axes of size 1 up to `rank`, where NumPy's `atleast_` functions add them."""
    if x.ndim >= rank:
        return x
    shape = (1,) * (min(rank, 2) - x.ndim) + x.shape
    return x.reshape((*shape, 1) if rank == 3 else shape)


def _at_least(rank: int, arrays: tuple[ArrayLike, ...]) -> Any:
    results = tuple(with_rank(rank, as_array(a)) for a in arrays)
    return results[0] if len(results) == 1 else results


@implements(np.atleast_1d)
def atleast_1d(*arys: ArrayLike) -> Any:
    """View each array with at least one axis."""
    return _at_least(1, arys)


@implements(np.atleast_2d)
def atleast_2d(*arys: ArrayLike) -> Any:
    """View each array with at least two axes."""
    return _at_least(2, arys)


@implements(np.atleast_3d)
def atleast_3d(*arys: ArrayLike) -> Any:
    """View each array with at least three axes."""
    return _at_least(3, arys)
