"""Threads that share a backend, and backends that come and go."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np
import pytest

import glbackend as gl
from tests.support.processes import linux_only, run_python

THREADS = 8


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def in_threads(work):
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(work, range(THREADS)))


@pytest.mark.parametrize("mode", ["gl", "auto"])
def test_tensors_are_made_in_one_thread_and_used_and_dropped_in_another(new_backend, mode):
    backend, base = new_backend(mode=mode), np.arange(300)
    shared = [backend.asarray(base, dtype=gl.int32) * 2]  # pending, so that all race to compute it
    passed_on = SimpleQueue()

    def work(number):
        for step in range(40):
            k, size = number * 100 + step, 1 + (number * 37 + step * 11) % 300
            made = shared[0][:size] + backend.asarray([k] * size)
            if step % 2:
                gl.realize(made)
            passed_on.put((made, base[:size] * 2 + k))
            taken, expected = passed_on.get()
            assert (taken * 3).tolist() == (expected * 3).tolist()
            backend.stats()

    in_threads(work)
    shared.clear()
    gc.collect()
    assert backend.stats().bytes_live == 0


def test_no_write_is_lost(new_backend):
    backend = new_backend()
    total, rows = gl.zeros(5, device=backend), gl.zeros((THREADS, 3), device=backend)

    def work(number):
        for step in range(20):
            total.__iadd__(1)
            rows[number] = step + number
            assert rows[number].tolist() == [step + number] * 3

    in_threads(work)
    assert total.tolist() == [THREADS * 20] * 5
    assert rows[:, 0].tolist() == [19 + number for number in range(THREADS)]


def test_each_thread_opens_uses_and_drops_its_own_backends(new_backend):
    def work(number):
        for step in range(3):
            x = gl.Backend("gl").asarray([number, step])
            assert (x + 1).tolist() == [number + 1, step + 1]

    in_threads(work)


def test_closing_under_other_threads_gives_the_answer_or_an_error(new_backend):
    backend = new_backend()
    x, refused = backend.asarray([1, 2]), []

    def work(number):
        for step in range(10_000):
            if (number, step) == (THREADS - 1, 5):
                backend.close()
            try:
                assert (x + step).tolist() == [1 + step, 2 + step]
            except gl.ContextError as error:
                return refused.append("closed" in str(error))

    in_threads(work)
    assert refused == [True] * THREADS


def held_by_process():
    """Resident bytes, threads and open files."""
    with open("/proc/self/statm") as statm:
        resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return resident, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))


def open_many(count, warm_up=20):
    """Every other backend is closed, with a tensor left alive; the rest are just dropped."""
    data, survivors = np.ones(1 << 18, "f4"), []
    for number in range(-warm_up, count):
        if number == 0:
            before = held_by_process()
        x = gl.Backend("gl").asarray(data)
        assert x.numpy()[-1] == 1
        if number % 2:
            x.device.close()
            survivors.append(x)
    after = held_by_process()
    assert after[1:] == before[1:]
    return (after[0] - before[0]) / count


@linux_only
def test_backends_closed_or_dropped_leak_no_thread_or_file(new_backend):
    finished = run_python("-c", "from tests.array.test_threads import *; open_many(6, 4)")
    assert finished.returncode == 0, finished.stderr


@linux_only
@pytest.mark.llvmpipe  # whose textures and contexts are in the process's resident memory
@pytest.mark.slow
def test_300_backends_closed_or_dropped_leak_nothing(new_backend):
    finished = run_python("-c", "from tests.array.test_threads import *; print(open_many(300))")
    assert finished.returncode == 0, finished.stderr
    assert float(finished.stdout) < 100_000  # a context is megabytes, and so is the texture
