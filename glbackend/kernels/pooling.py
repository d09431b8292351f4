"""The operations of pooling and of its gradient."""

from dataclasses import dataclass
from math import prod
from typing import ClassVar

from glbackend.core.dtypes import DType
from glbackend.core.layout import ceil_div
from glbackend.kernels.kernel import Kernel, Operation
from glbackend.kernels.products import Pair
from glbackend.ops.record import Op

MAX_WINDOW = 1024  # elements, all of which one invocation reads


@dataclass(frozen=True)
class Pool2d(Operation):
    """Takes the maximum, or the float sum, of each window over the last two axes.

    What a window covers outside the image takes no part.
    """

    takes_epilogue: ClassVar[bool] = True

    function: str  # the public function that asked for it
    op: Op
    window: Pair
    stride: Pair
    padding: Pair  # before the image; what comes after it follows from the result's shape
    dilation: Pair

    @property
    def name(self) -> str:
        return self.function

    def has_shader(self, dtype: DType) -> bool:
        return dtype.kind == "f"

    def multiply_adds(self, kernel: Kernel) -> int:
        return kernel.size * prod(self.window)


@dataclass(frozen=True)
class PoolWinners(Operation):
    """Finds which tap of each window gives its maximum, counted row by row.

    As in PyTorch, it is the first of equal taps, or the last NaN.
    """

    pool: Pool2d

    @property
    def name(self) -> str:
        return "pool_winners"

    def multiply_adds(self, kernel: Kernel) -> int:
        return self.pool.multiply_adds(kernel)


@dataclass(frozen=True)
class Unpool(Operation):
    """Adds each window's value to all the elements that it covers, or only to its winner.

    Its operands are the values and, for a maximum, the result of `PoolWinners`.
    """

    takes_epilogue: ClassVar[bool] = True

    pool: Pool2d

    @property
    def tries(self) -> Pair:
        """Count the windows that an element has to try, along each axis."""
        down, across = (
            taps if dilation > 1 else ceil_div(taps, stride)
            for taps, stride, dilation in zip(
                self.pool.window, self.pool.stride, self.pool.dilation, strict=True
            )
        )
        return down, across

    def multiply_adds(self, kernel: Kernel) -> int:
        return kernel.size * prod(self.tries)
