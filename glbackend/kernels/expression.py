"""A fused chain of elementwise ops: its structure, and the sizes and values beside it."""

from math import prod
from typing import Final, Literal, NamedTuple, TypeAlias

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, Shape, compose, contiguous, merged
from glbackend.ops.record import Op

LOAD: Final = "load"  # arguments: (input, stage)
GATHER: Final = "gather"  # arguments: (input, the instruction that gives the index)
INDEX: Final = "index"  # arguments: (stage,)
SCALAR: Final = "scalar"  # arguments: (its position among the scalars,)
RESULT: Final = "result"  # arguments: (which result of its own kernel,)

OWN_INDEX: Final = -1  # in place of a stage: the flat index of the element being computed

Action: TypeAlias = Op | Literal["load", "gather", "index", "scalar", "result"]


class Instruction(NamedTuple):
    """One value. An op's arguments are the positions of earlier instructions."""

    action: Action
    dtype: DType
    arguments: tuple[int, ...]


class Stage(NamedTuple):
    """An index, made by taking the `parent` stage's index through a layout."""

    parent: int
    rank: int  # 0: one element, wherever it is read from


class Expression(NamedTuple):
    """The structure alone, with no size or value, so that it can key the program cache."""

    inputs: tuple[DType, ...]
    stages: tuple[Stage, ...]
    instructions: tuple[Instruction, ...]  # the last one is the result

    @property
    def dtype(self) -> DType:
        return self.instructions[-1].dtype

    @property
    def ops(self) -> list[Op]:
        return [action for action, _, _ in self.instructions if isinstance(action, Op)]

    @property
    def loops(self) -> int:
        """How many of its ops have a loop in their GLSL."""
        return sum(
            isinstance(action, Op) and dtype.kind in action.loop_kinds
            for action, dtype, _ in self.instructions
        )


def stage_for(parent: int, layout: Layout) -> Stage:
    """The stage that walks a merged `layout`."""
    return Stage(parent, len(layout.shape) if any(layout.strides) else 0)


class Variable(NamedTuple):
    """A scalar whose value is given each time that a kernel runs, as `variables[number]`."""

    number: int
    dtype: DType


class Operand(NamedTuple):
    """An expression with all it needs to give an array of `shape`, but the inputs' data."""

    expression: Expression
    shape: Shape
    input_sizes: tuple[int, ...]
    layouts: tuple[Layout, ...]  # one a stage, merged
    scalars: tuple[np.generic | Variable, ...]

    @property
    def dtype(self) -> DType:
        return self.expression.dtype

    @property
    def size(self) -> int:
        return prod(self.shape)

    def as_view(self) -> Layout | None:
        """The strides, in this shape, if this only views its one input."""
        (action, _, arguments), *others = self.expression.instructions
        if others or action != LOAD:
            return None
        stage = arguments[1]
        if stage == OWN_INDEX:
            return contiguous(self.shape)
        if self.expression.stages[stage].parent != OWN_INDEX:
            return None
        return self.layouts[stage].reshaped(self.shape)

    def after(self, dtype: DType) -> "Operand":
        """This epilogue, reading its operation's stored result as one more input, the last."""
        inputs = (*self.expression.inputs, dtype)
        load = Instruction(LOAD, dtype, (len(inputs) - 1, OWN_INDEX))
        instructions = tuple(
            load if x.action == RESULT else x for x in self.expression.instructions
        )
        expression = self.expression._replace(inputs=inputs, instructions=instructions)
        return self._replace(expression=expression, input_sizes=(*self.input_sizes, self.size))

    def viewed(self, layout: Layout) -> "Operand":
        """The view `layout` of this operand's result."""
        if layout.is_whole(self.size):
            return self._replace(shape=layout.shape)
        # The view becomes stage 0, and is folded into each stage that starts from it, if it can be.
        layouts = [merged(layout)]
        stages = [stage_for(OWN_INDEX, layouts[0])]
        for stage, inner in zip(self.expression.stages, self.layouts, strict=True):
            folded = compose(layout, inner) if stage.parent == OWN_INDEX else None
            layouts.append(folded or inner)
            stages.append(stage_for(OWN_INDEX if folded else stage.parent + 1, layouts[-1]))
        instructions = tuple(
            Instruction(action, dtype, (*arguments[:-1], arguments[-1] + 1))
            if action in (LOAD, INDEX)
            else Instruction(action, dtype, arguments)
            for action, dtype, arguments in self.expression.instructions
        )
        expression = Expression(self.expression.inputs, tuple(stages), instructions)
        return Operand(expression, layout.shape, self.input_sizes, tuple(layouts), self.scalars)


def stored_operand(dtype: DType, shape: Shape) -> Operand:
    """The operand that reads one input as it is."""
    expression = Expression((dtype,), (), (Instruction(LOAD, dtype, (0, OWN_INDEX)),))
    return Operand(expression, shape, (prod(shape),), (), ())
