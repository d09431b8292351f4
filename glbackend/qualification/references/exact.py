"""Builds references from functions of Python numbers, whose integers never overflow."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glbackend.core.dtypes import Array

Reference = Callable[..., Array]
OfNumbers = Callable[..., Any]


def per_element(function: OfNumbers, dtype: DTypeLike | None = None) -> Reference:
    """Make a reference that maps `function` over vectors, into `dtype` or the last one's dtype."""

    def reference(*inputs: Array) -> Array:
        values = map(function, *(array.tolist() for array in inputs))
        return np.array(list(values), inputs[-1].dtype if dtype is None else dtype)

    return reference


def wrapped(function: OfNumbers, dtype: DTypeLike) -> Reference:
    """Make a reference that maps `function`, and wraps its results to the integer `dtype`."""
    low_bits = per_element(lambda *values: function(*values) % 2**64, np.uint64)
    return lambda *inputs: low_bits(*inputs).astype(dtype)


def by_kind(otherwise: Reference, on_integers: OfNumbers) -> Reference:
    """Make a reference that uses `on_integers`, wrapped, for integers, and else `otherwise`."""

    def reference(*inputs: Array) -> Array:
        if inputs[0].dtype.kind in "iu":
            return wrapped(on_integers, inputs[0].dtype)(*inputs)
        return otherwise(*inputs)

    return reference
