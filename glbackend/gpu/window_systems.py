"""Finds and switches the GL context that is current on this thread.

moderngl cannot say which it is, does not notice when switching fails, and on EGL leaves no context
current afterwards. So we ask the window system's own library.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

Handles: TypeAlias = tuple[int | None, ...]  # the arguments that make a context current; it is last


class WindowSystem:
    """The functions of EGL, GLX, WGL or CGL that get and set the current context."""

    def __init__(
        self, library: ctypes.CDLL, getters: list[tuple[Any, ...]], setter: str, success: int = 1
    ) -> None:
        # The getters never block, so they keep the GIL, which a busy thread is slow to give back.
        getter = ctypes.PYFUNCTYPE(ctypes.c_void_p)
        self._getters = [partial(getter((name, library)), *more) for name, *more in getters]
        self.current_context: Callable[[], int | None] = self._getters[-1]
        self.success = success
        self._setter = library[setter]

    def handles(self) -> Handles:
        return tuple([getter() for getter in self._getters])

    def setter(self, handles: Handles) -> Callable[[], int]:
        """Make the call that makes `handles` current, with its arguments converted once."""
        return partial(self._setter, *map(ctypes.c_void_p.from_param, handles))


@dataclass
class ContextBinding:
    """A context, with the surfaces that it was current on."""

    system: WindowSystem
    handles: Handles

    def __post_init__(self) -> None:
        self._bind = self.system.setter(self.handles)
        # EGL and GLX want the display even to unbind.
        display = self.handles[:1] if len(self.handles) == 4 else ()
        self.unbind = self.system.setter(display + (None,) * (len(self.handles) - len(display)))

    def is_current(self) -> bool:
        return self.system.current_context() == self.handles[-1]

    def is_same(self, other: "ContextBinding | None") -> bool:
        """Tell whether `other` is this context, on whatever surfaces."""
        return other is not None and other.handles[-1] == self.handles[-1]

    def bind(self) -> bool:
        return self._bind() == self.system.success


_binding = lru_cache(maxsize=16)(ContextBinding)


def current() -> ContextBinding | None:
    """Return the context that is current on this thread, if any."""
    for system in _systems():
        if system.current_context():
            return _binding(system, system.handles())
    return None


def switch(old: ContextBinding | None, new: ContextBinding | None) -> bool:
    """Make `new` current in place of `old`, and tell whether that worked."""
    if old is not None and (new is None or new.system is not old.system):
        old.unbind()
    return new is None or new.bind()


@contextmanager
def keeping_current() -> Iterator[ContextBinding | None]:
    """Yield the current context, and make it current again when the block ends."""
    previous = current()
    try:
        yield previous
    finally:
        now = current()
        if now != previous:
            switch(now, previous)


_EGL_DRAW, _EGL_READ = 0x3059, 0x305A
_EGL_GETTERS: list[tuple[Any, ...]] = [
    ("eglGetCurrentDisplay",),
    ("eglGetCurrentSurface", _EGL_DRAW),
    ("eglGetCurrentSurface", _EGL_READ),
    ("eglGetCurrentContext",),
]
_GLX_GETTERS: list[tuple[Any, ...]] = [
    ("glXGetCurrentDisplay",),
    ("glXGetCurrentDrawable",),
    ("glXGetCurrentReadDrawable",),
    ("glXGetCurrentContext",),
]


@cache
def _systems() -> list[WindowSystem]:
    if sys.platform == "win32":
        getters: list[tuple[Any, ...]] = [("wglGetCurrentDC",), ("wglGetCurrentContext",)]
        return [WindowSystem(ctypes.WinDLL("opengl32"), getters, "wglMakeCurrent")]
    if sys.platform == "darwin":
        library = ctypes.CDLL("/System/Library/Frameworks/OpenGL.framework/OpenGL")
        return [WindowSystem(library, [("CGLGetCurrentContext",)], "CGLSetCurrentContext", 0)]
    systems = []
    for name, functions, setter in (
        ("libEGL.so.1", _EGL_GETTERS, "eglMakeCurrent"),
        ("libGLX.so.0", _GLX_GETTERS, "glXMakeContextCurrent"),
    ):
        with suppress(OSError):  # without the library there can be no context of its kind
            systems.append(WindowSystem(ctypes.CDLL(name), functions, setter))
    return systems
