"""Gathers nodes into one fused operand, within its budgets, and writes them as an expression."""

from collections.abc import Iterable
from typing import NamedTuple

from glbackend.core.dtypes import PLANES
from glbackend.core.layout import Layout, Shape
from glbackend.graph.inlining import Use, is_move, parts_of, through_views
from glbackend.graph.nodes import Apply, Call, Constant, Gather, Iota, Node
from glbackend.kernels.expression import (
    GATHER,
    INDEX,
    LOAD,
    RESULT,
    SELECT,
    Operand,
    stored_operand,
)
from glbackend.kernels.index_maps import Path, extended, stage_for
from glbackend.kernels.writer import OperandWriter

# A chain of this many ops that is wanted a second time is stored, or a loop that reads its running
# value would compute the whole history again at each step.
_LONG_CHAIN = 8


class Budget(NamedTuple):
    """The most that one fused operand may hold.

    The defaults fit the least that GL 3.3 and WebGL 2 promise (16 texture units, 224 uniform
    vectors), with room for a kernel's own.
    """

    inputs: int = 14  # textures, which leaves two units for the kernel
    ops: int = 96  # each may bring scalars, which need uniforms too
    cost: int = 3000  # shader instructions; compile time grows faster than they do
    loops: int = 0  # ops whose GLSL has a loop
    rows: int = 64  # uniform vectors, for its index maps
    reads: int = 64  # counting an input once for each path to it
    shares_positions: bool = False  # views that differ only in offset take one more row each


def is_recomputed(node: Node) -> bool:
    """Tell whether an earlier kernel fused `node` away, and it is now worth storing."""
    return node.was_fused and (
        type(node) is Call or node.is_composite or node.pending_ops >= _LONG_CHAIN
    )


def count_planes(nodes: Iterable[Node]) -> int:
    """Count the textures that would hold `nodes`."""
    return sum([PLANES[node.dtype] for node in nodes])


def has_loop(node: Node) -> bool:
    """Tell whether `node` is an op whose GLSL has a loop."""
    return type(node) is Apply and node.dtype.kind in node.op.loop_kinds


class Member(NamedTuple):
    """A node that an operand computes. A node that is read through two paths is two members."""

    node: Node
    path: Path
    uses: list[Use]
    regions: list[Path]  # of a move: the paths that tell where each part but the first lies


class Group:
    """The nodes of one operand. It starts from its results, and absorbs their inputs one by one."""

    def __init__(self, shape: Shape, budget: Budget, launch: int, on_host: bool = False) -> None:
        self.shape = shape
        self.budget = budget
        self.launch = launch  # its kernel's place, counted from the last to run
        self.on_host = on_host
        self.results: list[Use] = []
        self.members: list[Member] = []
        self.given: dict[Node, int] = {}  # what its kernel computes first, by RESULT's number
        self.held: Node | None = None  # an input that its kernel reads in order, as RESULT 0
        self.frontier: dict[Node, set[Path]] = {}  # what it would read if it stopped here
        self.cost = 0
        self.repeated_cost = 0  # of the ops that other kernels compute too
        self.loops = 0
        self.discards = False  # it computes the parts of a move outside their regions too
        self.rows = 0
        self._paths: set[Path] = set()
        self._positions: set[Path] = set()

    @property
    def reads(self) -> int:
        """Count its reads: one for each input and each path to it."""
        return sum(map(len, self.frontier.values()))

    @property
    def tables(self) -> set[Node]:
        """Find the nodes that it reads at computed indices."""
        return {node.inputs[0] for node, *_ in self.members if type(node) is Gather}

    def has_room_for(self, node: Node, paths: int = 1) -> bool:
        """Tell whether it stays within its budget if it computes `node` for so many `paths`."""
        budget, more = self.budget, len(node.inputs) - 1
        more_textures = count_planes(node.inputs) - PLANES[node.dtype]
        return (
            len(self.members) + paths <= budget.ops
            and self.cost < budget.cost
            and (self.loops < budget.loops or not has_loop(node))
            and count_planes(self.frontier) + more_textures <= budget.inputs
            and (more <= 0 or self.reads + self._more_reads(node) * paths <= budget.reads)
            and self.rows + _most_rows(node) * (paths - 1) < budget.rows
        )

    def is_half_empty(self) -> bool:
        """Tell whether enough of its budget is left for it to take on another result."""
        budget = self.budget
        return (
            2 * len(self.members) <= budget.ops
            and 2 * self.cost <= budget.cost
            and 2 * self.loops <= budget.loops
            and 2 * count_planes(self.frontier) <= budget.inputs
            and 2 * self.rows <= budget.rows
            and self.reads < budget.reads
        )

    def read(self, use: Use) -> None:
        """Note that it reads a node through a path."""
        node, path = use
        if type(node) is not Constant:
            self.frontier.setdefault(node, set()).add(path)
            self._count_rows(path)

    def absorb(self, node: Node, path: Path) -> list[Use]:
        """Make `node` part of this operand, and return what it reads."""
        regions: list[Path] = []
        if is_move(node):
            parts = parts_of(node)
            uses = [through_views(part.source, _joined(path, part.path)) for part in parts]
            regions = [(*path, part.region) for part in parts if part.region]
            self.discards |= bool(regions)
        else:
            uses = [through_views(source, path) for source in node.inputs]
        if type(node) is Apply:
            self.cost += node.cost
            self.loops += has_loop(node)
        elif type(node) is Gather:
            uses[0] = (node.inputs[0], ())  # its source is read whole, by index
            self.frontier.setdefault(node.inputs[0], {()})  # from a texture, even if it is constant
        self.members.append(Member(node, path, uses, regions))
        self.frontier.pop(node, None)
        for use in uses:
            self.read(use)
        for region in regions:
            self._count_rows(region)
        return uses

    def operand(self) -> tuple[Operand, list[Node]]:
        """Write the finished operand, and list the nodes that are its inputs."""
        writer = OperandWriter(self.budget.shares_positions and not self.on_host)
        values = _Values(writer, self.given, self.held)
        for member in sorted(self.members, key=lambda member: member.node.serial):
            values.compute(member)
        results = [values.of(use) for use in self.results]
        return values.writer.operand(self.shape, results), list(values.inputs)

    def _more_reads(self, node: Node) -> int:
        return sum(type(source) is not Constant for source in node.inputs) - 1

    def _count_rows(self, path: Path) -> None:
        """Add the uniform vectors for those index maps of `path` that it does not have yet."""
        while path and path not in self._paths:
            self._paths.add(path)
            path, last = path[:-1], path[-1]
            rows = stage_for(0, last).rows
            if rows > 1 and self.budget.shares_positions and isinstance(last, Layout):
                position = (*path, last._replace(offset=0))
                rows = 1 if position in self._positions else rows
                self._positions.add(position)
            self.rows += rows


class StoredGroup(Group):
    """An operand that fuses nothing: it reads one stored node as it is."""

    def operand(self) -> tuple[Operand, list[Node]]:
        ((node, _),) = self.results
        return stored_operand(node.dtype, node.shape), [node]


def _joined(path: Path, more: Path) -> Path:
    for index_map in more:
        path = extended(path, index_map)
    return path


def _most_rows(node: Node) -> int:
    """Estimate the uniform vectors that an inlined move takes, for each path to it."""
    return 3 * len(node.inputs) if type(node) is Call else 0


class _Values:
    """Writes the instruction for each use of a node, once."""

    def __init__(self, writer: OperandWriter, given: dict[Node, int], held: Node | None) -> None:
        self.writer = writer
        self.inputs: dict[Node, int] = {}
        self._given = given
        self._held = held
        self._written: dict[Use, int] = {}

    def compute(self, member: Member) -> None:
        """Write the instructions of a member, whose inputs have been computed or are read."""
        node, path, uses, regions = member
        emit = self.writer.emit
        if type(node) is Apply:
            value = emit(node.op, node.dtype, *map(self.of, uses))
        elif type(node) is Gather:
            value = emit(GATHER, node.dtype, self._input(uses[0][0]), self.of(uses[1]))
        else:
            value = self.of(uses[0])
            for use, region in zip(uses[1:], regions, strict=True):
                value = emit(SELECT, node.dtype, self.writer.stage(region), self.of(use), value)
        self._written[node, path] = value

    def of(self, use: Use) -> int:
        """Return the instruction that gives a use's value. Write a read if there is none."""
        node, path = use
        if type(node) is Constant:
            return self.writer.scalar(node.value)
        if use not in self._written:
            emit, stage = self.writer.emit, self.writer.stage
            if node in self._given:
                self._written[use] = emit(RESULT, node.dtype, self._given[node])
            elif node is self._held and not path:
                self._written[use] = emit(RESULT, node.dtype, 0)
            elif type(node) is Iota:
                self._written[use] = emit(INDEX, node.dtype, stage(path))
            else:
                self._written[use] = emit(LOAD, node.dtype, self._input(node), stage(path))
        return self._written[use]

    def _input(self, node: Node) -> int:
        if node not in self.inputs:
            self.inputs[node] = self.writer.input(node.dtype, node.size)
        return self.inputs[node]
