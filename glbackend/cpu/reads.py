"""The three ways in which an expression reads an input, or an index, through its views."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Block
from glbackend.cpu.memory import copied
from glbackend.kernels.expression import LOAD, OWN_INDEX, Instruction, Operand

_POSITION = np.dtype(np.intp)
_FEW = 1 << 12  # positions, for which `arange` is as quick as adding to a table
_COPY_RATE = 8  # about how many elements are copied in the time that locating one takes


def strided(flat: Array, layout: Layout) -> Array:
    """View a flat array through `layout`. NumPy checks that it stays in bounds."""
    return np.ndarray(layout.shape, flat.dtype, flat, *in_bytes(layout, flat.dtype))


def in_bytes(layout: Layout, dtype: DType) -> tuple[int, tuple[int, ...]]:
    """Convert a layout's offset and strides to bytes, as `np.ndarray` takes them."""
    step = dtype.itemsize
    return layout.offset * step, tuple([stride * step for stride in layout.strides])


class StridedRead(NamedTuple):
    """Reads an input in place. Broadcast axes have length 1, and a single element has no axes."""

    source: int
    shape: Shape
    dtype: DType
    byte_offset: int
    byte_strides: tuple[int, ...]


class CopiedRead(NamedTuple):
    """Reads an input through views that strides cannot merge, by copying each view in turn."""

    source: int
    layouts: tuple[Layout, ...]  # the innermost first
    shape: Shape

    def whole(self, inputs: Sequence[Array]) -> Array:
        array = inputs[self.source]
        for layout in self.layouts:
            array = strided(array, layout)
            if not array.flags.c_contiguous:
                array = copied(array, array.dtype)
        return array.reshape(self.shape)


class IndexedRead(NamedTuple):
    """Computes an index for one block at a time, and reads an input there if it has one."""

    source: int | None
    dtype: DType
    first: Layout  # has the shape that the blocks are cut from
    others: tuple[Layout, ...]

    def part(self, inputs: Sequence[Array], block: Block) -> Array:
        is_plain_index = self.source is None and not self.others
        positions = _positions(self.first, block, self.dtype if is_plain_index else _POSITION)
        for layout in self.others:
            positions = _through(layout, positions)
        if self.source is None:
            return np.asarray(positions, self.dtype)
        return np.asarray(inputs[self.source].take(positions))


def plan_read(
    operand: Operand, instruction: Instruction, first_input: int, shape: Shape, copy_limit: int
) -> tuple[StridedRead | CopiedRead | IndexedRead, int]:
    """Choose how to do a load or an index in `shape`, and mark the axes along which it varies.

    The marks are one bit for each axis. Nothing of more than `copy_limit` elements is copied.
    """
    action, dtype, arguments = instruction
    source = first_input + arguments[0] if action == LOAD else None
    layouts: list[Layout] = []  # the outermost first
    stage, every_layout = arguments[-1], operand.layouts
    while stage != OWN_INDEX:
        layouts.insert(0, every_layout[stage])
        stage = operand.expression.stages[stage].parent
    first = _reshaped(layouts[0], shape) if layouts else contiguous(shape)
    if first is not None and source is not None and len(layouts) < 2:
        return _view(source, dtype, first), _varying(first)
    largest = max((layout.size for layout in layouts), default=0)
    if source is not None and largest <= min(copy_limit, _COPY_RATE * operand.size):
        return CopiedRead(source, tuple(reversed(layouts)), shape), _varying(contiguous(shape))
    if first is None:
        first = contiguous(shape)
        layouts.insert(0, first)
    return IndexedRead(source, dtype, first, tuple(layouts[1:])), _varying(first)


_reshaped = lru_cache(maxsize=1024)(Layout.reshaped)


@lru_cache(maxsize=1024)
def _varying(layout: Layout) -> int:
    return sum(1 << axis for axis, stride in enumerate(layout.strides) if stride)


@lru_cache(maxsize=1024)
def _view(source: int, dtype: DType, layout: Layout) -> StridedRead:
    axes = layout.axes() if _varying(layout) else []
    shape = tuple([size if stride else 1 for size, stride in axes])
    strides = tuple([stride * dtype.itemsize for _, stride in axes])
    return StridedRead(source, shape, dtype, layout.offset * dtype.itemsize, strides)


def _positions(layout: Layout, block: Block, dtype: DType) -> Array:
    """Compute the positions that `layout` reads in `block`, with broadcast axes at length 1."""
    offset, terms = layout.offset, []
    for axis, (cut, stride) in enumerate(zip(block, layout.strides, strict=True)):
        if stride:
            start = offset + cut.start * stride
            term = _steps(start, cut.stop - cut.start, stride, dtype)
            terms.append(term.reshape((1,) * axis + (-1,) + (1,) * (len(block) - axis - 1)))
            offset = 0
    return sum(terms[1:], terms[0]) if terms else np.array(offset, dtype)


def _steps(start: int, count: int, stride: int, dtype: DType) -> Array:
    if stride == 1 and _FEW < count <= BLOCK_ELEMENTS:  # NumPy adds faster than it counts
        return _counted(dtype)[:count] + start
    return np.arange(start, start + count * stride, stride, dtype=dtype)


@cache
def _counted(dtype: DType) -> Array:
    return np.arange(BLOCK_ELEMENTS, dtype=dtype)


def _through(layout: Layout, positions: Array) -> Array:
    """Map positions among the elements of `layout` to the positions that it reads for them."""
    result = np.full_like(positions, layout.offset)
    for size, stride in reversed(layout.axes()[1:]):
        outer = positions // size  # NumPy vectorizes this, and not the remainder
        if stride:
            result += (positions - outer * size) * stride
        positions = outer
    if layout.shape:
        result += positions * layout.strides[0]
    return result
