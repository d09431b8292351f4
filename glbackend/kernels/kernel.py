"""The kernel, which is what every executor takes: an operation on fused operands."""

from dataclasses import dataclass
from math import prod
from typing import ClassVar, NamedTuple

from glbackend.core.dtypes import DType
from glbackend.core.layout import Shape
from glbackend.kernels.expression import Operand


class ArraySpec(NamedTuple):
    shape: Shape
    dtype: DType

    @property
    def size(self) -> int:
        return prod(self.shape)


class Effort(NamedTuple):
    """The work of a kernel beyond reading each operand once, which placement weighs."""

    reads: float = 0  # of elements, in its shaders
    instructions: float = 0
    numpy_nanoseconds: float = 0
    double_instructions: float = 0  # further ones, in float64
    launches: float = 0  # after the first


@dataclass(frozen=True)
class Operation:
    """Says what a kernel does with its operands. Plans are cached by it, so it holds no data.

    Each subclass registers its NumPy twin with `cpu.execute.compute`, and its passes with
    `glsl.lowering.lower_operation`.
    """

    takes_epilogue: ClassVar[bool] = False  # its shader can go on to elementwise work
    calls_user_code: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """Return the name by which messages, `explain` and `profile` know it."""
        return type(self).__name__.lower()

    @property
    def shader_only(self) -> bool:
        """Tell whether it is a user's kernel that has no NumPy twin."""
        return False

    @property
    def on_host(self) -> bool:
        """Tell whether it has no shader, and always runs on NumPy."""
        return False

    def outputs(self, kernel: "Kernel") -> tuple[ArraySpec, ...]:
        """Describe the shape and dtype of each of its results."""
        return (ArraySpec(kernel.shape, kernel.dtype),)

    def has_shader(self, dtype: DType) -> bool:
        """Tell whether it has a shader for operands of the wide `dtype`."""
        return True

    def multiply_adds(self, kernel: "Kernel") -> int:
        """Count its multiply-adds for placement, if they outgrow the reading of its operands."""
        return 0

    def effort(self, kernel: "Kernel") -> Effort:
        return Effort()


@dataclass(frozen=True)
class Elementwise(Operation):
    """Stores each result of its one operand."""

    def outputs(self, kernel: "Kernel") -> tuple[ArraySpec, ...]:
        return tuple(ArraySpec(kernel.shape, x) for x in kernel.operands[0].expression.dtypes)


class Kernel(NamedTuple):
    """One unit of work. Its inputs are those of its operands, in order, then of its epilogue.

    `shape` and `dtype` are those of the operation's result. The epilogue, which only plans for
    shaders have, reads that result as `RESULT`, and the kernel stores what it gives instead.
    """

    operation: Operation
    operands: tuple[Operand, ...]
    shape: Shape
    dtype: DType
    epilogue: Operand | None = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def all_operands(self) -> tuple[Operand, ...]:
        """List its operands, and then its epilogue."""
        return self.operands if self.epilogue is None else (*self.operands, self.epilogue)

    @property
    def outputs(self) -> tuple[ArraySpec, ...]:
        if self.epilogue is not None:
            return (ArraySpec(self.epilogue.shape, self.epilogue.dtype),)
        return self.operation.outputs(self)

    @property
    def shader_only(self) -> bool:
        """Tell whether it holds any of a user's code that has no NumPy twin."""
        ops = (op for operand in self.all_operands for op in operand.expression.ops)
        return self.operation.shader_only or any(x.snippet and x.snippet.shader_only for x in ops)

    @property
    def label(self) -> str:
        """Name the operation and the ops that are fused into it."""
        ops = [op.name for operand in self.all_operands for op in operand.expression.ops]
        return f"{self.operation.name}({', '.join(ops)})"
