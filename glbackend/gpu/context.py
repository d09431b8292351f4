"""Opens a headless GL context, and makes it current only while we use it."""

import os
import sys
from typing import Any

import moderngl

from glbackend.errors import ContextError, OutOfMemoryError
from glbackend.gpu import window_systems
from glbackend.gpu.window_systems import Binding

_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render", "gdi ")
_MAX_DEVICES = 32
_INSTALL_ADVICE = (
    "Install an OpenGL 3.3 driver: on Debian or Ubuntu, "
    "`apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri`, which needs no GPU"
    if sys.platform == "linux"
    else "Install the OpenGL 3.3 driver for this machine's graphics card"
)


class Context:
    """A moderngl context and its facts. GL calls go inside `with context:`, under the engine's lock.

    GL objects act on whichever context is current, so each block makes ours current, and then
    hands the thread back as it found it.
    """

    def __init__(self, gl: Any, owned: bool) -> None:
        """`gl` must be current."""
        self.gl = gl
        self.owned = owned
        self.renderer: str = gl.info["GL_RENDERER"]
        self.software = any(name in self.renderer.lower() for name in _SOFTWARE_RENDERERS)
        self.closed = False
        self._binding = window_systems.current()
        self._previous: Binding | None = None
        self._depth = 0

    def __enter__(self) -> None:
        if self.closed:
            raise ContextError("the backend is closed, and its textures went with it")
        if self._depth == 0:
            self._previous = window_systems.current()
            if self._previous != self._binding and not window_systems.switch(
                self._previous, self._binding
            ):
                window_systems.switch(None, self._previous)
                raise ContextError(
                    "the GL context cannot be made current: it is lost, released, "
                    "or current in another thread"
                )
        self._depth += 1

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._depth == 0 and self._previous != self._binding:
            window_systems.switch(self._binding, self._previous)

    def check(self, doing: str) -> None:
        """Raise if any GL call has failed since the last check: moderngl does not."""
        error = self.gl.error
        if error == "GL_OUT_OF_MEMORY":
            raise OutOfMemoryError(f"the driver ran out of memory {doing}")
        if error != "GL_NO_ERROR":
            raise ContextError(f"the driver reported {error} {doing}")

    def close(self) -> None:
        if self.owned:
            with self:
                self.gl.release()
        self.closed = True


def adopt(gl: Any) -> Context:
    """The caller's own moderngl context."""
    if not isinstance(gl, moderngl.Context):
        raise TypeError(f"context must be a moderngl.Context, not {type(gl).__name__}")
    if gl.version_code < 330:
        raise ContextError(f"the context has OpenGL {gl.version_code / 100}; 3.3 is needed")
    previous = window_systems.current()
    try:
        with gl:
            return Context(gl, owned=False)
    finally:
        window_systems.switch(window_systems.current(), previous)


def open_headless(device_index: int | None) -> Context:
    """A context of our own: on the device asked for, or else the first that is hardware."""
    if (
        sys.platform != "linux"
        or device_index is not None
        or "GLCONTEXT_DEVICE_INDEX" in os.environ
    ):
        indices = [device_index or 0]
    else:
        indices = list(range(_MAX_DEVICES))
    best: Context | None = None
    failures = []
    for index in indices:
        try:
            found = _create(index)
        except Exception as error:  # glcontext raises nothing more specific
            failures.append(str(error))
            if "requested device index" in str(error):
                break
            continue
        if best is not None and found.software:
            found.close()
            continue
        if best is not None:
            best.close()
        best = found
        if not best.software:
            break
    if best is None:
        raise ContextError(f"no OpenGL context ({failures[0]}). {_INSTALL_ADVICE}.")
    return best


def _create(device_index: int) -> Context:
    settings: dict[str, Any] = {}
    if sys.platform == "linux":
        # EGL needs no display, and libEGL alone can load every GL function.
        library = "libEGL.so.1"
        settings = {"backend": "egl", "libgl": library, "libegl": library}
        settings["device_index"] = device_index
    # Creating a context makes it current, and moderngl's default; neither is ours to change.
    previous, default = window_systems.current(), moderngl._store.default_context
    window_systems.switch(previous, None)
    try:
        return Context(moderngl.create_context(330, standalone=True, **settings), owned=True)
    finally:
        moderngl._store.default_context = default
        window_systems.switch(window_systems.current(), previous)
