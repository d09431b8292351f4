"""Describes a fused chain of elementwise ops, with its structure apart from its sizes."""

from math import prod
from typing import Final, Literal, NamedTuple, TypeAlias

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.kernels.index_maps import IndexMap, Stage
from glbackend.ops.record import Op

LOAD: Final = "load"  # arguments: (input, stage)
GATHER: Final = "gather"  # arguments: (input, the instruction that gives the index)
INDEX: Final = "index"  # arguments: (stage,)
SCALAR: Final = "scalar"  # arguments: (its position among the scalars,)
SELECT: Final = "select"  # arguments: (a stage of kind "within", the value inside, the other)
RESULT: Final = "result"  # arguments: (which result of its own kernel,)

OWN_INDEX: Final = -1  # in place of a stage: the flat index of the element being computed

Action: TypeAlias = Op | Literal["load", "gather", "index", "scalar", "select", "result"]


class Instruction(NamedTuple):
    """Computes one value. An op's arguments are the positions of earlier instructions."""

    action: Action
    dtype: DType
    arguments: tuple[int, ...]


class Expression(NamedTuple):
    """The structure of a fused chain. It has no size or value, so it can key the program cache."""

    inputs: tuple[DType, ...]
    stages: tuple[Stage, ...]
    instructions: tuple[Instruction, ...]
    results: tuple[int, ...] = (-1,)  # among them; only an elementwise shader has several

    @property
    def dtype(self) -> DType:
        return self.instructions[self.results[0]].dtype

    @property
    def dtypes(self) -> tuple[DType, ...]:
        return tuple(self.instructions[at].dtype for at in self.results)

    @property
    def earlier_results(self) -> dict[int, DType]:
        """Map each result of its own kernel that it reads to its dtype, in order of number."""
        return dict(
            sorted((x.arguments[0], x.dtype) for x in self.instructions if x.action == RESULT)
        )

    @property
    def ops(self) -> list[Op]:
        return [action for action, _, _ in self.instructions if isinstance(action, Op)]

    @property
    def op_costs(self) -> list[tuple[DType, int]]:
        """List, for each op, the dtype that it computes in and its shader instructions."""
        instructions = self.instructions
        return [
            (dtype := instructions[arguments[op.conditions]].dtype, op.cost_in(dtype))
            for op, _, arguments in instructions
            if isinstance(op, Op)
        ]

    @property
    def cost(self) -> int:
        return sum([cost for _, cost in self.op_costs])

    @property
    def loops(self) -> int:
        """Count the ops that have a loop in their GLSL."""
        return sum(
            isinstance(action, Op) and dtype.kind in action.loop_kinds
            for action, dtype, _ in self.instructions
        )


class Variable(NamedTuple):
    """A scalar whose value is given each time that a kernel runs, as `variables[number]`."""

    number: int
    dtype: DType


class Operand(NamedTuple):
    """An expression with its sizes, index maps and scalars: everything but the inputs' data."""

    expression: Expression
    shape: Shape
    input_sizes: tuple[int, ...]
    maps: tuple[IndexMap, ...]  # one a stage; layouts are merged
    scalars: tuple[np.generic | Variable, ...]

    @property
    def dtype(self) -> DType:
        return self.expression.dtype

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def layouts(self) -> tuple[Layout, ...]:
        """Return the index maps of an operand that was planned for NumPy, which are all views."""
        layouts = tuple(x for x in self.maps if isinstance(x, Layout))
        assert len(layouts) == len(self.maps)
        return layouts

    def as_view(self) -> Layout | None:
        """Return the strides into its input, in its own shape, if it only views that input."""
        (action, _, arguments), *others = self.expression.instructions
        if others or action != LOAD:
            return None
        stage = arguments[1]
        if stage == OWN_INDEX:
            return contiguous(self.shape)
        layout = self.maps[stage]
        if self.expression.stages[stage].parent != OWN_INDEX or not isinstance(layout, Layout):
            return None
        return layout.reshaped(self.shape)

    def after(self, dtype: DType) -> "Operand":
        """Turn an epilogue into a plain operand, whose last input is the stored result."""
        inputs = (*self.expression.inputs, dtype)
        load = Instruction(LOAD, dtype, (len(inputs) - 1, OWN_INDEX))
        instructions = tuple(
            load if x.action == RESULT else x for x in self.expression.instructions
        )
        expression = self.expression._replace(inputs=inputs, instructions=instructions)
        return self._replace(expression=expression, input_sizes=(*self.input_sizes, self.size))


def stored_operand(dtype: DType, shape: Shape) -> Operand:
    """Make the operand that reads one input as it is."""
    expression = Expression((dtype,), (), (Instruction(LOAD, dtype, (0, OWN_INDEX)),))
    return Operand(expression, shape, (prod(shape),), (), ())
