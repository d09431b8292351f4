"""One filter that slides along one long line, as matrix products for BLAS.

The line is cut into rows. Each row of results is a few neighbouring rows of the line, times a band
matrix that has the filter in each column, one place further down. Nothing is unfolded.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glbackend.core.dtypes import Array, DType
from glbackend.core.layout import ceil_div
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import in_parts

LONG_LINE = 1 << 14  # results, from which this method is used
_FEW_TAPS = 11  # NumPy's own loop is unrolled for so many
_TAP_NANOSECONDS = 0.2  # for each tap of each result
_NARROWEST, _WIDEST = 32, 256  # rows
_AT_ONCE = 2 * BLOCK_ELEMENTS  # results, few enough to stay in the cache


def slide(line: Array, taps: Array, padding: int, out: Array) -> None:
    """Fill `out` with the sums of `taps` times each window of `line`, between `padding` zeros."""

    def one_by_one(part: slice) -> None:
        stretch = _stretch(line, part.start - padding, out[part].size + taps.size - 1, out.dtype)
        out[part] = np.correlate(stretch, taps)

    if taps.size <= _FEW_TAPS:
        in_parts(one_by_one, out.size, BLOCK_ELEMENTS, out.size * taps.size * _TAP_NANOSECONDS)
        return
    width = min(max(1 << (taps.size // 2).bit_length(), _NARROWEST), _WIDEST)
    squares = ceil_div(taps.size + width - 1, width)
    column = np.zeros((squares + 1) * width - 1, out.dtype)
    column[width - 1 :][: taps.size] = taps
    band = sliding_window_view(column, width)[:, ::-1].reshape(squares, width, width)
    for first in range(0, out.size, _AT_ONCE):
        part = slice(first, first + _AT_ONCE)
        results = out[part]
        count = ceil_div(results.size, width)
        stretch = _stretch(line, first - padding, (count + squares - 1) * width, out.dtype)
        results[...] = _times_band(stretch.reshape(-1, width), band, count)[: results.size]
        if np.isnan(results.min()):  # the band's zeros may have met an infinity or a NaN
            one_by_one(part)


def _times_band(rows: Array, band: Array, count: int) -> Array:
    total, term = empty((2, count, rows.shape[1]), rows.dtype)
    np.matmul(rows[:count], band[0].copy(), total)
    for at in range(1, len(band)):
        total += np.matmul(rows[at : at + count], band[at].copy(), term)
    return total.reshape(-1)


def _stretch(line: Array, start: int, length: int, dtype: DType) -> Array:
    """Take `length` elements from `start` on, with zeros beyond the line's ends."""
    inside = line[max(start, 0) : max(start + length, 0)]
    if inside.size == length:
        return np.ascontiguousarray(inside, dtype)
    stretch = np.zeros(length, dtype)
    stretch[max(-start, 0) :][: inside.size] = inside
    return stretch
