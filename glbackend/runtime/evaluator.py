"""Computes pending nodes: finds their plan, places it, runs it, and verifies their checks."""

from collections.abc import Iterable, Sequence
from functools import partial
from operator import attrgetter

from glbackend.graph import checks
from glbackend.graph.nodes import Buffer, Check, Node, owner
from glbackend.runtime.placement import WITH_SHADERS
from glbackend.runtime.runner import ShadersFailedError
from glbackend.runtime.structures import Structures
from glbackend.runtime.worker import Worker

_checks_of = attrgetter("checks")


class Evaluator:
    """The part of an engine that runs eager work. Call it only inside an `exclusive` function."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.structures = Structures(worker)

    def compute(
        self, nodes: Sequence[Node], will_read: bool = False, insist_on_shaders: bool = False
    ) -> None:
        """Compute `nodes` and the values of their checks.

        In mode "auto", retry a failure on NumPy.
        """
        results = pending_results(nodes)
        if not results:
            return
        try:
            self._run(results, will_read, insist_on_shaders)
        except ShadersFailedError as failure:
            self._run(pending_results(results), will_read, False, failure.with_traceback(None))

    def verify(self, nodes: Sequence[Node]) -> None:
        """Raise the error of the earliest check that fails, among those that `nodes` carry."""
        if carriers := list(filter(_checks_of, nodes)):
            for check in self.failing({check for node in carriers for check in node.checks}):
                raise check.rule.error(self._found_by(check))
            for node in carriers:
                node.checks = Node.checks

    def failing(self, computed: Iterable[Check]) -> frozenset[Check]:
        """Read computed checks in order. Return a set of the first that fails, or an empty one."""
        waiting = checks.waiting(computed)
        self.worker.bring_to_host([check.value for check in waiting])
        for check in waiting:
            if self._found_by(check):
                return frozenset([check])
            check.passed = True
        return Node.checks

    def _found_by(self, check: Check) -> int:
        return int(self.worker.host(buffer_of(check.value), check.value)[0])

    def _run(
        self,
        results: list[Node],
        will_read: bool,
        insist_on_shaders: bool,
        failure: ShadersFailedError | None = None,
    ) -> None:
        structure, pending = self.structures.find(results)
        runner, values, variables = structure.runner, pending.buffers, pending.variables
        if failure is not None:
            place = runner.retreat(failure, values)
        elif insist_on_shaders:
            place = runner.only_place or WITH_SHADERS
        else:
            place = runner.only_place or self.worker.placer.place(runner.plan, values, will_read)
        receivers = partial(structure.receivers, pending.nodes)
        del pending  # it holds the nodes, whose values should be freed as the run goes
        runner.run(place, values, variables, receivers)


def pending_results(nodes: Sequence[Node]) -> list[Node]:
    """List the distinct uncomputed nodes among `nodes` and the values of their checks."""
    for node in nodes:
        if node.checks:
            nodes = [*nodes, *checks.values_of(nodes)]
            break
    found: dict[Node, None] = {}
    for node in map(owner, nodes):
        if node.buffer is None and node.size:
            found[node] = None
    return list(found)


def buffer_of(node: Node) -> Buffer:
    """Return the buffer of a computed node."""
    buffer = owner(node).buffer
    assert buffer is not None
    return buffer
