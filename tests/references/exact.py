"""Builds references from functions of Python numbers, whose integers never overflow."""

import numpy as np


def elementwise(function, dtype=None):
    """`function` applied to arrays, giving `dtype` or else that of the first one."""

    def reference(*inputs):
        values = map(function, *(array.tolist() for array in inputs))
        return np.array(list(values), dtype or inputs[0].dtype)

    return reference


def wrapped(function, dtype):
    """`function` applied to arrays, keeping the low bits that the integer `dtype` holds."""
    low_bits = elementwise(lambda *values: function(*values) % 2**64, np.uint64)
    return lambda *inputs: low_bits(*inputs).astype(dtype)
