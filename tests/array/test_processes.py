"""Child processes, and the interpreter's exit. Each case runs in a process of its own."""

from textwrap import dedent

import pytest

from tests.support.processes import linux_only, run_python

pytestmark = pytest.mark.slow

PRELUDE = """
import multiprocessing, os, signal, sys, threading, warnings
import numpy as np
import pytest
import glbackend as gl

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        work()
        sys.exit()  # an ordinary exit, which runs the driver's own handlers too
    assert os.waitpid(child, 0)[1] == 0

def refused(work):
    with pytest.raises(gl.ContextError, match="spawn"):
        work()

def falls_back(work):
    with pytest.warns(gl.FallbackWarning, match="spawn"):
        assert (work() + 1).tolist() == [2]
"""


@pytest.fixture
def passes(shared_backends, tmp_path):
    shared_backends("packed")  # skips if there is no driver

    def check(script):
        path = tmp_path / "script.py"
        path.write_text(PRELUDE + dedent(script))
        finished = run_python("-W", "ignore::DeprecationWarning", path, timeout=120)
        errors = [line for line in finished.stderr.splitlines() if "libEGL" not in line]
        assert (finished.returncode, errors) == (0, [])

    return check


def test_spawned_workers_run_shaders(passes):
    passes("""
        def double(value):
            backend = gl.Backend("gl")
            return (backend.asarray([value]) * 2).tolist(), backend.stats().launches

        if __name__ == "__main__":
            assert double(1) == ([2], 1)
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                assert pool.map(double, [3, 4]) == [([6], 1), ([8], 1)]
    """)


@linux_only
def test_a_forked_child_falls_back_or_raises(passes):
    passes("""
        strict, auto = gl.Backend("gl"), gl.Backend("auto")
        in_texture, on_host = strict.asarray([1]) + 1, auto.asarray([1])
        shader_only = gl.register_elementwise("twice", "y = 2.0 * x0;")(auto.asarray([1.0]))
        gl.realize(in_texture, shader_only)

        def child():
            refused(in_texture.numpy)
            refused((shader_only + 1).numpy)
            refused(lambda: strict.asarray([1]))
            refused(lambda: gl.Backend("gl"))
            falls_back(lambda: on_host)
            falls_back(lambda: gl.Backend("auto").asarray([1]))
            gl.realize(on_host)
            strict.stats()
            strict.close()

        in_child(child)
        assert (in_texture + 1).tolist() == [3]
    """)


@linux_only
def test_locks_and_a_context_held_at_the_fork_do_not_hang_the_child(passes):
    passes("""
        from glbackend.array import default_backend as backend_module

        auto = gl.Backend("auto")
        inside, done = threading.Event(), threading.Event()

        def hold():
            with auto._engine.lock, backend_module._default_lock:
                auto._engine.device.context.claim()
                inside.set()
                done.wait()

        def child():
            falls_back(lambda: auto.asarray([1]))
            os.environ.update(GLBACKEND_MODE="auto", GLBACKEND_STRICT="0")
            falls_back(lambda: gl.asarray([1]))

        threading.Thread(target=hold, daemon=True).start()
        inside.wait()
        in_child(child)
        done.set()
    """)


@linux_only
def test_a_fork_is_harmless_before_gl_is_used_but_not_after_the_programs_own_use(passes):
    passes("""
        from tests.support.renderer import open_context

        def shaders_run():
            assert (gl.Backend("gl").asarray([1]) + 1).tolist() == [2]

        gl.Backend("cpu")
        in_child(shaders_run)
        ctx = open_context()
        in_child(lambda: refused(shaders_run))
    """)


def test_exit_is_clean_with_tensors_alive_work_in_flight_and_a_thread_at_work(passes):
    passes("""
        import atexit

        atexit.register(lambda: print(kept.tolist()))
        backend = gl.Backend("gl")
        kept = backend.asarray([1]) + 1
        cycle = [kept]
        cycle.append(cycle)

        def forever(x):
            while True:
                (x + 1).numpy()

        threading.Thread(target=forever, args=[kept], daemon=True).start()
        busy = gl.Backend("gl").asarray(np.ones(1 << 18, "f4"))
        for _ in range(600):  # enough to be launched, and never waited for
            busy = busy * 0.5 + 1
    """)
