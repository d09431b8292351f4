"""Makes all of a replay's writes, or none if it is interrupted before the first."""

from typing import Any

from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.core.layout import contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.runtime.engine import Engine
from glbackend.tracer.turns import turn


def commit(writes: list[tuple[Any, ...]]) -> None:
    """Make each write, which is a function and its arguments, and must be safe to repeat.

    After an interrupt they are all made again, so that none is left out.
    """
    if (written := turn.written) is not None:
        written.update([id(part) for write in writes for part in write[1:3]])
    try:
        for write in writes:
            write[0](*write[1:])
    except BaseException:
        for write in writes:
            write[0](*write[1:])
        raise


def put_tensor(x: Tensor, node: Node) -> None:
    """Give a tensor the value `node`, by the quickest way that its storage allows."""
    storage = x._storage
    if x._layout is None and type(storage) is Storage and node.shape == storage.base.shape:
        storage.version += 1
        storage.base, storage.waiting = node, ()
    else:
        x._overwrite(build.reshape(node, x.shape))


def put_storage(engine: Engine, storage: Storage, node: Node) -> None:
    storage.write(engine, contiguous(node.shape), node)
