"""Keeps the recordings of a jitted function, and decides when to trace it again."""

import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from numbers import Number
from typing import Any

from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.array.tensor import scopes
from glbackend.core.errors import raised_kinds
from glbackend.tracer.calls import TracedCall
from glbackend.tracer.history import History
from glbackend.tracer.lending import UntraceableError
from glbackend.tracer.recording import Recorder
from glbackend.tracer.source import Miss
from glbackend.tracer.turns import turn

MAX_RECORDINGS = 64  # of one function
WARN_AFTER = 16  # traces with one cause
MAX_WAIT = 5.0  # seconds, for another thread's trace, which may itself be waiting for this thread
_MAX_ATTEMPTS = 4  # traces for one call, which other threads may disturb; then it runs plainly
_GONE = Miss("an object that it reads is replaced", is_stale=True)


def _gone(arguments: tuple[Any, ...], options: dict[str, Any]) -> Miss:
    return _GONE


class Recording:
    """One trace, compiled. `replay(arguments, options)` returns a call's result, or a `Miss`."""

    __slots__ = ("__weakref__", "once", "replay")

    def __init__(self) -> None:
        self.replay: Callable[..., Any] = _gone
        self.once: str | None = None  # why it serves only the call that was traced


class Cache:
    """The recordings of one jitted function, with what its traces have taught about it."""

    def __init__(
        self, function: Callable[..., Any], static: Collection[str | int], has_state: bool
    ) -> None:
        self.latest = Recording()  # to be tried before `call`
        self._function, self._static, self._has_state = function, static, has_state
        self._recordings: tuple[Recording, ...] = ()  # the most recently used first
        self._history = History()
        self._causes: Counter[str] | None = Counter()  # None once it has warned
        self._last_once: str | None = None
        self._plain_under: set[frozenset[str]] = set()  # the error states in which it has no trace

    def call(
        self, arguments: tuple[Any, ...], options: dict[str, Any], tried: Recording, miss: Miss
    ) -> Any:
        """Answer a call that `tried` missed: replay another recording, trace, or run plainly."""
        misses = {tried: miss}
        result = self._replayed(arguments, options, misses)
        if type(result) is not Miss:
            return result
        if raised_kinds() not in self._plain_under:
            result = turn.take(partial(self._traced, arguments, options), MAX_WAIT, result)
        return self._function(*arguments, **options) if type(result) is Miss else result

    def _replayed(
        self, arguments: tuple[Any, ...], options: dict[str, Any], misses: dict[Recording, Miss]
    ) -> Any:
        """Try the recordings that are not in `misses` yet, and add each one that misses."""
        for recording in self._recordings:
            if recording not in misses:
                result = recording.replay(arguments, options)
                if type(result) is not Miss:
                    self._keep(recording)
                    return result
                misses[recording] = result
        return _GONE

    def _keep(self, recording: Recording) -> None:
        """Put a recording first, and drop the dead ones and the least recently used."""
        others = [x for x in self._recordings if x is not recording and x.replay is not _gone]
        self._recordings = (recording, *others[: MAX_RECORDINGS - 1])
        self.latest = recording

    def _traced(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Trace the call and replay it. Return a `Miss` if only the plain function can answer."""
        misses: dict[Recording, Miss] = {}
        result = self._replayed(arguments, options, misses)  # another thread may have traced it
        if type(result) is not Miss:
            return result
        for recording, miss in misses.items():
            if miss.is_stale:
                recording.replay = _gone
        self._count(next(iter(misses.values()), None))
        shared_with = next(
            (x.shared_with for x in misses.values() if x.shared_with is not None), None
        )
        for _ in range(_MAX_ATTEMPTS):
            try:
                recording, replay = self._recorded(arguments, options, shared_with)
            except UntraceableError:
                self._plain_under.add(raised_kinds())
                break
            self._last_once = recording.once
            if recording.once is None:
                self._keep(recording)
            result = replay(arguments, options)
            if type(result) is not Miss:
                break
            if result.shared_with is not None:
                shared_with = result.shared_with
            else:
                recording.replay = _gone
        return result

    def _recorded(
        self,
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        shared_with: Collection[Storage] | None,
    ) -> tuple[Recording, Callable[..., Any]]:
        """Trace the call. If it fails where the plain function might not, relax it and retry."""
        history = self._history
        fixed, backend, tried = set(history.fixed), history.backend, set[Any]()
        while True:
            recording = Recording()
            on_death = partial(_forget, weakref.ref(recording))
            call = TracedCall(TensorTrace(), history, shared_with, on_death)
            try:
                result = call.run(self._function, arguments, options, self._static, self._has_state)
                return recording, call.trace.run(_finish, recording, call, result)
            except Exception as error:
                if not _relax(history, call, error, tried):
                    history.fixed, history.backend = fixed, backend
                    raise
            finally:
                call.trace.formulas.is_open = False

    def _count(self, miss: Miss | None) -> None:
        """Count the cause of a new trace, and warn once if the same cause keeps coming back."""
        cause = self._last_once or (miss and miss.cause)
        if self._causes is None or not cause or not self._has_state:
            return
        self._causes[cause] += 1
        if self._causes[cause] > (MAX_RECORDINGS if miss and miss.is_shape else WARN_AFTER):
            self._causes = None
            name = getattr(self._function, "__qualname__", "a jitted function")
            message = f"{name} is traced again and again, which is slow, because {cause}"
            warnings.warn(message, stacklevel=6)


def _finish(recording: Recording, call: TracedCall, result: Any) -> Callable[..., Any]:
    """Compile a traced call into `recording`, and count the trace in its backend's stats."""
    recorder = Recorder(call, result)
    replay = _gone if call.changes.is_disturbed else recorder.compiled()
    recording.replay, recording.once = replay, call.state.once
    backend = recorder.backend or next(iter(call.inputs.backends), None) or scopes.innermost()
    if backend is not None:
        backend._engine.traces += 1
    return replay


def _relax(history: History, call: TracedCall, error: Exception, tried: set[Any]) -> bool:
    """Choose another way to trace a call that raised. Return False if none is left."""
    uploads = call.inputs.uploads
    if uploads and isinstance(error, ValueError) and "backend" in str(error):
        tried.add(uploads[0].tensor._backend)
        seen = [*call.inputs.backends, *(x.backend for x in call.trace.shadows.values())]
        if others := [x for x in (*seen, scopes.innermost()) if x is not None and x not in tried]:
            tried.add(others[0])
            history.backend = weakref.ref(others[0])
            return True
    # A stand-in cannot go everywhere that its value can. Arrays lose theirs first, and floats last.
    optional = call.state.optional
    ranks = {label: issubclass(x, Number) + (x is float) for label, x in optional.items()}
    lowest = min(ranks.values(), default=0)
    history.fixed |= {label for label, rank in ranks.items() if rank == lowest}
    return bool(optional)


def _forget(reference: "weakref.ref[Recording]", _: object) -> None:
    """Disable a recording, because an object that it needs has been freed."""
    if (recording := reference()) is not None:
        recording.replay = _gone
