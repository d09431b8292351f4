"""Watches which of the user's code runs during a trace, through Python's profiling hook."""

import os
import sys
import sysconfig
from collections.abc import Callable, Collection
from functools import cache
from inspect import CO_GENERATOR
from types import CodeType, FrameType
from typing import Any, Protocol, TypeVar

_Result = TypeVar("_Result")

# These keep no state of the user's that a name in their code would lead to.
_LIBRARIES = {
    *("glbackend", "numpy", "moderngl", "onnx", "pandas", "torch", "PIL", "matplotlib", "tqdm"),
    *("pytest", "_pytest"),
}
# The parts of Python's library that read and write the user's objects, when the user calls them.
_HELPERS = {"collections", "collections.abc", "copy", "dataclasses", "functools", "weakref"}
_SEEDERS = ("random", "secrets", "numpy")
# The names of libraries' functions that read a clock, a file or the like.
_OUTSIDE = {
    *("time", "perf_counter", "monotonic", "process_time", "thread_time", "clock_gettime"),
    *("time_ns", "perf_counter_ns", "monotonic_ns", "process_time_ns", "thread_time_ns"),
    *("now", "utcnow", "today", "localtime", "gmtime", "ctime", "asctime", "strftime"),
    *("urandom", "input", "exists", "isdir", "isfile", "listdir"),
    *("open", "read", "readline", "readlines", "readinto", "walk"),
    *("load", "loadtxt", "genfromtxt", "fromfile", "__subclasses__"),
    *("dump", "dumps", "getcwd", "getpid", "stat", "getsize", "getmtime", "scandir"),
}
# The packages, and their functions, that give work to other threads or take it from them.
_THREADS = {"threading", "concurrent", "multiprocessing", "queue"}
_HANDOVERS = {
    "start",
    "submit",
    "_map_async",
    "apply_async",
    "imap",
    "imap_unordered",
    "get",
    "put",
}
_READ_ENVIRONMENT = type(os.environ).__getitem__.__code__
_PYTHONS_FOLDER = sysconfig.get_path("stdlib")


class Observer(Protocol):
    def wants(self, frame: FrameType) -> bool:
        """Whether to be told of a frame whose code is no library's."""

    def entered(self, frame: FrameType) -> None:
        """Take note of code that is about to run for the first time."""

    def helped(self, frame: FrameType) -> None:
        """Take note of a call from the user's code to a helper in Python's library."""

    def resumed(self, frame: FrameType) -> None:
        """Take note of a generator that is about to run."""

    def read_environment(self, key: str) -> None: ...

    def read_outside(self, name: str) -> None:
        """Take note of a call to a function that reads a clock, a file or the like."""

    def met_other_threads(self) -> None:
        """Take note of work that is about to go to another thread, or to come from one."""

    def seeded_afresh(self) -> None:
        """Take note of a generator that got its seed from the operating system."""


@cache
def is_library(module: str | None) -> bool:
    """Whether a module is Python's own, or one whose insides a trace leaves alone."""
    package = str(module).partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    # A user's module may have such a name too.
    return (getattr(sys.modules.get(package), "__file__", None) or _PYTHONS_FOLDER).startswith(
        _PYTHONS_FOLDER
    )


def unwatched(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call `function`, and take no note of what it does."""
    return function(*arguments)


def watch(observer: Observer, function: Callable[[], _Result]) -> _Result:
    """Call `function`, and tell `observer` about the code that it runs in this thread."""
    previous = sys.getprofile()
    chained = previous if callable(previous) else None
    # By id, since a code object's hash is slow. The values keep the ids in use.
    watched: dict[int, CodeType] = {}
    ignored: dict[int, CodeType] = {}
    paused_by: FrameType | None = None

    def hook(frame: FrameType, event: Any, value: Any) -> None:
        nonlocal paused_by
        if chained is not None:
            chained(frame, event, value)
        if paused_by is not None:
            if frame is paused_by and event == "return":
                paused_by = None
        elif event == "call":
            code = frame.f_code
            if id(code) in ignored:
                return
            if id(code) in watched:
                if code.co_flags & CO_GENERATOR:
                    observer.resumed(frame)
            elif code is unwatched.__code__ or code.co_name == "_find_and_load":  # an import
                paused_by = frame
            else:
                meet(frame, code)
        elif event == "c_call" and id(frame.f_code) in watched and value.__name__ in _OUTSIDE:
            observer.read_outside(value.__name__)

    def meet(frame: FrameType, code: CodeType) -> None:
        module = frame.f_globals.get("__name__")
        if module in _HELPERS:
            if id(_asker(frame, _HELPERS).f_code) in watched:
                observer.helped(frame)
        elif module == "random":
            if _takes_entropy(frame) and id(_asker(frame, _SEEDERS).f_code) in watched:
                observer.seeded_afresh()
        elif code is _READ_ENVIRONMENT:
            if id(_asker(frame, ("os", "collections")).f_code) in watched:
                observer.read_environment(frame.f_locals["key"])
        elif is_library(module):
            if code.co_name in _HANDOVERS and str(module).partition(".")[0] in _THREADS:
                if id(_asker(frame, _THREADS).f_code) in watched:
                    observer.met_other_threads()
            elif code.co_name not in _OUTSIDE:
                ignored[id(code)] = code
            elif frame.f_back and id(frame.f_back.f_code) in watched:
                observer.read_outside(code.co_name)
        elif observer.wants(frame):
            watched[id(code)] = code
            observer.entered(frame)
            if code.co_flags & CO_GENERATOR:
                observer.resumed(frame)

    try:
        sys.setprofile(hook)
        result = function()
        if sys.getprofile() is not hook:
            raise ValueError(
                "a function cannot be traced once it has started a profiler or caught an "
                "interrupt, which hide the state that it reads; start the profiler outside"
            )
        return result
    finally:
        sys.setprofile(chained)
        if chained is None and previous is not None:
            previous.enable()  # type: ignore[attr-defined]  # cProfile, before Python 3.12


def _takes_entropy(frame: FrameType) -> bool:
    name = frame.f_code.co_qualname
    return name.startswith("SystemRandom.") or (
        name == "Random.seed" and frame.f_locals.get("a") is None
    )


def _asker(frame: FrameType, packages: Collection[str]) -> FrameType:
    """Find the frame that called into some packages."""
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in packages:
        frame = frame.f_back
    return frame
