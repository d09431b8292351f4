"""Splits a factor into strided reads and the elementwise ops that combine them.

A quantized matrix is a read of its levels, a read of its scales and a few ops. Once they are
apart, a product's loop can step through the levels and hold a scale for as long as it lasts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import BOOL, INT32
from glbackend.core.layout import Layout, compose, contiguous, merged
from glbackend.glsl.products.factors import Factor, Indexing, joined
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.expression import (
    GATHER,
    INDEX,
    LOAD,
    OWN_INDEX,
    RESULT,
    SCALAR,
    SELECT,
    Expression,
    Instruction,
    Operand,
)
from glbackend.kernels.index_maps import IndexMap, Within
from glbackend.ops.arithmetic import WHERE
from glbackend.ops.comparison import EQUAL


class Read(NamedTuple):
    slot: Slot | None  # None: its value is the index itself
    indexing: Indexing


class FactorReads(NamedTuple):
    """A factor's strided reads, and the ops that `combine` them, each read as a RESULT."""

    reads: tuple[Read, ...]
    combine: Source


class _NotStrided(Exception):
    """An index that strides cannot express."""


def decompose(factor: Factor) -> FactorReads | None:
    """Split a factor into reads, or return None if one is not strided along all three axes."""
    try:
        return _Decomposer(factor).result()
    except _NotStrided:
        return None


class _Decomposer:
    def __init__(self, factor: Factor) -> None:
        self._factor = factor
        self._operand = factor.source.operand
        self._reads: dict[Read, int] = {}  # each one's instruction
        self._instructions: list[Instruction] = []
        self._scalars = list(self._operand.scalars)

    def result(self) -> FactorReads:
        values: list[int] = []
        for action, dtype, arguments in self._operand.expression.instructions:
            if action == GATHER:
                raise _NotStrided
            if action in (LOAD, INDEX):
                slot = self._factor.source.slots[arguments[0]] if action == LOAD else None
                values.append(self._read(slot, self._layout(arguments[-1])))
            elif action == SELECT:
                chosen = (self._is_inside(arguments[0]), *(values[at] for at in arguments[1:]))
                values.append(self._emit(Instruction(WHERE, dtype, chosen)))
            elif action == SCALAR:
                values.append(self._emit(Instruction(action, dtype, arguments)))
            else:
                sources = tuple(values[at] for at in arguments)
                values.append(self._emit(Instruction(action, dtype, sources)))
        expression = Expression((), (), tuple(self._instructions))
        operand = Operand(expression, (), (), (), tuple(self._scalars))
        return FactorReads(tuple(self._reads), Source(operand, ()))

    def _emit(self, instruction: Instruction) -> int:
        self._instructions.append(instruction)
        return len(self._instructions) - 1

    def _read(self, slot: Slot | None, layout: Layout) -> int:
        read = Read(slot, _split(layout, [axes.size for axes in self._factor.indexing]))
        if read not in self._reads:
            dtype = INT32 if slot is None else slot.dtype
            self._reads[read] = self._emit(Instruction(RESULT, dtype, (len(self._reads),)))
        return self._reads[read]

    def _layout(self, stage: int) -> Layout:
        """Find the strides from (batch, line, term) to the index that `stage` gives."""
        if stage == OWN_INDEX:
            return joined(*self._factor.indexing)
        outer = self._layout(self._operand.expression.stages[stage].parent)
        index_map = self._operand.maps[stage]
        if isinstance(index_map, Layout):
            return _composed(outer, index_map)
        parts, _ = _equal_parts(index_map)
        return _composed(outer, Layout(parts, (parts[2], 0, 1)))

    def _is_inside(self, stage: int) -> int:
        """Write the instruction that tests whether an element lies in one part of a concat."""
        parts, part = _equal_parts(self._operand.maps[stage])
        outer = self._layout(self._operand.expression.stages[stage].parent)
        number = self._read(None, _composed(outer, Layout(parts, (0, 1, 0))))
        self._scalars.append(np.int32(part))
        wanted = self._emit(Instruction(SCALAR, INT32, (len(self._scalars) - 1,)))
        return self._emit(Instruction(EQUAL, BOOL, (number, wanted)))


def _equal_parts(index_map: IndexMap) -> tuple[tuple[int, int, int], int]:
    """Describe a region as one of a concat's equal parts.

    Return (rows, parts, a part's length), and the number of this part.
    """
    if not isinstance(index_map, Within) or len(index_map.outer_axes) > 1:
        raise _NotStrided
    rows, row_length = next(iter(index_map.outer_axes), (1, index_map.size))
    run, start = index_map.run, index_map.region.offset
    if rows * row_length != index_map.size or row_length % run or start % run:
        raise _NotStrided
    return (rows, row_length // run, run), start // run


def _composed(outer: Layout, inner: Layout) -> Layout:
    if inner == contiguous(inner.shape):
        return outer
    layout = compose(outer, inner) if 0 <= outer.first <= outer.last < inner.size else None
    if layout is None:
        raise _NotStrided
    return layout


def _split(layout: Layout, sizes: Sequence[int]) -> Indexing:
    """Split `layout` into a batch, lines and terms of the given sizes."""
    remaining = merged(layout).axes()
    groups = []
    for wanted in reversed(sizes):
        shape: tuple[int, ...] = ()
        strides: tuple[int, ...] = ()
        while wanted > 1:
            size, stride = remaining.pop()
            taken = min(size, wanted)
            if size % taken or wanted % taken:
                raise _NotStrided
            if size > taken:
                remaining.append((size // taken, stride * taken))
            shape, strides, wanted = (taken, *shape), (stride, *strides), wanted // taken
        groups.append(Layout(shape, strides))
    inner, lines, batch = groups
    return Indexing(batch._replace(offset=layout.offset), lines, inner)
