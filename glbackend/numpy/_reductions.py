"""Reductions and running totals."""

from typing import Any

import numpy as np

from glbackend.api import elementwise, searching, statistical, utility
from glbackend.array.reductions import Axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INEXACT, INT64, UINT64, DType
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array
from glbackend.numpy._functions import Function, implements
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import (
    float_dtype,
    follows_numpy,
    index_dtype,
    leave_to_numpy,
    numpy_dtype,
)
from glbackend.numpy._ufunc import implements_method
from glbackend.numpy._writes import deliver


def _total_dtype(x: Tensor, dtype: DTypeLike) -> DType | None:
    if dtype is not None:
        return numpy_dtype(dtype)
    if x.dtype in INEXACT or not follows_numpy():
        return None
    return UINT64 if x.dtype.kind == "u" else INT64


def _in_float_dtype(a: ArrayLike, dtype: DTypeLike) -> ndarray:
    x = as_array(a)
    if dtype is None:
        return as_array(x, float_dtype(x.dtype)) if follows_numpy() else x
    wanted = numpy_dtype(dtype)
    leave_to_numpy(dtype=wanted not in INEXACT or (x.dtype.kind, wanted.kind) == ("c", "f"))
    return as_array(x, wanted)


def _nans_replaced(a: ArrayLike, value: float) -> Tensor:
    x = as_array(a)
    return searching.where(elementwise.isnan(x), value, x) if x.dtype in INEXACT else x


@implements(np.all)
def all(
    a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Tensor:
    """Whether every element along `axis` is true."""
    leave_to_numpy(where=where is not True)
    return deliver(utility.all(as_array(a), axis=axis, keepdims=keepdims), out)


@implements(np.any)
def any(
    a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Tensor:
    """Whether some element along `axis` is true."""
    leave_to_numpy(where=where is not True)
    return deliver(utility.any(as_array(a), axis=axis, keepdims=keepdims), out)


@implements(np.argmax)
def argmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Tensor:
    """The index of the first maximum along `axis`."""
    found = searching.argmax(as_array(a), axis=axis, keepdims=keepdims)
    return deliver(as_array(found, index_dtype()), out)


@implements(np.argmin)
def argmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Tensor:
    """The index of the first minimum along `axis`."""
    found = searching.argmin(as_array(a), axis=axis, keepdims=keepdims)
    return deliver(as_array(found, index_dtype()), out)


@implements(np.count_nonzero)
def count_nonzero(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """How many elements along `axis` are not zero."""
    count = searching.count_nonzero(as_array(a), axis=axis, keepdims=keepdims)
    return as_array(count, index_dtype())


@implements(np.max, np.amax)
def max(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The greatest element along `axis`."""
    leave_to_numpy(initial=initial is not None, where=where is not True)
    return deliver(statistical.max(as_array(a), axis=axis, keepdims=keepdims), out)


@implements(np.min, np.amin)
def min(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The least element along `axis`."""
    leave_to_numpy(initial=initial is not None, where=where is not True)
    return deliver(statistical.min(as_array(a), axis=axis, keepdims=keepdims), out)


amax, amin = max, min


@implements(np.ptp)
def ptp(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The greatest element along `axis`, less the least."""
    x = as_array(a)
    return deliver(max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims), out)


@implements(np.sum)
def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The sum along `axis`."""
    leave_to_numpy(initial=initial is not None, where=where is not True)
    x = as_array(a)
    total = statistical.sum(x, axis=axis, dtype=_total_dtype(x, dtype), keepdims=keepdims)
    return deliver(total, out)


@implements(np.prod)
def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The product along `axis`."""
    leave_to_numpy(initial=initial is not None, where=where is not True)
    x = as_array(a)
    total = statistical.prod(x, axis=axis, dtype=_total_dtype(x, dtype), keepdims=keepdims)
    return deliver(total, out)


@implements(np.cumulative_sum)
def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along `axis`."""
    return _running(statistical.cumulative_sum, as_array(x), axis, dtype, out, include_initial)


@implements(np.cumulative_prod)
def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product along `axis`."""
    return _running(statistical.cumulative_prod, as_array(x), axis, dtype, out, include_initial)


def _running(
    function: Function, x: Tensor, axis: int | None, dtype: DTypeLike, out: Any, initial: bool
) -> Tensor:
    totals = function(x, axis=axis, dtype=_total_dtype(x, dtype), include_initial=initial)
    return deliver(totals, out)


@implements(np.cumsum)
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Tensor:
    """The running sum along `axis`, or of the flattened array."""
    x = as_array(a)
    return cumulative_sum(x.reshape(-1) if axis is None else x, axis=axis, dtype=dtype, out=out)


@implements(np.cumprod)
def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Tensor:
    """The running product along `axis`, or of the flattened array."""
    x = as_array(a)
    return cumulative_prod(x.reshape(-1) if axis is None else x, axis=axis, dtype=dtype, out=out)


@implements(np.mean)
def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Tensor:
    """The mean along `axis`."""
    leave_to_numpy(where=where is not True)
    return deliver(statistical.mean(_in_float_dtype(a, dtype), axis=axis, keepdims=keepdims), out)


@implements(np.var)
def var(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Tensor:
    """The variance along `axis`."""
    leave_to_numpy(where=where is not True, mean=mean is not None)
    return deliver(_spread(statistical.var, a, axis, dtype, ddof, keepdims, correction), out)


@implements(np.std)
def std(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation along `axis`."""
    leave_to_numpy(where=where is not True, mean=mean is not None)
    return deliver(_spread(statistical.std, a, axis, dtype, ddof, keepdims, correction), out)


def _spread(
    function: Function,
    a: ArrayLike,
    axis: Axes,
    dtype: DTypeLike,
    ddof: float,
    keepdims: bool,
    correction: float | None,
) -> Tensor:
    if correction is not None and ddof:
        raise ValueError("ddof and correction mean the same; give only one")
    x = _in_float_dtype(a, dtype)
    leave_to_numpy(dtype=dtype is not None and x.dtype.kind == "c")  # our spread is real
    return function(x, axis=axis, correction=correction or ddof, keepdims=keepdims)


@implements(np.nansum)
def nansum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The sum along `axis` of the elements that are not NaN."""
    return sum(_nans_replaced(a, 0), axis, dtype, out, keepdims, initial, where)


@implements(np.nanmean)
def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Tensor:
    """The mean along `axis` of the elements that are not NaN."""
    leave_to_numpy(where=where is not True)
    x = _in_float_dtype(a, dtype)
    if x.dtype not in INEXACT:
        return mean(x, axis, None, out, keepdims)
    total = nansum(x, axis, np.promote_types(x.dtype, np.float32), keepdims=keepdims)
    count = searching.count_nonzero(~elementwise.isnan(x), axis=axis, keepdims=keepdims)
    return deliver((total / count.astype(total.dtype)).astype(x.dtype), out)


@implements(np.nanmax)
def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The greatest element along `axis` that is not NaN."""
    leave_to_numpy(initial=initial is not None, where=where is not True)
    return deliver(_nan_extreme(statistical.max, -np.inf, as_array(a), axis, keepdims), out)


@implements(np.nanmin)
def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The least element along `axis` that is not NaN."""
    leave_to_numpy(initial=initial is not None, where=where is not True)
    return deliver(_nan_extreme(statistical.min, np.inf, as_array(a), axis, keepdims), out)


def _nan_extreme(function: Function, loser: float, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    extreme = function(_nans_replaced(x, loser), axis=axis, keepdims=keepdims)
    if extreme.dtype not in INEXACT:
        return extreme
    only_nans = utility.all(elementwise.isnan(x), axis=axis, keepdims=keepdims)
    return searching.where(only_nans, np.nan, extreme)


_TOTALS: dict[np.ufunc, Function] = {np.add: sum, np.multiply: prod}
_SELECTIONS: dict[np.ufunc, Function] = {
    np.maximum: max,
    np.minimum: min,
    np.logical_and: all,
    np.logical_or: any,
}
_RUNNING: dict[np.ufunc, Function] = {np.add: cumulative_sum, np.multiply: cumulative_prod}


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
    x = as_array(array)
    leave_to_numpy(scalar=not x.ndim)  # NumPy has rules of its own for its axes
    if function in _TOTALS:
        return _TOTALS[function](x, axis, dtype, out, keepdims, initial, where)
    leave_to_numpy(
        ufunc=function not in _SELECTIONS, dtype=dtype is not None, initial=initial is not None
    )
    return _SELECTIONS[function](x, axis, out, keepdims, where=where)


@implements_method("accumulate")
def _accumulate(
    function: np.ufunc, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None
) -> Tensor:
    x = as_array(array)
    leave_to_numpy(ufunc=function not in _RUNNING, scalar=not x.ndim)
    return _RUNNING[function](x, axis=axis, dtype=dtype, out=out)
