"""NumPy's reductions and running totals, with its names and defaults."""

from functools import partial
from typing import Any

import numpy as np

from glbackend.api import elementwise, searching, statistical, utility
from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INEXACT
from glbackend.core.errors import UnsupportedError
from glbackend.numpy_calls.functions import Function, implements


def _reduction(function: Function, a: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return function(a, axis=axis, keepdims=keepdims)


def _total(
    function: Function, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Tensor:
    return function(a, axis=axis, dtype=dtype, keepdims=keepdims)


def _running(function: Function, a: Any, axis: Any = None, dtype: Any = None) -> Tensor:
    return function(np.ravel(a) if axis is None else a, axis=axis, dtype=dtype)


def _spread(
    function: Function,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
) -> Tensor:
    if correction is not None and ddof:
        raise ValueError("ddof and correction mean the same; give only one")
    x = _in_float_dtype(a, dtype)
    if dtype is not None and dtype.kind == "c":
        raise UnsupportedError("our spread of complex numbers is real")
    return function(x, axis=axis, correction=correction or ddof, keepdims=keepdims)


def _in_float_dtype(a: Any, dtype: Any) -> Tensor:
    if dtype is not None and dtype not in INEXACT:
        raise UnsupportedError(f"dtype {dtype} is no float")
    return as_tensor(a) if dtype is None else as_tensor(a).astype(dtype, copy=False)


implements(np.all)(partial(_reduction, utility.all))
implements(np.any)(partial(_reduction, utility.any))
implements(np.argmax)(partial(_reduction, searching.argmax))
implements(np.argmin)(partial(_reduction, searching.argmin))
implements(np.count_nonzero)(partial(_reduction, searching.count_nonzero))
implements(np.max, np.amax)(partial(_reduction, statistical.max))
implements(np.min, np.amin)(partial(_reduction, statistical.min))
implements(np.prod)(partial(_total, statistical.prod))
implements(np.sum)(partial(_total, statistical.sum))
implements(np.cumprod)(partial(_running, statistical.cumulative_prod))
implements(np.cumsum)(partial(_running, statistical.cumulative_sum))
implements(np.cumulative_prod)(statistical.cumulative_prod)
implements(np.cumulative_sum)(statistical.cumulative_sum)
implements(np.std)(partial(_spread, statistical.std))
implements(np.var)(partial(_spread, statistical.var))


@implements(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return statistical.mean(_in_float_dtype(a, dtype), axis=axis, keepdims=keepdims)


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    return a if n == 0 else utility.diff(a, n=n, axis=axis, prepend=prepend, append=append)


@implements(np.nansum)
def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return statistical.sum(_nans_replaced(a, 0), axis=axis, dtype=dtype, keepdims=keepdims)


@implements(np.nanmean)
def nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    x = _in_float_dtype(a, dtype)
    if x.dtype not in INEXACT:
        return statistical.mean(x, axis=axis, keepdims=keepdims)
    total = nansum(x, axis, np.promote_types(x.dtype, np.float32), keepdims=keepdims)
    count = searching.count_nonzero(~elementwise.isnan(x), axis=axis, keepdims=keepdims)
    return (total / count).astype(x.dtype)


def _nan_extreme(
    function: Function, loser: float, a: Any, axis: Any = None, *, keepdims: bool = False
) -> Tensor:
    extreme = function(_nans_replaced(a, loser), axis=axis, keepdims=keepdims)
    if extreme.dtype not in INEXACT:
        return extreme
    only_nans = utility.all(elementwise.isnan(a), axis=axis, keepdims=keepdims)
    return searching.where(only_nans, np.nan, extreme)


implements(np.nanmax)(partial(_nan_extreme, statistical.max, -np.inf))
implements(np.nanmin)(partial(_nan_extreme, statistical.min, np.inf))


def _nans_replaced(a: Any, value: float) -> Tensor:
    x = as_tensor(a)
    return searching.where(elementwise.isnan(x), value, x) if x.dtype in INEXACT else x
