"""Runs a loop's steps: task by task, or as prepared GL calls if its body is one batch."""

from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from typing import Any, TypeAlias

import numpy as np

from glbackend.core.errors import OutOfMemoryError
from glbackend.cpu.memory import empty
from glbackend.glsl.batches import Batch
from glbackend.graph.loops import LoopInputs, checked_length
from glbackend.graph.nodes import Buffer
from glbackend.kernels.expression import Variable
from glbackend.kernels.kernel import ArraySpec
from glbackend.runtime.executable import Executable, Repeat, Task
from glbackend.runtime.plans import Plan
from glbackend.runtime.worker import Worker

_WORD = 0xFFFFFFFF
# Reading a loop's condition waits for the device, so between reads it runs a quarter of its steps
# so far. It runs at least 16, unless those would pass 1/64 of the watchdog's budget of work.
_GROWTH, _FIRST_STEPS, _SHARES_OF_BUDGET = 4, 16, 64

# A plan's executable, its bound tasks, and the values that follow its arguments.
Prepared: TypeAlias = tuple[Executable, Sequence[Callable[..., None]], list[Any]]


class BoundLoop:
    """A loop's task, bound to one engine. It keeps no buffer from one run to the next."""

    def __init__(
        self, task: Task, specs: Sequence[ArraySpec], plan: Plan, worker: Worker, runner: Any
    ) -> None:
        """Plan the body. `runner` is the class `Runner`, which in turn runs loops as tasks."""
        assert isinstance(task.work, Repeat)
        self._task, self._specs, self.worker = task, specs, worker
        self.loop, self._scalars, self.with_shaders = task.work
        self.body, self._plan = plan.body(self.loop, self.with_shaders)
        self.runner = runner(self._plan, worker)
        self.batch: Any = None  # the body's, bound, if it has just one

    def __call__(self, values: list[Any], variables: Sequence[Any]) -> None:
        task, loop = self._task, self.loop
        scalars = [variables[x.number] if isinstance(x, Variable) else x for x in self._scalars]
        inputs = loop.split([values[at] for at in task.inputs], has_scalars=False)
        steps = loop.steps
        if inputs.length:
            steps = int(self.worker.host(inputs.length[0], self._specs[task.inputs[-1]])[0])
        elif steps is None:
            steps = int(scalars.pop())
        results = inputs.carries
        if checked_length(steps) > 0:
            self.runner.fix([inputs.captured[self.body.captured[x]] for x in self._plan.fixed])
            try:
                results = _Run(self, inputs, scalars).results(steps)
            finally:
                self.runner.fix([])
                self.runner.drop_hoisted()
        for at, buffer in zip(task.outputs, results, strict=True):
            values[at] = buffer
        for at in task.last_used:
            values[at] = None


class _Run:
    """One run of a loop, with its carries, stacks and variables."""

    def __init__(self, bound: BoundLoop, inputs: LoopInputs[Buffer], scalars: list[Any]) -> None:
        self._bound, self._worker, self._body = bound, bound.worker, bound.body
        self._loop = loop = bound.loop
        self._executable, self._tasks, self._later = bound.runner.prepared(bound.with_shaders)
        self._carries, self._scanned = list(inputs.carries), inputs.stacks
        self._stacks = list(starmap(self._new_stack, enumerate(loop.specs[len(loop.carries) :])))
        self._variables = [np.int32(0), *[np.uint32(0)] * (loop.first_scalar - 1), *scalars]
        self._counters = [
            (int(scalars[start]) + (int(scalars[start + 1]) << 32) + offset, stride)
            for start, offset, stride in loop.counters
        ]

    def results(self, steps: int) -> list[Buffer]:
        is_one_batch = [type(x.work) for x in self._executable.tasks] == [Batch]
        may_repeat = is_one_batch and self._bound.with_shaders and not self._worker.profiles
        may_repeat &= len(self._body.written) == len(self._stacks)
        for stretch in self._stretches(steps):
            may_repeat = may_repeat and self._repeat_batch(stretch)
            if not may_repeat:
                self._run_tasks(stretch)
        return self._carries + self._stacks

    def _new_stack(self, at: int, spec: ArraySpec) -> Buffer:
        if at not in self._body.written:
            return Buffer(empty((spec.size,), spec.dtype))
        device = self._worker.device
        slot = device.target.slot(spec.dtype, spec.size)
        planes = [device.attempt(lambda x: device.pool.new_lease(x), x) for x in slot.planes]
        return Buffer(None, planes[0].joined(planes))

    def _stretches(self, steps: int) -> Iterator[range]:
        """Yield ranges of steps to run, and test the loop's condition between them."""
        if not self._loop.has_condition:
            yield range(steps)[:: -1 if self._loop.reverse else 1]
            return
        is_predicated, done, least = self._body.is_predicated, 0, 1
        if is_predicated:
            batches = [x.work for x in self._executable.tasks if isinstance(x.work, Batch)]
            work = sum([launch.work.total_work for x in batches for launch in x.launches])
            budget = self._worker.device.target.profile.work_between_waits // _SHARES_OF_BUDGET
            least = max(1, min(budget // (work + 1), _FIRST_STEPS))
        while done < steps and ((is_predicated and not done) or self._goes_on()):
            length = max(least, done // _GROWTH) if is_predicated else 1
            yield range(done, min(done + length, steps))
            done += length

    def _goes_on(self) -> bool:
        return bool(self._worker.host(self._carries[0], self._loop.carries[0])[0])

    def _run_tasks(self, steps: range) -> None:
        loop, worker, carries, variables = self._loop, self._worker, self._carries, self._variables
        count, results, with_shaders = (
            len(carries),
            self._executable.results,
            self._bound.with_shaders,
        )
        rest = [*self._scanned, *[self._stacks[at] for at in self._body.written], *self._later]
        read, written = [], []
        for stack, row in () if with_shaders else zip(self._scanned, loop.rows, strict=True):
            whole = ArraySpec((loop.steps or 0, row.size), row.dtype)
            read.append(worker.host(stack, whole).reshape(whole.shape))
        for stack, at, row in zip(self._stacks, results[count:], loop.stacked, strict=True):
            if stack.host is not None:
                written.append((stack.host.reshape(loop.steps or 0, -1)[:, : row.size], at, row))
        for step in steps:
            variables[0] = np.int32(step)
            if loop.counters:
                variables[1 : loop.first_scalar] = map(np.uint32, self._words(step)[1:])
            values = carries + rest
            carries.clear()  # so that a kernel may overwrite one
            for at, table in enumerate(read, count):
                values[at] = Buffer(table[step])
            for task in self._tasks:
                task(values, variables)
            carries += [values[at] for at in results[:count]]
            for table, at, row in written:
                table[step] = worker.host(values[at], row)
            if with_shaders:
                worker.device.context.flush_if_due()

    def _repeat_batch(self, steps: range) -> bool:
        """Try to run the steps as prepared GL calls, and tell whether that was possible."""
        bound, worker, carries = self._bound, self._worker, self._carries
        (task,), specs = self._executable.tasks, self._executable.specs
        values = [*carries, *self._scanned, *self._stacks, *self._later]
        following = self._executable.results[: len(carries)]
        used = dict.fromkeys([*range(len(carries)), *task.inputs, *following])
        held = [at for at in used if at not in task.outputs]
        if any(specs[at].dtype in worker.fallbacks.host_dtypes for at in held):
            return False
        if bound.batch is None:
            places = {value: at for at, value in enumerate([*held, *task.outputs])}
            reads, moves = ([places[at] for at in xs] for xs in (task.inputs, following))
            bound.batch = worker.device.bind_repeated(task.work, reads, moves)
        leases = [worker.texture(values[at], specs[at]) for at in held]
        try:
            found = worker.device.attempt(
                bound.batch.repeat, leases, steps, self._variables, self._words
            )
        except OutOfMemoryError:  # task by task, fewer textures are held at once
            worker.device.pool.recount()
            return False
        if found is not None:
            carries[:] = [Buffer(None, lease) for lease in found]
        return found is not None

    def _words(self, step: int) -> list[int]:
        """List the variables that change with the step, each as its 32 bits."""
        words = [step]
        for first, stride in self._counters:
            number = first + stride * step
            words += (number & _WORD, (number >> 32) & _WORD)
        return words
