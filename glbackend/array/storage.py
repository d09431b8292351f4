"""The elements that a tensor and its views share, and writes to them."""

from glbackend.array.host_writes import HostWrites
from glbackend.array.write_queue import (
    MAX_WRITES,
    SMALL_FRACTION,
    PinnedData,
    QueuedWrite,
    apply_writes,
)
from glbackend.core.layout import Layout, may_overlap, merged
from glbackend.graph import build, movement
from glbackend.graph.nodes import Node, View, owner, stored_form
from glbackend.graph.tracing import active
from glbackend.runtime import at_once
from glbackend.runtime.engine import Engine

# A loop that reads back what it wrote would fuse into long shaders that all differ, and compiling
# those costs far more than a launch for each step.
_MAX_RECURRENCE = 2  # pending ops


class Storage(HostWrites):
    """The value that a tensor and its views share. It can be replaced, whole or in part."""

    __slots__ = ()

    @property
    def root(self) -> "Storage":
        """Find the storage that really holds the elements. For an alias, that is its source's."""
        return self

    def in_memory(self, layout: Layout) -> Layout:
        """Find the strides that the view `layout` would have in NumPy's memory."""
        return layout

    def whole(self, engine: Engine) -> Node:
        """Return the node for the current value, applying any queued writes first."""
        if self.waiting:
            with engine.lock:
                self._replace(apply_writes(engine, self.base, self.waiting))
        return self.base

    def view(self, engine: Engine, layout: Layout) -> Node:
        """Return the node for the view `layout`.

        Queued writes are applied only if one overlaps it.
        """
        if self.waiting and layout.size:
            with engine.lock:
                first, last, wanted = layout.first, layout.last, merged(layout)
                for write in reversed(self.waiting):
                    if write.first > last or first > write.last:
                        continue
                    if write.layout == wanted:
                        if write.value.pending_ops > _MAX_RECURRENCE and active.get() is None:
                            engine.evaluate([write.value])
                        return build.reshape(write.value, layout.shape)
                    if may_overlap(write.layout, wanted):
                        self.whole(engine)
                        break
        base = stored_form(self.base)
        node = engine.admit(build.view(base, layout))
        if type(node) is View and node.size < base.size and node.size <= at_once.MAX_ELEMENTS:
            node.is_piece = True
        return node if base is self.base else build.widened(node, self.base.dtype)

    def write(self, engine: Engine, layout: Layout, value: Node) -> None:
        """Write `value`, of the view's shape and the storage's dtype, to the view `layout`."""
        if not value.size:
            return
        with engine.lock:
            self.before_write()
            if self.wrote_on_host(engine, layout, value):
                return
            self.version += 1  # before too, or an interrupt could leave views with old values
            if value.size == self.base.size:
                self._replace(engine.admit(movement.assign(self.base, layout, value)))
            elif value.size * SMALL_FRACTION <= self.base.size:
                self._enqueue(engine, QueuedWrite(merged(layout), layout.first, layout.last, value))
            else:
                self._replace(engine.admit(movement.assign(self.whole(engine), layout, value)))
            self.version += 1

    def _replace(self, node: Node) -> None:
        self.base = node
        self.waiting = ()

    def _enqueue(self, engine: Engine, write: QueuedWrite) -> None:
        engine.fallbacks.report_dtype("assign", write.value.dtype)
        if len(self.waiting) == MAX_WRITES:
            self.whole(engine)
        if not self.waiting:
            self._pinned = PinnedData(owner(self.base), engine.settings.memory_limit)
        if not self._pinned.add(write.value):
            engine.evaluate([write.value])  # which frees the data that it was made from
        self.waiting += (write,)
        if len(self.waiting) == MAX_WRITES and engine.prefers_host:
            engine.evaluate([self.whole(engine)])  # if that is on the host, later writes can be too
