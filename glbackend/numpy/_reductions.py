"""Reductions and running totals."""

from typing import Any

import numpy as np

from glbackend.api import elementwise, searching, statistical, utility
from glbackend.array.reductions import Axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import DType
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array
from glbackend.numpy._functions import Function, implements
from glbackend.numpy._reduction_options import as_initial, fill_excluded, numpy_axis, reduced_shape
from glbackend.numpy._results import broadcast_copy
from glbackend.numpy._rules import numpy_dtype
from glbackend.numpy._writes import deliver


def _named(dtype: DTypeLike) -> DType | None:
    return None if dtype is None else numpy_dtype(dtype)


@implements(np.all)
def all(
    a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Tensor:
    """Test whether every element along `axis` is true."""
    x = fill_excluded(as_array(a), where, True)
    return deliver(utility.all(x, axis=numpy_axis(x, axis), keepdims=keepdims), out)


@implements(np.any)
def any(
    a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Tensor:
    """Test whether some element along `axis` is true."""
    x = fill_excluded(as_array(a), where, False)
    return deliver(utility.any(x, axis=numpy_axis(x, axis), keepdims=keepdims), out)


@implements(np.argmax)
def argmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Tensor:
    """Find the index of the first maximum along `axis`."""
    x = as_array(a)
    return deliver(searching.argmax(x, axis=numpy_axis(x, axis), keepdims=keepdims), out)


@implements(np.argmin)
def argmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Tensor:
    """Find the index of the first minimum along `axis`."""
    x = as_array(a)
    return deliver(searching.argmin(x, axis=numpy_axis(x, axis), keepdims=keepdims), out)


@implements(np.count_nonzero)
def count_nonzero(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Count the elements along `axis` that are not zero."""
    return searching.count_nonzero(as_array(a), axis=axis, keepdims=keepdims)


@implements(np.max, np.amax)
def max(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Find the greatest element along `axis`."""
    return deliver(
        _extreme(statistical.max, elementwise.maximum, a, axis, keepdims, initial, where), out
    )


@implements(np.min, np.amin)
def min(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Find the least element along `axis`."""
    return deliver(
        _extreme(statistical.min, elementwise.minimum, a, axis, keepdims, initial, where), out
    )


amax, amin = max, min


def _extreme(
    reduction: Function,
    choose: Function,
    a: Any,
    axis: Axes,
    keepdims: bool,
    initial: Any,
    where: Any,
) -> Tensor:
    x = as_array(a)
    axis = numpy_axis(x, axis)
    if initial is None:
        if where is not True:
            raise ValueError(f"{reduction.__name__} has no identity, so where= needs initial=")
        return reduction(x, axis=axis, keepdims=keepdims)
    start = as_initial(initial, x.dtype)
    if not x.size:
        return broadcast_copy(start, reduced_shape(x, axis, keepdims))
    return choose(reduction(fill_excluded(x, where, start), axis=axis, keepdims=keepdims), start)


@implements(np.ptp)
def ptp(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """Subtract the least element along `axis` from the greatest."""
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
    """Sum the elements along `axis`."""
    x = fill_excluded(as_array(a), where, 0)
    total = statistical.sum(x, axis=numpy_axis(x, axis), dtype=_named(dtype), keepdims=keepdims)
    if initial is not None:
        total = elementwise.add(total, as_initial(initial, total.dtype))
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
    """Multiply the elements along `axis`."""
    x = fill_excluded(as_array(a), where, 1)
    total = statistical.prod(x, axis=numpy_axis(x, axis), dtype=_named(dtype), keepdims=keepdims)
    if initial is not None:
        total = elementwise.multiply(total, as_initial(initial, total.dtype))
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
    """Compute the running sum along `axis`."""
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
    """Compute the running product along `axis`."""
    return _running(statistical.cumulative_prod, as_array(x), axis, dtype, out, include_initial)


def _running(
    function: Function, x: Tensor, axis: int | None, dtype: DTypeLike, out: Any, initial: bool
) -> Tensor:
    totals = function(x, axis=axis, dtype=_named(dtype), include_initial=initial)
    return deliver(totals, out)


@implements(np.cumsum)
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Tensor:
    """Compute the running sum along `axis`, or of the flattened array."""
    x = as_array(a)
    return cumulative_sum(x.reshape(-1) if axis is None else x, axis=axis, dtype=dtype, out=out)


@implements(np.cumprod)
def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Tensor:
    """Compute the running product along `axis`, or of the flattened array."""
    x = as_array(a)
    return cumulative_prod(x.reshape(-1) if axis is None else x, axis=axis, dtype=dtype, out=out)
