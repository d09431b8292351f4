"""Evaluates a fused operand on NumPy, in blocks that stay in the processor's cache."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from math import prod
from typing import Any, TypeAlias

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.cpu.tape import play, tape_for
from glbackend.kernels.expression import INDEX, LOAD, OWN_INDEX, SCALAR, Operand

BLOCK_ELEMENTS = 1 << 16
_HEAVY_BLOCK_ELEMENTS = 1 << 14
_LONG_ROW = 512

Block: TypeAlias = tuple[slice, ...]


def strided(flat: Array, layout: Layout) -> Array:
    """The view `layout` of a flat array. NumPy checks that it stays in bounds."""
    step = flat.itemsize
    strides = [stride * step for stride in layout.strides]
    return np.ndarray(layout.shape, flat.dtype, flat, layout.offset * step, strides)


def evaluate(operand: Operand, inputs: Sequence[Array]) -> Array:
    """The operand's value, which may be a view of an input."""
    tape = tape_for(operand.expression)
    if not tape:
        leaf = np.asarray(_leaves(operand, inputs, operand.shape)[0])
        # A broadcast is read-only, and np.argmax copies such an array.
        return leaf if leaf.shape == operand.shape else np.broadcast_to(leaf, operand.shape)
    shape = _common_shape(operand)
    leaves = _leaves(operand, inputs, shape)
    result = np.empty(shape, operand.dtype)
    limit = BLOCK_ELEMENTS if all(call.is_light for call in tape) else _HEAVY_BLOCK_ELEMENTS
    if operand.size <= limit:
        play(tape, leaves, inputs, result)
        return result.reshape(operand.shape)
    with np.errstate():
        _spare_long_rows(shape)
        # A lone ufunc has no temporaries to keep in cache.
        for block in [()] if len(tape) == 1 and tape[0].is_ufunc else _blocks(shape, limit):
            play(tape, _parts(leaves, block), inputs, result[block])
    return result.reshape(operand.shape)


def map_blocks(
    function: Callable[[Array], Array], operand: Operand, inputs: Sequence[Array], out: Array
) -> None:
    """Put `function` of each block of a computed operand in the same block of `out`."""
    tape, shape = tape_for(operand.expression), operand.shape
    leaves = _leaves(operand, inputs, shape)
    whole, scratch = np.broadcast_to(0, shape), np.empty(BLOCK_ELEMENTS, operand.dtype)
    with np.errstate():
        _spare_long_rows(shape)
        for block in _blocks(shape, BLOCK_ELEMENTS):
            value = scratch[: whole[block].size].reshape(whole[block].shape)
            play(tape, _parts(leaves, block), inputs, value)
            out[block] = function(value)


def _spare_long_rows(shape: Shape) -> None:
    """Keep NumPy from copying long rows into its buffer, until the present `errstate` ends."""
    if _LONG_ROW <= shape[-1] < np.getbufsize():
        np.setbufsize(_LONG_ROW)


def _leaves(operand: Operand, inputs: Sequence[Array], shape: Shape) -> dict[int, Any]:
    """What the expression reads, each broadcastable to `shape`, by instruction."""
    leaves: dict[int, Any] = {}
    for at, (action, dtype, arguments) in enumerate(operand.expression.instructions):
        if action == SCALAR:
            leaves[at] = operand.scalars[arguments[0]]
        elif action == LOAD:
            leaves[at] = _staged(operand, inputs[arguments[0]], arguments[1], shape)
        elif action == INDEX:
            stage = arguments[0]
            count = operand.size if stage == OWN_INDEX else operand.layouts[stage].last + 1
            leaves[at] = _staged(operand, np.arange(count, dtype=dtype), stage, shape)
    return leaves


def _staged(operand: Operand, flat: Array, stage: int, shape: Shape) -> Array:
    """`flat` through a stage and its parents, with broadcast axes left at length 1."""
    if stage == OWN_INDEX:
        return flat.reshape(shape)
    array = flat
    while stage != OWN_INDEX:
        array = strided(np.ascontiguousarray(array).reshape(-1), operand.layouts[stage])
        stage = operand.expression.stages[stage].parent
    array = array.reshape(shape)
    return array[(*(slice(None if stride else 1) for stride in array.strides), ...)]


def _common_shape(operand: Operand) -> Shape:
    """A shape of few axes in which every view of the operand is strided, if there is one."""
    if not operand.layouts:
        return (operand.size,)
    blocks = {1, operand.size}
    for stage, layout in zip(operand.expression.stages, operand.layouts, strict=True):
        if stage.parent == OWN_INDEX:
            blocks.update(contiguous(layout.shape).strides)
    nested = list(pairwise(sorted(blocks, reverse=True)))
    if any(outer % inner for outer, inner in nested):
        return operand.shape
    return tuple(outer // inner for outer, inner in nested) or (1,)


def _blocks(shape: Shape, limit: int) -> Iterator[Block]:
    """Slices of the leading axes that cut `shape` into blocks of at most `limit` elements."""
    axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= limit)
    rows = limit // prod(shape[axis + 1 :])
    for leading in np.ndindex(shape[:axis]):
        for row in range(0, shape[axis], rows):
            yield (*(slice(at, at + 1) for at in leading), slice(row, row + rows))


def _parts(leaves: dict[int, Any], block: Block) -> dict[int, Any]:
    parts = leaves.copy()
    for at, leaf in leaves.items():
        if block and leaf.ndim:
            cuts = zip(block, leaf.shape, strict=False)
            parts[at] = leaf[tuple([cut if size > 1 else slice(None) for cut, size in cuts])]
    return parts
