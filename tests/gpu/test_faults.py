"""Faults and interrupts at each step of a run give the right answer or an exception."""

import gc
import sys
import warnings
from itertools import count

import moderngl
import numpy as np
import pytest

import glbackend as gl
from glbackend.gpu import context, programs, window_systems
from tests.support.renderer import call, whole_state

DATA = np.arange(35, dtype="f4").reshape(5, 7)
STEPS = [
    (moderngl.Texture, "write"),
    (moderngl.Texture, "use"),
    (moderngl.Texture, "bind_to_image"),
    (programs.Compiled, "use"),
    (moderngl.Framebuffer, "use"),
    (moderngl.Framebuffer, "read_into"),
    (context.Context, "draw"),
    (context.Context, "dispatch"),
    (context.Context, "finish"),
]


class Driver:
    """Makes one chosen GL call do nothing but set an error, as real ones do."""

    def __init__(self, monkeypatch):
        self.countdown, self.error, self.pending, self.dead = -1, None, [], False
        for owner, name in STEPS:
            monkeypatch.setattr(owner, name, self._faulty(getattr(owner, name)))
        make_uniform = programs.CachedUniform
        monkeypatch.setattr(
            programs, "CachedUniform", lambda write, size: make_uniform(self._faulty(write), size)
        )
        read_error = property(lambda ctx: self.pending.pop() if self.pending else ctx.mglo.error)
        monkeypatch.setattr(moderngl.Context, "error", read_error)

    def fail(self, step, error):
        """With no `error`, this call and all later ones silently do nothing."""
        self.countdown, self.error = step, error

    def mend(self):
        """Whether the chosen call was reached."""
        reached, self.countdown, self.dead = self.countdown < 0, -1, False
        return reached

    def _faulty(self, real):
        def method(*arguments, **options):
            self.countdown -= 1
            if self.countdown == -1:
                self.dead = self.error is None
                self.pending += [self.error] if self.error else []
            elif not self.dead:
                real(*arguments, **options)

        return method


@pytest.fixture
def driver(monkeypatch):
    return Driver(monkeypatch)


def run(backend, k, tensors):
    """An upload, two kernels, a wait and a download. `k` makes anything stale wrong."""
    x = backend.asarray(DATA + k)
    tensors.append((x, DATA + k))
    y = x * k
    z = y.T + y.T[::-1]
    scaled = (DATA + k) * k
    tensors += [(y, scaled), (z, scaled.T + scaled.T[::-1])]
    gl.realize(y, z)
    assert z.tolist() == tensors[-1][1].tolist()


def assert_right(tensors):
    for tensor, expected in tensors:
        assert tensor.tolist() == expected.tolist()


def test_a_gl_error_at_any_step_raises_and_loses_nothing(new_backend, driver):
    backend = new_backend()
    for step in count():
        tensors, raised = [], False
        driver.fail(step, "GL_INVALID_OPERATION")
        try:
            run(backend, step + 2, tensors)
        except gl.ContextError as error:
            raised = "GL_INVALID_OPERATION" in str(error)
        if not driver.mend():
            break
        assert raised
        assert_right(tensors)
    assert step > 10


def test_a_passing_lack_of_memory_at_any_step_is_retried(new_backend, driver):
    backend = new_backend()
    for step in count():
        tensors = []
        driver.fail(step, "GL_OUT_OF_MEMORY")
        run(backend, step + 2, tensors)
        if not driver.mend():
            break
        assert_right(tensors)
    assert step > 10


@pytest.mark.parametrize("error", ["GL_CONTEXT_LOST", None])
def test_a_context_lost_at_any_step_is_never_taken_for_data(new_backend, driver, error):
    backend = new_backend()
    for step in count():
        earlier, raised = backend.asarray([1.0]), False
        driver.fail(step, error)
        try:
            run(backend, step + 2, [])
        except gl.ContextError as caught:
            raised = "lost" in str(caught)
        if not driver.mend():
            break
        assert raised
        run(backend, 1, [])  # in a new context, where the old texture's name means another
        for attempt in (earlier.numpy, (earlier + 1).numpy):
            with pytest.raises(gl.ContextError, match="lost"):
                attempt()
    assert step > 10


def test_a_loss_noticed_between_launches_spares_only_what_the_host_holds(
    new_backend, auto_prefers_shaders
):
    backend = new_backend(mode="auto", strict=False)
    on_host = backend.asarray([1.0])
    in_texture = on_host + 1
    gl.realize(in_texture)
    backend._engine.device.context.lose()
    with pytest.raises(gl.ContextError, match="lost"):
        (in_texture + 1).numpy()
    assert (on_host + 5).tolist() == [6]


def test_data_that_ends_like_an_unwritten_download_is_still_data(gl_backend):
    for size in (1, 4, 16, 64):
        for byte in (0xA5, 0):
            assert gl.asarray(np.full(size, byte, "u1")).tolist() == [byte] * size


@pytest.mark.parametrize("error", ["GL_INVALID_OPERATION", "GL_CONTEXT_LOST"])
def test_auto_falls_back_while_the_inputs_can_be_read(
    new_backend, driver, auto_prefers_shaders, error
):
    for step in count():
        backend = new_backend(mode="auto", strict=False)
        x = backend.asarray(DATA)
        y = x * 2
        driver.fail(step, error)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            backend._engine.evaluate([y._node])
        if not driver.mend():
            break
        assert [warning.category for warning in caught] == [gl.FallbackWarning]
        assert_right([(y, DATA * 2), (x + y, DATA * 3)])
        assert backend.stats().cpu_kernels == 1
        backend.close()
    assert step > 5


def test_a_stale_error_hides_none_of_ours(ctx, new_backend, driver):
    y = new_backend(context=ctx).asarray([1.0]) + 1
    driver.pending.append("GL_INVALID_ENUM")
    driver.fail(0, "GL_INVALID_VALUE")
    with pytest.raises(gl.ContextError, match="GL_INVALID_VALUE"):
        y.numpy()
    assert y.tolist() == [2]


def test_a_rejected_shader_raises_or_falls_back(new_backend, monkeypatch, auto_prefers_shaders):
    y = new_backend().asarray([1.0]) + 1
    fallen = new_backend(mode="auto", strict=False).asarray([1.0]) + 1
    refused = new_backend(mode="auto").asarray([1.0]) + 1
    with monkeypatch.context() as patch:
        patch.setattr(programs, "shader", lambda body, shell: f"{shell.value}\nnonsense")
        with pytest.raises(gl.ShaderError, match=r"2 \| nonsense"):
            y.numpy()
        with pytest.warns(gl.FallbackWarning, match="add"):
            assert fallen.tolist() == [2]
        with pytest.raises(gl.FallbackError, match="strict"):
            refused.numpy()
    assert y.tolist() == refused.tolist() == [2]


def interrupted(step, work, *arguments):
    """Run `work`, with Ctrl-C at the `step`th place where Python would notice one."""
    places = count()

    def interrupt(frame, event, argument):
        in_generator = frame.f_code.co_flags & 0x20  # it may only be being closed
        if event in ("call", "c_return") and not in_generator and next(places) == step:
            raise KeyboardInterrupt

    gc.disable()  # or a finalizer of some earlier test's object could swallow it
    try:
        sys.setprofile(interrupt)
        work(*arguments)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
        gc.enable()
    return False


def test_an_interrupt_at_any_step_leaves_every_tensor_right(ctx, new_backend):
    backend, theirs = new_backend(), window_systems.current()
    run(backend, 1, [])
    for step in count():
        tensors = []
        if not interrupted(step, run, backend, step % 50 + 2, tensors):
            break
        assert window_systems.current() == theirs
        assert_right(tensors)
    assert step > 300
    del tensors
    stats = backend.stats()
    assert stats.bytes_live == 0
    assert stats.bytes_pooled < 10 * DATA.nbytes * 2


def test_an_interrupt_leaves_the_callers_state_as_it_was(ctx, new_backend):
    backend = new_backend(context=ctx)
    x, kept = backend.asarray(DATA), ctx.texture((1, 1), 4)
    kept.use(0)
    ctx.enable(moderngl.BLEND | moderngl.RASTERIZER_DISCARD)
    call(ctx, "glActiveTexture", 0x84C0 + 3)
    before = whole_state(ctx)
    for step in count(0, 7):
        y = x + step
        if not interrupted(step, y.numpy):
            break
        assert call(ctx, "glIsEnabled", 0x8C89)
        assert y.tolist() == (DATA + step).tolist()
    assert step > 300
    assert whole_state(ctx) == before
