"""The pass that makes evenly spaced floats."""

import math
from dataclasses import dataclass

import numpy as np

from glbackend.core.dtypes import FLOAT16, FLOAT32, DType
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import MAX_ELEMENTS, Slot, Style
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ramp import Ramp

_WORK = 150
_MAX_EXPONENT = 252  # of two normal float32s together; past it the result is 0 or inf anyway


@dataclass(frozen=True)
class RampProgram(Program):
    index: Expression
    dtype: DType
    style: Style

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [self.dtype])
        shader.constants(HALF=self.dtype == FLOAT16)
        add_expression(shader, "place", self.index, Entry.TEXEL)
        shader.include("kernels/ramp.glsl")
        return shader


@lower_operation.register
def _ramp(operation: Ramp, kernel: Kernel, schedule: Schedule, index: Source) -> Slot:
    start, step, target = operation.start, operation.step, schedule.target
    pivot = round(min(max(-start / step, 0), MAX_ELEMENTS)) if step else 0
    nearest_zero = pivot * step + start
    exponent = math.frexp(max(abs(nearest_zero), abs(step)))[1]
    line = [part for value in (nearest_zero, step) for part in _parts(math.ldexp(value, -exponent))]
    exponent = min(max(exponent, -_MAX_EXPONENT), _MAX_EXPONENT)
    scales = [2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)]
    last = 0.0 if operation.last is None else operation.last
    with np.errstate(over="ignore", under="ignore"):
        exact = np.array([nearest_zero, last, start]).astype(kernel.dtype)
    uniforms: Uniforms = {
        "u_line": np.array(line, FLOAT32).tobytes(),
        "u_scale": np.array(scales, FLOAT32).tobytes(),
        "u_exact_at": ints(pivot, -1 if operation.last is None else operation.count - 1, 0),
        "u_exact": exact.astype(FLOAT32).tobytes(),
    }
    output = target.slot(kernel.dtype, kernel.size)
    program = RampProgram(index.operand.expression, kernel.dtype, target.plain_style)
    inputs: dict[str, Slot] = {}
    index.bind("place", inputs, uniforms)
    schedule.add(program, inputs, [output], uniforms, (_WORK + index.work) * target.lanes)
    return output


def _parts(value: float) -> tuple[float, float]:
    high = float(np.float32(value))
    return high, value - high
