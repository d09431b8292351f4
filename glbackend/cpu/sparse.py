"""The sparse product on NumPy, in blocks of rows that have about equally many stored elements."""

from collections.abc import Callable
from functools import partial

import numpy as np

from glbackend.core.dtypes import FLOAT64, Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from glbackend.cpu.execute import compute
from glbackend.cpu.filters import fold_windows
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import in_parts
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pictures import Reach
from glbackend.kernels.sparse import SparseProduct, numpy_nanoseconds

_PIECE = 256  # terms that are summed one after another in the result's precision
_TERMS = 2 * BLOCK_ELEMENTS  # that are made at once, and stay in the cache
_SORTED_TERMS = 1 << 21  # in a block; with fewer, the rows of one length are not worth a call
_BLAS_ROW = 96  # past this many terms in a row, a call to BLAS for each row is quicker
_FEW_ROWS = 1 << 13  # for fewer, a second round of calls costs more than it saves
# Likewise past this length of most rows, or this share of rows that have another length.
_GRID_FOR_VECTOR, _GRID_FOR_MATRIX = (9, 1 / 32), (32, 1 / 8)


@compute.register
def _sparse_product(operation: SparseProduct, kernel: Kernel, *operands: Array) -> Array:
    values, _, columns, starts, x = operands
    (height, width), x = kernel.shape, np.ascontiguousarray(x)
    any_rows = _times_vector if width == 1 else _times_matrix
    usual = round(len(values) / height)
    longest, odd_share = _GRID_FOR_VECTOR if width == 1 else _GRID_FOR_MATRIX
    if height < _FEW_ROWS or not 0 < usual <= longest:
        return _in_blocks(any_rows, values, columns, starts, x)
    is_odd = starts[1:] - starts[:-1] != usual
    if np.count_nonzero(is_odd) > odd_share * height:
        return _in_blocks(any_rows, values, columns, starts, x)
    # As on a grid, most rows have one short length. The others are done again, as a smaller matrix.
    result = _in_blocks(partial(_rows_of_length, usual), values, columns, starts, x)
    odd = np.flatnonzero(is_odd)
    firsts, ends = starts.take(odd), starts.take(odd + 1)
    limits = np.concatenate([[0], np.cumsum(ends - firsts)])
    places = np.arange(limits[-1]) + (firsts - limits[:-1]).repeat(ends - firsts)
    values, columns = values.take(places), columns.take(places)
    result[odd] = _in_blocks(any_rows, values, columns, limits, x) if places.size else 0
    return result


def _in_blocks(
    sum_rows: Callable[..., None], values: Array, columns: Array, starts: Array, x: Array
) -> Array:
    """Multiply by calling `sum_rows` for each block of rows, on several threads."""
    height, width = len(starts) - 1, x.shape[1]
    result = empty((height, width), x.dtype)
    step = max((_SORTED_TERMS if sum_rows is _times_matrix else _TERMS) // width, 1)
    firsts = starts.searchsorted(np.arange(0, len(values), step, dtype=starts.dtype)).tolist()
    edges = [*firsts, height]

    def block(part: slice) -> None:
        first, end = edges[part.start], edges[part.stop]
        if first < end:
            own = slice(starts[first], starts[end])
            limits = np.subtract(starts[first : end + 1], own.start, dtype=np.intp)
            sum_rows(values[own], columns[own], limits, x, result[first:end])

    in_parts(block, len(firsts), 1, numpy_nanoseconds(len(values) * width, height))
    return result


def _terms(values: Array, columns: Array, x: Array) -> Array:
    """Multiply each value by the row of `x` at its column."""
    terms = x.take(columns, axis=0, mode="wrap")  # the quickest mode; no index needs it
    terms *= (
        values[..., None] if x.shape[1] == 1 else values.repeat(x.shape[1]).reshape(terms.shape)
    )
    return terms


def _rows_of_length(
    length: int, values: Array, columns: Array, starts: Array, x: Array, out: Array
) -> None:
    """Fill in the rows that have `length` terms, and leave garbage in the others."""
    if len(values) < length:
        return
    if x.shape[1] > 1:
        out[:] = _sum_rows(values, columns, starts[:-1], length, x)
    else:  # summing every run of that length takes a few long loops, which beat one loop a row
        sums = fold_windows(np.add, _terms(values, columns, x), Reach(0, length, 0))
        sums.take(starts[:-1], axis=0, out=out, mode="clip")


def _times_vector(values: Array, columns: Array, starts: Array, x: Array, out: Array) -> None:
    terms, is_filled = _terms(values, columns, x)[:, 0], starts[:-1] < starts[1:]
    if is_filled.all():
        np.add.reduceat(terms, starts[:-1], out=out[:, 0])
    else:
        out[:] = 0
        out[is_filled, 0] = np.add.reduceat(terms, starts[:-1][is_filled])


def _times_matrix(values: Array, columns: Array, starts: Array, x: Array, out: Array) -> None:
    """Take the rows of each length together, and add their terms one position at a time."""
    lengths, width = np.diff(starts), x.shape[1]
    if lengths.max() > _PIECE:  # each piece of a long row is summed as a row of its own
        counts = np.maximum(-(-lengths // _PIECE), 1)
        firsts = np.cumsum(counts) - counts
        cuts = (starts[:-1] - _PIECE * firsts).repeat(counts) + _PIECE * np.arange(counts.sum())
        pieces = np.empty((len(cuts), width), out.dtype)
        _times_matrix(values, columns, np.append(cuts, starts[-1]), x, pieces)
        pieces.take(firsts, axis=0, out=out, mode="wrap")
        for row in np.flatnonzero(counts > 1).tolist():
            out[row] = pieces[firsts[row] :][: counts[row]].sum(axis=0, dtype=FLOAT64)
        return
    order = np.argsort(lengths.astype(np.uint16), kind="stable")  # a radix sort
    whole_row = np.dtype((np.void, width * out.itemsize))  # which NumPy moves four times as fast
    for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        length = int(lengths[alike[0]])
        step = max(_TERMS // (width * length or 1), 1)
        for done in range(0, len(alike), step):
            rows = alike[done : done + step]
            totals = _sum_rows(values, columns, starts.take(rows), length, x)
            out.view(whole_row).put(rows, totals.view(whole_row))


def _sum_rows(values: Array, columns: Array, firsts: Array, length: int, x: Array) -> Array:
    """Sum the `length` terms from each of `firsts`, for an `x` of several columns."""
    is_long = length * x.shape[1] > _BLAS_ROW
    places = firsts[:, None] + np.arange(length) if is_long else firsts + np.arange(length)[:, None]
    factors, at = values.take(places, mode="wrap"), columns.take(places, mode="wrap")
    if is_long:
        return (factors[:, None] @ x.take(at, axis=0, mode="wrap"))[:, 0]
    return _terms(factors, at, x).sum(axis=0)
