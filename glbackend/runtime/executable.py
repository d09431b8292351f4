"""Lowers a plan to tasks that are ready to run: NumPy kernels, batches of passes and loops.

Tasks refer to their inputs and outputs by number, in one list of values.
"""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from glbackend import cpu, glsl
from glbackend.core.dtypes import DType
from glbackend.glsl.batches import Batch, last_uses
from glbackend.glsl.passes import Pass, Scalars
from glbackend.glsl.storage import Slot, Target
from glbackend.graph.hoisting import Hoisting
from glbackend.graph.loops import Loop
from glbackend.graph.nodes import Node, host_dtype, owner
from glbackend.graph.plan import Step
from glbackend.kernels.expression import Variable
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import ArraySpec, Elementwise, Kernel
from glbackend.runtime.fallbacks import is_upload


class Repeat(NamedTuple):
    """The work of a loop's task: the loop, and the side on which its body runs."""

    loop: Loop
    scalars: tuple[np.generic | Variable, ...]  # the last is its step count, if that is a scalar
    with_shaders: bool


class Task(NamedTuple):
    """A NumPy kernel, a batch of passes or a loop, with the numbers of its inputs and outputs."""

    work: cpu.Runner | Batch | Repeat
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    last_used: tuple[int, ...]  # the values that no later task needs
    label: str
    nbytes: int  # that its kernel reads and writes
    fallback: tuple[str, DType] | None  # the op and the dtype that keep it off the GPU
    signature: Hashable = None  # equal for setup tasks that compute the same function


class _Unit(NamedTuple):
    """The smallest work that can be hoisted: a NumPy kernel, a loop, or one shader pass."""

    step: Step
    work: Pass | None
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    on_shader: bool = True

    @property
    def has_variables(self) -> bool:
        if self.work is not None:
            values = self.work.uniforms.values()
            return any(isinstance(value, Scalars) and value.has_variables for value in values)
        scalars = (x for operand in self.step.kernel.all_operands for x in operand.scalars)
        return any(isinstance(scalar, Variable) for scalar in scalars)

    @property
    def signature(self) -> Hashable:
        """Make a key of all that decides the outputs, apart from the inputs' data.

        The unit must have no variables.
        """
        if (work := self.work) is None:
            described: Hashable = _key(self.step.kernel), self.on_shader
        else:
            values = [x if isinstance(x, bytes) else x.encode(()) for x in work.uniforms.values()]
            grids = [(x.dtype, x.lanes, x.width, x.rows) for x in work.outputs]
            described = (work.program, work.groups, *work.inputs, *values, *grids)
        return frozenset([described])  # a frozenset caches its hash


Placed: TypeAlias = tuple[Step, bool]  # a step, and whether it runs as shaders


class Executable:
    """A plan's tasks: `setup` runs once, and `tasks` at every run.

    The first values are `inputs`.
    """

    def __init__(
        self,
        steps: Sequence[Placed],
        inputs: Sequence[Node],
        results: Sequence[Node],
        target: Target | None,
        hoisting: Hoisting | None = None,
        merge: bool = False,
    ) -> None:
        """Lower `steps`, and group them into tasks.

        With `hoisting`, all work that reads only its fixed inputs goes to `setup`. With `merge`,
        neighbouring shader kernels share a batch, which does not output its intermediate results.
        """
        self._doubles = target is not None and target.profile.doubles
        self.specs: list[ArraySpec] = []
        self.numbers: dict[Node, int] = {}
        self.slots: dict[int, Slot] = {}
        # A network repeats its layers, so each distinct kernel is lowered or prepared once.
        self._lowered: dict[Hashable, glsl.Lowered] = {}
        self._prepared: dict[Hashable, cpu.Runner] = {}
        for node in inputs:
            self.numbers[node] = self._new_value(node.shape, node.dtype)
        stand_ins = {} if hoisting is None else hoisting.stand_ins
        units: list[_Unit] = []
        for step, on_shader in steps:
            if on_shader and type(step.kernel.operation) is not Loop:
                units += self._passes(step, target)
            else:
                units.append(self._whole_kernel(step, on_shader))
            for node in stand_ins.keys() & step.outputs:
                self.numbers[stand_ins[node]] = self.numbers[node]
        self.results = tuple(self.numbers[owner(node)] for node in results)
        once: list[_Unit] = []
        if hoisting is not None:
            once, units = _split(units, {self.numbers[node] for node in hoisting.fixed})
        read = {*self.results, *(value for unit in units for value in unit.inputs)}
        # The values that the setup leaves for the runs.
        self.hoisted = read.intersection(value for unit in once for value in unit.outputs)
        self.setup = [self._task([x], set())._replace(signature=x.signature) for x in once]
        kept = set(self.results)
        if hoisting is None:  # what is stored for later evaluations may have no reader in this one
            again = (x for step, _ in steps for x in step.outputs if x.was_fused)
            kept.update({self.numbers[node] for node in again} - read)
        self.tasks = self._tasks(units, kept, merge)
        del self._lowered, self._prepared

    def _new_value(self, shape: tuple[int, ...], dtype: DType) -> int:
        self.specs.append(ArraySpec(shape, dtype))
        return len(self.specs) - 1

    def _whole_kernel(self, step: Step, on_shader: bool) -> _Unit:
        for node in step.outputs:
            self.numbers[node] = self._new_value(node.shape, node.dtype)
        inputs, outputs = (tuple(self.numbers[x] for x in xs) for xs in (step.inputs, step.outputs))
        return _Unit(step, None, inputs, outputs, on_shader)

    def _passes(self, step: Step, target: Target | None) -> list[_Unit]:
        """Lower a shader kernel, and give each of its textures a value's number."""
        assert target is not None
        key = _key(step.kernel)
        lowered = self._lowered.get(key)
        if lowered is None:
            lowered = self._lowered[key] = glsl.lower(step.kernel, target)
        values = {
            slot: self.numbers[x] for slot, x in zip(lowered.inputs, step.inputs, strict=True)
        }
        for node, slot in zip(step.outputs, lowered.outputs, strict=True):
            if slot not in values:
                values[slot] = self._new_value(node.shape, node.dtype)
            self.numbers[node] = values[slot]
        for slot in (
            slot for work in lowered.passes for slot in work.outputs if slot not in values
        ):
            values[slot] = self._new_value((slot.rows * slot.width * slot.lanes,), slot.dtype)
        slots = self.slots
        for slot, value in values.items():
            if value not in slots:  # a new object, since slots are told apart by identity
                slots[value] = Slot(slot.dtype, slot.lanes, slot.width, slot.rows)
        units = []
        for work in lowered.passes:
            reads = tuple([values[slot] for slot in work.inputs.values()])
            writes = tuple([values[slot] for slot in work.outputs])
            joined = work._replace(
                inputs={name: slots[at] for name, at in zip(work.inputs, reads, strict=True)},
                outputs=tuple([slots[at] for at in writes]),
            )
            if work.band:  # it writes into one of its inputs
                reads, writes = (*reads, *writes), ()
            units.append(_Unit(step, joined, reads, writes))
        return units

    def _tasks(self, units: list[_Unit], kept: set[int], merge: bool) -> list[Task]:
        groups = [
            list(group)
            for _, group in groupby(units, lambda x: None if merge and x.work else id(x.step))
        ]
        uses = [[value for x in group for value in (*x.inputs, *x.outputs)] for group in groups]
        return [
            self._task(group, set(ending))
            for group, ending in zip(groups, last_uses(uses, kept), strict=True)
        ]

    def _task(self, group: list[_Unit], ending: set[int]) -> Task:
        step, _, inputs, outputs, on_shader = group[0]
        nbytes = sum(node.nbytes for node in {*step.inputs, *step.outputs})
        if type(loop := step.kernel.operation) is Loop:
            scalars = tuple([x for operand in step.kernel.operands for x in operand.scalars])
            repeat = Repeat(loop, scalars, on_shader)
            return Task(repeat, inputs, outputs, tuple(ending), loop.name, nbytes, None)
        if group[0].work is None:
            key, fallback = _key(step.kernel), _fallback(step, self._doubles)
            runner = self._prepared.get(key) or self._prepared.setdefault(
                key, cpu.prepare(step.kernel)
            )
            return Task(runner, inputs, outputs, tuple(ending), step.kernel.label, nbytes, fallback)
        written = dict.fromkeys(value for unit in group for value in unit.outputs)
        read = dict.fromkeys(value for unit in group for value in unit.inputs)
        inputs = tuple(value for value in read if value not in written)
        outputs = tuple(value for value in written if value not in ending)
        batch = Batch(
            [unit.work for unit in group if unit.work is not None],
            [self.slots[value] for value in inputs],
            [self.slots[value] for value in outputs],
        )
        last_used = tuple(ending.intersection(inputs))
        return Task(batch, inputs, outputs, last_used, step.kernel.label, nbytes, None)


def _key(kernel: Kernel) -> Hashable:
    """Make a cache key for a kernel. Unlike `==`, it tells the scalars 0.0 and -0.0 apart."""
    scalars = [x for operand in kernel.all_operands for x in operand.scalars]
    return kernel, *[x.tobytes() for x in scalars if not isinstance(x, Variable)]


def _fallback(step: Step, doubles: bool) -> tuple[str, DType] | None:
    """Find the op and the dtype to report for a NumPy kernel, if it is a fallback.

    A view computes nothing, and `Host` work reports itself.
    """
    operation, result = step.kernel.operation, step.outputs[0]
    if type(operation) is Host or not step.on_host:
        return None
    name = operation.name
    if type(operation) is Elementwise:
        ops = step.kernel.operands[0].expression.ops
        if not ops or is_upload(ops, result.dtype):
            return None
        name = ops[-1].name
    dtypes = (host_dtype(node, doubles) for node in (result, *step.fused))
    return next(((name, dtype) for dtype in dtypes if dtype is not None), None)


def _split(units: list[_Unit], fixed: set[int]) -> tuple[list[_Unit], list[_Unit]]:
    """Separate the units that read only `fixed` values from those that every run must repeat."""
    once, each_run = [], []
    for unit in units:
        if fixed.issuperset(unit.inputs) and not unit.has_variables:
            once.append(unit)
            fixed.update(unit.outputs)
        else:
            each_run.append(unit)
    return once, each_run
