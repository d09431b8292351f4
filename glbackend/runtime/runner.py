"""Runs a plan, from buffers to buffers. Eager work and `jit` both come through here."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from glbackend import cpu
from glbackend.core.dtypes import Array
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.glsl.batches import Batch
from glbackend.graph.nodes import Buffer, Node
from glbackend.kernels.kernel import ArraySpec
from glbackend.runtime import setup_cache
from glbackend.runtime.executable import Executable, Repeat, Task
from glbackend.runtime.loops import BoundLoop, Prepared
from glbackend.runtime.placement import ON_NUMPY, Placement
from glbackend.runtime.plans import Plan
from glbackend.runtime.worker import Worker

Variables: TypeAlias = Sequence[np.generic]
# A task on one engine. It stores its outputs in the values, and drops those no later task needs.
BoundTask: TypeAlias = Callable[[list[Any], Variables], None]
# The nodes that are to keep their values, in reverse order, and those values' numbers by task.
Receivers: TypeAlias = tuple[list[Node], list[list[int]]]


class ShadersFailedError(Exception):
    """A run failed on the device. It can be repeated on NumPy after `Runner.retreat`."""

    def __init__(self, label: str, error: Exception) -> None:
        self.label = label
        self.error = error.with_traceback(None)  # whose frames hold textures


class _Bound:
    """An executable's tasks on one engine, and the values that a run starts with."""

    def __init__(self, executable: Executable, plan: Plan, worker: Worker) -> None:
        self.executable = executable
        self.tasks = [_bind(task, executable.specs, plan, worker) for task in executable.tasks]
        self.later_values: list[Any] | None = None  # those after the arguments
        self.context: object = None  # whose textures hold the setup's results, if any do


class Runner:
    """A plan bound to one engine. Use it under that engine's lock.

    All that depends only on the plan and its side is decided once, when its tasks are bound.
    """

    def __init__(self, plan: Plan, worker: Worker) -> None:
        self.plan = plan
        self._worker = worker
        self.only_place = worker.placer.only_place(plan)  # if there is no choice
        self._bound: dict[int, _Bound] = {}  # by side, and by whether a profile is recording
        self._fixed: list[Buffer] = []
        self._hoisted: dict[_Bound, list[setup_cache.Hoisted]] = {}

    def fix(self, buffers: list[Buffer]) -> None:
        """Set the buffers of the plan's fixed inputs, for all runs until they are set again."""
        for bound in self._bound.values():
            bound.later_values = None
        self._fixed = buffers

    def drop_hoisted(self) -> None:
        self.fix(self._fixed)
        self._hoisted.clear()

    def run(
        self,
        place: Placement,
        values: list[Any],
        variables: Variables,
        receivers: Callable[[bool], Receivers] | None = None,
    ) -> list[Buffer]:
        """Run the plan on the arguments' buffers, `values`, and return the results' buffers.

        The list is consumed, so that each value is freed after its last reader. Eager work passes
        `receivers`, which lists for a side the nodes that are to keep their values.
        """
        with_shaders, credit = place
        try:
            key = with_shaders + 2 if self._worker.profiles else with_shaders
            bound = self._bound.get(key) or self._bind(key, with_shaders)
            later = bound.later_values
            if later is None or (bound.context is not None and self._has_lost(bound)):
                later = self._set_up(bound, len(values))
            values += later
            if receivers is None:
                for task in bound.tasks:
                    task(values, variables)
            else:
                nodes, kept = receivers(with_shaders)
                for number, task in enumerate(bound.tasks):
                    task(values, variables)
                    for at in kept[number]:
                        values[at].credit = credit
                        nodes.pop().settle(values[at])
        except (ContextError, OutOfMemoryError, ShaderError) as error:
            if not with_shaders or not self._worker.placer.can_retreat(self.plan):
                raise
            values.clear()
            raise ShadersFailedError(self.plan.label, error) from None
        results = []
        for at in bound.executable.results:
            results.append(values[at])
            if credit:
                values[at].credit = credit
        return results

    def prepared(self, with_shaders: bool) -> Prepared:
        """Run the setup, and return what a loop needs to run the tasks itself."""
        key = with_shaders + 2 if self._worker.profiles else with_shaders
        bound = self._bound.get(key) or self._bind(key, with_shaders)
        return bound.executable, bound.tasks, self._set_up(bound, len(self.plan.arguments))

    def retreat(self, failure: ShadersFailedError, arguments: list[Buffer]) -> Placement:
        """Prepare to repeat a failed run on NumPy: download its inputs, and report the fallback."""
        worker = self._worker
        self.drop_hoisted()
        worker.device.pool.recount()
        buffers = [*arguments, *self._fixed]
        for buffer, node in zip(buffers, self.plan.inputs, strict=True):
            worker.host(buffer, node)
        worker.fallbacks.report_failure(failure.label, failure.error)
        for buffer in buffers:
            buffer.texture, buffer.credit = None, 0.0  # or the very next run would fail again
        return ON_NUMPY

    def _bind(self, key: int, with_shaders: bool) -> _Bound:
        # A profile times each kernel, so their passes cannot share a batch.
        merge = self.plan.is_replayed and not self._worker.profiles
        executable = self.plan.executable(with_shaders, merge)
        tasks = [*executable.setup, *executable.tasks]
        self._worker.compile([task.work for task in tasks if isinstance(task.work, Batch)])
        bound = self._bound[key] = _Bound(executable, self.plan, self._worker)
        return bound

    def _has_lost(self, bound: _Bound) -> bool:
        context = self._worker.device.context
        return context is not bound.context or context.gone is not None

    def _set_up(self, bound: _Bound, arguments: int) -> list[Any]:
        """Find or compute the values that follow the arguments: fixed inputs and setup results."""
        worker, executable = self._worker, bound.executable
        bound.later_values = None
        values: list[Any] = [None] * len(executable.specs)
        values[arguments : arguments + len(self._fixed)] = self._fixed
        if executable.setup:
            entries = worker.hoisted.find(executable, values)
            # Drop the entries for earlier inputs only now, since `find` may have reused some.
            self._hoisted = {x: y for x, y in self._hoisted.items() if x.later_values is not None}
            self._hoisted[bound] = entries

            def run(task: Task, values: list[Any]) -> None:
                _bind(task, executable.specs, self.plan, worker)(values, ())

            setup_cache.fill(executable, entries, values, run)
            if any(values[at].host is None for at in executable.hoisted):
                bound.context = worker.device.context
        bound.later_values = values[arguments:]
        return bound.later_values


def _bind(task: Task, specs: Sequence[ArraySpec], plan: Plan, worker: Worker) -> BoundTask:
    if isinstance(task.work, Repeat):
        return BoundLoop(task, specs, plan, worker, Runner)
    if isinstance(task.work, Batch):
        return _on_device(task, task.work, specs, worker)
    return _on_host(task, task.work, specs, worker)


def _on_device(task: Task, batch: Batch, specs: Sequence[ArraySpec], worker: Worker) -> BoundTask:
    """Make the function that launches a batch, first uploading any input that needs it."""
    inputs, outputs, last_used, device = task.inputs, task.outputs, task.last_used, worker.device
    bound = device.bind(batch)

    def timed(*arguments: Any) -> Any:
        start, compiles = perf_counter(), device.programs.compiles
        device.attempt(bound.bind)
        if device.programs.compiles > compiles:
            worker.log("compile", "gl", start, 0)
        return worker.on_device(task.label, task.nbytes, device.attempt, *arguments)

    attempt: Callable[..., Any] = timed if worker.profiles else device.attempt
    launch = bound.launch

    def run(values: list[Any], variables: Variables) -> None:
        leases = []
        for at in inputs:
            lease = values[at].texture
            if lease is None or lease.texture.gone:
                lease = worker.texture(values[at], specs[at])
            leases.append(lease)
        for position, lease in enumerate(attempt(launch, leases, variables)):
            values[outputs[position]] = Buffer(None, lease)
        for at in last_used:
            values[at] = None

    return run


def _on_host(
    task: Task, kernel: cpu.Runner, specs: Sequence[ArraySpec], worker: Worker
) -> BoundTask:
    """Make the function that runs a NumPy kernel, first downloading any input that needs it."""
    inputs, outputs, last_used = task.inputs, task.outputs, task.last_used
    kept = [(position, at) for position, at in enumerate(outputs) if at not in last_used]

    def timed(arrays: list[Array], variables: Variables) -> list[Array]:
        start = perf_counter()
        results = kernel(arrays, variables)
        worker.log(task.label, "cpu", start, task.nbytes)
        return results

    compute = timed if worker.profiles else kernel

    def run(values: list[Any], variables: Variables) -> None:
        if task.fallback is not None:
            worker.fallbacks.report_no_shader(*task.fallback)
        arrays = []
        for at in inputs:
            if values[at].host is None:
                worker.host(values[at], specs[at])
            arrays.append(values[at].host)
        for at in last_used:  # first, so that the kernel may overwrite a dead input
            values[at] = None
        results = compute(arrays, variables)
        worker.cpu_kernels += 1
        for position, at in kept:
            values[at] = Buffer(results[position])

    return run
