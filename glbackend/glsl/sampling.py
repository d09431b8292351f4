"""The pass that draws random numbers by rejection."""

from glbackend.core.dtypes import FLOAT64
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.skeletons import Skeleton, stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.sampling import (
    DOUBLE_INSTRUCTIONS,
    INSTRUCTIONS,
    MAX_SMALL_COUNT,
    MAX_TRIES,
    PARTS_A_TRY,
    SMALL_MEAN,
    Sample,
)

_SCALARS = ("key_low", "key_high", "draw_low", "draw_high", "first_part")
_MAX_TEXTURES = 8  # of one parameter


@lower_operation.register
def _sample(operation: Sample, kernel: Kernel, schedule: Schedule, *sources: Source) -> Slot:
    law = Skeleton(
        schedule,
        FLOAT64,
        "sample",
        "sample_gamma" if operation.law == "gamma" else "sample_count",
        BINOMIAL=operation.law == "binomial",
        MAX_TRIES=MAX_TRIES,
        PARTS_A_TRY=PARTS_A_TRY,
        SMALL_MEAN=int(SMALL_MEAN),
        MAX_SMALL_COUNT=MAX_SMALL_COUNT,
    )
    for name, scalar in zip(_SCALARS, sources, strict=False):
        law.read(name, scalar)
    for name, source in zip(("parameter", "probability"), sources[len(_SCALARS) :], strict=False):
        is_light = source.textures <= _MAX_TEXTURES and not source.operand.expression.loops
        source = source if is_light else stored(schedule, source)
        # `times` also counts the work of the tries.
        law.read(name, source, times=1 + (INSTRUCTIONS + DOUBLE_INSTRUCTIONS) // source.work)
    return law.finish(kernel.size)[0]
