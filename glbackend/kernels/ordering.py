"""The operations that sort, count, and list where a mask holds."""

from dataclasses import dataclass
from typing import ClassVar

from glbackend.core.dtypes import INT32, DType
from glbackend.kernels.kernel import ArraySpec, Kernel, Operation


@dataclass(frozen=True)
class Sort(Operation):
    """Sorts each line along `axis`, and keeps the first `count` values, their indices, or both.

    Equal elements keep their order, the two zeros are equal, and NaN is the greatest value.
    """

    axis: int
    count: int
    descending: bool
    values: bool
    indices: bool
    places: tuple[int, ...] = ()  # if any, a partition around these ascending places will do

    @staticmethod
    def gains_from_selecting(places: int, length: int) -> bool:
        """Tell whether NumPy selects so many places of a line much faster than it sorts it."""
        return places <= 32 and length >= 1 << 10

    @property
    def name(self) -> str:
        return "top_k" if self.values and self.indices else "sort" if self.values else "argsort"

    def has_shader(self, dtype: DType) -> bool:
        return dtype.kind != "c"

    def outputs(self, kernel: Kernel) -> tuple[ArraySpec, ...]:
        (operand,) = kernel.operands
        shape = (*operand.shape[: self.axis], self.count, *operand.shape[self.axis + 1 :])
        dtypes = [operand.dtype] * self.values + [INT32] * self.indices
        return tuple(ArraySpec(shape, dtype) for dtype in dtypes)


@dataclass(frozen=True)
class OrderStatistics(Operation):
    """Selects the elements that a sort of each line along `axis` would put at `places`.

    Where zeros tie it may give either of them, and where NaNs do, any NaN.
    """

    axis: int
    places: tuple[int, ...]  # in order, and MAX_PLACES at most

    MAX_PLACES: ClassVar[int] = 16

    @property
    def name(self) -> str:
        return "order_statistics"

    def has_shader(self, dtype: DType) -> bool:
        return dtype.kind != "c"


@dataclass(frozen=True)
class BinCount(Operation):
    """Counts how often each of the result's indices occurs in its operand, all in range."""


@dataclass(frozen=True)
class Compact(Operation):
    """Repeats each index of a vector as often as its element says. The vector is a mask, or counts.

    The result's length is their total, which the caller has found.
    """
