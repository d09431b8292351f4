"""Small writes to a storage, which wait in a queue and are then applied together.

A write to a texture copies all its elements, so it pays to let many writes share one copy.
"""

from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout
from glbackend.graph import build, movement
from glbackend.graph.nodes import Node
from glbackend.graph.tracing import active
from glbackend.runtime.engine import Engine

SMALL_FRACTION = 32  # a write is queued if the storage has at least this many times its elements
MAX_WRITES = 128  # in a queue, which each read of a view searches
_MAX_BYTES = 16 << 20  # of other data that the queued values may keep alive
_FEW = 4  # this many writes are cheaper one by one than as a scatter
_FEW_TRACED = 12  # in a trace, where many replays repay a longer shader


class QueuedWrite(NamedTuple):
    """A queued write of `value` to a view, whose lowest and highest positions are given too."""

    layout: Layout  # merged
    first: int
    last: int
    value: Node


class PinnedData:
    """A count of the stored data that queued writes keep alive, besides the storage's own."""

    def __init__(self, own: Node, memory_limit: int | None) -> None:
        self._counted = {own.serial}
        self._room = min(_MAX_BYTES, (memory_limit or np.inf) / 4)

    def add(self, value: Node) -> bool:
        """Count the data behind `value`. Return False, counting none, if it is over the budget."""
        found: dict[int, Node] = {}
        stack = [value]
        while stack:
            node = stack.pop()
            if node.serial not in self._counted and node.serial not in found:
                found[node.serial] = node
                stack += node.inputs
        more = sum([node.pinned_bytes for node in found.values() if not node.inputs])
        if more > self._room:
            return False
        self._room -= more
        self._counted.update(found)
        return True


def apply_writes(engine: Engine, node: Node, writes: tuple[QueuedWrite, ...]) -> Node:
    """Make the node for `node` after `writes`: an assignment for each, or one scatter for all."""
    if len(writes) <= (_FEW if active.get() is None else _FEW_TRACED):
        for layout, _, _, value in writes:
            node = engine.admit(movement.assign(node, layout, value))
        return node
    positions = np.concatenate([_positions(write.layout) for write in writes])
    parts = [build.reshape(write.value, (write.value.size,)) for write in writes]
    values = engine.admit(movement.concat(parts, 0))
    flat = build.reshape(node, (node.size,))
    written = movement.scatter_known(flat, positions, values, 0)
    return build.reshape(engine.admit(written), node.shape)


def _positions(layout: Layout) -> Array:
    positions = np.array([layout.offset])
    for size, stride in layout.axes():
        positions = np.add.outer(positions, np.arange(size) * stride).reshape(-1)
    return positions
