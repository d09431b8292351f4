"""Watches which of the user's code runs during a trace, through Python's profiling hook."""

import gc
import os
import sys
from collections.abc import Callable, Collection
from inspect import CO_GENERATOR, unwrap
from types import CodeType, FrameType, FunctionType
from typing import Any, TypeVar

from glbackend.tracer.following import Follower
from glbackend.tracer.holders import Place
from glbackend.tracer.kinds import attributes_of, is_library
from glbackend.tracer.lending import UntraceableError
from glbackend.tracer.names import imported, names_in
from glbackend.tracer.namespaces import follow_globals
from glbackend.tracer.system import (
    STEADY,
    builtin_reads_system,
    is_system_class,
    may_use_users_files,
    reads_system,
    touches_files,
)

_Result = TypeVar("_Result")

# The parts of Python's library that read and write the user's objects, when the user calls them.
_HELPERS = {"collections", "collections.abc", "copy", "dataclasses", "functools", "weakref"}
_SEEDERS = ("random", "secrets", "numpy")
# The packages, and their functions, that give work to other threads or take it from them.
_THREADS = {"threading", "concurrent", "multiprocessing", "queue"}
_HANDOVERS = {
    *("start", "submit", "_map_async", "apply_async", "imap", "imap_unordered", "get", "put"),
}
_READ_ENVIRONMENT = type(os.environ).__getitem__.__code__
_FILLS_CACHE = "it adds to an lru_cache"  # and then reads the result unseen
# What all watchers have learnt of the libraries' code. It is kept by id, since a code object's hash
# is slow, and the values keep the ids in use.
_ignored: dict[int, CodeType] = {}
_loaders: dict[int, CodeType] = {}  # it may use the user's files


class _Observer:
    """Turns each event in the user's code into work for a `Follower`."""

    def __init__(self, state: Follower) -> None:
        self._state = state
        self._unloaded: set[str] = set()  # modules that the code may import

    def wants(self, frame: FrameType) -> bool:
        """Tell whether to watch a frame. Skip installed code that no name of the user's leads to.

        A notebook's own code is an example.
        """
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        return package in self._state.packages or "-packages" not in frame.f_code.co_filename

    def entered(self, frame: FrameType) -> None:
        """Follow the names, the globals and the imports of code that is about to run."""
        state = self._state
        code, scope = frame.f_code, frame.f_globals
        if any(getattr(unwrap(x), "__code__", None) is code for x in state.caches):
            state.once = _FILLS_CACHE
            state.trace.formulas.is_open = False  # so that the cache gets real values
        if "datetime64" in code.co_names and any(x in ("now", "today") for x in code.co_consts):
            self.read_outside("datetime64")  # a class, whose calls the hook does not report
        state.prepare_for(code)
        module = sys.modules.get(scope.get("__name__"))  # type: ignore[arg-type]
        if id(scope) in state.holders or getattr(module, "__dict__", None) is scope:
            follow_globals(state, scope, code)
        if id(code) not in state.accounted and set(code.co_freevars) - {"__class__"}:
            # No name led to it, and a frame does not show its function.
            for function in gc.get_referrers(code):
                if type(function) is FunctionType:
                    state.follow(function, Place(state.source.weakly(function), code.co_name))
        for name in imported(names_in(code), scope):
            if (module := sys.modules.get(name)) is None:
                self._unloaded.add(name)
            else:
                state.follow(module, Place(state.source.constant(module), name))
        self._follow_module_lookups(code, scope)
        state.settle()

    def _follow_module_lookups(self, code: CodeType, scope: dict[str, Any]) -> None:
        """Guard the entries of `sys.modules` that the code names, and none of the others."""
        state, source, names = self._state, self._state.source, names_in(code)
        for name in names.modules_tested:
            test = source.call(sys.modules.__contains__, source.constant(name))
            state.follow(name in sys.modules, Place(test, f"whether {name} is imported"))
        for name in (str(scope.get("__name__")) if x is None else x for x in names.modules_found):
            lookup = source.call(sys.modules.get, source.constant(name))
            state.follow(sys.modules.get(name), Place(lookup, name))

    def helped(self, frame: FrameType) -> None:
        """Follow what a helper such as `copy.copy` may read and write for the user's code."""
        state = self._state
        names = names_in(frame.f_code)
        if frame.f_globals["__name__"].startswith(("collections", "weakref")):
            if id(frame.f_code) not in state.ran:  # their classes' attributes hold the items
                state.prepare_for(frame.f_code)
        elif names.reads_any or names.writes_any:
            given = [x for x in frame.f_locals.values() if id(x) in state.known]
            keys = [key for x in given for key in (id(attributes_of(x)), -id(x))]
            for holder in filter(None, map(state.holders.get, keys)):
                holder.is_exposed, holder.stamp = True, None
            if given:
                state.settle()

    def returned(self) -> None:
        """Make the checks that have to wait until the function has returned."""
        state = self._state
        state.unrepeatable.check(state.names)
        for _, value, _, _, routes in state.known.values():
            if is_system_class(value):  # compiled code may have called a method such as `now`
                for _, name in state.names.following(routes) & state.names.passed:
                    is_method = callable(getattr(value, str(name), None))
                    if is_method and reads_system(value.__module__, name):
                        self.read_outside(name)
        if not self._unloaded.isdisjoint(sys.modules):
            state.once = "it imports a module"  # whose attributes it then read unseen
        if any(x.cache_info().misses != misses for x, misses in state.caches.items()):
            state.once = _FILLS_CACHE

    def resumed(self, frame: FrameType) -> None:
        self._state.unrepeatable.resumed(frame)

    def read_environment(self, key: str) -> None:
        state = self._state
        lookup = state.source.call(os.environ.get, state.source.constant(key))
        state.follow(os.environ.get(key), Place(lookup, f"os.environ[{key!r}]"))

    def called_system(self, function: Any) -> None:
        state, name = self._state, function.__name__
        if name in STEADY:
            state.follow(function(), Place(state.source.call(function), f"{name}()"))
        else:
            self.read_outside(name)

    def read_outside(self, name: str) -> None:
        self._state.once = f"it calls {name}(), which may give something else each time"

    def met_other_threads(self) -> None:
        state = self._state
        if state.trace.outer is None and not (state.trace.portable or state.only_looks):
            raise UntraceableError

    def seeded_afresh(self) -> None:
        self._state.unrepeatable.took_entropy()


def unwatched(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call `function` with the watching paused. The hook knows this function by its code."""
    return function(*arguments)


def watch(state: Follower, function: Callable[[], _Result]) -> _Result:
    """Call `function`, and tell `state` about the code that it runs in this thread."""
    observer, previous = _Observer(state), sys.getprofile()
    chained = previous if callable(previous) else None
    watched: dict[int, CodeType] = {}
    paused_by: FrameType | None = None
    sees_builtins = not state.only_looks

    def hook(frame: FrameType, event: Any, value: Any) -> None:
        nonlocal paused_by
        if chained is not None:
            chained(frame, event, value)
        if paused_by is not None:
            if frame is paused_by and event == "return":
                paused_by = None
        elif event == "call":
            code = frame.f_code
            if id(code) in _ignored:
                return
            if id(code) in watched:
                if code.co_flags & CO_GENERATOR:
                    observer.resumed(frame)
            elif code is unwatched.__code__ or code.co_name == "_find_and_load":  # an import
                paused_by = frame
            else:
                meet(frame, code)
        elif sees_builtins and event == "c_call":
            if (key := id(frame.f_code)) in watched:
                if builtin_reads_system(value):
                    observer.called_system(value)
            elif key in _loaders and touches_files(value):
                caller = _past_loaders(frame).f_code
                if id(caller) in watched or caller is watch.__code__:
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
            lasts = code.co_filename.startswith("<frozen") or not code.co_filename.startswith("<")
            if lasts and may_use_users_files(module):
                _loaders[id(code)] = code
            if code.co_name in _HANDOVERS and str(module).partition(".")[0] in _THREADS:
                if id(_asker(frame, _THREADS).f_code) in watched:
                    observer.met_other_threads()
            elif not reads_system(module, code.co_name):
                if lasts:  # generated code would be kept for ever
                    _ignored[id(code)] = code
            elif frame.f_back and id(_asker(frame.f_back, ("collections",)).f_code) in watched:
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
    finally:
        sys.setprofile(chained)
        if chained is None and previous is not None:
            previous.enable()  # type: ignore[attr-defined]  # cProfile, before Python 3.12
    observer.returned()
    return result


def _takes_entropy(frame: FrameType) -> bool:
    """Tell whether a frame of the `random` module seeds or draws from the system's entropy."""
    name = frame.f_code.co_qualname
    return name.startswith("SystemRandom.") or (
        name == "Random.seed" and frame.f_locals.get("a") is None
    )


def _past_loaders(frame: FrameType) -> FrameType:
    """Walk up from `frame` through the libraries that may use the user's files."""
    while frame.f_back and is_library(module := frame.f_globals.get("__name__")):
        if not may_use_users_files(module):
            break
        frame = frame.f_back
    return frame


def _asker(frame: FrameType, packages: Collection[str]) -> FrameType:
    """Walk up from `frame` to the first frame that is in none of `packages`."""
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in packages:
        frame = frame.f_back
    return frame
