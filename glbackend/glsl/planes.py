"""Converts between a wide dtype's planes and the host's order, in which its words are adjacent."""

from glbackend.core.dtypes import PLANES, DType
from glbackend.glsl.lowering import Lowered, Schedule
from glbackend.glsl.skeletons import Skeleton
from glbackend.glsl.storage import FORMATS, Target

_WORK = 100  # instructions in each lane


def lower_planes(target: Target, dtype: DType, size: int, joins: bool) -> Lowered:
    """Make the pass that joins the planes of `size` elements, or that splits their words."""
    stored, count = FORMATS[dtype].stored, PLANES[dtype]
    planes, words = list(target.slot(dtype, size).planes), [target.slot(stored, size * count)]
    given, made = (planes, words) if joins else (words, planes)
    schedule = Schedule(target)
    skeleton = Skeleton(schedule, stored, "planes_join" if joins else "planes_split", PLANES=count)
    for at, slot in enumerate(given):
        skeleton.texture(f"part{at}" if joins else "words", slot)
    skeleton.spend(_WORK)
    skeleton.finish_into(made)
    return Lowered(schedule.passes, given, made)
