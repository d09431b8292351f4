"""What a repeated call no longer does, and what it must still notice."""

from itertools import count

import moderngl
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
from glbackend import glsl
from glbackend.gpu import programs
from glbackend.gpu.caller_state import CallerState
from glbackend.runtime import plans
from tests.gpu.test_faults import Driver, interrupted
from tests.support.renderer import whole_state

W = np.eye(24, dtype="f4")[np.random.default_rng(0).permutation(24)]
X = np.arange(24 * 24, dtype="f4").reshape(24, 24) % 17


def layers(x, w, k, depth=6):
    for _ in range(depth):
        x = (x @ w + k).T
    return x


def calls_of(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)

    def counting(*arguments, **options):
        calls.append(None)
        return (real.fget if isinstance(real, property) else real)(*arguments, **options)

    monkeypatch.setattr(owner, name, property(counting) if isinstance(real, property) else counting)
    return calls


@pytest.mark.parametrize("wrap", [lambda function: function, gl.jit], ids=["eager", "jitted"])
def test_a_repeated_structure_is_not_planned_lowered_or_allocated_again(
    new_backend, monkeypatch, wrap
):
    backend, function = new_backend(launch="fragment"), wrap(layers)
    x, w = backend.asarray(X), backend.asarray(W)
    for k in (1.0, 2.0, 3.0):
        gl.realize(function(x, w, k))
    places = [(plans, "plan"), (glsl, "lower"), (moderngl.Context, "texture")]
    calls = [
        calls_of(monkeypatch, *place) for place in (*places, (moderngl.Context, "framebuffer"))
    ]
    assert_array_equal(function(x, w, 5.0), layers(X, W, 5))
    assert calls == [[]] * 4
    gl.realize(function(x[:5, :5], w[:5, :5], 5.0))
    assert all(calls)


def test_errors_are_read_once_a_replay_and_not_once_a_launch(new_backend, monkeypatch):
    backend, jitted = new_backend(), gl.jit(layers)
    x, w = backend.asarray(X), backend.asarray(W)
    reads, counts = calls_of(monkeypatch, moderngl.Context, "error"), []
    for depth in (2, 2, 2, 30, 30, 30):
        reads.clear()
        jitted(x, w, 1.0, depth)
        counts.append(len(reads))
    assert counts[2] == counts[5] <= 4


@pytest.mark.parametrize("error", ["GL_INVALID_OPERATION", "GL_OUT_OF_MEMORY"])
@pytest.mark.slow
def test_a_gl_error_anywhere_in_a_replay_raises_or_is_retried(new_backend, monkeypatch, error):
    backend, driver = new_backend(), Driver(monkeypatch)
    w, state, kept = backend.asarray(W), backend.asarray(X), []

    @gl.jit
    def function(x, k):
        x[...] = layers(x, w * 1, k, 2)

    expected = X
    for step in count():
        kept.append((state.copy(), expected))
        driver.fail(step, error)
        try:
            function(state, float(step))
            expected, raised = layers(expected, W, step, 2), False
        except gl.ContextError:
            raised = True
        if not driver.mend():
            break
        assert raised == (error != "GL_OUT_OF_MEMORY")
        for tensor, values in [(state, expected), (w, W), *kept[-2:]]:
            assert_array_equal(tensor, values)
    assert step > 8


def test_an_interrupt_anywhere_in_a_replay_leaves_the_old_or_the_new_value(any_backend):
    jitted = gl.jit(lambda x, k: x.__setitem__(slice(1, None), x[:-1] * 0 + k))
    x = gl.zeros(9)
    jitted(x, 0.0)
    for step in count():
        before = x.numpy()
        if not interrupted(step, jitted, x, step + 1.0):
            break
        assert x.tolist() in (before.tolist(), [0] + [step + 1] * 8)
    assert step > 50


def test_a_callers_state_is_saved_once_a_call(ctx, new_backend, monkeypatch):
    backend, jitted = new_backend(context=ctx), gl.jit(layers)
    x, w = backend.asarray(X), backend.asarray(W)
    ctx.enable(moderngl.BLEND | moderngl.RASTERIZER_DISCARD)
    before, saves = whole_state(ctx), calls_of(monkeypatch, CallerState, "save")
    for k in (1.0, 2.0):
        saves.clear()
        result = jitted(x + 1, w, k)
        assert len(saves) == 1
        assert_array_equal(result, layers(X + 1, W, k))
    assert whole_state(ctx) == before


def test_a_replay_outlives_its_programs_and_its_context(
    new_backend, monkeypatch, auto_prefers_shaders
):
    monkeypatch.setattr(programs, "MAX_PROGRAMS", 1)
    backend = new_backend(mode="auto", strict=False)
    w = backend.asarray(W)
    jitted = gl.jit(lambda x: gl.exp(x.sum(0) / 500) @ (w + w))
    expected = np.exp(X.sum(0, np.float64) / 500) @ (2 * W)
    for _ in range(2):
        assert_allclose(jitted(backend.asarray(X)), expected, 1e-6)
        gl.realize(gl.sin(backend.asarray(X)))
    backend._engine.device.context.lose()
    with pytest.warns(gl.FallbackWarning, match="lost"):
        assert_allclose(jitted(backend.asarray(X)), expected, 1e-6)
    before = backend.stats().cpu_kernels
    assert_allclose(jitted(backend.asarray(X)), expected, 1e-6)
    assert backend.stats().cpu_kernels == before


def test_a_replay_falls_back_in_mode_auto(new_backend, auto_prefers_shaders):
    backend = new_backend(mode="auto", strict=False, memory_limit=X.nbytes)
    with pytest.warns(gl.FallbackWarning, match="jitted"):
        assert_array_equal(
            gl.jit(layers)(backend.asarray(X), backend.asarray(W), 1.0), layers(X, W, 1)
        )


def test_captured_narrow_weights_stay_narrow(new_backend):
    backend, narrow = new_backend(), np.arange(1 << 18).reshape(512, 512).astype("i1")
    weights = backend.asarray(narrow).astype(gl.float32) * 0.5
    jitted, x = gl.jit(lambda x: (x + weights).sum(0)), backend.asarray(np.ones(512, "f4"))
    assert_array_equal(jitted(x), (1 + narrow * 0.5).sum(0))
    assert backend.stats().bytes_live < 2 * narrow.nbytes
    weights += 1
    assert_array_equal(jitted(x), (2 + narrow * 0.5).sum(0))
