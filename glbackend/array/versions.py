"""The state of a storage: its latest node, the writes queued on it, and its version."""

from typing import Any

from glbackend.array.write_queue import QueuedWrite
from glbackend.core.layout import Shape
from glbackend.graph.nodes import Node
from glbackend.graph.tracing import active
from glbackend.runtime.engine import Engine


class Versioned:
    """The fields of a `Storage`.

    A write replaces `base` with a new node, so results recorded earlier keep their values. It also
    raises `version`, which tells views and traces that what they remember is out of date.
    """

    # A storage can change its class, so the slots that those subclasses use are all declared here.
    __slots__ = (
        *("_pinned", "base", "born_in", "loan", "shows_strides", "version", "waiting"),
        *("array", "credit", "engine", "is_piece", "max_viewers", "viewers"),  # for host_storage.py
        *("conversion", "source"),  # for aliases.py
    )
    array: Any
    credit: float
    engine: Engine
    is_piece: bool
    max_viewers: int
    node: Any  # another name for the slot `base`, which a `HostStorage` hides behind a property
    source: Any
    viewers: Any
    shows_strides: bool  # set once a caller has asked for the strides of a view

    def __init__(self, node: Node) -> None:
        self.base = node  # the value, without the queued writes
        self.version = 0
        self.waiting: tuple[QueuedWrite, ...] = ()
        trace = active.get()
        self.born_in = None if trace is None else trace.identity  # the trace that made it

    @property
    def shape(self) -> Shape:
        return self.base.shape

    def before_write(self) -> None:
        """Prepare for a write. A subclass that holds the value in a second form drops that here."""


Versioned.node = Versioned.__dict__["base"]
