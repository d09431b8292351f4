"""Running totals: the totals of short parts are scanned first, and carried into each part."""

from dataclasses import dataclass

from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import Accumulator, Totals, add_totals, place_function, span_uniforms
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program
from glbackend.glsl.reduce import Cut, Folding, total_parts
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style
from glbackend.kernels.expression import Expression, stored_operand
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Scan, Span

# Each element reads all of its part, so parts are short, unless a launch would cost more.
_CHUNK = 4
_SMALL_CHUNK = 32
_SMALL = 1 << 12


@dataclass(frozen=True)
class ScanProgram(Program):
    accumulator: Accumulator
    operand: tuple[Expression, Expression]
    carry: tuple[Expression, Expression]
    entry: Entry
    style: Style

    def body(self) -> ShaderBuilder:
        accumulator = self.accumulator
        shader = ShaderBuilder(self.style, accumulator.outputs)
        add_totals(shader, "x", self.operand, self.entry)
        add_totals(shader, "carry", self.carry, self.entry)
        accumulator.add_to(shader)
        shader.include(
            "kernels/scan.glsl",
            WIDENED=accumulator.widening(shader, self.operand[0].dtype),
            CARRY_WIDENED=accumulator.widening(shader, self.carry[0].dtype),
            PLACE=place_function(self.entry),
            STORES_EXTRA=len(accumulator.outputs) > 1,
        )
        return shader


@lower_operation.register
def _scan(operation: Scan, kernel: Kernel, schedule: Schedule, source: Source) -> Slot:
    operand = source.operand
    if operand != stored_operand(operand.dtype, operand.shape):  # it is read several times
        source = Source.of(schedule.store(source), operand.shape)
    span = Span.along(operand.shape, operation.axis, operation.axis)
    accumulator = Accumulator.of(operation, kernel.dtype, operand.dtype)
    return _running(schedule, operation, accumulator, Totals(source), span, final=True)[0]


def _running(
    schedule: Schedule,
    operation: Scan,
    accumulator: Accumulator,
    totals: Totals,
    span: Span,
    final: bool = False,
) -> tuple[Slot, ...]:
    target = schedule.target
    chunk = min(span.length, _SMALL_CHUNK if span.size <= _SMALL else _CHUNK)
    carry = totals  # any will do for a single part, which carries nothing
    if span.length > chunk:
        parts = span._replace(length=-(-span.length // chunk))
        slots = total_parts(schedule, [Folding(operation, accumulator, totals)], span, Cut(chunk))
        slots = _running(schedule, operation, accumulator, Totals.stored(slots, parts.size), parts)
        carry = Totals.stored(slots, parts.size)
    entry = Entry.LANES if span.inner % target.lanes else Entry.TEXEL
    style = accumulator.style(target, totals, carry)
    program = ScanProgram(accumulator, totals.expressions, carry.expressions, entry, style)
    outputs = tuple(target.slot(dtype, span.size) for dtype in accumulator.outputs)
    uniforms = span_uniforms(span, chunk, span.size) | accumulator.uniforms(operation, final)
    uniforms["u_by_chunk"] = divisor_uniform(chunk)
    inputs: dict[str, Slot] = {}
    totals.bind("x", inputs, uniforms)
    carry.bind("carry", inputs, uniforms)
    schedule.add(program, inputs, outputs, uniforms, (chunk + 1) * totals.work * target.lanes)
    return outputs
