"""The operations that look values up in a table."""

from dataclasses import dataclass
from typing import Literal

from glbackend.core.dtypes import DType
from glbackend.kernels.kernel import Operation


@dataclass(frozen=True)
class SearchSorted(Operation):
    """Counts, for each value of the second operand, how many of the sorted first come before it.

    Both have one dtype, and NaN sorts last. Equal elements count if `side` is "right".
    """

    side: Literal["left", "right"]

    def has_shader(self, dtype: DType) -> bool:
        return dtype.kind != "c"


@dataclass(frozen=True)
class IsIn(Operation):
    """Tests whether each value of the second operand is in the first, which need not be sorted."""

    def has_shader(self, dtype: DType) -> bool:
        return dtype.kind != "c"
