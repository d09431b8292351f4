"""What the NumPy twins of filters and of interpolation share."""

from collections.abc import Callable, Iterator

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOAT64, INT32, UINT64, Array, DType
from glbackend.cpu.blocks import Block, Grid
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import share, threads_for
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pictures import Mode, Period


def summing_dtype(exact: bool) -> DType:
    return FLOAT64 if exact else FLOAT32


def as_numbers(operand: Array, dtype: DType) -> Array:
    """Convert an operand to `dtype`. A uint64 one holds the bits of float64 numbers."""
    return np.asarray(operand.view(FLOAT64) if operand.dtype == UINT64 else operand, dtype)


def inside_positions(positions: Array, size: int, mode: Mode) -> Array:
    """Map `positions`, which may lie past the edges, into an axis of `size`."""
    period = Period.of(mode, size)
    if period is None:
        return np.clip(positions, 0, size - 1)
    outside = np.nonzero((positions < 0) | (positions >= size))
    within, inside = positions[outside] % period.length, positions.copy()
    inside[outside] = np.where(within < size, within, period.turn - within)
    return inside


def truncated(totals: Array, dtype: DType = INT32) -> Array:
    """Round towards zero, and clamp to `dtype`. NaN gives 0."""
    limits = np.iinfo(dtype)
    if not (totals.min() >= limits.min and float(totals.max()) <= limits.max):
        totals = np.clip(np.nan_to_num(totals.astype(FLOAT64)), limits.min, limits.max)
    return totals.astype(dtype)


def by_blocks(
    kernel: Kernel, compute_block: Callable[[Block], Array], elements: int, nanoseconds: float
) -> Array:
    """Compute a kernel's result in blocks of up to `elements`, at `nanoseconds` an element."""
    result, axes = empty(kernel.shape, kernel.dtype), range(len(kernel.shape))
    grid = Grid.of(kernel.shape, max(elements, 1), axes)

    def work(numbers: Iterator[int]) -> None:
        for number in numbers:
            block = grid.block(number, axes)
            result[block] = compute_block(block)

    share(work, grid.boxes_along(axes), threads_for(kernel.size * nanoseconds))
    return result
