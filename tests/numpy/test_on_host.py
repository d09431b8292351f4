"""Small work of glbackend.numpy is NumPy's own call, and mixes freely with the graph's."""

import pickle
import random
import sys
import threading
import tracemalloc
import warnings
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.runtime import at_once, placement, structures
from tests.gpu.test_faults import interrupted

pytestmark = pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")


@pytest.fixture(params=["auto", "cpu"])
def host_backend(request, shared_backends):
    with gl.Backend(request.param) as backend:
        yield backend
    backend.close()


def program(np):
    a = np.arange(36.0).reshape(6, 6) % 5 + np.eye(6) * 9
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j:] += np.flip(a[j, j:]) ** 2 % 3
        a[[0, i], 1] = a[i, :2].sum() % 4
        a[a > 20] /= 2
    np.add.at(a, ([1, 1], [2, 2]), 1)
    np.clip(a, -9, 9, out=a)
    a[0].sort()
    order = np.argsort(np.linalg.solve(a.T @ a + np.eye(6), np.ones(6)))
    return np.concatenate([a[order].T.ravel(), sorted(a[1]), np.unique(a > 0)]).tolist()


def test_a_small_program_records_nothing(host_backend, monkeypatch):
    monkeypatch.setattr("glbackend.graph.nodes.Node.__init__", None)
    assert program(gnp) == program(np)


STEPS = [
    *("v = a[1:]", "v = a.T", "v = v[::-1]", "v = v.T * 2", "v = a[:, 1::2]", "v = v.copy()"),
    *("v = np.ravel(a)[3:].reshape(-1, 3)", "a = a + 1", "a = np.array(a, order='F')", "v += 1"),
    *("a *= -1", "a[1] = a[2]", "v[0, 0] = 5", "v[...] = 3", "a[a > 2] = 0", "v[[0], 1] += 2"),
    *("np.negative(v, out=v)", "v.fill(2)", "a[:2] = a[::-1][:2]", "kept.append(a.sum())"),
    *("kept.append(v * 2)", "kept.append(a.copy())", "kept.append(v[0].copy())", "a.sort(0)"),
    *("kept.append(np.asarray(v))", "kept.append(v[0, 1])", "a = np.zeros((6, 6), int)"),
]


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_the_two_paths_gives_numpys_arrays(host_backend, monkeypatch, seed):
    """The limit changes at random, so each step meets arrays that either path has left."""
    rng = random.Random(seed)
    ours, theirs = ({"np": x, "a": x.arange(36).reshape(6, 6), "kept": []} for x in (gnp, np))
    for step in ["v = a[:]", *rng.choices(STEPS, k=150)]:
        monkeypatch.setattr(at_once, "MAX_ELEMENTS", rng.choice([0, 20, 100, 100]))
        exec(step, theirs)
        exec(step, ours)
    for found, expected in zip(
        *([x["a"], x["v"], *x["kept"]] for x in (ours, theirs)), strict=True
    ):
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    "earlier",
    [
        lambda a: gl.asarray(a) * 1,
        lambda a: gl.asarray(a).copy(),
        lambda a: gl.jit(lambda x: x.copy())(a),
        lambda a: gnp.broadcast_to(a, (5000, 8, 8)) * 1,
        lambda a: np.asarray(a),
        lambda a: pickle.loads(pickle.dumps(a)),
    ],
)
def test_a_write_reaches_every_view_and_no_earlier_result(host_backend, earlier):
    a = gnp.ones((8, 8))
    row, plain, result = a.T[0], gl.asarray(a), earlier(a)
    a[0, 0] = 7
    row += 1
    plain[1] = 5
    assert np.all(np.asarray(result) == 1)
    assert row[:3].tolist() == plain[:3, 0].tolist() == a[:3, 0].tolist() == [8, 5, 2]


def test_a_read_only_view_takes_no_write(host_backend):
    a = gnp.zeros((3, 3))
    frozen = a[:]
    frozen.flags.writeable = False
    for view in (frozen, frozen[0], frozen.T, a.diagonal(), gnp.broadcast_to(a, (2, 3, 3))[0]):
        for write in ("v[0] = 1", "v += 1", "v.fill(1)", "np.add(v, 1, v)", "np.copyto(v, 1)"):
            with pytest.raises(ValueError, match="read-only"):
                exec(write, {"v": view, "np": gnp})
    assert not a.any()


def test_a_result_shares_nothing_with_numpys_own_operand(host_backend):
    source = np.ones(4)
    results = [gnp.array(source), gnp.copy(source), gnp.ones(4) * source, gnp.sort(source)]
    source[:] = 2
    assert [x.tolist() for x in results] == [[1] * 4] * 4


def test_iterating_sees_writes_and_downloads_once(any_backend):
    a = gnp.sin(gnp.arange(50, dtype="f4"))
    before = any_backend.stats().downloads
    assert sorted(a) == pytest.approx(sorted(np.sin(np.arange(50))), abs=1e-6)
    assert any_backend.stats().downloads <= before + 1
    b = gnp.ones(4, "i4")
    for at, value in enumerate(b):
        b[(at + 1) % 4] += value
    assert b.tolist() == [5, 2, 3, 4]


@pytest.mark.parametrize(
    "call",
    [
        *("np.zeros((3000, 3000))", "np.arange(10**7)", "v[:, None] - v", "np.outer(v, v)"),
        *("np.tri(3000)", "np.tile(v, 3000)", "np.where(v[:, None] > 0, v, 0)"),
        *("v[:, None] @ v[None]", "v[None][np.zeros(3000, int)]", "np.add.outer(v, v)"),
    ],
)
def test_a_large_result_of_small_arrays_waits(host_backend, call):
    v = gnp.ones(3000)
    tracemalloc.start()
    try:
        result = eval(call, {"np": gnp, "v": v})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < result.nbytes // 10


def test_a_loop_over_a_large_array_copies_and_plans_it_no_more(host_backend, monkeypatch):
    a = gnp.arange(1 << 20).reshape(1024, -1) * 0.0

    def rows(first, last):
        for i in range(first, last):
            a[i] = a[i - 1] + 1
            a[i, 0] += a[i].max()

    rows(1, 10)
    monkeypatch.setattr(structures.Structures, "find", None)
    monkeypatch.setattr("glbackend.array.host_writes.copied", None)
    rows(10, 200)
    assert (a[199, 1], a[3, 0]) == (199, 14)


def test_a_loop_over_large_arrays_moves_to_a_gpu_and_stays(new_backend, monkeypatch):
    def gpu_speeds(device):
        return placement.Speeds(placement.GPU.rates, placement.host_rates.ASSUMED)

    def heat(np, u, steps):
        for _ in range(steps):
            u[1:-1] += 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2]) * np.float32(0.5)
            u[0], u[-1] = u[1], np.linspace(0, 1, u.shape[1], dtype="f4")
            gl.realize(u)

    monkeypatch.setattr(placement, "measured_speeds", gpu_speeds)
    expected = np.ones((1024, 1024), "f4")
    with new_backend(mode="auto", strict=False) as backend:
        backend._engine.worker.placer._speeds = gpu_speeds(None)
        u = gnp.array(expected)
        heat(gnp, u, 20)
        before = backend.stats()
        heat(gnp, u, 4)
        after = backend.stats()
    assert after.launches >= before.launches + 4
    assert after.downloads == before.downloads
    heat(np, expected, 24)
    np.testing.assert_allclose(u, expected, atol=1e-5)


def test_threads_lose_no_write(host_backend):
    a, interval = gnp.zeros((4, 600)), sys.getswitchinterval()

    def count_up(own):
        for _ in range(300):
            counts[own:][0] += 1
            gl.asarray(counts)[:] * 2

    def add_all(own):
        whole = a[:]
        for _ in range(150):
            whole += 1
            gl.asarray(a[own]) * 2

    counts = gnp.zeros(4)
    threads = [threading.Thread(target=f, args=[k]) for f in (add_all, count_up) for k in range(4)]
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert (a.min(), a.max(), counts.tolist()) == (600, 600, [300] * 4)


def test_an_interrupt_anywhere_leaves_the_views_together(host_backend):
    for step in count():
        a = gnp.zeros(4)
        view, earlier = a[1:], gl.asarray(a) + 1
        was_interrupted = interrupted(step, lambda view=view: view.__setitem__(0, 5))
        view[1] = 7
        assert a.tolist() in ([0, 0, 7, 0], [0, 5, 7, 0])
        assert (view.tolist(), earlier.tolist()) == (gl.asarray(a).tolist()[1:], [1] * 4)
        if not was_interrupted:
            break
    assert step > 10


def test_strict_and_profiles_still_see_small_work(new_backend):
    with new_backend(mode="auto"), pytest.raises(gl.FallbackError):
        gnp.linalg.eigvals(gnp.eye(2))
    with gl.Backend("cpu") as backend:
        a = gnp.ones(3)
        with backend.profile() as profile:
            assert (a + a).sum() == 6
    assert "sum" in str(profile)


def test_ours_answers_where_numpy_lacks_an_argument_or_wraps(host_backend):
    assert gnp.sort(gnp.array([1, 3, 2]), descending=True).tolist() == [3, 2, 1]
    with warnings.catch_warnings(action="error"):
        assert gnp.quantile(gnp.array([-128, 127], "i1"), 0.25) == -64.25


def test_unique_values_are_sorted_wherever_they_are_found(host_backend):
    assert gnp.unique_values(gnp.array([2, 0, 9, 1, 0])).tolist() == [0, 1, 2, 9]
