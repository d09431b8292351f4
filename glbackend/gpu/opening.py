"""Opens a headless context, or takes up the caller's, and leaves the current one current."""

import copy
import os
import sys
from typing import Any

import moderngl

from glbackend.core.errors import ContextError
from glbackend.gpu import window_systems
from glbackend.gpu.context import Context

_MAX_DEVICES = 32
_INSTALL_ADVICE = (
    "Install an OpenGL 3.3 driver: on Debian or Ubuntu, "
    "`apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri`, which needs no GPU"
    if sys.platform == "linux"
    else "Install the OpenGL 3.3 driver for this machine's graphics card"
)


def adopt(theirs: Any) -> Context:
    """The caller's own moderngl context."""
    if not isinstance(theirs, moderngl.Context):
        raise TypeError(f"context must be a moderngl.Context, not {type(theirs).__name__}")
    if isinstance(theirs.mglo, moderngl.InvalidObject):
        raise ContextError("the context has been released")
    if theirs.version_code < 330:
        raise ContextError(f"the context has OpenGL {theirs.version_code / 100}; 3.3 is needed")
    # A second handle on it, so that their `fbo` stays theirs and their `gc_mode` spares ours.
    gl = copy.copy(theirs)
    gl.gc_mode = None
    previous = window_systems.current()
    try:
        if hasattr(gl.mglo._context, "standalone"):  # else it is a window's, which only it can bind
            window_systems.switch(previous, None)
            gl.__enter__()
        return Context(gl, theirs)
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
            found.destroy()
            continue
        if best is not None:
            best.destroy()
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
        return Context(moderngl.create_context(330, standalone=True, **settings))
    finally:
        moderngl._store.default_context = default
        window_systems.switch(window_systems.current(), previous)
