"""Running out of memory, in each of the ways there are, and long runs that must not."""

import gc
import tracemalloc
from functools import cache

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.support.processes import linux_only, run_python

MIB = 1 << 20
DATA = np.arange(MIB // 4, dtype="f4")


def test_memory_limit_raises_with_the_sizes_and_loses_nothing(new_backend):
    backend = new_backend(memory_limit=3 * MIB)
    held = [backend.asarray(DATA + k) for k in range(3)]
    for attempt in (lambda: backend.asarray(DATA), lambda: (held[0] + 1).numpy()):
        with pytest.raises(gl.OutOfMemoryError, match=r"3,145,728.*1,048,576.*3,145,728 in use"):
            attempt()
    for k, x in enumerate(held):
        np.testing.assert_array_equal(x, DATA + k)
    del held[1]
    np.testing.assert_array_equal(held[0] + held[1], 2 * DATA + 2)


@pytest.mark.parametrize(
    "call",
    [lambda x: gl.jit(lambda y: y + 1)(x), lambda x: gnp.linalg.multi_dot([x, x, x])],
    ids=["jit", "multi_dot"],
)
def test_a_call_leaves_its_arguments_in_no_cycle(new_backend, call):
    backend = new_backend()
    gc.disable()
    try:
        gl.realize(call(backend.asarray(np.ones((8, 8), "f4"))))
        assert backend.stats().bytes_live == 0
    finally:
        gc.enable()


def test_idle_textures_and_cycles_make_room_first(new_backend):
    backend = new_backend(memory_limit=2 * MIB)
    gc.disable()
    try:
        cycle = [backend.asarray(DATA)]
        cycle.append(cycle)
        del cycle
        backend.asarray(DATA[: MIB // 8])
        assert backend.asarray(np.ones(2 * MIB, "u1")).numpy().all()
    finally:
        gc.enable()
    stats = backend.stats()
    assert stats.bytes_live + stats.bytes_pooled == 2 * MIB


def test_past_the_largest_texture(new_backend):
    backend = new_backend(max_texture_size=4)
    x = backend.asarray(DATA[:64])
    for attempt in (lambda: backend.asarray(DATA[:65]), lambda: (x[:, None] + x).numpy()):
        with pytest.raises(gl.OutOfMemoryError, match=r"elements do not fit.* 64 at 4 texels"):
            attempt()
    np.testing.assert_array_equal(x + 1, DATA[:64] + 1)


@pytest.mark.parametrize("limit", [{"memory_limit": 3 * MIB // 2}, {"max_texture_size": 64}])
def test_auto_runs_on_numpy_with_one_warning(new_backend, auto_prefers_shaders, limit):
    backend = new_backend(mode="auto", strict=False, **limit)
    with pytest.warns(gl.FallbackWarning, match=r"add.* runs on NumPy: .*\d,\d") as caught:
        for size in (DATA.size, DATA.size - 30_000):
            np.testing.assert_array_equal(backend.asarray(DATA[:size]) + 1, DATA[:size] + 1)
    assert len(caught) == 1
    stats = backend.stats()
    assert (stats.launches, stats.cpu_kernels, stats.bytes_live) == (0, 2, 0)
    assert (backend.asarray([1.0]) + 1).tolist() == [2]
    assert backend.stats().launches == 1
    with pytest.raises(gl.FallbackError):
        (new_backend(mode="auto", **limit).asarray(DATA) + 1).numpy()


@linux_only
@pytest.mark.llvmpipe
def test_the_drivers_own_out_of_memory():
    script = """
import resource, numpy as np, pytest, glbackend as gl
backend = gl.Backend("gl")
data = np.arange(1 << 23, dtype="f4")
x = backend.asarray(data)
(x + 1).numpy(), x[-1].item()
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (208 << 20), resource.RLIM_INFINITY))
held = []
with pytest.raises(gl.OutOfMemoryError, match="driver ran out.*33,5[0-9,]+ bytes"):
    for k in range(20):
        held.append(x + k)
        gl.realize(held[-1])
assert [y[-1].item() for y in held[:-1]] == [data[-1] + k for k in range(len(held) - 1)]
del held[:-1]
assert held[0].numpy()[-1] == data[-1] + k  # a download needs room too
gl.realize(backend.asarray(np.broadcast_to(np.uint8(1), 48 << 20)))  # in what the pool gives up
"""
    finished = run_python("-c", script)
    assert finished.returncode == 0, finished.stderr


def test_an_impossible_shape_is_refused_at_the_call(any_backend):
    column = gl.zeros((10**6, 1))
    before = any_backend.stats()
    for attempt in (
        lambda: gl.zeros((10**6, 10**6)),
        lambda: column + column.T,
        lambda: column @ column.T,
        lambda: gl.asarray(np.broadcast_to(np.float32(0), (10**6, 10**6))),
    ):
        with pytest.raises(gl.OutOfMemoryError, match=r"\(1000000, 1000000\)"):
            attempt()
    with pytest.raises(ValueError, match="more elements"):
        gl.zeros((2**40, 2**40))
    assert any_backend.stats() == before


def footprint(backend):
    gc.collect()
    stats = backend.stats()
    return len(gc.get_objects()), stats.bytes_live + stats.bytes_pooled, stats.programs


@pytest.mark.slow
def test_a_long_chain_that_is_never_read_stays_level(any_backend):
    steps, a, b = 10_000, gl.asarray([1, -1, 3], gl.int32), gl.asarray([1, 2, 3], gl.int32)
    x, marks = gl.zeros(3, dtype=gl.int32), []
    for step in range(steps):
        x = x * a + b
        if step in (steps // 4, steps - 1):
            marks.append((*footprint(any_backend), any_backend.stats()))
    assert x.numpy().view("u4").tolist() == [steps, 0, 3 * (3**steps - 1) // 2 % 2**32]
    (objects, held, programs, early), (objects_after, held_after, programs_after, late) = marks
    assert objects_after < objects + 3000
    assert (held_after, programs_after) == (held, programs)
    kernels = late.launches + late.cpu_kernels - early.launches - early.cpu_kernels
    assert 0 < kernels < steps / 10


def clear_bounded_caches():
    for function in gc.get_objects():
        if type(function) is type(cache(id)) and function.cache_info().maxsize is not None:
            function.cache_clear()
    gc.collect()


@pytest.mark.slow
def test_changing_shapes_stay_level(new_backend, monkeypatch):
    monkeypatch.setattr("glbackend.runtime.structures.MAX_PLANS", 16)
    backend, random = new_backend(), np.random.default_rng(0)

    def steps(count):
        for rows, columns in random.integers(2, 60, (count, 2)):
            data = DATA[: rows * columns].reshape(rows, columns)
            x = backend.asarray(data)
            np.testing.assert_array_equal((x * 2 + x[0]).T, (data * 2 + data[0]).T)
        clear_bounded_caches()  # they take thousands of steps to fill
        return tracemalloc.get_traced_memory()[0], *footprint(backend)

    tracemalloc.start()
    try:
        steps(5)
        host, objects, _, programs = steps(80)
        host_after, objects_after, held, programs_after = steps(150)
    finally:
        tracemalloc.stop()
    assert host_after < host + 150_000
    assert objects_after < objects + 3000
    assert held < 2 * MIB
    assert programs_after == programs


def test_an_expression_of_200_inputs(any_backend):
    total = sum(gl.asarray([k, -k, 1]) for k in range(200))
    assert total.tolist() == [19900, -19900, 200]


def test_doubling_200_times_is_not_exponential(any_backend):
    x = gl.asarray([2.0**-100, -(2.0**-90)])
    for _ in range(200):
        x = x + x
    assert x.tolist() == [2.0**100, -(2.0**110)]
