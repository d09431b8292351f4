"""Opens a headless context, or adopts the caller's. Whichever context was current stays current."""

import copy
import ctypes
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import glcontext
import moderngl

from glbackend.core.errors import ContextError
from glbackend.gpu import egl, window_systems
from glbackend.gpu.context import Context
from glbackend.gpu.home_thread import HomedContext
from glbackend.gpu.interrupts import uninterrupted

_PLATFORM = sys.platform
_NEEDED = 330
# NVIDIA gives exactly the version asked for, so ask for the highest first. The last is too old to
# use, but every driver has it, and it lets the error name the driver and its version.
_VERSIONS = (460, 450, 440, 430, 420, 410, 400, 330, 100)
_RENDERER, _VERSION = 0x1F01, 0x1F02


class _OldDriverError(ContextError):
    """There is a driver, but its OpenGL is too old."""


def adopt(theirs: Any) -> Context:
    """Wrap the caller's own moderngl context."""
    if not isinstance(theirs, moderngl.Context):
        raise TypeError(f"context must be a moderngl.Context, not {type(theirs).__name__}")
    if isinstance(theirs.mglo, moderngl.InvalidObject):
        raise ContextError("the context has been released")
    if theirs.version_code < _NEEDED:
        raise ContextError(f"the context has OpenGL {theirs.version_code / 100}; 3.3 is needed")
    # A second handle on it, so that we change neither their `fbo` nor their `gc_mode`.
    gl = copy.copy(theirs)
    gl.gc_mode = None
    with window_systems.keeping_current() as previous:
        if hasattr(gl.mglo._context, "standalone"):  # else it is a window's, which only it can bind
            window_systems.switch(previous, None)
            gl.__enter__()
        return Context(gl, theirs)


def open_headless(device_index: int | None) -> Context:
    """Open a context of our own: on the device asked for, or else on the first that is hardware."""
    best: Context | None = None
    failures: list[Exception] = []
    for index in _device_indices(device_index):
        try:
            found = uninterrupted(_open_device, index)
        except Exception as error:  # glcontext raises nothing more specific
            failures.append(error)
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
        raise _no_context(failures)
    return best


def _device_indices(device_index: int | None) -> list[int]:
    if _PLATFORM != "linux":
        return [0]
    if chosen := os.environ.get("GLCONTEXT_DEVICE_INDEX"):
        if not chosen.strip().isdecimal():
            raise ContextError(f"GLCONTEXT_DEVICE_INDEX must be 0, 1, 2..., not {chosen!r}")
        device_index = int(chosen)
    try:
        count = len(egl.devices())
    except ContextError as error:
        raise _no_context([error]) from None
    if count == 0:
        raise _no_context([ContextError("EGL has no devices")])
    if device_index is None:
        return list(range(count))
    if device_index >= count:
        raise ContextError(
            f"no OpenGL context: requested device index {device_index}, but found {count} devices"
        )
    return [device_index]


def _no_context(failures: list[Exception]) -> ContextError:
    for failure in failures:
        if isinstance(failure, _OldDriverError):
            return ContextError(str(failure))
    advice = (
        "Install an OpenGL 3.3 driver: on Debian or Ubuntu, "
        "`apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri`, which needs no GPU"
        if _PLATFORM == "linux"
        else "Install the OpenGL 3.3 driver for this machine's graphics card"
    )
    return ContextError(f"no OpenGL context ({failures[0]}). {advice}.")


def _open_device(index: int) -> Context:
    default = moderngl._store.default_context  # a new context would replace it
    with window_systems.keeping_current() as previous:
        window_systems.switch(previous, None)
        native = _newest(_creator(index))
        try:
            native.__enter__()
            _check_version(native)
            return Context(moderngl.create_context(_NEEDED, standalone=True, context=native))
        except BaseException:
            window_systems.switch(window_systems.current(), None)
            native.release()
            raise
        finally:
            moderngl._store.default_context = default


def _creator(device_index: int) -> Callable[[int], Any]:
    """Return this platform's function that makes a context of a given OpenGL version."""
    if _PLATFORM == "linux":
        return egl.Display(device_index).create
    create = partial(glcontext.default_backend(), mode="standalone")
    if _PLATFORM == "win32":
        return lambda version: HomedContext(partial(create, glversion=version))
    return lambda version: create(glversion=version)


def _newest(create: Callable[[int], Any]) -> Any:
    held_to = os.environ.get("GLCONTEXT_GLVERSION")
    failures = []
    for version in [int(held_to)] if held_to else _VERSIONS:
        try:
            return create(version)
        except Exception as error:
            failures.append(str(error))
    raise ContextError(failures[-1])


def _check_version(native: Any) -> None:
    """Refuse an old driver before moderngl calls functions that it may lack."""
    if window_systems.current() is None:
        raise ContextError("the new context cannot be made current")
    address = native.load_opengl_function("glGetString")
    get_string = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_uint)(address)
    renderer, version = (get_string(name).decode() for name in (_RENDERER, _VERSION))
    major, minor = map(int, re.findall(r"\d+", version)[:2])
    if major * 100 + minor * 10 < _NEEDED:
        raise _OldDriverError(
            f"{renderer} has OpenGL {major}.{minor}, and 3.3 is needed. "
            "Update its driver, or use another device."
        )
