"""The operation that makes evenly spaced floats."""

from dataclasses import dataclass

from glbackend.kernels.kernel import Operation


@dataclass(frozen=True)
class Ramp(Operation):
    """Computes `start + step * i` as float64 would, and rounds it.

    Its operand is `i`, below `count`.
    """

    start: float
    step: float
    count: int
    last: float | None = None  # takes the place of the last element
