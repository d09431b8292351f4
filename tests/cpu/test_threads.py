"""Kernels on several threads: the same bits, and safe around errors, forks and exits."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glbackend as gl
from glbackend import cpu
from glbackend.cpu import threads
from glbackend.graph.plan import plan
from tests.support.processes import linux_only, run_python

pytestmark = pytest.mark.usefixtures("on_numpy")

VALUES = np.random.default_rng(0).standard_normal((1500, 1400), np.float32)
WORK = [
    lambda x: gl.sin(x) / gl.floor(x),  # it divides by zero, of which no thread may warn
    lambda x: gl.sum(gl.sin(x)),
    lambda x: gl.sum(gl.exp(x), axis=0),
    lambda x: gl.argmax(gl.sin(x)),
    lambda x: gl.tanh(x) @ x[0],
    lambda x: x[:, 0] @ gl.tanh(x),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("work", WORK)
def test_the_number_of_threads_changes_no_bit(work, monkeypatch):
    x, results = gl.asarray(VALUES), []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "usable_cores", lambda cores=cores: cores)
        results.append(work(x).numpy().tobytes())
    assert results[0] == results[1]


def test_callers_can_share_a_runner():
    (step,) = plan([gl.sum(gl.exp(gl.asarray(VALUES)) * 2, axis=0)._node], for_shaders=False)
    run = cpu.prepare(step.kernel)
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda k: run([VALUES.ravel() + k % 2], ())[0], range(8)))
    expected = 2 * np.exp(VALUES, dtype=np.float64).sum(0)
    for k, result in enumerate(results):
        np.testing.assert_allclose(result, expected * np.e ** (k % 2), rtol=1e-6)


def test_every_task_is_done_once_by_threads_that_run_together():
    together, done = threading.Barrier(3, timeout=20), []

    def work(tasks):
        together.wait()
        done.extend(tasks)

    threads.share(work, 100, 3)
    assert sorted(done) == list(range(100))


@pytest.mark.parametrize("in_caller, error", [(True, KeyboardInterrupt), (False, MemoryError)])
def test_an_error_stops_the_work_and_reaches_the_caller(in_caller, error):
    together, caller, working = threading.Barrier(2, timeout=20), threading.get_ident(), []

    def work(tasks):
        together.wait()
        if (threading.get_ident() == caller) == in_caller:
            raise error
        for task in tasks:
            working.append(task)
            time.sleep(0.01)
            working.append(None)

    with pytest.raises(error):
        threads.share(work, 1000, 2)
    assert len(working) < 2000
    assert working[-1:] in ([], [None])  # no task is left half done


def test_a_users_function_is_never_called_concurrently(register):
    inside, most = [], []

    def doubled(x):
        inside.append(threading.get_ident())
        time.sleep(0.001)
        most.append(len(inside))
        callers.add(inside.pop())
        return 2 * x

    callers = set()
    double = register("double_it", "y = 2.0 * x0;", cpu=doubled)
    (step,) = plan([gl.sin(double(gl.asarray(VALUES)))._node], for_shaders=False)
    run = cpu.prepare(step.kernel)
    np.testing.assert_array_equal(run([VALUES.ravel()], ())[0], np.sin(2 * VALUES).ravel())
    assert callers == {threading.get_ident()}
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: run([VALUES.ravel()], ()), range(3)))
    assert max(most) == 1


@linux_only
def test_large_kernels_run_in_a_forked_child_and_at_exit():
    program = """
import atexit, os, threading
import numpy as np
import glbackend as gl
from glbackend.cpu import threads

threads.usable_cores = lambda: 2
x = gl.Backend("cpu").asarray(np.zeros(1 << 21, np.float32))

def report(where):
    print(where, gl.sum(gl.cos(x)).item(), threading.active_count(), flush=True)

atexit.register(report, "exit")
report("parent")
if not os.fork():
    report("child")
    os._exit(0)
os.wait()
"""
    finished = run_python("-W", "ignore", "-c", program)
    lines = [line.split() for line in finished.stdout.splitlines()]
    assert [line[:2] for line in lines] == [[x, "2097152.0"] for x in ("parent", "child", "exit")]
    assert (lines[1][2], finished.returncode, finished.stderr) == ("2", 0, "")
