"""Sparse products, against SciPy's."""

import numpy as np
import pytest
import scipy.sparse

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.sparse import csr_array
from tests.sparse.matrices import assert_equal, integers, launches_of, with_rows

SHORT = [0, 3, 1, 0, 0, 7, 256, 2, 0]
# Chunks are of 32 here. Rows start and end on their edges, and on either side of them.
LONG = [0, 1024, 31, 1, 32, 33, 0, 63, 700, 4, 65, 0, 300]


@pytest.mark.parametrize("lengths", [SHORT + [5] * 20, LONG], ids=["short", "long"])
def test_a_product_is_scipys(any_backend, lengths):
    a = with_rows(lengths, 37)
    ours = csr_array(a)
    for x in integers(37), integers(37, 3), integers(37, 20):
        assert_equal(ours @ x, a @ x)


@pytest.mark.slow
def test_doubles_keep_their_digits(any_backend, needs_doubles):
    a, x = with_rows(LONG, 37, np.float64) / 7, integers(37, 4, dtype=np.float64) / 3
    np.testing.assert_allclose((csr_array(a) @ x).numpy(), a @ x, rtol=0, atol=1e-12)
    np.testing.assert_allclose((csr_array(a) @ x[:, 0]).numpy(), a @ x[:, 0], rtol=0, atol=1e-12)


@pytest.mark.parametrize("others", [[], [0], [0, 1, 4, 6, 0, 9, 300]], ids=len)
def test_rows_that_mostly_have_one_length(shared_backends, others):
    a = with_rows([*others, *[5] * 20_000, *others, *[5] * 10_000, *others[::-1]], 3700)
    with shared_backends("cpu"):
        for x in integers(3700), integers(3700, 3):
            x[7], x[8] = np.nan, np.inf  # which must not reach the next row
            assert_equal(csr_array(a) @ x, a @ x)


def test_a_dense_operand_may_stand_on_the_left(shared_backends):
    a, x = with_rows(LONG, 37), integers(5, len(LONG))
    with shared_backends("cpu"):
        ours = csr_array(a)
        for left in x, gl.asarray(x), gnp.array(x), x[0], gl.asarray(x[0]):
            assert_equal(left @ ours, np.asarray(left) @ a)
        assert type(gnp.array(x) @ ours) is type(ours @ gnp.ones(37)) is gnp.ndarray


@pytest.mark.slow
def test_a_row_with_half_of_the_elements_takes_two_launches(packed_backend):
    a, x = with_rows([3] * 50_000 + [300_000] + [3] * 50_000, 1001), integers(1001)
    ours, vector = csr_array(a), gl.asarray(x)
    assert_equal(ours @ vector, a @ x)
    assert launches_of(packed_backend, lambda: ours @ vector) == 2


def test_short_rows_take_one_launch(packed_backend):
    ours, vector = csr_array(with_rows(SHORT, 37)), gl.asarray(integers(37))
    assert launches_of(packed_backend, lambda: ours @ vector) == 1


@pytest.mark.parametrize("width", [1, 3])
def test_a_long_float32_row_does_not_drift(any_backend, width):
    count = 100_000
    a = csr_array((np.full(count, 0.1, np.float32), np.zeros(count, int), [0, count]))
    np.testing.assert_allclose((a @ gl.ones((1, width))).numpy(), count * 0.1, rtol=3e-6)


def test_an_infinity_reaches_only_the_rows_that_store_its_column(any_backend):
    a = with_rows(LONG, 37)
    a.indices[a.indices < 2] = 2
    a.indices[[1030, 1500]] = 0, 1
    x = integers(37)
    x[:2] = np.nan, np.inf
    assert_equal(csr_array(a) @ x, a @ x)


@pytest.mark.parametrize("dtype", ["i4", "i8", "u1", "c8"])
def test_other_dtypes(shared_backends, dtype):
    a, x = with_rows(SHORT, 37, dtype), integers(37, 2, dtype=dtype)
    with shared_backends("cpu"):
        assert_equal(csr_array(a) @ x, a @ x)
        assert_equal(csr_array(a).sum(0), a.T @ np.ones(len(SHORT), a.data.sum().dtype))


def test_dtypes_follow_the_rule_for_tensors(shared_backends):
    with shared_backends("cpu"):
        whole = csr_array([[1, 0], [2, 3]])
        assert_equal(whole @ gl.ones(2), np.float32([1, 5]))
        assert_equal((whole @ [1, 1]) / 2, np.float32([0.5, 2.5]))
        assert_equal(whole @ np.ones(2), np.float64([1, 5]))
        assert_equal(whole.astype("f2") @ np.ones(2, "f2"), np.float16([1, 5]))
        assert_equal(csr_array(np.eye(1)) @ [0.1], np.float64([0.1]))


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 3)])
def test_empty_matrices(any_backend, shape):
    a = csr_array(scipy.sparse.csr_array(shape, dtype=np.float32))
    assert_equal(a @ gl.ones(shape[1]), np.zeros(shape[0], "f4"))
    assert_equal(gl.ones((2, shape[0])) @ a, np.zeros((2, shape[1]), "f4"))
    assert_equal(a.toarray(), np.zeros(shape, "f4"))
    assert_equal((a + a.T.T).diagonal(), np.zeros(min(shape), "f4"))


def test_jit_follows_which_matrix_it_has_and_its_values(shared_backends):
    x, held = integers(37), {}
    by_argument, captured = gl.jit(lambda a, x: a @ x), gl.jit(lambda x: x @ held["a"].T)
    with shared_backends("cpu"):
        for seed, lengths in enumerate([SHORT, SHORT[::-1], SHORT, LONG]):
            a = with_rows(lengths, 37, seed=seed)
            ours = held["a"] = csr_array(a)
            for _ in range(2):
                assert_equal(by_argument(ours, gl.asarray(x)), a @ x)
                assert_equal(captured(gl.asarray(x)), a @ x)
                ours.data[3] = a.data[3] = 100
                ours.data, a.data = ours.data + 1, a.data + 1


def test_a_jitted_function_can_make_and_return_a_matrix(shared_backends):
    @gl.jit
    def assembled(data, rows, columns):
        return csr_array((data, (rows, columns)), shape=(2, 3))

    with shared_backends("cpu"):
        data = gl.asarray([1.0, 2, 4])
        first = assembled(data, gl.asarray([1, 0, 1]), gl.asarray([2, 0, 2]))
        second = assembled(data, gl.asarray([0, 0, 1]), gl.asarray([2, 0, 1]))
        assert first.toarray().tolist() == [[2, 0, 0], [0, 0, 5]]
        assert (second @ gl.asarray([1.0, 10, 100])).tolist() == [102, 40]
        with pytest.raises(ValueError, match="columns from 0 to 2"):
            (assembled(data, gl.asarray([0, 0, 1]), gl.asarray([3, 0, 1])) @ data).numpy()


@pytest.mark.slow
def test_vmap_takes_a_pattern_for_each_sample(any_backend):
    samples, x = [with_rows(np.roll(LONG, at), 37, seed=at) for at in range(3)], integers(3, 37)
    parts = [
        np.stack([getattr(a, name) for a in samples]) for name in ("data", "indices", "indptr")
    ]
    mapped = gl.vmap(lambda *xs: csr_array(xs[:3], shape=samples[0].shape) @ xs[3])
    want = np.stack([a @ row for a, row in zip(samples, x, strict=True)])
    assert_equal(mapped(*map(gl.asarray, [*parts, x])), want)


def test_a_row_that_is_not_selected_keeps_its_nan_out_of_gradients(shared_backends):
    def first_row(data, x):
        y = csr_array((data, [0, 1], [0, 1, 2])) @ gl.sqrt(x)
        return gl.where(gl.asarray([True, False]), y, 0).sum()

    with shared_backends("cpu"):
        slopes = gl.grad(first_row, (0, 1))(gl.asarray([3.0, np.nan]), gl.asarray([4.0, -1]))
    assert [x.tolist() for x in slopes] == [[2, 0], [0.75, 0]]
