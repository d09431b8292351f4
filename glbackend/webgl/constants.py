"""Work that depends on no input is done once: at export, or at load if that embeds less."""

from operator import attrgetter

from glbackend.graph.nodes import Apply, Call, Node, Reshape, View, reachable
from glbackend.runtime.engine import Engine
from glbackend.webgl.recorder import Input


def fold_constants(results: list[Node], numpy: Engine) -> list[Node]:
    """Compute the constants to embed. Return the others that are too costly to fuse into a run."""
    nodes = sorted(reachable(results), key=attrgetter("serial"))
    varying: set[Node] = set()
    for node in nodes:
        if type(node) is Input or not varying.isdisjoint(node.inputs):
            varying.add(node)
    read_by_run = {*results, *(source for node in varying for source in node.inputs)}
    wanted = set(read_by_run)
    at_export, at_load = [], []
    for node in reversed(nodes):
        if node in varying or node not in wanted or not node.inputs:
            continue
        if _is_embedded(node):
            at_export.append(node)
            continue
        wanted.update(node.inputs)
        if node in read_by_run and isinstance(node, View | Reshape):
            read_by_run.update(node.inputs)
        elif node in read_by_run and node.costly:
            at_load.append(node)
    numpy.evaluate(at_export)
    return at_load


def _is_embedded(node: Node) -> bool:
    """Whether the module should hold `node`'s value, and not what it is made from."""
    if isinstance(node, View | Reshape) and node.size >= node.inputs[0].size:
        return False
    behind = reachable([node])
    if any(type(x) is Apply and x.op.snippet and x.op.snippet.shader_only for x in behind):
        return False
    if node.host_dtype is not None or type(node) is Call:  # perhaps recorded for NumPy alone
        return True
    return node.nbytes <= sum(source.nbytes for source in behind if source.buffer is not None)
