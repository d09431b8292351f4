"""Sorting functions. They run on NumPy."""

import numpy as np

from glbackend.api.searching import as_indices
from glbackend.array.tensor import Tensor, as_tensor, on_host
from glbackend.core.dtypes import Array
from glbackend.core.layout import as_axis


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """`x` in order along `axis`, with NaN as the greatest value. Runs on NumPy.

    If `stable`, zeros of either sign keep their order, in a descending sort too.
    """
    x = as_tensor(x)
    along = as_axis(axis, x.ndim)

    def ordered(array: Array) -> Array:
        if descending:
            return np.flip(_ascending(np.flip(array, along), along, stable), along)
        return _ascending(array, along, stable)

    return on_host("sort", ordered, x)


def argsort(
    x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The int32 indices that sort `x` along `axis`, with NaN as the greatest. Runs on NumPy.

    If `stable`, equal elements keep their order, in a descending sort too.
    """
    x = as_tensor(x)
    along = as_axis(axis, x.ndim)

    def order(array: Array) -> Array:
        if descending:
            from_end = np.argsort(np.flip(array, along), along, stable=stable)
            return as_indices(array.shape[along] - 1 - np.flip(from_end, along))
        return as_indices(np.argsort(array, along, stable=stable))

    return on_host("argsort", order, x)


def _ascending(array: Array, axis: int, stable: bool) -> Array:
    # A stable sort is many times slower, and shows only where equal elements differ in their bits.
    kind = array.dtype.kind
    shows = kind == "c" or (kind == "f" and bool(np.signbit(array[array == 0]).any()))
    return np.sort(array, axis, stable=stable and shows)
