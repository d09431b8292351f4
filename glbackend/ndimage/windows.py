"""Makes the nodes of filters, and chooses the arithmetic that gives SciPy's result."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOAT64, Array, DType
from glbackend.core.errors import FallbackError
from glbackend.cpu.execute import compute
from glbackend.cpu.pictures import inside_positions
from glbackend.graph import build, movement, tracing
from glbackend.graph.nodes import Buffer, Call, Data, Node
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import ArraySpec, Kernel
from glbackend.kernels.pictures import MAX_TAPS, Correlate, Filter, Mode, Rank, Reach
from glbackend.ndimage.conversions import (
    as_kernel_input,
    as_output,
    fits_float32,
    is_small_integer,
    number_operand,
    table_operand,
)
from glbackend.ndimage.request import Request

_EPSILON = float(np.finfo(FLOAT64).eps)
_WHOLE_FLOATS = 2**24  # float32 holds every integer up to here
_SMALL_SUM = 2**20  # up to here, a mean in float32 is too accurate to truncate wrongly


def along_line(
    request: Request,
    x: Node,
    weights: Array | Node,
    reach: Reach,
    mode: Any,
    cval: Any,
    dtype: DType | None = None,
    any_weights: bool = False,
) -> Node:
    """Correlate `x` with a line of weights. The result has `dtype`, or else the request's.

    With `any_weights` the arithmetic does not depend on their values, and nor does the shader.
    """
    kind: Literal["line", "even", "odd"] = "line"
    if isinstance(weights, np.ndarray) and reach.size % 2:
        if np.abs(weights - weights[::-1]).max() <= _EPSILON:
            kind = "even"
        elif np.abs(weights + weights[::-1])[: reach.size // 2].max(initial=0) <= _EPSILON:
            kind = "odd"
    dtype = request.stage_dtype if dtype is None else dtype
    return _correlated(request, x, weights, [reach], kind, mode, cval, dtype, any_weights)


def over_window(
    request: Request, weights: Array | Node, window: Sequence[Reach], mode: Any, cval: Any
) -> Node:
    """Correlate the request's picture with an array of weights."""
    if isinstance(weights, np.ndarray):
        weights = np.where(np.abs(weights) <= _EPSILON, 0, weights)
    return _correlated(
        request, request.x, weights, window, "window", mode, cval, request.stage_dtype
    )


def box_mean(request: Request, x: Node, reach: Reach, mode: Any, cval: Any) -> Node:
    """Average the window of `reach` around each element of `x`."""
    mode, cval = _boundary(request, mode, cval)
    dtype, scale = request.stage_dtype, 1 / reach.size
    exact = _needs_float64(x.dtype, dtype) and _largest(x.dtype, cval) * reach.size > _SMALL_SUM
    if dtype.kind != "f":  # a little more, so that a whole mean is not truncated to the one below
        scale *= 1 + (2.0**-51 if exact else 2.0**-22)
    exact |= dtype == FLOAT64
    operation = Correlate(request.name, (reach,), mode, exact, "mean")
    return _sum(
        request, operation, x, dtype, number_operand(cval, exact), number_operand(scale, exact)
    )


def ranked(
    request: Request,
    x: Node,
    window: Sequence[Reach],
    footprint: Array | None,
    rank: int,
    from_greatest: bool,
    mode: Mode,
    cval: Node,
) -> Node:
    """Pick the element of `rank` in each window. `x` and `cval` have a dtype that kernels read."""
    operation = Rank(request.name, _moving(window), mode, rank, from_greatest)
    used = [] if footprint is None or footprint.all() else [table_operand(footprint, exact=False)]
    return _call(request, operation, x.dtype, x, cval, *used)


def with_margins(x: Node, reach: Reach, mode: Mode, cval: Node) -> Node:
    """Extend `x` by what a window sees past both ends of its axis."""
    axis, size, before = reach
    if mode == "grid-constant":
        shapes = [movement.with_axis(x.shape, axis, n) for n in (before, size - 1 - before)]
        ends = [build.broadcast(cval, shape) for shape in shapes]
    else:
        parts = np.split(margin_sources(reach, x.shape[axis], mode), [before])
        ends = [movement.take(x, Data(at.shape, at.dtype, Buffer(at)), axis) for at in parts]
    return movement.concat([ends[0], x, ends[1]], axis)


def margin_sources(reach: Reach, length: int, mode: Mode) -> Array:
    """Find the element that each place of the margins repeats: first those before the axis."""
    outside = np.r_[-reach.before : 0, length : length + reach.size - 1 - reach.before]
    return inside_positions(outside, length, mode).astype(np.int32)


def _correlated(
    request: Request,
    x: Node,
    weights: Array | Node,
    window: Sequence[Reach],
    kind: Literal["window", "line", "even", "odd"],
    mode: Any,
    cval: Any,
    dtype: DType,
    any_weights: bool = False,
) -> Node:
    mode, cval = _boundary(request, mode, cval)
    exact = _needs_float64(x.dtype, dtype)
    if isinstance(weights, Node):
        weights = as_kernel_input(weights)
        weights = build.reshape(weights if exact else build.cast(weights, FLOAT32), (weights.size,))
    else:
        if exact and dtype != FLOAT64 and not any_weights and (weights == np.round(weights)).all():
            exact = not _largest(x.dtype, cval) * np.abs(weights).sum() <= _WHOLE_FLOATS
        weights = table_operand(weights, exact)
    operation = Correlate(request.name, _moving(window), mode, exact, kind)
    return _sum(request, operation, x, dtype, number_operand(cval, exact), weights)


def _boundary(request: Request, mode: Any, cval: Any) -> tuple[Mode, Any]:
    mode, cval = request.filter_mode(mode), request.number(cval, "cval")
    return mode, cval if mode == "grid-constant" else 0.0


def _needs_float64(source: DType, result: DType) -> bool:
    """Tell whether to sum in float64. Truncating to an integer turns any error into a level."""
    return not (result.kind == "f" and fits_float32(result) and fits_float32(source))


def _largest(dtype: DType, cval: Any) -> float:
    """Bound the size of the taps if all are small whole numbers, and otherwise give infinity."""
    if not (is_small_integer(dtype) and type(cval) is float and cval.is_integer()):
        return np.inf
    return max(2.0 ** (8 * dtype.itemsize), abs(cval))


def _moving(window: Sequence[Reach]) -> tuple[Reach, ...]:
    """Leave out the axes along which a window has one tap, but keep at least one axis."""
    return tuple(reach for reach in window if reach.size > 1) or (window[-1],)


def _sum(request: Request, operation: Correlate, x: Node, dtype: DType, *others: Node) -> Node:
    x, stored = as_kernel_input(x), request.kernel_dtype(dtype)
    if stored == FLOAT64 and not operation.exact:
        stored = FLOAT32  # whole numbers that it holds
    elif stored == FLOAT32 and operation.exact and x.dtype.itemsize == 8:
        stored = FLOAT64
    sums = request.unclamped(_call(request, operation, stored, x, *others))
    return request.admit(as_output(sums, dtype))


def _call(request: Request, operation: Filter, dtype: DType, x: Node, *others: Node) -> Node:
    """Record a filter, as a reported fallback if its window is too large for a shader."""
    if operation.taps <= MAX_TAPS:
        return request.admit(Call(operation, x.shape, dtype, (x, *others)))
    reason = f"a shader's window has at most {MAX_TAPS:,} taps, not {operation.taps:,}"
    if tracing.is_portable():
        raise FallbackError(f"cannot export {request.name}: {reason}")
    request.backend._engine.fallbacks.report(request.name, reason, kind=Filter)
    on_host = Host(request.name, _on_host, (operation, dtype), (ArraySpec(x.shape, dtype),))
    return request.admit(Call(on_host, x.shape, dtype, (x, *others)))


def _on_host(*arguments: Any) -> Array:
    *arrays, operation, dtype = arguments
    return compute(operation, Kernel(operation, (), arrays[0].shape, dtype), *arrays)
