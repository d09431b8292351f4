"""Compiles and links several programs at once.

moderngl waits for each program before it starts the next. Here all are started before any result
is asked for, so a driver with `KHR_parallel_shader_compile` works on them in its own threads. Mesa
runs its front end inside the call, so there other threads help, each in a context of its own.
"""

import ctypes
import re
import threading
from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any

from glbackend.core.driver_profile import usable_cores
from glbackend.cpu.threads import share
from glbackend.glsl.shells import Shell, vertex_shader
from glbackend.gpu import window_systems
from glbackend.gpu.context import Context
from glbackend.gpu.egl import EglContext
from glbackend.gpu.functions import Functions
from glbackend.gpu.interrupts import uninterrupted

_SECONDS_ALONE = 0.02  # programs from the driver's cache take less, and then no helper is needed
_SECONDS_A_ROUND = 1.0  # after each, Ctrl-C is noticed
_TEXT_A_THREAD = 10_000  # characters, whose compiling takes about twice as long as a new context
_MAX_THREADS = 8
_OLDEST_MESA = (22, 3)  # before it, nouveau's contexts could not work in several threads

_FRAGMENT, _VERTEX, _COMPUTE = 0x8B30, 0x8B31, 0x91B9
_LINK_STATUS, _VERSION = 0x8B82, 0x1F02
_LOG_BYTES = 1 << 16


class Link:
    """A shader being compiled and linked. After `link_all`, `log` is None or says what is wrong."""

    def __init__(self, source: str, is_compute: bool) -> None:
        self.source = source
        self.is_compute = is_compute
        self.program = 0
        self.log: str | None = None
        self._shaders: list[int] = []

    def start(self, gl: Functions) -> None:
        stages = [(_VERTEX, vertex_shader(Shell.FRAGMENT)), (_FRAGMENT, self.source)]
        self.program = gl.CreateProgram()
        for stage, text in [(_COMPUTE, self.source)] if self.is_compute else stages:
            self._shaders.append(shader := gl.CreateShader(stage))
            gl.ShaderSource(shader, 1, ctypes.byref(ctypes.c_char_p(text.encode())), None)
            gl.CompileShader(shader)
            gl.AttachShader(self.program, shader)
        gl.LinkProgram(self.program)

    def finish(self, gl: Functions) -> None:
        """Wait for the driver, and keep its log if the program failed."""
        is_linked = ctypes.c_int()
        gl.GetProgramiv(self.program, _LINK_STATUS, ctypes.byref(is_linked))
        self.log = None
        if not is_linked:
            logs = [_log(gl.GetShaderInfoLog, shader) for shader in self._shaders]
            logs.append(_log(gl.GetProgramInfoLog, self.program))
            self.log = "\n".join(filter(None, ["GLSL Compiler failed", *logs]))

    def release(self, gl: Functions) -> None:
        """Delete the shaders, and the program unless its new owner has set it to 0."""
        program, self.program = self.program, 0
        while self._shaders:
            gl.DeleteShader(self._shaders.pop())  # it stays for as long as its program
        gl.DeleteProgram(program)


def link_all(context: Context, links: Sequence[Link]) -> None:
    """Compile and link all of `links`, while other Python threads run."""
    gl, start, waiting = context.unlocked, perf_counter(), list(reversed(links))
    if context.theirs is None and "GL_KHR_parallel_shader_compile" in context.gl.extensions:
        gl.MaxShaderCompilerThreadsKHR(-1)  # as many as the driver likes
    while waiting and perf_counter() - start < _SECONDS_ALONE:
        waiting.pop().start(gl)
    threads = _threads(context, waiting)
    shared = waiting.copy() if threads > 1 else []
    while waiting:
        if threads > 1:  # an interrupt must not leave a helper at work on what is then deleted
            uninterrupted(_start_in_threads, context, waiting, threads)
        else:
            waiting.pop().start(gl)
    for link in links:
        link.finish(gl)
        if link.log is not None and link in shared:  # another context's errors cannot be seen here
            link.release(gl)
            link.start(gl)
            link.finish(gl)


def _threads(context: Context, links: list[Link]) -> int:
    """Choose how many threads should compile, counting the caller's."""
    if not links or not isinstance(context.gl.mglo._context, EglContext):
        return 1
    mesa = re.search(rb"Mesa (\d+)\.(\d+)", context.raw.GetString(_VERSION) or b"")
    if mesa is None or (int(mesa[1]), int(mesa[2])) < _OLDEST_MESA:
        return 1
    text = sum(len(link.source) for link in links)
    return min(usable_cores(), _MAX_THREADS, len(links), text // _TEXT_A_THREAD)


def _start_in_threads(context: Context, waiting: list[Link], threads: int) -> None:
    """Take links from `waiting` and start them, for a limited time."""
    gl, caller, end = context.unlocked, threading.get_ident(), perf_counter() + _SECONDS_A_ROUND
    siblings: list[EglContext] = []
    waiting.sort(key=lambda link: len(link.source))  # the longest go first

    def start_some(turns: Iterator[int]) -> None:
        for _ in turns:
            waiting.pop().start(gl)
            if perf_counter() > end:
                break

    def work(turns: Iterator[int]) -> None:
        if threading.get_ident() == caller:
            start_some(turns)
        elif sibling := context.gl.mglo._context.sibling():
            siblings.append(sibling)
            with sibling:
                if window_systems.current() is not None:
                    start_some(turns)
                    gl.Finish()  # only then are its programs sure to be whole in another context

    try:
        share(work, len(waiting), threads)
    finally:
        for sibling in siblings:  # not sooner: as a context ends, Mesa visits every program
            sibling.release()


def _log(get_log: Any, name: int) -> str:
    text = ctypes.create_string_buffer(_LOG_BYTES)
    get_log(name, _LOG_BYTES, None, text)
    return text.value.decode(errors="replace").strip()
