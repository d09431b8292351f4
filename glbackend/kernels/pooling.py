"""Pooling."""

from dataclasses import dataclass
from math import prod
from typing import ClassVar

from glbackend.core.dtypes import DType
from glbackend.kernels.kernel import Kernel, Operation
from glbackend.kernels.products import Pair
from glbackend.ops.record import Op

MAX_WINDOW = 1024  # elements, all of which one invocation reads


@dataclass(frozen=True)
class Pool2d(Operation):
    """The maximum, or the float sum, of each window over the last two axes.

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
