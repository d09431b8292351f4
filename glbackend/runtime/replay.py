"""Runs a traced graph again, on new inputs, with nothing left to plan or to lower."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.graph import build, hoisting
from glbackend.graph.nodes import (
    Buffer,
    Check,
    Constant,
    Data,
    Node,
    copy_graph,
    owner,
    placeholder,
    reachable,
)
from glbackend.graph.tracing import Graph
from glbackend.runtime.engine import Engine, exclusive
from glbackend.runtime.evaluator import Evaluator, buffer_of
from glbackend.runtime.executable import Executable, Task
from glbackend.runtime.plans import Plan

_LARGE_WEIGHTS = 1 << 16  # elements


class Replay:
    """A graph on one engine. Its work on captured tensors is kept until one of them changes."""

    def __init__(self, engine: Engine, graph: Graph) -> None:
        self._engine = engine
        self._graph = graph
        inputs = [*graph.arguments, *graph.captured]
        self._sources = [  # for each result, the inputs whose checks it inherits
            [at for at, node in enumerate(inputs) if node in behind]
            for behind in (reachable([result]) for result in graph.results)
        ]
        self._compiled: _Compiled | None = None

    def run(
        self, arguments: Sequence[Node], captured: list[Node], variables: Sequence[np.generic]
    ) -> list[Node]:
        """The graph's results, for the present values of its arguments and captured tensors."""
        return _run(self._engine, self, arguments, captured, variables)


@exclusive
def _run(
    engine: Engine,
    replay: Replay,
    arguments: Sequence[Node],
    captured: list[Node],
    variables: Sequence[np.generic],
) -> list[Node]:
    graph, compiled = replay._graph, replay._compiled
    if compiled is None or not compiled.serves(captured):
        compiled = replay._compiled = _Compiled(engine.evaluator, graph, captured)
    try:
        buffers = compiled.run(arguments, captured, variables)
    except BaseException:
        compiled.forget_values()  # they may be half made, or gone with a lost context
        raise
    nodes = [_result(*pair) for pair in zip(graph.wanted, buffers, strict=True)]
    results = nodes[: len(graph.results)]
    inputs = [*arguments, *captured]
    if graph.checks or any(node.checks for node in inputs):
        made = [
            Check(x.rule, node) for x, node in zip(graph.checks, nodes[len(results) :], strict=True)
        ]
        for result, own, sources in zip(results, graph.checks_of, replay._sources, strict=True):
            carried = [*(made[at] for at in own), *(x for at in sources for x in inputs[at].checks)]
            result.checks = frozenset(x for x in carried if not _has_passed(x))
            engine.bound_checks(result)
    return results


def _result(like: Node, buffer: Buffer | None) -> Node:
    if buffer is None:
        return Constant(like.dtype.type(0), like.shape)  # it has no elements
    node = Data(like.shape, like.dtype, buffer)
    node.bounds = owner(like).bounds
    return node


def _has_passed(check: Check) -> bool:
    """Whether that is known with no wait."""
    buffer = owner(check.value).buffer
    return check.passed or (buffer is not None and buffer.host is not None and not buffer.host[0])


class _Compiled:
    """The plan of the work that varies, and the values of the work that does not."""

    def __init__(self, evaluator: Evaluator, graph: Graph, captured: list[Node]) -> None:
        self._evaluator = evaluator
        self._context: object = None
        self._wanted = [node.size > 0 for node in graph.wanted]
        # Weights that are still to be widened join the graph, so that they stay narrow.
        self._inlined = {at: node for at, node in enumerate(captured) if _widens(node)}
        inlined = {
            graph.captured[at]: copy_graph([node], _computed)[node]
            for at, node in self._inlined.items()
        }
        twins = copy_graph(graph.wanted, lambda node: inlined.get(node) or _computed(node))
        results = [twins[node] for node in graph.wanted if node.size]
        self._captured_at = {node: at for at, node in enumerate(graph.captured)}

        varying = hoisting.varying_nodes(results, graph.arguments)
        compact, costly = hoisting.hoisted_nodes(results, varying)
        leaves: dict[Node, Node] = {}
        kept = {*compact, *costly}

        def leaf(node: Node) -> Node | None:
            if node in kept or _computed(node):
                leaves[node] = placeholder(node)
            return leaves.get(node)

        planned = copy_graph(results, leaf)
        self._arguments = [at for at, node in enumerate(graph.arguments) if node in leaves]
        self._fixed = [node for node in leaves if node not in varying]
        self._fixed_sources = [
            [self._captured_at[x] for x in reachable([node]) if x in self._captured_at]
            for node in self._fixed
        ]
        fixed = [leaves[node] for node in self._fixed]
        self._plan = Plan(
            [*(leaves[graph.arguments[at]] for at in self._arguments), *fixed],
            [planned[node] for node in results],
            evaluator.settings.fuse,
            evaluator.target,
            set(fixed),
        )
        self.forget_values()

    def serves(self, captured: list[Node]) -> bool:
        return all(captured[at] is node for at, node in self._inlined.items())

    def forget_values(self) -> None:
        self._captured: list[Node] | None = None
        self._fixed_values: list[Node] = list(self._fixed)
        self._fixed_buffers: list[Buffer] = []
        self._prepared: dict[Executable, list[Any]] = {}  # the values after `setup`

    def run(
        self, arguments: Sequence[Node], captured: list[Node], variables: Sequence[np.generic]
    ) -> list[Buffer | None]:
        evaluator = self._evaluator
        context = None if evaluator.device is None else evaluator.device.context
        if context is not None and (context.gone or context is not self._context):
            self.forget_values()  # their textures went with the old context
            self._context = context
        if captured != self._captured:
            self._refresh(captured)
        given = [arguments[at] for at in self._arguments]
        evaluator.compute(given)
        buffers = [buffer_of(node) for node in given]
        with_shaders, estimate = evaluator.place(self._plan, buffers + self._fixed_buffers, False)
        try:
            results = self._execute(with_shaders, buffers, variables)
        except (ContextError, OutOfMemoryError, ShaderError) as error:
            if not with_shaders or not evaluator.can_retreat(self._plan):
                raise
            self._prepared.clear()
            evaluator.retreat(
                "a jitted function", error.with_traceback(None), given + self._fixed_values
            )
            results = self._execute(False, buffers, variables)
        if credit := evaluator.note_run(estimate, buffers):
            for buffer in results:
                buffer.credit = credit
        remaining = iter(results)
        return [next(remaining) if has_elements else None for has_elements in self._wanted]

    def _refresh(self, captured: list[Node]) -> None:
        """Do again the fixed work that reads a captured tensor which has changed."""
        before = self._captured
        stale = [
            number
            for number, sources in enumerate(self._fixed_sources)
            if before is None or any(captured[at] is not before[at] for at in sources)
        ]

        def present(node: Node) -> Node | None:
            at = self._captured_at.get(node)
            return _computed(node) if at is None else build.reshape(captured[at], node.shape)

        twins = copy_graph([self._fixed[number] for number in stale], present)
        for number in stale:
            self._fixed_values[number] = twins[self._fixed[number]]
        self._evaluator.compute(self._fixed_values)
        self._fixed_buffers = [buffer_of(node) for node in self._fixed_values]
        self._prepared.clear()
        self._captured = captured

    def _execute(
        self, with_shaders: bool, arguments: list[Buffer], variables: Sequence[np.generic]
    ) -> list[Buffer]:
        # A profile times each kernel, so their passes cannot share a batch.
        executable = self._plan.executable(with_shaders, merge=not self._evaluator.worker.profiles)
        if executable not in self._prepared:
            values: list[Any] = [None] * len(executable.specs)
            values[len(arguments) : len(self._plan.inputs)] = self._fixed_buffers
            self._run_tasks(executable, executable.setup, values, ())
            self._prepared[executable] = values
        values = self._prepared[executable].copy()
        values[: len(arguments)] = arguments
        self._run_tasks(executable, executable.tasks, values, variables)
        return [values[at] for at in executable.results]

    def _run_tasks(
        self,
        executable: Executable,
        tasks: list[Task],
        values: list[Any],
        variables: Sequence[np.generic],
    ) -> None:
        run, specs = self._evaluator.worker.run, executable.specs
        for task in tasks:
            run(task, values, specs, variables)


def _computed(node: Node) -> Node | None:
    return node if node.buffer is not None and type(node) is not Constant else None


def _widens(node: Node) -> bool:
    if owner(node).buffer is not None or node.size < _LARGE_WEIGHTS:
        return False
    stored = [source for source in reachable([node]) if source.buffer is not None]
    return 0 < sum(source.nbytes for source in stored) < node.nbytes
