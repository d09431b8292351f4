"""Shapes, and strided views of a flat row-major sequence of elements."""

import operator
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

import numpy as np
from numpy.exceptions import AxisError

from glbackend.core.errors import UnsupportedError

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]

MAX_RANK = 64  # NumPy's own limit
_MAX_ELEMENTS = sys.maxsize // 16  # so that the bytes of any dtype can be counted


class Layout(NamedTuple):
    """A strided view. Its element `c` is element `offset + dot(c, strides)` of the flat source."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def repeats(self) -> int:
        """Count how many times broadcasting shows each element."""
        return prod(size for size, stride in self.axes() if stride == 0)

    @property
    def first(self) -> int:
        """Return the lowest index that the view reads."""
        return self.offset + sum((size - 1) * stride for size, stride in self.axes() if stride < 0)

    @property
    def last(self) -> int:
        """Return the highest index that the view reads."""
        return self.offset + sum((size - 1) * stride for size, stride in self.axes() if stride > 0)

    def axes(self) -> list[tuple[int, int]]:
        """List each axis's size and stride, outermost first."""
        return list(zip(self.shape, self.strides, strict=True))

    @lru_cache(maxsize=1024)  # noqa: B019
    def is_whole(self, source_size: int) -> bool:
        """Tell whether the view shows all `source_size` elements, in their own order."""
        return self.size == source_size and merged(self)[1:] in (((1,), 0), ((), 0))

    def permuted(self, order: Sequence[int]) -> "Layout":
        shape, strides, offset = self
        return Layout(
            tuple([shape[at] for at in order]), tuple([strides[at] for at in order]), offset
        )

    def flipped(self, axes: Sequence[int]) -> "Layout":
        strides = tuple(-step if axis in axes else step for axis, step in enumerate(self.strides))
        to_end = sum((self.shape[axis] - 1) * self.strides[axis] for axis in axes)
        return Layout(self.shape, strides, self.offset + to_end)

    @lru_cache(maxsize=1024)  # noqa: B019 (a layout is a plain value)
    def broadcast_to(self, shape: Shape) -> "Layout":
        added = len(shape) - len(self.shape)
        if added < 0 or any(
            old not in (1, new) for old, new in zip(self.shape, shape[added:], strict=True)
        ):
            raise ValueError(f"cannot broadcast shape {self.shape} to {shape}")
        kept = tuple(0 if size == 1 else stride for size, stride in self.axes())
        return Layout(shape, (0,) * added + kept, self.offset)

    @lru_cache(maxsize=1024)  # noqa: B019
    def reshaped(self, shape: Shape) -> "Layout | None":
        """View the same elements in another shape. Return None if strides cannot express that."""
        if self.size == 0:
            return contiguous(shape)
        if shape == self.shape and 1 not in shape:
            return self
        remaining = merged(self).axes()
        strides = []
        beyond = remaining[-1][1] if remaining else 1  # what NumPy gives an axis of length 1
        for size in reversed(shape):
            if size == 1:
                strides.append(beyond)
                continue
            available, stride = remaining.pop()
            if available % size:
                return None
            strides.append(stride)
            beyond = stride * size
            if available > size:
                remaining.append((available // size, stride * size))
        return Layout(shape, tuple(reversed(strides)), self.offset)


def _from_axes(axes: Sequence[tuple[int, int]], offset: int) -> Layout:
    return Layout(tuple(size for size, _ in axes), tuple(stride for _, stride in axes), offset)


@lru_cache(maxsize=1024)
def contiguous(shape: Shape) -> Layout:
    """Make the row-major layout of `shape`."""
    return Layout(shape, tuple(prod(shape[axis + 1 :]) for axis in range(len(shape))))


@lru_cache(maxsize=1024)
def merged(layout: Layout) -> Layout:
    """Merge axes, to give the layout of lowest rank with the same elements in the same order."""
    axes: list[tuple[int, int]] = []
    for size, stride in layout.axes():
        if axes and axes[-1][1] == size * stride:
            axes[-1] = (axes[-1][0] * size, stride)
        elif size != 1:
            axes.append((size, stride))
    return _from_axes(axes, layout.offset)


@lru_cache(maxsize=1024)
def compose(outer: Layout, inner: Layout) -> Layout | None:
    """Combine the view `outer` of the view `inner` into one merged layout, or return None.

    That is possible when each step along an outer axis moves along one inner axis, and never off
    its end.
    """
    inner = merged(inner)
    blocks = contiguous(inner.shape).strides
    start = [outer.offset // block % size for block, size in zip(blocks, inner.shape, strict=True)]
    lowest, highest = start.copy(), start.copy()
    axes: list[tuple[int, int]] = []  # innermost first
    remaining = merged(outer).axes()
    while remaining:
        size, stride = remaining.pop()
        if stride == 0:
            axes.append((size, 0))
            continue
        axis = next(axis for axis, block in enumerate(blocks) if block <= abs(stride))
        step, misfit = divmod(stride, blocks[axis])
        if misfit:
            return None
        if abs(step) * (size - 1) >= inner.shape[axis]:  # spans several inner axes: split it
            within, misfit = divmod(inner.shape[axis], abs(step))
            if misfit or size % within:
                return None
            remaining.append((size // within, stride * within))
            size = within
        (highest if step > 0 else lowest)[axis] += step * (size - 1)
        if lowest[axis] < 0 or highest[axis] >= inner.shape[axis]:
            return None
        axes.append((size, step * inner.strides[axis]))
    offset = inner.offset + sum(map(operator.mul, start, inner.strides))
    return merged(_from_axes(axes[::-1], offset))


def position_in(axes: Sequence[tuple[int, int]], index: int) -> int:
    """Find the offset of element `index`, in row-major order, of axes given by size and stride."""
    position = 0
    for size, stride in reversed(axes):
        index, along = divmod(index, size or 1)
        position += along * stride
    return position


def is_nested(layout: Layout) -> bool:
    """Tell whether each stride is longer than the span of all the axes with shorter strides."""
    return first_overlap(layout) is None


def first_overlap(layout: Layout) -> tuple[int, int] | None:
    """Find the first axis that breaks `is_nested`, and the axis with the next shorter stride."""
    moving = [at for at, size in enumerate(layout.shape) if size > 1]
    reach, before = 0, 0
    for axis in sorted(moving, key=lambda at: abs(layout.strides[at])):
        if abs(layout.strides[axis]) <= reach:
            return axis, before
        reach, before = reach + (layout.shape[axis] - 1) * abs(layout.strides[axis]), axis
    return None


def may_overlap(a: Layout, b: Layout) -> bool:
    """Tell whether two views of one source may share an element. False is always right."""
    return _may_overlap(a[:2], b[:2], b.offset - a.offset)


@lru_cache(maxsize=1024)  # by distance, which recurs in a loop over an array's slices
def _may_overlap(first: tuple[Shape, Shape], second: tuple[Shape, Shape], distance: int) -> bool:
    a, b = Layout(*first), Layout(*second, distance)
    if a.last < b.first or b.last < a.first:
        return False
    # Slices that interleave, like a matrix's columns, are apart in their remainders by a stride.
    for period in {abs(stride) for stride in a.strides + b.strides} - {0, 1}:
        gap = (b.first - a.first) % period
        if _reach(a, period) < gap < period - _reach(b, period):
            return False
    return True


def _reach(layout: Layout, period: int) -> int:
    """Measure a view's span, along only the axes whose strides `period` does not divide."""
    return sum((size - 1) * abs(stride) for size, stride in layout.axes() if stride % period)


def as_int(value: Any) -> int:
    """Convert as `operator.index` does.

    A float or None raises UnsupportedError, since some of NumPy's functions accept those.
    """
    if value is None or isinstance(value, float | np.floating | np.bool_):
        raise UnsupportedError(
            f"{type(value).__name__!r} object cannot be interpreted as an integer"
        )
    return operator.index(value)


def as_ints(values: ShapeLike) -> tuple[int, ...]:
    """Convert one integer, or several, to a tuple."""
    if type(values) is tuple or (
        isinstance(values, Iterable) and getattr(values, "ndim", None) != 0
    ):
        return tuple([value if type(value) is int else as_int(value) for value in values])
    return (as_int(values),)


def as_shape(shape: ShapeLike) -> Shape:
    """Convert `shape` to a tuple of sizes. Raise ValueError if no array could have it."""
    sizes = as_ints(shape)
    if any(size < 0 for size in sizes):
        raise ValueError(f"shape {sizes} has a negative size")
    if len(sizes) > MAX_RANK:
        raise ValueError(f"a tensor has at most {MAX_RANK} axes, not {len(sizes)}")
    if prod(size or 1 for size in sizes) > _MAX_ELEMENTS:
        raise ValueError(f"shape {sizes} has more elements than memory can address")
    return sizes


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """Make the key that has `index` on `axis`, and takes the earlier axes whole."""
    return (*[slice(None)] * axis, index)


def as_axis(axis: SupportsIndex, rank: int) -> int:
    """Convert `axis` to a non-negative one, or raise AxisError."""
    position = axis if type(axis) is int else as_int(axis)
    if not -rank <= position < rank:
        raise AxisError(f"axis {position} is out of range for a tensor of {rank} axes")
    return position % rank


def as_axes(axes: ShapeLike, rank: int) -> tuple[int, ...]:
    """Convert one axis, or several distinct ones, to a tuple of non-negative axes."""
    positions = tuple(as_axis(axis, rank) for axis in as_ints(axes))
    if len(set(positions)) < len(positions):
        raise ValueError(f"axes {as_ints(axes)} name an axis twice")
    return positions


@lru_cache(maxsize=1024)
def broadcast_shapes(*shapes: Shape) -> Shape:
    """Find the shape that all of `shapes` broadcast to, or raise ValueError."""
    rank = max(map(len, shapes), default=0)
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            raise ValueError(f"shapes {' and '.join(map(str, shapes))} do not broadcast together")
        result.append(stretched.pop() if stretched else 1)
    return as_shape(result)
