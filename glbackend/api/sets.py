"""Set functions. They run on NumPy. As with `equal`, every NaN is distinct and -0 is 0."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from glbackend.api.searching import as_indices, comparable
from glbackend.array.arguments import as_tensor
from glbackend.array.host_calls import lazily_on_host, on_host
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, Array, Scalar
from glbackend.kernels.kernel import ArraySpec


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def isin(x1: Tensor | Scalar, x2: Tensor | Scalar, /, *, invert: bool = False) -> Tensor:
    """Whether each element of `x1` equals some element of `x2`, or none. Runs on NumPy."""
    tensors = comparable(x1, x2)
    return lazily_on_host(
        "isin", _isin, tensors, (bool(invert),), ArraySpec(tensors[0].shape, BOOL)
    )


def unique_all(x: Tensor, /) -> UniqueAll:
    """The sorted distinct values, their first flat indices, the indices that rebuild `x` from
    them, and their counts. Runs on NumPy.
    """
    return UniqueAll(*_unique("unique_all", x, "index", "inverse", "counts"))


def unique_counts(x: Tensor, /) -> UniqueCounts:
    """The sorted distinct values, and how often each occurs. Runs on NumPy."""
    return UniqueCounts(*_unique("unique_counts", x, "counts"))


def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """The sorted distinct values, and the indices that rebuild `x` from them. Runs on NumPy."""
    return UniqueInverse(*_unique("unique_inverse", x, "inverse"))


def unique_values(x: Tensor, /) -> Tensor:
    """The sorted distinct values; every NaN is distinct. Runs on NumPy."""
    distinct = partial(np.unique, equal_nan=False)
    return on_host("unique_values", distinct, as_tensor(x), shape_varies=True)[0]


def _isin(elements: Array, tests: Array, invert: bool) -> Array:
    return np.isin(elements, tests, invert=invert)


def _unique(name: str, x: Tensor, *wanted: str) -> list[Tensor]:
    options: dict[str, Any] = {f"return_{part}": True for part in wanted}

    def distinct(array: Array) -> tuple[Array, ...]:
        values, *indices = np.unique(array, equal_nan=False, **options)
        return values, *map(as_indices, indices)

    return on_host(name, distinct, as_tensor(x), shape_varies=True)
