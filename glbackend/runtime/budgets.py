"""Limits on a tensor's size, on pending work, and on the memory that pending work keeps alive.

Pending work that passes a limit is computed early.
"""

import weakref

from glbackend.core.dtypes import DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.glsl.storage import MAX_ELEMENTS
from glbackend.graph.checks import values_of
from glbackend.graph.nodes import Call, Composite, Node, owner, recount

MAX_HOST_ELEMENTS = 1 << 38  # a terabyte of float32

MAX_CHECKS = 16  # that a node carries before those of one rule are merged
MAX_RULES = 64  # among a node's checks, before they are read and the passing ones dropped

MAX_PENDING_OPS = 512  # behind one node, which bounds the time to plan an unread loop
MAX_PINNED_BYTES = 256 << 20  # of stored inputs that one pending node may keep alive,
_PINNED_PER_RESULT = 16  # or this many times the result, so that large arrays still fuse
_SMALL_BYTES = 1 << 20  # a result of this size always fits

_SHRINKING = 8  # a summary is at least this many times smaller than its source,
_SMALL_SOURCE = 1024  # which has at least this many elements
_FUSED_SOURCES = 8  # sources that may wait whatever their size: a normalization has several
_SHARE_OF_LIMIT = 8  # summaries may keep 1 / this of `memory_limit` alive
_RECOUNT_EVERY = 1024  # summaries, between sweeps for those that are dead or computed


def max_elements(mode: str) -> int:
    """Return the most elements that a tensor may have. In mode "gl" it must fit in a texture."""
    return MAX_ELEMENTS if mode == "gl" else MAX_HOST_ELEMENTS


def check_size(node: Node, mode: str, host_dtypes: frozenset[DType]) -> None:
    """Raise OutOfMemoryError if `node` is too large. One of `host_dtypes` needs no texture."""
    limit = MAX_HOST_ELEMENTS if node.wide_dtype in host_dtypes else max_elements(mode)
    if node.size > limit:
        raise OutOfMemoryError(
            f"shape {node.shape} has {node.size:,} elements ({node.nbytes:,} bytes); "
            f'in mode "{mode}" a tensor has at most {limit:,}'
        )


def is_due(node: Node, memory_limit: int | None) -> bool:
    """Tell whether too much work or memory is pending behind `node`, so that it must run now."""
    if not _is_past(node, memory_limit, 1):
        return False
    # The running totals count shared inputs twice, so recount before forcing evaluation.
    recount(node)
    return _is_past(node, memory_limit, 2)


def due_with_checks(node: Node) -> list[Node]:
    """List the nodes to compute when `node` carries too many checks.

    Computing the node itself gives a loop a fresh start, so that its plans repeat. But a node that
    is larger than its inputs, such as a broadcast on its way to a sum, may not fit in memory. Then
    only the checks are computed.
    """
    return [node] if node.nbytes <= max(node.pinned_bytes, _SMALL_BYTES) else values_of([node])


def _is_past(node: Node, memory_limit: int | None, divisor: int) -> bool:
    """Tell whether the ops or bytes behind `node` exceed their budget divided by `divisor`."""
    if type(node) is Call:  # it is stored anyway, so forcing it early costs little fusion
        divisor *= 2
    elif type(node) is Composite:  # forcing this costs none, but a product loses its epilogue
        divisor *= 4
    if node.pending_ops * divisor > MAX_PENDING_OPS:
        return True
    pinned = node.pinned_bytes * divisor
    if memory_limit is not None and pinned > memory_limit // 2:
        return node.pinned_bytes > 2 * node.nbytes  # or else storing it could free next to nothing
    # A narrow result counts as 32 bits wide, or each comparison would cut a chain in two.
    return pinned > MAX_PINNED_BYTES and pinned > _PINNED_PER_RESULT * _wide_bytes(node)


def _wide_bytes(node: Node) -> int:
    return node.size * max(node.dtype.itemsize, 4)


class Summaries:
    """A list of pending results that are much smaller than their sources, such as `x.max()`.

    A program may collect one from each step of a simulation. Each is within its own budget, but
    together they would keep every step's state alive.
    """

    def __init__(self, memory_limit: int | None) -> None:
        self._budget = min(MAX_PINNED_BYTES, (memory_limit or 1 << 62) // _SHARE_OF_LIMIT)
        self._free_sources = 0 if memory_limit else _FUSED_SOURCES
        # Each summary, with its source's serial number and bytes.
        self._waiting: list[tuple[weakref.ref[Node], int, int]] = []
        self._sources: dict[int, int] = {}
        self._bytes = 0
        self._recount_at = _RECOUNT_EVERY

    @staticmethod
    def shrinks(node: Node, source: Node) -> bool:
        return source.size >= _SMALL_SOURCE and source.size >= _SHRINKING * node.size

    def add(self, node: Node, source: Node) -> list[Node]:
        """Note that `node` keeps `source` alive, and return the nodes that must now be computed."""
        source = owner(source)
        self._note(weakref.ref(owner(node)), source.serial, _wide_bytes(source))
        if not self._is_past(1) and len(self._waiting) < self._recount_at:
            return []
        alive = [(x, entry) for entry in self._waiting if (x := entry[0]()) and x.buffer is None]
        self._clear()
        for _, entry in alive:
            self._note(*entry)
        self._recount_at = 2 * len(alive) + _RECOUNT_EVERY
        if not self._is_past(2):
            return []
        self._clear()
        return [summary for summary, _ in alive]

    def _is_past(self, divisor: int) -> bool:
        return self._bytes * divisor > self._budget and len(self._sources) > self._free_sources

    def _note(self, summary: weakref.ref[Node], serial: int, nbytes: int) -> None:
        self._waiting.append((summary, serial, nbytes))
        if serial not in self._sources:
            self._sources[serial] = nbytes
            self._bytes += nbytes

    def _clear(self) -> None:
        self._waiting, self._sources, self._bytes = [], {}, 0
