"""Distinct values, and operations on sets of them."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from glbackend.api import creation, indexing, manipulation, searching, sets, sorting, statistical
from glbackend.api.sets import Groups
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, INT32, INT64, UINT64
from glbackend.core.layout import as_axis
from glbackend.numpy._arguments import ArrayLike, as_array, as_indices, promoted
from glbackend.numpy._functions import implements
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._sorting import lexical_order

_FEW_COLUMNS = 8  # are sorted one after another; more are first packed in pairs


class UniqueAllResult(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCountsResult(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverseResult(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


@implements(np.unique)
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Find the distinct elements, or slices along `axis`. They are always sorted.

    If asked, also return their first indices, the indices that rebuild `ar`, and their counts.
    """
    x, along = as_array(ar), 0
    if axis is not None:
        along = as_axis(axis, x.ndim)
    if axis is None or x.ndim == 1:
        groups, shape = Groups.of(x, return_index or return_inverse, equal_nan), x.shape
    else:
        groups, shape = _groups_of_slices(manipulation.moveaxis(x, along, 0)), (x.shape[along],)
    indices = [
        *([groups.indices] if return_index else []),
        *([groups.inverse.reshape(shape)] if return_inverse else []),
        *([groups.counts] if return_counts else []),
    ]
    values = manipulation.moveaxis(groups.values, 0, along)
    return (values, *map(as_indices, indices)) if indices else values


@implements(np.unique_all)
def unique_all(x: ArrayLike) -> UniqueAllResult:
    """Find the distinct elements, their indices, the inverse and the counts. NaNs are distinct."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@implements(np.unique_counts)
def unique_counts(x: ArrayLike) -> UniqueCountsResult:
    """Find the distinct elements and their counts. Every NaN is distinct."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: ArrayLike) -> UniqueInverseResult:
    """Find the distinct elements, and the indices that rebuild `x`. Every NaN is distinct."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_values)
def unique_values(x: ArrayLike) -> Tensor:
    """Find the distinct elements, sorted. Every NaN is distinct."""
    return sets.unique_values(as_array(x))


@implements(np.isin)
def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Tensor:
    """Test whether each element is among `test_elements`. Each `kind` gives the same answer."""
    values, tests = as_array(element), as_array(test_elements)
    are_integers = values.dtype.kind in "biu" and tests.dtype.kind in "biu"
    if kind not in (None, "sort", "table") or (kind == "table" and not are_integers):
        raise ValueError(f'kind must be None, "sort" or, for integers, "table", not {kind!r}')
    if are_integers and np.result_type(values.dtype, tests.dtype).kind == "f":
        # uint64 and a signed type: equal bits are equal numbers, unless their top bit is set.
        bits = values.astype(UINT64)
        found = sets.isin(bits, tests.astype(UINT64)) & (bits < 2**63)
        return ~found if invert else found
    return sets.isin(*promoted(values, tests), invert=invert)


@implements(np.intersect1d)
def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """Find the sorted distinct values that are in both, and if asked their first indices."""
    first, second = (x.reshape(-1) for x in promoted(as_array(ar1), as_array(ar2)))
    groups = Groups.of(first, with_order=return_indices)
    distinct = groups.values
    is_shared = sets.isin(distinct, second)
    shared = distinct[is_shared]
    if not return_indices:
        return shared
    table, order = sorting.sort_with_indices(second)
    in_second = order[searching.searchsorted(table, shared)]
    return shared, as_indices(groups.indices[is_shared]), as_indices(in_second)


@implements(np.union1d)
def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Tensor:
    """Find the sorted distinct values that are in either."""
    return unique(_joined(as_array(ar1), as_array(ar2)))


@implements(np.setdiff1d)
def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Tensor:
    """Find the distinct values of `ar1` that are not in `ar2`: sorted, unless `assume_unique`."""
    values = as_array(ar1).reshape(-1) if assume_unique else unique(ar1)
    return values[isin(values, ar2, invert=True)]


@implements(np.setxor1d)
def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Tensor:
    """Find the sorted distinct values that are in just one of the two."""
    groups = Groups.of(_joined(*(as_array(x) if assume_unique else unique(x) for x in (ar1, ar2))))
    return groups.values[groups.counts == 1]


def _joined(*arrays: Tensor) -> Tensor:
    return manipulation.concat(promoted(*arrays), axis=None)


def _groups_of_slices(x: Tensor) -> Groups:
    """Sort the slices along the first axis, and group the equal ones."""
    keys = x.reshape(len(x), prod(x.shape[1:]))
    while len(x) and keys.shape[1] > _FEW_COLUMNS:
        keys = _paired(_ranks(keys))
    columns = list(keys.T[::-1]) or [creation.zeros(len(x), dtype=BOOL)]
    order = lexical_order(columns, 0)
    in_order = indexing.take(x, order, axis=0)
    differs = (in_order[1:] != in_order[:-1]).any(axis=tuple(range(1, x.ndim)))
    return Groups(in_order, order, differs)


def _ranks(keys: Tensor) -> Tensor:
    """Count, for each element, the distinct values of its column that sort before it."""
    order = sorting.argsort(keys, axis=0)
    in_order = indexing.take_along_axis(keys, order, axis=0)
    earlier = in_order[:-1]
    is_new = (in_order[1:] != earlier) & (earlier == earlier)
    ranks = statistical.cumulative_sum(is_new, axis=0, dtype=INT32, include_initial=True)
    return indexing.take_along_axis(ranks, sorting.argsort(order, axis=0), axis=0)


def _paired(ranks: Tensor) -> Tensor:
    """Pack each two columns of `ranks` into one, which keeps the order of the rows."""
    if ranks.shape[1] % 2:
        ranks = manipulation.concat([ranks, ranks[:, :1]], axis=1)
    return ranks[:, ::2].astype(INT64) << 32 | ranks[:, 1::2]
