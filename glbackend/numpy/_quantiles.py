"""Medians and quantiles, which are selected from lines, or read from sorted ones.

The places to read are worked out by the same code on NumPy's arrays or on ours: on the host, unless
they depend on a count of NaNs or on a jitted function's argument.
"""

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from glbackend.api import creation, elementwise, indexing, manipulation, searching, sorting
from glbackend.array.reductions import Axes, chosen_axes, without_axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT16, FLOAT32, FLOAT64, INT32, DType
from glbackend.core.layout import Shape
from glbackend.graph import ordering
from glbackend.graph.reductions import count_along, kept_shape
from glbackend.graph.scalars import TracedScalar
from glbackend.kernels.ordering import OrderStatistics, Sort
from glbackend.numpy._arguments import ArrayLike, any_is_traced, as_array
from glbackend.numpy._functions import implements
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._results import as_scalar, raise_if_any
from glbackend.numpy._rules import float_dtype, promotion_kind
from glbackend.numpy._writes import deliver

_Place = Callable[[Any, Any], Any]  # of the count and the fraction, counted from 0


def _between(alpha: float, beta: float) -> _Place:
    """Make one of Hyndman and Fan's continuous definitions of a quantile's place."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _averaged(n: Any, q: Any) -> Any:
    place = n * q - 1
    return np.where(place == np.floor(place), place + 0.5, np.ceil(place))


# These name one element.
_DISCRETE: dict[str, _Place] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
}
_INTERPOLATED: dict[str, _Place] = {
    "averaged_inverted_cdf": _averaged,
    "interpolated_inverted_cdf": _between(0, 1),
    "hazen": _between(0.5, 0.5),
    "weibull": _between(0, 0),
    "linear": lambda n, q: (n - 1) * q,
    "median_unbiased": _between(1 / 3, 1 / 3),
    "normal_unbiased": _between(3 / 8, 3 / 8),
    "midpoint": lambda n, q: 0.5 * (np.floor((n - 1) * q) + np.ceil((n - 1) * q)),
}


@implements(np.median)
def median(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """Find the middle element along `axis`, or the mean of the two. `a` is never overwritten."""
    return deliver(_median(_Rows(as_array(a), axis, keepdims, skips_nan=False)), out)


@implements(np.nanmedian)
def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """Find the median along `axis` of the elements that are not NaN."""
    return deliver(_median(_Rows(as_array(a), axis, keepdims, skips_nan=True)), out)


@implements(np.quantile)
def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Tensor:
    """Find the values below which the fractions `q` of the elements along `axis` lie."""
    lines = _Rows(as_array(a), axis, keepdims, skips_nan=False)
    return deliver(_quantiles(lines, q, 1, method, weights), out)


@implements(np.percentile)
def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Tensor:
    """Find the values below which `q` percent of the elements along `axis` lie."""
    lines = _Rows(as_array(a), axis, keepdims, skips_nan=False)
    return deliver(_quantiles(lines, q, 100, method, weights), out)


@implements(np.nanquantile)
def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Tensor:
    """Find the quantiles along `axis` of the elements that are not NaN."""
    lines = _Rows(as_array(a), axis, keepdims, skips_nan=True)
    return deliver(_quantiles(lines, q, 1, method, weights), out)


@implements(np.nanpercentile)
def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Tensor:
    """Find the percentiles along `axis` of the elements that are not NaN."""
    lines = _Rows(as_array(a), axis, keepdims, skips_nan=True)
    return deliver(_quantiles(lines, q, 100, method, weights), out)


class _Rows:
    """An array arranged as a matrix, in which each row holds the elements of one result."""

    def __init__(self, x: ndarray, axis: Axes, keepdims: bool, skips_nan: bool) -> None:
        self.source, self.axes = x, chosen_axes(axis, x.ndim)
        self.length = count_along(x.shape, self.axes)
        self.shape = (kept_shape if keepdims else without_axes)(x.shape, self.axes)
        self.skips_nan = skips_nan
        self.matrix = self.as_matrix(x)

    def as_matrix(self, x: Tensor) -> ndarray:
        """Arrange `x`, which has the source's shape, in the same rows."""
        moved = manipulation.moveaxis(x, self.axes, tuple(range(x.ndim - len(self.axes), x.ndim)))
        return as_array(moved).reshape(prod(self.shape), self.length)

    @cached_property
    def count(self) -> Any:
        """The number of elements in each row, less any NaNs that are skipped."""
        x = self.matrix
        if not (self.skips_nan and x.dtype.kind in "fc"):
            return self.length
        return as_array(searching.count_nonzero(x == x, axis=1, keepdims=True))

    def sorted_at(self, *places: Any) -> list[ndarray]:
        """Find the elements that sorting each row would put at each array of `places`."""
        x, last = self.matrix, self.length - 1
        if isinstance(places[0], Tensor):
            in_order = as_array(sorting.sort(x))
            held = [elementwise.minimum(at.astype(INT32), self.count - 1) for at in places]
            found = [indexing.take_along_axis(in_order, at.clip(0, last)) for at in held]
        else:
            known = [np.clip(np.reshape(at, -1), 0, last).astype(np.intp) for at in places]
            wanted = tuple(np.unique(np.concatenate([*known, [last]])).tolist())
            selects = Sort.gains_from_selecting(len(wanted), self.length)
            if selects and len(wanted) <= OrderStatistics.MAX_PLACES:
                in_order = x._new(ordering.order_statistics(x._node, OrderStatistics(1, wanted)))
                known = [np.searchsorted(wanted, at) for at in known]
            else:
                sort = Sort(1, self.length, False, True, False, wanted if selects else ())
                in_order = x._new(ordering.sort(x._node, sort)[0])
            found = [in_order[:, at[0], None] if at.size == 1 else in_order[:, at] for at in known]
        return [self.with_nan(elements, in_order) for elements in found]

    def with_nan(self, found: Tensor, in_order: ndarray) -> ndarray:
        """Replace `found` by NaN in the rows that have one, unless NaNs are skipped."""
        if self.skips_nan or found.dtype.kind not in "fc":
            return as_array(found)
        last = in_order[:, -1:]
        return as_array(searching.where(last != last, last, found))

    def finished(self, found: Tensor, leading: Shape = ()) -> Tensor:
        """Give the results their final shape, with the quantiles' `leading` axes first."""
        return as_scalar(found.T.reshape(leading + self.shape))


def _median(lines: _Rows) -> Tensor:
    dtype = float_dtype(lines.source.dtype)
    if not lines.source.size:
        return as_scalar(creation.full(lines.shape, np.nan, dtype=dtype))
    middles = lines.sorted_at((lines.count - 1) >> 1, lines.count >> 1)
    low, high = (x.astype(FLOAT32 if dtype == FLOAT16 else dtype) for x in middles)
    return lines.finished(searching.where(low == high, low, (low + high) * 0.5).astype(dtype))


def _quantiles(lines: _Rows, q: Any, whole: int, method: str, weights: Any) -> Tensor:
    x = lines.source
    if x.dtype.kind == "c":
        raise TypeError(f"a quantile needs real numbers, not {x.dtype}")
    if method not in _DISCRETE | _INTERPOLATED:
        raise ValueError(f"method must be one of {[*_DISCRETE, *_INTERPOLATED]}, not {method!r}")
    if weights is not None and method != "inverted_cdf":
        raise ValueError(f'only the method "inverted_cdf" takes weights, not {method!r}')
    # A Python number adapts to the elements' dtype.
    is_weak = isinstance(q, int | float | TracedScalar) and isinstance(promotion_kind(q), type)
    fractions = _fractions(q, whole)
    leading, fractions = fractions.shape, fractions.reshape(1, fractions.size)
    if lines.skips_nan and not x.size:
        return _median(lines)
    if not lines.length:
        raise IndexError("there is no quantile of no elements")
    if weights is not None:
        return _weighted(lines, fractions, as_array(weights), leading)
    count = lines.count
    is_discrete = method in _DISCRETE or (method == "linear" and fractions.dtype.kind != "f")
    fractions = fractions.astype(float_dtype(fractions.dtype))
    n = count.astype(fractions.dtype) if isinstance(count, Tensor) else count
    places = (_DISCRETE | _INTERPOLATED)[method](n, fractions)
    if is_discrete:
        return lines.finished(lines.sorted_at(places)[0], leading)
    below = np.floor(places)
    low, high = lines.sorted_at(below, below + 1)
    dtype = float_dtype(x.dtype) if is_weak else np.result_type(x.dtype, fractions.dtype)
    return lines.finished(_interpolated(low, high, places - below, dtype), leading)


def _fractions(q: Any, whole: int) -> Any:
    """Check `q`, and divide it by `whole`. The result is on the host unless `q` is traced."""
    message = f"q must be from 0 to {whole}"
    given: Any = as_array(q) if any_is_traced([q]) else np.asarray(q)
    fractions = given if whole == 1 else given / whole
    faults = ~((fractions >= 0) & (fractions <= 1))
    if isinstance(fractions, ndarray):
        return raise_if_any(faults, fractions, message)
    if faults.any():
        raise ValueError(f"{message}, not {given[faults][0]}")
    return np.asarray(fractions)


def _interpolated(low: ndarray, high: ndarray, share: Any, dtype: DType) -> Tensor:
    """Interpolate from the nearer of the two ends, so that the result is exact at both."""
    if low.dtype.kind == "f":
        gap = high - low
    else:  # it always fits the unsigned type
        unsigned = np.dtype(f"u{low.dtype.itemsize}")
        gap = high.astype(unsigned) - low.astype(unsigned)
    is_upper = share >= 0.5
    step = np.where(is_upper, share - 1, share).astype(dtype)
    if not isinstance(step, Tensor) and step.size == 1:  # nothing to upload
        return (high if is_upper else low).astype(dtype) + gap.astype(dtype) * step.item()
    return (
        as_array(searching.where(as_array(is_upper), high, low), dtype) + gap.astype(dtype) * step
    )


def _weighted(lines: _Rows, fractions: Any, weights: ndarray, leading: Shape) -> Tensor:
    x, axes = lines.source, lines.axes
    if weights.shape not in (x.shape, tuple(x.shape[axis] for axis in axes)):
        raise ValueError(f"weights of shape {weights.shape} fit neither {x.shape} nor its axes")
    rows = lines.as_matrix(weights) if weights.shape == x.shape else weights.reshape(1, -1)
    values, order = sorting.sort_with_indices(lines.matrix)
    in_order = as_array(values)
    shares = as_array(indexing.take_along_axis(rows, order), FLOAT64)
    if lines.skips_nan:
        shares = as_array(searching.where(in_order == in_order, shares, 0))
    running = shares.cumsum(axis=1)
    total = running[:, -1:]
    running = (running / total).astype(float_dtype(fractions.dtype))[:, None]
    is_passed = (running < as_array(fractions)[..., None]) | (running == 0)
    places = searching.count_nonzero(is_passed, axis=2).clip(0, lines.length - 1)
    found = lines.with_nan(indexing.take_along_axis(in_order, places), in_order)
    message = "weights must be finite, not negative, and not all zero"
    is_usable = ((total > 0) & (total < np.inf)) | (in_order[:, :1] != in_order[:, :1])
    found = raise_if_any((weights < 0).any() | ~is_usable, found, message)
    return lines.finished(found, leading)
