"""Evenly spaced floats on NumPy."""

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from glbackend.cpu.execute import compute
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ramp import Ramp


@compute.register
def _ramp(operation: Ramp, kernel: Kernel, index: Array) -> Array:
    result = np.empty(kernel.size, kernel.dtype)
    for first in range(0, kernel.size, BLOCK_ELEMENTS):
        block = slice(first, first + BLOCK_ELEMENTS)
        result[block] = index[block] * operation.step + operation.start
    result[0] = operation.start
    if operation.last is not None:
        result[-1] = operation.last
    return result
