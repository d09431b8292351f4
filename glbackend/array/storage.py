"""The elements that a tensor and its views share, and writes to them."""

from sys import getrefcount
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout, Shape, may_overlap, merged
from glbackend.cpu.expression import strided
from glbackend.cpu.memory import copied, is_unshared
from glbackend.graph import build, movement
from glbackend.graph.nodes import Buffer, Constant, Data, Node, View, owner, stored_form
from glbackend.graph.tracing import active
from glbackend.runtime import at_once, budgets
from glbackend.runtime.engine import Engine

# A write to a texture copies all its elements. Small writes wait, to share that copy.
_SMALL_FRACTION = 32
_MAX_WAITING = 128
_MAX_WAITING_BYTES = 16 << 20
_FEW = 4  # so many are cheaper one by one than through a table of their positions
_FEW_TRACED = 12  # a replay repays a longer shader
# A loop that reads back what it wrote would fuse into long shaders that all differ, and compiling
# those costs far more than a launch for each step.
_MAX_RECURRENCE = 2  # pending ops
_IN_PLACE_FRACTION = 4  # a larger write stays lazy, so that it can fuse or move to a GPU


class _Write(NamedTuple):
    layout: Layout  # merged
    first: int
    last: int
    value: Node


class Storage:
    """A value that can be replaced, whole or in part."""

    __slots__ = (
        *("_kept", "base", "born_in", "loan", "shows_strides", "version", "waiting"),
        *("array", "credit", "engine", "is_piece", "max_viewers", "viewers"),  # for host_storage.py
    )
    array: Any
    credit: float
    engine: Engine
    is_piece: bool
    max_viewers: int
    node: Any  # the slot of `base`, which there is None while no node shows `array`
    viewers: Any
    shows_strides: bool  # set once a caller has asked for those of a view

    def __init__(self, node: Node) -> None:
        self.base = node  # the value, but for the writes that wait
        self.version = 0
        self.waiting: tuple[_Write, ...] = ()
        trace = active.get()
        self.born_in = None if trace is None else trace.identity

    @property
    def shape(self) -> Shape:
        return self.base.shape

    @property
    def root(self) -> "Storage":
        """The storage that holds the elements: another one, for an alias."""
        return self

    def in_memory(self, layout: Layout) -> Layout:
        """Find the strides that the view `layout` would have in NumPy's memory."""
        return layout

    def whole(self, engine: Engine) -> Node:
        """The value as of now."""
        if self.waiting:
            with engine.lock:
                self._replace(self._with_waiting(engine))
        return self.base

    def view(self, engine: Engine, layout: Layout) -> Node:
        """The view `layout` of the value as of now."""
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
        """Put `value`, of its shape and dtype, in the view `layout`."""
        if not value.size:
            return
        with engine.lock:
            self.before_write()
            if self.wrote_on_host(engine, layout, value):
                return
            self.version += 1  # now as well, or an interrupt could leave views with old values
            if value.size == self.base.size:
                self._replace(engine.admit(movement.assign(self.base, layout, value)))
            elif value.size * _SMALL_FRACTION <= self.base.size:
                self._wait(engine, _Write(merged(layout), layout.first, layout.last, value))
            else:
                self._replace(engine.admit(movement.assign(self.whole(engine), layout, value)))
            self.version += 1

    def before_write(self) -> None:
        """For a subclass that holds the value in a second form."""

    def is_written_on_host(self, engine: Engine, size: int) -> bool:
        """Whether a write of `size` elements goes straight into a host array."""
        base = self.base
        if size == base.size or self.waiting or base.checks or base.origin or active.get():
            return False
        if base.dtype in engine.host_dtypes:
            return True
        is_small = size * _IN_PLACE_FRACTION <= base.size or size <= at_once.MAX_ELEMENTS
        if not (is_small and engine.prefers_host):
            return False
        buffer = owner(stored_form(base)).buffer
        if buffer is None:
            return type(base) is Constant or engine.device is None
        return buffer.texture is None

    def write_on_host(self, engine: Engine, layout: Layout, value: Any, key: Any = ...) -> None:
        """Put an array or a scalar in `key` of the view `layout`, under the engine's lock."""
        self.before_write()
        self.version += 1
        self.own_array(engine)
        base: Any = self.base
        if layout.shape:
            strided(base.buffer.host, layout)[key] = value
        else:
            base.buffer.host[layout.offset] = value
        self.version += 1

    def own_array(self, engine: Engine) -> Array:
        """Give the elements on the host, to write to. They are copied if others can see them."""
        if not self._is_unshared():
            (array,) = engine.host_arrays([self.base])
            self.base = Data(
                array.shape, array.dtype, Buffer(copied(array, array.dtype).reshape(-1))
            )
        base: Any = self.base
        base.bounds = base.buffer.texture = None
        return base.buffer.host.reshape(base.shape)

    def wrote_on_host(self, engine: Engine, layout: Layout, value: Node, key: Any = ...) -> bool:
        """`write_on_host` of a node's value, if both it and the storage are there."""
        if value.checks or value.origin or not self.is_written_on_host(engine, value.size):
            return False
        engine.fallbacks.report_dtype("assign", value.dtype)
        value = stored_form(value)
        if type(value) is Constant:
            self.write_on_host(engine, layout, value.value, key)
            return True
        if owner(value).buffer is None or self.base.buffer is None:
            # Computed first, the value lets go of the old elements, which can then be overwritten.
            engine.admit(value)
            engine.evaluate([value] if type(self.base) is Constant else [value, self.base])
        buffer = owner(value).buffer
        if buffer is None or (buffer.host is None and value.dtype not in engine.host_dtypes):
            return False
        self.write_on_host(
            engine, layout, engine.worker.host(buffer, value).reshape(value.shape), key
        )
        return True

    def _is_unshared(self) -> bool:
        """Whether no pending work and no other tensor can see the host array."""
        if self.base.buffer is None or type(self.base) is Constant:
            return False
        if self._references() != _OWN_REFERENCES or self.base.buffer.host is None:
            return False
        return is_unshared([self.base.buffer.host], 0, other_owners=1)

    def _references(self) -> tuple[int, int]:
        return getrefcount(self.base), getrefcount(self.base.buffer)

    def _replace(self, node: Node) -> None:
        self.base = node
        self.waiting = ()

    def _wait(self, engine: Engine, write: _Write) -> None:
        engine.fallbacks.report_dtype("assign", write.value.dtype)
        if len(self.waiting) == _MAX_WAITING:
            self.whole(engine)
        budget = min(_MAX_WAITING_BYTES, (engine.settings.memory_limit or np.inf) / 4)
        if not self.waiting:
            self._kept = budgets.Kept(owner(self.base))
        if not self._kept.takes(write.value, budget):
            engine.evaluate([write.value])  # so that it lets go of what it was made from
        self.waiting += (write,)
        if len(self.waiting) == _MAX_WAITING and engine.prefers_host:
            engine.evaluate([self.whole(engine)])  # if that is on the host, later writes can be too

    def _with_waiting(self, engine: Engine) -> Node:
        node, writes = self.base, self.waiting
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


Storage.node = Storage.__dict__["base"]
# Measured, since the counts include the interpreter's own references, which vary by version.
_OWN_REFERENCES = Storage(Data((), np.dtype(bool), Buffer()))._references()


def _positions(layout: Layout) -> Array:
    positions = np.array([layout.offset])
    for size, stride in layout.axes():
        positions = np.add.outer(positions, np.arange(size) * stride).reshape(-1)
    return positions
