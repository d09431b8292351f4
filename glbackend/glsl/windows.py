"""Pooling and depthwise convolution: one pass, in which each output folds a window of one plane."""

from math import prod

from glbackend.core.dtypes import BOOL, WIDE, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import ints
from glbackend.glsl.skeletons import Skeleton
from glbackend.glsl.snippets import add_op
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import MAX_ELEMENTS, Slot
from glbackend.glsl.store_first import cheap_to_reread
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pooling import Pool2d, PoolWinners
from glbackend.kernels.products import Conv2d, Pair
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import GREATER, MAXIMUM

_TAP_WORK = 20  # instructions
_STRIP_STRIDES = (1, 2)  # at which a strip of nine elements holds three taps of four outputs
# The fetch loops are shared by the image, the weights and the epilogue. A strip calls each of the
# first two three times.
_SHARERS, _STRIP_SHARERS = 3, 8


def _add_helpers(shader: ShaderBuilder, fold: str, dtype: DType) -> None:
    """Add the ops and macros that `kernels/window_{fold}.glsl` calls."""
    if fold == "maximum":
        shader.constants(GREATER=add_op(shader, MAXIMUM, (dtype,) * 2, dtype))
    if fold == "winner":
        shader.constants(IS_GREATER=add_op(shader, GREATER, (dtype,) * 2, BOOL))
    shader.constants(LOWEST=_lowest(dtype))
    shader.add_swizzles(dtype)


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
    dtype, taps = x.operand.dtype if fold == "winner" else kernel.dtype, prod(window)
    stride, dilation = operation.stride[1], operation.dilation[1]
    in_strips = target.lanes == 4 and stride in _STRIP_STRIDES and dilation == 1 and width > 2
    slide = Skeleton(
        schedule,
        dtype,
        f"window_{fold}",
        "window_strips" if in_strips else "window_taps",
        STRIDE=stride if in_strips else 0,
        THREE_BY_THREE=in_strips and window == (3, 3) and dtype not in WIDE,  # or registers run out
        WEIGHTED=weights is not None,
        WINNER=fold == "winner",
    )
    slide.prepare(_add_helpers, fold, dtype)
    slide.divisors(u_width=width, u_height=height)
    slide.uniforms |= {
        "u_image": ints(*image, *window),
        "u_steps": ints(*operation.stride, *operation.dilation),
        "u_padding": ints(*operation.padding),
    }
    if fold == "winner":
        slide.divisors(u_dilation_down=operation.dilation[0], u_dilation_across=dilation)
    entry, sharers = (Entry.TEXEL, _STRIP_SHARERS) if in_strips else (Entry.LANES, _SHARERS)
    slide.read("x", cheap_to_reread(schedule, x), entry, taps, sharers)
    if weights is not None:
        slide.read("weights", cheap_to_reread(schedule, weights), entry, taps, sharers)
        filters = kernel.shape[1]
        slide.divisors(u_filters=filters, u_filters_a_channel=filters // x.operand.shape[1])
    slide.add_epilogue(kernel.dtype, _SHARERS)
    slide.spend(taps * _TAP_WORK)
    slide.reread()
    return slide.finish(kernel.size)[0]
