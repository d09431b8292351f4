"""Reductions, scans and selections. Integers wrap, as in ONNX Runtime."""

from collections.abc import Callable
from functools import partial
from math import inf, prod

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.core.layout import as_axis
from glbackend.nn.normalization import log_of_summed_powers
from glbackend.onnx.operators import Flag, Operator, from_body, op
from glbackend.onnx.ops.elementwise import divide
from glbackend.onnx.ops.indexing import coordinates
from glbackend.onnx.ops.shapes import index_axis
from glbackend.onnx.values import Ints, Value, cast

from_body("LogCumSumExp")


def _sum(x: Tensor, axes: Ints) -> Tensor:
    return gl.sum(x, axis=axes, dtype=x.dtype, keepdims=True)


def _mean(x: Tensor, axes: Ints) -> Tensor:
    if x.dtype.kind == "f":
        return gl.mean(x, axis=axes, keepdims=True)
    total = _sum(cast(x, gl.int64 if x.dtype.kind == "i" else gl.uint64), axes)
    return divide(total, gl.full((), prod(x.shape[axis] for axis in axes), dtype=total.dtype))


def _extreme(x: Tensor, axes: Ints, greatest: bool) -> Tensor:
    if x.dtype == gl.bool:
        return (gl.any if greatest else gl.all)(x, axis=axes, keepdims=True)
    if x.size:
        return (gl.max if greatest else gl.min)(x, axis=axes, keepdims=True)
    low, high = (-inf, inf) if x.dtype.kind == "f" else (gl.iinfo(x).min, gl.iinfo(x).max)
    return gl.full_like(_sum(x, axes), low if greatest else high)


def _real(x: Tensor) -> Tensor:
    return widen_half(x) if x.dtype.kind == "f" else cast(x, gl.float64)


_REDUCTIONS: dict[str, Callable[[Tensor, Ints], Tensor]] = {
    "ReduceL1": lambda x, axes: _sum(abs(x), axes),
    "ReduceL2": lambda x, axes: gl.linalg.vector_norm(_real(x), axis=axes, keepdims=True),
    "ReduceLogSum": lambda x, axes: gl.log(_sum(_real(x), axes)),
    "ReduceLogSumExp": lambda x, axes: gl.nn.logsumexp(_real(x), axes, keepdims=True),
    "ReduceMax": partial(_extreme, greatest=True),
    "ReduceMean": _mean,
    "ReduceMin": partial(_extreme, greatest=False),
    "ReduceProd": lambda x, axes: gl.prod(x, axis=axes, dtype=x.dtype, keepdims=True),
    "ReduceSum": _sum,
    "ReduceSumSquare": lambda x, axes: _sum(gl.square(widen_half(x)), axes),
}


def _reduction(function: Callable[[Tensor, Ints], Tensor]) -> Callable[..., Tensor]:
    def reduce(
        x: Tensor, axes: Ints | None = None, *, keepdims: Flag, noop_with_empty_axes: Flag = 0
    ) -> Tensor:
        if not axes:
            axes = () if noop_with_empty_axes else tuple(range(x.ndim))
        axes = tuple(sorted({as_axis(axis, x.ndim) for axis in axes}))
        result = cast(function(x, axes), x.dtype)
        return result if keepdims else gl.squeeze(result, axes)

    return reduce


for _name, _function in _REDUCTIONS.items():
    op(_name)(_reduction(_function))

LOG_OF_SUMMED_POWERS = Operator(
    _reduction(lambda x, axes: log_of_summed_powers(widen_half(x), axes))
)


def _register_search(name: str, search: Callable[..., Tensor]) -> None:
    @op(name)
    def position(x: Tensor, *, axis: int, keepdims: Flag, select_last_index: Flag = 0) -> Tensor:
        found = search(
            gl.flip(x, axis=axis) if select_last_index else x, axis=axis, keepdims=keepdims
        )
        return cast(x.shape[axis] - 1 - found if select_last_index else found, gl.int64)


_register_search("ArgMax", gl.argmax)
_register_search("ArgMin", gl.argmin)


def _register_scan(name: str, scan: Callable[..., Tensor]) -> None:
    @op(name)
    def running(x: Tensor, axis: int, *, exclusive: Flag, reverse: Flag) -> Value:
        axis = as_axis(axis, x.ndim)
        x = gl.flip(x, axis=axis) if reverse else x
        totals = scan(x, axis=axis, dtype=x.dtype, include_initial=bool(exclusive))
        return index_axis(
            index_axis(totals, axis, slice(x.shape[axis])), axis, slice(None, None, 1 - 2 * reverse)
        )


_register_scan("CumSum", gl.cumulative_sum)
_register_scan("CumProd", gl.cumulative_prod)


@op("TopK")
def top_k(x: Tensor, k: int, *, axis: int, largest: Flag = 1, sorted: Flag = 1) -> list[Tensor]:
    """Select the top `k`, always in sorted order, which `sorted=0` allows too."""
    values, indices = gl.top_k(x, k, axis=axis, largest=bool(largest))
    return [values, cast(indices, gl.int64)]


def _hardmax(x: Tensor, axis: int) -> Tensor:
    axis = as_axis(axis, x.ndim)
    if not x.size:
        return x
    return cast(gl.argmax(x, axis=axis, keepdims=True) == coordinates(x.shape, axis), x.dtype)


def _softmax(x: Tensor, axis: int) -> Tensor:
    """Take the softmax. float16 is rounded after each step, as ONNX's tests expect."""
    if x.dtype != gl.float16 or not x.size:
        return gl.nn.softmax(x, axis)
    powers = widen_half(gl.exp(x - gl.max(x, axis=axis, keepdims=True)))
    total = gl.sum(powers, axis=axis, keepdims=True)
    rounded = cast(total, x.dtype)
    return cast(powers / gl.where(gl.isinf(rounded), total, rounded), x.dtype)


def _register_softmax(name: str, function: Callable[[Tensor, int], Tensor]) -> None:
    @op(name)
    def over_last_axes(x: Tensor, *, axis: int) -> Tensor:
        axis = as_axis(axis, x.ndim)
        return function(x.reshape(*x.shape[:axis], prod(x.shape[axis:])), -1).reshape(x.shape)

    @op(name, since=13)
    def over_one_axis(x: Tensor, *, axis: int) -> Tensor:
        return function(x, axis)


_register_softmax("Softmax", _softmax)
_register_softmax("LogSoftmax", gl.nn.log_softmax)
_register_softmax("Hardmax", _hardmax)
