"""What the way from a call to its launch costs, counted in calls, plans, flushes and bytes."""

import gc
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
import glbackend.numpy as gnp
from glbackend import glsl
from glbackend.glsl.products import contraction
from glbackend.gpu.context import Context
from glbackend.runtime import placement, plans, structures
from tests.runtime.test_replay import calls_of
from tests.support.product_backends import prefer_large_tiles

MATRIX = np.arange(40 * 30, dtype="f4").reshape(40, 30) % 23


def count_calls(work, kinds=("call",)):
    """Count the calls of Python functions that `work` makes."""
    events = []
    gc.disable()  # finalizers are calls too
    try:
        sys.setprofile(lambda frame, event, _: events.append(event))
        work()
    finally:
        sys.setprofile(None)
        gc.enable()
    return sum(map(events.count, kinds)) - 1


@pytest.mark.parametrize(
    ("call", "most"),
    [(gl.jit(lambda x, y: x + y), 50), (lambda x, y: gl.realize(x + y), 90)],
    ids=["jitted", "realized"],
)
def test_the_python_calls_of_one_launch_are_few(packed_backend, call, most):
    x, y = gl.asarray(MATRIX), gl.asarray(MATRIX)
    for _ in range(3):
        call(x, y)
    before = packed_backend.stats().launches
    assert min(count_calls(lambda: call(x, y)) for _ in range(3)) <= most
    assert packed_backend.stats().launches == before + 3


def test_small_steps_are_submitted_together_and_before_the_read(packed_backend, monkeypatch):
    step, x = gl.jit(lambda x: x + 1), gl.asarray(MATRIX)
    gl.realize(step(x))
    flushes = calls_of(monkeypatch, Context, "flush")
    for _ in range(1000):
        x = step(x)
    assert 5 <= len(flushes) <= 30
    assert_array_equal(x, MATRIX + 1000)


def test_one_long_launch_is_submitted_at_once(new_backend, monkeypatch):
    backend = new_backend()
    step, x = gl.jit(lambda x: x + 1), backend.asarray(MATRIX)
    gl.realize(step(x))
    backend._engine.device.watchdog.budget = 50 * MATRIX.size
    flushes = calls_of(monkeypatch, Context, "flush")
    step(x)
    assert len(flushes) == 1


def test_placement_is_remembered_until_data_moves(new_backend, monkeypatch):
    backend = new_backend(mode="auto")
    x, step = backend.asarray(MATRIX), gl.jit(lambda x: x + 1)
    estimates = calls_of(monkeypatch, placement, "estimate")
    for _ in range(20):
        x = step(x)
    assert len(estimates) == 1
    backend._engine.worker.texture(x._node.buffer, x._node)
    assert_array_equal(step(x), MATRIX + 21)
    assert len(estimates) == 2


LOOPS = {
    "rows": lambda m, at: (m[at] * m[at]).sum(),
    "columns": lambda m, at: m[:, at] + 1,
    "a row alone": lambda m, at: m[at],
    "elements": lambda m, at: m * m[at, 3],
    "backwards": lambda m, at: m[at, ::-1] - m[at + 1],
    "windows": lambda m, at: m[at : at + 3, 2:] * 2,
    "a product": lambda m, at: m @ m[at],
    "a broadcast": lambda m, at: m - m[at],
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_a_loop_over_slices_stops_planning(any_backend, everything_waits, monkeypatch, loop, dtype):
    array = MATRIX.astype(dtype)
    matrix, planned = gl.asarray(array), calls_of(monkeypatch, plans, "plan")
    for at in [*range(30), 1, 0]:
        assert_array_equal(LOOPS[loop](matrix, at), LOOPS[loop](array, at))
    assert len(planned) <= 3


def test_a_large_slice_is_always_read_in_place(monkeypatch, everything_waits):
    monkeypatch.setattr(structures, "_MAX_SHIFTED", 29)
    matrix, planned = gl.Backend("cpu").asarray(MATRIX), calls_of(monkeypatch, plans, "plan")
    for at in range(1, 9):
        assert_array_equal(matrix[at] + 1, MATRIX[at] + 1)
    assert len(planned) == 8


def test_identical_layers_are_lowered_once(packed_backend, monkeypatch):
    def network(x, weights):
        for w in weights:
            x = x @ w
        return x

    arrays = [np.eye(30, dtype="f4")[np.random.default_rng(k).permutation(30)] for k in range(6)]
    x, weights = gl.asarray(MATRIX), list(map(gl.asarray, arrays))
    lowered = calls_of(monkeypatch, glsl, "lower")
    assert_array_equal(gl.jit(network)(x, weights), network(MATRIX, arrays))
    assert len(lowered) == 1


def test_layers_that_differ_in_the_sign_of_a_zero_are_not_identical(any_backend):
    def quotients(x):
        return (1 / (x * 0.0)).max(0), (1 / (x * -0.0)).max(0)

    x = gl.asarray(np.ones((600, 2), "f4"))
    for function, arguments in [(quotients, [x]), (lambda: quotients(x), [])]:
        found = [y.tolist() for y in gl.jit(function)(*arguments)]
        assert found == [[np.inf] * 2, [-np.inf] * 2]


def test_traces_share_their_packed_filters_and_free_them(new_backend, monkeypatch):
    prefer_large_tiles(monkeypatch)
    monkeypatch.setattr(contraction, "_fits_registers", lambda *_: False)  # so every driver packs
    backend, rng = new_backend(), np.random.default_rng(0)
    array = rng.integers(-3, 4, (64, 64, 3, 3)).astype("f4")
    filters = backend.asarray(array)
    convolve = gl.jit(lambda x: gl.nn.conv2d(x, filters))

    def held_after(batch, scale):
        result = convolve(backend.asarray(np.ones((batch, 64, 12, 12), "f4"))).numpy()
        expected = scale * array.sum((1, 2, 3))[:, None, None]
        assert_array_equal(result, np.broadcast_to(expected, result.shape))
        return backend.stats().bytes_live

    alone = backend.stats().bytes_live
    with_copy = held_after(1, 1)
    assert with_copy >= alone + array.nbytes
    assert held_after(2, 1) == held_after(3, 1) == with_copy
    filters *= 2
    assert [held_after(batch, 2) for batch in (1, 2, 3)][-1] == with_copy
    convolve = None
    gc.collect()
    assert backend.stats().bytes_live == alone


def test_traces_share_hoisted_work_only_where_it_is_the_same(any_backend):
    left, right, x = gl.asarray(MATRIX), gl.asarray(MATRIX + 1), gl.asarray(np.ones(40, "f4"))

    def run(matrix, power, array):
        function = gl.jit(lambda x: (matrix @ (matrix + power).T).sum(0) * x)
        before = any_backend.stats()
        assert_allclose(function(x), (array @ (array + power).T).sum(0, "f8"), 1e-6)
        after = any_backend.stats()
        return function, after.launches + after.cpu_kernels - before.launches - before.cpu_kernels

    runs = [run(left, 1, MATRIX), run(left, 2, MATRIX), run(right, 1, MATRIX + 1)]
    assert min(work for _, work in runs) > 1
    assert run(left, 1, MATRIX)[1] == 1
    left[0, 0] = 7
    changed = MATRIX.copy()
    changed[0, 0] = 7
    assert run(left, 1, changed)[1] > 1


def read_pending_sums(size):
    x = gnp.asarray(np.ones(64, "f4"))
    found = gnp.array([(x + at).sum(keepdims=True) for at in range(size)])
    assert found[:, 0].tolist() == [64 * (1 + at) for at in range(size)]


def trace_many_results(size):
    results = gl.jit(lambda x: [x + at for at in range(size)])(gl.asarray(np.ones(4, "f4")))
    assert results[-1].tolist() == [size] * 4


def write_many_arguments(size):
    def increment(tensors):
        for x in tensors:
            x += 1

    jitted, tensors = gl.jit(increment), [gl.asarray(np.ones(4, "f4")) for _ in range(size)]
    jitted(tensors)
    jitted(tensors)
    assert tensors[-1].tolist() == [3] * 4


@pytest.mark.parametrize("work", [read_pending_sums, trace_many_results, write_many_arguments])
def test_four_times_the_work_takes_about_four_times_the_calls(packed_backend, work):
    work(50)  # which compiles
    work(200)
    few, many = (count_calls(lambda n=n: work(n), ("call", "c_call")) for n in (52, 208))
    assert many < 4.6 * few
