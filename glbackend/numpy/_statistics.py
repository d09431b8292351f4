"""Means, spreads and covariances."""

import warnings
from functools import reduce
from typing import Any

import numpy as np

from glbackend.api import elementwise, manipulation, searching, statistical
from glbackend.array import reductions
from glbackend.array.reductions import Axes, chosen_axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT64, INEXACT, Rules
from glbackend.graph.reductions import SumOfSquares, count_along, working_dtype
from glbackend.linalg.matrices import diagonal
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array, under
from glbackend.numpy._functions import implements, implements_by_rules
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._products import matmul
from glbackend.numpy._reduction_options import fill_excluded, mask_of, reduced_shape
from glbackend.numpy._results import as_scalar, broadcast_copy, raise_if_any
from glbackend.numpy._rules import (
    common_dtype,
    float_dtype,
    leave_to_numpy,
    numpy_dtype,
)
from glbackend.numpy._writes import deliver
from glbackend.ops.arithmetic import real_dtype


@implements_by_rules(np.mean)
def mean(
    rules: Rules,
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Tensor:
    """Average the elements along `axis`."""
    x = averaged(rules, a, dtype)
    return deliver(mean_where(x, mask_of(where, x), axis, keepdims), out)


@implements_by_rules(np.var)
def var(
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
    """Compute the variance along `axis`."""
    x, lost = spread_arguments(rules, a, dtype, ddof, correction)
    return deliver(spread_where("var", x, mask_of(where, x), axis, lost, keepdims, mean), out)


@implements_by_rules(np.std)
def std(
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
    """Compute the standard deviation along `axis`."""
    x, lost = spread_arguments(rules, a, dtype, ddof, correction)
    return deliver(spread_where("std", x, mask_of(where, x), axis, lost, keepdims, mean), out)


def averaged(rules: Rules, a: ArrayLike, dtype: DTypeLike) -> Tensor:
    """Convert the input of a mean or a variance, to `dtype` if one is named."""
    if dtype is None:
        return under(rules, a)
    x = as_array(a)
    wanted = numpy_dtype(dtype)
    leave_to_numpy(dtype=wanted not in INEXACT or (x.dtype.kind, wanted.kind) == ("c", "f"))
    return as_array(x, wanted)


def spread_arguments(
    rules: Rules, a: ArrayLike, dtype: DTypeLike, ddof: float, correction: float | None
) -> tuple[Tensor, float]:
    """Convert the input of a variance, and find how many degrees of freedom are lost."""
    if correction is not None and ddof:
        raise ValueError("ddof and correction mean the same; give only one")
    x = averaged(rules, a, dtype)
    leave_to_numpy(dtype=dtype is not None and x.dtype.kind == "c")  # our spread is real
    return x, correction or ddof


def mean_where(x: Tensor, mask: Tensor | None, axis: Axes, keepdims: bool) -> Tensor:
    """Average the elements where `mask` holds, or all of them."""
    if mask is None:
        return reductions.average(x, axis, keepdims)
    x = as_array(x, float_dtype(x.dtype))
    working = working_dtype(x.dtype)
    total = statistical.sum(fill_excluded(x, mask, 0), axis=axis, dtype=working, keepdims=keepdims)
    count = searching.count_nonzero(mask, axis=axis, keepdims=keepdims)
    return (total / count.astype(working)).astype(x.dtype, copy=False)


def spread_where(
    name: str, x: Tensor, mask: Tensor | None, axis: Axes, lost: float, keepdims: bool, centre: Any
) -> Tensor:
    """Compute `var` or `std` of the elements that `mask` keeps, about `centre` or their mean."""
    axes = chosen_axes(axis, x.ndim)
    count = count_along(x.shape, axes)
    if mask is None and centre is None and count > lost:
        return reductions.spread(name, x, axis, lost, keepdims)
    x = as_array(x, float_dtype(x.dtype))
    wide = as_array(x, working_dtype(x.dtype))
    distances = wide - (mean_where(wide, mask, axes, True) if centre is None else as_array(centre))
    distances = as_array(manipulation.broadcast_to(distances, x.shape))
    kept = distances if mask is None else fill_excluded(distances, mask, 0)
    squares = SumOfSquares(name, kept._node, axes)
    counts = as_array(count if mask is None else mask.sum(axes, keepdims=True))
    freedom = as_array(elementwise.maximum(counts - lost, 0), squares.scaled.dtype)._node
    result = x._new(squares.root(freedom) if name == "std" else squares.over(freedom))
    result = result.astype(real_dtype(x.dtype if centre is None else common_dtype(x, centre)))
    return as_scalar(result.reshape(reduced_shape(x, axis, keepdims)))


@implements(np.average)
def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """Compute the weighted mean along `axis`, and with `returned` the sum of the weights too."""
    x = as_array(a)
    axes = chosen_axes(axis, x.ndim)
    if weights is None:
        result = mean(x, axes, keepdims=keepdims)
        scale = as_array(count_along(x.shape, axes), result.dtype)
    else:
        given = _aligned(as_array(weights), x, None if axis is None else axes)
        dtype = common_dtype(float_dtype(x.dtype), given)
        scale = given.sum(axes, dtype, keepdims=keepdims)
        total = (as_array(x, dtype) * as_array(given, dtype)).sum(axes, keepdims=keepdims)
        message = "the weights sum to zero, so they cannot be normalized"
        result = raise_if_any(scale == 0, total / scale, message, ZeroDivisionError)
    return (result, broadcast_copy(scale, result.shape)) if returned else result


def _aligned(weights: ndarray, x: Tensor, axes: tuple[int, ...] | None) -> ndarray:
    """Reshape `weights`, which have the shape of `x` or of its `axes`, to broadcast with `x`."""
    if weights.shape == x.shape:
        return weights
    if axes is None:
        raise TypeError(f"weights of shape {weights.shape} for the shape {x.shape} need an axis")
    if weights.shape != tuple(x.shape[axis] for axis in axes):
        raise ValueError(f"weights of shape {weights.shape} do not fit axes {axes} of {x.shape}")
    in_order = weights.transpose(np.argsort(axes).tolist())
    return in_order.reshape([size if at in axes else 1 for at, size in enumerate(x.shape)])


@implements(np.cov)
def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike = None,
) -> Tensor:
    """Estimate the covariance matrix of variables, which are rows, or without `rowvar` columns."""
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"ddof must be a whole number, not {ddof}")
    lost = int(not bias) if ddof is None else ddof
    parts = [as_array(part) for part in (m, y) if part is not None]
    wanted = common_dtype(*parts, FLOAT64) if dtype is None else numpy_dtype(dtype)
    leave_to_numpy(dtype=wanted not in INEXACT)
    rows = [_as_rows(as_array(parts[0], wanted), rowvar or parts[0].ndim == 1)]
    rows += [_as_rows(as_array(x, wanted), rowvar or x.ndim < 2 or len(x) == 1) for x in parts[1:]]
    if not len(rows[0]):
        return as_array(np.empty((0, 0)))
    x = as_array(manipulation.concat(rows))
    count = x.shape[1]
    frequencies = None if fweights is None else _observation_weights("fweights", fweights, count)
    trust = None if aweights is None else _observation_weights("aweights", aweights, count)
    given = [each for each in (frequencies, trust) if each is not None]
    if not given:
        if count <= lost:
            warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=4)
        centred = weighted = x - mean(x, 1, keepdims=True)
        freedom: Any = max(count - lost, 0)
    else:
        weights = reduce(ndarray.__mul__, given)
        centre, total = average(x, 1, weights, True, keepdims=True)
        centred, total = as_array(x - centre, wanted), total[0, 0].real
        weighted = centred * weights
        share = 1 if trust is None else (weights * trust).sum() / total
        freedom = as_array(elementwise.maximum(total - lost * share, 0))
    return (matmul(centred, weighted.T.conj()) / freedom).squeeze()


def _as_rows(x: ndarray, has_rows: bool) -> ndarray:
    if x.ndim > 2:
        raise ValueError(f"variables and observations make at most 2 axes, not the shape {x.shape}")
    matrix = x.reshape((1,) * (2 - x.ndim) + x.shape)
    return matrix if has_rows else matrix.T


def _observation_weights(name: str, given: ArrayLike, count: int) -> ndarray:
    weights = as_array(given, FLOAT64)
    if weights.shape != (count,):
        raise RuntimeError(f"{name} of shape {weights.shape} do not fit {count} observations")
    if name == "fweights":
        is_fraction = weights != elementwise.round(weights)
        weights = raise_if_any(is_fraction, weights, "fweights must be whole numbers", TypeError)
    return raise_if_any(weights < 0, weights, f"{name} must not be negative")


@implements(np.corrcoef)
def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike = None
) -> Tensor:
    """Compute Pearson's correlation of each pair of variables, which are given as for `cov`."""
    covariance = cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    spreads = as_array(elementwise.sqrt(elementwise.real(diagonal(covariance))))
    ratios = covariance / spreads[:, None] / spreads
    if ratios.dtype.kind != "c":
        return elementwise.clip(ratios, -1, 1)  # rounding may have gone past them
    return as_array(elementwise.clip(ratios.real, -1, 1)) + 1j * elementwise.clip(
        ratios.imag, -1, 1
    )
