"""Turns a kernel into the passes that compute it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from itertools import islice
from typing import NamedTuple

from glbackend.core.driver_profile import Reads
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.passes import Pass, Program, Uniforms
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, Target, count_textures
from glbackend.kernels.expression import LOAD, OWN_INDEX, Expression
from glbackend.kernels.kernel import Elementwise, Kernel, Operation


class Lowered(NamedTuple):
    """A kernel's passes. Slots that are neither its inputs nor its outputs are temporary."""

    passes: list[Pass]
    inputs: list[Slot]
    outputs: list[Slot]


@dataclass(frozen=True)
class ElementwiseProgram(Program):
    """Stores each result of one expression."""

    expression: Expression
    style: Style
    entry: Entry

    def body(self) -> ShaderBuilder:
        dtypes = self.expression.dtypes
        shader = ShaderBuilder(self.style, dtypes)
        add_expression(shader, "x", self.expression, self.entry)
        names = [f"y{at}" for at in range(len(dtypes))]
        lines = [f"{value_type(dtype)} {name};" for name, dtype in zip(names, dtypes, strict=True)]
        place = "position" if self.entry == Entry.POSITION else "texel_at(position)"
        lines.append(f"y0 = x({', '.join([place, *names[1:]])});")
        lines += [f"store{at}(position, {name});" for at, name in enumerate(names)]
        shader.define("kernel", "\n    ".join(["void kernel(ivec2 position) {", *lines]) + "\n}")
        return shader


class Schedule:
    """Collects the passes of one kernel, in the order in which they run."""

    __slots__ = ("epilogue", "passes", "target")

    def __init__(self, target: Target) -> None:
        self.target = target
        self.passes: list[Pass] = []
        # A lowering that applies this in its last pass sets it to None. If not, it gets a pass.
        self.epilogue: Source | None = None

    def add(
        self,
        program: Program,
        inputs: dict[str, Slot],
        outputs: Sequence[Slot],
        uniforms: Uniforms,
        work: int,
        groups: int = 0,
    ) -> None:
        """Add a pass, which must bind exactly what `program` declares."""
        profile = self.target.profile
        self.passes.append(Pass.bound(profile, program, inputs, outputs, uniforms, work, groups))

    def store(self, source: Source) -> Slot:
        """Add the pass that writes `source` to a texture, in flat order."""
        return self.store_all(source)[0]

    def store_all(self, source: Source) -> list[Slot]:
        """Add the pass that writes each of `source`'s results to a texture of its own."""
        operand, target = source.operand, self.target
        outputs = [target.slot(dtype, operand.size) for dtype in operand.expression.dtypes]
        # Here only images beat plain fetches, and only with several or strided reads.
        style = target.style(source.textures, count_textures(outputs))
        if style.reads != Reads.IMAGES or not (source.textures > 1 or operand.maps):
            style = target.plain_style
        inputs: dict[str, Slot] = {}
        uniforms: Uniforms = {}
        source.bind("x", inputs, uniforms)
        program = ElementwiseProgram(operand.expression, style, _entry(source, outputs[0]))
        self.add(program, inputs, outputs, uniforms, source.work * target.lanes)
        return outputs


def _entry(source: Source, output: Slot) -> Entry:
    """Choose how to address the inputs. Those with the output's grid need no arithmetic."""
    instructions = source.operand.expression.instructions
    loads = [x.arguments for x in instructions if x.action == LOAD]
    in_order = [source.slots[number] for number, stage in loads if stage == OWN_INDEX]
    alike = all(slot.width == output.width and slot.rows >= output.rows for slot in in_order)
    return Entry.POSITION if alike else Entry.TEXEL


def lower(kernel: Kernel, target: Target) -> Lowered:
    """Make the passes that compute `kernel` on `target`."""
    inputs = [
        slot
        for operand in kernel.all_operands
        for slot in map(target.slot, operand.expression.inputs, operand.input_sizes)
    ]
    schedule = Schedule(target)
    outputs = add_kernel(schedule, kernel, inputs)
    return Lowered(schedule.passes, inputs, outputs)


def add_kernel(schedule: Schedule, kernel: Kernel, inputs: Iterable[Slot]) -> list[Slot]:
    """Add the passes that compute `kernel` from `inputs`, and return its outputs."""
    given = iter(inputs)
    sources = [Source(x, tuple(islice(given, len(x.input_sizes)))) for x in kernel.all_operands]
    schedule.epilogue = None
    if kernel.epilogue is not None:
        schedule.epilogue = sources.pop()
    lowered = lower_operation(kernel.operation, kernel, schedule, *sources)
    outputs = [lowered] if isinstance(lowered, Slot) else lowered
    if schedule.epilogue is not None:
        operand, slots = schedule.epilogue
        outputs = schedule.store_all(Source(operand.after(kernel.dtype), (*slots, *outputs)))
        schedule.epilogue = None
    return outputs


@singledispatch
def lower_operation(
    operation: Operation, kernel: Kernel, schedule: Schedule, *sources: Source
) -> Slot | list[Slot]:
    """Add an operation's passes, and return the slot or slots of its flat results."""
    raise TypeError(f"{operation.name} has no shader")


@lower_operation.register
def _store(
    operation: Elementwise, kernel: Kernel, schedule: Schedule, source: Source
) -> list[Slot]:
    return schedule.store_all(source)
