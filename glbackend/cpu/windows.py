"""Cuts out the part of a padded image that a block of sliding windows reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.cpu.memory import empty

_MANY_ELEMENTS, _SHORT_ROW = 1 << 12, 128  # from and up to which rows are copied whole


class Slide(NamedTuple):
    """How a window moves along one axis of an image."""

    size: int  # of the image
    taps: int
    stride: int
    padding: int  # before the image
    dilation: int

    def reach(self, windows: slice) -> tuple[int, slice, slice]:
        """Find the length that `windows` read, the image's slice in it, and where that goes."""
        start = windows.start * self.stride - self.padding
        last_start = (windows.stop - windows.start - 1) * self.stride
        length = last_start + (self.taps - 1) * self.dilation + 1
        first, end = (min(max(edge, 0), self.size) for edge in (start, start + length))
        before = min(max(-start, 0), length)
        return length, slice(first, end), slice(before, before + end - first)


def padded_region(
    images: Array, slides: Sequence[Slide], rows: slice, columns: slice, dtype: DType, fill: float
) -> Array:
    """Copy what the windows at `rows` and `columns` read, with `fill` outside the image.

    The result is contiguous, and is a view of `images` where that is possible.
    """
    height, from_rows, to_rows = slides[0].reach(rows)
    width, from_columns, to_columns = slides[1].reach(columns)
    inside = images[..., from_rows, from_columns]
    if inside.shape[-2:] == (height, width) and inside.dtype == dtype and inside.flags.c_contiguous:
        return inside
    region = empty((*images.shape[:-2], height, width), dtype)
    if region.shape != inside.shape:
        region.fill(fill)
    _copy_rows(inside, region[..., to_rows, to_columns])
    return region


def unfolded(windows: Array, dtype: DType) -> Array:
    """Make a contiguous copy, in `dtype`, of a view that has many short rows."""
    result = empty(windows.shape, dtype)
    _copy_rows(windows, result)
    return result


def _copy_rows(source: Array, target: Array) -> None:
    """Copy an array. A short row goes as one element, since NumPy starts a loop for each row."""
    is_plain = source.dtype == target.dtype and source.strides[-1] == source.itemsize
    if is_plain and source.size >= _MANY_ELEMENTS and source.shape[-1] <= _SHORT_ROW:
        row = np.dtype((np.void, source.shape[-1] * source.itemsize))
        source, target = source.view(row), target.view(row)
    target[...] = source


def windows_of(region: Array, slides: Sequence[Slide], rows: int, columns: int) -> Array:
    """View a padded region by its leading axes, the taps' rows and columns, and the windows'."""
    (down, across), (*leading, row, column) = slides, region.strides
    shape = (*region.shape[:-2], down.taps, across.taps, rows, columns)
    strides = row * down.dilation, column * across.dilation, row * down.stride
    return np.ndarray(shape, region.dtype, region, 0, (*leading, *strides, column * across.stride))
