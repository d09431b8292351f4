"""The operation that finds where values belong in a sorted table."""

from dataclasses import dataclass
from typing import Literal

from glbackend.core.dtypes import DType
from glbackend.kernels.kernel import Operation


@dataclass(frozen=True)
class SearchSorted(Operation):
    """For each of the second operand's values, how many of the first's sort before it.

    Both have one dtype, and NaN sorts last. Equal elements count if `side` is "right".
    """

    side: Literal["left", "right"]

    def has_shader(self, dtype: DType) -> bool:
        return dtype.kind != "c"


@dataclass(frozen=True)
class IsIn(Operation):
    """Whether each of the second operand's values equals one of the first's, in any order."""

    def has_shader(self, dtype: DType) -> bool:
        return dtype.kind != "c"
