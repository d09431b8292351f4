"""Fourier transforms on NumPy."""

from math import log2

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.layout import along
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from glbackend.cpu.execute import compute
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import in_parts, threads_for
from glbackend.kernels.fourier import Fourier
from glbackend.kernels.kernel import Kernel

STEP_NANOSECONDS = 0.4  # an element, for each doubling of its line
_FEWEST_LINES = 16  # in a block: NumPy's vector instructions work across lines


def blocks_and_threads(operation: Fourier, kernel: Kernel) -> tuple[int, int, int]:
    """Choose the axis to cut into blocks of whole lines, the blocks' length, and the threads."""
    others = [1 if at == operation.axis else size for at, size in enumerate(kernel.shape)]
    axis = others.index(max(others))
    slab = kernel.size // others[axis]
    lines = slab // kernel.shape[operation.axis]
    length = max(BLOCK_ELEMENTS // slab, -(-_FEWEST_LINES // lines))
    threads = threads_for(_nanoseconds(operation, kernel))
    return axis, length, min(threads, -(-others[axis] // length))


def _nanoseconds(operation: Fourier, kernel: Kernel) -> float:
    return kernel.size * log2(operation.length) * STEP_NANOSECONDS


@compute.register
def _fourier(operation: Fourier, kernel: Kernel, x: Array) -> Array:
    transform = getattr(np.fft, operation.function)
    arguments = (operation.length, operation.axis, operation.norm)
    axis, length, _ = blocks_and_threads(operation, kernel)
    if axis == operation.axis or kernel.shape[axis] <= length:
        return transform(x, *arguments)
    result = empty(kernel.shape, kernel.dtype)

    def work(part: slice) -> None:
        transform(x[along(axis, part)], *arguments, result[along(axis, part)])

    in_parts(work, kernel.shape[axis], length, _nanoseconds(operation, kernel))
    return result
