"""The plans of eager work, cached by the structure of the pending graph."""

from collections.abc import Hashable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from glbackend.graph.fusion import is_recomputed
from glbackend.graph.nodes import Constant, Node, Output, copy_graph, in_order, placeholder
from glbackend.kernels.expression import Variable
from glbackend.kernels.movement import Assign
from glbackend.runtime.plans import Plan
from glbackend.runtime.runner import Receivers, Runner
from glbackend.runtime.worker import Worker

MAX_PLANS = 256


class Pending(NamedTuple):
    """The graph behind some results, as its structure and its data."""

    structure: Hashable
    nodes: list[Node]  # in the order of the structure, the results first
    inputs: list[Node]
    variables: list[Any]  # the constants' values


class Positions(NamedTuple):
    """Where an executable's work lies in `Pending.nodes`."""

    fused: list[int]
    outputs: list[list[int | None]]  # of each task's outputs, the last task's first


class Structure:
    """The runner for every pending graph of one structure."""

    def __init__(self, pending: Pending, count: int, worker: Worker) -> None:
        leaves = {node: placeholder(node) for node in pending.inputs}
        constants = (node for node in pending.nodes if type(node) is Constant)
        variables: dict[Node, Node] = {
            node: Constant(Variable(number, node.dtype), node.shape)
            for number, node in enumerate(constants)
        }
        twins = copy_graph(pending.nodes[:count], (leaves | variables).get)
        results = [twins[x] for x in pending.nodes[:count]]
        self.plan = Plan(list(leaves.values()), results, worker.settings.fuse, worker.target)
        self.runner = Runner(self.plan, worker)
        self.last_used = 0
        self._places = {twins[node]: at for at, node in enumerate(pending.nodes)}
        self._positions: dict[bool, Positions] = {}

    def receivers(self, nodes: list[Node], with_shaders: bool) -> Receivers:
        """Mark the nodes that a run fuses, and list those that are to keep its tasks' outputs."""
        fused, outputs = self._positions.get(with_shaders) or self._find_positions(with_shaders)
        for at in fused:
            nodes[at].was_fused = True
        receivers = [[at if at is None else nodes[at] for at in each] for each in outputs]
        nodes.clear()  # so that each value is freed after its last reader
        return receivers

    def _find_positions(self, with_shaders: bool) -> Positions:
        executable, places = self.plan.executable(with_shaders), self._places
        steps = [step for step, _ in self.plan.steps(with_shaders)]
        overwritten = self._overwritten(with_shaders)
        stored = {node for step in steps for node in step.outputs}.difference(overwritten)
        passing = [*overwritten, *[x for step in steps for x in step.fused]]
        fused = [places[x] for x in passing if x in places and x not in stored]
        by_value = {executable.numbers[x]: places[x] for x in stored if x in places}
        outputs = [[by_value.get(at) for at in task.outputs] for task in executable.tasks[::-1]]
        self._positions[with_shaders] = Positions(fused, outputs)
        return self._positions[with_shaders]

    def _overwritten(self, with_shaders: bool) -> list[Node]:
        """The states between two writes on NumPy. Were one kept, the second write would copy it."""
        writes = [
            step
            for step, on_shader in self.plan.steps(with_shaders)
            if not on_shader and type(step.kernel.operation) is Assign
        ]
        states = {step.outputs[0] for step in writes}.difference(self.plan.results)
        return [x for step in writes for x in step.inputs[:1] if x in states and not x.was_fused]


class Structures:
    """An engine's cache of them, the least recently used going first."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._known: dict[Hashable, Structure] = {}
        self._clock = count(1).__next__

    def find(self, results: list[Node]) -> tuple[Structure, Pending]:
        """Find or plan the structure of `results`, which are distinct and pending."""
        pending = _pending(results)
        # A kernel gives all of its results at once, so it need not run again for the others.
        siblings = [y for x in pending.nodes if type(x) is Output for y in x.siblings()]
        if others := siblings and set(siblings).difference(pending.nodes):
            results = results + in_order(others)
            pending = _pending(results)
        known = self._known
        found = known.get(pending.structure)
        if found is None or found.plan.target is not self._worker.target:
            found = Structure(pending, len(results), self._worker)
            if len(known) >= MAX_PLANS:
                del known[min(known.items(), key=lambda item: item[1].last_used)[0]]
            known[pending.structure] = found
        found.last_used = self._clock()
        return found, pending


def _pending(results: list[Node]) -> Pending:
    nodes, inputs = results.copy(), []
    variables: list[np.generic | Variable] = []
    positions = {node: at for at, node in enumerate(nodes)}
    structure: list[Any] = [len(nodes)]
    for node in nodes:  # which grows
        if type(node) is Constant:
            variables.append(node.value)
            structure += (Constant, node.shape, node.dtype)
        elif node.buffer is not None or type(node) is Node:  # the second stands for an argument
            inputs.append(node)
            structure += (None, node.shape, node.dtype)
        else:
            again = node.was_fused and is_recomputed(node)
            structure += (type(node), node.shape, node.dtype, node.detail, again)
            for source in node.inputs:
                at = positions.get(source)
                if at is None:
                    at = positions[source] = len(nodes)
                    nodes.append(source)
                structure.append(at)
    return Pending(tuple(structure), nodes, inputs, variables)
