"""The discrete Fourier transform."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal, TypeAlias

from glbackend.kernels.kernel import Operation

Transform: TypeAlias = Literal["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
Norm: TypeAlias = Literal["backward", "ortho", "forward"]

TAKE_REALS = ("rfft", "ihfft")
GIVE_REALS = ("irfft", "hfft")


@dataclass(frozen=True)
class Fourier(Operation):
    """Applies NumPy's `function` along `axis`, for a signal of `length` points.

    The operand has the result's precision, and the length that the function reads.
    """

    function: Transform
    axis: int
    length: int
    norm: Norm

    @property
    def name(self) -> str:
        return self.function

    @property
    def is_real(self) -> bool:
        """Tell whether its operand or its result is a real signal."""
        return self.function in (*TAKE_REALS, *GIVE_REALS)

    @property
    def sign(self) -> int:
        """Return the sign of the exponent: 1 for an inverse transform, and otherwise -1."""
        return 1 if self.function.startswith("i") else -1

    @property
    def scale(self) -> float:
        if self.norm == "ortho":
            return 1 / sqrt(self.length)
        return 1 / self.length if (self.norm == "backward") == (self.sign > 0) else 1.0
