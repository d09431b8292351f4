"""Finds the work that widens a product's narrow weights, which must fuse and never be stored."""

from glbackend.graph.fusion import has_loop
from glbackend.graph.inlining import is_move
from glbackend.graph.nodes import Apply, Call, Constant, Node, Reshape, View
from glbackend.kernels.products import MAX_DECODING_COST, Matmul

_MAX_NODES = 48  # bounds the search; decoding takes far fewer
_SMALL = 8  # a node this many times smaller than the weights, as their scales are, may be stored


def decoding_nodes(call: Node) -> set[Node]:
    """Find the large pending nodes that decode a matmul's narrow factors. Others have none."""
    if type(call) is not Call or type(call.operation) is not Matmul:
        return set()
    return {node for factor in call.inputs for node in _decoding(factor)}


def _decoding(factor: Node) -> set[Node]:
    found: set[Node] = set()
    stack, is_widened = [factor], False
    while stack:
        node = stack.pop()
        if node in found or type(node) is Constant or node.size * _SMALL < factor.size:
            continue
        if node.inputs and (type(node) in (Apply, View, Reshape) or is_move(node)):
            found.add(node)
            stack += node.inputs
        elif node.dtype.itemsize < factor.dtype.itemsize:
            is_widened = True
        elif node.size >= factor.size:
            return set()
        if len(found) > _MAX_NODES or has_loop(node):
            return set()
    cost = sum(node.cost for node in found if type(node) is Apply)
    return found if is_widened and cost <= MAX_DECODING_COST else set()
