"""Labels and nearest places on NumPy."""

from math import prod
from typing import Any

import numpy as np

from glbackend.core.dtypes import BOOL, INT32, Array
from glbackend.cpu.execute import compute
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import in_parts
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.regions import Label, Nearest

_BLOCK = 1 << 14  # of parents, whose chains are followed in the cache
_LINES_BLOCK = 1 << 17  # elements
_SHORT_ROW = 256  # below this, a call for each row costs more than its elements


@compute.register
def _label(operation: Label, kernel: Kernel, mask: Array) -> Array:
    """Join runs along the last axis. A margin after each axis keeps links from wrapping round."""
    rank, sizes = operation.rank, mask.shape[-operation.rank :]
    padded = np.zeros((mask.size // prod(sizes), *[size + 1 for size in sizes]), BOOL)
    inside: Any = (..., *map(slice, sizes))
    padded[inside] = mask.reshape(-1, *sizes)
    flat, width = padded.reshape(-1), padded.shape[-1]
    distances = {-int(np.dot(link, padded.strides[-rank:])) for link in operation.links}
    has_runs = 1 in distances
    has_columns = width >= _SHORT_ROW and (0,) * (rank - 2) + (-1, 0) in operation.links
    is_start = _firsts(flat) if has_runs else flat.copy()
    if has_columns:  # a lone element joins the run above it, so a thin line is not a run each row
        hangs = is_start[width:] & flat[:-width]
        if has_runs:
            hangs[:-1] &= ~flat[width + 1 :]
        is_start[width:] ^= hangs
    starts = np.flatnonzero(is_start)
    runs = np.arange(starts.size + 1, dtype=INT32).repeat(
        np.diff(starts, prepend=0, append=flat.size)
    )
    if has_columns:
        _copy_down(runs.reshape(-1, width), hangs.reshape(-1, width))

    parents = np.arange(starts.size + 1)  # runs count from 1
    for distance in sorted(distances - {1}):
        touches = flat[distance:] & flat[:-distance]
        if has_columns and distance == width:
            touches ^= hangs
        places = np.flatnonzero(_firsts(touches) if has_runs else touches)
        _join(parents, runs.take(places + distance), runs.take(places))
    counts = np.cumsum(parents == np.arange(parents.size), dtype=INT32)
    firsts = starts.searchsorted(np.arange(len(padded) + 1) * padded[0].size)
    numbers = counts.take(parents)
    numbers[1:] -= counts[firsts[:-1]].repeat(np.diff(firsts))

    def number(part: slice) -> None:
        np.multiply(numbers.take(runs[part], mode="wrap"), flat[part], out=runs[part])

    in_parts(number, runs.size, _BLOCK, runs.size)
    result = empty(mask.shape, INT32)
    result.reshape(-1, *sizes)[...] = runs.reshape(padded.shape)[inside]
    return result


def _copy_down(rows: Array, hangs: Array) -> None:
    """Copy the value from above to each element that `hangs` flags, which starts at row 1."""
    for at in np.flatnonzero(hangs.any(axis=1)).tolist():
        rows[at + 1] += (rows[at] - rows[at + 1]) * hangs[at]


def _firsts(flags: Array) -> Array:
    """Flag the first element of each run of true ones."""
    firsts = flags.copy()
    np.greater(flags[1:], flags[:-1], out=firsts[1:])
    return firsts


def _join(parents: Array, these: Array, those: Array) -> None:
    """Join pairs in a flat forest. Each root goes under the earliest one that it touches."""
    while True:
        these, those = parents.take(these), parents.take(those)
        apart = these != those
        if not apart.any():
            return
        these, those = these[apart], those[apart]
        later = np.maximum(these, those)
        np.minimum.at(parents, later, np.minimum(these, those))
        for start in range(later.min(), parents.size, _BLOCK):
            block = parents[start : start + _BLOCK]
            while not np.array_equal(above := parents.take(block), block):
                block[:] = above


@compute.register
def _nearest(operation: Nearest, kernel: Kernel, costs: Array, weight: Array) -> Array:
    moved = np.moveaxis(costs, operation.axis, -1)
    lines = moved.reshape(-1, moved.shape[-1])
    result = empty(lines.shape, INT32)

    def search(part: slice) -> None:
        result[part] = _nearest_in_lines(lines[part], float(weight))

    step = max(1, _LINES_BLOCK // lines.shape[1])
    in_parts(search, len(lines), step, operation.effort(kernel).numpy_nanoseconds)
    return np.moveaxis(result.reshape(moved.shape), -1, operation.axis)


def _nearest_in_lines(lines: Array, weight: float) -> Array:
    """Search for every other place between its neighbours' answers, at ever finer strides."""
    count, length = lines.shape
    costs = np.where(lines < 0, np.inf, lines.astype(float, copy=False)).reshape(-1)
    origins, top = np.arange(0, lines.size, length)[:, None], 1 << length.bit_length()
    found = np.empty((count, top + 1), np.intp)  # column i + 1 has the flat answer for place i
    found[:, :1], found[:, length + 1 :] = origins, origins + length - 1
    for stride in [top >> level for level in range(1, top.bit_length())]:
        places = origins + np.arange(stride - 1, length, 2 * stride)
        each = places.shape[1]
        first, last = found[:, : -1 : 2 * stride], found[:, 2 * stride :: 2 * stride]
        reach = np.minimum(np.sqrt(costs.take(places) / weight) * 1.001, length).astype(np.intp)
        first = np.maximum(first[:, :each], places - reach).reshape(-1)
        more = np.minimum(last[:, :each], places + reach).reshape(-1) - first
        unsure = np.flatnonzero(more > 0)
        if unsure.size:
            spans = more.take(unsure) + 1
            starts = np.cumsum(spans) - spans
            others = np.arange(starts[-1] + spans[-1]) + (first.take(unsure) - starts).repeat(spans)
            gaps = others - places.take(unsure).repeat(spans)
            totals = costs.take(others) + weight * (gaps * gaps)
            wins = totals == np.minimum.reduceat(totals, starts).repeat(spans)
            first[unsure] = np.minimum.reduceat(np.where(wins, others, lines.size), starts)
        found[:, stride : length + 1 : 2 * stride] = first.reshape(count, each)
    return found[:, 1 : length + 1] - origins
