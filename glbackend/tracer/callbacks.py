"""Holds the user's function of a `pure_callback` inside a graph."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.graph import tracing
from glbackend.tracer.calls import call_watched
from glbackend.tracer.changes import Changes
from glbackend.tracer.kinds import MISSING
from glbackend.tracer.lending import share_host_memory
from glbackend.tracer.source import listed
from glbackend.tracer.state import State
from glbackend.tracer.watching import unwatched


class Callback:
    """The step that calls the user's function.

    A replay lends it the function and the stale things for each run, so that the graph keeps none
    of the user's objects alive.
    """

    def __init__(self, function: Any, adapter: Callable[..., Any]) -> None:
        """Prepare to call `adapter(function, *arrays)`.

        `function` is a pair: the user's function, and its arguments that are not tensors.
        """
        self.function: Any = function
        self._adapter = adapter
        # What the function would find out of date, since it runs before a trace's writes are made:
        self.stale_arrays: list[Any] = []  # tensors, storages and host arrays
        self.stale_places: list[tuple[Any, Any]] = []  # each is an object and a key
        trace = tracing.active.get()
        while trace is not None:
            if isinstance(trace, TensorTrace):
                trace.callbacks.append(self)
                self.stale_arrays += trace.written
            trace = trace.outer

    def lend(self, function: Any = None, arrays: Any = (), places: Any = ()) -> None:
        """Set what the next run uses. With no arguments, let go of it all."""
        self.function, self.stale_arrays, self.stale_places = function, arrays, places

    def stale_in(self, state: State, changes: Changes) -> tuple[str, str]:
        """Write the expressions for the stale arrays and places of a jitted function's replay."""
        source, stale = state.source, set(map(_identity, self.stale_arrays))
        known = [x for x in state.known.values() if _identity(x.shown) in stale]
        hidden = state.trace.shadows.keys() - state.inputs.by_storage.keys()
        arrays = {x.name for x in known} | {x.name for x, _ in changes.arrays}
        arrays |= {source.constant(x) for x in hidden if _identity(x) in stale}
        places = [f"({x.name}, {source.constant(key)})" for x, key, _ in changes.writes]
        return listed(arrays), listed(places)

    def __call__(self, *arrays: Any) -> Any:
        may_be_stale = self.stale_arrays or self.stale_places
        return unwatched(self._checked if may_be_stale else self._adapter, self.function, *arrays)

    def _checked(self, function: Any, *arrays: Any) -> Any:
        """Call the function under watch, and raise if it read something out of date.

        Each run is watched, since other values may lead it to other code.
        """
        roots = {"the callback": function[0], "its arguments": tuple(function[1])}
        call = partial(self._adapter, function, *arrays)
        result, state = call_watched(tracing.untraced(TensorTrace), call, roots, None)
        stale = set(map(_identity, self.stale_arrays))
        labels = [
            x.label
            for x in state.known.values()
            if _identity(x.value) in stale
            or (isinstance(x.value, np.ndarray) and share_host_memory(self.stale_arrays, [x.value]))
        ]
        for (target, key), holder in product(self.stale_places, state.holders.values()):
            if holder.target is not target:
                continue
            if key is MISSING and (holder.is_whole or holder.followed):
                labels.append(holder.label)
            elif key in holder.followed or key in holder.absent(state.names):
                labels.append(holder.label_of(key))
        if labels:
            raise ValueError(
                f"a callback cannot read {labels[0]}, which the traced function assigns or writes "
                "to; pass it as an argument"
            )
        return result


def _identity(value: Any) -> int:
    """Identify the elements of a tensor or a storage, and any other object by its own id."""
    if isinstance(value, Tensor):
        value = value._storage
    return id(value.root if isinstance(value, Storage) else value)
