"""Evenly spaced floats."""

from dataclasses import dataclass

from glbackend.kernels.kernel import Operation


@dataclass(frozen=True)
class Ramp(Operation):
    """`start + step * i` in float64, then rounded. Its operand is `i`, from 0 up."""

    start: float
    step: float
    last: float | None = None  # takes the place of the last element
