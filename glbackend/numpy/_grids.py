"""Grids of coordinates, and the arrays of indices that select parts of others."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, INT64, INTEGERS
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import ShapeLike, as_int, as_shape, contiguous
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array
from glbackend.numpy._creation import ones, zeros
from glbackend.numpy._functions import implements
from glbackend.numpy._joining import stack
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._ranges import arange
from glbackend.numpy._results import raise_if_any
from glbackend.numpy._rules import leave_to_numpy
from glbackend.numpy._selection import indices_by_mode
from glbackend.numpy._shapes import broadcast_arrays


def along_own_axes(vectors: Sequence[ndarray]) -> tuple[ndarray, ...]:
    """Put each vector on an axis of its own, so that together they broadcast to a grid."""
    count = len(vectors)
    return tuple(
        x.reshape((1,) * axis + (x.size,) + (1,) * (count - axis - 1))
        for axis, x in enumerate(vectors)
    )


@implements(np.meshgrid)
def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[Tensor, ...]:
    """Make a coordinate grid from each vector. With "xy", the first two axes are swapped."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing must be "xy" or "ij", not {indexing!r}')
    grids = along_own_axes([as_array(x) for x in xi])
    if indexing == "xy" and len(grids) > 1:
        grids = tuple(x.swapaxes(0, 1) for x in grids)
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(x.copy() for x in grids) if copy else grids


@implements(np.indices)
def indices(dimensions: ShapeLike, dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """Make the coordinates of each element of an array of the shape `dimensions`."""
    grids = along_own_axes([arange(size, dtype=dtype) for size in as_shape(dimensions)])
    if sparse:
        return grids
    return stack(broadcast_arrays(*grids)) if grids else zeros(0, dtype)


@implements(np.fromfunction)
def fromfunction(
    function: Callable[..., Any],
    shape: ShapeLike,
    *,
    dtype: DTypeLike = float,
    like: Any = None,
    **kwargs: Any,
) -> Any:
    """Call `function` on the arrays of each element's coordinates."""
    grids = broadcast_arrays(*indices(shape, dtype, sparse=True))
    return function(*(x.copy() for x in grids), **kwargs)


@implements(np.ix_)
def ix_(*args: ArrayLike) -> tuple[Tensor, ...]:
    """Make indices that select every combination of the given ones, with an axis for each."""
    vectors = []
    for given in args:
        x = as_array(given)
        if x.ndim != 1:
            raise ValueError(f"ix_ takes vectors, not the shape {x.shape}")
        x = x if x.size or hasattr(given, "dtype") else x.astype(INT64)
        vectors.append(x.nonzero()[0] if x.dtype == BOOL else x)
    return along_own_axes(vectors)


@implements(np.diag_indices)
def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """Make the indices of the main diagonal."""
    return (arange(n),) * ndim


@implements(np.diag_indices_from)
def diag_indices_from(arr: Tensor) -> tuple[Tensor, ...]:
    """Make the indices of the main diagonal of `arr`."""
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"the shape {arr.shape} has no diagonal")
    return diag_indices(arr.shape[0], arr.ndim)


@implements(np.mask_indices)
def mask_indices(n: int, mask_func: Callable[[Any, Any], Any], k: Any = 0) -> tuple[Tensor, ...]:
    """Find the indices that `mask_func`, such as `triu`, keeps of a square matrix."""
    return as_array(mask_func(ones((n, n), int), k)).nonzero()


@implements(np.tril_indices)
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """Make the indices of the elements that `tril` keeps."""
    columns = as_int(n if m is None else m)
    return _runs(np.zeros(n, int), np.clip(np.arange(n) + as_int(k) + 1, 0, columns))


@implements(np.triu_indices)
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """Make the indices of the elements that `triu` keeps."""
    columns = as_int(n if m is None else m)
    return _runs(np.clip(np.arange(n) + as_int(k), 0, columns), np.full(n, columns))


def _runs(starts: Any, stops: Any) -> tuple[ndarray, ndarray]:
    """List the rows and columns of the elements from `starts` up to `stops` in each row."""
    ends = np.cumsum(stops - starts)
    place = arange(ends[-1] if ends.size else 0)
    rows = as_array(ends).searchsorted(place, "right")
    return rows, place + as_array(stops - ends).take(rows, mode="clip")


@implements(np.tril_indices_from)
def tril_indices_from(arr: Tensor, k: int = 0) -> tuple[Tensor, ...]:
    """Make the indices of the elements that `tril` keeps of the matrix `arr`."""
    rows, columns = _sides(arr)
    return tril_indices(rows, k, columns)


@implements(np.triu_indices_from)
def triu_indices_from(arr: Tensor, k: int = 0) -> tuple[Tensor, ...]:
    """Make the indices of the elements that `triu` keeps of the matrix `arr`."""
    rows, columns = _sides(arr)
    return triu_indices(rows, k, columns)


def _sides(matrix: Tensor) -> tuple[int, ...]:
    if matrix.ndim != 2:
        raise ValueError(f"a matrix has two axes, not the shape {matrix.shape}")
    return matrix.shape


@implements(np.ravel_multi_index)
def ravel_multi_index(
    multi_index: Any, dims: ShapeLike, mode: Any = "raise", order: str = "C"
) -> Tensor:
    """Convert coordinates in an array of the shape `dims` to flat indices."""
    shape, flat = as_shape(dims), as_array(0)
    modes = [mode] * len(shape) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(shape):
        raise ValueError(f"the shape {shape} needs {len(shape)} coordinates, and as many modes")
    for given, size, stride, own in zip(
        multi_index, shape, _strides(shape, order), modes, strict=True
    ):
        x = _integers(given)
        if own == "raise" or not size:
            x = raise_if_any((x < 0) | (x >= size), x, "a coordinate is outside the shape")
        flat = flat + indices_by_mode(x, size, own) * stride
    return flat


@implements(np.unravel_index)
def unravel_index(indices: ArrayLike, shape: ShapeLike, order: str = "C") -> tuple[Tensor, ...]:
    """Convert flat indices to coordinates in an array of `shape`."""
    flat, sizes = _integers(indices), as_shape(shape)
    leave_to_numpy(shape=not sizes and flat.ndim)
    flat = raise_if_any(
        (flat < 0) | (flat >= math.prod(sizes)), flat, "an index is outside the shape"
    )
    strides = _strides(sizes, order)
    return tuple(flat // stride % size for size, stride in zip(sizes, strides, strict=True))


def _strides(shape: tuple[int, ...], order: str) -> tuple[int, ...]:
    if order not in ("C", "F"):
        raise ValueError(f'order must be "C" or "F", not {order!r}')
    return contiguous(shape).strides if order == "C" else contiguous(shape[::-1]).strides[::-1]


def _integers(value: ArrayLike) -> ndarray:
    x = as_array(value)
    if x.dtype not in INTEGERS and x.dtype != BOOL:
        raise UnsupportedError(f"indices are integers, not {x.dtype}")
    return as_array(x, INT64)
