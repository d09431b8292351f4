"""What every executor takes: an operation on fused operands."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.core.layout import Shape
from glbackend.kernels.expression import Operand


@dataclass(frozen=True)
class Operation:
    """What a kernel does with its operands.

    Each subclass registers its NumPy twin with `cpu.execute.compute`, and its passes with
    `glsl.lowering.lower_operation`.
    """

    @property
    def name(self) -> str:
        """What messages, `explain` and `profile` call it."""
        return type(self).__name__.lower()

    def multiply_adds(self, kernel: "Kernel") -> int:
        """Its arithmetic, where that outgrows reading its operands. Placement weighs it."""
        return 0


@dataclass(frozen=True)
class Elementwise(Operation):
    """Stores its one operand."""


class Kernel(NamedTuple):
    """One unit of work, which gives one array. Its inputs are its operands' inputs, in order."""

    operation: Operation
    operands: tuple[Operand, ...]
    shape: Shape
    dtype: DType

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def shader_only(self) -> bool:
        """Whether it holds a user's op that has no NumPy kernel."""
        ops = (op for operand in self.operands for op in operand.expression.ops)
        return any(op.snippet and op.snippet.shader_only for op in ops)

    @property
    def label(self) -> str:
        """The operation and the ops fused into it."""
        ops = [op.name for operand in self.operands for op in operand.expression.ops]
        return f"{self.operation.name}({', '.join(ops)})"
