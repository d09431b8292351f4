"""Computes a fused operand into memory, in blocks that stay in the processor's cache."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.core.layout import Layout, Shape, contiguous, merged
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Grid, split_shape
from glbackend.cpu.chain import Chain, Cursor, Variables
from glbackend.cpu.memory import empty
from glbackend.cpu.reads import in_bytes
from glbackend.cpu.threads import share
from glbackend.kernels.expression import SCALAR, Operand, Variable

Evaluator: TypeAlias = Callable[[Sequence[Array], Variables], Array]

_ONE_BLOCK_SLACK = 2  # cutting so little more than a block costs more than the cache saves
_STREAMED_ELEMENTS = 1 << 19  # a block of a lone ufunc, which has no temporaries to keep in cache
_MANY_BLOCKS = 64  # from which blocks are twice as large
_TILE_SIDE = 128  # elements of a row, at least, in a tile of a transposition
# Rows so far apart compete for one set of a cache, which holds only so many of them.
_CACHE_WAY_BYTES, _CACHE_WAYS = 4096, 16
_MOST_CHANNELS = 4  # a last axis up to this long counts as an image's channels
_COPY_LIMIT = 4  # times the result's size


class Writer:
    """Computes an operand into the view `layout` of a flat array; by default into all of it."""

    def __init__(self, operand: Operand, first_input: int, layout: Layout | None = None) -> None:
        size = operand.size
        layout = contiguous((size,)) if layout is None else merged(layout)
        shape = split_shape(operand, layout.shape)
        is_dense = layout.strides == (1,)
        has_channels = size > BLOCK_ELEMENTS and shape[-1] <= _MOST_CHANNELS
        copy_limit = max(_COPY_LIMIT * size, BLOCK_ELEMENTS)
        chain = Chain(operand, first_input, shape, copy_limit, is_dense and not has_channels)
        target = contiguous(shape) if is_dense else layout.reshaped(shape)
        assert target is not None
        self.chain = chain
        self._offset, self._strides = in_bytes(target._replace(offset=layout.offset), chain.dtype)
        # NumPy is slow to broadcast along short rows, so each channel is then a block of its own.
        # One task has all the channels, or threads would write to the same cache lines.
        self._blocks_a_task = shape[-1] if has_channels and chain.broadcasts else 1
        self._grid: Grid | None = None
        if self._blocks_a_task > 1:
            self._grid = Grid.of(shape, _block_limit(size), range(len(shape)), {len(shape) - 1: 1})
        elif size > BLOCK_ELEMENTS:
            self._grid = _grid(chain, size)
        if self._grid is not None:
            axes = range(len(shape))
            self._block = self._grid.numbered(axes)
            self._tasks = self._grid.boxes_along(axes) // self._blocks_a_task

    def write(self, inputs: Sequence[Array], variables: Variables, flat: Array) -> None:
        chain, grid, count = self.chain, self._grid, self._blocks_a_task
        out: Array = np.ndarray(chain.shape, chain.dtype, flat, self._offset, self._strides)
        if grid is None:
            chain.fill(inputs, variables, out)
            return
        axes, bound = range(out.ndim), chain.bind(inputs, variables)

        def work(tasks: Iterator[int]) -> None:
            cursor = Cursor(chain, inputs, bound, grid.sides, axes)
            for task in tasks:
                for number in range(task * count, (task + 1) * count):
                    block = self._block(number)
                    cursor.fill(block, out[block])

        share(work, self._tasks, chain.threads())


def _grid(chain: Chain, size: int) -> Grid | None:
    """Choose the blocks in which to store a chain, or None if it is best done at once."""
    axes, inner, limit = range(len(chain.shape)), chain.memory_order()[-1], BLOCK_ELEMENTS
    if inner != axes[-1] and size > _ONE_BLOCK_SLACK * limit:
        # A transposition uses whole cache lines on both sides only in tiles.
        order = [*(axis for axis in axes[:-1] if axis != inner), inner, axes[-1]]
        side = max(_TILE_SIDE, limit // chain.shape[inner])
        strides = [view.byte_strides[-1] for _, view in chain.views if view.shape]
        if any(stride and stride % _CACHE_WAY_BYTES == 0 for stride in strides):
            side = _CACHE_WAYS
        return Grid.of(chain.shape, limit, order, {axes[-1]: side})
    is_streamed = chain.call_list.is_streamed and not chain.lookups
    limit = _STREAMED_ELEMENTS if is_streamed else _block_limit(size)
    return Grid.of(chain.shape, limit, axes) if size > _ONE_BLOCK_SLACK * limit else None


def _block_limit(size: int) -> int:
    """Choose a block's size. It doubles for a large array, so threads take the GIL less often."""
    return BLOCK_ELEMENTS * (2 if size >= _MANY_BLOCKS * BLOCK_ELEMENTS else 1)


def evaluator(operand: Operand, first_input: int) -> Evaluator:
    """Make the function that computes an operand whole. Its result may be a view of an input."""
    shape, dtype = operand.shape, operand.dtype
    if not operand.size:
        return lambda inputs, variables: np.empty(shape, dtype)
    if (layout := operand.as_view()) is not None:
        offset, strides = in_bytes(layout, dtype)
        return lambda inputs, _: np.ndarray(shape, dtype, inputs[first_input], offset, strides)
    if operand.expression.instructions[-1].action == SCALAR:
        return partial(_repeated, operand.scalars[0], shape)
    return partial(_stored, Writer(operand, first_input), shape, dtype)


def _repeated(
    scalar: np.generic | Variable, shape: Shape, inputs: Sequence[Array], variables: Variables
) -> Array:
    value = variables[scalar.number] if isinstance(scalar, Variable) else scalar
    return np.ndarray(shape, value.dtype, np.array(value), 0, (0,) * len(shape))


def _stored(
    writer: Writer, shape: Shape, dtype: DType, inputs: Sequence[Array], variables: Variables
) -> Array:
    result = empty(shape, dtype)
    writer.write(inputs, variables, result)
    return result
