"""Lowers running totals: a line's parts are totalled, scanned, and carried into each part.

A fragment reads all of its part, so its parts are short. In workgroups, threads walk long parts.
"""

from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, ceil_div, round_up
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import Accumulator, Totals, place_function, span_uniforms
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import ints
from glbackend.glsl.reduce import Cut, PassFold, count_sharers, sharer_uniforms, total_parts
from glbackend.glsl.reduce_program import THREADS
from glbackend.glsl.skeletons import Skeleton, stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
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
    """The way in which workgroups cover a span. A walk goes along one part, a texel a step."""

    cut: Cut
    number: int
    steps: int
    across: int  # texels in a row of the output
    along_rows: bool  # a texel's lanes are neighbours in one line

    @staticmethod
    def of(span: Span, target: Target) -> "Walks | None":
        """Cut the span for workgroups, or return None to leave it to fragments."""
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
    """Add the passes that scan `totals`, after those that scan the totals of their parts."""
    target = schedule.target
    walks = Walks.of(span, target)
    chunk, sharers = cut = _cut(span, walks)
    carry = totals  # any will do for a single part, which carries nothing
    if span.length > chunk:
        parts = span._replace(length=ceil_div(span.length, chunk))
        folding = PassFold(operation, accumulator, totals)
        slots = total_parts(schedule, [folding], span, cut, shared=walks is not None)
        carry = _running(schedule, operation, accumulator, Totals.stored(slots, parts.size), parts)
    threads = (THREADS if target.profile.shared_memory else _LONE_THREADS) if walks else 0
    along_rows = walks is not None and walks.along_rows
    entry = Entry.RUN if walks else Entry.LANES
    if along_rows or span.inner % target.lanes == 0:
        entry = Entry.TEXEL
    dtypes = accumulator.outputs[:1] if final and walks else accumulator.outputs
    scan = Skeleton(
        schedule,
        accumulator.dtype,
        "scan_walk" if walks else "scan",
        PLACE=place_function(entry),
        STORES_EXTRA=len(dtypes) > 1,
        ROWS=along_rows,
        SHARED=threads == THREADS,
        RUN=_RUN,
    )
    scan.prepare(_add_fold, accumulator, totals.values.operand.dtype, carry.values.operand.dtype)
    scan.uniforms |= span_uniforms(span, chunk, span.size) | accumulator.uniforms(operation, final)
    scan.reread()
    if walks is None:
        scan.divisors(u_by_chunk=chunk)
        row, reads, groups = span.inner, chunk, 0
    else:
        scan.loop_long()
        scan.divisors(u_across=walks.across)
        scan.uniforms["u_walks"] = ints(walks.number, walks.steps)
        if target.profile.shared_memory:
            scan.uniforms |= sharer_uniforms(span, sharers)
        row = 1 if along_rows else walks.across * target.lanes
        reads = 3 * threads * round_up(ceil_div(walks.steps, sharers), _RUN)
        groups = ceil_div(walks.number * sharers, threads)
    totals.read_in(scan, "x", entry, reads)
    carry.read_in(scan, "carry", Entry.LANES if walks else entry)
    rows = span.outer * span.length
    outputs = scan.finish(rows * row, dtypes, threads, groups)
    unpadded = Layout((rows, span.inner), (row, 1))
    return Totals(*[Source.of(slot, (rows * row,)).viewed(unpadded) for slot in outputs])


def _add_fold(shader: ShaderBuilder, accumulator: Accumulator, x: DType, carry: DType) -> None:
    """Add the accumulator's GLSL, and the casts to its dtype from those of the two operands."""
    accumulator.add_to(shader)
    shader.constants(
        WIDENED=accumulator.widening(shader, x), CARRY_WIDENED=accumulator.widening(shader, carry)
    )
