"""Arrays in which a misplaced element shows, and the comparison that shows it."""

import numpy as np


def counting(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)


def random_bits(dtype, *shape):
    """Any bit pattern, so subnormals and signalling NaNs too."""
    size = np.prod(shape, dtype=int) * dtype.itemsize
    raw = np.random.default_rng(0).integers(2 if dtype.kind == "b" else 256, size=size, dtype="u1")
    return raw.view(dtype).reshape(shape)


def assert_same(tensor, expected):
    """The same shape, dtype and bits."""
    found, expected = tensor.numpy(), np.asarray(expected)
    assert tensor.shape == expected.shape
    np.testing.assert_array_equal(found, expected, strict=True)
    assert found.tobytes() == expected.tobytes()
