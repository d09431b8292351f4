"""`mgrid`, `ogrid`, `r_` and `c_`, which build arrays from what stands between their brackets."""

import math
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import DType
from glbackend.numpy._arguments import promoted
from glbackend.numpy._functions import run
from glbackend.numpy._grids import along_own_axes
from glbackend.numpy._help import document
from glbackend.numpy._joining import concatenate, stack
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._ranges import arange, linspace
from glbackend.numpy._rules import common_dtype, leave_to_numpy
from glbackend.numpy._shapes import broadcast_arrays


def _numbers(key: slice) -> list[Any]:
    """Read a slice's start, stop and step as numbers on the host."""
    given = (0 if key.start is None else key.start, key.stop, 1 if key.step is None else key.step)
    return [x.numpy()[()] if isinstance(x, Tensor) else x for x in given]


def _range(key: slice) -> ndarray:
    """Make the numbers of a slice. An imaginary step is their count, with the end included."""
    start, stop, step = _numbers(key)
    if np.iscomplexobj(step):
        return linspace(start, stop, int(abs(step)))
    return arange(start, stop, step) if stop is not None else arange(start, step=step)


class _CoordinateGrid:
    """Makes coordinates from a slice for each axis: whole grids, or ones that broadcast."""

    def __init__(self, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            return _range(key)
        axes = [_numbers(item) for item in key]
        numbers = [x for start, stop, step in axes for x in (start, stop, abs(step))]
        dtype = common_dtype(0, *numbers)
        grids = along_own_axes([self._axis(start, stop, step, dtype) for start, stop, step in axes])
        return grids if self.sparse else stack(broadcast_arrays(*grids))

    @staticmethod
    def _axis(start: Any, stop: Any, step: Any, dtype: DType) -> ndarray:
        if np.iscomplexobj(step):
            count = int(abs(step))
            step = (stop - start) / max(count - 1, 1)
        else:
            count = math.ceil((stop - start) / step)
        return (arange(count, dtype=dtype) * step + start).astype(dtype, copy=False)


class _Joiner:
    """Joins slices, numbers and arrays: `r_` along the first axis, and `c_` as columns.

    A string in front gives the axis, then the least number of axes, then where a vector goes.
    """

    def __init__(self, original: Any, axis: int, rank: int, place: int) -> None:
        self._original = original
        self._directive: tuple[int, ...] = (axis, rank, place)

    def __getitem__(self, key: Any) -> ndarray:
        return run(ndarray, self._joined, self._original.__getitem__, (key,), {})

    def _joined(self, key: Any) -> ndarray:
        items, directive = list(key) if isinstance(key, tuple) else [key], self._directive
        if items and isinstance(items[0], str):
            words = items.pop(0).split(",")
            leave_to_numpy(directive=not all(x.strip().lstrip("-").isdecimal() for x in words))
            directive = (*map(int, words), *directive[len(words) :])
        axis, rank, place = directive
        parts = promoted(*(_range(x) if isinstance(x, slice) else x for x in items))
        return concatenate([_raised(x, rank, place) for x in parts], axis)


def _raised(x: ndarray, rank: int, place: int) -> ndarray:
    """Add axes up to `rank`. The old ones start at `place`, or end there if it is negative."""
    added = rank - x.ndim
    if added <= 0:
        return x
    before = place if place >= 0 else place + added + 1
    return x.reshape((1,) * before + x.shape + (1,) * (added - before))


mgrid = document(_CoordinateGrid(sparse=False), np.mgrid, "Make whole grids from slices.")
ogrid = document(_CoordinateGrid(sparse=True), np.ogrid, "Make grids that broadcast, from slices.")
r_ = document(_Joiner(np.r_, 0, 1, -1), np.r_, "Join slices, numbers and arrays end to end.")
c_ = document(_Joiner(np.c_, -1, 2, 0), np.c_, "Join slices, numbers and arrays as columns.")
