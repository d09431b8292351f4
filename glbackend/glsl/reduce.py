"""Lowers reductions as trees: each pass totals parts of each line, until one part is left."""

from dataclasses import replace
from typing import NamedTuple

from glbackend.core.driver_profile import SHARED_BYTES
from glbackend.core.dtypes import PLANES
from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import Accumulator, Totals, first_totals, span_uniforms
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.reduce_program import (
    HELD_STEPS,
    THREADS,
    FoldStructure,
    ReduceProgram,
    SweepStructure,
    Walk,
)
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import (
    Fold,
    Locate,
    Reduce,
    Span,
    Statistics,
    folded,
    neighbouring_runs,
)

_MAX_STEPS = 512  # reads by one invocation, which keeps it clear of drivers' loop limits
_MIN_STEPS = 4 * HELD_STEPS  # elements: as many as a thread can hold for a sweep
_SHORT_LINE = 64  # cutting it in two saves less than the second pass costs
_NEIGHBOURS = 16  # threads that read one row together, when columns are totalled
_FETCH_LOOP_TURNS = 5  # the most that llvmpipe counts for one


class PassFold(NamedTuple):
    """One of the folds that a pass runs, with its input and its epilogue."""

    operation: Fold
    accumulator: Accumulator
    totals: Totals
    epilogue: Source | None = None

    @property
    def structure(self) -> FoldStructure:
        epilogue = None if self.epilogue is None else self.epilogue.operand.expression
        return FoldStructure(self.accumulator, self.totals.expressions, epilogue)

    @property
    def textures(self) -> int:
        return sum(source.textures for source in (*self.totals, self.epilogue) if source)


class Sweep(NamedTuple):
    """The elementwise work that a `Statistics` goes on to, and the input that it shares."""

    results: Source
    common_input: Source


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


@lower_operation.register
def _statistics(
    operation: Statistics, kernel: Kernel, schedule: Schedule, *sources: Source
) -> list[Slot]:
    span, target, count = operation.span, schedule.target, 2 * len(operation.folds)
    foldings = [
        PassFold(
            fold, Accumulator.of(fold, dtype, x.operand.dtype), first_totals(fold, x, span), after
        )
        for fold, dtype, x, after in zip(
            operation.folds, operation.dtypes, sources[:count:2], sources[1:count:2], strict=True
        )
    ]
    # Workgroups spread few lines over the cores, where a draw of few texels cannot.
    steps = _MIN_STEPS if target.profile.shared_memory else _MAX_STEPS
    cut = Cut(span.length, count_sharers(span, steps) if target.workgroups else 1)
    sweep = Sweep(*sources[count:]) if operation.sweeps else None
    return list(total_parts(schedule, foldings, span, cut, True, target.workgroups, sweep))


def _tree(
    operation: Fold, kernel: Kernel, schedule: Schedule, source: Source, spans: list[Span]
) -> tuple[Slot, ...]:
    """Add the passes that reduce each of `spans` in turn, and return the last one's outputs."""
    accumulator = Accumulator.of(operation, kernel.dtype, source.operand.dtype)
    totals = first_totals(operation, source, spans[0])
    while spans:
        span, *spans = spans
        cut = _cut(span, totals, schedule.target)
        partials = span._replace(length=-(-span.length // cut.chunk))
        if partials.length > 1:
            spans.insert(0, partials)
        folding = PassFold(operation, accumulator, totals, schedule.epilogue)
        if spans or folding.textures > schedule.target.profile.texture_units:
            folding = folding._replace(epilogue=None)
        else:
            schedule.epilogue = None
        slots = total_parts(schedule, [folding], span, cut, final=not spans)
        totals = Totals.stored(slots, partials.size)
        accumulator = accumulator._replace(reads_totals=accumulator.kind == "squares")
    return slots


def total_parts(
    schedule: Schedule,
    foldings: list[PassFold],
    span: Span,
    cut: Cut,
    final: bool = False,
    shared: bool = False,
    sweep: Sweep | None = None,
) -> tuple[Slot, ...]:
    """Add the pass that totals each part of the span. With `shared` it runs in workgroups."""
    target, (chunk, sharers) = schedule.target, cut
    size = span.outer * -(-span.length // chunk) * span.inner
    # With compute shaders even for one thread a part, so that a longer line compiles nothing.
    program = _program(target, foldings, span, cut, shared or target.compute, sweep)
    outputs = tuple(target.slot(dtype, span.size if sweep else size) for dtype in program.outputs)
    inputs: dict[str, Slot] = {}
    uniforms = span_uniforms(span, chunk, size)
    work, groups = 0, 0  # for each part
    for at, (operation, accumulator, totals, epilogue) in enumerate(foldings):
        uniforms |= accumulator.uniforms(operation, final)
        totals.bind(f"x{at}", inputs, uniforms)
        work += (chunk + 8 * sharers) * totals.work
        if epilogue is not None:
            epilogue.bind(f"after{at}", inputs, uniforms)
            work += sharers * epilogue.work
    if sweep is not None and program.sweep is not None:
        sweep.results.bind("sweep", inputs, uniforms)
        sweep.common_input.bind("common_input" if program.sweep.holds else "held", inputs, uniforms)
        work += chunk * sweep.results.work
    parts = 1 if program.walk == "line" else target.lanes  # of an invocation, or of its workgroup
    if program.shared:
        parts *= THREADS // sharers
        groups = -(-size // parts)
        uniforms |= sharer_uniforms(span, sharers)
    schedule.add(program, inputs, outputs, uniforms, work * parts, groups)
    return outputs


def _program(
    target: Target,
    foldings: list[PassFold],
    span: Span,
    cut: Cut,
    shared: bool,
    sweep: Sweep | None,
) -> ReduceProgram:
    walk: Walk = "rows" if span.inner == 1 and target.lanes == 4 else "columns"
    entry = Entry.TEXEL if walk == "rows" or span.inner % target.lanes == 0 else Entry.LANES
    folds = tuple(folding.structure for folding in foldings)
    textures = sum(folding.textures for folding in foldings)
    program = ReduceProgram(folds, walk, entry, target.plain_style, shared)
    if sweep is not None:
        textures += sum(source.textures for source in sweep)
        program = _with_sweep(program, sweep, span)
    style = target.style(textures, sum(PLANES[dtype] for dtype in program.outputs))
    # Fetch loops count towards the cap too, so a long line does without them.
    turns = (cut.chunk // cut.sharers + 16) * (len(folds) + _FETCH_LOOP_TURNS * style.fetch_loops)
    if turns > (target.profile.loop_cap or turns):
        style = style._replace(fetch_loops=0)
    return replace(program, style=style)


def _with_sweep(program: ReduceProgram, sweep: Sweep, span: Span) -> ReduceProgram:
    """Add a sweep to a program. It then stores no totals, so it can take lines one by one."""
    walk = "line" if program.walk == "rows" and span.length % 4 == 0 else program.walk
    # In texels for each thread: its share of the input, and a total and its extra for each fold.
    shared = HELD_STEPS * PLANES[sweep.common_input.operand.dtype]
    shared += 2 * sum(PLANES[fold.accumulator.dtype] for fold in program.folds)
    fits = span.length <= 4 * HELD_STEPS * THREADS and 16 * shared * THREADS <= SHARED_BYTES
    results, common_input = (source.operand.expression for source in sweep)
    structure = SweepStructure(results, common_input, holds=walk == "line" and fits)
    return replace(program, walk=walk, sweep=structure)


def count_sharers(span: Span, steps: int) -> int:
    """Count the threads that should share a line, so that each takes about `steps`."""
    most = THREADS if span.inner < _NEIGHBOURS else THREADS // _NEIGHBOURS
    return min(1 << ((span.length - 1) // steps).bit_length(), most)


def sharer_uniforms(span: Span, sharers: int) -> Uniforms:
    """Give values to the uniforms of `kernels/sharers.glsl`."""
    spacing = 1 if span.inner == 1 else THREADS // sharers
    return {"u_sharers": ints(sharers), "u_spacing": ints(spacing)}


def _cut(span: Span, totals: Totals, target: Target) -> Cut:
    """Choose the length of the parts: enough of them to keep the device busy, and no more."""
    steps = _MAX_STEPS  # about how many texels an invocation reads
    profile = target.profile
    if span.size > profile.serial_elements and span.length > _SHORT_LINE:
        busy = profile.busy_invocations
        steps = max(_MIN_STEPS, min(span.size // target.lanes // busy, steps))
    sharers = 1
    if target.compute:
        steps = _MIN_STEPS
        sharers = count_sharers(span, steps)
    if profile.loop_cap is not None:  # an operand's instruction count bounds its loops' turns
        steps = min(steps, profile.loop_cap * 11 // 12 // totals.work - 8)
    longest = sharers * max(4, steps)
    if span.length <= longest:
        return Cut(span.length, sharers)
    parts = -(-span.length // longest)
    return Cut(-(-span.length // (4 * parts)) * 4, sharers)  # of equal length, in whole texels
