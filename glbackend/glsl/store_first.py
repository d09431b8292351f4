"""Decides when a fused operand gets a pass of its own, before the pass that reads it."""

from glbackend.glsl.lowering import Schedule
from glbackend.glsl.skeletons import stored
from glbackend.glsl.sources import Source
from glbackend.kernels.movement import MAX_PARTS

# An operand past one of these is stored first, so that any four fit in one shader.
MAX_TEXTURES = 4
_MAX_AXES = 32
_MAX_WORK = 400

_MAX_REREAD_WORK = 100  # instructions; about what storing an element and fetching it again costs


def light(schedule: Schedule, source: Source) -> Source:
    """Store `source` first if it is too large to share a shader with three others."""
    expression = source.operand.expression
    axes = sum(stage.rows + 1 for stage in expression.stages)
    fits = source.textures <= MAX_TEXTURES and axes <= _MAX_AXES and source.work <= _MAX_WORK
    if (max_loops := schedule.target.profile.max_loops) is not None:
        fits = fits and expression.loops <= max_loops // MAX_PARTS
    return source if fits else stored(schedule, source)


def repeatable(schedule: Schedule, source: Source) -> Source:
    """Store `source` first if it is not `light` or has a loop, since it is read many times."""
    return stored(schedule, source) if source.operand.expression.loops else light(schedule, source)


def cheap_to_reread(schedule: Schedule, source: Source) -> Source:
    """Store `source` first, unless it is cheap enough to compute again at each read."""
    is_light = source.work <= _MAX_REREAD_WORK and source.textures <= MAX_TEXTURES
    if is_light and not source.operand.expression.loops:
        return source
    return stored(schedule, source)
