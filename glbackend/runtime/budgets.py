"""How much may wait. Callers never ask for an evaluation, so pending work is forced past this."""

from glbackend.graph.nodes import Call, Node, reachable

MAX_PENDING_OPS = 512
MAX_PINNED_BYTES = 256 << 20
_PINNED_PER_RESULT = 16  # or this many times the result, so that large arrays still fuse
_SHARE_OF_LIMIT = 64  # a reduction may keep 1 / this of `memory_limit` waiting


def is_due(node: Node, memory_limit: int | None) -> bool:
    """Whether exact figures confirm that `node`, which `is_past` a budget, should be computed."""
    _recount(node)
    return is_past(node, memory_limit, 2)


def is_past(node: Node, memory_limit: int | None, divisor: int = 1) -> bool:
    """Whether `node`'s figures, which may be upper bounds, are past 1 / `divisor` of a budget."""
    if type(node) is Call:  # it is stored anyway, so forcing it early costs no fusion
        divisor *= 2
    if node.pending_ops * divisor > MAX_PENDING_OPS:
        return True
    pinned = node.pinned_bytes * divisor
    if memory_limit is not None and pinned > memory_limit // 2:
        return node.pinned_bytes > 2 * node.nbytes  # or else storing it could free next to nothing
    # A narrow result counts as 32 bits wide, or each comparison would cut a chain in two.
    result_bytes = max(node.nbytes, 4 * node.size)
    return pinned > MAX_PINNED_BYTES and pinned > _PINNED_PER_RESULT * result_bytes


def pins_too_much(reduction: Node, memory_limit: int | None) -> bool:
    """Whether a reduction should run now: callers collect many, and each holds all its input."""
    return memory_limit is not None and reduction.pinned_bytes * _SHARE_OF_LIMIT > memory_limit


def _recount(node: Node) -> None:
    """Replace a node's upper bounds with exact figures."""
    behind = reachable([node])
    node.pending_ops = sum(1 for source in behind if source.inputs)
    node.pinned_bytes = sum(source.nbytes for source in behind if source.buffer is not None)
