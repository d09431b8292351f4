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
_NARROW = 16  # NumPy's loops along so few elements are slow


@compute.register
def _sparse_product(operation: SparseProduct, kernel: Kernel, *operands: Array) -> Array:
    values, _, columns, starts, x = operands
    (height, width), x = kernel.shape, np.ascontiguousarray(x)
    result = empty(kernel.shape, kernel.dtype)
    step = max(BLOCK_ELEMENTS * min(width, 2) // width, 1)
    firsts = list(starts.searchsorted(np.arange(0, len(values), step, dtype=starts.dtype)))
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
    """Take the rows of each length together, and add their first terms, their second ones..."""
    lengths, width = np.diff(starts), x.shape[1]
    order = np.argsort(lengths, kind="stable")
    whole_row = np.dtype((np.void, width * out.itemsize))  # which NumPy moves four times as fast
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        length, firsts = lengths[rows[0]], starts.take(rows)
        total = np.zeros((len(rows), width), FLOAT64 if length > _PIECE else out.dtype)
        for done in range(0, length, _PIECE):
            places = firsts + np.arange(done, min(done + _PIECE, length))[:, None]
            terms = x.take(columns.take(places, mode="wrap"), axis=0, mode="wrap")
            factors = values.take(places, mode="wrap")
            if width > _NARROW or len(rows) < _NARROW:
                total += np.einsum("tr,trc->rc", factors, terms)
            else:
                terms *= factors.repeat(width).reshape(terms.shape)
                total += terms.sum(axis=0)
        out.view(whole_row).put(rows, total.astype(out.dtype, copy=False).view(whole_row))
