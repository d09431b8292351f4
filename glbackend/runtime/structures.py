"""Caches the plans of eager work, by the structure of the pending graph."""

from collections.abc import Hashable
from itertools import count
from operator import sub
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.dtypes import INT32
from glbackend.glsl.storage import MAX_ELEMENTS
from glbackend.graph.fusion import is_recomputed
from glbackend.graph.nodes import Constant, Node, Output, View, copy_graph, in_order, placeholder
from glbackend.graph.shifts import shifted_view
from glbackend.kernels.expression import Variable
from glbackend.kernels.movement import Assign
from glbackend.runtime.plans import Plan
from glbackend.runtime.runner import Receivers, Runner
from glbackend.runtime.worker import Worker

MAX_PLANS = 256  # that one engine keeps
# A slice is read in place at its first offsets. Then one plan gathers it from any, as a loop over
# rows needs, unless gathering so many elements would cost more than planning again.
_EXACT_OFFSETS = 2
_MAX_SHIFTED, _MAX_SHIFTED_ON_GPU = 1 << 16, 1 << 22


class Pending:
    """The graph behind some results, split into its structure and its data."""

    __slots__ = ("buffers", "nodes", "offsets", "outputs", "slices", "structure", "variables")

    def __init__(self, results: list[Node], max_in_texture: int) -> None:
        nodes: list[Any] = results.copy()
        self.nodes = nodes  # in the order of the structure, the results first
        self.buffers: list[Any] = []  # of its inputs
        self.variables: list[Any] = []  # the constants' values
        self.slices: list[View] = []  # of stored data; the structure leaves out their `offsets`
        self.offsets: list[int] = []
        self.outputs: list[Output] = []
        positions: dict[Node, int] = {}
        for node in nodes:
            positions[node] = len(positions)
        structure: list[Any] = [len(nodes)]
        for node in nodes:  # the list grows as inputs are found
            kind = type(node)
            if kind is Constant:
                self.variables.append(node.value)
                structure += (Constant, node.shape, node.dtype)
                continue
            if node.buffer is not None or kind is Node:  # a bare Node stands for an argument
                self.buffers.append(node.buffer)
                structure += (None, node.shape, node.dtype)
                continue
            detail = node.detail
            if (
                kind is View
                and node.size < node.inputs[0].size
                and _may_shift(node, max_in_texture)
            ):
                self.slices.append(node)
                self.offsets.append(detail.offset)
                detail = detail.strides
            elif kind is Output:
                self.outputs.append(node)
            again = node.was_fused and is_recomputed(node)
            structure += (kind, node.shape, node.dtype, detail, again)
            for source in node.inputs:
                at = positions.get(source)
                if at is None:
                    at = positions[source] = len(nodes)
                    nodes.append(source)
                structure.append(at)
        self.structure = tuple(structure)


class Positions(NamedTuple):
    """The indices in `Pending.nodes` of the nodes that an executable fuses, and that it stores."""

    fused: list[int]
    receivers: list[int]  # in the order of `Receivers`
    kept: list[list[int]]


class Structure:
    """The plan and the runner that serve every pending graph of one structure."""

    def __init__(self, pending: Pending, count: int, worker: Worker, shifts: bool) -> None:
        """Plan a copy of the graph, whose first `count` nodes are the results.

        With `shifts` the plan serves slices at any offsets, and otherwise only at the present ones.
        """
        inputs = (
            x for x in pending.nodes if type(x) is not Constant and (x.buffer or type(x) is Node)
        )
        leaves = {node: placeholder(node) for node in inputs}
        constants = (node for node in pending.nodes if type(node) is Constant)
        stand_ins: dict[Node, Node] = {
            node: Constant(Variable(number, node.dtype), node.shape)
            for number, node in enumerate(constants)
        }
        self.offsets = pending.offsets
        self.origins: list[int] = []  # for each shifted slice, the offset at a shift of 0
        for number, view in enumerate(pending.slices if shifts else (), len(pending.variables)):
            self.origins.append(view.layout.offset - view.layout.first)
            lowest = view.layout._replace(offset=self.origins[-1])
            shift = Constant(Variable(number, INT32))
            stand_ins[view] = shifted_view(leaves[view.inputs[0]], lowest, shift)
            stand_ins[view].costly = False  # so that it fuses wherever the slice would
        twins = copy_graph(pending.nodes[:count], (leaves | stand_ins).get)
        results = [twins[x] for x in pending.nodes[:count]]
        self.plan = Plan(list(leaves.values()), results, worker.settings.fuse, worker.target)
        self.runner = Runner(self.plan, worker)
        self.last_used = 0
        self._places = {twins[node]: at for at, node in enumerate(pending.nodes) if node in twins}
        self._positions: dict[bool, Positions] = {}

    def receivers(self, nodes: list[Node], with_shaders: bool) -> Receivers:
        """Mark the nodes that a run fuses, and list those that are to keep its tasks' outputs."""
        positions = self._positions.get(with_shaders) or self._find_positions(with_shaders)
        for at in positions.fused:
            nodes[at].was_fused = True
        receivers = []
        for at in positions.receivers:
            receivers.append(nodes[at])
        nodes.clear()  # so that each value is freed after its last reader
        return receivers, positions.kept

    def _find_positions(self, with_shaders: bool) -> Positions:
        executable, places = self.plan.executable(with_shaders), self._places
        steps = [step for step, _ in self.plan.steps(with_shaders)]
        overwritten = self._overwritten(with_shaders)
        stored = {node for step in steps for node in step.outputs}.difference(overwritten)
        passing = [*overwritten, *[x for step in steps for x in step.fused]]
        fused = [places[x] for x in passing if x in places and x not in stored]
        by_value = {executable.numbers[x]: places[x] for x in stored if x in places}
        kept = [[at for at in task.outputs if at in by_value] for task in executable.tasks]
        receivers = [by_value[at] for values in kept for at in values][::-1]
        self._positions[with_shaders] = Positions(fused, receivers, kept)
        return self._positions[with_shaders]

    def _overwritten(self, with_shaders: bool) -> list[Node]:
        """List the values between two writes on NumPy. Keeping one would force a copy."""
        writes = [
            step
            for step, on_shader in self.plan.steps(with_shaders)
            if not on_shader and type(step.kernel.operation) is Assign
        ]
        states = {step.outputs[0] for step in writes}.difference(self.plan.results)
        return [x for step in writes for x in step.inputs[:1] if x in states and not x.was_fused]


class Structures:
    """An engine's cache of plans by structure. The least recently used are dropped first."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._known: dict[Hashable, Structure] = {}
        self._clock = count(1).__next__
        on_gpu = worker.target is not None and not worker.device.context.software
        self._max_in_texture = _MAX_SHIFTED_ON_GPU if on_gpu else _MAX_SHIFTED

    def find(self, results: list[Node]) -> tuple[Structure, Pending]:
        """Find or plan the structure of `results`, which are distinct and pending."""
        pending = Pending(results, self._max_in_texture)
        # A kernel gives all of its results at once, so it need not run again for the others.
        outputs = pending.outputs
        if others := outputs and {y for x in outputs for y in x.siblings()}.difference(outputs):
            results = results + in_order(others)
            pending = Pending(results, self._max_in_texture)
        known, variant = self._known, 0
        while True:
            found = known.get((pending.structure, variant))
            if found is None or found.plan.target is not self._worker.target:
                found = Structure(pending, len(results), self._worker, variant == _EXACT_OFFSETS)
                if len(known) >= MAX_PLANS:
                    self._forget_oldest()
                known[pending.structure, variant] = found
            found.last_used = self._clock()
            if found.origins:
                pending.variables += map(np.int32, map(sub, pending.offsets, found.origins))
            elif found.offsets != pending.offsets:
                variant += 1
                continue
            return found, pending

    def _forget_oldest(self) -> None:
        """Drop several plans at once, or a loop whose shapes change would search at each step."""
        by_age = sorted(self._known.items(), key=lambda item: item[1].last_used)
        for key, _ in by_age[: max(1, len(by_age) // 8)]:
            del self._known[key]


def _may_shift(view: View, max_in_texture: int) -> bool:
    source = view.inputs[0]
    if source.buffer is None or type(source) is Constant or source.size > MAX_ELEMENTS:
        return False
    return view.size <= (max_in_texture if source.buffer.texture else _MAX_SHIFTED)
