"""Loops on each kind of launch, under limits, and when something fails."""

import gc
from functools import partial

import numpy as np
import pytest

import glbackend as gl
from glbackend.gpu import context, watchdog
from glbackend.runtime import plans
from tests.loops.test_forward import same

FIELD = np.arange(40 * 30, dtype=np.float32).reshape(40, 30) % 7
MIXER = np.roll(np.eye(30, dtype=np.float32), 1, axis=0)


def waves(xp, now, before, mixer, steps=9):
    def step(carry, _):
        now, before = carry
        following = (xp.roll(now, 1, axis=0) + now @ mixer - before + now.max(axis=0)) % 64
        return (following, now), following[3]

    if xp is gl:
        (now, _), rows = gl.scan(step, (now, before), length=steps)
        return now, rows
    carry, rows = (now, before), []
    for _ in range(steps):
        carry, row = step(carry, None)
        rows.append(row)
    return carry[0], np.array(rows)


def check_waves(backend):
    given = [backend.asarray(x) for x in (FIELD, FIELD[::-1], MIXER)]
    for ours, plain in zip(waves(gl, *given), waves(np, FIELD, FIELD[::-1], MIXER), strict=True):
        same(ours, plain)
    same(given[0], FIELD)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"launch": "fragment"}, {"launch": "compute"}, {"max_texture_size": 23}, {"fuse": False}],
    ids=str,
)
def test_launches_and_settings(new_backend, options):
    if options.get("launch") == "compute" and not new_backend()._engine.device.target.workgroups:
        pytest.skip("the driver has no compute shaders")
    check_waves(new_backend(**options))


def test_under_a_profile_each_kernel_is_timed(packed_backend):
    with packed_backend.profile() as profile:
        check_waves(packed_backend)
    assert "put" in str(profile)


def test_steps_that_outlast_the_watchdogs_budget(new_backend, monkeypatch):
    backend, waits = new_backend(), []
    backend._engine.device.watchdog.budget = 1000
    monkeypatch.setattr(watchdog.Watchdog, "_wait", lambda self: waits.append(self.finish()))
    check_waves(backend)
    assert len(waits) > 9
    backend._engine.device.watchdog.budget = 1 << 20
    waits.clear()
    same(gl.fori_loop(0, 100, lambda i, x: x + 1, backend.asarray(FIELD)), FIELD + 100)
    assert 2 < len(waits) < 50


def test_memory_does_not_grow_with_the_steps_and_is_freed_at_once(new_backend):
    size = 1 << 14
    backend = new_backend(memory_limit=4 * 4 * size)
    x, scale = backend.asarray(np.ones(size, np.float32)), backend.asarray(np.float32([1]))

    def body(scale, i, carry):
        return carry[0] * scale + i * carry[1], carry[1] * 1, carry[2] + scale[0]

    gc.disable()
    try:
        y = gl.fori_loop(0, 300, partial(body, scale), (x, 1, 0))[0]
        same(y, np.full(size, 1 + sum(range(300)), np.float32))
        del x, y, scale
        assert backend.stats().bytes_live == 0
    finally:
        gc.enable()
    with pytest.raises(gl.OutOfMemoryError):
        gl.scan(lambda c, _: (c + 1, c), backend.asarray(np.ones(size, np.float32)), length=9)


def test_mode_auto_goes_on_with_numpy_when_a_stack_does_not_fit(new_backend, auto_prefers_shaders):
    backend = new_backend(mode="auto", strict=False, memory_limit=1 << 16)
    with pytest.warns(gl.FallbackWarning):
        _, ys = gl.scan(lambda c, _: (c + 1, c), backend.asarray(FIELD), length=50)
    same(ys, FIELD + np.arange(50, dtype=np.float32)[:, None, None])


def test_doubles_on_a_driver_without_them(new_backend, no_doubles):
    backend = new_backend(strict=False)
    with pytest.warns(gl.FallbackWarning):
        xs = backend.asarray(FIELD.astype(np.float64) + 2**30)
        (total, low), ys = gl.scan(
            lambda c, x: ((c[0] + x, c[1] + 1), c[0]), (xs[0], backend.asarray(FIELD[0])), xs
        )
        sums = (FIELD + 2.0**30 * np.ones(1)).cumsum(0) + (FIELD[0] + 2.0**30 * np.ones(1))
        same(total, sums[-1])
        same(ys[1:], sums[:-1])
        same(low, FIELD[0] + 40)


def test_an_interrupt_loses_nothing(new_backend, monkeypatch):
    backend = new_backend()
    x = backend.asarray(FIELD)

    def body(i, x):
        x += 1
        return x

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(context.Context, "flush_if_due", interrupt)
        gl.fori_loop(0, 5, body, x)
    same(gl.fori_loop(0, 5, body, x), FIELD + 5)


def test_an_equal_loop_is_not_planned_again(packed_backend, monkeypatch):
    def loop(x, addend):
        return gl.fori_loop(0, 3, lambda i, x: x * 2 + addend, x)

    x, planned, plan = gl.asarray(FIELD), [], plans.plan
    loop(x, 1.0)
    monkeypatch.setattr(plans, "plan", lambda *given: planned.append(1) or plan(*given))
    same(loop(gl.asarray(FIELD + 1), 1.0), 8 * FIELD + 15)
    assert not planned
    same(loop(x, 2.0), 8 * FIELD + 14)


def test_what_nothing_reads_is_not_computed(packed_backend):
    def last(x):
        return gl.scan(lambda c, _: ((c[0] + 1, c[1] @ c[1].T @ c[0]), c[1]), (x, x), length=20)[0][
            0
        ]

    jitted, x = gl.jit(last), gl.asarray(FIELD)
    before = packed_backend.stats().launches
    same(jitted(x), FIELD + 20)
    assert packed_backend.stats().launches - before == 20
