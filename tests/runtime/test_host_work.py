"""Small work and writes on the host, and memory that nothing should keep alive."""

import gc
import sys
import threading
import tracemalloc
import warnings
from contextlib import ExitStack, contextmanager
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gl
from glbackend.cpu.memory import clear_pool
from glbackend.graph import plan, reductions
from glbackend.runtime import budgets, plans
from tests.gpu.test_faults import interrupted

MIB = 1 << 20
pytestmark = pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")


@pytest.fixture(params=["auto", "cpu"])
def host_backend(request, shared_backends):
    with gl.Backend(request.param) as backend:
        yield backend
    backend.close()


@pytest.fixture
def switch_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def peak_bytes(work):
    clear_pool()
    gc.disable()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()


def eliminate(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j] if j else 0
            a[i, j:] += a[j, j:] * 2 - np.flip(a[i, j:]) ** 2 % 3
        a[i] = a[len(a) - 1 - i] % 5
        a[[0, i], 1] = a[i, :2].sum() % 4


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
def test_a_loop_over_rows_and_elements_plans_nothing(host_backend, monkeypatch, dtype):
    expected = (np.arange(36).reshape(6, 6) % 5).astype(dtype)
    a = gl.asarray(expected)
    monkeypatch.setattr(plans, "plan", None)
    eliminate(a)
    eliminate(expected)
    assert_array_equal(a, expected, strict=True)


def test_a_write_costs_what_it_writes(host_backend):
    x = gl.asarray(np.zeros((2048, 1024), "f4"))

    def writes():
        for i in range(1, 200):
            x[i] = x[i - 1] + 1
            x[i, 0] += x[i].max()
            x[[i], 5] = 0

    assert peak_bytes(writes) < MIB // 2
    assert (x[199, 1].item(), x[3, 0].item(), x[9, 5].item()) == (199, 14, 0)


def test_writes_after_a_pending_one_make_no_copies(host_backend):
    def step(u):
        u[1:-1] += u[2:]
        u[0] = 1
        halfway = u * 2
        u[:, 0] = u[:, 1]
        u[:, -1] = u[:, -2]
        return halfway

    expected = np.arange(1 << 20, dtype="f4").reshape(1024, -1)
    x = gl.asarray(expected)
    halfway, expected_halfway = step(x), step(expected)
    assert peak_bytes(lambda: gl.realize(x)) < 1.5 * x.nbytes
    assert np.array_equal(x, expected) and np.array_equal(halfway, expected_halfway)


@pytest.mark.parametrize(
    "earlier",
    [
        lambda x: x * 1,
        lambda x: x.copy(),
        lambda x: x[0].copy(),
        lambda x: x[0, 0],
        lambda x: x[0] + 0,
        lambda x: gl.real(x[0]),
        lambda x: x.reshape(-1).copy(),
        lambda x: gl.sort(x),
        lambda x: gl.jit(lambda x: x.copy())(x),
        lambda x: gl.jit(lambda x: x[:300] + 0)(x),
        lambda x: gl.from_dlpack(np.asarray(x)),
        lambda x: (y := x[:300].copy(), gl.realize(y))[0],
    ],
)
def test_a_write_in_place_changes_no_earlier_result(host_backend, earlier):
    x = gl.asarray(np.ones((400, 400), "f4"))
    x[1, 1] = 1
    result = earlier(x)
    x[0, 0] = 7
    x[0] += 1
    assert np.all(result.numpy() == 1)
    result[...] = 3
    assert x[0, :2].tolist() == [8, 2]


def test_a_piece_is_a_tensor_like_any_other(host_backend):
    piece = gl.asarray([[1, 2], [3, 4]])[0] * 2
    view, before = piece[::-1], piece.copy()
    piece += 1
    assert (view.tolist(), before.tolist()) == ([5, 3], [2, 4])
    view[0] = 9
    piece *= 2
    assert (piece.tolist(), gl.jit(lambda: piece + 1)().tolist()) == ([6, 18], [7, 19])
    with pytest.raises(TypeError, match="int64 into float32"):
        piece /= 2


@pytest.mark.parametrize("summary", [np.max, np.mean, np.argmax, lambda x: x[0], lambda x: x @ x])
@pytest.mark.parametrize("limit", [None, 16 * MIB])
def test_collected_summaries_do_not_keep_every_state_alive(
    new_backend, monkeypatch, summary, limit
):
    monkeypatch.setattr(budgets, "MAX_PINNED_BYTES", 4 * MIB)
    backend = new_backend(memory_limit=limit)
    x, kept, most = backend.asarray(np.zeros(MIB // 4, "f4")), [], 0
    for _ in range(40):
        x = x + 1
        gl.realize(x)
        kept.append(summary(x))
        most = max(most, backend.stats().bytes_live)
    assert most < 12 * MIB
    assert [float(y) for y in kept] == [summary(np.full(x.shape, k)) for k in range(1, 41)]


@pytest.mark.parametrize("reduction", [gl.var, gl.nn.logsumexp, lambda d: (d - d.mean()).max()])
def test_a_table_of_distances_that_several_kernels_read_is_never_stored(monkeypatch, reduction):
    monkeypatch.setattr(plan, "_TOO_LARGE_TO_STORE", 1 << 20)
    points = np.arange(2000, dtype="f4") % 7
    a, found = gl.Backend("cpu").asarray(points), []
    assert peak_bytes(lambda: found.append(float(reduction(abs(a[:, None] - a))))) < 4 * MIB
    table = np.abs(np.float64(points[:, None]) - points)
    expected = {gl.var: table.var(), gl.nn.logsumexp: np.log(np.exp(table).sum())}
    assert found[0] == pytest.approx(expected.get(reduction, 6 - table.mean()), 1e-6)


@pytest.mark.parametrize("call", [np.array_equal, np.allclose, lambda a, b: np.median(a)])
def test_numpys_answers_leave_no_cycle_that_holds_the_copies(call):
    x = gl.Backend("cpu").asarray(np.ones(MIB, "f4"))
    assert peak_bytes(lambda: [bool(call(x, x)) for _ in range(20)]) < 40 * MIB


def test_freeing_many_textures_takes_linear_work(new_backend):
    backend = new_backend()
    pool, compared = backend._engine.device.pool, []
    tensors = [backend.asarray([1.0]) for _ in range(2000)]
    texture_type = type(next(iter(pool._all)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(texture_type, "__eq__", lambda a, b: compared.append(None) or a is b)
        del tensors
        held = [backend.asarray([1.0]) for _ in range(100)]
    assert len(compared) < 2000
    assert backend.stats().bytes_live == len(held) * next(iter(pool._all)).nbytes
    assert len(pool._all) <= 228


@pytest.mark.parametrize(
    "write",
    [
        lambda x, i: np.copyto(x, 1, where=np.arange(x.size) == i),
        lambda x, i: np.put(x, i, 1),
        lambda x, i: np.add.at(x, i, 1),
        lambda x, i: np.putmask(x, np.arange(x.size) == i, 1),
        lambda x, i: np.add(x, 1, out=x, where=np.arange(x.size) == i),
        lambda x, i: np.add(x, gl.arange(x.size, device=x.device) == i, out=x),
    ],
)
def test_threads_lose_no_write_through_numpys_functions(write, switch_often):
    x = gl.zeros(120, device=gl.Backend("cpu"))
    threads = [
        threading.Thread(target=lambda k=k: [write(x, i) for i in range(k, x.size, 4)])
        for k in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x.tolist() == [1] * x.size


@pytest.mark.parametrize("call", [np.sum, np.add.reduce, lambda x: x.sum(), np.linalg.norm])
def test_a_type_error_of_our_own_is_not_taken_for_a_fallback(monkeypatch, call):
    def broken(*arguments):
        raise TypeError("a bug")

    monkeypatch.setattr(reductions, "reduce", broken)
    with pytest.raises(TypeError, match="a bug"):
        call(gl.Backend("cpu").asarray([1.0, 2.0]))


def test_a_number_too_large_for_the_dtype_warns_of_nothing(any_backend):
    halves = gl.ones(2, dtype=gl.float16)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = [
            gl.where(halves > 1, halves, -1e9)[0],
            (halves * 1e9)[0],
            gl.full(1, 1e9, dtype=gl.float16)[0],
            gl.asarray([1e300])[0],
            (halves.__setitem__(0, 1e9), halves)[1][0],
        ]
        assert [float(x) for x in found] == [-np.inf, np.inf, np.inf, np.inf, np.inf]


def test_closing_a_generator_ends_its_own_block_and_no_other():
    outer, first, second = gl.default_backend(), gl.Backend("cpu"), gl.Backend("cpu")

    def inside():
        with first:
            yield

    for close in (
        lambda g: g.close(),
        lambda g: (t := threading.Thread(target=g.close), t.start(), t.join()),
    ):
        generator = inside()
        next(generator)
        with second:
            close(generator)
            assert gl.default_backend() is second
        assert gl.default_backend() is outer


def test_blocks_can_be_entered_in_every_way():
    outer, backend = gl.default_backend(), gl.Backend("cpu")

    @contextmanager
    def by_hand():
        backend.__enter__()
        yield
        backend.__exit__(None, None, None)

    for block in (backend, by_hand()):
        with ExitStack() as stack:
            stack.enter_context(block)
            with backend:
                pass
            assert gl.default_backend() is backend
        assert gl.default_backend() is outer


def test_an_interrupt_anywhere_leaves_the_default_backend():
    outer, backend, other = gl.default_backend(), gl.Backend("cpu"), gl.Backend("cpu")

    def work():
        with backend:
            np.sum(other.asarray([1.0]))

    for step in count():
        was_interrupted = interrupted(step, work)
        assert gl.default_backend() is outer
        if not was_interrupted:
            break
    assert step > 30
