"""Corners in which a function must give NumPy's very result, or raise as it does."""

import warnings

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp

SAME = """
np.pad(np.ones(2, "u1"), 1, constant_values=-1)
np.pad([1, 2], 1, constant_values=2.7)
np.empty(2, object)
np.imag(1)
np.imag(np.ones(2)[0])
np.linspace(0, 5e-324 * 5, 10, endpoint=False)
np.linspace(np.zeros(2), 5e-324 * 5, 10, endpoint=False)
np.convolve([1, 2, 3], [1, 1], 1)
np.interp([0.5, 1.5, 2.5], [0, 1, 2, 3], [1, 2 + 1j, np.inf, 4])
np.hanning(1.0)
np.hanning(np.longdouble(3))
np.bartlett(np.float32(0))
np.broadcast_arrays(0, np.ones(2))[1].flags.writeable
np.ones(3).flags == np.zeros(4).flags
np.ones(3).flags == np.ones(6)[::2].flags
""".strip().splitlines()
REFUSED = """
np.pad([1, 2], 1, constant_values=np.nan)
np.pad([1, 2], 1, constant_values=(0, np.nan))
np.pad([1, 2], 1, constant_values=np.array([np.nan])[0])
np.pad([1, 2], 1, constant_values=np.inf)
np.ravel_multi_index(np.zeros((2, 1), int), (2, 0), "clip")
np.ravel_multi_index(np.zeros((2, 1), int), (2, 0), "wrap")
np.unravel_index([0], ())
np.concatenate([np.ones(1)], out=np.ones(1), dtype="f8")
np.stack([np.ones(1)], out=np.ones((1, 1)), dtype="f8")
""".strip().splitlines()


@pytest.fixture(params=["at once", "recorded"])
def backend(request):
    if request.param == "recorded":
        request.getfixturevalue("everything_waits")
    with gl.Backend("cpu"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@pytest.mark.parametrize("row", SAME)
def test_numpys_result(row, backend):
    found, expected = (eval(row, {"np": module}) for module in (gnp, np))
    assert np.isscalar(found) == np.isscalar(expected)
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@pytest.mark.parametrize("row", REFUSED)
def test_numpys_exception(row, backend):
    with pytest.raises((ValueError, TypeError, OverflowError)) as theirs:
        eval(row, {"np": np})
    with pytest.raises(theirs.type):
        np.asarray(eval(row, {"np": gnp}))


def test_shaders_interpolate_complex_parts_separately(packed_backend, needs_doubles):
    found = gnp.interp([0.5, 1.5], [0, 1, 2], [1, 2 + 1j, np.inf])
    assert found.tolist() == [1.5 + 0.5j, complex(np.inf, 0.5)]


def test_a_view_as_a_subclass_is_refused(backend):
    class Own(gnp.ndarray):
        pass

    x = gnp.ones(2)
    assert gnp.shares_memory(x.view(x.__class__), x)
    with pytest.raises(TypeError, match="cannot be viewed as Own"):
        x.view(Own)
