"""Runs a function in a trace, follows the Python state that it uses, and restores that state."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.tracer.changes import Changes
from glbackend.tracer.following import Follower
from glbackend.tracer.history import History
from glbackend.tracer.holders import Place, ValueRole
from glbackend.tracer.inputs import Inputs
from glbackend.tracer.kinds import is_library
from glbackend.tracer.names import names_in
from glbackend.tracer.source import ReplaySource
from glbackend.tracer.turns import turn
from glbackend.tracer.watching import watch


class TracedCall:
    """One traced call. After `run`, `trace` has its tensor work and `changes` its other writes."""

    changes: Changes

    def __init__(
        self,
        trace: TensorTrace,
        history: History | None = None,
        shared_with: Collection[Storage] | None = None,
        on_death: Callable[[Any], None] = lambda reference: None,
        repeats: str = "a jitted or exported function is traced once, so all its calls",
    ) -> None:
        self.trace, self.source, history = trace, ReplaySource(on_death), history or History()
        self.inputs = Inputs(trace, self.source, history, shared_with)
        self.state = Follower(trace, self.source, history, self.inputs, repeats)
        self._own_names: set[str] = set()  # the parameters that only the function's own code sees

    def run(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        options: Mapping[str, Any],
        static: Collection[str | int] = (),
        has_state: bool = True,
    ) -> Any:
        """Call `function` in the trace, undo its assignments, and return its result.

        `static` has the names and positions of the arguments that get no stand-ins. Without
        `has_state`, the caller promises that nothing changes but the arguments.
        """
        written = set() if turn.written is None else turn.written
        if self.trace.outer is None:
            written.clear()
        try:
            return self.trace.run(self._run, function, arguments, options, static, has_state)
        finally:
            try:
                self._undo()
            except BaseException:  # such as an interrupt
                self._undo()
                raise
            self.changes.is_disturbed |= not written.isdisjoint(self.state.holders)

    def _undo(self) -> None:
        if not hasattr(self, "changes"):
            self.changes = Changes(self.state)
        self.changes.undo()

    def _run(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        options: Mapping[str, Any],
        static: Collection[str | int],
        has_state: bool,
    ) -> Any:
        state, source = self.state, self.source
        state.traces_numbers &= has_state
        code = _code_of(function) if has_state else None
        if code is not None:
            state.names.add(names_in(code))
            if not self.trace.portable and not hasattr(function, "__wrapped__"):
                parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
                self._own_names = set(parameters) - set(code.co_cellvars)
        source.require(f"len(arguments) == {len(arguments)}", "the number of arguments")
        same_keys = f"[*options] == {source.constant(list(options))}" if options else "not options"
        source.require(same_keys, "which arguments are named")
        labels = _parameters(function) if has_state else []
        labels += [f"argument {at}" for at in range(len(labels), len(arguments))]
        shown = [
            self._argument(x, f"arguments[{at}]", labels[at], at in static)
            for at, x in enumerate(arguments)
        ]
        named = {
            key: self._argument(x, f"options[{source.constant(key)}]", key, key in static)
            for key, x in options.items()
        }
        if has_state:
            state.follow(function, Place(source.constant(function), ""))
        if code is not None:
            state.prepare_for(code)
        state.settle()
        self.inputs.place_uploads()
        call = partial(function, *shown, **named)
        return watch(state, call) if has_state else call()

    def _argument(self, value: Any, expression: str, label: str, is_static: bool) -> Any:
        """Follow one argument, and return it or its stand-in."""
        role = ValueRole.STATIC if is_static else ValueRole.ARGUMENT
        typed = {("local", label), ("cell", label)} & self.state.names.typed
        place = Place(expression, label, role=role, can_change=True, is_direct=True)
        if typed and isinstance(value, int | float | complex):
            place = place._replace(can_change=False)
        if type(value) is dict and label in self._own_names and not self.state.names.uses("locals"):
            place = place._replace(step=("local", label))  # so items that it never names may change
        return self.state.follow(value, place)


def call_watched(
    trace: TensorTrace, call: Callable[[], Any], roots: Mapping[str, Any], repeats: str | None
) -> tuple[Any, Follower]:
    """Make a call inside `trace`, and refuse only its draws and its use of iterators.

    If `repeats` is None, it refuses nothing. Otherwise that is as for `Unrepeatable`.
    The watching starts from `roots`, which has the user's function and arguments by their labels.
    Assignments stay made. Return the result, and the state that the user's code could reach.
    """
    source, history = ReplaySource(lambda reference: None), History()
    inputs = Inputs(trace, source, history, None)
    state = Follower(trace, source, history, inputs, repeats, only_looks=True)
    for label, root in roots.items():
        state.follow(root, Place(source.constant(root), label))
    state.settle()
    return watch(state, call), state


def _code_of(function: Any) -> Any:
    """Find the user's code that calling `function` will run, if that is known beforehand."""
    function = inspect.unwrap(getattr(function, "__func__", function))
    is_users = inspect.isfunction(function) and not is_library(function.__globals__.get("__name__"))
    return function.__code__ if is_users else None


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [x.name for x in parameters if x.kind < inspect.Parameter.VAR_POSITIONAL]
