"""Arrays in which a misplaced element shows, and comparisons that say where they fail."""

import numpy as np

from glbackend.qualification.samples import same_bits
from glbackend.qualification.ulp import ulp_error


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
    words = [np.frombuffer(x.tobytes(), f"u{min(x.itemsize, 8)}") for x in (found, expected)]
    np.testing.assert_array_equal(*words, "the bits differ")


def assert_errors(errors, bound, got, want, *inputs):
    """Check that no error is over `bound`, or name the worst one's inputs and values."""
    at = np.unravel_index(np.argmax(errors), errors.shape)
    got, want, *inputs = (str(np.broadcast_to(x, errors.shape)[at]) for x in (got, want, *inputs))
    place = f"for ({', '.join(inputs)})" if inputs else f"at {tuple(map(int, at))}"
    assert errors[at] <= bound, f"{place}: got {got}, expected {want}"


def assert_within_ulp(got, want, bound, *inputs):
    assert_errors(ulp_error(got, want), bound, got, want, *inputs)


def assert_same_bits(got, want, *inputs):
    """Check for the same bits, any NaN being equal to any other."""
    assert_errors(~same_bits(got, want), 0, got, want, *inputs)
