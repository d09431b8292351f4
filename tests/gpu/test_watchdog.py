"""How much work a driver is given between waits, on a clock that only an imagined GPU moves."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.gpu import context, device, watchdog

SIDE = 64
PRODUCT = SIDE**3  # multiply-adds, and so at least as many instructions


class Queue:
    """The launches of a GPU that needs `seconds` for each, counted from wait to wait."""

    def __init__(self, monkeypatch, seconds):
        self.stretches, self.now = [0], 0.0
        for owner, name in ((context.Context, "draw"), (context.Context, "dispatch")):
            monkeypatch.setattr(owner, name, self._counted(getattr(owner, name)))

        def finish(ctx):
            self.now += self.stretches[-1] * seconds
            self.stretches.append(0)

        monkeypatch.setattr(context.Context, "finish", finish)
        monkeypatch.setattr(watchdog, "perf_counter", lambda: self.now)

    def _counted(self, real):
        def launch(*arguments):
            self.stretches[-1] += 1
            real(*arguments)

        return launch


@pytest.fixture
def chain(new_backend, monkeypatch):
    """Runs products one after another, with a budget that fits only a few. Gives the stretches."""

    def run(products, seconds_a_launch, style, budget=16 * PRODUCT):
        for name in ("GPU", "LLVMPIPE"):
            profile = getattr(device, name)._replace(work_between_waits=budget)
            monkeypatch.setattr(device, name, profile)
        backend = new_backend()
        swap = backend.asarray(np.eye(SIDE, dtype="f4")[::-1])
        start = np.arange(SIDE * SIDE, dtype="f4").reshape(SIDE, SIDE)

        def multiply(x, times):
            for _ in range(times):
                x = x @ swap
            return x

        queue, x, step = (
            Queue(monkeypatch, seconds_a_launch),
            backend.asarray(start),
            gl.jit(multiply),
        )
        if style == "many calls":
            for _ in range(products):
                x = step(x, 1)
        else:
            x = (step if style == "one call" else multiply)(x, products)
        stretches = queue.stretches.copy()  # the read waits too
        assert x.tolist() == start[:, :: (-1) ** products].tolist()
        return stretches

    return run


@pytest.mark.parametrize("style", ["eager", "one call", "many calls"])
def test_the_budget_is_counted_across_passes_and_calls(chain, style):
    stretches = chain(96, 0.05, style)
    assert max(stretches) <= sum(stretches) * 17 / 96


def test_a_fast_gpu_waits_less_and_less(chain):
    stretches = chain(400, 1e-5, "many calls")
    assert len(stretches) <= 10
    assert max(stretches) >= 16 * stretches[0]


def test_a_gpu_that_is_slower_than_its_profile_waits_more(chain):
    stretches = chain(96, 1.0, "many calls", budget=128 * PRODUCT)
    assert stretches[-2] <= stretches[0] / 2


def test_a_little_work_never_waits(chain):
    assert len(chain(1, 0.05, "eager")) == 1
