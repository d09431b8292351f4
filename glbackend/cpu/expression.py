"""Evaluates a fused operand on NumPy, in blocks that stay in the processor's cache."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from glbackend.dtypes import Array
from glbackend.kernels.expression import GATHER, INDEX, LOAD, OWN_INDEX, SCALAR, Operand
from glbackend.layout import Layout, Shape, contiguous
from glbackend.ops.record import Op

BLOCK_ELEMENTS = 1 << 15


def strided(flat: Array, layout: Layout) -> Array:
    """The view `layout` of a flat array. NumPy checks that it stays in bounds."""
    step = flat.itemsize
    strides = [stride * step for stride in layout.strides]
    return np.ndarray(layout.shape, flat.dtype, flat, layout.offset * step, strides)


def evaluate(operand: Operand, inputs: Sequence[Array]) -> Array:
    """The operand's value, which may be a view of an input."""
    instructions = operand.expression.instructions
    work = [at for at, (action, _, _) in enumerate(instructions) if action not in _LEAVES]
    if not work:
        leaf = np.asarray(_leaves(operand, inputs, operand.shape)[0])
        # A broadcast is read-only, and np.argmax copies such an array.
        return leaf if leaf.shape == operand.shape else np.broadcast_to(leaf, operand.shape)
    shape = _common_shape(operand)
    leaves = _leaves(operand, inputs, shape)
    releases = _releases(operand, work)
    result = np.empty(shape, operand.dtype)
    # A lone ufunc has no temporaries to keep in cache.
    whole = len(work) == 1 and isinstance(getattr(instructions[-1].action, "cpu", None), np.ufunc)
    for block in [()] if whole or operand.size <= BLOCK_ELEMENTS else _blocks(shape):
        values = {at: _part(leaf, block) for at, leaf in leaves.items()}
        for at in work:
            action, dtype, arguments = instructions[at]
            if not isinstance(action, Op):
                value = inputs[arguments[0]].take(values[arguments[1]])
            elif action.takes_dtype:
                value = action.cpu(*[values[source] for source in arguments], dtype=dtype)
            elif action.complex_cpu and dtype.kind == "c":
                value = action.complex_cpu(*[values[source] for source in arguments])
            elif at == work[-1] and isinstance(action.cpu, np.ufunc):
                action.cpu(*[values[source] for source in arguments], out=result[block])
                break
            else:
                value = action.cpu(*[values[source] for source in arguments])
            values[at] = np.asarray(value, dtype)
            for source in releases[at]:
                del values[source]
        else:
            result[block] = values[work[-1]]
    return result.reshape(operand.shape)


_LEAVES = (LOAD, INDEX, SCALAR)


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
    blocks = {1, operand.size}
    for stage, layout in zip(operand.expression.stages, operand.layouts, strict=True):
        if stage.parent == OWN_INDEX:
            blocks.update(contiguous(layout.shape).strides)
    nested = list(pairwise(sorted(blocks, reverse=True)))
    if any(outer % inner for outer, inner in nested):
        return operand.shape
    return tuple(outer // inner for outer, inner in nested) or (1,)


def _releases(operand: Operand, work: list[int]) -> dict[int, list[int]]:
    """For each instruction, the values that it is the last to read."""
    last_reader = {}
    for at in work:
        action, _, arguments = operand.expression.instructions[at]
        for source in arguments[1:] if action == GATHER else arguments:
            last_reader[source] = at
    releases: dict[int, list[int]] = {at: [] for at in work}
    for source, at in last_reader.items():
        releases[at].append(source)
    return releases


def _blocks(shape: Shape) -> Iterator[tuple[slice, ...]]:
    """Slices of the leading axes that cut `shape` into blocks of at most BLOCK_ELEMENTS."""
    axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= BLOCK_ELEMENTS)
    rows = BLOCK_ELEMENTS // prod(shape[axis + 1 :])
    for leading in np.ndindex(shape[:axis]):
        for row in range(0, shape[axis], rows):
            yield (*(slice(at, at + 1) for at in leading), slice(row, row + rows))


def _part(leaf: Any, block: tuple[slice, ...]) -> Any:
    if not block or not leaf.ndim:
        return leaf
    cuts = zip(block, leaf.shape, strict=False)
    return leaf[tuple([cut if size > 1 else slice(None) for cut, size in cuts])]
