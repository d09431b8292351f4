"""The gradient of pooling: one pass, in which each element reads the windows that cover it."""

from dataclasses import dataclass
from math import prod

from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.epilogue import take_epilogue
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, count_textures
from glbackend.glsl.windows import cheap_to_reread
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pooling import Unpool

_NAMES = ("values", "winners")
_TRY_WORK = 40


@dataclass(frozen=True)
class UnpoolProgram(Program):
    operands: tuple[Expression, ...]
    is_dilated: bool
    epilogue: Expression
    style: Style

    def body(self) -> ShaderBuilder:
        shader, dtype = ShaderBuilder(self.style, [self.epilogue.dtype]), self.operands[0].dtype
        shader.require(dtype)
        has_winners = len(self.operands) > 1
        shader.constants(V=value_type(dtype), WINNERS=has_winners, DILATED=self.is_dilated)
        for name, operand in zip(_NAMES, self.operands, strict=False):
            add_expression(shader, name, operand, Entry.LANES, sharers=3)
        add_expression(shader, "epilogue", self.epilogue, Entry.TEXEL, sharers=3)
        shader.include("kernels/unpool.glsl")
        return shader


@lower_operation.register
def _unpool(operation: Unpool, kernel: Kernel, schedule: Schedule, *given: Source) -> Slot:
    pool, target = operation.pool, schedule.target
    sources = [cheap_to_reread(schedule, source) for source in given]
    inputs: dict[str, Slot] = {}
    uniforms: Uniforms = {
        "u_width": divisor_uniform(kernel.shape[-1]),
        "u_height": divisor_uniform(kernel.shape[-2]),
        "u_stride_down": divisor_uniform(pool.stride[0]),
        "u_stride_across": divisor_uniform(pool.stride[1]),
        "u_windows": ints(*given[0].operand.shape[-2:], *pool.window),
        "u_tries": ints(*operation.tries, *pool.padding),
    }
    if is_dilated := pool.dilation != (1, 1):
        uniforms["u_dilation"] = ints(*pool.dilation)
    for name, source in zip(_NAMES, sources, strict=False):
        source.bind(name, inputs, uniforms)
    epilogue = take_epilogue(schedule, kernel.dtype, count_textures(inputs.values()))
    epilogue.bind("epilogue", inputs, uniforms)
    output = target.slot(epilogue.operand.dtype, kernel.size)
    program = UnpoolProgram(
        tuple(source.operand.expression for source in sources),
        is_dilated,
        epilogue.operand.expression,
        target.style_for(inputs, [output]),
    )
    each_try = sum(source.work for source in sources) + _TRY_WORK
    work = (prod(operation.tries) * each_try + epilogue.work) * target.lanes
    schedule.add(program, inputs, [output], uniforms, work)
    return output
