"""Prepares a fused operand, so that it can be computed whole or a block at a time."""

from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from math import prod
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.core.layout import Shape
from glbackend.cpu.blocks import Block, block_shape
from glbackend.cpu.call_list import OUT, call_list_for, play
from glbackend.cpu.memory import empty
from glbackend.cpu.reads import CopiedRead, IndexedRead, StridedRead, plan_read
from glbackend.cpu.threads import threads_for
from glbackend.kernels.expression import INDEX, LOAD, SCALAR, Operand, Variable

Variables: TypeAlias = Sequence[np.generic]
Registers: TypeAlias = list[Any]

_LONG_ROW = 256  # elements, from which a row is quicker in place than through NumPy's buffer
_NUMPY_BUFFER = 8192  # elements
_LOOKUP_NANOSECONDS = 1.0  # an element, for each layout on the way
_ALL = (slice(None),)


class Chain:
    """The reads and NumPy calls of one operand. It holds no data, so threads can share it.

    `shape` comes from `split_shape`. The operand's inputs start at `first_input` among the
    kernel's. `copy_limit` is the most elements that it may copy to read a view of a view. With
    `early`, the array that it fills serves as scratch too.
    """

    def __init__(
        self, operand: Operand, first_input: int, shape: Shape, copy_limit: int, early: bool = True
    ) -> None:
        self.shape, self.dtype = shape, operand.dtype
        self.views: list[tuple[int, StridedRead]] = []  # each with its register
        self.copies: list[tuple[int, CopiedRead]] = []
        self.lookups: list[tuple[int, IndexedRead]] = []
        instructions = operand.expression.instructions
        self.varying = [0] * len(instructions)
        scalars = []
        for at, instruction in enumerate(instructions):
            if instruction.action == SCALAR:
                scalars.append((at, operand.scalars[instruction.arguments[0]]))
            elif instruction.action in (LOAD, INDEX):
                read, varying = plan_read(operand, instruction, first_input, shape, copy_limit)
                self.varying[at] = varying
                if isinstance(read, StridedRead):
                    self.views.append((at, read))
                elif isinstance(read, CopiedRead):
                    self.copies.append((at, read))
                else:
                    self.lookups.append((at, read))
        self.every_axis = (1 << len(shape)) - 1
        self.call_list = call_list = call_list_for(
            operand.expression, tuple(self.varying), self.every_axis, early
        )
        self._tables = [(at, first_input + source) for at, source in call_list.tables]
        self._scratch = [(at, _along(shape, axes), dtype) for at, dtype, axes in call_list.scratch]
        self._registers: Registers = [None] * (len(instructions) + len(call_list.tables) + 1)
        self._variables = []
        for at, scalar in scalars:
            # A ufunc would make a new array of a NumPy scalar at every call.
            if isinstance(scalar, Variable):
                self._variables.append((at, scalar.number, at in call_list.for_ufuncs))
            else:
                self._registers[at] = np.asarray(scalar) if at in call_list.for_ufuncs else scalar
        self.is_view = len(instructions) == 1 and bool(self.views)
        self._has_long_rows = _has_long_rows(shape, range(len(shape)))

    def threads(self, more_nanoseconds: float = 0.0) -> int:
        """Choose a number of threads, if using each element takes `more_nanoseconds` too."""
        if self.call_list.has_user_code:
            return 1
        layouts = sum(len(lookup.others) + 1 for _, lookup in self.lookups)
        each = self.call_list.nanoseconds + more_nanoseconds + layouts * _LOOKUP_NANOSECONDS
        return threads_for(prod(self.shape) * each)

    @property
    def broadcasts(self) -> bool:
        """Whether it reads an array that is repeated along some axes."""
        return any(axes and axes != self.every_axis for axes in self.varying)

    def memory_order(self) -> list[int]:
        """Order the axes from the longest stride to the shortest, in the largest view it reads."""
        axes = list(range(len(self.shape)))
        views = [view for _, view in self.views if view.shape]
        if not views or len(axes) == 1:
            return axes
        largest = max(views, key=lambda view: prod(view.shape))
        strides = [abs(stride) for stride in largest.byte_strides]
        moving = iter(sorted((axis for axis in axes if strides[axis]), key=lambda a: -strides[a]))
        return [next(moving) if strides[axis] else axis for axis in axes]

    def bind(self, inputs: Sequence[Array], variables: Variables) -> Registers:
        """Make the registers for one run, with each whole view and each scalar in its place."""
        registers = self._registers.copy()
        for at, (source, shape, dtype, offset, strides) in self.views:
            registers[at] = np.ndarray(shape, dtype, inputs[source], offset, strides)
        for at, number, as_array in self._variables:
            registers[at] = np.asarray(variables[number]) if as_array else variables[number]
        for at, copy in self.copies:
            registers[at] = copy.whole(inputs)
        for at, source in self._tables:
            registers[at] = inputs[source]
        return registers

    def fill(self, inputs: Sequence[Array], variables: Variables, out: Array) -> None:
        """Compute all of it into `out`, as one block."""
        registers = self.bind(inputs, variables)
        for at, lookup in self.lookups:
            registers[at] = lookup.part(inputs, tuple([slice(0, size) for size in self.shape]))
        for at, shape, dtype in self._scratch:
            registers[at] = empty(shape, dtype)
        registers[OUT] = out
        if self._has_long_rows and self.call_list.for_ufuncs and out.size > _NUMPY_BUFFER:
            _sparing_long_rows().run(play, self.call_list, registers)
        else:
            play(self.call_list, registers)


class Cursor:
    """Computes blocks of a chain for one thread, in scratch of its own.

    No block is longer than `sides`. The scratch is laid out with the axes in `order`.
    """

    def __init__(
        self,
        chain: Chain,
        inputs: Sequence[Array],
        bound: Registers,
        sides: Shape,
        order: Sequence[int],
    ) -> None:
        self._chain, self._inputs, self._sides, self._order = chain, inputs, sides, order
        self._registers = bound.copy()
        self._wholes = [
            (at, bound[at], _picker(chain.varying[at], len(sides)))
            for at, _ in (*chain.views, *chain.copies)
            if chain.varying[at]
        ]
        self._memory: dict[int, Array] = {}
        self._scratch: dict[Shape, list[tuple[int, Array]]] = {}
        self._values: dict[Shape, Array] = {}
        self._context = _sparing_long_rows() if _has_long_rows(sides, order) else copy_context()

    def fill(self, block: Block, out: Array) -> None:
        """Compute `block` into `out`, which has its shape."""
        chain, registers, shape = self._chain, self._registers, out.shape
        if shape not in self._scratch:
            self._scratch[shape] = [
                (at, self._carve(at, dtype, shape, axes))
                for at, dtype, axes in chain.call_list.scratch
            ]
        for at, array in self._scratch[shape]:
            registers[at] = array
        cuts = block + _ALL
        for at, whole, pick in self._wholes:
            registers[at] = whole[pick(cuts)]
        for at, lookup in chain.lookups:
            registers[at] = lookup.part(self._inputs, block)
        registers[OUT] = out
        self._context.run(play, chain.call_list, registers)

    def value(self, block: Block) -> Array:
        """Compute `block`. The result is valid only until the next one is asked for."""
        chain = self._chain
        if chain.is_view and chain.varying[0] == chain.every_axis:
            return self._wholes[0][1][block]
        shape = block_shape(block)
        if shape not in self._values:
            self._values[shape] = self._carve(OUT, chain.dtype, shape, -1)
        self.fill(block, self._values[shape])
        return self._values[shape]

    def _carve(self, register: int, dtype: DType, shape: Shape, axes: int) -> Array:
        """View a register's scratch memory as a block of `shape` that varies along `axes`."""
        if register not in self._memory:
            self._memory[register] = empty(_along(self._sides, axes), dtype)
        shape = _along(shape, axes)
        strides, step = [0] * len(shape), dtype.itemsize
        for axis in reversed(self._order) if shape else ():
            strides[axis] = step
            step *= shape[axis]
        return np.ndarray(shape, dtype, self._memory[register], 0, strides)


def _along(shape: Shape, axes: int) -> Shape:
    """Set each axis to length 1 unless its bit is set in `axes`. With no bit set, return ()."""
    return tuple([size if axes >> at & 1 else 1 for at, size in enumerate(shape)]) if axes else ()


def _picker(axes: int, rank: int) -> Callable[[Block], Any]:
    """Make a function that picks a block's slices along `axes`, and `_ALL` along the others."""
    return itemgetter(*[axis if axes >> axis & 1 else rank for axis in range(rank)])


def _has_long_rows(shape: Shape, order: Sequence[int]) -> bool:
    sides = [shape[axis] for axis in order if shape[axis] > 1]
    return len(sides) > 1 and _LONG_ROW <= sides[-1] < _NUMPY_BUFFER


def _sparing_long_rows() -> Context:
    """Make a context in which NumPy works on long rows in place, and not through its buffer."""
    context = copy_context()
    context.run(np.setbufsize, 2 * _LONG_ROW)
    return context
