"""Combining long rows at given positions, on NumPy."""

import numpy as np
import pytest

import glbackend as gl


@pytest.mark.parametrize("ufunc", [np.add, np.multiply])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("outer", [(), (2,)])
@pytest.mark.parametrize("count", [1, 30, 900])
def test_long_rows_are_combined_in_doubles(shared_backends, ufunc, dtype, outer, count):
    rng = np.random.default_rng(0)
    positions = rng.zipf(1.2, count) % 300 - 150  # single, repeated and crowded ones
    values = rng.uniform(0.9, 1.1, (*outer, count, 130)).astype(dtype)
    base = rng.uniform(1, 2, (*outer, 150, 130)).astype(dtype)
    key = (*[slice(None)] * len(outer), positions)
    expected = base.astype(np.result_type(dtype, np.float64))
    ufunc.at(expected, key, values)
    with shared_backends("cpu"):
        found = gl.asarray(base)
        ufunc.at(found, key, gl.asarray(values))
    np.testing.assert_allclose(found.numpy(), expected, rtol=6e-8)
