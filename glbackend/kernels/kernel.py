"""What every executor takes: an operation on fused operands."""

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
    """A kernel's work beyond reading each operand once, for placement."""

    reads: float = 0  # of elements, in its shaders
    instructions: float = 0
    numpy_nanoseconds: float = 0
    double_instructions: float = 0  # further ones, in float64
    launches: float = 0  # after the first


@dataclass(frozen=True)
class Operation:
    """What a kernel does with its operands. Plans are cached by it, so it holds no data.

    Each subclass registers its NumPy twin with `cpu.execute.compute`, and its passes with
    `glsl.lowering.lower_operation`.
    """

    takes_epilogue: ClassVar[bool] = False  # its shader can go on to elementwise work
    calls_user_code: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """What messages, `explain` and `profile` call it."""
        return type(self).__name__.lower()

    @property
    def shader_only(self) -> bool:
        """Whether it is a user's, and has no NumPy twin."""
        return False

    @property
    def on_host(self) -> bool:
        """Whether it has only its NumPy twin."""
        return False

    def outputs(self, kernel: "Kernel") -> tuple[ArraySpec, ...]:
        """The arrays that it gives."""
        return (ArraySpec(kernel.shape, kernel.dtype),)

    def has_shader(self, dtype: DType) -> bool:
        """Whether it has a shader for operands of the wide `dtype`."""
        return True

    def multiply_adds(self, kernel: "Kernel") -> int:
        """Its arithmetic, where that outgrows reading its operands. Placement weighs it."""
        return 0

    def effort(self, kernel: "Kernel") -> Effort:
        return Effort()


@dataclass(frozen=True)
class Elementwise(Operation):
    """Stores each result of its one operand."""

    @property
    def shader_only(self) -> bool:
        """Whether it is a user's, and has no NumPy twin."""
        return False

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
        """Its operands, then its epilogue."""
        return self.operands if self.epilogue is None else (*self.operands, self.epilogue)

    @property
    def outputs(self) -> tuple[ArraySpec, ...]:
        if self.epilogue is not None:
            return (ArraySpec(self.epilogue.shape, self.epilogue.dtype),)
        return self.operation.outputs(self)

    @property
    def shader_only(self) -> bool:
        """Whether it holds a user's code that has no NumPy kernel."""
        ops = (op for operand in self.all_operands for op in operand.expression.ops)
        return self.operation.shader_only or any(x.snippet and x.snippet.shader_only for x in ops)

    @property
    def label(self) -> str:
        """The operation and the ops fused into it."""
        ops = [op.name for operand in self.all_operands for op in operand.expression.ops]
        return f"{self.operation.name}({', '.join(ops)})"
