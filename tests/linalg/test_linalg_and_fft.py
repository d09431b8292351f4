"""The linalg and fft extensions, where one call of each function does not reach."""

from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glbackend as gl
from glbackend import fft, linalg
from tests.support.arrays import assert_same, counting
from tests.support.standard_calls import DEFINITE, SQUARES, X


@pytest.mark.parametrize("order", [2, 1, 0, 3, 0.5, -1, -2.5, inf, -inf])
def test_vector_norms_hold_over_the_whole_range(order, any_backend):
    scales = np.float32([1e-36, 1e-20, 1e-12, 1, 1e12, 1e20, 1e36])[:, None]
    rows = np.concatenate(
        [X[0] * scales, np.float32([[0] * 5, [0, 1, 2, 3, 4], [inf, 1, 1, 1, 1]])]
    )
    with np.errstate(divide="ignore"):
        expected = np.linalg.vector_norm(rows.astype(np.float64), axis=1, ord=order)
    found = linalg.vector_norm(gl.asarray(rows), axis=1, ord=order)
    assert found.dtype == gl.float32
    assert_allclose(found.numpy(), expected, rtol=1e-6)
    with_nan = linalg.vector_norm(gl.asarray([[1, nan, 0, inf, 1]] * 2), axis=1, ord=order)
    assert_allclose(with_nan.numpy(), 4 if order == 0 else nan)


def test_the_euclidean_norm_is_exact_where_it_can_be(any_backend):
    sides = np.float32([[5, 12], [20, 21], [0, 3e38]])
    for scale in np.float32([1, 2.0**-100]):
        assert_same(linalg.vector_norm(sides * scale, axis=-1), np.float32([13, 29, 3e38]) * scale)
    assert_same(linalg.vector_norm(np.float16([3e4, 4e4])), np.float16(5e4))
    assert_same(linalg.vector_norm(np.int8([-128, 0]), keepdims=True), np.float32([128]))


def test_norms_of_nothing(any_backend):
    for order in (0, 1, 2, 3, inf):
        assert linalg.vector_norm(gl.zeros((2, 0)), axis=1, ord=order).tolist() == [0, 0]
    assert linalg.vector_norm(gl.zeros((0, 2)), axis=1, ord=-inf).shape == (0,)
    assert linalg.vector_norm(gl.asarray(-3.0)).tolist() == 3
    assert linalg.matrix_norm(gl.zeros((0, 3)), ord=inf).tolist() == 0


@pytest.mark.parametrize(
    ("order", "norm"), [("fro", 77**0.5), (1, 10), (-1, 5), (inf, 11), (-inf, 4)]
)
def test_matrix_norms_on_shaders(order, norm, any_backend):
    found = linalg.matrix_norm(gl.asarray([[[0, -4], [5, 6]]]), ord=order, keepdims=True)
    assert_allclose(found.numpy(), [[[norm]]], rtol=1e-7)


def test_diagonals_are_read_only_views(any_backend):
    array = counting(2, 3, 4)
    x = gl.asarray(array)
    for offset in (-3, -1, 0, 2, 10**12):
        expected = array[:, ::-1].mT.diagonal(min(offset, 9), -2, -1)
        assert_same(linalg.diagonal(x[:, ::-1].mT, offset=offset), expected)
    view = linalg.diagonal(x)
    x[0, 1, 1] = -7
    assert view.tolist()[0] == [0, -7, 10]
    with pytest.raises(ValueError, match="read-only"):
        view[0] = 1
    assert_same(linalg.trace(gl.full((3, 3), 100, dtype=gl.int8)), np.int64(300))


def test_matrix_powers_are_exact_and_new(any_backend):
    x = gl.asarray([[1, 1], [1, 0]])
    for n, fibonacci in [(0, 0), (1, 1), (2, 1), (13, 233), (45, 1134903170)]:
        power = linalg.matrix_power(x, n)
        assert_same(power[0, 1], np.int64(fibonacci))
        power[0, 1] = 9
    assert x.tolist() == [[1, 1], [1, 0]]


def test_cross_broadcasts_and_rounds_half_precision_once(any_backend):
    found = linalg.cross(gl.eye(3, dtype=gl.int32), gl.asarray([[0], [0], [1]]), axis=-2)
    assert found.tolist() == [[0, 1, 0], [-1, 0, 0], [0, 0, 0]]
    large = linalg.cross(np.float16([300, 301, 0]), np.float16([301, 300, 0]))
    assert_same(large, np.float16([0, 0, -601]))


def test_frequencies_and_shifts_of_odd_and_even_lengths(any_backend):
    assert_same(fft.fftfreq(5, d=0.2), np.float32([0, 1, 2, -2, -1]))
    assert_same(fft.fftfreq(4, dtype=gl.float16), np.float16([0, 0.25, -0.5, -0.25]))
    assert_same(fft.rfftfreq(5, d=0.2), np.float32([0, 1, 2]))
    assert fft.fftshift(gl.arange(5)).tolist() == [3, 4, 0, 1, 2]
    assert fft.ifftshift(gl.arange(5), axes=-1).tolist() == [2, 3, 4, 0, 1]
    assert fft.fftshift(gl.asarray(7)).tolist() == 7


class TestOnNumPy:
    @pytest.fixture(autouse=True)
    def host(self, shared_backends):
        with shared_backends("cpu"):
            yield

    def test_factors_multiply_back(self):
        q, r = linalg.qr(X.T, mode="complete")
        u, s, vh = linalg.svd(X, full_matrices=False)
        upper = linalg.cholesky(DEFINITE, upper=True)
        values, vectors = linalg.eig(SQUARES)
        for found, expected in [
            (q @ r, X.T),
            (u * s @ vh, X),
            (upper.mT @ upper, DEFINITE),
            (vectors * values[:, None, :] @ linalg.inv(vectors), SQUARES),
        ]:
            assert_allclose(found.numpy(), expected, atol=2e-6)

    @pytest.mark.parametrize(
        ("given", "real", "complex_"),
        [("int32", "f4", "c8"), ("int64", "f8", "c16"), ("f2", "f2", "c8"), ("f8", "f8", "c16")],
    )
    def test_results_keep_the_precision(self, given, real, complex_):
        x = np.array([[2, 0], [0, 4]], given)
        assert_same(linalg.inv(x), np.array([[0.5, 0], [0, 0.25]], real))
        assert_same(linalg.eigvals(x), np.array([2, 4], complex_))
        for order, norm in [(2, 4), (-2, 2), ("nuc", 6)]:
            assert_same(linalg.matrix_norm(x, ord=order, keepdims=True), np.array([[norm]], real))
        assert_same(fft.fft(x[1]), np.array([4, -4], complex_))
        assert_same(fft.fftn(x, axes=()), x.astype(complex_))

    def test_the_default_tolerance_is_that_of_the_input(self):
        x = np.diag([1, 1e-9])
        assert [linalg.matrix_rank(x.astype(dtype)).tolist() for dtype in ("f4", "f8")] == [1, 2]
        assert linalg.pinv(x.astype("f4")).tolist() == [[1, 0], [0, 0]]
        assert linalg.matrix_rank([[10**8, 0], [0, 1]]).tolist() == 2
        assert linalg.matrix_rank(np.stack([x, x]), rtol=gl.asarray([0.1, 0])).tolist() == [1, 2]
        assert linalg.matrix_rank(gl.zeros((0, 3))).tolist() == 0

    @pytest.mark.parametrize(
        "name", ["eig", "eigh", "eigvalsh", "svd", "svdvals", "pinv", "matrix_rank"]
    )
    def test_iterative_factorizations_refuse_nan_and_infinity(self, name):
        for bad in (nan, inf):
            with pytest.raises(linalg.LinAlgError):
                getattr(linalg, name)([[bad, 0], [0, 1]])

    def test_a_determinant_with_nan_is_nan(self):
        x = gl.asarray([[[0, 1], [nan, 1]], [[0, 1], [1, 1]]])
        assert_allclose(linalg.det(x).numpy(), [nan, -1])
        assert_allclose(gl.stack(linalg.slogdet(x)).numpy(), [[nan, -1], [nan, 0]])

    def test_norms_of_wide_dtypes_do_not_overflow(self):
        assert_allclose(linalg.vector_norm(np.array([3e300, 4e300j])).numpy(), 5e300, rtol=1e-15)
        assert_allclose(linalg.vector_norm(np.array([3e-300, 4e-300])).numpy(), 5e-300, rtol=1e-15)

    def test_lengths_without_axes_mean_the_last_axes(self):
        assert fft.rfftn(gl.ones((2, 3, 4)), s=(5, 6)).shape == (2, 5, 4)
        assert fft.fftn(gl.ones((2, 3)), s=(-1, 1), axes=(1, 0)).shape == (1, 3)

    @pytest.mark.parametrize(
        ("call", "error", "message"),
        [
            (lambda: linalg.inv(gl.ones((2, 2))), linalg.LinAlgError, "Singular"),
            (lambda: linalg.cholesky(-gl.eye(2)), linalg.LinAlgError, "positive definite"),
            (lambda: linalg.det(gl.ones(2)), linalg.LinAlgError, "det takes matrices"),
            (lambda: linalg.matrix_power(X, 1), linalg.LinAlgError, "square"),
            (lambda: linalg.solve(gl.eye(2), gl.ones(3)), ValueError, "do not match the rows"),
            (lambda: linalg.qr(X, mode="r"), ValueError, "reduced"),
            (lambda: linalg.cross(X, X), ValueError, "not of 5"),
            (lambda: linalg.outer(X, X), ValueError, "two vectors"),
            (lambda: linalg.vector_norm(X, ord="fro"), ValueError, "is a number"),
            (lambda: linalg.matrix_norm(X, ord=3), ValueError, "is one of"),
            (lambda: fft.rfft([1j, 2]), TypeError, "takes real numbers"),
            (lambda: fft.fft(X, axis=2), IndexError, "out of range"),
            (lambda: fft.fft(X, norm="unit"), ValueError, "norm"),
            (lambda: fft.fftn(X, s=(2,), axes=(0, 1)), ValueError, "pair up"),
            (lambda: fft.fftfreq(4, d=0), ValueError, "no frequencies"),
            (lambda: fft.rfftfreq(4, dtype=gl.int32), TypeError, "floats"),
        ],
    )
    def test_bad_input_is_refused(self, call, error, message):
        with pytest.raises(error, match=message):
            call()
