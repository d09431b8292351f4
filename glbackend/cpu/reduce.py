"""Reductions on NumPy."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import groupby
from math import prod
from typing import Any, TypeAlias

import numpy as np

from glbackend.core.dtypes import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INEXACT,
    Array,
    DType,
)
from glbackend.core.layout import Shape, contiguous
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Block, Grid, split_axes, split_shape
from glbackend.cpu.chain import Chain, Variables
from glbackend.cpu.execute import Runner, compute, on_whole_operands, prepare_operation
from glbackend.cpu.folding import Folding
from glbackend.cpu.memory import empty
from glbackend.kernels.expression import Operand
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Locate, Reduce, folded, neighbouring_runs
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.comparison import MAXIMUM
from glbackend.ops.record import Op
from glbackend.ops.squares import ADD_SQUARES, SCALINGS

DOUBLED = {FLOAT32: FLOAT64, COMPLEX64: COMPLEX128}

_SHORT_AXIS = 8  # NumPy's loop along so few elements is slower than one call a slice
_MANY = 4096  # elements, from which that shows
_SHORT_ROW = 256  # elements, below which NumPy's start of each row's loop shows
_BRANCHES = 32  # of the tree that sums an outer axis
_VIEW_BLOCK_ELEMENTS = 1 << 19  # of a view, which is read where it is, or of bools
_COPY_LIMIT = 1 << 18  # elements; a larger view of a view is read by index, a block at a time
_FOLD_NANOSECONDS = 0.05  # an element
_STRETCH = 128  # as in NumPy's pairwise sum; longer ones round more than that does
_ONES = {dtype: np.ones(_STRETCH, dtype) for dtype in (FLOAT32, FLOAT64)}

_Best: TypeAlias = tuple[Array, Array]  # the extreme values, and their positions


@compute.register
def _reduce(operation: Reduce, kernel: Kernel, array: Array) -> Array:
    return _total(operation.op, array, operation.axes, _accumulator(operation, kernel.dtype))


@prepare_operation.register
def _prepare_reduce(operation: Reduce, kernel: Kernel) -> Runner:
    (operand,) = kernel.operands
    if _is_small(operand):
        return on_whole_operands(kernel)
    lines = _ReductionBlocks(operand, operation.axes)
    folding: Folding[Array] = Folding(lines.chain, lines.grid, lines.folded, lines.order)
    ufunc: Any = operation.op.cpu
    dtype = _accumulator(operation, kernel.dtype)
    # With its axes in the order of memory, a block's neighbouring axes merge with no copy.
    order, back = lines.order, np.argsort(lines.order).tolist()
    axes = tuple(sorted(back[axis] for axis in lines.folded))

    def fold(value: Array, block: Block) -> Array:
        return _total(operation.op, value.transpose(order), axes, dtype).transpose(back)

    def merge(earlier: Array, later: Array) -> Array:
        return ufunc(earlier, later, out=earlier)

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result = empty(lines.result_shape, kernel.dtype)

        def finish(total: Array, block: Block) -> None:
            result[block] = total

        folding.run(inputs, variables, lines.chain.threads(_FOLD_NANOSECONDS), fold, merge, finish)
        return [result.ravel()]

    return run


@compute.register
def _locate(operation: Locate, kernel: Kernel, array: Array) -> Array:
    return array.argmax(operation.axis) if operation.op is MAXIMUM else array.argmin(operation.axis)


@prepare_operation.register
def _prepare_locate(operation: Locate, kernel: Kernel) -> Runner:
    (operand,) = kernel.operands
    if _is_small(operand):
        return on_whole_operands(kernel)
    lines = _ReductionBlocks(operand, (operation.axis,), in_order=True)
    folding: Folding[_Best] = Folding(lines.chain, lines.grid, lines.folded, lines.order)
    shape = lines.chain.shape
    first, end = (lines.folded[0], lines.folded[-1] + 1) if lines.folded else (0, 0)
    steps = contiguous(shape[first:end]).strides
    beats = np.greater if operation.op is MAXIMUM else np.less

    def fold(value: Array, block: Block) -> _Best:
        spans = value.reshape(prod(value.shape[:first]), -1, prod(value.shape[end:]))
        found = spans.argmax(1) if operation.op is MAXIMUM else spans.argmin(1)
        start = sum(cut.start * step for cut, step in zip(block[first:end], steps, strict=True))
        return spans[
            np.arange(len(spans))[:, None], found, np.arange(found.shape[1])
        ], found + start

    def merge(earlier: _Best, later: _Best) -> _Best:
        is_first_nan = (later[0] != later[0]) & (earlier[0] == earlier[0])
        wins = beats(later[0], earlier[0]) | is_first_nan
        return np.where(wins, later[0], earlier[0]), np.where(wins, later[1], earlier[1])

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result = empty(lines.result_shape, kernel.dtype)

        def finish(best: _Best, block: Block) -> None:
            result[block] = best[1].reshape(result[block].shape)

        folding.run(inputs, variables, lines.chain.threads(_FOLD_NANOSECONDS), fold, merge, finish)
        return [result.ravel()]

    return run


def _is_small(operand: Operand) -> bool:
    return operand.size <= (2 if operand.expression.ops else 4) * BLOCK_ELEMENTS


class _ReductionBlocks:
    """An operand's chain and its blocks, for a reduction along `axes`.

    With `in_order`, each block holds consecutive elements of its lines.
    """

    def __init__(self, operand: Operand, axes: Sequence[int], in_order: bool = False) -> None:
        sizes = [(axis in axes, size) for axis, size in enumerate(operand.shape) if size > 1]
        runs = [(key, prod(size for _, size in run)) for key, run in groupby(sizes, lambda x: x[0])]
        coarse = tuple(size for _, size in runs)
        shape = split_shape(operand, coarse)
        groups = zip(runs, split_axes(coarse, shape), strict=True)
        self.folded = [axis for (is_folded, _), group in groups if is_folded for axis in group]
        self.result_shape = tuple(1 if at in self.folded else size for at, size in enumerate(shape))
        self.chain = chain = Chain(operand, 0, shape, _COPY_LIMIT)
        self.order = order = chain.memory_order()
        limit = BLOCK_ELEMENTS
        if in_order:
            ascending = iter(self.folded)
            self.order = order = [next(ascending) if at in self.folded else at for at in order]
        # `argmax` copies a block unless its lines are contiguous.
        is_copied = in_order and order[-1] not in self.folded
        is_read_in_place = chain.is_view and chain.varying[0] == chain.every_axis
        is_one_test = chain.dtype == BOOL and chain.call_list.is_streamed and not chain.lookups
        if (is_read_in_place or is_one_test) and not is_copied:
            limit = _VIEW_BLOCK_ELEMENTS
        # Long rows of results are cut, so that a block folds many rows and leaves little to merge.
        room = limit // min(limit, _BRANCHES, prod(shape[axis] for axis in self.folded))
        longest = {}
        for axis in reversed(order):
            if axis not in self.folded and any(
                x in self.folded for x in order[: order.index(axis)]
            ):
                longest[axis] = room
                room //= min(room, shape[axis])
        self.grid = Grid.of(shape, limit, order, longest)


def _accumulator(operation: Reduce, dtype: DType) -> DType:
    """Choose the dtype of a total. Products use float64, or a partial one could overflow."""
    return DOUBLED.get(dtype, dtype) if operation.op is MULTIPLY else dtype


def _total(op: Op, array: Array, axes: tuple[int, ...], dtype: DType) -> Array:
    """Reduce `array` into new memory, and keep `axes` at length 1."""
    if op is ADD_SQUARES:
        return _total_of_squares(array, axes, dtype)
    steps = _steps(array.shape, axes)
    if op is ADD and array.dtype == BOOL and prod(steps[-1][2]) == 1:
        return np.full(steps[-1][2], np.count_nonzero(array)).astype(dtype)
    for lines, axis, shape in steps:
        array = _along(op.cpu, array.reshape(lines), axis, dtype).reshape(shape)
    return array


def _total_of_squares(array: Array, axes: tuple[int, ...], dtype: DType) -> Array:
    """Sum the squares. A total that may underflow is scaled up, and negated to say so."""
    small, scale = SCALINGS[dtype]
    if axes == (array.ndim - 1,) and _suits_blas(array, axes[0], dtype):
        total = _by_dot_products(array, squares=True)[..., None]
    else:
        total = _total(ADD, np.square(array), axes, dtype)
    is_small = total < small**2
    if is_small.any():
        return np.where(is_small, -_total(ADD, np.square(array * scale), axes, dtype), total)
    return total


@lru_cache(maxsize=1024)
def _steps(shape: Shape, axes: tuple[int, ...]) -> list[tuple[Shape, int, Shape]]:
    """Plan each run of `axes`: a shape in which it is one axis, that axis, and the shape left."""
    steps = []
    for first, last in neighbouring_runs(shape, axes):
        lines = (*shape[:first], prod(shape[first : last + 1]), *shape[last + 1 :])
        shape = folded(shape, first, last)
        steps.append((lines, first, shape))
    return steps


def _along(ufunc: Any, array: Array, axis: int, dtype: DType) -> Array:
    """Reduce along one axis, by whichever method is quick and accurate for its strides."""
    length = array.shape[axis]
    if 1 < length <= _SHORT_AXIS and array.size > _MANY:
        first, second, *others = np.moveaxis(array, axis, 0)
        total = ufunc(first, second, dtype=dtype)
        return reduce(lambda total, other: ufunc(total, other, out=total), others, total)
    if ufunc is np.add and _suits_blas(array, axis, dtype):
        return _by_dot_products(array, squares=False)
    # NumPy sums pairwise along the axis that is contiguous, and one by one along any other.
    is_pairwise = abs(array.strides[axis]) == array.itemsize or length == array.size
    rounds = ufunc is np.add and dtype in INEXACT
    has_short_rows = array.size > _MANY and prod(array.shape[axis + 1 :]) < _SHORT_ROW
    is_slow = has_short_rows and ufunc is not np.multiply
    if is_pairwise or length <= _BRANCHES or not (rounds or is_slow):
        return ufunc.reduce(array, axis, dtype)
    cut, leading = length - length % _BRANCHES, (slice(None),) * axis
    whole, rest = array[(*leading, slice(cut))], array[(*leading, slice(cut, None))]
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    if prod(after) < _SHORT_ROW:  # combine long runs of rows with each other
        partials = ufunc.reduce(whole.reshape(*before, _BRANCHES, -1, *after), axis, dtype)
    else:
        partials = ufunc.reduce(whole.reshape(*before, -1, _BRANCHES, *after), axis + 1, dtype)
    total = _along(ufunc, partials, axis, dtype)
    return ufunc(total, ufunc.reduce(rest, axis, dtype)) if rest.size else total


def _suits_blas(array: Array, axis: int, dtype: DType) -> bool:
    is_line = axis == array.ndim - 1 and array.strides[axis] == array.itemsize
    is_long = array.shape[axis] >= _SHORT_ROW and array.size >= BLOCK_ELEMENTS // 2
    return is_line and is_long and array.dtype == dtype and dtype in _ONES


def _by_dot_products(lines: Array, squares: bool) -> Array:
    """Sum each line, or its squares. BLAS sums short stretches, faster than NumPy does."""
    cut = lines.shape[-1] - lines.shape[-1] % _STRETCH
    whole = lines[..., :cut].reshape(*lines.shape[:-1], cut // _STRETCH, _STRETCH)
    stretches, rest = (
        np.vecdot(x, x if squares else _ONES[x.dtype][: x.shape[-1]])
        for x in (whole, lines[..., cut:])
    )
    return np.add.reduce(stretches, -1) + rest
