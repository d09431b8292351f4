"""One fused operand: the nodes gathered into it, and the expression that they become."""

from typing import TypeAlias

import numpy as np

from glbackend.core.layout import Layout, Shape, compose, merged
from glbackend.graph.nodes import Apply, Call, Constant, Iota, Node, Reshape, View
from glbackend.kernels.expression import (
    GATHER,
    INDEX,
    LOAD,
    OWN_INDEX,
    RESULT,
    SCALAR,
    Expression,
    Instruction,
    Operand,
    Stage,
    Variable,
    stage_for,
)

# Budgets that fit the least that GL 3.3 and WebGL 2 promise (16 texture units, 224 uniform
# vectors), with room for a kernel's own.
MAX_INPUTS = 14
MAX_OPS = 96
MAX_AXES = 64
MAX_COST = 3000  # shader instructions; compile time grows faster than they do
MAX_STAGES = 3  # views in a row that strides cannot merge

# Views from the operand's own index down to a node, outermost first.
Path: TypeAlias = tuple[Layout, ...]
Use: TypeAlias = tuple[Node, Path]

_VIEWS = (View, Reshape)
_LONG_CHAIN = 8


def through_views(node: Node, path: Path) -> Use:
    """The node under `node`'s pending views, and the path that reaches it."""
    while node.buffer is None:
        if type(node) is View:
            folded = compose(path[-1], node.layout) if path else None
            if folded is None and len(path) == MAX_STAGES:
                break
            path = (*path[:-1], folded) if folded else (*path, merged(node.layout))
            if path[-1].is_whole(node.inputs[0].size):  # the views cancel
                path = path[:-1]
        elif type(node) is not Reshape:
            break
        node = node.inputs[0]
    return node, path


def is_recomputed(node: Node) -> bool:
    """Whether an earlier kernel computed `node` without storing it, and it is worth storing now."""
    return node.was_fused and (type(node) is Call or node.pending_ops >= _LONG_CHAIN)


def has_loop(node: Node) -> bool:
    return type(node) is Apply and node.dtype.kind in node.op.loop_kinds


class Group:
    """The nodes of one operand, taken in from its result backwards."""

    __slots__ = (
        "axes",
        "call",
        "cost",
        "frontier",
        "loops",
        "members",
        "on_host",
        "result",
        "shape",
    )

    def __init__(self, shape: Shape, result: Use, on_host: bool) -> None:
        self.shape = shape
        self.result = result
        self.on_host = on_host
        self.members: list[tuple[Node, list[Use]]] = []
        self.frontier: set[Node] = set()  # what would be its inputs if it stopped here
        self.call: Node | None = None  # the call whose epilogue this is
        self.cost = 0
        self.loops = 0
        self.axes: dict[Path, int] = {}

    def has_room_for(self, node: Node, max_loops: int | None) -> bool:
        return (
            len(self.members) < MAX_OPS
            and self.cost < MAX_COST
            and (max_loops is None or self.loops < max_loops or not has_loop(node))
            and len(self.frontier) + len(node.inputs) - 1 <= MAX_INPUTS
            and (not self.axes or sum(self.axes.values()) < MAX_AXES)
        )

    def absorb(self, node: Node, path: Path) -> list[Use]:
        """Make `node` part of this operand, and return what it reads."""
        uses = [
            through_views(source, path) if type(source) in _VIEWS else (source, path)
            for source in node.inputs
        ]
        if type(node) is Apply:
            self.cost += node.op.cost
            self.loops += has_loop(node)
        else:
            uses[0] = (node.inputs[0], ())  # a gather's source is read whole, by index
            self.frontier.add(node.inputs[0])  # from a texture, even if it is a constant
        self.members.append((node, uses))
        self.frontier.discard(node)
        for source, route in uses:
            if type(source) is not Constant:
                self.frontier.add(source)
                if route:
                    self.axes[route] = sum(len(layout.shape) for layout in route)
        return uses

    def operand(self) -> tuple[Operand, list[Node]]:
        """The finished operand, and the nodes that are its inputs."""
        writer = _Writer()
        if self.call is not None:
            writer.computed[self.call] = 0
            writer.instructions.append(Instruction(RESULT, self.call.dtype, (0,)))
        for node, uses in sorted(self.members, key=lambda member: member[0].serial):
            writer.compute(node, uses)
        if not self.members:
            writer.value(self.result)
        inputs = list(writer.inputs)
        expression = Expression(
            tuple([node.dtype for node in inputs]), tuple(writer.stages), tuple(writer.instructions)
        )
        sizes = tuple([node.size for node in inputs])
        layouts = tuple([path[-1] for path in writer.paths])
        return Operand(expression, self.shape, sizes, layouts, tuple(writer.scalars)), inputs


class _Writer:
    """Numbers a group's inputs, stages, scalars and instructions in order of first use."""

    __slots__ = ("computed", "inputs", "instructions", "paths", "read", "scalars", "stages")

    def __init__(self) -> None:
        self.inputs: dict[Node, int] = {}
        self.paths: dict[Path, int] = {}
        self.stages: list[Stage] = []
        self.scalars: list[np.generic | Variable] = []
        self.instructions: list[Instruction] = []
        self.computed: dict[Node, int] = {}
        self.read: dict[Use, int] = {}

    def compute(self, node: Node, uses: list[Use]) -> None:
        if type(node) is Apply:
            instruction = Instruction(node.op, node.dtype, tuple(map(self.value, uses)))
        else:
            arguments = (self._input(uses[0][0]), self.value(uses[1]))
            instruction = Instruction(GATHER, node.dtype, arguments)
        self.computed[node] = len(self.instructions)
        self.instructions.append(instruction)

    def value(self, use: Use) -> int:
        node, path = use
        if node in self.computed:
            return self.computed[node]
        if type(node) is Constant:
            # Equal scalars are not shared, or the structure would depend on their values.
            instruction = Instruction(SCALAR, node.dtype, (len(self.scalars),))
            self.scalars.append(node.value)
        elif use in self.read:
            return self.read[use]
        else:
            self.read[use] = len(self.instructions)
            if type(node) is Iota:
                instruction = Instruction(INDEX, node.dtype, (self._stage(path),))
            else:
                instruction = Instruction(LOAD, node.dtype, (self._input(node), self._stage(path)))
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def _input(self, node: Node) -> int:
        return self.inputs.setdefault(node, len(self.inputs))

    def _stage(self, path: Path) -> int:
        if not path:
            return OWN_INDEX
        if path not in self.paths:
            self.stages.append(stage_for(self._stage(path[:-1]), path[-1]))
            self.paths[path] = len(self.stages) - 1
        return self.paths[path]
