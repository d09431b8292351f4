"""`reduce`, `accumulate` and `reduceat` of the ufuncs."""

from functools import lru_cache
from typing import Any

import numpy as np

from glbackend.api import elementwise, manipulation, searching
from glbackend.api.indexing import take
from glbackend.array.reductions import Axes, chosen_axes, without_axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT32, DType
from glbackend.core.layout import as_axis
from glbackend.graph import tracing
from glbackend.graph.nodes import Call
from glbackend.graph.reductions import count_along
from glbackend.kernels.reduce import Scan
from glbackend.numpy import _nan_functions, _reductions
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array
from glbackend.numpy._functions import Function
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._reduction_options import as_initial, fill_excluded, reduced_shape
from glbackend.numpy._results import as_scalar, broadcast_copy, raise_if_any
from glbackend.numpy._rules import leave_to_numpy, numpy_dtype
from glbackend.numpy._ufunc import UFUNCS, implements_method
from glbackend.numpy._writes import deliver
from glbackend.ops.comparison import MAXIMUM, MINIMUM
from glbackend.ops.record import Op

_TOTALS: dict[np.ufunc, Function] = {np.add: _reductions.sum, np.multiply: _reductions.prod}
_EXTREMES: dict[np.ufunc, Function] = {
    np.maximum: _reductions.max,
    np.minimum: _reductions.min,
    np.fmax: _nan_functions.nanmax,
    np.fmin: _nan_functions.nanmin,
}
_TRUTHS: dict[np.ufunc, Function] = {
    np.logical_and: _reductions.all,
    np.logical_or: _reductions.any,
}
_RUNNING_TOTALS: dict[np.ufunc, Function] = {
    np.add: _reductions.cumulative_sum,
    np.multiply: _reductions.cumulative_prod,
}
_RUNNING_EXTREMES: dict[np.ufunc, Op] = {
    np.maximum: MAXIMUM,
    np.minimum: MINIMUM,
    np.logical_or: MAXIMUM,
    np.logical_and: MINIMUM,
}
# Their operands may be taken in any order and grouping.
_REORDERABLE = {
    *(*_TOTALS, *_EXTREMES, *_TRUTHS),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_xor),
    *(np.gcd, np.hypot, np.logaddexp, np.logaddexp2),
}


def _elements(function: np.ufunc, array: ArrayLike, dtype: DTypeLike) -> ndarray:
    """Convert `array` to the dtype in which NumPy combines its elements."""
    x = as_array(array)
    leave_to_numpy(ufunc=function not in _REORDERABLE or function not in UFUNCS, scalar=not x.ndim)
    wanted = None if dtype is None else numpy_dtype(dtype)
    leave_to_numpy(dtype=x.dtype.kind == "c" and wanted is not None and wanted.kind != "c")
    return as_array(x, _combining_dtype(function, x.dtype, wanted))


@lru_cache(maxsize=256)
def _combining_dtype(function: np.ufunc, elements: DType, wanted: DType | None) -> DType:
    return function.reduce(np.zeros(1, elements), dtype=wanted).dtype


@implements_method("reduce")
def _reduce(
    function: np.ufunc,
    array: ArrayLike,
    axis: Axes = 0,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    if function in _TOTALS and np.ndim(array):
        return _TOTALS[function](array, axis, dtype, out, keepdims, initial, where)
    x = _elements(function, array, dtype)
    if function in _EXTREMES:
        return _EXTREMES[function](x, axis, out, keepdims, initial, where)
    if function in _TRUTHS:
        total = _TRUTHS[function](x, axis, None, keepdims, where=where)
    else:
        total = _by_halves(function, x, axis, where).reshape(reduced_shape(x, axis, keepdims))
    if initial is not None:
        total = UFUNCS[function](total, as_initial(initial, total.dtype))
    return deliver(as_scalar(total), out)


def _by_halves(function: np.ufunc, x: ndarray, axis: Axes, where: Any) -> ndarray:
    """Reduce with an op that has no reduction kernel, by combining halves again and again."""
    axes, combine = chosen_axes(axis, x.ndim), UFUNCS[function]
    identity = as_array(np.asarray(function.identity).astype(x.dtype))
    kept = without_axes(x.shape, axes)
    first = manipulation.moveaxis(fill_excluded(x, where, identity), axes, tuple(range(len(axes))))
    lines = as_array(first).reshape(count_along(x.shape, axes), *kept)
    total = broadcast_copy(identity, kept)
    while len(lines):
        half, is_odd = divmod(len(lines), 2)
        total = combine(total, lines[-1]) if is_odd else total
        lines = combine(lines[:half], lines[half : 2 * half])
    return total


@implements_method("accumulate")
def _accumulate(
    function: np.ufunc, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None
) -> Tensor:
    if function in _RUNNING_TOTALS and np.ndim(array):
        return _RUNNING_TOTALS[function](array, axis=axis, dtype=dtype, out=out)
    x = _elements(function, array, dtype)
    leave_to_numpy(ufunc=function not in _RUNNING_EXTREMES, dtype=x.dtype.kind == "c")
    name, along = f"{function.__name__}.accumulate", as_axis(axis, x.ndim)
    scan = Scan(name, _RUNNING_EXTREMES[function], along)
    return deliver(x._new(Call(scan, x.shape, x.dtype, (x._node,))), out)


@implements_method("reduceat")
def _reduceat(
    function: np.ufunc,
    array: ArrayLike,
    indices: ArrayLike,
    axis: int = 0,
    dtype: DTypeLike = None,
    out: Any = None,
) -> Tensor:
    """Reduce each stretch as runs of 1, 2, 4... elements, one for each set bit of its length."""
    x, combine = _elements(function, array, dtype), UFUNCS.get(function, function)
    leave_to_numpy(backend=not x.device._engine.has_shaders)  # its loop is quicker than this
    starts, along = as_array(indices), as_axis(axis, x.ndim)
    if starts.ndim != 1 or (starts.size and starts.dtype.kind not in "iu"):
        raise ValueError(f"indices must be a vector of integers, not {starts.dtype} {starts.shape}")
    runs = as_array(manipulation.moveaxis(x, along, 0))
    size, column = len(runs), (-1, *[1] * (x.ndim - 1))
    message = f"an index of {function.__name__}.reduceat is out of range for the size {size}"
    starts = as_array(
        raise_if_any((starts < 0) | (starts >= size), starts, message, IndexError), INT32
    )
    ends = manipulation.concat([starts[1:], as_array([size], INT32)])[: len(starts)]
    total, at = take(runs, starts, axis=0), starts + 1
    left = elementwise.maximum(ends - at, 0)
    longest = size - 1 if tracing.is_traced(left._node) else int(_reductions.max(left, initial=0))
    for digit in range(longest.bit_length()):
        width = 1 << digit
        if digit:
            runs = combine(runs[: -width // 2], runs[width // 2 :])
        run = take(runs, elementwise.clip(at, 0, len(runs) - 1), axis=0)
        total = searching.where((left & width).reshape(column) != 0, combine(total, run), total)
        at = at + (left & width)
    return deliver(manipulation.moveaxis(total, 0, along), out)
