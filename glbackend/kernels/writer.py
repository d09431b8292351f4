"""Builds operands, instruction by instruction or out of other operands."""

from collections.abc import Sequence

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, Shape
from glbackend.kernels.expression import (
    GATHER,
    INDEX,
    LOAD,
    OWN_INDEX,
    RESULT,
    SCALAR,
    SELECT,
    Action,
    Expression,
    Instruction,
    Operand,
    Variable,
)
from glbackend.kernels.index_maps import IndexMap, Offset, Path, Stage, extended, stage_for


class OperandWriter:
    """Builds an operand.

    It numbers inputs, stages, scalars and instructions in order of first use.
    """

    def __init__(self, share_positions: bool = False) -> None:
        """With `share_positions`, let views that differ only in offset divide their index once."""
        self._share_positions = share_positions
        self._inputs: list[tuple[DType, int]] = []
        self._stages: list[Stage] = []
        self._maps: list[IndexMap] = []
        self._scalars: list[np.generic | Variable] = []
        self._instructions: list[Instruction] = []
        self._numbers: dict[tuple[int, IndexMap], int] = {}
        self._first_views: dict[tuple[int, Layout], tuple[int, int]] = {}  # stage and offset

    def input(self, dtype: DType, size: int) -> int:
        self._inputs.append((dtype, size))
        return len(self._inputs) - 1

    def emit(self, action: Action, dtype: DType, *arguments: int) -> int:
        self._instructions.append(Instruction(action, dtype, arguments))
        return len(self._instructions) - 1

    def scalar(self, value: np.generic | Variable) -> int:
        # Equal scalars are not shared, or the structure would depend on their values.
        self._scalars.append(value)
        return self.emit(SCALAR, value.dtype, len(self._scalars) - 1)

    def stage(self, path: Path) -> int:
        """Add any missing stages of `path`, and return the number of the last."""
        number = OWN_INDEX
        for index_map in path:
            key = (number, index_map)
            if key not in self._numbers:
                self._numbers[key] = self._add_stage(*key)
            number = self._numbers[key]
        return number

    def include(self, operand: Operand, path: Path) -> int:
        """Add `operand`, with inputs of its own, as it is read through `path`."""
        expression = operand.expression
        inputs = list(map(self.input, expression.inputs, operand.input_sizes))
        paths = {OWN_INDEX: path}
        for number, stage in enumerate(expression.stages):
            paths[number] = extended(paths[stage.parent], operand.maps[number])
        values: list[int] = []
        for action, dtype, arguments in expression.instructions:
            if action == SCALAR:
                values.append(self.scalar(operand.scalars[arguments[0]]))
                continue
            if action == LOAD:
                arguments = (inputs[arguments[0]], self.stage(paths[arguments[1]]))
            elif action == GATHER:
                arguments = (inputs[arguments[0]], values[arguments[1]])
            elif action in (INDEX, SELECT):
                arguments = (self.stage(paths[arguments[0]]), *[values[x] for x in arguments[1:]])
            elif action != RESULT:
                arguments = tuple(values[x] for x in arguments)
            values.append(self.emit(action, dtype, *arguments))
        return values[-1]

    def operand(self, shape: Shape, results: Sequence[int] = ()) -> Operand:
        """Finish the operand.

        Unless it has several `results`, its value is the last instruction.
        """
        expression = Expression(
            tuple([dtype for dtype, _ in self._inputs]),
            tuple(self._stages),
            tuple(self._instructions),
            tuple(results) if len(results) > 1 else (-1,),
        )
        sizes = tuple([size for _, size in self._inputs])
        return Operand(expression, shape, sizes, tuple(self._maps), tuple(self._scalars))

    def _add_stage(self, parent: int, index_map: IndexMap) -> int:
        number = len(self._stages)
        if self._share_positions and isinstance(index_map, Layout) and len(index_map.shape) > 1:
            key = (parent, index_map._replace(offset=0))
            first, offset = self._first_views.setdefault(key, (number, index_map.offset))
            if first != number:
                parent, index_map = first, Offset(index_map.offset - offset)
        self._stages.append(stage_for(parent, index_map))
        self._maps.append(index_map)
        return number


def viewed(operand: Operand, layout: Layout) -> Operand:
    """Make the operand that computes the view `layout` of `operand`'s result."""
    if layout.is_whole(operand.size):
        return operand._replace(shape=layout.shape)
    writer = OperandWriter()
    writer.include(operand, extended((), layout))
    return writer.operand(layout.shape)
