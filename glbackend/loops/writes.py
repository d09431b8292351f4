"""Passes in-place writes to a loop's carry on to the caller's tensors, as a plain loop would."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from glbackend.array import nesting
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.core.layout import may_overlap
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.loops.carries import TensorSlot
from glbackend.loops.trace import Carry, LoopTrace
from glbackend.ops.arithmetic import WHERE
from glbackend.ops.comparison import EQUAL
from glbackend.ops.division import REMAINDER


class Travels:
    """Follows each of the carry's tensors from slot to slot, as a swap of two buffers moves it."""

    def __init__(self, trace: LoopTrace, slots: Sequence[TensorSlot]) -> None:
        self._trace, self._slots = trace, slots
        by_storage = {slot.storage: slot for slot in slots}
        sources = {x: by_storage.get(_root(x.result)) for x in slots}
        self._next = {source: slot for slot, source in sources.items() if source is not None}
        # The slots whose tensor is written, in this step or in a later one.
        self.written = {slot for slot in slots if slot.storage.version}
        while more := {sources[x] for x in self.written} - self.written - {None}:
            self.written |= more  # type: ignore[arg-type]

    def are_shared(self, rows: Sequence[Tensor], others: Sequence[Any], arrays: list[Any]) -> bool:
        """Tell whether written elements also show in a second place, which the loop would miss.

        `rows` are a step's rows of `others`, the tensors that it scans. `arrays` are all of NumPy's
        arrays that it reads.
        """
        trace, slots = self._trace, self._slots
        captured = {real.root for real in trace.shadows}
        changed = {real.root for real in trace.written}
        firsts, results = [x.first for x in slots], [x.result for x in slots]
        if any(_root(x) in changed for x in (*firsts, *results, *others)):
            return True
        if any(row._storage.version for row in rows):
            return True
        outer = {*captured, *[row._storage for row in rows]}
        for at, slot in enumerate(slots):
            if slot in self.written and (
                _root(slot.first) in captured
                or _root(slot.result) in outer
                or not slot.result._writable
                or not self._stays_whole(slot.result)
                or _overlaps(slot.first, [*firsts[:at], *firsts[at + 1 :], *others])
                or _overlaps(slot.result, [*results[:at], *results[at + 1 :]])
            ):
                return True
        return bool(self.written) and any(np.may_share_memory(*x) for x in combinations(arrays, 2))

    def place_at_end(self, slot: TensorSlot) -> TensorSlot | None:
        """Find the slot that holds the caller's tensor at the end. Return None if that is unknown.

        So too if the tensor leaves the carry.
        """
        path, is_cycle = self._path(slot)
        steps = self._trace.steps
        if not (is_cycle and all(self._stays_whole(x.result) for x in path)):
            return None
        if len(path) == 1:
            return slot
        return (
            path[steps % len(path)] if isinstance(steps, int) and not self._trace.may_stop else None
        )

    def tracking(self, slot: TensorSlot, first: Node) -> Carry:
        """Make one more carry, which holds the latest elements of the caller's tensor."""
        path, is_cycle = self._path(slot)
        done, node = self._trace.steps_done, self._trace.argument(first)
        turn = build.elementwise(REMAINDER, [done, len(path)]) if is_cycle else done
        following = node
        for at, place in enumerate(path):
            is_there = build.elementwise(EQUAL, [turn, at])
            following = build.elementwise(WHERE, [is_there, place.given._node, following])
        return Carry(node, first, following)

    def _path(self, slot: TensorSlot) -> tuple[list[TensorSlot], bool]:
        """List the slots that a tensor passes through, and tell whether it returns to the first."""
        path = [slot]
        while (following := self._next.get(path[-1])) not in (None, *path):
            path.append(following)  # type: ignore[arg-type]
        return path, following is slot

    def _stays_whole(self, result: Tensor) -> bool:
        """Tell whether a result is a new tensor or all of a slot's, and not a partial view."""
        root = _root(result)
        if all(root is not slot.storage for slot in self._slots):
            return True
        is_whole = result._strided.is_whole(root.base.size) and result.shape == root.shape
        return result._storage is root and is_whole


class CarryAssignments:
    """What a step assigns in the lists, dicts and dataclasses of its carry, which are copies."""

    def __init__(self, given: Any) -> None:
        self._made = nesting.Assignments(given)
        self._keys: dict[int, list[Any]] = {}  # that were assigned to, by the container's number
        self.obstacle: str | None = None  # why only the plain loop can make them

    def compare(self, returned: Any) -> None:
        """Find the assignments, once the step has returned its carry."""
        places = dict(enumerate(nesting.containers_in(returned)))
        for at, copy in enumerate(self._made.containers):
            if keys := self._made.keys(at):
                self._keys[at] = keys
                if places.get(at) is not copy:
                    self.obstacle = "it assigns in a container of its carry, and returns another"
            for name in self._made.attributes(at):
                self.obstacle = f"it assigns to {name} in its carry, which is not a field"
        del self._made

    def repeat(self, last: Any, originals: Sequence[Any]) -> None:
        """Make the assignments in the caller's containers, with the values of the `last` carry."""
        containers = nesting.containers_in(last) if self._keys else []
        for at, keys in self._keys.items():
            items = nesting.items_of(containers[at])
            new = nesting.items_of(originals[at]) | {key: items[key] for key in keys}
            nesting.refill(originals[at], new)


def _root(x: Tensor) -> Storage:
    return x._storage.root


def _overlaps(x: Tensor, others: Sequence[Tensor]) -> bool:
    return any(
        _root(x) is _root(y)
        and (x._storage is not y._storage or may_overlap(x._strided, y._strided))
        for y in others
    )
