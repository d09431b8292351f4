"""Opens headless contexts on Linux, through EGL.

glcontext cannot ask for reset notification. Without it a GPU reset is never reported, and Mesa's
AMD driver aborts the process. Nor can it keep unbinding from flushing, which submits each launch on
its own. So we call EGL ourselves, and give moderngl the result.
"""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from functools import cache
from typing import Any

from glbackend.core.errors import ContextError

_NONE = 0x3038
_PLATFORM_DEVICE = 0x313F
_OPENGL_API = 0x30A2
_SURFACE_TYPE, _PBUFFER_BIT = 0x3033, 1
_RENDERABLE_TYPE, _OPENGL_BIT = 0x3040, 8
_MAJOR_VERSION, _MINOR_VERSION = 0x3098, 0x30FB
_PROFILE_MASK, _CORE_PROFILE_BIT = 0x30FD, 1
_RESET_NOTIFICATION_STRATEGY, _LOSE_CONTEXT_ON_RESET = 0x31BD, 0x31BF
_RELEASE_BEHAVIOR, _NO_FLUSH = 0x2097, 0

# Each function's result, and then its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "GetError": (c_int,),
    "QueryDevicesEXT": (c_uint, c_int, c_void_p, c_void_p),
    "GetPlatformDisplayEXT": (c_void_p, c_uint, c_void_p, c_void_p),
    "Initialize": (c_uint, c_void_p, c_void_p, c_void_p),
    "ChooseConfig": (c_uint, c_void_p, c_void_p, c_void_p, c_int, c_void_p),
    "BindAPI": (c_uint, c_uint),
    "CreateContext": (c_void_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "MakeCurrent": (c_uint, c_void_p, c_void_p, c_void_p, c_void_p),
    "DestroyContext": (c_uint, c_void_p, c_void_p),
}


class EglContext:
    """A context, with the methods that moderngl expects of glcontext's."""

    standalone = True

    def __init__(self, display: int, config: Any, attributes: Any, handle: int) -> None:
        self._display = display
        self._config = config
        self._attributes = attributes
        self._handle = handle

    def sibling(self) -> "EglContext | None":
        """Make another context that shares this one's programs, for the calling thread."""
        _call("BindAPI", _OPENGL_API)
        return _create(self._display, self._config, self._attributes, self._handle)

    def load_opengl_function(self, name: str) -> int:
        return _address(name)

    def __enter__(self) -> None:
        _call("MakeCurrent", self._display, None, None, self._handle)

    def __exit__(self, *exception: object) -> None:
        _call("MakeCurrent", self._display, None, None, None)

    def release(self) -> None:
        _call("DestroyContext", self._display, self._handle)


class Display:
    """One EGL device, ready to make contexts."""

    def __init__(self, device_index: int) -> None:
        found = devices()
        if device_index >= len(found):
            raise ContextError(
                f"requested device index {device_index}, but found {len(found)} devices"
            )
        self._display = _require(
            "GetPlatformDisplayEXT", _PLATFORM_DEVICE, found[device_index], None
        )
        _require("Initialize", self._display, None, None)
        self._config, count = c_void_p(), c_int()
        wanted = _attributes([_SURFACE_TYPE, _PBUFFER_BIT, _RENDERABLE_TYPE, _OPENGL_BIT])
        _require("ChooseConfig", self._display, wanted, byref(self._config), 1, byref(count))

    def create(self, version: int) -> EglContext:
        """Make a context of at least `version`, such as 330, with as many options as it allows."""
        _require("BindAPI", _OPENGL_API)
        plain = [_MAJOR_VERSION, version // 100, _MINOR_VERSION, version // 10 % 10]
        if version >= 320:
            plain += [_PROFILE_MASK, _CORE_PROFILE_BIT]
        notified = [_RESET_NOTIFICATION_STRATEGY, _LOSE_CONTEXT_ON_RESET]
        unflushed = [_RELEASE_BEHAVIOR, _NO_FLUSH]
        for options in (notified + unflushed, notified, unflushed, []):
            if context := _create(self._display, self._config, _attributes(plain + options), None):
                return context
        raise _failure("CreateContext")


def _create(display: int, config: Any, attributes: Any, shared: int | None) -> EglContext | None:
    handle = _call("CreateContext", display, config, shared, attributes)
    return EglContext(display, config, attributes, handle) if handle else None


def devices() -> list[int]:
    """List the handles of the EGL devices."""
    count = c_int()
    _require("QueryDevicesEXT", 0, None, byref(count))
    handles = (c_void_p * count.value)()
    if count.value:
        _require("QueryDevicesEXT", count.value, handles, byref(count))
    return [handle for handle in handles[: count.value] if handle]


def _attributes(pairs: Sequence[int]) -> "ctypes.Array[c_int]":
    return (c_int * (len(pairs) + 1))(*pairs, _NONE)


def _require(name: str, *arguments: Any) -> int:
    result = _call(name, *arguments)
    if not result:
        raise _failure(name)
    return result


def _failure(name: str) -> ContextError:
    return ContextError(f"egl{name} failed with error {_call('GetError'):#x}")


def _call(name: str, *arguments: Any) -> int:
    return int(_functions()[name](*arguments) or 0)


@cache
def _functions() -> dict[str, Any]:
    addresses = {name: _address(f"egl{name}") for name in _SIGNATURES}
    for name, address in addresses.items():
        if not address:
            raise ContextError(f"egl{name} not found")
    return {name: ctypes.CFUNCTYPE(*_SIGNATURES[name])(addresses[name]) for name in _SIGNATURES}


def _address(name: str) -> int:
    return int(_get_proc_address()(name.encode()) or 0)


@cache
def _get_proc_address() -> Any:
    try:
        function = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
    except OSError:
        raise ContextError("libEGL.so.1 not loaded") from None
    function.restype, function.argtypes = c_void_p, [c_char_p]
    return function
