"""NumPy's own functions and methods on tensors. The reference is the same line on arrays."""

import gc
import io
import weakref

import numpy as np
import pytest

import glbackend as gl

M = np.float32([[0.5, -1.25, 2.0, 3.5], [4.0, 0.0, -6.5, 7.25], [-8.0, 9.5, 1.0, 0.75]])
ARRAYS = {
    "m": M,
    "v": np.float32([1.5, -2.0, 0.25, 4.0]),
    "cube": np.arange(24, dtype=np.float32).reshape(2, 4, 3),
    "gaps": np.float32([[1, np.nan, 3, np.inf], [np.nan] * 4, [-2, 5, np.nan, 0]]),
    "i": np.int32([2, 0, 3, 1]),
}

ON_THE_BACKEND = """
np.exp(m); np.arctan2(m, v); np.abs(m); np.power(m, 2); np.mod(m, 3); np.invert(i); np.rint(m)
np.exp2(i); np.fabs(m); np.degrees(m); np.deg2rad(m); np.reciprocal(v); np.divmod(m, v)
np.logical_and(m, i); np.logical_not(m); np.logical_or(m, 0); np.fmax(gaps, 2)
M + m; M < m; M @ m.T; np.float32(2) * m; np.float64(2) * m; np.float64(2) < m; np.int64(2) == i
np.add(i, 1, dtype=np.float32); np.vecdot(m, m, axis=0); np.matmul(m, v)
np.add.reduce(m); np.add.reduce(m, None); np.maximum.reduce(m, axis=1, keepdims=True)
np.logical_or.reduce(m > 5); np.add.accumulate(m); np.multiply.accumulate(m, 1)
np.subtract.outer(v, m); np.outer(m, v)
np.sum(m); np.sum(m, 1); np.sum(m, 0, None, None, True); np.sum(a=m, axis=(0, 1), out=None)
np.sum(i, dtype="f4"); np.prod(v); np.mean(m, 0); np.mean(i, dtype=np.float32)
np.std(m); np.std(m, 1, ddof=1); np.var(m, 0, None, None, 1); np.var(m, correction=2)
np.max(m, 0); np.amin(m, keepdims=True); np.ptp(m, 1); np.argmax(m); np.argmin(m, 1)
np.all(m); np.any(m > 9, axis=1); np.count_nonzero(m, 0); np.cumsum(m); np.cumprod(m, 1)
np.cumulative_sum(v, include_initial=True); np.diff(m, 2); np.diff(m, axis=0, prepend=0)
np.nansum(gaps, 0); np.nanmean(gaps, 0); np.nanmax(gaps, 1); np.nanmin(gaps); np.nanmax(i)
np.nan_to_num(gaps); np.nan_to_num(gaps, nan=np.inf, posinf=7); np.linalg.norm(m)
np.linalg.norm(m, axis=1, keepdims=True)
np.where(m > 0, m, 0); np.where(m, 1.5, v); np.where(M > 0, m, M)
np.clip(m, -1, 2); np.clip(m, None, v); np.clip(m, max=2); np.clip(m, a_min=0, a_max=None)
np.clip(M, v, 5); np.round(m); np.round(m, 1); np.around(m * 9, -1); np.real(m); np.imag(m)
np.dot(m, v); np.dot(M, v); np.dot(2, m); np.dot(m, cube); np.dot(v, cube); np.tensordot(m, m)
np.concatenate([m, M]); np.concatenate((m, m), 1); np.concatenate([m, v], axis=None)
np.concatenate([i, i], dtype="f4"); np.concatenate(m); np.stack([v, v], -1); np.vstack([m, v])
np.hstack([m, m]); np.hstack([v, v[0]]); np.dstack([v, v]); np.column_stack([m.T, v])
np.split(m, 2, axis=1); np.split(v, [1, 3]); np.array_split(v, 3)
np.reshape(m, (2, -1)); np.reshape(m, (2, 6), order="F"); np.ravel(m.T); np.ravel(m, "F")
np.transpose(cube); np.transpose(cube, (1, 0, 2)); np.swapaxes(cube, 0, -1)
np.moveaxis(cube, source=0, destination=2); np.expand_dims(v, axis=1); np.squeeze(m[:1], axis=0)
np.atleast_1d(v[0]); np.atleast_2d(v, m); np.atleast_3d(v); np.atleast_3d(m)
np.broadcast_to(v, (2, 4)); np.broadcast_arrays(m, v); np.flip(m); np.fliplr(m); np.flipud(m)
np.roll(m, 1, 1); np.tile(v, reps=2); np.repeat(m, 2, 0); np.take(m, i); np.take(m, [1], axis=1)
np.take_along_axis(m, i[None], 1); np.take_along_axis(m, i, None); np.tril(m, -1); np.triu(v)
np.zeros_like(m); np.ones_like(m, np.int32, shape=(2,)); np.full_like(i, 2.5); np.copy(m)
np.empty_like(m, shape=(0, 2)); np.astype(m, np.int32); np.ones(3, "f4", like=m)
np.asarray([1, 2], "i4", like=m)
m.sum(); m.sum(0, keepdims=True); m.mean(axis=1); m.max(1); m.min(); m.prod(0); m.std(ddof=1)
m.var(0); m.any(); m.all(0); m.argmax(1); m.argmin(); m.cumsum(); m.cumprod(axis=0); m.dot(v)
m.reshape(4, 3); m.reshape((2, 6)); m.reshape(-1); cube.transpose(); cube.transpose(2, 0, 1)
cube.transpose((1, 0, 2)); m.swapaxes(0, 1); m.astype("int8"); m[:1].squeeze(); m.ravel()
m.flatten(); m.flatten("F"); m.clip(0); m.clip(max=1); m.copy(); m.round(1); m.conj(); m.real
np.median(m, axis=0); np.percentile(m, 30); np.einsum("ij,j", m, v); np.where(m > 0); np.sort(m)
np.block([[m], [v]]); np.isclose(m, 1); np.linalg.norm(m, 1); np.heaviside(m, 0.5); m.argsort()
np.dot(m > 0, v > 1); np.sum(m, where=m > 0); m.max(initial=20); np.take(v, [9], mode="wrap")
"""

WITH_NO_WORK = """
np.shape(m); np.ndim(m); np.size(m); np.size(m, 1); np.iscomplexobj(m); np.isrealobj(m)
np.result_type(i, m); np.can_cast(i, "f4"); m.nbytes; i.astype("u2").itemsize
np.shares_memory(m, m.T); np.shares_memory(m, m.copy()); np.shares_memory(m[:, 0], m[:, 1])
np.may_share_memory(m[:, 0], m[:, 1]); np.may_share_memory(m[0], m[1]); np.shares_memory(m, v)
np.shares_memory(v, v.ravel()); np.shares_memory(v, v.flatten()); np.shares_memory(v, v.real)
np.shares_memory(v, v[::2].ravel()); np.shares_memory(m, m[::-1].reshape(3, 2, 2))
"""

BY_NUMPY = """
np.i0(m); np.gcd(i, 6); np.frompyfunc(abs, 1, 1)(v); np.subtract.reduce(m); np.reciprocal(i + 1)
np.mean(i, dtype=np.int32); np.linalg.cond(m[:, :3]); np.linalg.lstsq(m.T, v); np.poly(i)
np.add(np.ma.masked_less(M, 0), m).filled(9); np.busday_offset("2020-01-06", i)
"""

WRITES = """
np.add(m, 1, out=m); np.exp(v, v); np.add(v, 1, out=m); np.greater(m, 0, out=m); np.add(M, 1, out=m)
np.divide(1, m, out=m, where=m != 0); np.sum(m, 0, out=v); m.max(0, out=v); np.negative(v, m[1])
np.clip(m, 0, 1, out=m); np.add.reduce(m, out=v); np.matmul(m.T, m[:, 0], out=v)
np.concatenate([m[0, 2:], m[1, :2]], out=v); np.copyto(m, v); np.copyto(m, 3, where=M > 0)
np.copyto(i, v, casting="unsafe"); np.copyto(m[:, 0], np.arange(3.0)); m.ravel().__iadd__(1)
np.split(m, 3)[1].__imul__(2); np.copyto(host, m); host.__iadd__(m); np.sum(m, 0, out=host[0])
np.multiply(m, 2, out=host, where=m > 0); np.hsplit(m, 2)[0].__iadd__(1); np.rot90(m).__imul__(2)
"""

WRITES_BY_NUMPY = """
np.put(v, [0, 2], 9); np.putmask(m, m > 0, 0); np.place(m, M < 0, [1, 2]); np.fill_diagonal(m, 5)
np.put_along_axis(m, i[:3, None], 7, 1); np.add.at(v, [0, 0, 1], 1); np.median(m, 0, out=v)
np.nan_to_num(gaps, copy=False); np.modf(m[0], out=(v, m[1])); np.sum(m, 0, out=i)
np.gcd(i, 2, out=i); np.add(m[0], 0.5, out=i, casting="unsafe"); np.divmod(v, 2, out=(m[0], m[2]))
"""


def cases(text):
    lines = text.strip().replace("\n", "; ").split("; ")
    return pytest.mark.parametrize("line", lines)


def evaluate(line, convert):
    """The line's value, and the variables afterwards."""
    names = {name: convert(array) for name, array in ARRAYS.items()} | {"host": M * 2}
    return eval(line, {"np": np, "M": M}, names), names


def parts(value):
    return list(value) if isinstance(value, tuple | list) else [value]


def assert_close(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
    np.testing.assert_allclose(found, expected, rtol=2e-6)


def assert_writes_as_numpy(line, backend):
    expected, arrays = evaluate(line, np.copy)
    found, tensors = evaluate(line, backend.asarray)
    for name, array in arrays.items():
        assert_close(tensors[name], array)
        assert (found is tensors[name]) == (expected is array)


@pytest.fixture
def backend(shared_backends):
    """Strict, and not the default. One kind is enough, since the shaders have their own tests."""
    return shared_backends("packed")


@pytest.fixture(scope="module")
def lenient(shared_backends):
    """A shader backend that is not strict."""
    shared_backends("packed")  # skips if there is no driver
    backend = gl.Backend("gl")
    yield backend
    backend.close()


@cases(ON_THE_BACKEND)
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_everyday_calls_stay_on_the_backend(line, backend):
    expected, _ = evaluate(line, np.copy)
    found, _ = evaluate(line, backend.asarray)
    for tensor, array in zip(parts(found), parts(expected), strict=True):
        assert isinstance(tensor, gl.Tensor)
        assert tensor.device is backend
        assert_close(tensor, array)


def test_numpy_calls_fuse_and_download_nothing(new_backend):
    backend = new_backend()  # which is not the default one
    x = backend.asarray(M)
    y = np.where(np.isfinite(x), np.clip(M + np.exp(x), 0, 9), 0)
    gl.realize(y)
    assert y.device is backend
    assert (backend.stats().launches, backend.stats().downloads) == (1, 0)


@cases(WITH_NO_WORK)
def test_questions_about_a_tensor_need_no_values(line, backend):
    before = backend.stats().downloads
    assert evaluate(line, backend.asarray)[0] == evaluate(line, np.copy)[0]
    assert backend.stats().downloads == before


@cases(BY_NUMPY)
@pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")
def test_other_calls_get_numpys_answer_as_a_fallback(line, lenient, backend):
    before = lenient.stats().cpu_kernels
    found, expected = evaluate(line, lenient.asarray)[0], evaluate(line, np.copy)[0]
    for ours, theirs in zip(parts(found), parts(expected), strict=True):
        if theirs.dtype.kind in "OM" or "masked" in line:
            np.testing.assert_array_equal(ours, theirs, strict=True)
        else:
            assert (type(ours), ours.dtype.itemsize) == (gl.Tensor, 4)
            assert_close(ours, theirs)
    assert lenient.stats().cpu_kernels == before + 1
    with pytest.raises(gl.FallbackError, match="can only run on NumPy"):
        evaluate(line, backend.asarray)


def test_a_fallback_warns_once_and_at_the_callers_line(new_backend):
    x = new_backend(strict=False).asarray(M)
    with pytest.warns(gl.FallbackWarning, match="np.i0") as caught:
        np.i0(x)
        np.i0(x)
    assert [warning.filename for warning in caught] == [__file__]


@cases(WRITES)
def test_writes_arrive(line, backend):
    assert_writes_as_numpy(line, backend)


@cases(WRITES_BY_NUMPY)
@pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")
def test_numpys_writes_to_a_host_copy_arrive(line, lenient):
    assert_writes_as_numpy(line, lenient)


@cases("""
np.diagonal(m); m.imag; np.broadcast_to(v, (2, 4))
""")
def test_a_write_that_could_not_arrive_is_refused(line):
    view, _ = evaluate(line, gl.Backend("cpu").asarray)
    for write in (lambda: np.copyto(view, 1), lambda: np.put(view, 0, 99)):
        with pytest.raises(ValueError, match="read-only"):
            write()


@cases("""
np.add(v, 0.5, out=i); np.add(m, 1, out=v); np.sum(m, 1, out=v); np.copyto(i, v); np.copyto(v, m)
np.copyto(i, 0.5); np.copyto(v, 1, where=i); np.sum(m, axis=2); np.split(v, 3); np.dot(m, m)
m.astype("i4", casting="safe"); m.reshape(5); np.clip(m, 0); np.var(m, ddof=1, correction=1)
np.add(v, 1, out=v, where=M > 0); m.sum(dim=0); np.copy(m, order="X"); np.linalg.norm(cube, axis=3)
""")
def test_what_numpy_refuses_is_refused_and_writes_nothing(line):
    with pytest.raises((TypeError, ValueError)) as expected:
        evaluate(line, np.copy)
    backend = gl.Backend("cpu")
    tensors = {name: backend.asarray(array) for name, array in ARRAYS.items()}
    with pytest.raises(TypeError if isinstance(expected.value, TypeError) else ValueError):
        eval(line, {"np": np, "M": M}, tensors)
    for name, array in ARRAYS.items():
        assert_close(tensors[name], array)


def test_64_bits_that_numpy_is_asked_for_are_given():
    backend = gl.Backend("cpu")
    x = backend.asarray([2**30, 2**30, 2**30 + 1])
    assert np.sum(x, dtype=int).item() == 3 * 2**30 + 1
    assert np.sum(x, out=np.empty((), np.int64)) == 3 * 2**30 + 1
    assert np.mean(x, dtype=float).item() == 2**30 + 1 / 3
    assert np.divide(x, 3, out=np.empty(3))[2] == (2**30 + 1) / 3
    assert x.astype(float).dtype == x.sum(dtype=float).dtype == gl.float32


def test_saving_and_checking_are_reads_even_when_strict(backend):
    x = backend.asarray(M)
    file = io.BytesIO()
    np.save(file, x + 1)
    np.testing.assert_array_equal(np.load(io.BytesIO(file.getvalue())), M + 1, strict=True)
    assert np.allclose(x, M.astype(np.float64))
    assert np.array_equal(x, gl.Backend("cpu").asarray(M))
    assert not np.allclose(x, x + 1)
    checks = np.testing
    for check in (checks.assert_allclose, checks.assert_array_equal, checks.assert_almost_equal):
        check(x, M)
        with pytest.raises(AssertionError):
            check(x, M + 1)


def test_an_array_that_wraps_others_gets_its_turn():
    class Wrapper:
        def __array_ufunc__(self, *call, **options):
            return "wrapped"

        def __array_function__(self, *call):
            return "wrapped"

    x = gl.Backend("cpu").asarray(M)
    assert np.add(x, Wrapper()) == np.concatenate([x, Wrapper()]) == "wrapped"


def test_a_replayed_fallback_writes_to_an_out_that_came_by_position():
    def column_sums(x, out):
        np.sum(x, 0, None, out)  # NumPy answers, since `out` has another dtype
        return out

    with gl.Backend("cpu"):
        jitted = gl.jit(lambda x: column_sums(x, gl.zeros(2, dtype=gl.float16)))
        assert jitted(gl.zeros((3, 2))).tolist() == [0, 0]  # the traced call changes nothing
        assert jitted(gl.ones((3, 2))).tolist() == [3, 3]
        with pytest.raises(ValueError, match="cannot write to a NumPy array"):
            gl.jit(lambda x: column_sums(x, np.zeros(2, np.float16)))(gl.ones((3, 2)))


def test_a_fallback_frees_its_operands_without_the_collector():
    with gl.Backend("cpu"):
        x = gl.ones(5)
        seen = weakref.ref(x)
        gc.disable()
        try:
            np.divide.accumulate(x)
            del x
            assert seen() is None
        finally:
            gc.enable()
