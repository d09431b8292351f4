"""A histogram's bins along one axis: their edges, and the bin of each element."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from glbackend.api import manipulation, searching
from glbackend.array.host_calls import on_host
from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT32, FLOAT64, INT32, Array, DType
from glbackend.core.errors import quietly
from glbackend.graph import build, tracing
from glbackend.numpy._arguments import any_is_traced, as_array, promoted
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._results import raise_if_any

_EXACT_IN_FLOAT32 = 1 << 24
_MAX_DRIFT = 0.25  # of a bin, between an edge and where even spacing would put it
_MAX_EVEN_BINS = 1 << 18  # past this, float32's rounding is a large share of a bin


class Binned(NamedTuple):
    bins: Tensor  # int32, and in range even for an element that is in no bin
    is_inside: Tensor


def edges_for(x: ndarray, bins: Any, span: Any, spaced: Callable[[Array, Any, Any], Array]) -> Any:
    """Work out the bins' edges: as a NumPy array, or as ours if they depend on traced values.

    `spaced` is NumPy's own rule for them. It is given only the least and greatest element of `x`.
    """
    if isinstance(bins, Tensor):
        if bins.ndim == 1 and tracing.is_traced(bins._node):
            return raise_if_any(bins[:-1] > bins[1:], bins, "bins must increase")
        bins = bins.numpy()
    if isinstance(bins, int | np.integer) and bins > 0:
        check_fits(x.device, int(bins), x.dtype)
    if np.ndim(bins) or (span is None and not x.size):
        return spaced(np.empty(0, x.dtype), bins, None)
    if span is None:
        ends = manipulation.stack([x.min(), x.max()])
    elif any_is_traced(list(span)):
        ends = as_array(tuple(span))
    else:
        return spaced(np.empty(0, x.dtype), bins, host_span(span))
    dtype, is_weak = x.dtype, not isinstance(span, Tensor)

    def between(values: Array) -> Array:
        if span is None:
            return spaced(values, bins, None)
        return spaced(np.empty(0, dtype), bins, values.tolist() if is_weak else values)

    if any_is_traced([ends]):
        return as_array(on_host("a histogram's range", between, ends, is_fallback=False)[0])
    return between(ends.numpy())


def host_span(span: Any) -> tuple[Any, ...]:
    """Download the two ends of a histogram's range."""
    return tuple(end.numpy()[()] if isinstance(end, Tensor) else end for end in span)


def binned(x: ndarray, edges: Any) -> Binned:
    """Find each element's bin. A bin holds its lower edge, and the last its upper one too."""
    last = len(edges) - 2
    if isinstance(edges, Tensor):
        x, table = promoted(x, edges)
        return Binned(_searched(x, table), (x >= table[0]) & (x <= table[-1]))
    dtype = _compared_in(x.dtype, edges)
    x, starts, end = x.astype(dtype), _rounded(edges, dtype, 1), _rounded(edges[-1:], dtype, -1)
    is_inside, table = (x >= starts[0].item()) & (x <= end.item()), as_array(starts)
    scale = quietly().run(_even_scale, starts)
    if scale is None:
        return Binned(_searched(x, table), is_inside)
    # Arithmetic finds the bin to within one, and its two edges settle the rest.
    guess = ((x - starts[0].item()) * scale).astype(INT32).clip(0, last)
    lower, upper = (x._new(build.gather(table._node, at._node)) for at in (guess, guess + 1))
    index = guess + (x >= upper).astype(INT32) - (x < lower).astype(INT32)
    return Binned(index.clip(0, last), is_inside)


def _searched(x: Tensor, table: Tensor) -> Tensor:
    return searching.searchsorted(table[1:-1], x, side="right")


def _compared_in(dtype: DType, edges: Array) -> DType:
    """Choose float32 if that gives the same bins, since not every driver has doubles."""
    if dtype.kind == "f":
        return FLOAT32 if dtype.itemsize <= 4 else FLOAT64
    if dtype.itemsize <= 2 or np.all(np.abs(edges.astype(FLOAT64)) < _EXACT_IN_FLOAT32):
        return FLOAT32
    return np.result_type(dtype, edges.dtype)


def _rounded(edges: Array, dtype: DType, direction: int) -> Array:
    """Round `edges` up or down to `dtype`, so that comparisons with its values do not change."""
    near = quietly().run(edges.astype, dtype)
    if dtype != FLOAT32:
        return near
    is_short = near < edges if direction > 0 else near > edges
    return np.where(is_short, np.nextafter(near, FLOAT32.type(direction * np.inf)), near)


def _even_scale(edges: Array) -> float | None:
    """Find the bins per unit, or None if the edges are too uneven to guess a bin within one."""
    count = len(edges) - 1
    if edges.dtype.kind != "f" or count > _MAX_EVEN_BINS:
        return None
    scale = count / (edges[-1] - edges[0])
    drift = np.abs((edges - edges[0]) * scale - np.arange(count + 1))
    is_normal = np.finfo(edges.dtype).smallest_normal * 2.0**30 < min(scale, 1 / scale)
    return float(scale) if is_normal and np.all(drift < _MAX_DRIFT) else None
