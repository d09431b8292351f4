"""Runs a kernel's epilogue in its last pass, as the GLSL function `epilogue(texel, value)`."""

from glbackend.core.dtypes import DType
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.sources import Source
from glbackend.kernels.expression import RESULT, Expression, Instruction, Operand


def no_epilogue(dtype: DType) -> Source:
    """Make the epilogue that returns its argument."""
    expression = Expression((), (), (Instruction(RESULT, dtype, (0,)),))
    return Source(Operand(expression, (), (), (), ()), ())


def take_epilogue(schedule: Schedule, dtype: DType, other_inputs: int) -> Source:
    """Take the kernel's epilogue from the schedule, for a last pass with results of `dtype`.

    If the pass has too few texture units left, it stays in the schedule and gets its own pass.
    """
    epilogue = schedule.epilogue
    spare_units = schedule.target.profile.texture_units - other_inputs
    if epilogue is None or epilogue.textures > spare_units:
        return no_epilogue(dtype)
    schedule.epilogue = None
    return epilogue
