"""A jitted function does what the plain one does."""

import threading
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
from glbackend.tracer import cache

A = np.arange(12, dtype="f4").reshape(3, 4)


def counted(function, **options):
    """The jitted function, and a list that grows each time it is traced."""
    traces = []

    def traced(*arguments, **keywords):
        traces.append(None)
        return function(*arguments, **keywords)

    traced.__wrapped__ = function
    return gl.jit(traced, **options), traces


def work(backend):
    stats = backend.stats()
    return stats.launches + stats.cpu_kernels


def heat(u, dt):
    u[1:-1] += dt * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u.max()


def test_writes_take_effect_and_a_new_float_costs_nothing(any_backend):
    expected = np.array([0, 0, 8, 0, 4, 0, 0], "f8")
    u, (step, traces), peaks = gl.asarray(expected, gl.float32), counted(heat), []
    step(u.copy(), 1.0)
    compiles = any_backend.stats().compiles
    for dt in (0.25, 0.125, 0.5):
        peaks.append((step(u, dt), heat(expected, dt)))
        assert u.tolist() == expected.tolist()
    assert [float(ours) for ours, _ in peaks] == [theirs for _, theirs in peaks]
    assert (len(traces), any_backend.stats().compiles) == (1, compiles)


def test_floats_are_doubles_until_they_meet_a_tensor(any_backend):
    def scaled(x, a, b):
        return x * ((a + 1e-12 - a) * 1e12 + b**2), gl.where(a > b, x, np.sqrt(a)), a / 4

    jitted, traces = counted(scaled)
    halves = gl.ones(2, dtype=gl.float16)
    for a, b, factor, chosen in [(1.0, 0.0, 1, 1), (4.0, 5.0, 26, 2), (9.0, 10.0, 101, 3)]:
        y, z, quarter = jitted(halves, a, b)
        assert (y.dtype, y.tolist(), z.tolist()) == (gl.float16, [factor] * 2, [chosen] * 2)
        assert quarter == a / 4
    assert len(traces) == 2  # one for each answer to `a > b`


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, k: gl.leaky_relu(x - 2, k), lambda k: [-k, 0]),
        (lambda x, k: gl.full((2,), k) + gl.asarray(k), lambda k: [2 * k, 2 * k]),
        (lambda x, k: np.clip(x, 0, k), lambda k: [min(1, k), min(2, k)]),
        (lambda x, k: np.multiply(k, x) + np.float32(2) * k, lambda k: [3 * k, 4 * k]),
        (lambda x, k: x.astype(gl.int32) * k, lambda k: [k, 2 * k]),
        (lambda x, k: (x.__setitem__(0, k), x + 0)[1], lambda k: [k, 2]),
        (lambda x, k: 2.0 ** (x * 0 + k * 2), lambda k: [4**k] * 2),
    ],
)
def test_a_float_goes_wherever_a_python_float_does(any_backend, function, expected):
    jitted, traces = counted(function)
    for k in (0.5, 1.5):
        assert jitted(gl.asarray([1.0, 2.0]), k).tolist() == expected(k)
    assert len(traces) == 1


def test_the_signature(any_backend):
    jitted, traces = counted(lambda x, n, scale=1.0: x * n * scale, static=("scale",))
    x = gl.asarray([1, 2])
    calls = [(x, 2), (x, 3), (x, True), (x, 1), (x[:1], 2), (x * 1.0, 2), (x, 2, 0.0), (x, 2, -0.0)]
    for _ in range(2):
        for call in calls:
            expected = call[0].numpy() * call[1] * (call[2] if call[2:] else 1.0)
            assert jitted(*call).numpy().tobytes() == expected.astype("f4").tobytes()
    assert len(traces) == len(calls) - 1  # 1 takes the trace of 3, by when `n` is known to change
    with pytest.raises(TypeError, match="hashable"):
        jitted(x, 2, x + 1)
    with pytest.raises(ValueError, match="nothing"):
        gl.jit(heat, static=("nothing",))


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MAX_RECORDINGS", 2)
    jitted, traces = counted(lambda x, n: x + n, static="n")
    x = gl.Backend("cpu").asarray([1])
    assert [int(jitted(x, n)[0]) for n in (1, 2, 1, 3, 1, 2)] == [2, 3, 2, 4, 2, 3]
    assert len(traces) == 4


def test_nested_arguments_and_results(any_backend):
    pair = namedtuple("pair", "first second")

    @gl.jit
    def function(state, *, extra):
        state["sum"] = state["parts"][0] + state["parts"][1].second
        return {"out": [pair(state["sum"] * extra, None)], "empty": state["sum"][:0], "n": 3}

    for k in (1, 2):
        state = {"parts": [gl.asarray(A * k), pair("label", A)]}
        result = function(state, extra=2.0)
        assert_array_equal(result["out"][0].first, 2 * (k + 1) * A)
        assert_array_equal(state["sum"], (k + 1) * A)
        assert (result["out"][0].second, result["empty"].shape, result["n"]) == (None, (0, 4), 3)


def shifted(a, b):
    a += 1
    b *= 2
    return a + b


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x, x),
        lambda x: (x[:2], x[1:]),
        lambda x: (x[0], x[2]),
        lambda x: (x[:, 1], x[:, 2]),
        lambda x: (x[:, :3], x[:, :3].T),
        lambda x: (x[::-1], x),
    ],
)
def test_arguments_that_share_storage(any_backend, views):
    jitted, x, expected = gl.jit(shifted), gl.asarray(A), A.copy()
    for _ in range(2):
        assert_array_equal(jitted(*views(x)), shifted(*views(expected)))
        assert_array_equal(x, expected)
    apart = [gl.asarray(np.ones_like(view)) for view in views(A)]
    assert_array_equal(jitted(*apart), np.full(apart[0].shape, 4))


def test_rows_of_one_array_share_a_trace(any_backend):
    (jitted, traces), x, expected = counted(shifted), gl.asarray(A), A.copy()
    for row in range(2):
        jitted(x[row], x[row + 1])
        shifted(expected[row], expected[row + 1])
    assert_array_equal(x, expected)
    assert len(traces) == 1


def test_a_reshape_is_a_view_only_where_it_is_in_the_plain_function(any_backend):
    @gl.jit
    def cleared(x):
        x.reshape(-1)[0] = -1

    x = gl.asarray(A)
    cleared(x[:, :2])
    assert_array_equal(x, A)
    cleared(x[1:].reshape(4, 2)[:3])
    assert x[1, 0].item() == -1


def test_results_share_storage_as_the_plain_ones_do(any_backend):
    @gl.jit
    def function(x):
        y = x * 2
        return x, x[1], y, y.T, x.copy()

    for view in (lambda x: x, lambda x: x[1:], lambda x: x.T):
        x = view(gl.asarray(A))
        same, row, y, transposed, copy = function(x)
        row[0], y[0, 1] = -1, -2
        assert same is x
        assert (x[1, 0].item(), transposed[1, 0].item()) == (-1, -2)
        assert_array_equal(copy, view(A))


def test_numpy_arrays_are_uploaded_and_written_back(any_backend):
    array, jitted = A.copy(), gl.jit(shifted)
    assert_array_equal(jitted(array, array), 4 * (A + 1))
    assert_array_equal(array, 2 * (A + 1))
    with pytest.raises(ValueError, match="shares memory"):
        jitted(array[:2], array[1:])


def test_captured_tensors_are_read_afresh_and_written(any_backend):
    weights, total = gl.asarray(A), gl.zeros(4)
    row = weights[1]

    def function(x):
        total[...] += x * row
        return total * 1

    jitted, traces = counted(function)
    first = jitted(gl.ones(4))
    weights[1] = 10
    second = jitted(gl.ones(4))
    assert len(traces) == 1
    third = jitted(total)
    assert_array_equal(first, A[1])
    assert_array_equal(second, A[1] + 10)
    assert_array_equal(third, 11 * (A[1] + 10))
    assert_array_equal(total, third)


def test_work_on_captured_tensors_is_done_once_and_again_after_a_write(any_backend):
    left, right, x = gl.asarray(A), gl.asarray(A), gl.ones(3)
    jitted = gl.jit(lambda x: x * (left @ left.T).sum(0) + (right @ right.T).max(0))

    def call(a, b):
        before, result = work(any_backend), jitted(x)
        spent = work(any_backend) - before
        assert_array_equal(result, (a @ a.T).sum(0) + (b @ b.T).max(0))
        return spent

    gl.realize(x)
    both = call(A, A)
    assert call(A, A) == 1
    left[...] = gl.asarray(A + 1)
    assert 1 < call(A + 1, A) < both
    assert call(A + 1, A) == 1


def test_a_captured_value_that_python_read_is_traced_again_when_it_changes(any_backend):
    count = gl.asarray([2])
    jitted, traces = counted(lambda x: x[: int(count[0])] * 1)
    assert [jitted(gl.arange(4)).size for _ in range(2)] == [2, 2]
    count += 1
    assert (jitted(gl.arange(4)).size, len(traces)) == (3, 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: x if x.sum() > 0 else -x,
        lambda x, k: float(x[0, 0]),
        lambda x, k: x.numpy(),
        lambda x, k: np.asarray(x),
        lambda x, k: x[x > 2],
        lambda x, k: gl.nonzero(x),
        lambda x, k: np.unique(x),
        lambda x, k: np.array_equal(x, x),
        lambda x, k: float(np.median(x)),
    ],
)
def test_needing_a_value_names_the_remedy(function):
    with pytest.raises(ValueError, match="static="):
        gl.jit(function)(gl.Backend("cpu").asarray(A), 0.5)


def test_a_failed_call_writes_nothing_and_a_kept_tensor_is_refused(any_backend):
    x, captured, kept = gl.asarray(A), gl.zeros(1), []

    @gl.jit
    def function(x):
        x += 1
        captured[0] = 5
        kept.extend([x * 2, gl.asarray(A) * 2])
        raise KeyError

    with pytest.raises(KeyError):
        function(x)
    assert_array_equal(x, A)
    assert captured.tolist() == [0]
    assert_array_equal(kept[1], 2 * A)
    for use in (kept[0].numpy, lambda: gl.realize(kept[0] + 1), lambda: gl.jit(abs)(kept[0])):
        with pytest.raises(ValueError, match="kept from the tracing"):
            use()


@pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")
@pytest.mark.parametrize("mode", ["gl", "auto", "cpu"])
def test_steps_that_only_numpy_has_are_replayed(new_backend, mode):
    def function(x, q):
        np.fill_diagonal(x, 9)
        values, vectors = gl.linalg.eig(x @ x.T)
        return gl.sort(-x) + 1, values, np.percentile(x, q), gl.fft.rfft(x).real, vectors.shape

    backend = gl.Backend("cpu") if mode == "cpu" else new_backend(mode=mode, strict=False)
    jitted, traces = counted(function)
    for data, q in [(A.copy(), 50.0), (A[::-1] ** 2, 10.0)]:
        x = backend.asarray(data)
        ordered, values, percentile, spectrum, _ = jitted(x, q)
        np.fill_diagonal(data, 9)
        assert_array_equal(x, data)
        assert_array_equal(ordered, np.sort(-data) + 1)
        assert_allclose(
            np.sort(values.numpy()), np.linalg.eigvalsh(np.float64(data) @ data.T), 1e-6
        )
        assert_allclose(percentile, np.percentile(data, q), 1e-6)
        assert_allclose(spectrum, np.fft.rfft(np.float64(data)).real, 1e-6)
    assert len(traces) == 1


def padded_in_place(x):
    padded = np.pad(x, 1)
    padded[0] = 7
    padded += 1
    padded.sort()
    return padded[::-1].astype("f8").T


@pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")
@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: np.pad(x, 1).sum(),
        lambda x, k: np.pad(x, 1) * np.int64(4) / 3,
        lambda x, k: np.cumsum(np.sort(x)) * k,
        lambda x, k: np.sort(x) + x,
        lambda x, k: gl.exp(-np.sort(x)).sum(),
        lambda x, k: x.astype(gl.float16) * 0 + np.median(x) % 8,
        lambda x, k: x[np.argsort(x)] - x[np.nanargmax(x)],
        lambda x, k: np.isclose(x * 0 + gl.asarray(0.1), k, rtol=0, atol=0),
        lambda x, k: np.percentile(x.astype(gl.float32), k),
        lambda x, k: np.roll(x, gl.round(x.mean() * 0 + 1)),
        lambda x, k: padded_in_place(x),
    ],
)
def test_numpys_own_results_keep_numpys_rules(function):
    with gl.Backend("cpu"):
        jitted = gl.jit(function)
        for values, k in [([2**30 + 1, 2**30, 5], 0.5), ([3, 2**30 + 3, 2**30], 0.1)]:
            plain = np.asarray(function(gl.asarray(values), k))
            assert_array_equal(np.asarray(jitted(gl.asarray(values), k)), plain, strict=True)


def test_a_write_to_a_result_of_numpys_reaches_its_views():
    def function(x):
        padded = np.pad(x, 1)
        inner = padded[1:-1]
        padded[1] = 0
        return inner

    found = gl.jit(function)(gl.Backend("cpu").asarray(A))
    np.testing.assert_array_equal(found, function(A))


def test_types_inside_arguments_and_results():
    @dataclass(frozen=True, slots=True)
    class Holder:
        value: object

    x = gl.Backend("cpu").asarray([2**30], gl.int32)
    scaled = gl.jit(lambda x, holder: x * holder.value)
    assert [scaled(x, Holder(k)).item() for k in (4, 4.0)] == [0, 2.0**32]
    keyed = gl.jit(lambda x, keys: x * next(iter(keys)))
    assert [keyed(x, {k: None}).item() for k in (4, 4.0)] == [0, 2.0**32]
    assert gl.jit(lambda k: isinstance(k * 2, float) and np.isscalar(k))(1.5)
    assert gl.jit(lambda: Holder([x // 2]))().value[0].item() == 2**29


def test_strict_refuses_a_step_that_only_numpy_has(gl_backend):
    with pytest.raises(gl.FallbackError, match="eigvals"):
        gl.jit(gl.linalg.eigvals)(gl.eye(3))


def test_nested_jit_methods_and_export(any_backend):
    class Layer:
        weight = gl.asarray(A)

        @gl.jit
        def __call__(self, x, k):
            return x * k + self.weight

    layer = Layer()
    outer = gl.jit(lambda x, k: layer(layer(x, k), 2.0))
    for k in (1.0, 3.0):
        assert_array_equal(outer(gl.asarray(A), k), (2 * k + 3) * A)
    assert gl.export_webgl(gl.jit(gl.exp), A) == gl.export_webgl(gl.exp, A)


def test_threads_share_one_trace_and_lose_no_write(any_backend):
    total, results = gl.zeros(1, dtype=gl.int32), {}

    def function(x):
        total[...] += 1
        return x * 2

    jitted, traces = counted(function)

    def calls(k):
        x = any_backend.asarray([k])
        results[k] = {jitted(x).item() for _ in range(25)}

    threads = [threading.Thread(target=calls, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (results, total.item(), len(traces)) == ({k: {2 * k} for k in range(4)}, 100, 1)
