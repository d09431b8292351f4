"""Sorting and partitioning. Every sort is stable."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glbackend.api import indexing, sorting
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import COMPLEX64, COMPLEX128
from glbackend.graph import ordering
from glbackend.kernels.ordering import Sort
from glbackend.numpy._arguments import ArrayLike, as_array, as_indices
from glbackend.numpy._functions import implements
from glbackend.numpy._reduction_options import flat_or_along


@implements(np.sort)
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Tensor:
    """Sort along `axis`, or with None the flattened array. NaN comes last."""
    _check_options(kind, order, stable)
    x, axis = flat_or_along(as_array(a), axis)
    return _sorted(x, axis, descending)


@implements(np.argsort)
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Tensor:
    """Find the indices that sort `a` along `axis`. Equal elements keep their order."""
    _check_options(kind, order, stable)
    x = as_array(a)
    x, axis = flat_or_along(x if x.ndim else x.reshape(1), axis)
    return as_indices(_order(x, axis, descending))


@implements(np.sort_complex)
def sort_complex(a: ArrayLike) -> Tensor:
    """Sort along the last axis, and return complex numbers."""
    x = sorting.sort(as_array(a))
    is_short = x.dtype.kind in "iu" and x.dtype.itemsize <= 2
    return x if x.dtype.kind == "c" else x.astype(COMPLEX64 if is_short else COMPLEX128)


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Tensor:
    """Find the indices that sort by the last of `keys`, with ties settled by the earlier ones."""
    arrays = [as_array(key) for key in keys]
    if not arrays:
        raise TypeError("lexsort needs at least one key")
    if any(key.shape != arrays[0].shape for key in arrays):
        raise ValueError(f"the keys must have one shape, not {[key.shape for key in arrays]}")
    if not arrays[0].ndim:
        return as_array(0)
    return as_indices(lexical_order(arrays, axis))


@implements(np.partition)
def partition(
    a: ArrayLike,
    kth: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    descending: bool | None = None,
) -> Tensor:
    """Put each `kth` element of `a` in its sorted place, with the others on their sides of it."""
    x, axis = flat_or_along(as_array(a), axis)
    places = _places(x.shape[axis], kth, kind, order, descending)
    if places and not descending:
        return _selected(x, axis, places, indices=False)
    return _sorted(x, axis, descending)


@implements(np.argpartition)
def argpartition(
    a: ArrayLike,
    kth: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    descending: bool | None = None,
) -> Tensor:
    """Find the indices that partition `a` around each `kth` element."""
    x = as_array(a)
    x, axis = flat_or_along(x if x.ndim else x.reshape(1), axis)
    places = _places(x.shape[axis], kth, kind, order, descending)
    if places and not descending:
        return _selected(x, axis, places, indices=True)
    return as_indices(_order(x, axis, descending))


def lexical_order(keys: Sequence[Tensor], axis: int) -> Tensor:
    """Find the order of `lexsort`, by a stable sort on each key from the least significant."""
    order = sorting.argsort(keys[0], axis=axis)
    for key in keys[1:]:
        within = sorting.argsort(indexing.take_along_axis(key, order, axis=axis), axis=axis)
        order = indexing.take_along_axis(order, within, axis=axis)
    return order


def _sorted(x: Tensor, axis: int, descending: bool | None) -> Tensor:
    if descending:
        return indexing.take_along_axis(x, _order(x, axis, descending), axis=axis)
    return sorting.sort(x, axis=axis)


def _order(x: Tensor, axis: int, descending: bool | None) -> Tensor:
    return sorting.argsort(_opposite(x) if descending else x, axis=axis)


def _opposite(x: Tensor) -> Tensor:
    """Make keys that sort in the reverse order, but for NaN, which NumPy puts last either way."""
    return -x if x.dtype.kind in "fc" else ~x


def _check_options(kind: Any, order: Any, stable: bool | None) -> None:
    np.empty(0).sort(kind=kind, order=order, stable=stable)  # NumPy's own rules and messages


def _selected(x: Tensor, axis: int, places: tuple[int, ...], indices: bool) -> Tensor:
    operation = Sort(axis, x.shape[axis], False, not indices, indices, places)
    return x._new(ordering.sort(x._node, operation)[0])


def _places(length: int, kth: Any, kind: Any, order: Any, descending: Any) -> tuple[int, ...]:
    """Check a partition's arguments, and list the places to select, or none if sorting is best."""
    if kind is not None and descending is not None:
        raise ValueError("give either kind or descending, not both")
    places = np.asarray(kth)
    kind = "introselect" if kind is None else kind  # NumPy before 2.6 refuses None
    np.empty(1).partition(np.zeros_like(places), kind=kind, order=order)
    if length and (outside := places[(places < -length) | (places >= length)]).size:
        raise ValueError(f"kth {outside[0]} is out of bounds for an axis of size {length}")
    if not Sort.gains_from_selecting(places.size, length):
        return ()
    return tuple(np.unique(places.astype(np.intp) % length).tolist())
