"""The elements that a tensor and its views share, and writes to them."""

from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout, merged
from glbackend.core.recording import recording
from glbackend.graph import build, movement
from glbackend.graph.nodes import Node
from glbackend.runtime.engine import Engine

# Values never change, so a write copies all the elements. Small writes wait, to share that copy.
_SMALL_FRACTION = 32
_MAX_WAITING = 128
_MAX_WAITING_BYTES = 16 << 20
_FEW = 4  # so many are cheaper one by one than through a table of their positions


class _Write(NamedTuple):
    layout: Layout  # merged
    first: int
    last: int
    value: Node


class Storage:
    """A value that can be replaced, whole or in part."""

    __slots__ = ("_waiting", "base", "made_under", "version")

    def __init__(self, node: Node) -> None:
        self.base = node  # the value, but for the writes that wait
        self.version = 0
        self.made_under = recording.get()
        self._waiting: tuple[_Write, ...] = ()

    def whole(self, engine: Engine) -> Node:
        """The value as of now."""
        if self._waiting:
            with engine.lock:
                self._replace(self._with_waiting(engine))
        return self.base

    def view(self, engine: Engine, layout: Layout) -> Node:
        """The view `layout` of the value as of now."""
        if self._waiting and layout.size:
            with engine.lock:
                first, last = layout.first, layout.last
                for write in reversed(self._waiting):
                    if write.first <= last and first <= write.last:
                        if write.layout == merged(layout):
                            return build.reshape(write.value, layout.shape)
                        self.whole(engine)
                        break
        return engine.admit(build.view(self.base, layout))

    def write(self, engine: Engine, layout: Layout, value: Node) -> None:
        """Put `value`, of its shape and dtype, in the view `layout`."""
        if not value.size:
            return
        with engine.lock:
            self.version += 1  # now as well, or an interrupt could leave views with old values
            if value.size == self.base.size:
                self._replace(engine.admit(movement.assign(self.base, layout, value)))
            elif value.size * _SMALL_FRACTION <= self.base.size:
                self._wait(engine, _Write(merged(layout), layout.first, layout.last, value))
            else:
                self._replace(engine.admit(movement.assign(self.whole(engine), layout, value)))
            self.version += 1

    def _replace(self, node: Node) -> None:
        self.base = node
        self._waiting = ()

    def _wait(self, engine: Engine, write: _Write) -> None:
        engine.report_dtype("assign", write.value.dtype)
        if len(self._waiting) == _MAX_WAITING:
            self.whole(engine)
        budget = min(_MAX_WAITING_BYTES, (engine.settings.memory_limit or np.inf) / 4)
        if write.value.pinned_bytes * (len(self._waiting) + 1) > budget:
            engine.evaluate([write.value])  # so that it lets go of what it was made from
        self._waiting += (write,)

    def _with_waiting(self, engine: Engine) -> Node:
        node, writes = self.base, self._waiting
        if len(writes) <= _FEW:
            for layout, _, _, value in writes:
                node = engine.admit(movement.assign(node, layout, value))
            return node
        positions = np.concatenate([_positions(write.layout) for write in writes])
        parts = [build.reshape(write.value, (write.value.size,)) for write in writes]
        values = engine.admit(movement.concat(parts, 0))
        flat = build.reshape(node, (node.size,))
        written = movement.scatter(flat, positions, values, 0, engine.has_shaders)
        return build.reshape(engine.admit(written), node.shape)


def _positions(layout: Layout) -> Array:
    positions = np.array([layout.offset])
    for size, stride in layout.axes():
        positions = np.add.outer(positions, np.arange(size) * stride).reshape(-1)
    return positions
