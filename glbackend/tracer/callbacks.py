"""Holds the user's function of a `pure_callback` inside a graph."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.graph import tracing
from glbackend.tracer.calls import call_watched
from glbackend.tracer.changes import Changes
from glbackend.tracer.kinds import MISSING
from glbackend.tracer.state import State
from glbackend.tracer.watching import unwatched


class Callback:
    """The step that calls the user's function.

    A replay lends it the function for each run, so that the graph keeps none of the user's objects
    alive.
    """

    def __init__(self, function: Any, adapter: Callable[..., Any]) -> None:
        """Prepare to call `adapter(function, *arrays)`.

        `function` is a pair: the user's function, and its arguments that are not tensors.
        """
        self.function: Any = function
        self._adapter = adapter
        # What the function would find out of date, since it runs before a trace's writes are made:
        self._stale_arrays: set[int] = set()
        self._stale_places: dict[tuple[int, Any], str] = {}  # labels, by object id and key
        trace = tracing.active.get()
        while trace is not None:
            if isinstance(trace, TensorTrace):
                trace.callbacks.append(self)
                self.forbid_arrays(trace.written)
            trace = trace.outer

    def forbid_arrays(self, arrays: Iterable[Any]) -> None:
        """Make it an error for the function to reach these tensors, storages or host arrays."""
        self._stale_arrays.update(map(_identity, arrays))

    def forbid_changes(self, state: State, changes: Changes) -> None:
        """Make it an error for the function to reach what a traced call has changed."""
        known = state.known.values()
        self.forbid_arrays([x.value for x in known if _identity(x.shown) in self._stale_arrays])
        self.forbid_arrays(x.value for x, _ in changes.arrays)
        for holder, key, _ in changes.writes:
            label = holder.label if key is MISSING else holder.label_of(key)
            self._stale_places[id(holder.target), key] = label

    def take(self) -> Any:
        """Return the function, and stop holding it."""
        function, self.function = self.function, None
        return function

    def __call__(self, *arrays: Any) -> Any:
        is_checked = not (self._stale_arrays or self._stale_places)
        return unwatched(self._adapter if is_checked else self._checked, self.function, *arrays)

    def _checked(self, function: Any, *arrays: Any) -> Any:
        """Call the function under watch, and raise if it read something out of date.

        Only the first run is watched, since the ids are those of the traced call's objects.
        """
        roots = {"the callback": function[0], "its arguments": tuple(function[1])}
        call = partial(self._adapter, function, *arrays)
        result, state = call_watched(tracing.untraced(TensorTrace), call, roots, "")
        labels = [x.label for x in state.known.values() if _identity(x.value) in self._stale_arrays]
        for holder in state.holders.values():
            keys = {*holder.followed, *holder.absent(state.names), *[MISSING] * holder.is_whole}
            labels += filter(None, (self._stale_places.get((id(holder.target), x)) for x in keys))
        if labels:
            raise ValueError(
                f"a callback cannot read {labels[0]}, which the traced function assigns or writes "
                "to; pass it as an argument"
            )
        self._stale_arrays, self._stale_places = set(), {}
        return result


def _identity(value: Any) -> int:
    """Identify the elements of a tensor or a storage, and any other object by its own id."""
    if isinstance(value, Tensor):
        value = value._storage
    return id(value.root if isinstance(value, Storage) else value)
