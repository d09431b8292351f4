"""The sparse product on NumPy, in blocks of rows that have about equally many stored elements."""

import numpy as np

from glbackend.core.dtypes import FLOAT64, Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from glbackend.cpu.execute import compute
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import in_parts
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.sparse import SparseProduct, numpy_nanoseconds

_PIECE = 256  # terms that are summed one after another in the result's precision


@compute.register
def _sparse_product(operation: SparseProduct, kernel: Kernel, *operands: Array) -> Array:
    values, _, columns, starts, x = operands
    (height, width), x = kernel.shape, np.ascontiguousarray(x)
    result = empty(kernel.shape, kernel.dtype)
    step = max(BLOCK_ELEMENTS * min(width, 4) // width, 1)
    firsts = starts.searchsorted(np.arange(0, len(values), step, starts.dtype)).tolist()
    edges = [*firsts, height]
    sum_rows = _times_vector if width == 1 else _times_matrix

    def block(part: slice) -> None:
        first, end = edges[part.start], edges[part.stop]
        if first < end:
            own = slice(starts[first], starts[end])
            limits = np.subtract(starts[first : end + 1], own.start, dtype=np.intp)
            sum_rows(values[own], columns[own], limits, x, result[first:end])

    in_parts(block, len(firsts), 1, numpy_nanoseconds(len(values) * width, height))
    return result


def _times_vector(values: Array, columns: Array, starts: Array, x: Array, out: Array) -> None:
    terms = x.reshape(-1).take(columns, mode="wrap")
    terms *= values
    is_filled = starts[:-1] < starts[1:]
    if is_filled.all():
        np.add.reduceat(terms, starts[:-1], out=out[:, 0])
    else:
        out[:] = 0
        out[is_filled, 0] = np.add.reduceat(terms, starts[:-1][is_filled])


def _times_matrix(values: Array, columns: Array, starts: Array, x: Array, out: Array) -> None:
    """Take the rows of each length together, as a stack of dense products."""
    lengths = np.diff(starts)
    order = np.argsort(lengths, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        length, firsts = lengths[rows[0]], starts[rows, None]
        total: Array | int = 0
        for done in range(0, length, _PIECE):
            places = firsts + np.arange(done, min(done + _PIECE, length))
            factors = values.take(places), x.take(columns.take(places), axis=0, mode="wrap")
            part = np.einsum("rt,rtc->rc", *factors)
            total = np.add(total, part, dtype=FLOAT64) if done else part
        out[rows] = total
