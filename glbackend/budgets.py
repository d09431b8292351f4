"""How much may wait. Callers never ask for an evaluation, so pending work is forced past this."""

from glbackend.graph.nodes import Call, Node, reachable

MAX_PENDING_OPS = 512
MAX_PINNED_BYTES = 256 << 20
_PINNED_PER_RESULT = 16  # or this many times the result, so that large arrays still fuse


def is_due(node: Node, memory_limit: int | None) -> bool:
    """Whether so much waits behind the new `node` that it should be computed now."""
    # A Call is stored anyway, so forcing one early costs no fusion.
    slack = 2 if type(node) is Call else 1
    if not _past_budget(node, slack, memory_limit):
        return False
    _recount(node)
    return _past_budget(node, 2 * slack, memory_limit)


def _past_budget(node: Node, divisor: int, memory_limit: int | None) -> bool:
    if node.pending_ops * divisor > MAX_PENDING_OPS:
        return True
    pinned = node.pinned_bytes * divisor
    if memory_limit is not None and pinned > memory_limit // 2:
        return True
    return pinned > MAX_PINNED_BYTES and pinned > _PINNED_PER_RESULT * node.nbytes


def _recount(node: Node) -> None:
    """Replace a node's upper bounds with exact figures."""
    behind = reachable([node])
    node.pending_ops = sum(1 for source in behind if source.inputs)
    node.pinned_bytes = sum(source.nbytes for source in behind if source.buffer is not None)
