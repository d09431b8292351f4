"""Runs a loop's steps: task by task, or as prepared GL calls if its body is one batch."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from glbackend.core.errors import OutOfMemoryError
from glbackend.cpu.memory import empty
from glbackend.glsl.batches import Batch
from glbackend.graph.loops import MAX_STEPS
from glbackend.graph.nodes import Buffer
from glbackend.kernels.expression import Variable
from glbackend.kernels.kernel import ArraySpec
from glbackend.runtime.executable import Executable, Repeat, Task
from glbackend.runtime.plans import Plan
from glbackend.runtime.worker import Worker

_WORD = 0xFFFFFFFF
# A loop with a condition runs on for a share of its steps so far before it asks again. At first it
# runs a few, or as many as do a small share of the watchdog's budget of work.
_GROWTH, _FIRST_STEPS, _SHARES_OF_BUDGET = 4, 16, 64

# A plan's executable, its bound tasks, and the values that follow its arguments.
Prepared: TypeAlias = tuple[Executable, Sequence[Callable[..., None]], list[Any]]


class BoundLoop:
    """A loop's task on one engine. It keeps no buffer from one run to the next."""

    def __init__(
        self, task: Task, specs: Sequence[ArraySpec], plan: Plan, worker: Worker, runner: Any
    ) -> None:
        """`runner` is the class that runs a plan."""
        assert isinstance(task.work, Repeat)
        self._task, self._specs, self._worker = task, specs, worker
        self._loop, self._scalars, self._with_shaders = task.work
        self._body, self._plan = plan.body(self._loop, self._with_shaders)
        self._runner = runner(self._plan, worker)
        self._batch: Any = None  # the body's, bound, if it has just one

    def __call__(self, values: list[Any], variables: Sequence[Any]) -> None:
        task, loop = self._task, self._loop
        scalars = [variables[x.number] if isinstance(x, Variable) else x for x in self._scalars]
        inputs = loop.split([values[at] for at in task.inputs], has_scalars=False)
        steps = loop.steps
        if inputs.count:
            steps = int(self._worker.host(inputs.count[0], self._specs[task.inputs[-1]])[0])
        elif steps is None:
            steps = int(scalars.pop())
        if steps > MAX_STEPS:
            raise ValueError(f"a loop has at most {MAX_STEPS:,} steps, not {steps:,}")
        results = list(inputs.carries)
        if steps > 0:
            self._runner.fix([inputs.captured[self._body.captured[x]] for x in self._plan.fixed])
            try:
                results += self._run(steps, results, inputs.stacks, scalars)
            finally:
                self._runner.fix([])
                self._runner.drop_hoisted()
        for at, buffer in zip(task.outputs, results, strict=True):
            values[at] = buffer
        for at in task.last_used:
            values[at] = None

    def _run(
        self, steps: int, carries: list[Buffer], stacks: Sequence[Buffer], scalars: list[Any]
    ) -> list[Buffer]:
        """Put the last values in `carries`, and give the new stacks."""
        loop = self._loop
        prepared: Prepared = self._runner.prepared(self._with_shaders)
        specs = loop.specs[len(carries) :]
        made = [self._new_stack(at, spec) for at, spec in enumerate(specs)]
        variables = [np.int32(0), *[np.uint32(0)] * (loop.first_scalar - 1), *scalars]
        starts = [int(scalars[at]) + (int(scalars[at + 1]) << 32) for at, _, _ in loop.counters]
        words = partial(_words, [(a + x[1], x[2]) for a, x in zip(starts, loop.counters)])  # noqa: B905
        arguments = (prepared, carries, stacks, made, variables, words)
        for stretch in self._stretches(steps, carries, prepared[0]):
            if not self._repeat_batch(stretch, *arguments):
                self._run_tasks(stretch, *arguments)
        return made

    def _new_stack(self, at: int, spec: ArraySpec) -> Buffer:
        if at not in self._body.written:
            return Buffer(empty((spec.size,), spec.dtype))
        device = self._worker.device
        slot = device.target.slot(spec.dtype, spec.size)
        planes = [device.attempt(lambda x: device.pool.new_lease(x), x) for x in slot.planes]
        return Buffer(None, planes[0].joined(planes))

    def _stretches(self, steps: int, carries: list[Buffer], body: Executable) -> Iterator[range]:
        """Yield the steps to run, and test the condition between them."""
        if not self._loop.has_condition:
            yield range(steps)[:: -1 if self._loop.reverse else 1]
            return
        is_predicated, done, first = self._body.is_predicated, 0, 1
        if is_predicated:
            batches = [x.work for x in body.tasks if isinstance(x.work, Batch)]
            work = sum([launch.work.total_work for x in batches for launch in x.launches])
            budget = self._worker.device.target.profile.work_between_waits // _SHARES_OF_BUDGET
            first = max(1, min(budget // (work + 1), _FIRST_STEPS))
        spec = self._loop.carries[0]
        while done < steps and (
            (is_predicated and not done) or self._worker.host(carries[0], spec)[0]
        ):
            length = max(first, done // _GROWTH * is_predicated)
            yield range(done, min(done + length, steps))
            done += length

    def _run_tasks(
        self,
        steps: range,
        prepared: Prepared,
        carries: list[Buffer],
        stacks: Sequence[Buffer],
        made: list[Buffer],
        variables: list[Any],
        words: Callable[[int], list[int]],
    ) -> None:
        loop, worker, count = self._loop, self._worker, len(carries)
        executable, tasks, later = prepared
        rest, tables = [*stacks, *[made[at] for at in self._body.written], *later], []
        if not self._with_shaders:
            for stack, row in zip(stacks, loop.rows, strict=True):
                whole = ArraySpec((loop.steps or 0, row.size), row.dtype)
                tables.append(worker.host(stack, whole).reshape(whole.shape))
        following, stored = executable.results[:count], []
        for stack, at, row in zip(made, executable.results[count:], loop.stacked, strict=True):
            if stack.host is not None:
                stored.append((stack.host.reshape(loop.steps or 0, -1)[:, : row.size], at, row))
        for step in steps:
            variables[0] = np.int32(step)
            if loop.counters:
                variables[1 : loop.first_scalar] = map(np.uint32, words(step)[1:])
            values = carries + rest
            carries.clear()  # so that a kernel may overwrite one
            for at, table in enumerate(tables, count):
                values[at] = Buffer(table[step])
            for task in tasks:
                task(values, variables)
            carries += [values[at] for at in following]
            for table, at, row in stored:
                table[step] = worker.host(values[at], row)
            if self._with_shaders:
                worker.device.context.flush_if_due()

    def _repeat_batch(
        self,
        steps: range,
        prepared: Prepared,
        carries: list[Buffer],
        stacks: Sequence[Buffer],
        made: list[Buffer],
        variables: list[Any],
        words: Callable[[int], list[int]],
    ) -> bool:
        """Run the steps as prepared GL calls, unless this body does not allow that."""
        worker, (executable, _, later) = self._worker, prepared
        if [type(x.work) for x in executable.tasks] != [Batch] or worker.profiles:
            return False
        if len(self._body.written) < len(made) or not self._with_shaders:
            return False
        (task,), values = executable.tasks, [*carries, *stacks, *made, *later]
        following = executable.results[: len(carries)]
        held = [*range(len(carries)), *task.inputs, *following]
        held = [at for at in dict.fromkeys(held) if at not in task.outputs]
        if any(executable.specs[at].dtype in worker.fallbacks.host_dtypes for at in held):
            return False
        leases = [worker.texture(values[at], executable.specs[at]) for at in held]
        places = {value: at for at, value in enumerate([*held, *task.outputs])}
        reads, moves = ([places[at] for at in xs] for xs in (task.inputs, following))
        assert isinstance(task.work, Batch)
        self._batch = self._batch or worker.device.bind_repeated(task.work, reads, moves)
        try:
            found = worker.device.attempt(self._batch.repeat, leases, steps, variables, words)
        except OutOfMemoryError:  # task by task, fewer textures are held at once
            worker.device.pool.recount()
            return False
        if found is not None:
            carries[:] = [Buffer(None, lease) for lease in found]
        return found is not None


def _words(counters: list[tuple[int, int]], step: int) -> list[int]:
    """List the variables that change with the step, each as its 32 bits."""
    words = [step]
    for first, stride in counters:
        number = first + stride * step
        words += (number & _WORD, (number >> 32) & _WORD)
    return words
