"""Other Python threads run while one waits for the driver."""

import sys
import threading
import time

import moderngl
import numpy as np
import pytest

import glbackend as gl
from glbackend.gpu import context, launches, watchdog
from tests.support.product_backends import skip_unless_driver_has

DATA = np.arange(1 << 18, dtype="f4")


def is_seen_inside(function, work):
    """Repeat `work` until another thread finds this one inside `function`.

    Python never switches threads by itself meanwhile, so that needs a call that releases the GIL.
    """
    ours, seen, done = threading.get_ident(), [], []

    def watch():
        while not done:
            seen.append(sys._current_frames()[ours].f_code)
            time.sleep(1e-4)

    usual, watcher = sys.getswitchinterval(), threading.Thread(target=watch)
    sys.setswitchinterval(1000)
    try:
        watcher.start()
        return any(work() or function.__code__ in seen for _ in range(1000))
    finally:
        done.append(True)
        sys.setswitchinterval(usual)
        watcher.join()


def read(x):
    assert (x + 1).numpy()[-1] == DATA.size


def outrun_the_watchdog(x):
    x.device._engine.device.watchdog.budget = 1 << 20
    x.device._engine.evaluate([(x + 1)._node])


@pytest.mark.parametrize("work", [lambda x: gl.realize(x + 1), read, outrun_the_watchdog])
def test_a_wait_releases_the_gil(new_backend, work):
    x = new_backend(launch="fragment").asarray(DATA)
    assert is_seen_inside(context.Context.finish, lambda: work(x))


def test_a_long_dispatch_in_software_releases_the_gil(new_backend, monkeypatch):
    skip_unless_driver_has("compute", new_backend())
    monkeypatch.setattr(context, "_SOFTWARE_RENDERERS", ("",))
    monkeypatch.setattr(launches, "STALLING_WORK", 0)
    x = new_backend(launch="compute").asarray(DATA)
    assert is_seen_inside(context.Context.dispatch_slowly, lambda: read(x))


def test_no_call_that_holds_the_gil_meets_long_work_in_software(new_backend, monkeypatch):
    monkeypatch.setattr(context, "_SOFTWARE_RENDERERS", ("",))
    monkeypatch.setattr(watchdog, "STALLING_WORK", DATA.size)
    backend, calls = new_backend(launch="fragment"), []
    step, x = gl.jit(lambda x: x + 1), backend.asarray(DATA)
    for owner, name in [
        (context.Context, "finish"),
        (context.Context, "draw"),
        (moderngl.Texture, "write"),
    ]:

        def noted(*arguments, name=name, real=getattr(owner, name)):  # noqa: B008
            calls.append(name)
            real(*arguments)

        monkeypatch.setattr(owner, name, noted)
    step(step(x))
    backend.asarray(DATA)
    assert calls == ["draw", "finish", "draw", "finish", "write"]
