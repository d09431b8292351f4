"""A graph with its data taken out, the ways to run it, and a cache of them by structure."""

from collections import OrderedDict
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.driver_profile import WEBGL
from glbackend.core.dtypes import DOUBLES
from glbackend.glsl.storage import Target
from glbackend.graph.fusion import is_recomputed
from glbackend.graph.nodes import (
    Constant,
    Node,
    Output,
    copy_graph,
    in_order,
    placeholder,
    reachable,
)
from glbackend.graph.plan import plan
from glbackend.kernels.expression import Variable
from glbackend.kernels.movement import Assign
from glbackend.runtime.executable import Executable, Placed

MAX_PLANS = 256


class Plan:
    """Computes `results` from the placeholders `inputs`: with shaders, or else with NumPy.

    With `fixed`, the inputs that stay the same from run to run, it is a plan to be replayed.
    """

    def __init__(
        self,
        inputs: Sequence[Node],
        results: Sequence[Node],
        fuse: bool,
        target: Target | None,
        fixed: Collection[Node] | None = None,
        alone: Sequence[Node] = (),  # the results that share their launch with no others
    ) -> None:
        self.inputs = inputs
        self.results = results
        self.target = target
        self.fixed = fixed
        self.flushes_doubles = (  # if it runs with shaders
            target is not None
            and target.profile.flushes_doubles
            and any(node.dtype in DOUBLES for node in reachable(results))
        )
        self.costs: dict[bool, Any] = {}  # placement's cache, by `with_shaders`
        self._fuse = fuse
        self._alone = alone
        self._steps: dict[bool, list[Placed]] = {}
        self._executables: dict[tuple[bool, bool], Executable] = {}

    def steps(self, with_shaders: bool) -> list[Placed]:
        if with_shaders not in self._steps:
            profile = WEBGL if self.target is None else self.target.profile
            steps = plan(self.results, self._fuse, with_shaders, profile, self._alone)
            can_launch = self.target is not None
            self._steps[with_shaders] = [
                (x, can_launch and not x.on_host and (with_shaders or x.kernel.shader_only))
                for x in steps
            ]
        return self._steps[with_shaders]

    def executable(self, with_shaders: bool, merge: bool = False) -> Executable:
        key = (with_shaders, merge)
        if key not in self._executables:
            steps = self.steps(with_shaders)
            self._executables[key] = Executable(
                steps, self.inputs, self.results, self.target, self.fixed, merge
            )
        return self._executables[key]


class Pending(NamedTuple):
    """The graph behind some results, as its structure and its data."""

    structure: Hashable
    nodes: list[Node]  # in the order of the structure, the results first
    inputs: list[Node]
    variables: list[Any]  # the constants' values


class Positions(NamedTuple):
    """Where an executable's work lies in `Pending.nodes`."""

    fused: list[int]
    outputs: list[list[int | None]]  # of each task's outputs


class EagerPlan(Plan):
    """The plan for every pending graph of one structure."""

    def __init__(self, pending: Pending, count: int, fuse: bool, target: Target | None) -> None:
        leaves = {node: placeholder(node) for node in pending.inputs}
        constants = (node for node in pending.nodes if type(node) is Constant)
        variables: dict[Node, Node] = {
            node: Constant(Variable(number, node.dtype), node.shape)
            for number, node in enumerate(constants)
        }
        twins = copy_graph(pending.nodes[:count], (leaves | variables).get)
        super().__init__(
            list(leaves.values()), [twins[x] for x in pending.nodes[:count]], fuse, target
        )
        self._places = {twins[node]: at for at, node in enumerate(pending.nodes)}
        self._positions: dict[bool, Positions] = {}

    def positions(self, with_shaders: bool) -> Positions:
        if with_shaders not in self._positions:
            executable, places = self.executable(with_shaders), self._places
            steps = [step for step, _ in self.steps(with_shaders)]
            overwritten = self._overwritten(with_shaders)
            stored = {node for step in steps for node in step.outputs}.difference(overwritten)
            passing = [*overwritten, *[x for step in steps for x in step.fused]]
            fused = [places[x] for x in passing if x in places and x not in stored]
            by_value = {executable.numbers[x]: places[x] for x in stored if x in places}
            outputs = [[by_value.get(value) for value in task.outputs] for task in executable.tasks]
            self._positions[with_shaders] = Positions(fused, outputs)
        return self._positions[with_shaders]

    def _overwritten(self, with_shaders: bool) -> list[Node]:
        """The states between two writes on NumPy. Were one kept, the second write would copy it."""
        writes = [
            step
            for step, on_shader in self.steps(with_shaders)
            if not on_shader and type(step.kernel.operation) is Assign
        ]
        states = {step.outputs[0] for step in writes}.difference(self.results)
        return [x for step in writes for x in step.inputs[:1] if x in states and not x.was_fused]


class PlanCache:
    """Plans by structure, the least recently used going first."""

    def __init__(self, fuse: bool) -> None:
        self._fuse = fuse
        self._plans: OrderedDict[Hashable, EagerPlan] = OrderedDict()

    def find(self, results: list[Node], target: Target | None) -> tuple[EagerPlan, Pending]:
        """The plan for `results`, which are distinct and pending."""
        pending = _pending(results)
        # A kernel gives all of its results at once, so it need not run again for the others.
        siblings = [y for x in pending.nodes if type(x) is Output for y in x.siblings()]
        if others := siblings and set(siblings).difference(pending.nodes):
            results = results + in_order(others)
            pending = _pending(results)
        found = self._plans.pop(pending.structure, None)
        if found is None or found.target is not target:
            found = EagerPlan(pending, len(results), self._fuse, target)
        self._plans[pending.structure] = found
        if len(self._plans) > MAX_PLANS:
            self._plans.popitem(last=False)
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
