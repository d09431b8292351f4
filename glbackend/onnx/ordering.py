"""Sorts a graph's nodes. Some tools leave them out of order, as ONNX Runtime's for float16 does."""

from collections import defaultdict
from collections.abc import Iterable

from onnx import GraphProto, NodeProto

from glbackend.onnx.weights import stored_name


def sorted_nodes(nodes: Iterable[NodeProto], defined: set[str]) -> list[NodeProto]:
    """Sort the nodes topologically. Any that read a name which nothing makes come last."""
    known, ordered = {"", *defined}, []
    waiting: defaultdict[str, list[NodeProto]] = defaultdict(list)
    for first in nodes:
        candidates = [first]
        for node in candidates:
            if lacking := _reads(node) - known:
                waiting[min(lacking)].append(node)
                continue
            ordered.append(node)
            known.update(node.output)
            candidates += [x for name in node.output for x in waiting.pop(name, ())]
    return ordered + [node for group in waiting.values() for node in group]


def _reads(node: NodeProto) -> set[str]:
    return set(node.input).union(*(_captured(x.g) for x in node.attribute if x.HasField("g")))


def _captured(graph: GraphProto) -> set[str]:
    own = {x.name for x in graph.input}.union(*(node.output for node in graph.node))
    own.update(map(stored_name, graph.initializer), map(stored_name, graph.sparse_initializer))
    return {x.name for x in graph.output}.union(*map(_reads, graph.node)) - own
