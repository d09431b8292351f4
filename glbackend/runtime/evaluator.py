"""Computes pending nodes: finds their plan, places it, runs it, and verifies their checks."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.core.settings import Settings
from glbackend.glsl.storage import Target
from glbackend.graph import checks
from glbackend.graph.nodes import Buffer, Check, Node, owner
from glbackend.runtime import placement
from glbackend.runtime.fallbacks import Fallbacks
from glbackend.runtime.plans import Plan, PlanCache
from glbackend.runtime.worker import Worker

if TYPE_CHECKING:  # mode "cpu" never imports moderngl
    from glbackend.gpu.device import Device


class Evaluator:
    """Used under its engine's lock, inside a call that is `exclusive`."""

    def __init__(self, settings: Settings, device: "Device | None", fallbacks: Fallbacks) -> None:
        self.settings = settings
        self.device = device
        self.fallbacks = fallbacks
        self.plans = PlanCache(settings.fuse)
        self.worker = Worker(device)
        self.placer = None if device is None else placement.Placer(device)

    @property
    def target(self) -> Target | None:
        return None if self.device is None else self.device.target

    def compute(
        self, nodes: Sequence[Node], will_read: bool = False, insist_on_shaders: bool = False
    ) -> None:
        """Compute `nodes` and their checks' values."""
        results = pending_results(nodes)
        if not results:
            return
        try:
            self._run(results, will_read, True if insist_on_shaders else None)
        except _ShadersFailedError as failure:
            self._run(pending_results(results), will_read, False, failure.with_traceback(None))

    def place(
        self, plan: Plan, inputs: Sequence[Buffer], will_read: bool
    ) -> tuple[bool, placement.Estimate | None]:
        """Whether a plan runs with shaders, and the estimate that says so if there was a choice."""
        if self.device is None or self.placer is None:
            return False, None
        if self._keeps_off_shaders(plan):
            return False, None
        # A lost or closed context is tried, so that the user hears of it.
        if self.settings.mode == "gl" or self.device.context.gone is not None:
            return True, None
        estimate = self.placer.estimate(plan, inputs, will_read)
        return estimate.prefers_shader, estimate

    def note_run(self, estimate: placement.Estimate | None, inputs: Sequence[Buffer]) -> float:
        """Tell placement that a plan runs where `place` said. Return its results' credit."""
        if estimate is None or self.placer is None:
            return 0.0
        return self.placer.note_run(estimate, inputs)

    def can_retreat(self, plan: Plan) -> bool:
        """Whether a plan whose shaders failed may run on NumPy instead."""
        needs_shaders = any(step.kernel.shader_only for step, _ in plan.steps(True))
        return self.settings.mode != "gl" and not needs_shaders

    def retreat(self, label: str, error: Exception, inputs: Iterable[Node]) -> None:
        """Move the inputs of work whose shaders failed to the host, if they can be read."""
        assert self.device is not None
        self.device.pool.recount()
        buffers = {buffer_of(node): node for node in inputs}
        for buffer, node in buffers.items():
            self.worker.host(buffer, node)
        self.fallbacks.report_failure(label, error)
        for buffer in buffers:
            buffer.texture, buffer.credit = None, 0.0  # or the very next run would fail again

    def verify(self, nodes: Sequence[Node]) -> None:
        """Raise the error of the earliest check that fails, among those that `nodes` carry."""
        for check in self.failing({check for node in nodes for check in node.checks}):
            raise check.rule.error(self._found_by(check))
        for node in nodes:
            if node.checks:
                node.checks = Node.checks

    def failing(self, computed: Iterable[Check]) -> frozenset[Check]:
        """Read checks in order, and return the first that fails, or none."""
        for check in checks.waiting(computed):
            if self._found_by(check):
                return frozenset([check])
            check.passed = True
        return Node.checks

    def _found_by(self, check: Check) -> int:
        return int(self.worker.host(buffer_of(check.value), check.value)[0])

    def _keeps_off_shaders(self, plan: Plan) -> bool:
        """Tell whether shaders would flush the plan's doubles, which only mode "gl" accepts."""
        return plan.flushes_doubles and self.settings.mode != "gl"

    def _run(
        self,
        results: list[Node],
        will_read: bool,
        with_shaders: bool | None,
        failure: "_ShadersFailedError | None" = None,
    ) -> None:
        plan, (_, nodes, inputs, variables) = self.plans.find(results, self.target)
        if failure is not None:
            self.retreat(failure.label, failure.error, inputs)
        values: list[Any] = [node.buffer for node in inputs]
        credit = 0.0
        if with_shaders is None or self._keeps_off_shaders(plan):
            with_shaders, estimate = self.place(plan, values, will_read)
            credit = self.note_run(estimate, values)
        try:
            executable, positions = plan.executable(with_shaders), plan.positions(with_shaders)
            for at in positions.fused:
                nodes[at].was_fused = True
            waiting = [[x if x is None else nodes[x] for x in each] for each in positions.outputs]
            waiting.reverse()
            del nodes, inputs  # so that each value is freed after its last reader
            specs = executable.specs
            values += [None] * (len(specs) - len(values))
            for task in executable.tasks:
                if task.fallback is not None:
                    self.fallbacks.report_no_shader(*task.fallback)
                _settle(waiting.pop(), self.worker.run(task, values, specs, variables), credit)
        except (ContextError, OutOfMemoryError, ShaderError) as error:
            if not with_shaders or not self.can_retreat(plan):
                raise
            raise _ShadersFailedError(plan.steps(True)[-1][0].kernel.label, error) from None


class _ShadersFailedError(Exception):
    def __init__(self, label: str, error: Exception) -> None:
        self.label = label
        self.error = error.with_traceback(None)  # whose frames hold textures


def _settle(nodes: list[Node | None], buffers: list[Buffer], credit: float) -> None:
    for node, buffer in zip(nodes, buffers, strict=True):
        buffer.credit = credit
        if node is not None:
            node.settle(buffer)


def pending_results(nodes: Sequence[Node]) -> list[Node]:
    """The distinct nodes to compute, for `nodes` and the checks that they carry."""
    wanted = [*nodes, *checks.values_of(nodes)]
    return [node for node in dict.fromkeys(map(owner, wanted)) if node.buffer is None and node.size]


def buffer_of(node: Node) -> Buffer:
    """The buffer of a computed node."""
    buffer = owner(node).buffer
    assert buffer is not None
    return buffer
