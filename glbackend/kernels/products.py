"""Matmul and convolution. Both operands have one dtype, and the result has its `accumulator`."""

from dataclasses import dataclass
from math import prod
from typing import TypeAlias

from glbackend.core.dtypes import FLOAT32, INT32, UINT32, WIDE, DType
from glbackend.kernels.kernel import Kernel, Operation

Pair: TypeAlias = tuple[int, int]  # along the height, then along the width

# Narrow weights are widened inside the product, if that takes no more instructions an element.
MAX_DECODING_COST = 200


def accumulator(dtype: DType) -> DType:
    """Choose the dtype in which products of `dtype` are summed: never fewer than 32 bits."""
    return dtype if dtype in WIDE else {"f": FLOAT32, "i": INT32, "u": UINT32}[dtype.kind]


@dataclass(frozen=True)
class Matmul(Operation):
    """Multiplies (..., rows, inner) by (..., inner, columns). The leading axes broadcast."""

    takes_epilogue = True

    def multiply_adds(self, kernel: Kernel) -> int:
        return kernel.size * kernel.operands[0].shape[-1]


@dataclass(frozen=True)
class Conv2d(Operation):
    """Convolves images (batch, channels, ...) with filters (outputs, channels / groups, ...)."""

    takes_epilogue = True

    stride: Pair
    padding: Pair  # before the image; what comes after it follows from the result's shape
    dilation: Pair
    groups: int

    def multiply_adds(self, kernel: Kernel) -> int:
        return kernel.size * prod(kernel.operands[1].shape[1:])


@dataclass(frozen=True)
class FilterGradient(Operation):
    """Computes the gradient of a convolution's filters, from its images and its cotangent."""

    takes_epilogue = True

    convolution: Conv2d

    @property
    def name(self) -> str:
        return "filter_gradient"

    def multiply_adds(self, kernel: Kernel) -> int:
        return kernel.operands[1].size * prod(kernel.shape[1:])
