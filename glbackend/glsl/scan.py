"""Running totals: the totals of a line's parts are scanned first, and carried into each part.

A fragment reads all of its part, so its parts are short. In workgroups, threads walk long parts.
"""

from dataclasses import dataclass
from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, ceil_div, round_up
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import Accumulator, Totals, add_totals, place_function, span_uniforms
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, ints
from glbackend.glsl.reduce import Cut, PassFold, count_sharers, sharer_uniforms, total_parts
from glbackend.glsl.reduce_program import THREADS
from glbackend.glsl.skeletons import stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, Target
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Scan, Span

# Elements in a fragment's part. It is longer where a launch would cost more than the reads.
_CHUNK = 4
_SMALL_CHUNK = 32
_SMALL = 1 << 12

_RUN = 4  # neighbouring steps that a thread takes in each round of its workgroup
_FEWEST_STEPS, _MOST_STEPS = 16, 512  # of a thread that shares its part
_LONE_THREADS = 16  # of a workgroup whose threads share nothing
_LONE_STEPS, _MOST_LONE_STEPS = 500, 4096  # not a power of two, or walks would evict each other
_CHEAP_WORK, _FEW_TEXTURES = 200, 4  # of an operand that is computed again at each read


class Walks(NamedTuple):
    """How workgroups cover a span. A walk goes along one part, a texel at each step."""

    cut: Cut
    number: int
    steps: int
    across: int  # texels in a row of the output
    along_rows: bool  # a texel's lanes are neighbours in one line

    @staticmethod
    def of(span: Span, target: Target) -> "Walks | None":
        """Cut the span for workgroups. Give None if it is left to fragments."""
        across, lanes, profile = ceil_div(span.inner, target.lanes), target.lanes, target.profile
        along_rows = span.inner == 1 and lanes > 1
        stored_size = span.size if along_rows else span.outer * span.length * across * lanes
        if not target.workgroups or span.length <= _CHUNK or stored_size > target.capacity:
            return None
        width = lanes if along_rows else 1  # of a step, along the line
        # A line that starts inside a texel can touch one more.
        spare = int(along_rows and span.outer > 1 and span.length % lanes != 0)
        lines, steps = span.outer * across, ceil_div(span.length, width) + spare
        if profile.shared_memory:
            sharers = count_sharers(span._replace(length=steps), _RUN)
            own = stored_size // lanes // (_FEWEST_STEPS * profile.busy_invocations)
            own = round_up(min(max(own, _FEWEST_STEPS), _MOST_STEPS), _RUN)
            longest = sharers * (_MOST_STEPS if lines * sharers > profile.busy_invocations else own)
        else:
            sharers, own = 1, _LONE_STEPS
            longest = _MOST_LONE_STEPS if lines >= profile.busy_tiles else _MOST_LONE_STEPS // 2
        chunk = span.length
        if steps > longest:
            steps = sharers * own
            chunk = (steps - spare) * width
        number = lines * ceil_div(span.length, chunk)
        return Walks(Cut(chunk, sharers), number, steps, across, along_rows)


@dataclass(frozen=True)
class ScanProgram(Program):
    accumulator: Accumulator
    outputs: tuple[DType, ...]
    operand: tuple[Expression, Expression]
    carry: tuple[Expression, Expression]
    entry: Entry
    style: Style
    threads: int = 0  # with any, they walk
    along_rows: bool = False

    def body(self) -> ShaderBuilder:
        accumulator = self.accumulator
        shader = ShaderBuilder(self.style, self.outputs, self.threads)
        add_totals(shader, "x", self.operand, self.entry)
        add_totals(shader, "carry", self.carry, Entry.LANES if self.threads else self.entry)
        accumulator.add_to(shader)
        shader.include(
            "kernels/scan_walk.glsl" if self.threads else "kernels/scan.glsl",
            WIDENED=accumulator.widening(shader, self.operand[0].dtype),
            CARRY_WIDENED=accumulator.widening(shader, self.carry[0].dtype),
            PLACE=place_function(self.entry),
            STORES_EXTRA=len(self.outputs) > 1,
            ROWS=self.along_rows,
            SHARED=self.threads == THREADS,
            RUN=_RUN,
        )
        return shader


def count_passes(span: Span, target: Target) -> int:
    """Count the passes that scan a stored array."""
    walks = Walks.of(span, target)
    parts = ceil_div(span.length, _cut(span, walks).chunk)
    return 1 if parts == 1 else 2 + count_passes(span._replace(length=parts), target)


@lower_operation.register
def _scan(operation: Scan, kernel: Kernel, schedule: Schedule, source: Source) -> Slot:
    operand = source.operand
    span = Span.along(operand.shape, operation.axis, operation.axis)
    is_cheap = source.work <= _CHEAP_WORK and source.textures <= _FEW_TEXTURES
    if operand.maps or operand.expression.loops or not is_cheap or not schedule.target.workgroups:
        source = stored(schedule, source)  # it is read several times
    accumulator = Accumulator.of(operation, kernel.dtype, operand.dtype)
    totals = _running(schedule, operation, accumulator, Totals(source), span, final=True)
    return stored(schedule, totals.values).slots[0]


def _cut(span: Span, walks: Walks | None) -> Cut:
    short = _SMALL_CHUNK if span.size <= _SMALL else _CHUNK
    return walks.cut if walks else Cut(min(span.length, short))


def _running(
    schedule: Schedule,
    operation: Scan,
    accumulator: Accumulator,
    totals: Totals,
    span: Span,
    final: bool = False,
) -> Totals:
    target = schedule.target
    walks = Walks.of(span, target)
    chunk, sharers = cut = _cut(span, walks)
    carry = totals  # any will do for a single part, which carries nothing
    if span.length > chunk:
        parts = span._replace(length=ceil_div(span.length, chunk))
        folding = PassFold(operation, accumulator, totals)
        slots = total_parts(schedule, [folding], span, cut, shared=walks is not None)
        carry = _running(schedule, operation, accumulator, Totals.stored(slots, parts.size), parts)
    uniforms = span_uniforms(span, chunk, span.size) | accumulator.uniforms(operation, final)
    inputs: dict[str, Slot] = {}
    totals.bind("x", inputs, uniforms)
    carry.bind("carry", inputs, uniforms)
    style, is_aligned = accumulator.style(target, totals, carry), span.inner % target.lanes == 0
    dtypes = accumulator.outputs[:1] if final and walks else accumulator.outputs
    structure = accumulator, dtypes, totals.expressions, carry.expressions
    row, work, groups = span.inner, totals.work * target.lanes, 0
    if walks is None:
        program = ScanProgram(*structure, Entry.TEXEL if is_aligned else Entry.LANES, style)
        uniforms["u_by_chunk"] = divisor_uniform(chunk)
        work *= chunk + 1
    else:
        threads = THREADS if target.profile.shared_memory else _LONE_THREADS
        entry = Entry.TEXEL if is_aligned or walks.along_rows else Entry.RUN
        style = style._replace(fetch_loops=0)  # which would count towards a loop cap
        program = ScanProgram(*structure, entry, style, threads, walks.along_rows)
        uniforms["u_across"] = divisor_uniform(walks.across)
        uniforms["u_walks"] = ints(walks.number, walks.steps)
        if target.profile.shared_memory:
            uniforms |= sharer_uniforms(span, sharers)
        row = 1 if walks.along_rows else walks.across * target.lanes
        work *= 3 * threads * round_up(ceil_div(walks.steps, sharers), _RUN)
        groups = ceil_div(walks.number * sharers, threads)
    rows = span.outer * span.length
    outputs = tuple(target.slot(dtype, rows * row) for dtype in dtypes)
    schedule.add(program, inputs, outputs, uniforms, work, groups)
    unpadded = Layout((rows, span.inner), (row, 1))
    return Totals(*[Source.of(slot, (rows * row,)).viewed(unpadded) for slot in outputs])
