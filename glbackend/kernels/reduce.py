"""Reductions and running totals."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.core.layout import Shape
from glbackend.kernels.kernel import ArraySpec, Effort, Kernel, Operation
from glbackend.ops.record import Op


@dataclass(frozen=True)
class Fold(Operation):
    """Combines elements with `op`: add, multiply, minimum, maximum or, to reduce, add_squares.

    It accumulates in the kernel's dtype, which may be wider than its operand's.
    """

    function: str  # the public function that asked for it
    op: Op

    @property
    def name(self) -> str:
        return self.function


@dataclass(frozen=True)
class Reduce(Fold):
    """Combines all the elements along `axes`, which are in ascending order."""

    takes_epilogue = True

    axes: tuple[int, ...]


@dataclass(frozen=True)
class Locate(Fold):
    """Finds the first position of the minimum or maximum along `axis`, or that of the first NaN."""

    axis: int


@dataclass(frozen=True)
class Scan(Fold):
    """Computes the running total at each position along `axis`."""

    axis: int


class Span(NamedTuple):
    """The shape of an array seen as three axes, of which the middle one is reduced or scanned."""

    outer: int
    length: int
    inner: int

    @staticmethod
    def along(shape: Shape, first: int, last: int) -> "Span":
        """Make the span that folds the neighbouring axes from `first` to `last`."""
        return Span(prod(shape[:first]), prod(shape[first : last + 1]), prod(shape[last + 1 :]))

    @property
    def size(self) -> int:
        return prod(self)


@dataclass(frozen=True)
class Statistics(Operation):
    """Runs several reductions of the same lines in one pass. Only plans for shaders have it.

    Each has two operands: its elements, then its epilogue, which gives one output. In both,
    `RESULT` number `k + 1` is the line's output `k`. In an epilogue, number 0 is its own total.

    One that `sweeps` has two more operands, of the span's size. It stores the results of the first
    in place of the lines' outputs. The second is an input that several operands have in common,
    and that all but the epilogues read as `RESULT` number 0.
    """

    folds: tuple[Reduce, ...]
    dtypes: tuple[DType, ...]  # in which each accumulates
    span: Span
    sweeps: bool = False

    @property
    def name(self) -> str:
        return "+".join(fold.name for fold in self.folds)

    def outputs(self, kernel: Kernel) -> tuple[ArraySpec, ...]:
        if self.sweeps:
            sweep = kernel.operands[-2]
            return tuple(ArraySpec(sweep.shape, dtype) for dtype in sweep.expression.dtypes)
        return tuple(ArraySpec(x.shape, x.dtype) for x in kernel.operands[1::2])


@dataclass(frozen=True)
class Variance(Statistics):
    """Computes the mean of long float32 rows, and the sum of the squared distances from it.

    Its shaders read only the first fold's elements, and the two epilogues.
    """

    def effort(self, kernel: Kernel) -> Effort:
        return Effort(reads=-self.span.size, launches=1)


def neighbouring_runs(shape: Shape, axes: tuple[int, ...]) -> list[tuple[int, int]]:
    """Group `axes` into runs of neighbours, as (first, last), with the longest run first."""
    runs: list[tuple[int, int]] = []
    for axis in axes:
        if runs and prod(shape[runs[-1][1] + 1 : axis]) == 1:
            runs[-1] = (runs[-1][0], axis)
        else:
            runs.append((axis, axis))
    return sorted(runs, key=lambda run: -Span.along(shape, *run).length)


def folded(shape: Shape, first: int, last: int) -> Shape:
    """Set the axes of `shape` from `first` to `last` to length 1."""
    return (*shape[:first], *(1,) * (last + 1 - first), *shape[last + 1 :])
