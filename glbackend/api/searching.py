"""Searching functions."""

from glbackend.dtypes import Scalar
from glbackend.ops import arithmetic
from glbackend.tensor import Tensor, apply


def where(condition: Tensor, x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 where `condition` holds, else x2. The side not chosen has no effect, even if NaN."""
    return apply(arithmetic.WHERE, condition, x1, x2)
