"""Turns a kernel into the passes that compute it."""

from dataclasses import dataclass
from functools import singledispatch
from typing import NamedTuple

from glbackend.glsl import library
from glbackend.glsl.expression import (
    Entry,
    expression_function,
    expression_inputs,
    expression_snippets,
)
from glbackend.glsl.passes import Body, Pass, Program, Reads
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Elementwise, Kernel, Operation


class Lowered(NamedTuple):
    """A kernel's passes. Slots that are neither its inputs nor its outputs are temporary."""

    passes: list[Pass]
    inputs: list[Slot]
    outputs: list[Slot]


@dataclass(frozen=True)
class ElementwiseProgram(Program):
    expression: Expression
    lanes: int
    reads: Reads = Reads.FETCH

    def body(self) -> Body:
        operand = expression_function("x", self.expression, self.lanes, Entry.TEXEL)
        text = f"{operand}\n{library.read('kernels/elementwise.glsl')}"
        snippets = expression_snippets(self.expression, self.lanes)
        inputs = expression_inputs("x", self.expression)
        return Body(text, (self.expression.dtype,), self.lanes, snippets, 0, self.reads, inputs)


class Schedule:
    """The passes of one kernel, as they are added."""

    __slots__ = ("epilogue", "passes", "target")

    def __init__(self, target: Target) -> None:
        self.target = target
        self.passes: list[Pass] = []
        # A lowering that applies this in its last pass sets it to None. If not, it gets a pass.
        self.epilogue: Source | None = None

    def store(self, source: Source) -> Slot:
        """Add the pass that writes `source` to a texture, in flat order."""
        operand, lanes = source.operand, self.target.lanes
        output = self.target.slot(operand.dtype, operand.size)
        # Sampling gains nothing here, nor do images for one plain read.
        several_reads = len(source.slots) > 1 or operand.layouts
        images = several_reads and Reads.fastest(self.target, len(source.slots)) == Reads.IMAGES
        program = ElementwiseProgram(
            operand.expression, lanes, Reads.IMAGES if images else Reads.FETCH
        )
        launch = Pass(program, {}, (output,), {}, source.work * lanes)
        source.bind("x", launch.inputs, launch.uniforms)
        self.passes.append(launch)
        return output


def lower(kernel: Kernel, target: Target) -> Lowered:
    """The passes that compute `kernel` on `target`. This builds no shader text."""
    inputs: list[Slot] = []
    sources = []
    for operand in kernel.all_operands:
        slots = tuple(map(target.slot, operand.expression.inputs, operand.input_sizes))
        inputs += slots
        sources.append(Source(operand, slots))
    schedule = Schedule(target)
    if kernel.epilogue is not None:
        schedule.epilogue = sources.pop()
    output = lower_operation(kernel.operation, kernel, schedule, *sources)
    if schedule.epilogue is not None:
        operand, slots = schedule.epilogue
        output = schedule.store(Source(operand.after(kernel.dtype), (*slots, output)))
    return Lowered(schedule.passes, inputs, [output])


@singledispatch
def lower_operation(
    operation: Operation, kernel: Kernel, schedule: Schedule, *sources: Source
) -> Slot:
    """Add an operation's passes, and return the slot in which they leave its flat result."""
    raise TypeError(f"{operation.name} has no shader")


@lower_operation.register
def _store(operation: Elementwise, kernel: Kernel, schedule: Schedule, source: Source) -> Slot:
    return schedule.store(source)
