"""Sorting functions. They run on NumPy."""

import numpy as np

from glbackend.array.arguments import as_tensor
from glbackend.array.host_calls import lazily_on_host
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT32, Array
from glbackend.core.layout import as_axis
from glbackend.kernels.kernel import ArraySpec


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """`x` in order along `axis`, with NaN as the greatest value. Runs on NumPy.

    If `stable`, zeros of either sign keep their order, in a descending sort too.
    """
    x = as_tensor(x)
    options = (as_axis(axis, x.ndim), bool(descending), bool(stable))
    return lazily_on_host("sort", _sorted, [x], options, ArraySpec(x.shape, x.dtype))


def argsort(
    x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The int32 indices that sort `x` along `axis`, with NaN as the greatest. Runs on NumPy.

    If `stable`, equal elements keep their order, in a descending sort too.
    """
    x = as_tensor(x)
    along = as_axis(axis, x.ndim)
    if x.shape[along] > 2**31:
        raise OverflowError(f"indices are int32, which cannot hold {x.shape[along] - 1:,}")
    options = (along, bool(descending), bool(stable))
    order = lazily_on_host("argsort", _order, [x], options, ArraySpec(x.shape, INT32))
    order._node.bounds = (0, max(x.shape[along] - 1, 0))
    return order


def _sorted(array: Array, axis: int, descending: bool, stable: bool) -> Array:
    if descending:
        return np.flip(_ascending(np.flip(array, axis), axis, stable), axis)
    return _ascending(array, axis, stable)


def _order(array: Array, axis: int, descending: bool, stable: bool) -> Array:
    if descending:
        from_end = np.argsort(np.flip(array, axis), axis, stable=stable)
        return (array.shape[axis] - 1 - np.flip(from_end, axis)).astype(INT32)
    return np.argsort(array, axis, stable=stable).astype(INT32)


def _ascending(array: Array, axis: int, stable: bool) -> Array:
    # A stable sort is many times slower, and shows only where equal elements differ in their bits.
    kind = array.dtype.kind
    shows = kind == "c" or (kind == "f" and bool(np.signbit(array[array == 0]).any()))
    return np.sort(array, axis, stable=stable and shows)
