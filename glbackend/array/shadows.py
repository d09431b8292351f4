"""Shadow storages: the private copies through which a traced function uses outside tensors."""

from typing import Any, NamedTuple

from glbackend.array.storage import Storage
from glbackend.graph.nodes import Node
from glbackend.graph.tracing import Trace
from glbackend.runtime.engine import Engine


class Shadow(NamedTuple):
    """A trace's copy of a storage from outside."""

    storage: Storage  # what the traced function reads and writes
    node: Node  # the value that it starts with
    backend: Any
    version: int  # of the real storage, when it was captured


class TensorTrace(Trace):
    """A trace that leaves outside tensors unchanged, so that other threads never see its writes."""

    def __init__(self) -> None:
        super().__init__()
        self.shadows: dict[Storage, Shadow] = {}  # by the real storage
        self.arguments: set[Storage] = set()  # the real ones whose values Python may not read
        self.reshaped: set[Storage] = set()  # those whose strides chose between view and copy
        self.inspected: set[Storage] = set()  # those whose strides the function has seen
        self.compared: set[Storage] = set()  # those that it has tested for shared memory
        self.callbacks: list[Any] = []  # of the calls of `pure_callback`, also in inner traces
        self.shifted: dict[Any, Storage] = {}  # dynamic views, by their source and key

    @property
    def written(self) -> list[Storage]:
        """The real storages that the function has written to so far."""
        return [real for real, shadow in self.shadows.items() if shadow.storage.version]

    def shadow(self, storage: Storage, backend: object, engine: Engine) -> Storage:
        """Find the storage that the traced function uses in place of `storage`."""
        if storage.born_in is self.identity:
            return storage
        if storage not in self.shadows:
            outer = self.outer
            seen = storage
            if isinstance(outer, TensorTrace):
                seen = self.outside(outer.shadow, storage, backend, engine)
            with engine.lock:
                version, value = seen.version, self.outside(seen.whole, engine)
            node = self.argument(value) if storage in self.arguments else self.capture(value)
            self.shadows[storage] = Shadow(Storage(node), node, backend, version)
        return self.shadows[storage].storage
