"""Running totals on NumPy."""

from typing import Any

from glbackend.core.dtypes import Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from glbackend.cpu.execute import compute
from glbackend.cpu.memory import empty
from glbackend.cpu.reduce import DOUBLED
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Scan, Span


@compute.register
def _scan(operation: Scan, kernel: Kernel, array: Array) -> Array:
    ufunc: Any = operation.op.cpu
    if kernel.dtype not in DOUBLED:
        return ufunc.accumulate(
            array, operation.axis, kernel.dtype, empty(array.shape, kernel.dtype)
        )
    # In float32 a running sum of ones stops at 2^24. Blocks keep the doubles in the cache.
    span = Span.along(array.shape, operation.axis, operation.axis)
    lines, result = array.reshape(span), empty(span, kernel.dtype)
    steps = max(1, BLOCK_ELEMENTS // span.inner)
    rows = max(1, steps // span.length)
    for row in range(0, span.outer, rows):
        carry = None
        for step in range(0, span.length, steps):
            part = slice(row, row + rows), slice(step, step + steps)
            block = lines[part].astype(DOUBLED[kernel.dtype])
            if carry is not None:
                ufunc(carry, block[:, 0], out=block[:, 0])
            if block.shape[1] > 1:
                block = ufunc.accumulate(block, 1)
            result[part], carry = block, block[:, -1]
    return result
