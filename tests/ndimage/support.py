"""Pictures, and the comparison of `gl.ndimage` with SciPy's."""

import platform

import numpy as np
from scipy import ndimage

import glbackend as gl

MODES = ("reflect", "constant", "nearest", "mirror", "wrap", "grid-wrap", "grid-constant")
# Elsewhere SciPy is built with fused multiply-adds, whose rounding a truncation can show.
_LEVELS = 0 if platform.machine().lower() in ("x86_64", "amd64") else 3


def picture(shape, dtype="float32"):
    """Noise whose first half is flat, where truncation shows the last bit of a sum."""
    values = np.random.default_rng(shape).uniform(0, 256, shape)
    values[: len(values) // 2] = 115
    return (values - 128 * (np.dtype(dtype).kind == "i")).astype(dtype)


def assert_same(got, want, message=""):
    assert (got.shape, got.dtype) == (want.shape, want.dtype), message
    tolerance = 256 * 20 * np.finfo(want.dtype).eps if want.dtype.kind == "f" else _LEVELS
    np.testing.assert_allclose(np.asarray(got), want, rtol=0, atol=tolerance, err_msg=message)


def check(name, array, *arguments, modes=MODES, **keywords):
    """One call on the default backend in each of `modes`, which share their shaders."""
    x = gl.asarray(array)
    for mode in modes:
        options = keywords | ({"mode": mode, "cval": 7.5} if mode else {})
        want = getattr(ndimage, name)(array, *arguments, **options)
        assert_same(getattr(gl.ndimage, name)(x, *arguments, **options), want, f"{name}, {mode}")
