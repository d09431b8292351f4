"""What NVIDIA's driver, Windows and macOS do with contexts, acted out on Mesa."""

import gc
import threading
from types import SimpleNamespace

import glcontext
import moderngl
import numpy as np
import pytest

import glbackend as gl
from glbackend.gpu import caller_state, context, egl, functions, opening, window_systems
from tests.support.processes import linux_only, run_python
from tests.support.renderer import call, cause_error, open_context, whole_state

pytestmark = linux_only


def unbind():
    window_systems.switch(window_systems.current(), None)


@pytest.mark.parametrize("highest", [330, 410, 430])
def test_a_driver_that_gives_exactly_the_version_asked_for(new_backend, monkeypatch, highest):
    if new_backend()._engine.device.context.gl.version_code < highest:
        pytest.skip(f"needs OpenGL {highest / 100}")
    create, wrap = egl.Display.create, moderngl.create_context

    def create_exactly(display, version):
        if version > highest:
            raise gl.ContextError("eglCreateContext failed")
        native = create(display, version)
        native.version = version
        return native

    def wrap_exactly(*arguments, **options):
        wrapped = wrap(*arguments, **options)
        wrapped.version_code = options["context"].version
        return wrapped

    monkeypatch.setattr(egl.Display, "create", create_exactly)
    monkeypatch.setattr(moderngl, "create_context", wrap_exactly)
    backend = new_backend(launch="compute" if highest >= 430 else "auto")
    assert backend._engine.device.context.gl.version_code == highest
    assert (backend.asarray([1.0]) + 1).tolist() == [2]


@pytest.fixture
def release_unbinds(monkeypatch):
    """As on Windows and macOS, releasing any context unbinds the current one."""
    release = moderngl.Context.release
    monkeypatch.setattr(moderngl.Context, "release", lambda ctx: (unbind(), release(ctx)))


@pytest.mark.parametrize("closed", [True, False])
def test_ending_a_backend_leaves_the_renderer_current(ctx, release_unbinds, closed):
    theirs = window_systems.current()
    backend = gl.Backend("gl")
    if closed:
        backend.close()
    del backend
    gc.collect()
    assert window_systems.current() == theirs


def before_next_launch(monkeypatch, action):
    pending = [action]
    for owner, name in ((context.Context, "draw"), (context.Context, "dispatch")):

        def launch(*arguments, real=getattr(owner, name)):  # noqa: B008
            while pending:
                pending.pop()()
            real(*arguments)

        monkeypatch.setattr(owner, name, launch)


def test_a_backend_collected_during_anothers_launch(new_backend, release_unbinds, monkeypatch):
    x = new_backend().asarray([1.0, 2.0])
    assert (x * 100).tolist() == [100, 200]  # and its texture is the next to be reused
    doomed = [gl.Backend("gl")]
    before_next_launch(monkeypatch, lambda: (doomed.clear(), gc.collect()))
    assert (x * 2).tolist() == [2, 4]
    assert not doomed


def test_the_callers_context_released_during_a_launch(new_backend, release_unbinds, monkeypatch):
    x = new_backend().asarray([1.0, 2.0])
    assert (x * 100).tolist() == [100, 200]
    before_next_launch(monkeypatch, open_context().release)  # as gc_mode="auto" does
    y = x * 2
    with pytest.raises(gl.ContextError, match="unbound"):
        gl.realize(y)
    assert y.tolist() == [2, 4]


@pytest.fixture
def windows(shared_backends, monkeypatch):
    """glcontext's WGL backend. It gives the contexts that it has made."""
    shared_backends("packed")
    made = []

    class Wgl:
        def __init__(self, mode, glversion):
            self.native = egl.Display(0).create(glversion)
            self.load_opengl_function = self.native.load_opengl_function
            self.__enter__ = self.native.__enter__
            self.native.__enter__()
            self.thread, self.released_on = threading.current_thread(), None
            made.append(self)

        def release(self):
            unbind()
            self.native.release()
            self.released_on = threading.current_thread()

    bind = window_systems.ContextBinding.bind

    def bind_if_its_window_exists(binding):
        ours = [wgl for wgl in made if wgl.native._handle == binding.handles[-1]]
        return all(wgl.thread.is_alive() for wgl in ours[-1:]) and bind(binding)

    monkeypatch.setattr(opening, "_PLATFORM", "win32")
    monkeypatch.setattr(glcontext, "default_backend", lambda: Wgl)
    monkeypatch.setattr(window_systems.ContextBinding, "bind", bind_if_its_window_exists)
    return made


def test_on_windows_a_backend_outlives_the_thread_that_made_it(windows):
    tensors = []
    maker = threading.Thread(target=lambda: tensors.append(gl.Backend("gl").asarray([1.0])))
    maker.start()
    maker.join()
    assert (tensors[0] + 1).tolist() == [2]
    tensors[0].device.close()
    (wgl,) = windows
    wgl.thread.join(10)
    assert not wgl.thread.is_alive()
    assert wgl.released_on is wgl.thread  # no other can destroy its window


def test_our_contexts_ask_to_hear_of_resets(new_backend):
    ours = new_backend()._engine.device.context
    if "GL_ARB_robustness" not in ours.gl.extensions or "softpipe" in ours.renderer:
        pytest.skip("the driver does not report resets")
    ours.claim()
    try:
        assert functions.Functions(ours.gl).ints(0x8256) == (0x8252,)  # LOSE_CONTEXT_ON_RESET
        assert ours._reset_status() == 0
    finally:
        ours.hand_back()


@pytest.mark.parametrize("finish", [gl.realize, gl.Tensor.numpy])
def test_a_reset_that_sets_no_error_is_noticed_and_survived(new_backend, monkeypatch, finish):
    status = SimpleNamespace(pending=[])
    query = lambda: status.pending.pop() if status.pending else 0  # noqa: E731
    monkeypatch.setattr(context, "_reset_status_query", lambda ctx: query)
    backend = new_backend()
    y = backend.asarray([1.0]) + 1
    status.pending.append(0x8253)  # GUILTY_CONTEXT_RESET
    with pytest.raises(gl.ContextError, match="lost"):
        finish(y)
    assert (backend.asarray([2.0]) + 1).tolist() == [3]


@pytest.mark.llvmpipe
@pytest.mark.parametrize("version", ["2.1", "3.1"])
def test_an_old_driver_is_named_and_not_told_to_install_mesa(new_backend, version):
    renderer = new_backend().renderer
    program = "import glbackend; glbackend.Backend('gl')"
    error = run_python("-c", program, MESA_GL_VERSION_OVERRIDE=version).stderr.splitlines()[-1]
    assert f"{renderer} has OpenGL {version}, and 3.3 is needed" in error
    assert "apt-get" not in error


def test_a_missing_device_is_not_blamed_on_a_missing_driver(new_backend):
    with pytest.raises(gl.ContextError, match=r"device index 99, but found \d+ devices$"):
        gl.Backend("gl", device_index=99)


def test_a_state_query_that_fails_is_reported_as_that(ctx, new_backend, monkeypatch):
    y = new_backend(context=ctx).asarray(np.ones(2, "f4")) + 1
    call(ctx, "glActiveTexture", 0x84C0 + 3)
    before = whole_state(ctx)
    with monkeypatch.context() as patch:
        patch.setattr(
            caller_state.CallerState, "_texture_at", lambda *_: (cause_error(ctx), (0, 0))[1]
        )
        with pytest.raises(gl.ContextError, match="GL_INVALID_ENUM while we read the state"):
            y.numpy()
    assert whole_state(ctx) == before
    assert y.tolist() == [2, 2]


@pytest.mark.parametrize("refused", [(), (0x2097,), (0x31BD,), (0x2097, 0x31BD)])
def test_unbinding_does_not_flush_where_the_driver_allows(new_backend, monkeypatch, refused):
    if "GL_KHR_context_flush_control" not in new_backend()._engine.device.context.gl.extensions:
        pytest.skip("the driver has no flush control")
    real = egl._call

    def refusing(name, *arguments):
        is_refused = name == "CreateContext" and set(refused) & set(arguments[-1])
        return 0 if is_refused else real(name, *arguments)

    monkeypatch.setattr(egl, "_call", refusing)
    backend = new_backend()
    assert (backend.asarray([1.0]) + 1).tolist() == [2]
    ours = backend._engine.device.context
    ours.claim()
    try:
        (behaviour,) = functions.Functions(ours.gl).ints(0x82FB)
    finally:
        ours.hand_back()
    assert behaviour == (0x82FC if 0x2097 in refused else 0)  # FLUSH, or NONE
