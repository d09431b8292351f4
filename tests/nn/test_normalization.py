"""Softmax, its relatives and layer normalization, against SciPy and NumPy in float64."""

import numpy as np
import pytest
from scipy import special

import glbackend as gl
from tests.api.test_reductions import EPSILON, normal, same

INF, NAN = np.inf, np.nan
HIGHEST = float(np.finfo(np.float32).max)
LOWEST = -HIGHEST


def close(tensor, expected, rtol=16 * EPSILON, atol=0):
    assert tensor.shape == expected.shape
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=rtol, atol=atol)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
@pytest.mark.parametrize("axis", [-1, 0, None])
def test_against_scipy(any_backend, name, axis):
    array = normal(9, 601) + 200  # e^200 overflows
    expected = getattr(special, name)(array.astype(np.float64), axis=axis)
    atol = 0 if name == "softmax" else 2 * EPSILON
    close(getattr(gl.nn, name)(gl.asarray(array), axis), expected, atol=atol)


def test_softmax_at_the_limits(any_backend):
    x = gl.asarray(
        [[LOWEST] * 2, [HIGHEST] * 2, [LOWEST, HIGHEST], [-INF, 3], [-INF] * 2, [NAN, 0]]
    )
    expected = np.float32([[0.5, 0.5], [0.5, 0.5], [0, 1], [0, 1], [NAN, NAN], [NAN, NAN]])
    same(gl.nn.softmax(x), expected)
    with np.errstate(divide="ignore"):
        close(gl.nn.log_softmax(x), np.log(expected))
    assert gl.nn.log_softmax(gl.asarray([0.0, -1000.0])).tolist() == [0, -1000]


def test_logsumexp_at_the_limits(any_backend):
    rows = [[LOWEST] * 2, [HIGHEST] * 2, [-INF, 3], [-INF] * 2, [INF, -INF], [INF] * 2, [NAN, INF]]
    expected = np.float32([LOWEST, HIGHEST, 3, -INF, INF, INF, NAN])
    same(gl.nn.logsumexp(gl.asarray(rows), axis=1), expected)
    assert gl.nn.logsumexp(gl.asarray(rows), axis=1, keepdims=True).shape == (7, 1)


def test_empty_tensors(any_backend):
    x = gl.zeros((2, 0))
    assert gl.nn.softmax(x).shape == gl.nn.log_softmax(x).shape == (2, 0)
    assert gl.nn.layer_norm(x, 0).shape == (2, 0)
    same(gl.nn.logsumexp(x, axis=1), np.float32([-INF, -INF]))


def test_other_dtypes(any_backend):
    same(gl.nn.softmax(gl.asarray([7, 7], gl.uint8)), np.float32([0.5, 0.5]))
    same(gl.nn.softmax(gl.asarray(np.zeros(2**17, np.float16))), np.full(2**17, 2.0**-17, "f2"))
    same(gl.nn.layer_norm(gl.asarray([-1000, 1000], gl.float16), 2), np.float16([-1, 1]))


@pytest.mark.parametrize("shape", [(70,), (5, 70)])
def test_layer_norm_beside_a_large_offset(any_backend, shape):
    array, weight, bias = normal(3, 5, 70) + 1e4, normal(*shape), normal(*shape)[::-1]
    exact, axes = array.astype(np.float64), tuple(range(-len(shape), 0))
    centred = exact - exact.mean(axes, keepdims=True)
    expected = centred / np.sqrt(exact.var(axes, keepdims=True) + 0.01) * weight + bias
    x, weight, bias = map(gl.asarray, (array, weight, bias))
    close(gl.nn.layer_norm(x, shape, weight, bias, eps=0.01), expected, atol=16 * EPSILON)


def test_layer_norm_of_equal_elements_is_zero(any_backend):
    same(gl.nn.layer_norm(gl.asarray([[12345.678] * 7]), 7), np.zeros((1, 7), np.float32))


def test_layer_norm_never_turns_an_overflow_into_zeros(any_backend):
    x = gl.asarray([[-1e30, 1e30], [INF, 0], [LOWEST, LOWEST]])
    same(gl.nn.layer_norm(x, 2), np.float32([[NAN, NAN], [NAN, NAN], [0, 0]]))


def test_layer_norm_refuses_other_shapes(any_backend):
    x = gl.zeros((2, 3))
    with pytest.raises(ValueError, match="normalized_shape"):
        gl.nn.layer_norm(x, 2)
    with pytest.raises(ValueError, match="bias"):
        gl.nn.layer_norm(x, 3, bias=gl.zeros(1))
    with pytest.raises(ValueError, match="eps"):
        gl.nn.layer_norm(x, 3, eps=-1)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_tracts_passes_of_a_softmax(any_backend, dtype):
    array = normal(3, 11).astype(dtype)
    x, exact, rtol = gl.asarray(array), array.astype(np.float64), 4 * np.finfo(dtype).eps
    peak = gl.compat.kernel("tract", "reduce_max")(x)
    same(peak, np.asarray(array.max()))
    close(gl.compat.kernel("tract", "reduce_sum")(x), exact.sum(), rtol)
    for given in (peak, float(array.max())):
        powers, total = gl.compat.kernel("tract", "softmax_l2")(x, max=given)
        assert powers.dtype == total.dtype == dtype
        close(powers, np.exp(exact - exact.max()), rtol)
        close(total, np.exp(exact - exact.max()).sum(), rtol)
