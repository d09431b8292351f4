"""Computes the variance of long lines in two passes, which read each element only once."""

from glbackend.core.dtypes import FLOAT32
from glbackend.core.layout import ceil_div
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import MERGE_COST, Accumulator, check_indexable, span_uniforms
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.reduce import sharer_uniforms
from glbackend.glsl.reduce_program import HELD_STEPS, THREADS
from glbackend.glsl.skeletons import Skeleton
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Variance

_KEPT = 4  # numbers that the first pass stores for each part, as `variance.glsl` lists them


def _add_folds(shader: ShaderBuilder) -> None:
    """Add the sum as fold 0 and the sum of squares as fold 1, each merged across a workgroup."""
    shader.include("kernels/sharers.glsl")
    for at, kind in enumerate(("sum", "squares")):
        names = Accumulator(kind, FLOAT32).add_to(shader, f"_{at}")
        shader.include("kernels/fold_sharers.glsl", IS_LAST=False, **names)


@lower_operation.register
def _variance(
    operation: Variance, kernel: Kernel, schedule: Schedule, *sources: Source
) -> list[Slot]:
    span, lanes = operation.span, schedule.target.lanes
    check_indexable(operation.name, span)
    # A line that starts inside a texel can touch one more.
    chunk = (HELD_STEPS * THREADS - (span.outer > 1 and span.length % lanes != 0)) * lanes
    parts = ceil_div(span.length, chunk)

    def add_pass(x: Source, after: tuple[Source, ...], size: int, groups: int) -> list[Slot]:
        variance = Skeleton(
            schedule, FLOAT32, "variance", FIRST_PASS=not after, HELD_STEPS=HELD_STEPS
        )
        variance.prepare(_add_folds)
        variance.loop_long()
        variance.uniforms |= span_uniforms(span, chunk, span.outer) | sharer_uniforms(span, THREADS)
        reads = (_KEPT * parts if after else chunk // lanes) + 8 * THREADS // lanes
        variance.read("x", x, Entry.LANES if after else Entry.TEXEL, reads)
        variance.spend(reads * 3 * MERGE_COST)
        for at, epilogue in enumerate(after):
            variance.read(f"after{at}", epilogue)
        return variance.finish(size, [y.operand.dtype for y in after], THREADS, groups)

    size = _KEPT * span.outer * parts
    (kept,) = add_pass(sources[0], (), size, span.outer * parts)
    return add_pass(
        Source.of(kept, (size,)), sources[1::2], span.outer, ceil_div(span.outer, lanes)
    )
