"""The trial kernel, which is timed to learn a driver's speed. One program serves every trial."""

from dataclasses import dataclass

from glbackend.core.dtypes import FLOAT32
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.lowering import Lowered
from glbackend.glsl.passes import Pass, Program, Uniforms, ints
from glbackend.glsl.storage import Style, Target
from glbackend.ops.exponential import EXP

ELEMENTS_MOVED = 3  # for each result: two read, and one written
INSTRUCTIONS_A_ROUND = EXP.cost


@dataclass(frozen=True)
class TrialProgram(Program):
    style: Style

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [FLOAT32])
        shader.input("first", FLOAT32)
        shader.input("second", FLOAT32)
        shader.include("kernels/trial.glsl")
        return shader


def lower_trial(target: Target, size: int, rounds: int, input_size: int) -> Lowered:
    """The pass that adds two float32 arrays, then takes `rounds` exponentials, `size` times.

    Past the end of the inputs it reads their last texel again.
    """
    first, second, output = (target.slot(FLOAT32, n) for n in (input_size, input_size, size))
    grid = ints(first.shift, (input_size - 1) // target.lanes)
    uniforms: Uniforms = {"first_grid": grid, "second_grid": grid, "u_rounds": ints(rounds)}
    launch = Pass.bound(
        target.profile,
        TrialProgram(target.style(inputs=2)),
        {"first": first, "second": second},
        [output],
        uniforms,
        work=rounds * INSTRUCTIONS_A_ROUND * target.lanes,
    )
    return Lowered([launch], [first, second], [output])
