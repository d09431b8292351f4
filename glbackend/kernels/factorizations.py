"""Describes a factorization of a stack of matrices, or a solve, and estimates its cost."""

from dataclasses import dataclass
from math import prod
from typing import Literal, TypeAlias

from glbackend.core.dtypes import DOUBLES, UINT8, DType
from glbackend.core.layout import Shape
from glbackend.kernels.kernel import ArraySpec, Effort, Kernel, Operation
from glbackend.ops.arithmetic import real_dtype

Function: TypeAlias = Literal[
    "cholesky", "solve", "inv", "solve_triangular", "det", "slogdet",
    "qr", "eigh", "eigvalsh", "svd", "svdvals",
]  # fmt: skip

SMALL = 16  # up to this side, one invocation factorizes a whole matrix
IN_REGISTERS = 4  # and up to this one, its loops are written out
ITERATIVE = ("eigh", "eigvalsh", "svd", "svdvals")
SOLVERS = ("solve", "inv", "solve_triangular")
_NEVER_FAIL = ("det", "slogdet", "qr")

# Multiply-adds over the cube of the side, and NumPy's nanoseconds for a matrix and for an element.
_COSTS: dict[Function, tuple[float, float, float]] = {
    "cholesky": (1 / 3, 40, 5),
    "solve": (1 / 3, 80, 12),
    "inv": (4 / 3, 100, 35),
    "solve_triangular": (0, 10, 3),
    "det": (1 / 3, 60, 10),
    "slogdet": (1 / 3, 70, 10),
    "qr": (4 / 3, 300, 40),
    "eigh": (30, 100, 130),
    "eigvalsh": (20, 100, 60),
    "svd": (40, 400, 200),
    "svdvals": (30, 300, 90),
}
_NUMPY_MULTIPLY_ADD = 0.02  # nanoseconds, in a large matrix
_ELEMENT_INSTRUCTIONS = 40
_LAUNCHES_A_ROW = {"qr": 3.5, "cholesky": 0.15, "solve_triangular": 0.1}


@dataclass(frozen=True)
class Factorization(Operation):
    """A call of NumPy's `function`, on operands with one dtype and the same leading axes.

    If it `may_fail`, a last result of one element, the fault, is nonzero when any matrix did.
    """

    function: Function
    full: bool = False  # orthonormal factors are square
    lower: bool = True  # the triangle that is read, where only one is
    is_served: bool = True  # it has shaders for these operands

    @property
    def name(self) -> str:
        return self.function

    @property
    def on_host(self) -> bool:
        return not self.is_served

    @property
    def may_fail(self) -> bool:
        return self.function not in _NEVER_FAIL

    def results(self, dtype: DType, *shapes: Shape) -> list[ArraySpec]:
        """List the arrays that it gives for operands of these shapes, apart from the fault."""
        *stack, rows, columns = shapes[0]
        real, rank = real_dtype(dtype), min(rows, columns)
        left, right = (rows, columns) if self.full else (rank, rank)
        values = ((rank,), real)
        choices: dict[Function, list[tuple[Shape, DType]]] = {
            "det": [((), dtype)],
            "slogdet": [((), dtype), ((), real)],
            "qr": [((rows, left), dtype), ((left, columns), dtype)],
            "eigh": [values, ((rows, rows), dtype)],
            "eigvalsh": [values],
            "svd": [((rows, left), dtype), values, ((right, columns), dtype)],
            "svdvals": [values],
        }
        each = choices.get(self.function, [(shapes[-1][-2:], dtype)])
        return [ArraySpec((*stack, *shape), kind) for shape, kind in each]

    def outputs(self, kernel: Kernel) -> tuple[ArraySpec, ...]:
        results = self.results(kernel.dtype, *[x.shape for x in kernel.operands])
        return (*results, *[ArraySpec((1,), UINT8)] * self.may_fail)

    def effort(self, kernel: Kernel) -> Effort:
        *stack, rows, columns = kernel.operands[0].shape
        count, side = prod(stack), max(rows, columns)
        is_thin_svd = self.function in ITERATIVE and min(rows, columns) <= SMALL < side
        function: Function = "qr" if is_thin_svd else self.function
        cubes, a_matrix, an_element = _COSTS[function]
        sides = sum(x.shape[-1] for x in kernel.operands[1:])
        products = count * rows * columns * (cubes * min(rows, columns) + sides)
        elements = sum(x.size for x in kernel.operands)
        numpy = count * a_matrix + elements * an_element * min(1, (SMALL / side) ** 0.5)
        instructions = 4 * products + _ELEMENT_INSTRUCTIONS * elements
        if side <= SMALL:  # past the registers, each multiply-add goes through memory
            reads, launches = 6 * products * (side > IN_REGISTERS), 1.0
        else:
            reads = 0.3 * products + 100 * elements
            launches = 10 + min(rows, columns) * _LAUNCHES_A_ROW.get(function, 0.3)
        is_double = kernel.dtype in DOUBLES
        numpy += products * _NUMPY_MULTIPLY_ADD
        return Effort(reads, instructions, numpy, instructions * is_double, launches)
