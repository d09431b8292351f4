"""The trial kernel, which is timed to learn a driver's speed. One program serves every trial."""

from glbackend.core.dtypes import FLOAT32
from glbackend.glsl.lowering import Lowered, Schedule
from glbackend.glsl.passes import ints
from glbackend.glsl.skeletons import Skeleton
from glbackend.glsl.storage import Target
from glbackend.ops.exponential import EXP

ELEMENTS_MOVED = 3  # for each result: two read, and one written
INSTRUCTIONS_A_ROUND = EXP.cost


def lower_trial(target: Target, size: int, rounds: int, input_size: int) -> Lowered:
    """Make the pass that adds two float32 arrays and takes `rounds` exponentials of the sum.

    It has `size` results. Past the end of the inputs it reads their last texel again.
    """
    schedule, inputs = Schedule(target), [target.slot(FLOAT32, input_size) for _ in range(2)]
    trial = Skeleton(schedule, FLOAT32, "trial")
    for name, slot in zip(("first", "second"), inputs, strict=True):
        trial.texture(name, slot)
        trial.uniforms[f"{name}_grid"] = ints(slot.shift, (input_size - 1) // target.lanes)
    trial.integers(u_rounds=rounds)
    trial.reread()
    outputs = trial.finish(size)
    work = rounds * INSTRUCTIONS_A_ROUND * target.lanes  # only the arithmetic that is being timed
    return Lowered([schedule.passes[0]._replace(work=work)], inputs, outputs)
