"""Reductions and statistics that skip NaN."""

from math import inf, nan
from typing import Any

import numpy as np

from glbackend.api import elementwise, searching
from glbackend.array.reductions import Axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INEXACT, Rules
from glbackend.numpy import _reductions
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array
from glbackend.numpy._functions import Function, implements, implements_by_rules
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._reduction_options import as_initial, mask_of
from glbackend.numpy._results import raise_if_any
from glbackend.numpy._rules import leave_to_numpy
from glbackend.numpy._statistics import averaged, mean_where, spread_arguments, spread_where
from glbackend.numpy._writes import deliver


def _nans_replaced(a: ArrayLike, value: float) -> Tensor:
    x = as_array(a)
    return searching.where(elementwise.isnan(x), value, x) if x.dtype in INEXACT else x


def _counted(x: Tensor, where: Any) -> Tensor | None:
    """Mark the elements that `where` keeps and that are not NaN. Return None if all count."""
    mask = mask_of(where, x)
    if x.dtype not in INEXACT:
        return mask
    return ~elementwise.isnan(x) if mask is None else ~elementwise.isnan(x) & mask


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
    """Sum the elements that are not NaN along `axis`."""
    return _reductions.sum(_nans_replaced(a, 0), axis, dtype, out, keepdims, initial, where)


@implements(np.nanprod)
def nanprod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Multiply the elements that are not NaN along `axis`."""
    return _reductions.prod(_nans_replaced(a, 1), axis, dtype, out, keepdims, initial, where)


@implements(np.nancumsum)
def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Tensor:
    """Compute the running sum, in which NaN counts as 0."""
    return _reductions.cumsum(_nans_replaced(a, 0), axis, dtype, out)


@implements(np.nancumprod)
def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Tensor:
    """Compute the running product, in which NaN counts as 1."""
    return _reductions.cumprod(_nans_replaced(a, 1), axis, dtype, out)


@implements_by_rules(np.nanmean)
def nanmean(
    rules: Rules,
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Tensor:
    """Average the elements that are not NaN along `axis`."""
    x = averaged(rules, a, dtype)
    return deliver(mean_where(x, _counted(x, where), axis, keepdims), out)


@implements_by_rules(np.nanvar)
def nanvar(
    rules: Rules,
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
    """Compute the variance along `axis` of the elements that are not NaN."""
    x, lost = spread_arguments(rules, a, dtype, ddof, correction)
    return deliver(_spread("var", x, _counted(x, where), axis, lost, keepdims, mean), out)


@implements_by_rules(np.nanstd)
def nanstd(
    rules: Rules,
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
    """Compute the standard deviation along `axis` of the elements that are not NaN."""
    x, lost = spread_arguments(rules, a, dtype, ddof, correction)
    return deliver(_spread("std", x, _counted(x, where), axis, lost, keepdims, mean), out)


def _spread(
    name: str, x: Tensor, mask: Any, axis: Axes, lost: float, keepdims: bool, centre: Any
) -> Tensor:
    """Compute `var` or `std`, but give NaN, not infinity, where no degree of freedom is left."""
    spread = spread_where(name, x, mask, axis, lost, keepdims, centre)
    if not lost or x.dtype not in INEXACT:
        return spread
    count = searching.count_nonzero(mask, axis=axis, keepdims=keepdims)
    return searching.where(count > lost, spread, nan)


@implements(np.nanmax)
def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Find the greatest element along `axis` that is not NaN."""
    return deliver(_extreme(_reductions.max, -inf, a, axis, keepdims, initial, where), out)


@implements(np.nanmin)
def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Find the least element along `axis` that is not NaN."""
    return deliver(_extreme(_reductions.min, inf, a, axis, keepdims, initial, where), out)


def _extreme(
    function: Function, loser: float, a: Any, axis: Axes, keepdims: bool, initial: Any, where: Any
) -> Tensor:
    """Reduce with `loser` in place of each NaN, and give NaN where there is nothing else."""
    x = as_array(a)
    leave_to_numpy(dtype=x.dtype.kind == "c")
    if x.dtype not in INEXACT:
        return function(x, axis, None, keepdims, initial, where)
    start = None if initial is None else as_initial(initial, x.dtype)
    finite_start = None if start is None else _nans_replaced(start, loser)
    extreme = function(_nans_replaced(x, loser), axis, None, keepdims, finite_start, where)
    only_nans = _reductions.all(elementwise.isnan(x), axis, None, keepdims, where=where)
    if start is not None:
        only_nans = only_nans & elementwise.isnan(start)
    return searching.where(only_nans, nan, extreme)


@implements(np.nanargmax)
def nanargmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Tensor:
    """Find the index of the first maximum along `axis`, skipping NaN. All NaN is a ValueError."""
    return deliver(_position(_reductions.argmax, -inf, as_array(a), axis, keepdims), out)


@implements(np.nanargmin)
def nanargmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Tensor:
    """Find the index of the first minimum along `axis`, skipping NaN. All NaN is a ValueError."""
    return deliver(_position(_reductions.argmin, inf, as_array(a), axis, keepdims), out)


def _position(
    function: Function, loser: float, x: ndarray, axis: int | None, keepdims: bool
) -> Tensor:
    found = function(_nans_replaced(x, loser), axis, keepdims=keepdims)
    if x.dtype not in INEXACT:
        return found
    return raise_if_any(
        _reductions.all(elementwise.isnan(x), axis), found, "All-NaN slice encountered"
    )
