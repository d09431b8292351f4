"""Totals whose parts would overflow, underflow or lose a zero's sign if added in another order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
import glbackend.numpy as gnp
from tests.api.test_reductions import EPSILON
from tests.conftest import open_gl
from tests.support.product_backends import skip_unless_driver_has, use_profile

LINES = [((40_001,), 0), ((4200, 3), 0)]


@pytest.fixture(scope="module", params=["own", "gpu", "fragments"])
def form_backend(request, shared_backends):
    """Open a backend for each way in which shaders total a line."""
    if request.param == "gpu":
        skip_unless_driver_has("auto", shared_backends("packed"))
    options = {"launch": "fragment", "packed": False} if request.param == "fragments" else {}
    backend = open_gl(**options)
    if request.param == "gpu":
        use_profile(backend, "gpu")
    yield backend
    backend.close()


@pytest.fixture
def every_form(form_backend):
    with form_backend:
        yield


def repeating(pattern, shape, dtype):
    """Make an array whose first axis repeats `pattern`."""
    column = np.resize(np.array(pattern, dtype), shape[0])
    return np.ascontiguousarray(np.broadcast_to(column, shape[::-1]).T)


def check_sums(shape, axis, dtype, large):
    alternating = repeating([large, -large], shape, dtype)
    expected = repeating([large, 0], shape, dtype)
    assert_array_equal(gl.cumulative_sum(gl.asarray(alternating), axis=axis).numpy(), expected)
    assert_array_equal(gl.sum(gl.asarray(alternating), axis=axis).numpy(), expected[-1])

    zeros = -np.zeros(shape, dtype)
    zeros[-5] = 0
    totals = gl.cumulative_sum(gl.asarray(zeros), axis=axis).numpy()
    assert totals.tobytes() == zeros.cumsum(axis).tobytes()
    assert not np.signbit(gl.sum(gl.asarray(zeros[:-5]), axis=axis).numpy().real).any()


@pytest.mark.parametrize(("shape", "axis"), LINES)
def test_float32_sums(every_form, shape, axis):
    for large in (2.0**120, 2.0**127):
        check_sums(shape, axis, np.float32, large)
    tiny = np.full(shape, 1e-27, np.float32)
    totals = gl.cumulative_sum(gl.asarray(tiny), axis=axis).numpy()
    assert_allclose(totals, tiny.cumsum(axis, dtype=np.float64), rtol=4 * EPSILON)
    least = np.full(shape, 2.0**-126, np.float32)
    assert_array_equal(gl.cumulative_sum(gl.asarray(least), axis=axis).numpy(), least.cumsum(axis))
    overflowing = repeating([2.0**126], shape, np.float32)
    totals = gl.cumulative_sum(gl.asarray(overflowing), axis=axis).numpy()
    assert np.isfinite(totals[:3]).all() and np.isposinf(totals[3:]).all()


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "large"), [("c8", 2.0**127 * (1 - 1j)), ("f8", 2.0**1023)])
def test_wide_sums(every_form, needs_doubles, dtype, large):
    check_sums(*LINES[0], dtype, large)


def check_products(dtype, small, large):
    factors = repeating([small, large, large, large * 1j], (4000,), dtype)
    expected = factors.cumprod()
    assert np.abs(expected).max() == 1 and np.abs(expected).min() == small
    assert_array_equal(gl.cumulative_prod(gl.asarray(factors)).numpy(), expected)
    for length in (48, 4000):  # at 48 one lane's product underflows, and no other's overflows
        assert gl.prod(gl.asarray(factors[:length])).numpy() == 1


def test_complex_products_survive_parts_that_are_out_of_range(packed_backend):
    check_products(np.complex64, 2.0**-15, 32.0)
    lopsided = np.complex64([1e30 + 1e-20j, 1])
    assert_array_equal(gl.cumulative_prod(gl.asarray(lopsided)).numpy(), lopsided[[0, 0]])


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "power"), [("c8", 5), ("c16", 40)])
def test_complex_products_in_every_form(every_form, needs_doubles, dtype, power):
    check_products(dtype, 2.0 ** (-3 * power), 2.0**power)


def test_a_scattered_sum_of_negative_zeros_is_negative(every_form):
    totals = gnp.asarray(np.float32([-0.0, -0.0, 0.0]))
    values = np.float32([-0.0, 0.0, -0.0] * 40)
    gnp.add.at(totals, np.arange(120) % 3, gnp.asarray(values))
    assert np.signbit(np.asarray(totals)).tolist() == [True, False, False]
