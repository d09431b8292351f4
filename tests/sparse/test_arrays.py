"""Making sparse matrices, and all that they do but multiply."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import glbackend as gl
from glbackend.sparse import csr_array
from tests.sparse.matrices import assert_equal, integers, with_rows

A, B = with_rows([2, 0, 6, 1], 5), with_rows([1, 3, 0, 4], 5, seed=1)


@pytest.fixture
def on_numpy(shared_backends):
    with shared_backends("cpu"):
        yield


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_it_takes_each_of_scipys_formats(on_numpy, form, kind):
    ours = csr_array(getattr(scipy.sparse, f"{form}_{kind}")(A.toarray()))
    assert_equal(ours.toarray(), A.toarray())
    np.testing.assert_array_equal(ours.to_scipy().toarray(), A.toarray(), strict=True)


def check_methods():
    listed = A.tocoo()
    backwards = listed.data[::-1], (listed.row[::-1], listed.col[::-1])
    want = scipy.sparse.csr_array(backwards, shape=A.shape)
    for ours in csr_array(backwards, shape=A.shape), csr_array(want):
        assert (ours.shape, ours.nnz) == (want.shape, want.nnz)
        for name in "data", "indices", "indptr":
            assert getattr(ours, name).tolist() == getattr(want, name).tolist()
    a, b, dense = csr_array(A), csr_array(gl.asarray(B.toarray())), integers(4, 5)
    assert b.nnz == np.count_nonzero(B.toarray())
    pairs = [(a.T, A.T), (a + b, A + B), (a - B, A - B), (a + 2 * a, 3 * A), (-a / 2, -A * 0.5)]
    for got, expected in pairs:
        assert_equal(got.toarray(), expected.toarray())
    assert_equal(dense - a, dense - A)
    assert_equal(gl.asarray(dense) + a, dense + A)
    for k in -9, -1, 0, 2, 5:
        assert_equal(a.diagonal(k), A.toarray().diagonal(k))
    for axis in None, 0, -1:
        assert_equal(a.sum(axis), A.toarray().sum(axis))


def test_methods_on_numpy(on_numpy):
    check_methods()


@pytest.mark.slow
def test_methods_on_shaders(packed_backend):
    check_methods()


def test_it_shares_nothing_with_its_source(on_numpy):
    data, columns = gl.asarray([1.0, 2]), gl.asarray([1, 0], dtype=gl.int32)
    a = csr_array((data, columns, [0, 1, 2]))
    twins = csr_array(a), a.copy(), a.astype(a.dtype), pickle.loads(pickle.dumps(a))
    data[0] = columns[0] = 7
    same = a
    a *= 2
    assert same.toarray().tolist() == [[0, 2], [4, 0]]
    assert all(x.toarray().tolist() == [[0, 1], [2, 0]] for x in twins)
    with pytest.raises(ValueError, match="read-only"):
        a.indices[0] = 9


def test_small_integers_and_bools_do_not_wrap_early(on_numpy):
    small = csr_array(np.uint8([[200, 100]]))
    assert (csr_array(np.int16([[1, 0]])) - small).toarray().tolist() == [[-199, -100]]
    assert small.sum(1).tolist() == [300]
    mask = csr_array(([True, True, True], ([0, 0, 1], [0, 0, 0])), shape=(2, 2))
    assert_equal(mask.diagonal(), np.array([True, False]))
    assert mask.sum(0).tolist() == [2, 0]


def test_positions_past_32_bits_stay_apart(on_numpy):
    a = csr_array(([1.0, 2, 4], ([65536, 0, 65536], [0, 0, 65535])), shape=(65537, 65536))
    assert (a.data.tolist(), a.indices.tolist()) == ([2, 1, 4], [0, 0, 65535])


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "columns from", lambda: csr_array(([1.0], [2], [0, 1]), shape=(1, 2))),
        (ValueError, "columns from", lambda: csr_array(([1.0], [2**32], [0, 1]), shape=(1, 2))),
        (ValueError, "rows from", lambda: csr_array(([1.0], ([-1], [0])), shape=(1, 2))),
        (ValueError, "ascend", lambda: csr_array(([1.0, 2], [0, 0], [0, 2, 1, 2]))),
        (ValueError, "ascend", lambda: csr_array(([1.0, 2], [0, 0], [0, 1]))),
        (ValueError, "3 elements", lambda: csr_array(([1.0], [0], [0, 1]), shape=(2, 2))),
        (ValueError, "each value", lambda: csr_array(([1.0], ([0, 1], [0, 1])))),
        (TypeError, "integers", lambda: csr_array(([1.0], ([0.5], [0])))),
        (ValueError, "two axes", lambda: csr_array(np.ones(3))),
        (ValueError, "two axes", lambda: csr_array(([1.0], ([2**40], [0])))),
        (ValueError, "has the shape", lambda: csr_array(A, shape=(2, 2))),
        (ValueError, "takes .data", lambda: csr_array((3, 4))),
        (ValueError, "do not fit", lambda: csr_array(A) @ np.ones(4)),
        (ValueError, "do not fit", lambda: np.ones(5) @ csr_array(A)),
        (ValueError, "do not add", lambda: csr_array(A) + csr_array(A).T),
        (TypeError, "another sparse", lambda: csr_array(A) @ A.T),
        (TypeError, "scale", lambda: csr_array(A) * np.ones(5)),
        (TypeError, "not a dense", lambda: np.dot(csr_array(A), np.ones(5))),
        (TypeError, "would fill", lambda: csr_array(A) + 1),
        (TypeError, "comparison", lambda: csr_array(A) != 0),
        (ValueError, "out of bounds", lambda: csr_array(A).sum(2)),
    ],
)
def test_bad_input(on_numpy, error, words, call):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("wrap", [lambda f: f, gl.jit], ids=["eager", "jit"])
def test_a_transpose_shares_its_values(any_backend, wrap):
    matrix, x = csr_array(A), gl.ones(4)
    turned = matrix.T
    multiply = wrap(lambda: turned @ x)
    expected = A.toarray().sum(axis=0)
    assert multiply().tolist() == expected.tolist()
    matrix.data *= 2
    assert multiply().tolist() == (2 * expected).tolist()
    turned *= 3
    assert matrix.toarray().tolist() == (6 * A.toarray()).tolist()
    with pytest.raises(ValueError, match="read-only"):
        turned.data[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        turned.data = gl.ones(matrix.nnz)
    own = pickle.loads(pickle.dumps(turned)).copy()
    own.data[:] = 0
    assert not own.toarray().any()
    assert multiply().tolist() == (6 * expected).tolist()
