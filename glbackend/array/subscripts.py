"""Parses the key of `x[key]`, by NumPy's rules."""

import operator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.base import TensorBase, check_backend
from glbackend.core.dtypes import BOOL, INT64, Array
from glbackend.core.layout import MAX_RANK, Layout, Shape
from glbackend.graph import build, movement, tracing
from glbackend.graph.checks import index_error
from glbackend.graph.scalars import recipe_of


class ArrayIndex(NamedTuple):
    """An array of integers for one axis, or a mask for as many axes as it has."""

    array: TensorBase | Array
    axes: range  # of the view
    source_axis: int  # the first of them in the indexed tensor, for error messages

    @property
    def is_integer(self) -> bool:
        """Tell whether it is a traced 0-d tensor, which outside a trace is read as an int."""
        return isinstance(self.array, TensorBase) and not self.array.ndim and not self.is_mask

    @property
    def is_mask(self) -> bool:
        return self.array.dtype == BOOL


class Subscript(NamedTuple):
    """A parsed key: the view that its integers and slices make, and the arrays that index that."""

    layout: Layout
    arrays: list[ArrayIndex]
    axis: int  # of the result, at which the arrays' axes go
    is_element: bool  # integers alone name one element, which NumPy gives as a copy

    def grouped(self) -> tuple[Layout, Shape]:
        """Move the arrays' axes together at `axis`. Also return the shape with those merged."""
        chosen = [axis for index in self.arrays for axis in index.axes]
        others = [axis for axis in range(len(self.layout.shape)) if axis not in chosen]
        sizes = [self.layout.shape[axis] for axis in others]
        sizes.insert(self.axis, prod(self.layout.shape[axis] for axis in chosen))
        others[self.axis : self.axis] = chosen
        return self.layout.permuted(others), tuple(sizes)


def basic_layout(key: Any, layout: Layout) -> Layout | None:
    """Apply a valid key of integers, slices and None, quickly. For any other, return None."""
    shape, strides, offset = layout
    items = key if type(key) is tuple else (key,)
    sizes: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()
    axis, rank = 0, len(shape)
    for item in items:
        if item is None and len(items) + rank <= MAX_RANK:
            sizes, steps = (*sizes, 1), (*steps, 0)
            continue
        if axis == rank:
            return None
        size, stride = shape[axis], strides[axis]
        axis += 1
        if type(item) is slice:
            start, stop, step = item.indices(size)
            length = len(range(start, stop, step)) if step != 1 or stop < start else stop - start
            offset += start * stride
            sizes += (length,)
            steps += (step * stride if length > 1 else stride,)
        elif type(item) is int and -size <= item < size:
            offset += item % size * stride
        else:
            return None
    # Through `tuple`, since a NamedTuple's own constructor would be a third of the time.
    return tuple.__new__(Layout, (sizes + shape[axis:], steps + strides[axis:], offset))


def parse(key: Any, layout: Layout) -> Subscript:
    """Parse any `key` for a tensor that has `layout`, or raise IndexError."""
    items = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    rank, named = len(layout.shape), sum(map(_axes_named, items))
    ellipses = sum([item is ... for item in items])
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis (...)")
    if named > rank:
        raise IndexError(f"too many indices: {named} for a tensor of {rank} axes")
    shape: list[int] = []
    strides: list[int] = []
    arrays: list[ArrayIndex] = []
    choosers: list[tuple[int, int]] = []  # where each integer and array is, in key and view
    offset, axis = layout.offset, 0
    for place, item in enumerate(items if ellipses else [*items, ...]):
        count = rank - named if item is ... else _axes_named(item)
        sizes, steps = layout.shape[axis : axis + count], layout.strides[axis : axis + count]
        if isinstance(item, int):
            check_range(item, item, sizes[0], axis)
            choosers.append((place, len(shape)))
            offset += item % sizes[0] * steps[0]
            sizes = steps = ()
        elif isinstance(item, slice):
            kept = range(sizes[0])[item]
            offset += kept.start * steps[0]
            sizes, steps = (len(kept),), (kept.step * steps[0] if len(kept) > 1 else steps[0],)
        elif item is None:
            sizes, steps = (1,), (0,)
        elif item is not ...:
            if item.dtype == BOOL and item.shape != sizes:
                item = _empty_mask(item.shape, sizes, axis)
            if not count:  # a lone True or False masks a new axis
                sizes, steps = (1,), (0,)
            choosers.append((place, len(shape)))
            arrays.append(ArrayIndex(item, range(len(shape), len(shape) + len(sizes)), axis))
        shape += sizes
        strides += steps
        axis += count
    if len(shape) > MAX_RANK:
        raise IndexError(f"a tensor has at most {MAX_RANK} axes, not {len(shape)}")
    adjacent = bool(choosers) and choosers[-1][0] - choosers[0][0] == len(choosers) - 1
    view = Layout(tuple(shape), tuple(strides), offset)
    return Subscript(view, arrays, choosers[0][1] if adjacent else 0, not shape and not ellipses)


def check_range(lowest: int, highest: int, size: int, axis: int) -> None:
    """Raise IndexError unless indices from `lowest` to `highest` fit an axis of `size`."""
    if lowest < -size or highest >= size:
        raise index_error(highest if highest >= size else lowest, size, axis)


def index_array(value: Any) -> TensorBase | Array:
    """Convert `value` to a tensor or array of integers or bools, or raise IndexError."""
    value = _loops_tensor(value)
    if isinstance(value, list) and tracing.active.get() is not None:
        value = _joined_integers(list(map(_loops_tensor, value)))
    array = value if isinstance(value, TensorBase) else np.asarray(value)
    if not array.size and not hasattr(value, "dtype"):  # NumPy makes floats of an empty list
        return np.empty(array.shape, np.intp)
    if array.dtype.kind not in "biu":
        found = f"{array.dtype} values" if array.ndim else f"a {type(value).__name__}"
        raise IndexError(
            "an index is an integer, a slice, None, ... or an array of integers or bools, "
            f"not {found}"
        )
    return array


def _loops_tensor(value: Any) -> Any:
    """Convert a loop's counter to a tensor, which then indexes as any traced integer does."""
    recipe = recipe_of(value)
    return value if recipe is None else recipe.tensor()


def _joined_integers(items: list[Any]) -> TensorBase | list[Any]:
    """Join a list of integers into one tensor if any is a tensor, which a trace cannot read."""
    tensors = [x for x in items if isinstance(x, TensorBase)]
    others = [x for x in items if not isinstance(x, TensorBase)]
    if not tensors or any(x.ndim or x.dtype.kind not in "iu" for x in tensors):
        return items
    if not all(isinstance(x, int | np.integer) for x in others):
        return items
    check_backend(tensors[0]._backend, tensors)
    parts = [
        build.cast(x._node, INT64) if isinstance(x, TensorBase) else build.constant(int(x), INT64)
        for x in items
    ]
    return tensors[0]._new(movement.concat([build.reshape(x, (1,)) for x in parts], 0))


def _item(item: Any) -> Any:
    if type(item) is int or item is None or item is ... or isinstance(item, slice):
        return item
    item = _loops_tensor(item)
    if isinstance(item, TensorBase):
        is_integer = not item.ndim and item.dtype.kind in "iu"
        if is_integer and tracing.is_traced(item._node):
            return item
    else:
        is_integer = hasattr(item, "__index__") and not isinstance(
            item, bool | np.bool_ | np.ndarray
        )
    return operator.index(item) if is_integer else index_array(item)


def _empty_mask(shape: Shape, sizes: Shape, axis: int) -> Array:
    """Accept a mask that differs from `sizes` only by empty axes, as one that chooses nothing."""
    if any(given not in (0, size) for given, size in zip(shape, sizes, strict=True)):
        raise IndexError(f"a mask of shape {shape} does not match the sizes {sizes} at axis {axis}")
    return np.zeros(sizes, BOOL)


def axes_named(item: Any) -> int:
    """Count the axes of a tensor that one item of a key takes."""
    return _axes_named(_item(item))


def _axes_named(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return 1 if isinstance(item, int | slice) or item.dtype != BOOL else item.ndim
