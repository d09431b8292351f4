"""Memory order, which only the arrays of glbackend.numpy have.

A storage is always row-major. An array in another order is a transposed view of a whole storage.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from glbackend.array.base import AnyTensor, TensorBase
from glbackend.array.shapes import memory_layout, note_possible_view, visible_layout
from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout, Shape, broadcast_shapes, contiguous, merged

Order: TypeAlias = tuple[int, ...] | None  # the axes, outermost first; None is row-major

_LETTERS = frozenset("CFAK")


def order_of(x: Any) -> Order:
    """Find the memory order of a tensor or a NumPy array, as `order="K"` would keep it."""
    if isinstance(x, TensorBase):
        layout = x._layout
        return None if layout is None else by_strides(layout[0], layout[1])
    is_permuted = isinstance(x, np.ndarray) and not x.flags.c_contiguous
    return by_strides(x.shape, x.strides) if is_permuted else None


@lru_cache(maxsize=1024)
def by_strides(shape: Shape, strides: tuple[int, ...]) -> Order:
    """Sort the axes by falling stride."""
    if 0 in shape:
        return None
    return normal(shape, sorted(range(len(shape)), key=lambda axis: -abs(strides[axis])))


def normal(shape: Shape, axes: Iterable[int]) -> Order:
    """Put an order of `axes` in canonical form, where those of length 1 keep their own places."""
    moving = [axis for axis in axes if shape[axis] > 1]
    if moving == sorted(moving) or 0 in shape:
        return None
    rest = iter(moving)
    return tuple([next(rest) if size > 1 else axis for axis, size in enumerate(shape)])


def column_major(shape: Shape) -> Order:
    return normal(shape, range(len(shape))[::-1])


def meeting(operands: Sequence[Any]) -> Order:
    """Find the order of an elementwise result of `operands`, which broadcast together."""
    for x in operands:
        if order_of(x) is not None:
            break
    else:
        return None
    return iterated(*[steps_of(x) for x in operands if isinstance(x, TensorBase | np.ndarray)])


def steps_of(x: TensorBase | Array) -> tuple[Shape, tuple[int, ...]]:
    """Return the shape and the strides of a tensor or a NumPy array."""
    return x._strided[:2] if isinstance(x, TensorBase) else (x.shape, x.strides)


@lru_cache(maxsize=1024)
def iterated(*operands: tuple[Shape, tuple[int, ...]]) -> Order:
    """Sort the axes as NumPy's iterator does. Where operands disagree, row-major order wins."""
    shape = broadcast_shapes(*[own for own, _ in operands])
    strides = [Layout(*operand).broadcast_to(shape).strides for operand in operands]

    def votes(axis: int, other: int) -> list[bool]:
        return [abs(x[axis]) < abs(x[other]) for x in strides if x[axis] and x[other]]

    return normal(shape, _by_consent(reversed(range(len(shape))), votes)[::-1])


def of_joined(parts: Sequence[TensorBase], shape: Shape) -> Order:
    """Find the order that NumPy gives `parts` when it joins them into `shape`."""
    if not any(map(order_of, parts)):
        return None
    layouts = [x._strided.axes() for x in parts]

    def votes(one: int, other: int) -> list[bool]:
        pairs = [(x[one], x[other]) for x in layouts if x[one][0] != 1 and x[other][0] != 1]
        return [abs(first[1]) > abs(second[1]) for first, second in pairs]

    return normal(shape, _by_consent(range(len(shape)), votes))


def _by_consent(axes: Iterable[int], votes: Callable[[int, int], list[bool]]) -> list[int]:
    """Insertion-sort the axes. One moves ahead of another only if all arrays that vote agree."""
    placed: list[int] = []
    for axis in axes:
        place = len(placed)
        for at in reversed(range(place)):
            if not all(said := votes(axis, placed[at])):
                break
            place = at if said else place
        placed.insert(place, axis)
    return placed


@lru_cache(maxsize=1024)
def dense(shape: Shape, order: tuple[int, ...]) -> Layout:
    """Make the layout of `shape` that fills its storage, with its axes in `order`."""
    stored = contiguous(tuple([shape[axis] for axis in order]))
    return stored.permuted([order.index(axis) for axis in range(len(shape))])


def as_stored(x: AnyTensor, order: Order) -> AnyTensor:
    """View `x` with its axes in `order`."""
    return x if order is None else x._view(x._strided.permuted(order))


def turned_back(x: AnyTensor, order: Order) -> AnyTensor:
    """Put the axes back in their places, undoing `as_stored`."""
    return x if order is None else as_stored(x, tuple(map(order.index, range(len(order)))))


def copy_in_order(x: AnyTensor, order: Order) -> AnyTensor:
    """Copy `x` into the memory order `order`. No element moves until one is needed."""
    return turned_back(x._new(as_stored(x, order)._node), order)._as_array(x)


def arranged(x: AnyTensor, order: Order) -> AnyTensor:
    """Put a new result in `order`, copying it unless it fills its storage that way already."""
    if x._layout is None and order is None:
        return x
    is_so = as_stored(x, order)._strided.is_whole(x._storage.base.size)
    return x if is_so else copy_in_order(x, order)


def filling(x: TensorBase) -> Order:
    """Find the order of `x` if it is a transposition of its whole storage, or else return None."""
    order = order_of(x)
    return order if order and x._strided.permuted(order).is_whole(x._storage.base.size) else None


def call_in_order(function: Callable[..., Any], operands: Sequence[Any], order: Order) -> Any:
    """Call an elementwise `function` with the axes in `order`, to read memory sequentially."""
    if order is None:
        return function(*operands)
    result = function(*[_aligned(x, order) for x in operands])
    if isinstance(result, tuple):
        return tuple([turned_back(arranged(x, None), order) for x in result])
    return turned_back(arranged(result, None), order)


def _aligned(x: Any, order: tuple[int, ...]) -> Any:
    if not isinstance(x, TensorBase | np.ndarray) or not x.ndim:
        return x
    added = len(order) - x.ndim
    if isinstance(x, np.ndarray):
        return x[(None,) * added].transpose(order)
    shape, strides, offset = x._strided
    return x._view(Layout((1,) * added + shape, (0,) * added + strides, offset).permuted(order))


def is_contiguous(x: TensorBase) -> bool:
    """Tell whether the elements are contiguous, in row-major order."""
    note_possible_view(x)
    return not x.size or merged(memory_layout(x)).strides in ((), (1,))


def is_column_major(x: Any) -> bool:
    """Tell whether a tensor or an array is contiguous in column-major order, and in no other."""
    if (order := order_of(x)) is None or order != column_major(x.shape):
        return False
    if isinstance(x, np.ndarray):
        return x.flags.f_contiguous
    return merged(visible_layout(x).permuted(order)).strides == (1,)


def letter_of(order: Any, default: str) -> str:
    """Check an `order` argument, and return it as "C", "F", "A" or "K"."""
    if order is None or (type(order) is str and order in _LETTERS):
        return order or default
    np.empty(0).copy(order)  # for NumPy's own error
    return (order.decode() if isinstance(order, bytes) else order).upper()


def named(letter: str, x: Any, shape: Shape | None = None) -> Order:
    """Find the order that `letter` means for a new array like `x`, or for one of `shape`."""
    if letter == "K":
        if shape is None or shape == x.shape:
            return order_of(x)
        is_alike = len(shape) == x.ndim and order_of(x) is not None
        return by_strides(shape, steps_of(x)[1]) if is_alike else None
    is_reversed = letter == "F" or (letter == "A" and is_column_major(x))
    return column_major(x.shape if shape is None else shape) if is_reversed else None


def of_elementwise(letter: str, operands: Sequence[Any]) -> Order:
    """Find the order that `letter` means for a ufunc's result."""
    if letter in "CK":
        return meeting(operands) if letter == "K" else None
    arrays = [x for x in operands if isinstance(x, TensorBase | np.ndarray)]
    shape = broadcast_shapes(*[x.shape for x in arrays])
    return column_major(shape) if letter == "F" or all(map(_suits_fortran, arrays)) else None


def of_product(letter: str, operands: Sequence[Any], ranks: Sequence[int], shape: Shape) -> Order:
    """Find the order that `letter` means for a product of stacks, whose items have `ranks`.

    For "K", the stacks' axes keep the operands' order.
    """
    if letter != "K":
        is_reversed = letter == "F" or (letter == "A" and all(map(_suits_fortran, operands)))
        return column_major(shape) if is_reversed else None
    pairs = zip(operands, ranks, strict=False)
    steps = [(*steps_of(x), rank) for x, rank in pairs if isinstance(x, TensorBase | np.ndarray)]
    stacks = iterated(*[(own[:-rank], strides[:-rank]) for own, strides, rank in steps])
    return stacks and normal(shape, [*stacks, *range(len(stacks), len(shape))])


def _suits_fortran(x: Any) -> bool:
    if not isinstance(x, TensorBase):
        return np.asarray(x).flags.f_contiguous
    return merged(visible_layout(x).permuted(range(x.ndim)[::-1])).strides in ((), (1,))
