"""The two passes of a long line's variance, which read its elements only once."""

from dataclasses import dataclass

from glbackend.core.dtypes import FLOAT32
from glbackend.core.layout import ceil_div
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.folds import MERGE_COST, Accumulator, check_indexable, span_uniforms
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program
from glbackend.glsl.reduce import sharer_uniforms
from glbackend.glsl.reduce_program import HELD_STEPS, THREADS
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Variance

_KEPT = 4  # numbers for each part


@dataclass(frozen=True)
class VarianceProgram(Program):
    operand: Expression
    epilogues: tuple[Expression, ...]  # of the two folds, in the second pass
    style: Style

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [x.dtype for x in self.epilogues] or [FLOAT32], THREADS)
        shader.include("kernels/sharers.glsl")
        entry = Entry.LANES if self.epilogues else Entry.TEXEL
        add_expression(shader, "x", self.operand, entry, fetch_loops=False)
        for at, epilogue in enumerate(self.epilogues):
            add_expression(shader, f"after{at}", epilogue, Entry.TEXEL, fetch_loops=False)
        for at, kind in enumerate(("sum", "squares")):
            names = Accumulator(kind, FLOAT32).add_to(shader, f"_{at}")
            shader.include("kernels/fold_sharers.glsl", IS_LAST=False, **names)
        shader.include(
            "kernels/variance.glsl", FIRST_PASS=not self.epilogues, HELD_STEPS=HELD_STEPS
        )
        return shader


@lower_operation.register
def _variance(
    operation: Variance, kernel: Kernel, schedule: Schedule, *sources: Source
) -> list[Slot]:
    span, target, lanes = operation.span, schedule.target, schedule.target.lanes
    check_indexable(operation.name, span)
    # A line that starts inside a texel can touch one more.
    chunk = (HELD_STEPS * THREADS - (span.outer > 1 and span.length % lanes != 0)) * lanes
    parts = ceil_div(span.length, chunk)

    def add_pass(x: Source, after: tuple[Source, ...], size: int, groups: int) -> list[Slot]:
        inputs: dict[str, Slot] = {}
        uniforms = span_uniforms(span, chunk, span.outer) | sharer_uniforms(span, THREADS)
        x.bind("x", inputs, uniforms)
        for at, epilogue in enumerate(after):
            epilogue.bind(f"after{at}", inputs, uniforms)
        epilogues = tuple(epilogue.operand.expression for epilogue in after)
        outputs = [target.slot(dtype, size) for dtype in [y.dtype for y in epilogues] or [FLOAT32]]
        program = VarianceProgram(x.operand.expression, epilogues, target.plain_style)
        reads = _KEPT * parts * lanes if after else chunk
        work = (reads + 8 * THREADS) * (x.work + 3 * MERGE_COST)
        schedule.add(program, inputs, outputs, uniforms, work, groups)
        return outputs

    size = _KEPT * span.outer * parts
    (kept,) = add_pass(sources[0], (), size, span.outer * parts)
    return add_pass(
        Source.of(kept, (size,)), sources[1::2], span.outer, ceil_div(span.outer, lanes)
    )
