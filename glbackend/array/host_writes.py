"""Writes that go straight into a storage's NumPy array, with no new node."""

from sys import getrefcount
from typing import Any

import numpy as np

from glbackend.array.versions import Versioned
from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout
from glbackend.cpu.memory import copied, is_unshared
from glbackend.cpu.reads import strided
from glbackend.graph.nodes import Buffer, Constant, Data, Node, owner, stored_form
from glbackend.graph.tracing import active
from glbackend.runtime import at_once
from glbackend.runtime.engine import Engine

_IN_PLACE_FRACTION = 4  # a write to over a quarter stays lazy, so that it can fuse or move to a GPU


class HostWrites(Versioned):
    """The methods of a `Storage` that write in place, copying the array first if it is shared."""

    __slots__ = ()

    def is_written_on_host(self, engine: Engine, size: int) -> bool:
        """Tell whether a write of `size` elements should go straight into the host array."""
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
        """Write an array or a scalar to `key` of the view `layout`. Hold the engine's lock."""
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
        """Return the host array for writing. It is copied first if anything else can see it."""
        if not self._is_unshared():
            (array,) = engine.host_arrays([self.base])
            self.base = Data(
                array.shape, array.dtype, Buffer(copied(array, array.dtype).reshape(-1))
            )
        base: Any = self.base
        base.bounds = base.buffer.texture = None
        return base.buffer.host.reshape(base.shape)

    def wrote_on_host(self, engine: Engine, layout: Layout, value: Node, key: Any = ...) -> bool:
        """Write a node in place, if it and the storage are on the host. Tell whether it did."""
        if value.checks or value.origin or not self.is_written_on_host(engine, value.size):
            return False
        engine.fallbacks.report_dtype("assign", value.dtype)
        value = stored_form(value)
        if type(value) is Constant:
            self.write_on_host(engine, layout, value.value, key)
            return True
        if owner(value).buffer is None or self.base.buffer is None:
            # Once computed, the value no longer holds the old elements, so they need no copy.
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
        """Tell, from reference counts, whether only this storage can see the host array."""
        if self.base.buffer is None or type(self.base) is Constant:
            return False
        if self._references() != _OWN_REFERENCES or self.base.buffer.host is None:
            return False
        return is_unshared([self.base.buffer.host], 0, other_owners=1)

    def _references(self) -> tuple[int, int]:
        return getrefcount(self.base), getrefcount(self.base.buffer)


# Measured, since the counts include the interpreter's own references, which vary by version.
_OWN_REFERENCES = HostWrites(Data((), np.dtype(bool), Buffer()))._references()
