"""A GL context, which is current only while we use it."""

import ctypes
from collections.abc import Callable
from typing import Any

import moderngl

from glbackend.core.errors import ContextError, OutOfMemoryError
from glbackend.gpu import window_systems
from glbackend.gpu.barriers import Barriers
from glbackend.gpu.caller_state import CallerState
from glbackend.gpu.functions import Functions
from glbackend.gpu.window_systems import ContextBinding

NO_ERROR = "GL_NO_ERROR"
CLOSED = "the backend is closed, and its textures went with it"
LOST = "the GL context was lost, and its textures went with it"
RELEASED = "the context given to the backend has been released, and its textures went with it"

_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render", "gdi ")
_NOT_CURRENT = (
    "the GL context cannot be made current: it is lost, released, or current in another thread"
)
_TRIANGLES = 4
_ERROR_FLAGS = 8  # a driver may hold one of each kind of error
_RESET_NOTIFICATION_STRATEGY, _LOSE_CONTEXT_ON_RESET = 0x8256, 0x8252


class Context:
    """A moderngl context. GL calls go between `claim` and `hand_back`, under the engine's lock.

    GL objects act on whichever context is current, so `claim` makes ours current, and `hand_back`
    leaves the thread as it was found. Either can be repeated after an interrupt cut it short.
    """

    def __init__(self, gl: Any, theirs: Any = None) -> None:
        """Wrap `gl`, which must be current.

        For a shared context, `theirs` is the caller's handle.
        """
        binding = window_systems.current()
        if binding is None:
            raise ContextError(_NOT_CURRENT)
        self.gl = gl
        self.theirs = theirs
        self.gone: str | None = None  # why it can never be used again
        self.renderer: str = gl.info["GL_RENDERER"]
        self.software = any(name in self.renderer.lower() for name in _SOFTWARE_RENDERERS)
        self.barriers = Barriers(gl, overtakes_draws=self.software)
        self.unflushed = 0.0  # the work that has not been submitted; at 1, `hand_back` submits it
        self._binding = binding
        self._previous: ContextBinding | None = None
        self._borrowed = False  # `hand_back` has yet to restore `_previous`
        self._ready = False
        self._caller_state = None if theirs is None else CallerState(gl)
        self._reset_status = _reset_status_query(gl)
        self._screen = gl.detect_framebuffer(0).mglo
        self.raw = Functions(gl)
        self.unlocked = Functions(gl, releases_gil=True)  # moderngl never releases it
        self._no_vertices = ctypes.c_uint()  # the vertex array of every draw

    def is_current(self) -> bool:
        return self._binding.is_current()

    def is_usable(self) -> bool:
        """Tell whether the context still exists, noticing if the caller has released it."""
        if self.gone is None and isinstance(
            getattr(self.theirs, "mglo", 0), moderngl.InvalidObject
        ):
            self.gone = RELEASED
        return self.gone is None

    def claim(self) -> None:
        """Make the context current, and clear the errors and state that others left."""
        if self._ready and self._binding.is_current():
            return
        if self.gone is not None or (self.theirs is not None and not self.is_usable()):
            raise ContextError(self.gone)
        current, ours = window_systems.current(), self._binding
        if not self._borrowed:
            self._previous = current
            self._borrowed = True
        if current is None:
            is_bound = ours.bind()
        else:
            is_bound = ours.is_same(current) or window_systems.switch(current, ours)
        if not is_bound:
            self.hand_back()
            raise ContextError(_NOT_CURRENT)
        if (error := self.gl.error) != NO_ERROR:
            self._take_errors(error)
        if self._caller_state is not None:
            self._caller_state.save()
        self._ready = True

    def hand_back(self) -> None:
        """Flush if that is due, and restore the caller's GL state and current context."""
        if not self._borrowed:
            return
        self._ready = False
        if self.unflushed >= 1 and self.is_current():
            self.flush()
        if self._caller_state is not None and self.is_current():
            self._caller_state.restore()
        if self._previous is None:
            self._binding.unbind()
        elif not self._binding.is_same(self._previous):
            window_systems.switch(self._binding, self._previous)
        self._borrowed = False

    def check(self, doing: str) -> None:
        """Raise if any GL call has failed since the last check, since moderngl does not."""
        if not self._binding.is_current():  # then those calls did nothing, and set no error
            raise ContextError(f"other code unbound the GL context {doing}")
        if (error := self.gl.error) != NO_ERROR:
            raise self.failure(error, doing)

    def failure(self, error: str, doing: str) -> Exception:
        """Make the exception for the GL error that was just read, and for any queued behind it."""
        if "GL_OUT_OF_MEMORY" in self._take_errors(error):
            return OutOfMemoryError(f"the driver ran out of memory {doing}")
        return ContextError(f"the driver reported {error} {doing}")

    def flush(self) -> None:
        """Submit the queued commands, so that the driver starts on them."""
        self.unlocked.Flush()
        self.unflushed = 0.0

    def flush_if_due(self) -> None:
        """Flush if enough work has gathered. A long loop calls this between its steps."""
        if self.unflushed >= 1 and self.is_current():
            self.flush()

    def finish(self) -> None:
        """Wait until the driver has done all its work, while other Python threads run."""
        self.unlocked.Finish()
        self.unflushed = 0.0

    def prepare_draws(self) -> None:
        """Bind the empty vertex array that every draw needs."""
        if not self._no_vertices:
            self.raw.GenVertexArrays(1, ctypes.byref(self._no_vertices))
        self.raw.BindVertexArray(self._no_vertices)

    def draw(self) -> None:
        """Run the current program at each texel of the viewport."""
        self.raw.DrawArrays(_TRIANGLES, 0, 3)

    def dispatch(self, across: int, down: int) -> None:
        self.raw.DispatchCompute(across, down, 1)

    def dispatch_slowly(self, across: int, down: int) -> None:
        """Dispatch with the GIL released, for a driver that computes inside the call."""
        self.unlocked.DispatchCompute(across, down, 1)

    def check_for_reset(self) -> None:
        """Raise if the GPU has been reset. Call it before trusting that work was done.

        Mesa reports a reset as an error only after this query has seen it.
        """
        if self._reset_status is not None and self._reset_status():
            raise self.lose()

    def check_transfer(self) -> None:
        self.check_for_reset()
        self.check("in a transfer")

    def lose(self) -> ContextError:
        """Note that the driver has dropped the context, and return the error to raise."""
        self.gone, self._ready = LOST, False
        return ContextError(LOST)

    def disown(self, reason: str) -> None:
        """Stop calling the driver for good, even to free something, as a forked child must."""
        self.gone, self._ready, self._borrowed = reason, False, False

    def forget_framebuffer(self) -> None:
        """Clear moderngl's last framebuffer. Some calls rebind it, and it may be deleted."""
        self.gl.mglo.fbo = self._screen

    def framebuffer(self, textures: list[Any]) -> Any:
        self.forget_framebuffer()
        try:
            return self.gl.framebuffer(textures)
        except moderngl.Error as error:
            self.check("making a framebuffer")
            raise ContextError(f"the driver cannot draw to a texture: {error}") from None

    def release_helpers(self) -> None:
        vertex_array, self._no_vertices = self._no_vertices, ctypes.c_uint()
        self.raw.DeleteVertexArrays(1, ctypes.byref(vertex_array))
        if self._caller_state is not None:
            self._caller_state.release()

    def destroy(self) -> None:
        """Delete the context if it is ours, with all that is in it."""
        self.hand_back()
        self.gone = CLOSED
        if self.theirs is None:
            self.gl.extensions.clear()  # moderngl never frees this set
            # On Windows and macOS, releasing a context unbinds whichever one is current.
            with window_systems.keeping_current():
                self.gl.release()

    def _take_errors(self, error: str) -> list[str]:
        """List `error`, which was just read, and the errors queued behind it, clearing them."""
        errors: list[str] = []
        while error != NO_ERROR and len(errors) < _ERROR_FLAGS:
            if error == "GL_CONTEXT_LOST":
                raise self.lose()
            errors.append(error)
            error = self.gl.error
        return errors


def _reset_status_query(gl: Any) -> Callable[[], int] | None:
    """Load glGetGraphicsResetStatus, or return None if the context reports no resets."""
    if gl.version_code >= 450 or "GL_KHR_robustness" in gl.extensions:
        name = "glGetGraphicsResetStatus"
    elif "GL_ARB_robustness" in gl.extensions:
        name = "glGetGraphicsResetStatusARB"
    else:
        return None
    if Functions(gl).ints(_RESET_NOTIFICATION_STRATEGY) != (_LOSE_CONTEXT_ON_RESET,):
        return None
    return ctypes.PYFUNCTYPE(ctypes.c_uint)(gl.mglo._context.load_opengl_function(name))
