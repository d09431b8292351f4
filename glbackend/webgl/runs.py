"""Writes an executable's tasks as the commands of a run: draws, copies and loops."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.dtypes import INT32, UINT32
from glbackend.glsl.batches import Batch
from glbackend.glsl.passes import Pass, Scalars
from glbackend.glsl.storage import Slot
from glbackend.kernels.expression import Variable
from glbackend.runtime.executable import Repeat, Task
from glbackend.runtime.plans import Plan
from glbackend.webgl.objects import Draw, Objects, typed_array

Command = dict[str, Any]


class Word(NamedTuple):
    """A variable that the runtime works out: the low 32 bits of a sum, after a shift.

    The sum has `first`, a multiple of each shape's runs so far, and of each open loop's step.
    """

    first: int
    by_run: Sequence[int] = ()
    by_step: Sequence[int] = ()  # the outermost loop first
    shift: int = 0

    def described(self) -> list[Any]:
        """List the fields for JSON. `first` is a string, since it may need 64 bits."""
        return [str(self.first), self.by_run, self.by_step, self.shift]


class RunWriter:
    """Writes one plan's commands, and gives its values their textures.

    `words` are the `variables` that change from run to run or from step to step. `taken` counts the
    scratch textures in use, and `depth` the loops around the plan.
    """

    def __init__(
        self,
        plan: Plan,
        objects: Objects,
        variables: Sequence[Any],
        words: Mapping[Any, Word],
        taken: Counter[Hashable],
        depth: int = 0,
    ) -> None:
        assert plan.target is not None
        self._plan, self._target, self._objects = plan, plan.target, objects
        self._variables, self._words, self._taken, self._depth = variables, words, taken, depth
        self._executable = plan.executable(with_shaders=True, merge=True)
        self._textures: dict[int, list[int]] = {}  # of each of the executable's values

    def commands(self, tasks: Iterable[Task]) -> list[Command]:
        return [
            command
            for task in tasks
            for command in (self._draws if isinstance(task.work, Batch) else self._loop)(task)
        ]

    def _draws(self, task: Task) -> Iterator[Draw]:
        batch = task.work
        assert isinstance(batch, Batch)
        textures = dict(enumerate(at for value in task.inputs for at in self._planes(value)))
        outputs = dict(zip(task.outputs, batch.by_output(batch.outputs), strict=True))
        for value in outputs.keys() & self._textures.keys():  # a loop has chosen them
            textures.update(zip(outputs[value], self._textures[value], strict=True))
        textures |= {
            at: self._scratch(x) for at, x in enumerate(batch.textures) if at not in textures
        }
        self._textures |= {value: [textures[at] for at in own] for value, own in outputs.items()}
        for work, reads, writes, *_ in batch.launches:
            draw = self._objects.draw(work, [textures[at] for at in reads], self._variables)
            draw["framebuffer"] = self._objects.framebuffer(*(textures[at] for at in writes))
            if counters := list(self._counters(work)):
                draw["counters"] = counters
            if work.band:
                draw["band"] = work.band
            yield draw

    def _counters(self, work: Pass) -> Iterator[list[Any]]:
        for scalars in (x for x in work.uniforms.values() if isinstance(x, Scalars)):
            for at, scalar in enumerate(scalars.values):
                if isinstance(scalar, Variable) and scalar in self._words:
                    yield [at, *self._words[scalar].described()]

    def _loop(self, task: Task) -> Iterator[Command]:
        """Write a loop, whose steps pass the carries to and fro between two sets of textures."""
        assert isinstance(task.work, Repeat)
        loop, scalars, _ = task.work
        body, plan = self._plan.body(loop, True)
        inputs, count = loop.split(task.inputs, has_scalars=False), len(loop.carries)
        ends, stacks = ([*map(self._new, x)] for x in (task.outputs[:count], task.outputs[count:]))
        self._textures.update(zip(task.outputs, [*ends, *stacks], strict=True))
        others = list(map(self._new, task.outputs[:count]))
        writer = self._body_writer(plan, task.work)
        fixed = [inputs.captured[body.captured[node]] for node in plan.fixed]
        given = [*map(self._planes, inputs.stacks), *stacks, *map(self._planes, fixed)]
        writer._textures = dict(enumerate(given, count))
        yield from writer.commands(writer._executable.setup)
        yield self._copies(map(self._planes, inputs.carries), ends)
        steps: Any = loop.steps
        if inputs.length:
            steps = self._readable(inputs.length[0])
        elif steps is None:
            word = self._words.get(scalars[-1])
            steps = word.described() if word else int(self._value(scalars[-1]))
        hoisted, taken, turns = writer._textures, self._taken.copy(), []
        for source, to in ((ends, others), (others, ends)):
            self._taken.subtract(self._taken - taken)  # the two share their temporaries
            turns.append(writer._step(hoisted | dict(enumerate(source)), to))
        odd = [self._copies(others, ends)]
        yield {"turns": turns, "steps": steps, "reverse": loop.reverse, "afterOdd": odd}

    def _body_writer(self, plan: Plan, repeat: Repeat) -> "RunWriter":
        """Make the writer of a loop's body, whose step and random counters change at each step."""
        loop, scalars, depth = repeat.loop, repeat.scalars, self._depth
        words = {Variable(0, INT32): Word(0, (), (*[0] * depth, 1))}
        for at, (start, offset, stride) in enumerate(loop.counters):
            low, high = scalars[start : start + 2]
            known = self._words.get(low) or Word(
                int(self._value(low)) | int(self._value(high)) << 32
            )
            by_step = (*known.by_step, *[0] * (depth - len(known.by_step)), stride)
            for half in (0, 1):
                word = Word(known.first + offset, known.by_run, by_step, 32 * half)
                words[Variable(1 + 2 * at + half, UINT32)] = word
        for number, scalar in enumerate(scalars, loop.first_scalar):
            if isinstance(scalar, Variable) and scalar in self._words:
                words[Variable(number, scalar.dtype)] = self._words[scalar]
        variables = [*[np.int32(0)] * loop.first_scalar, *map(self._value, scalars)]
        return RunWriter(plan, self._objects, variables, words, self._taken, depth + 1)

    def _step(self, textures: dict[int, list[int]], to: list[list[int]]) -> list[Command]:
        """Write one step of a loop, which reads `textures` and leaves the next carries in `to`."""
        following = self._executable.results[: len(to)]
        self._textures = dict(zip(following, to, strict=True)) | textures
        commands = self.commands(self._executable.tasks)
        copies = self._copies(map(self._planes, following), to)
        return [*commands, copies] if copies["copies"] else commands

    def _copies(self, sources: Iterable[list[int]], targets: Iterable[list[int]]) -> Command:
        pairs = (x for both in zip(sources, targets, strict=True) for x in zip(*both, strict=True))
        return {"copies": [(self._objects.framebuffer(a), b) for a, b in pairs if a != b]}

    def _readable(self, value: int) -> dict[str, Any]:
        framebuffers = list(map(self._objects.framebuffer, self._planes(value)))
        array = typed_array(self._executable.specs[value].dtype)
        return {"array": array, "size": 1, "framebuffers": framebuffers}

    def _value(self, scalar: Any) -> Any:
        return self._variables[scalar.number] if isinstance(scalar, Variable) else scalar

    def _slot(self, value: int) -> Slot:
        spec = self._executable.specs[value]
        return self._target.slot(spec.dtype, spec.size)

    def _new(self, value: int) -> list[int]:
        return list(map(self._scratch, self._slot(value).planes))

    def _scratch(self, slot: Slot) -> int:
        return self._objects.scratch(slot, self._taken)

    def _planes(self, value: int) -> list[int]:
        return self._textures[value]


def flattened(commands: Iterable[Command]) -> Iterator[Command]:
    """Yield `commands`, and those inside the loops among them."""
    for command in commands:
        yield command
        for inner in (*command.get("turns", ()), command.get("afterOdd", ())):
            yield from flattened(inner)
