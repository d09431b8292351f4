"""Running one op on plain values, and comparing its result with exact ones."""

import numpy as np


def run(backend, name, *inputs, dtype=np.float32, **params):
    tensors = [backend.asarray(np.asarray(values, dtype)) for values in inputs]
    return backend.run(name, *tensors, **params).numpy()


def assert_identical(got, want):
    """Equal values, and zeros of the same sign."""
    want = np.asarray(want, got.dtype)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def random_normals(rng, count, low=-126, high=128):
    """float32 numbers of either sign, spread evenly over the powers of two from `low` to `high`."""
    bits = rng.integers((low + 127) << 23, (high + 127) << 23, count, np.int32)
    return bits.view(np.float32) * rng.choice(np.float32([-1, 1]), count)
