"""Finds what a traced function has changed in Python's state, and puts it all back."""

from typing import Any, NamedTuple

import numpy as np

from glbackend.tracer import snapshots
from glbackend.tracer.holders import Holder, ItemHolder, refill_builtin
from glbackend.tracer.kinds import MISSING
from glbackend.tracer.state import Known, State


class Write(NamedTuple):
    """An assignment to a place. With `MISSING` as its key, it replaces a container's entries."""

    holder: Holder
    key: Any
    value: Any

    @property
    def replaced(self) -> Any:
        """What was there before the call."""
        if self.key is not MISSING:
            return self.holder.before.get(self.key, MISSING)
        assert isinstance(self.holder, ItemHolder)
        return self.holder.entries(self.holder.before)


class Changes:
    """The assignments, and the writes to captured arrays, that a traced call has made."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.writes: list[Write] = []
        self.is_disturbed = False  # something else has changed a place that it read
        for holder in state.holders.values():
            if isinstance(holder, ItemHolder) and holder.is_rearranged():
                self.writes.append(Write(holder, MISSING, holder.entries(holder.contents())))
                continue
            for key, value in holder.changes().items():
                if holder.may_be_stored(key, state.names):
                    self.writes.append(Write(holder, key, value))
                elif key in holder.followed:
                    self.is_disturbed = True
        self.arrays: list[tuple[Known, Any]] = [  # with their new elements
            (state.known[at], np.array(snapshots.elements_of(state.known[at].value)))
            for at, snapshot in state.arrays.items()
            if not snapshot.matches(state.known[at].value)
        ]

    def undo(self) -> None:
        """Undo the writes, and remove the stand-ins. It is safe to call this twice."""
        for write in self.writes:
            holder: Any = write.holder
            if write.key is MISSING:
                refill_builtin(holder.base, holder.target, write.replaced)
            else:
                holder.put(write.key, write.replaced)
        for holder in self._state.holders.values():
            for key in holder.followed:
                shown = holder.given[key]
                if shown is not holder.before[key] and holder.current(key) is shown:
                    holder.put(key, holder.before[key])
        for scope in self._state.lent_id:
            scope.pop("id", None)
        for known, elements in self.arrays:
            before = self._state.arrays[id(known.value)].elements()
            if elements.shape == before.shape:
                snapshots.put_elements(known.value, before)
