"""Cuts the pending graph into kernels.

Walking back from the results, an elementwise node joins the operand that reads it, unless
- it is wanted anywhere else, or through two different views;
- the operand has reached one of its budgets;
- one of the two has a host dtype and the other has not;
- it has a user's loop, which could use up the iterations that the driver allows a whole shader;
- it is costly, and a broadcast would compute it many times over;
- it ends a long chain that an earlier kernel has already computed and thrown away.
"""

from collections.abc import Iterable
from heapq import heappop, heappush
from math import prod
from typing import NamedTuple

from glbackend.core.driver_profile import WEBGL, DriverProfile
from glbackend.graph import epilogues
from glbackend.graph.fusion import Group, Path, Use, has_loop, is_recomputed, through_views
from glbackend.graph.nodes import Apply, Call, Constant, Gather, Iota, Node, Output, owner
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import Elementwise, Kernel, Operation

_FREE_REPEATS = 4  # recomputing for each colour channel is cheaper than a launch and a fetch
_ELEMENTWISE = Elementwise()


class Step(NamedTuple):
    """A kernel, the nodes that it reads, the nodes that it gives, and those that it passes over."""

    kernel: Kernel
    inputs: list[Node]
    outputs: list[Node]  # one for each of `kernel.outputs`
    fused: list[Node]
    on_host: bool  # it has no shader


def plan(
    results: Iterable[Node],
    fuse: bool = True,
    for_shaders: bool = True,
    profile: DriverProfile = WEBGL,
) -> list[Step]:
    """The steps that compute `results`, in order. The graph is left as it is.

    NumPy runs the steps that are `on_host`, and all steps of a plan that is not `for_shaders`,
    whose kernels a shader can run too. No value of a constant may change the plan.
    The default `profile` gives a plan that suits any driver.
    """
    roots = [node for node in map(owner, results) if node.buffer is None and node.size]
    planner = _Planner(fuse, for_shaders, profile)
    if fuse and for_shaders:
        planner.epilogues = epilogues.find_epilogues(roots)
    for root in roots:
        planner.want(root, None)
    while planner.waiting:
        planner.place(heappop(planner.waiting)[1])
    return [_step(*cut, planner.outputs) for cut in reversed(planner.cuts)]


class _Planner:
    def __init__(self, fuse: bool, for_shaders: bool, profile: DriverProfile) -> None:
        self.profile = profile
        self.fuse = fuse
        self.for_shaders = for_shaders
        self.outputs: dict[Node, dict[int, Node]] = {}  # those wanted of each call with several
        # Each wanted node's only reader; None if it must be stored.
        self.readers: dict[Node, tuple[Group, Path] | None] = {}
        self.waiting: list[tuple[int, Node]] = []  # a heap, with the newest on top
        self.epilogues: dict[Node, list[Node]] = {}
        self.cuts: list[tuple[Node, Operation, list[Group]]] = []

    def want(self, node: Node, reader: tuple[Group, Path] | None) -> None:
        if node not in self.readers:
            self.readers[node] = reader
            heappush(self.waiting, (-node.serial, node))
        elif self.readers[node] != reader:
            self.readers[node] = None

    def place(self, node: Node) -> None:
        """Fuse `node` or give it a kernel. All its readers have been placed."""
        reader = self.readers[node]
        if node in self.epilogues:
            self._start_epilogue(*self.epilogues[node])
        elif reader is not None and self.fuse and _fuses(node, *reader, self.profile):
            self._absorb(node, *reader)
        elif type(node) is Output:
            self.outputs.setdefault(node.inputs[0], {})[node.position] = node
            self.want(node.inputs[0], None)
        elif type(node) is Call:
            self.cuts.append((node, node.operation, [self._read(node, x) for x in node.inputs]))
        elif type(node) is Apply or type(node) is Gather:
            group = Group(node.shape, (node, ()), node.host_dtype is not None)
            self.cuts.append((node, _ELEMENTWISE, [group]))
            self._absorb(node, group, ())
        else:
            self.cuts.append((node, _ELEMENTWISE, [self._read(node, node)]))

    def _start_epilogue(self, call: Node, *ops: Node) -> None:
        assert type(call) is Call
        group = Group(ops[-1].shape, (ops[-1], ()), False)
        group.call = call
        uses = [use for op in reversed(ops) for use in group.absorb(op, ())]
        self._read_all([use for use in uses if use[0] is not call and use[0] not in ops], group)
        self.cuts.append(
            (call, call.operation, [*[self._read(call, x) for x in call.inputs], group])
        )

    def _read(self, reader: Node, source: Node) -> Group:
        group = Group(source.shape, through_views(source, ()), _is_on_host(reader))
        self._read_all([group.result], group)
        return group

    def _absorb(self, node: Node, group: Group, path: Path) -> None:
        uses = group.absorb(node, path)
        if type(node) is Gather and uses[0][0].buffer is None:
            self.want(uses[0][0], None)
        self._read_all(uses, group)

    def _read_all(self, uses: list[Use], group: Group) -> None:
        for node, path in uses:
            if node.buffer is None and type(node) is not Constant and type(node) is not Iota:
                self.want(node, (group, path))


def _fuses(node: Node, group: Group, path: Path, profile: DriverProfile) -> bool:
    return (
        (
            (type(node) is Apply and not (node.op.loops_freely and profile.loop_cap))
            or type(node) is Gather
        )
        and group.has_room_for(node, profile.max_loops)
        and (group.call is None or _fits_epilogue(node, group))
        and group.on_host == (node.host_dtype is not None)
        and not (path and node.costly and prod(view.repeats for view in path) > _FREE_REPEATS)
        and not is_recomputed(node)
    )


def _fits_epilogue(node: Node, group: Group) -> bool:
    return (
        len(group.members) < epilogues.MAX_OPS
        and group.cost < epilogues.MAX_COST
        and len(group.frontier) + len(node.inputs) - 2 <= epilogues.MAX_INPUTS
        and not has_loop(node)
    )


def _is_on_host(node: Node) -> bool:
    return node.host_dtype is not None or (type(node) is Call and type(node.operation) is Host)


def _step(
    node: Node, operation: Operation, groups: list[Group], wanted: dict[Node, dict[int, Node]]
) -> Step:
    operands, inputs, fused = [], [], []
    for group in groups:
        operand, sources = group.operand()
        operands.append(operand)
        inputs += sources
        fused += [member for member, _ in group.members]
    kernel = Kernel(operation, tuple(operands), node.shape, node.dtype)
    outputs = [node]
    if groups and groups[-1].call is not None:
        kernel = kernel._replace(operands=kernel.operands[:-1], epilogue=operands[-1])
        outputs = [groups[-1].result[0]]
        fused.append(node)
    if node in wanted:
        outputs = [wanted[node].get(at) or Node(*spec) for at, spec in enumerate(kernel.outputs)]
    return Step(kernel, inputs, outputs, fused, _is_on_host(node))
