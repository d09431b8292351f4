"""The operations that move elements and compute nothing."""

from dataclasses import dataclass

from glbackend.core.layout import Layout
from glbackend.kernels.kernel import Operation


@dataclass(frozen=True)
class Concat(Operation):
    """Joins two or more operands along `axis`."""

    axis: int


@dataclass(frozen=True)
class Take(Operation):
    """The first operand's slices along `axis`, at the second's indices, all from 0 and in range."""

    axis: int


@dataclass(frozen=True)
class TakeAlong(Take):
    """The same with an index for each element: the second operand has the result's shape."""

    @property
    def name(self) -> str:
        return "take_along_axis"


@dataclass(frozen=True)
class Assign(Operation):
    """The first operand, with the second in place of its view `layout`.

    The layout is merged, and each of its strides is longer than the reach of all those after it.
    """

    layout: Layout


@dataclass(frozen=True)
class Scatter(Operation):
    """The first operand, with the second's slices in place of those at the third's positions.

    A shader cannot choose where it writes, so it needs the inverse as a fourth operand: for each
    position along `axis`, the last slice that goes there, or -1.
    """

    axis: int
