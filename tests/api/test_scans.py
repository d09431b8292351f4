"""Running totals and differences, against NumPy in float64 or exact integers."""

import numpy as np
import pytest

import glbackend as gl
from tests.api.test_reductions import EPSILON, full_range, normal, same


@pytest.mark.parametrize("shape", [(1,), (33,), (5000,), (70, 3), (3, 70), (5, 300, 4), (2, 40000)])
def test_running_sums_along_each_axis(any_backend, shape):
    array = full_range("int32", shape)
    for axis in range(len(shape)):
        same(
            gl.cumulative_sum(gl.asarray(array), axis=axis, dtype=gl.int32),
            array.cumsum(axis, dtype=np.int32),
        )


@pytest.mark.parametrize(("shape", "axis"), [((200_000,), 0), ((20_000, 3), 0), ((2, 40_000), 0)])
def test_running_float_sums_do_not_drift(any_backend, shape, axis):
    array = np.full(shape, 0.1, np.float32)
    totals = gl.cumulative_sum(gl.asarray(array), axis=axis).numpy()
    np.testing.assert_allclose(totals, array.cumsum(axis, dtype=np.float64), rtol=4 * EPSILON)


def test_running_products(any_backend):
    array = 1 + normal(3, 100) / 10
    totals = gl.cumulative_prod(gl.asarray(array), axis=-1).numpy()
    np.testing.assert_allclose(totals, array.cumprod(1, dtype=np.float64), rtol=20 * EPSILON)
    same(gl.cumulative_prod(gl.asarray(np.arange(200, dtype=np.float32))), np.zeros(200, "f4"))
    same(gl.cumulative_prod(gl.asarray([200, 200, 3], gl.uint8)), np.uint64([200, 40000, 120000]))


def test_narrow_dtypes_are_widened(any_backend):
    same(gl.cumulative_sum(gl.asarray([True, False, True])), np.int64([1, 1, 2]))
    totals = gl.cumulative_sum(gl.asarray(np.ones(3000, np.float16)))
    same(totals, np.arange(1, 3001).astype(np.float16))


def test_nan_and_infinity_spread_only_forwards(any_backend):
    x = gl.asarray([1, 2, np.inf, 1, np.nan, 1])
    same(gl.cumulative_sum(x), np.float32([1, 3, np.inf, np.inf, np.nan, np.nan]))


def test_a_chain_on_a_view(any_backend):
    array = np.arange(24, dtype=np.int32).reshape(4, 6)
    totals = gl.cumulative_sum(gl.asarray(array).T[::-1] * 2, axis=0)
    same(totals, (array.T[::-1] * 2).cumsum(0, dtype=np.int64))


def test_include_initial(any_backend):
    x = gl.asarray([[2, 3], [4, 5]])
    assert gl.cumulative_sum(x, axis=1, include_initial=True).tolist() == [[0, 2, 5], [0, 4, 9]]
    assert gl.cumulative_prod(x, axis=0, include_initial=True).tolist() == [[1, 1], [2, 3], [8, 15]]
    same(gl.cumulative_prod(gl.zeros(0), include_initial=True), np.float32([1]))
    same(gl.cumulative_sum(gl.zeros((0, 2)), axis=1), np.zeros((0, 2), np.float32))


def test_a_matrix_needs_an_axis(any_backend):
    with pytest.raises(ValueError, match="needs an axis"):
        gl.cumulative_sum(gl.zeros((2, 2)))


@pytest.mark.parametrize("n", [0, 1, 2, 9])
def test_diff(any_backend, n):
    array = full_range("int32", (3, 5))
    same(gl.diff(gl.asarray(array), n=n), np.diff(array, n))


def test_diff_with_edges(any_backend):
    x = gl.asarray([[1, 4], [9, 16]], gl.uint8)
    same(gl.diff(x, axis=0, prepend=0, append=x[:1]), np.int64([[1, 4], [8, 12], [-8, -12]]))
    same(gl.diff(gl.asarray([True, True, False])), np.array([False, True]))
    with pytest.raises(ValueError, match="negative"):
        gl.diff(x, n=-1)
