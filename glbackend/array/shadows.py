"""While a function is traced, a tensor from outside is read and written through a shadow."""

from collections.abc import Callable
from typing import NamedTuple

from glbackend.array.storage import Storage
from glbackend.graph.nodes import Node
from glbackend.graph.tracing import Trace
from glbackend.runtime.engine import Engine


class Shadow(NamedTuple):
    storage: Storage  # what the traced function reads and writes
    node: Node  # the value that it starts with
    backend: object
    version: int  # of the real storage, when it was captured


class TensorTrace(Trace):
    """A trace that leaves the tensors outside it as they are, also for other threads."""

    def __init__(self) -> None:
        super().__init__()
        self.shadows: dict[Storage, Shadow] = {}  # by the real storage
        self.reshaped: set[Storage] = set()  # those of which a reshape made a view
        self.inspected: set[Storage] = set()  # those whose strides the function has seen

    def shadow(self, storage: Storage, backend: object, engine: Engine) -> Storage:
        """The storage that the traced function uses in place of `storage`."""
        if storage.born_in is self.identity:
            return storage
        if storage not in self.shadows:
            self.add_shadow(storage, backend, engine, self.capture)
        return self.shadows[storage].storage

    def add_shadow(
        self, storage: Storage, backend: object, engine: Engine, stand_in: Callable[[Node], Node]
    ) -> Node:
        with engine.lock:
            version, node = storage.version, stand_in(self.outside(storage.whole, engine))
        self.shadows[storage] = Shadow(Storage(node), node, backend, version)
        return node
