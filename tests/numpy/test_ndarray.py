"""The array of glbackend.numpy beside plain tensors, NumPy, `jit` and pickle."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.numpy.table import M, assert_same, evaluate
from tests.support.processes import run_python


def rows(text):
    return pytest.mark.parametrize("row", text.strip().replace("\n", "; ").split("; "))


@pytest.fixture(autouse=True)
def on_numpy_kernels(shared_backends):
    with shared_backends("cpu"):
        yield


def test_a_tensor_and_an_array_share_their_elements():
    tensor = gl.asarray([1, 2, 3])
    array = gnp.asarray(tensor[1:])
    back = gl.asarray(array)
    assert (type(array), type(back)) == (gnp.ndarray, gl.Tensor)
    array += 10
    back[0] = 7
    assert tensor.tolist() == [1, 7, 13]
    assert gnp.asarray(array) is array


def test_numpys_rules_hold_beside_a_plain_tensor():
    tensor, array = gl.asarray([1, 2]), gnp.ones(2, "f4")
    for result in (tensor + array, array + tensor, np.add(tensor, array), tensor[None] @ array):
        assert (type(result), result.dtype) == (gnp.ndarray, np.float64)
    assert (type(gl.exp(array)), gl.mean(gnp.ones(2, "i4")).dtype) == (gl.Tensor, np.float32)


def test_jit_keeps_each_kind_of_tensor_apart():
    halve = gl.jit(lambda x, k: (x / 2, x[1:], gnp.sum(x) * k))
    tensor = gl.asarray([1, 2, 3])
    for _ in range(2):
        assert [x.dtype for x in halve(tensor, 0.5)[:2]] == [np.float32, np.int64]
        expected = np.float64([0.5, 1, 1.5]), np.int64([2, 3]), np.float64(1.5)
        assert_same(halve(gnp.asarray(tensor), 0.25), expected)


@rows("""
np.where(v > t, v, t); np.pad(v, 1, constant_values=t); np.linspace(0, t, 3); np.gradient(v, t)
np.polyval([t, 1], v); np.sqrt(t) * v; np.isclose(v, 2, atol=t); (v.fill(t), np.put(v, 1, -t), v)
""")
def test_a_jitted_functions_float_is_a_value(row):
    def program(module):
        return lambda v, t: eval(row, {"np": module, "v": v, "t": t})

    jitted = gl.jit(program(gnp))
    for t in (0.5, 2.0):
        assert_same(jitted(gnp.array(M[0]), t), program(np)(M[0].copy(), t))


@rows("""
np.ascontiguousarray(a).fill(9); np.asarray(a, order="C").fill(9); a.strides; a.flags.c_contiguous
a.flags.f_contiguous; np.lib.stride_tricks.as_strided(a, (3,), (4,)) * 1; a.T.strides
""")
def test_a_jitted_function_sees_its_arguments_own_strides(row):
    jitted = gl.jit(lambda a: eval(row, {"np": gnp, "a": a}))
    for view in (lambda a: a, lambda a: a.reshape(4, 3).T):
        ours, theirs = gnp.array(M), M.copy()
        assert_same((jitted(view(ours)), ours), (eval(row, {"np": np, "a": view(theirs)}), theirs))


def test_flat_compares_element_by_element():
    x = gnp.array(M)
    assert_same(
        [x.flat == 4, x.flat < 1, x.flat != x.T.flat], [M.flat == 4, M.flat < 1, M.flat != M.T.flat]
    )


def test_nditer_loses_no_write():
    x = gnp.arange(3)
    assert [int(a + b) for a, b in gnp.nditer([x, x])] == [0, 2, 4]
    with pytest.raises(ValueError, match="ndindex"):
        gnp.nditer(x, op_flags=["readwrite"])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_an_array(duplicate):
    assert_same(duplicate(gnp.asarray(M)), M)


def test_a_moved_or_pickled_array_keeps_its_kind(new_backend):
    other, x = new_backend(mode="cpu"), gnp.uint8([200, 100]) * gnp.ones(2, "u1")
    for moved in (lambda a: a.to_device(other), lambda a: pickle.loads(pickle.dumps(a))):
        assert_same(moved(x).sum(), np.uint64(300))


def test_a_jitted_function_indexes_with_a_list_of_its_values():
    @gl.jit
    def pivot(a):
        row = gnp.argmax(a[:, 0])
        a[[0, row]] = a[[row, 0]]

    for sign, order in ((1, [1, 0, 2]), (-1, [2, 1, 0])):
        x = gnp.array(sign * M)
        pivot(x)
        assert_same(x, sign * M[order])


def test_jit_gives_numpys_array_the_rules_of_those_beside_it():
    counts, scale = np.int32([2**30, 2**24 + 1]), gl.jit(lambda x, h: x * h.sum() + h / 1)
    assert_same(scale(gnp.ones(2), counts), scale.__wrapped__(np.ones(2), counts))


def test_functions_pickle_by_their_public_names():
    for function in (gnp.add, gnp.sum, gnp.linalg.norm, gnp.busday_count):
        assert pickle.loads(pickle.dumps(function)) is function


def test_numpys_own_functions_return_these_arrays(new_backend):
    backend = new_backend()  # which is not the default one
    x = gnp.asarray(M, device=backend)
    for call in (lambda a: np.rot90(a) * 2, lambda a: np.zeros(2, "f4", like=a), np.exp):
        assert_same(call(x), call(M))
        assert call(x).device is backend


def test_numpy_answers_for_any_other_name(new_backend):
    with new_backend(strict=False):
        x = gnp.asarray(M)
        with pytest.warns(gl.FallbackWarning, match="np.polyfit has no shader") as caught:
            assert_same(gnp.polyfit(x[0], x[1], 1), np.polyfit(M[0], M[1], 1))
            assert_same(np.polyfit(x[0], x[1], 1), np.polyfit(M[0], M[1], 1))
        assert [warning.filename for warning in caught] == [__file__]
        with warnings.catch_warnings(action="ignore"):
            assert_same(gnp.linalg.eig([[2, 1], [1, 2]]), np.linalg.eig([[2, 1], [1, 2]]))
            assert_same(gl.jit(gnp.linalg.cond)(x), np.linalg.cond(M))
        assert type(gnp.array(["a", "b"])) is np.ndarray
    with new_backend(), pytest.raises(gl.FallbackError, match=r"np\.roots"):
        gnp.roots([1, 2, 1])
    with pytest.raises(AttributeError):
        gnp.no_such_name  # noqa: B018


def test_saving_and_loading_are_no_fallbacks(new_backend, tmp_path):
    with new_backend():
        gnp.save(tmp_path / "m.npy", gnp.asarray(M))
        assert_same(gnp.load(tmp_path / "m.npy"), M)


def test_assertions_download_their_arrays(new_backend):
    x = gnp.asarray(M, device=new_backend())
    gnp.testing.assert_equal([x, 1], [x.copy(), 1])
    with pytest.raises(AssertionError):
        gnp.testing.assert_allclose(x, x + 1)


def test_a_dtype_that_no_tensor_has_gives_numpys_array():
    x = gnp.asarray(M)
    assert x.astype(">f4").tobytes() == gnp.array(x, ">f4").tobytes() == M.astype(">f4").tobytes()
    assert x.astype(str).tolist() == M.astype(str).tolist()


def test_an_array_with_rules_of_its_own_keeps_them():
    column, masked = pd.Series([1.0, np.nan, 3.0]), np.ma.masked_less(M, 0)
    assert gnp.mean(column) == np.mean(column) == 2
    assert type(gnp.sqrt(column)) is pd.Series
    assert gnp.min(gnp.asanyarray(masked)) == 0
    assert_same(gnp.asarray(column), np.asarray(column))


def test_a_write_to_one_of_numpys_arrays_arrives():
    host = np.array([[np.nan, 1], [2, 3]])
    gnp.nan_to_num(host, copy=False)
    gnp.add(host, 1, out=host)
    gnp.put(host, [3], gnp.zeros(1))
    assert host.tolist() == [[1, 2], [3, 0]]


def test_a_change_that_could_not_reach_the_caller_is_refused():
    with pytest.raises(ValueError, match="use reshape"):
        gl.jit(lambda a: setattr(a, "shape", (2, 2)))(gnp.zeros(4))


def test_vectorize_returns_these_arrays():
    assert_same(gnp.vectorize(lambda a, b: max(a, b))(gnp.arange(3), 1), np.array([1, 1, 2]))


@rows("""
i ** (i - 2); b - b; u + 300; i.__iadd__(0.5); v.__iadd__(m); np.add(m, i, casting="no")
np.add(m, m, unknown=1); np.zeros(-1); np.array([v, v[:2]]); np.asarray([1], copy=False)
np.choose(i, [1, 2]); np.digitize(v, v); np.unravel_index(9, (2, 2)); np.put(v, 9, 1)
np.insert(v, 9, 1); np.delete(v, 9); np.pad(v, 1.0); np.pad(v, 1, "wrap", stat_length=1)
np.gradient([1]); np.convolve([], [1]); np.interp(1, [], []); np.geomspace(0, 1); u.fill(300)
np.asarray_chkfinite(gaps); np.select([i], [1]); np.fill_diagonal(v, 1); np.copyto(i, v)
""")
def test_what_numpy_refuses_is_refused(row):
    kinds = (TypeError, IndexError, OverflowError, ValueError)
    with pytest.raises(kinds) as expected:
        evaluate(row, np)
    with pytest.raises(next(kind for kind in kinds if isinstance(expected.value, kind))):
        evaluate(row, gnp)


@pytest.mark.parametrize(
    "array", [M, M.astype(float), np.arange(3), np.zeros((0, 2)), np.arange(2000), np.array(True)]
)
def test_it_prints_as_numpy_does(array):
    assert (repr(gnp.asarray(array)).split(), str(gnp.asarray(array))) == (
        f"glbackend.numpy.{array!r}".split(),
        str(array),
    )


def test_importing_glbackend_alone_does_not_load_it():
    code = "import sys, glbackend; assert 'glbackend.numpy' not in sys.modules"
    assert run_python("-c", code).returncode == 0
