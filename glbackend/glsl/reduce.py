"""Reductions as trees: each pass totals parts of each line, until one part is left."""

from dataclasses import dataclass
from typing import NamedTuple

from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import Accumulator, Totals, first_totals
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, ints
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, Target
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Fold, Locate, Reduce, Span, folded, neighbouring_runs

_MAX_STEPS = 512  # of the operand, by one invocation
_MIN_STEPS = 32
_THREADS = 128  # of a workgroup
_NEIGHBOURS = 16  # threads that read one row together, when columns are totalled


@dataclass(frozen=True)
class ReduceProgram(Program):
    accumulator: Accumulator
    operand: tuple[Expression, Expression]
    walk: str  # rows or columns
    entry: Entry
    style: Style
    shared: bool

    def body(self) -> ShaderBuilder:
        threads = _THREADS if self.shared else 0
        shader = self.accumulator.body({"x": self.operand}, self.entry, self.style, threads)
        shader.include(f"kernels/reduce_{self.walk}.glsl")
        shader.include("kernels/reduce_shared.glsl" if self.shared else "kernels/reduce.glsl")
        return shader


class Cut(NamedTuple):
    """How a pass divides each line."""

    chunk: int  # elements in a part
    sharers: int = 1  # threads of a workgroup that total one part together


@lower_operation.register
def _reduce(operation: Reduce, kernel: Kernel, schedule: Schedule, source: Source) -> Slot:
    shape, spans = source.operand.shape, []
    for first, last in neighbouring_runs(shape, operation.axes):
        spans.append(Span.along(shape, first, last))
        shape = folded(shape, first, last)
    return _tree(operation, kernel, schedule, source, spans)[0]


@lower_operation.register
def _locate(operation: Locate, kernel: Kernel, schedule: Schedule, source: Source) -> Slot:
    span = Span.along(source.operand.shape, operation.axis, operation.axis)
    return _tree(operation, kernel, schedule, source, [span])[1]


def _tree(
    operation: Fold, kernel: Kernel, schedule: Schedule, source: Source, spans: list[Span]
) -> tuple[Slot, ...]:
    accumulator = Accumulator.of(operation, kernel.dtype)
    totals = first_totals(operation, source, spans[0])
    while spans:
        span, *spans = spans
        cut = _cut(span, totals, schedule.target)
        partials = span._replace(length=-(-span.length // cut.chunk))
        if partials.length > 1:
            spans.insert(0, partials)
        slots = total_parts(schedule, operation, accumulator, totals, span, cut, final=not spans)
        totals = Totals.stored(slots, partials.size)
    return slots


def total_parts(
    schedule: Schedule,
    operation: Fold,
    accumulator: Accumulator,
    totals: Totals,
    span: Span,
    cut: Cut,
    final: bool = False,
) -> tuple[Slot, ...]:
    """Add the pass that totals each part of the span."""
    target, (chunk, sharers) = schedule.target, cut
    size = span.outer * -(-span.length // chunk) * span.inner
    walk = "rows" if _along_rows(span, target) else "columns"
    entry = Entry.TEXEL if walk == "rows" or span.inner % target.lanes == 0 else Entry.LANES
    style = accumulator.style(target, totals)
    program = ReduceProgram(accumulator, totals.expressions, walk, entry, style, target.compute)
    outputs = tuple(target.slot(dtype, size) for dtype in accumulator.outputs)
    uniforms = accumulator.uniforms(operation, span, chunk, size, final)
    work, groups = (chunk + 8 * sharers) * totals.work * target.lanes, 0
    if target.compute:  # even with one thread a part, so that a longer line compiles nothing
        texels = _THREADS // sharers  # a workgroup
        work, groups = work * texels, -(-size // (texels * target.lanes))
        spacing = 1 if span.inner == 1 else texels
        uniforms |= {"u_sharers": ints(sharers), "u_spacing": ints(spacing)}
    inputs: dict[str, Slot] = {}
    totals.bind("x", inputs, uniforms)
    schedule.add(program, inputs, outputs, uniforms, work, groups)
    return outputs


def _along_rows(span: Span, target: Target) -> bool:
    return span.inner == 1 and target.lanes == 4


def _cut(span: Span, totals: Totals, target: Target) -> Cut:
    steps = _MAX_STEPS  # about how many texels an invocation reads
    profile = target.profile
    if span.size > profile.serial_elements:
        busy = profile.busy_invocations
        steps = max(_MIN_STEPS, min(span.size // target.lanes // busy, steps))
    sharers = 1
    if target.compute:
        steps = _MIN_STEPS
        most = _THREADS if span.inner < _NEIGHBOURS else _THREADS // _NEIGHBOURS
        sharers = min(1 << ((span.length - 1) // steps).bit_length(), most)
    if profile.loop_cap is not None:  # an operand's own loops run fewer times than its work
        steps = min(steps, profile.loop_cap * 11 // 12 // totals.work - 8)
    longest = sharers * max(4, steps)
    if span.length <= longest:
        return Cut(span.length, sharers)
    parts = -(-span.length // longest)
    return Cut(-(-span.length // (4 * parts)) * 4, sharers)  # of equal length, in whole texels
