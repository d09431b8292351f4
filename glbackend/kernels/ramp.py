"""Evenly spaced floats."""

from dataclasses import dataclass

from glbackend.kernels.kernel import Operation


@dataclass(frozen=True)
class Ramp(Operation):
    """`start + step * i` in float64, then rounded. Its operand is `i`, which is below `count`."""

    start: float
    step: float
    count: int
    last: float | None = None  # takes the place of the last element
