"""SciPy's matrices for the tests."""

import numpy as np
import scipy.sparse


def with_rows(lengths, width, dtype=np.float32, seed=0):
    """Make a matrix whose rows have these lengths, and whose small integers add up exactly."""
    rng = np.random.default_rng(seed)
    starts = np.cumsum([0, *lengths])
    data = rng.integers(1, 9, starts[-1]) * rng.choice([-1, 1], starts[-1])
    parts = data.astype(dtype), rng.integers(0, width, starts[-1]), starts
    return scipy.sparse.csr_array(parts, shape=(len(lengths), width))


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(1).integers(-4, 5, shape).astype(dtype)


def laplacian(side, dtype=np.float32):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line), dtype=dtype)


def assert_equal(got, want):
    np.testing.assert_array_equal(got.numpy(), want, strict=True)


def launches_of(backend, call):
    before = backend.stats().launches
    call().numpy()
    return backend.stats().launches - before
