"""Finds the work in a traced function that depends on no argument, and so can be done once.

Such work is cut off here, so that it fuses with nothing that varies. An executable then puts it in
its setup, along with every other pass that reads only fixed data.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from glbackend.graph.narrow_weights import decoding_nodes
from glbackend.graph.nodes import (
    Apply,
    Call,
    Constant,
    Node,
    Output,
    Reshape,
    View,
    copy_graph,
    host_dtype,
    in_order,
    placeholder,
    reachable,
)
from glbackend.kernels.expression import Variable
from glbackend.kernels.movement import Concat


class Hoisting(NamedTuple):
    """A graph, split into the work to do once and the work of each run."""

    results: Sequence[Node]
    fixed: list[Node]  # the stored nodes that either part reads, but for the arguments
    stand_ins: dict[Node, Node]  # for each node to compute once, its placeholder behind `results`


def hoist(results: Sequence[Node], arguments: Collection[Node]) -> Hoisting:
    """Cut the work that is worth doing only once out of the graph behind `results`."""
    varying = varying_nodes(results, arguments)
    fixed = [x for x in in_order(reachable(results) - varying) if x.buffer is not None]
    compact, costly = hoisted_nodes(results, varying)
    stand_ins = {node: placeholder(node) for node in in_order([*compact, *costly])}
    if stand_ins:
        twins = copy_graph(results, lambda x: x if x.buffer is not None else stand_ins.get(x))
        results = [twins[node] for node in results]
    return Hoisting(results, fixed, stand_ins)


def varying_nodes(results: Sequence[Node], arguments: Collection[Node]) -> set[Node]:
    """Find the nodes behind `results` that depend on `arguments` or on a variable."""
    varying = set(arguments)
    for node in in_order(reachable(results)):
        is_variable = type(node) is Constant and isinstance(node.value, Variable)
        if is_variable or not varying.isdisjoint(node.inputs):
            varying.add(node)
    return varying


def hoisted_nodes(results: Sequence[Node], varying: set[Node]) -> tuple[list[Node], list[Node]]:
    """List the fixed nodes to compute once: the compact ones, and those too costly to repeat.

    A compact node may replace what it is made from. Cheap work that widens its data, such as
    dequantizing weights, is in neither list: it fuses into its reader, and the data stays narrow.
    """
    read_by_run = {*results, *(source for node in varying for source in node.inputs)}
    wanted = set(read_by_run)
    decoding = {node for call in varying for node in decoding_nodes(call)}
    compact, costly = [], []
    for node in reversed(in_order(reachable(results))):
        if node in varying or node not in wanted or not node.inputs:
            continue
        if node not in decoding and _is_compact(node):
            compact.append(node)
            continue
        wanted.update(node.inputs)
        if node in read_by_run and isinstance(node, View | Reshape):
            read_by_run.update(node.inputs)
        elif node in read_by_run and node.costly and node not in decoding:
            costly.append(node)
    return compact, costly


def is_shader_only(node: Node) -> bool:
    """Tell whether `node` is a user's op or kernel that has no NumPy twin."""
    if type(node) is Call:
        return node.operation.shader_only
    return type(node) is Apply and node.op.snippet is not None and node.op.snippet.shader_only


def _is_compact(node: Node) -> bool:
    """Tell whether `node` would be stored anyway, or is no larger than the data behind it."""
    if isinstance(node, View | Reshape) and node.size >= node.inputs[0].size:
        return False
    behind = reachable([node])
    if any(map(is_shader_only, behind)):
        return False  # an export computes compact nodes on NumPy
    is_stored = type(node) is Output or (type(node) is Call and type(node.operation) is not Concat)
    if is_stored or host_dtype(node, doubles=False) is not None:
        return True
    return node.nbytes <= sum(source.nbytes for source in behind if source.buffer is not None)
