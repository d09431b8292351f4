"""Corners in which a function must give NumPy's very result, or raise as it does."""

import operator
import warnings
from functools import partial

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
np.convolve([1.0, 2, 3, 4], [np.inf, 1, 1])
np.correlate([1.0, np.nan], [1.0, 2, 3, 4], "same")
np.gradient([1, np.nan, 3, 4], [0, 1, 2, 3])
np.gradient([1, np.inf, 3, 4], [0, 1, 3, 4])
(a := np.array([1, 2]), np.put(a, [True, False], [7, 8]))[0]
(a := np.array([1, 2]), np.put(a, False, 7))[0]
(a := np.array([1, 2, 3]), np.put(a, (2, 0), [7, 8]))[0]
(a := np.arange(4.0), np.frombuffer(a).fill(9))[0]
(a := np.arange(4, dtype="u2"), np.frombuffer(a, "u1", 3, 1).fill(9))[0]
(a := np.arange(4.0), np.from_dlpack(a).fill(9))[0]
(a := np.arange(4.0), np.from_dlpack(a, copy=True).fill(9))[0]
(a := np.arange(4.0), np.require(a.view("i8"), None, "O").fill(9))[0]
(a := np.arange(4.0).__array__().copy(), np.require(a.reshape(2, 2), None, "O").fill(9))[0]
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


def test_a_jitted_convolution_refuses_an_infinite_weight(any_backend):
    convolve, signal = gl.jit(gnp.convolve), gnp.array([1, 2, 3], "f4")
    assert convolve(signal, gnp.array([1, 1], "f4")).tolist() == [1, 3, 5, 3]
    with pytest.raises(ValueError, match="infinite or NaN weight"):
        convolve(signal, gnp.array([np.inf, 1], "f4")).tolist()


@pytest.mark.parametrize(
    "exponents", [gl.asarray, np.int32, list, lambda x: np.int8(x[1]), lambda x: gl.asarray(x)[1]]
)
def test_a_tensor_refuses_an_integer_to_a_negative_power(exponents, any_backend):
    x = gl.asarray([2, 3])
    assert (x ** exponents([2, 2])).tolist() == [4, 9]
    assert ((x * 2.0) ** exponents([-1, -1])).tolist() == pytest.approx([1 / 4, 1 / 6])
    for power in (operator.pow, operator.ipow):
        with pytest.raises(ValueError, match="negative power"):
            power(x, exponents([1, -1]))
    assert x.tolist() == [2, 3]


def test_a_jitted_function_refuses_an_integer_to_a_negative_power(any_backend):
    power = gl.jit(lambda n: 10**n / 2)
    found = power(gl.asarray([1, 2]))
    assert (found.tolist(), found.dtype) == ([5, 50], gl.float32)
    with pytest.raises(ValueError, match="negative power"):
        power(gl.asarray([1, -2])).tolist()


OTHER_DTYPES = [
    "z.real",
    "z.imag[1:, ::-1]",
    "z.T.imag[::2]",
    "z[:, 1:3].view('f4')[1:]",
    "z[1:].view('i8')[:, 2]",
    "z.view('f4')[:, 2:6].view('c8').imag",
    "z.real.view('i4')",
]


@pytest.mark.parametrize("view", OTHER_DTYPES)
@pytest.mark.parametrize("maker", [np, gnp])
def test_a_view_in_another_dtype_lies_where_numpys_does(view, maker, backend):
    def facts(z, module):
        x, others = eval(view), [eval(other, {"z": z}) for other in [*OTHER_DTYPES, "z[0]"]]
        steps = [
            each.lib.stride_tricks.as_strided(x, (2,), z.strides[1:]).tolist()
            for each in (np, module)
        ]
        return x.strides, steps, [module.shares_memory(x, other) for other in others]

    z = np.arange(24, dtype="f4").view("c8").reshape(3, 4)
    assert facts(gnp.asarray(maker.array(z)), gnp) == facts(z, np)


def test_a_jitted_function_sees_where_the_views_of_each_call_lie(backend):
    def facts(module, z):
        stepped = module.lib.stride_tricks.as_strided(z.imag, (2,), (16,))
        return stepped + 0, z.real.strides, module.shares_memory(z.real, z[:1].imag)

    jitted = gl.jit(partial(facts, gnp))
    theirs = np.arange(16, dtype="f4").view("c8")
    ours = gnp.array(theirs)
    for part in [np.s_[:4], np.s_[4:], np.s_[::2], np.s_[1::2]] * 2:
        found, expected = jitted(ours[part]), facts(np, theirs[part])
        assert (found[0].tolist(), *found[1:]) == (expected[0].tolist(), *expected[1:])


def test_a_jitted_function_refuses_to_read_strides_that_it_cannot_see(backend):
    strides, z = gl.jit(lambda x: x.strides), gnp.zeros(4, "c8")
    assert strides(z[:2].view("f4")) == (4,)
    with pytest.raises(ValueError, match="take the view inside"):
        strides(z.real)


def test_the_element_that_a_short_vector_lacks_is_in_no_term_of_cross(
    any_backend, everything_waits
):
    with pytest.deprecated_call():  # the newest NumPy refuses such vectors
        first = gnp.cross(gnp.array([1, 2], "f4"), gnp.array([np.nan, 2, 3], "f4"))
        second = gnp.cross(gnp.array([[np.inf, 2, 3]], "f4"), gnp.array([[1, 2]], "f4"), axisc=0)
    np.testing.assert_array_equal(first.numpy(), [6, -3, np.nan])
    assert second.tolist() == [[-6], [3], [np.inf]]
