"""Cuts the pending graph into kernels.

Walking back from the results, an elementwise node joins the operand that reads it, unless
- it is wanted anywhere else, or through two different views;
- the operand has reached one of its budgets;
- one of the two has a host dtype and the other has not;
- it is costly, and a broadcast would compute it many times over;
- it ends a long chain that an earlier kernel has already computed and thrown away.
"""

from collections.abc import Iterable
from math import prod
from operator import attrgetter
from typing import NamedTuple

from glbackend.graph.fusion import Group, Path, Use, through_views
from glbackend.graph.nodes import Apply, Call, Constant, Gather, Iota, Node, owner, reachable
from glbackend.kernels.kernel import Elementwise, Kernel, Operation

_FREE_REPEATS = 4  # recomputing for each colour channel is cheaper than a launch and a fetch
_LONG_CHAIN = 8
_ELEMENTWISE = Elementwise()
_serial = attrgetter("serial")


class Step(NamedTuple):
    """A kernel, the nodes that it reads, the node that it gives, and those that it passes over."""

    kernel: Kernel
    inputs: list[Node]
    output: Node
    fused: list[Node]


def plan(results: Iterable[Node], fuse: bool = True) -> list[Step]:
    """The steps that compute `results`, in order. The graph is left as it is."""
    roots = [node for node in map(owner, results) if node.buffer is None and node.size]
    planner = _Planner(roots, fuse)
    for node in sorted(reachable(roots), key=_serial, reverse=True):
        if node in planner.readers and node.buffer is None:
            planner.place(node)
    return [_step(*cut) for cut in reversed(planner.cuts)]


class _Planner:
    def __init__(self, roots: list[Node], fuse: bool) -> None:
        self.fuse = fuse
        # Each wanted node's only reader; None if it must be stored.
        self.readers: dict[Node, tuple[Group, Path] | None] = dict.fromkeys(roots)
        self.cuts: list[tuple[Node, Operation, list[Group]]] = []

    def place(self, node: Node) -> None:
        """Fuse `node` or give it a kernel. All its readers have been placed."""
        reader = self.readers[node]
        if reader is not None and self.fuse and _fuses(node, *reader):
            self._absorb(node, *reader)
        elif type(node) is Call:
            self.cuts.append((node, node.operation, [self._read(node, x) for x in node.inputs]))
        elif type(node) is Apply or type(node) is Gather:
            group = Group(node.shape, (node, ()), node.host_dtype is not None)
            self.cuts.append((node, _ELEMENTWISE, [group]))
            self._absorb(node, group, ())
        else:
            self.cuts.append((node, _ELEMENTWISE, [self._read(node, node)]))

    def _read(self, reader: Node, source: Node) -> Group:
        group = Group(source.shape, through_views(source, ()), reader.host_dtype is not None)
        self._want(group.result, group)
        return group

    def _absorb(self, node: Node, group: Group, path: Path) -> None:
        uses = group.absorb(node, path)
        if type(node) is Gather:
            self.readers[uses[0][0]] = None
        for use in uses:
            self._want(use, group)

    def _want(self, use: Use, group: Group) -> None:
        node, path = use
        if node.buffer is None and type(node) is not Constant and type(node) is not Iota:
            reader = (group, path)
            if self.readers.setdefault(node, reader) != reader:
                self.readers[node] = None


def _fuses(node: Node, group: Group, path: Path) -> bool:
    return (
        (type(node) is Apply or type(node) is Gather)
        and group.has_room_for(node)
        and group.on_host == (node.host_dtype is not None)
        and not (path and node.costly and prod(view.repeats for view in path) > _FREE_REPEATS)
        and not (node.was_fused and node.pending_ops >= _LONG_CHAIN)
    )


def _step(output: Node, operation: Operation, groups: list[Group]) -> Step:
    operands, inputs, fused = [], [], []
    for group in groups:
        operand, sources = group.operand()
        operands.append(operand)
        inputs += sources
        fused += [node for node, _ in group.members]
    kernel = Kernel(operation, tuple(operands), output.shape, output.dtype)
    return Step(kernel, inputs, output, fused)
