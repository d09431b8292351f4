"""Histograms. Each finds every element's bin, and then counts or scatters."""

import operator
import warnings
from collections.abc import Callable, Sequence
from math import ceil, log2, pi, prod, sqrt
from typing import Any

import numpy as np

from glbackend.api import manipulation, searching
from glbackend.array.index_arrays import measured_bounds
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT64, INT64, UINT8, Array
from glbackend.core.layout import Shape
from glbackend.graph import bounds, build, movement, ordering, tracing
from glbackend.numpy._arguments import ArrayLike, as_array, as_indices
from glbackend.numpy._bins import binned, edges_for, host_span
from glbackend.numpy._functions import implements
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._quantiles import percentile
from glbackend.numpy._results import raise_if_any
from glbackend.numpy._rules import leave_to_numpy
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import MAXIMUM


@implements(np.bincount)
def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Tensor:
    """Count how often each integer from 0 up is in `x`, or sum its `weights`.

    In a jitted function the result has `minlength` elements, and an integer past it is an error.
    """
    index, length = as_array(x), operator.index(minlength)
    if index.ndim != 1 or length < 0:
        raise ValueError(
            f"bincount takes a vector and a minlength from 0, not {index.shape}, {length}"
        )
    if index.dtype.kind not in "biu" and (index.size or hasattr(x, "dtype")):
        raise TypeError(f"bincount counts integers, not {index.dtype}")
    shares = None if weights is None else _real(as_array(weights))
    if shares is not None and shares.shape != index.shape:
        raise ValueError(f"weights of shape {shares.shape} do not fit x, of {index.shape}")
    if not index.size:
        return ndarray(length, INT64)
    index = index.astype(UINT8) if index.dtype == BOOL else index
    low, high = bounds.bounds_of(index._node)
    if low >= 0 and high < length:
        return _totals(index, length, shares)
    if length and tracing.is_traced(index._node):
        held = index.clip(0, min(length - 1, high))
        message = (
            f"bincount in a jitted function counts integers from 0 to minlength - 1, {length - 1}"
        )
        return _totals(raise_if_any(held != index, held, message), length, shares)
    low, high = measured_bounds(index.device._engine, index._node)
    if low < 0:
        raise ValueError(f"bincount counts no negative integer, such as {low}")
    return _totals(index, max(high + 1, length), shares)


@implements(np.histogram_bin_edges)
def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None
) -> Tensor:
    """Compute the edges that `histogram` uses."""
    return as_array(_edges(_sample(a, weights)[0], bins, range, weights is not None))


@implements(np.histogram)
def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, ...]:
    """Count the elements in each bin, or sum their `weights`. Return that and the edges.

    `bins` is their number, their edges, or the name of a rule for their width.
    """
    x, shares = _sample(a, weights)
    edges = _edges(x, bins, range, shares is not None)
    totals = _histogram([x], [edges], shares)
    if density:
        totals = totals / (edges[1:] - edges[:-1]).astype(FLOAT64) / totals.sum()
    return totals, as_array(edges)


@implements(np.histogramdd)
def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[ndarray, list[ndarray]]:
    """Compute the histogram of points, given as a matrix's rows or as a list of coordinates."""
    points = as_array(sample)
    if not (hasattr(sample, "shape") and points.ndim == 2):
        points = points.reshape(1, -1).T if points.ndim < 2 else points.T
    if points.ndim != 2:
        raise ValueError(f"the sample must be a matrix, not of shape {points.shape}")
    leave_to_numpy(sample=points.dtype.kind == "c")
    columns = list(points.T)
    each_bins = list(bins) if _has_length(bins) else [bins] * len(columns)
    spans = [None] * len(columns) if range is None else list(range)
    if not len(each_bins) == len(spans) == len(columns):
        raise ValueError(f"bins and range need an entry for each of the {len(columns)} axes")
    shares = None if weights is None else _real(as_array(weights))
    if shares is not None and shares.shape != (len(points),):
        raise ValueError(f"weights of shape {shares.shape} do not fit {len(points)} points")
    edges = [edges_for(*axis, _axis_edges) for axis in zip(columns, each_bins, spans, strict=True)]
    totals = _histogram(columns, edges, shares).astype(FLOAT64)
    if density:
        whole = totals.sum()
        for after, along in enumerate(reversed(edges)):
            totals = totals / (along[1:] - along[:-1]).reshape(-1, *[1] * after)
        totals = totals / whole
    return totals, [as_array(along) for along in edges]


@implements(np.histogram2d)
def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, ...]:
    """Compute the histogram of the points (x, y), and its edges along each axis."""
    first, second = as_array(x), as_array(y)
    if first.shape != second.shape:
        raise ValueError(f"x and y must have one length, not {first.shape} and {second.shape}")
    if _has_length(bins) and len(bins) > 2:  # the edges of both axes
        bins = [bins, bins]
    totals, edges = histogramdd([first, second], bins, range, density, weights)
    return totals, *edges


def _has_length(bins: Any) -> bool:
    return hasattr(bins, "__len__") and getattr(bins, "ndim", 1) > 0


def _real(weights: ndarray) -> ndarray:
    if weights.dtype.kind == "c":
        raise TypeError(f"weights must be real, not {weights.dtype}")
    return weights.astype(FLOAT64)


def _sample(a: ArrayLike, weights: ArrayLike | None) -> tuple[ndarray, ndarray | None]:
    x, shares = as_array(a), None if weights is None else as_array(weights)
    leave_to_numpy(sample=x.dtype.kind == "c")
    if shares is not None and shares.shape != x.shape:
        raise ValueError(f"weights of shape {shares.shape} do not fit a, of {x.shape}")
    flat = as_array(x, UINT8 if x.dtype == BOOL else None).reshape(-1)
    return flat, None if shares is None else shares.reshape(-1)


def _histogram(columns: list[ndarray], edges: Sequence[Any], weights: ndarray | None) -> ndarray:
    shape: Shape = tuple(max(len(along) - 1, 0) for along in edges)
    size = prod(shape)
    if not (size and columns[0].size):
        return ndarray(shape, INT64 if weights is None else weights.dtype)
    flat, is_inside = binned(columns[0], edges[0])
    for x, along in zip(columns[1:], edges[1:], strict=True):
        index, is_in_axis = binned(x, along)
        flat = flat.astype(ordering.index_dtype(size + 1)) * (len(along) - 1) + index
        is_inside = is_inside & is_in_axis
    # One more bin takes all that are outside the others.
    totals = _totals(searching.where(is_inside, flat, size), size + 1, weights)[:-1]
    return as_array(totals._new(totals._node)).reshape(shape)


def _totals(index: Tensor, length: int, weights: Tensor | None) -> Tensor:
    """Count how often `index` names each of `length` bins, or sum the weights that go there."""
    positions = build.cast(index._node, ordering.index_dtype(length))
    if weights is None:
        return as_indices(index._new(ordering.bin_count(positions, length)))
    zeros = build.constant(0, weights.dtype, (length,))
    op = MAXIMUM if weights.dtype == BOOL else ADD
    return index._new(movement.scatter(zeros, positions, weights._node, 0, op))


def _axis_edges(values: Array, bins: Any, span: Any) -> Array:
    return np.histogramdd(values[:, None], [bins], [span])[1][0]


def _edges(x: ndarray, bins: Any, span: Any, is_weighted: bool) -> Any:
    if isinstance(bins, str):
        if bins not in _WIDTHS:
            raise ValueError(f"bins must be one of {list(_WIDTHS)} if a name, not {bins!r}")
        if is_weighted:
            raise TypeError(f"the rule {bins!r} does not choose bins for weighted elements")
        bins = _estimated_bins(x, _WIDTHS[bins], span)
    return edges_for(x, bins, span, np.histogram_bin_edges)


def _estimated_bins(x: ndarray, rule: "_Rule", span: Any) -> int:
    edges_for(x, 1, span, np.histogram_bin_edges)  # which refuses a range that is not finite
    if span is not None:
        start, stop = host_span(span)
        span = (start - 0.5, stop + 0.5) if start == stop else (start, stop)
        x = x[(x >= span[0]) & (x <= span[1])]
    if not x.size:
        return 1
    low, high = manipulation.stack([x.min(), x.max()]).numpy()
    spread = high - low if x.dtype.kind == "f" else np.uint64(int(high) - int(low))
    width = rule(x, spread, span) if spread else 0
    if not width:
        return 1
    whole = spread if span is None else np.float64(span[1]) - span[0]
    return ceil(whole / (width if x.dtype.kind == "f" else max(width, 1)))


# The rules for a bin's width, from the elements, their spread and the range that was asked for.
_Rule = Callable[[ndarray, Any, Any], Any]


def _by_root(x: ndarray, spread: Any, span: Any) -> Any:
    return spread / np.sqrt(x.size)


def _by_sturges(x: ndarray, spread: Any, span: Any) -> Any:
    return spread / (np.log2(x.size) + 1)


def _by_quartiles(x: ndarray, spread: Any, span: Any) -> Any:
    lower, upper = percentile(x, [25, 75]).numpy()
    return 2 * (upper - lower) * x.size ** (-1 / 3)


def _by_either(*given: Any) -> Any:
    return min(max(_by_quartiles(*given), _by_root(*given) / 2), _by_sturges(*given))


def _by_skew(x: ndarray, spread: Any, span: Any) -> Any:
    """Choose a width by Doane's rule."""
    count = x.size
    if count <= 2:
        return 0
    scores = (x - x.mean()) / x.std()
    skew = (scores * scores * scores).mean().item()
    error = sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
    return spread / (1 + np.log2(count) + log2(1 + abs(skew) / error))


def _by_cross_validation(x: ndarray, spread: Any, span: Any) -> Any:
    """Choose a width by Stone's rule, which tries every number of bins up to a limit."""
    count, most = x.size, max(100, int(sqrt(x.size)))
    span, risks = span or host_span((x.min(), x.max())), []
    for bins in range(1, most + 1):
        shares = histogram(x, bins, span)[0].numpy() / count
        risks.append((2 - (count + 1) * (shares @ shares)) / (spread / bins))
    best = int(np.argmin(risks)) + 1
    if best == most:
        warnings.warn(f"the best number of bins may be above {most}", RuntimeWarning, stacklevel=2)
    return spread / best


_WIDTHS: dict[str, _Rule] = {
    "auto": _by_either,
    "doane": _by_skew,
    "fd": _by_quartiles,
    "rice": lambda x, spread, _: spread / (2 * x.size ** (1 / 3)),
    "scott": lambda x, *_: (24 * sqrt(pi) / x.size) ** (1 / 3) * x.std().numpy()[()],
    "sqrt": _by_root,
    "stone": _by_cross_validation,
    "sturges": _by_sturges,
}
