"""Random draws by rejection. They loop for a varying number of tries, so they are never fused."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from glbackend.kernels.kernel import Effort, Kernel, Operation

Law: TypeAlias = Literal["gamma", "poisson", "binomial"]

MAX_TRIES = 64  # each succeeds more often than not
PARTS_A_TRY = 3  # blocks of random bits that each try may use
SMALL_MEAN = 10.0  # below it, a count is found by adding up its probabilities
MAX_SMALL_COUNT = 80  # ends that sum; a larger count is too unlikely for 53 random bits to draw

# For an element, roughly. In a shader it also waits for its neighbours' tries.
INSTRUCTIONS, DOUBLE_INSTRUCTIONS, NUMPY_NANOSECONDS = 600, 600, 120


@dataclass(frozen=True)
class Sample(Operation):
    """Draws a float64 from the distribution `law` for each element.

    Its operands are the five scalars of a random op, and then the float64 parameters: a gamma's
    shape, of at least 1; a Poisson's mean; or a binomial's `n`, and its `p` of at most a half.
    """

    law: Law

    @property
    def name(self) -> str:
        return self.law

    def effort(self, kernel: Kernel) -> Effort:
        size = kernel.size
        return Effort(0, size * INSTRUCTIONS, size * NUMPY_NANOSECONDS, size * DOUBLE_INSTRUCTIONS)
