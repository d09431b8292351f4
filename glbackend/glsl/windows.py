"""Pooling and depthwise convolution: one pass, in which each output folds a window of one plane."""

from dataclasses import dataclass
from math import prod

from glbackend.core.dtypes import BOOL, INT32, WIDE, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.epilogue import take_epilogue
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.snippets import add_op
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import MAX_ELEMENTS, Slot, Style, count_textures
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pooling import Pool2d, PoolWinners
from glbackend.kernels.products import Conv2d, Pair
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import GREATER, MAXIMUM

# An operand past one of these is stored first, since each of its elements is read several times.
_MAX_WORK = 100
_MAX_TEXTURES = 4
_TAP_WORK = 20
_STRIP_STRIDES = (1, 2)


@dataclass(frozen=True)
class WindowProgram(Program):
    fold: str  # filter, sum, maximum or winner, as in kernels/window_*.glsl
    dtype: DType
    x: Expression
    weights: Expression | None
    epilogue: Expression
    strip_stride: int  # 0: each tap is read on its own, and not as part of a strip
    three_by_three: bool
    style: Style

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [self.epilogue.dtype])
        shader.require(self.dtype)
        shader.constants(
            V=value_type(self.dtype),
            STRIDE=self.strip_stride,
            THREE_BY_THREE=self.three_by_three,
            WEIGHTED=self.weights is not None,
            WINNER=self.fold == "winner",
        )
        # A strip calls each operand three times.
        entry, sharers = (Entry.TEXEL, 8) if self.strip_stride else (Entry.LANES, 3)
        add_expression(shader, "x", self.x, entry, sharers)
        if self.weights is not None:
            add_expression(shader, "weights", self.weights, entry, sharers)
        add_expression(shader, "epilogue", self.epilogue, Entry.TEXEL, sharers=3)
        if self.fold == "maximum":
            shader.constants(GREATER=add_op(shader, MAXIMUM, (self.dtype,) * 2, self.dtype))
        if self.fold == "winner":
            shader.constants(IS_GREATER=add_op(shader, GREATER, (self.dtype,) * 2, BOOL))
            shader.add_lanes(INT32)
        shader.constants(LOWEST=_lowest(self.dtype))
        shader.add_swizzles(self.dtype)
        shader.include(f"kernels/window_{self.fold}.glsl")
        shader.include(f"kernels/window_{'strips' if self.strip_stride else 'taps'}.glsl")
        return shader


def _lowest(dtype: DType) -> str:
    signed = f"I(SIGN_BIT >> {32 - 8 * dtype.itemsize})"
    return {"f": "V(negated(INF))", "i": signed, "u": "U(0)"}[dtype.kind]


@lower_operation.register
def _pool2d(operation: Pool2d, kernel: Kernel, schedule: Schedule, x: Source) -> Slot:
    fold = "sum" if operation.op is ADD else "maximum"
    return _slide(schedule, operation, kernel, fold, operation.window, x)


@lower_operation.register
def _winners(operation: PoolWinners, kernel: Kernel, schedule: Schedule, x: Source) -> Slot:
    return _slide(schedule, operation.pool, kernel, "winner", operation.pool.window, x)


def convolve_depthwise(
    schedule: Schedule, operation: Conv2d, kernel: Kernel, x: Source, weights: Source
) -> Slot:
    """Add the pass of a convolution in which each filter sees one channel."""
    *_, rows, columns = weights.operand.shape
    return _slide(schedule, operation, kernel, "filter", (rows, columns), x, weights)


def _slide(
    schedule: Schedule,
    operation: Conv2d | Pool2d,
    kernel: Kernel,
    fold: str,
    window: Pair,
    x: Source,
    weights: Source | None = None,
) -> Slot:
    target, image, (height, width) = schedule.target, x.operand.shape[-2:], kernel.shape[-2:]
    if max(x.operand.size, *operation.padding) > MAX_ELEMENTS:
        raise OutOfMemoryError(f"{operation.name}: a shader indexes {MAX_ELEMENTS:,} elements")
    inputs: dict[str, Slot] = {}
    uniforms: Uniforms = {
        "u_width": divisor_uniform(width),
        "u_height": divisor_uniform(height),
        "u_image": ints(*image, *window),
        "u_steps": ints(*operation.stride, *operation.dilation),
        "u_padding": ints(*operation.padding),
    }
    dtype = kernel.dtype
    if fold == "winner":
        dtype = x.operand.dtype
        uniforms["u_dilation_down"] = divisor_uniform(operation.dilation[0])
        uniforms["u_dilation_across"] = divisor_uniform(operation.dilation[1])
    x = cheap_to_reread(schedule, x)
    x.bind("x", inputs, uniforms)
    if weights is not None:
        weights = cheap_to_reread(schedule, weights)
        weights.bind("weights", inputs, uniforms)
        uniforms["u_filters"] = divisor_uniform(kernel.shape[1])
        uniforms["u_filters_a_channel"] = divisor_uniform(kernel.shape[1] // x.operand.shape[1])
    epilogue = take_epilogue(schedule, kernel.dtype, count_textures(inputs.values()))
    epilogue.bind("epilogue", inputs, uniforms)
    stride, dilation = operation.stride[1], operation.dilation[1]
    in_strips = target.lanes == 4 and stride in _STRIP_STRIDES and dilation == 1 and width > 2
    output = target.slot(epilogue.operand.dtype, kernel.size)
    program = WindowProgram(
        fold,
        dtype,
        x.operand.expression,
        None if weights is None else weights.operand.expression,
        epilogue.operand.expression,
        stride if in_strips else 0,
        in_strips and window == (3, 3) and dtype not in WIDE,  # or registers run out
        target.style_for(inputs, [output]),
    )
    each_tap = x.work + (0 if weights is None else weights.work) + _TAP_WORK
    work = (prod(window) * each_tap + epilogue.work) * target.lanes
    schedule.add(program, inputs, [output], uniforms, work)
    return output


def cheap_to_reread(schedule: Schedule, source: Source) -> Source:
    """`source`, stored first unless its work is worth repeating at each of several reads."""
    is_light = source.work <= _MAX_WORK and source.textures <= _MAX_TEXTURES
    if is_light and not source.operand.expression.loops:
        return source
    return Source.of(schedule.store(source), source.operand.shape)
