"""Filters on NumPy. Each block is padded with its surroundings, and a tap is a slice of that."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glbackend.core.dtypes import Array, DType
from glbackend.core.layout import along
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Block
from glbackend.cpu.execute import compute
from glbackend.cpu.pictures import as_numbers, by_blocks, inside_positions, summing_dtype, truncated
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pictures import Correlate, Filter, Rank, Reach

_TAP_NANOSECONDS = 0.3
_SORTED_ELEMENTS = 1 << 20  # in all the windows of one block


@compute.register
def _correlate(operation: Correlate, kernel: Kernel, x: Array, cval: Array, third: Array) -> Array:
    dtype = summing_dtype(operation.exact)
    cval, factors = as_numbers(cval, dtype), as_numbers(third, dtype).reshape(-1)

    def compute_block(block: Block) -> Array:
        region = _padded(operation, x, block, cval, dtype)
        if operation.kind == "mean":
            totals = fold_windows(np.add, region, operation.window[0]) * factors[0]
        else:
            totals = _weighted_sum(operation, region, factors)
        return totals if kernel.dtype.kind == "f" else truncated(totals)

    return by_blocks(kernel, compute_block, BLOCK_ELEMENTS, operation.taps * _TAP_NANOSECONDS)


@compute.register
def _rank(operation: Rank, kernel: Kernel, x: Array, cval: Array, *footprint: Array) -> Array:
    used = np.flatnonzero(footprint[0]) if footprint else np.arange(operation.taps)
    extreme = np.maximum if operation.from_greatest else np.minimum
    sorts = operation.partitions

    def compute_block(block: Block) -> Array:
        region = _padded(operation, x, block, cval, x.dtype)
        if sorts:
            return _partitioned(operation, region, used)
        if operation.rank:
            return _inserted(list(_taps(operation, region, used)), operation.rank)
        if not footprint:
            for reach in operation.window:
                region = fold_windows(extreme, region, reach)
            return region
        first, *others = _taps(operation, region, used)
        result = first.copy()
        for tap in others:
            extreme(result, tap, out=result)
        return result

    elements = _SORTED_ELEMENTS // operation.taps if sorts else BLOCK_ELEMENTS
    nanoseconds = len(used) * (operation.rank + 1) * _TAP_NANOSECONDS
    return by_blocks(kernel, compute_block, elements, nanoseconds)


def _padded(operation: Filter, x: Array, block: Block, cval: Array, dtype: DType) -> Array:
    """Copy a block in `dtype`, with all the surroundings that its windows cover."""
    cuts, edges = list(block), []
    for axis, size, before in operation.window:
        start, stop = block[axis].start - before, block[axis].stop - before + size - 1
        cuts[axis] = slice(start, stop)
        if start < 0 or stop > x.shape[axis]:
            cuts[axis] = slice(None)
            edges.append((axis, start, stop))
    region = x[tuple(cuts)]
    for axis, start, stop in edges:
        length = x.shape[axis]
        inside = region[_between(axis, max(start, 0), min(stop, length))]
        beyond = np.arange(start, 0), np.arange(length, stop)
        sides = [region.take(inside_positions(at, length, operation.mode), axis) for at in beyond]
        if operation.mode == "grid-constant":
            sides = [np.broadcast_to(cval, side.shape) for side in sides]
        region = np.concatenate([sides[0], inside, sides[1]], axis, dtype=dtype, casting="unsafe")
    return np.asarray(region, dtype)


def _between(axis: int, start: int, stop: int) -> tuple[slice, ...]:
    return along(axis, slice(start, stop))


def _taps(operation: Filter, region: Array, numbers: Iterable[Any]) -> Iterator[Array]:
    """Yield, for each of the numbered taps, a view of that tap of every window."""
    cuts = [slice(None)] * region.ndim
    for number in numbers:
        for axis, size, _ in reversed(operation.window):
            number, offset = divmod(int(number), size)
            cuts[axis] = slice(offset, region.shape[axis] - size + 1 + offset)
        yield region[tuple(cuts)]


def _weighted_sum(operation: Correlate, region: Array, weights: Array) -> Array:
    """Sum the taps times their weights, in the same order as the shader."""
    count, kind = operation.taps, operation.kind
    order: Any = [count - 1, *range(count - 1)] if kind == "line" else [count // 2]
    if kind == "window":
        order = np.flatnonzero(weights)
    if not len(order):
        return np.zeros_like(next(_taps(operation, region, [0])))
    taps = _taps(operation, region, order)
    totals = next(taps) * weights[order[0]]
    term = np.empty_like(totals)
    for tap, number in zip(taps, order[1:], strict=True):
        totals += np.multiply(tap, weights[number], out=term)
    for number in range(count // 2 if kind in ("even", "odd") else 0):
        before, after = _taps(operation, region, (number, count - 1 - number))
        (np.add if kind == "even" else np.subtract)(before, after, out=term)
        totals += np.multiply(term, weights[number], out=term)
    return totals


def fold_windows(ufunc: np.ufunc, region: Array, reach: Reach) -> Array:
    """Fold each window along one axis with `ufunc`, from runs of 1, 2, 4... taps."""
    axis, size, _ = reach
    count = region.shape[axis] - size + 1
    parts, start = [], 0
    for bit in range(size.bit_length()):
        if bit:
            half, length = 1 << (bit - 1), region.shape[axis]
            region = ufunc(
                region[_between(axis, 0, length - half)], region[_between(axis, half, length)]
            )
        if size >> bit & 1:
            parts.append(region[_between(axis, start, start + count)])
            start += 1 << bit
    result = parts.pop()
    for part in parts:
        result = ufunc(result, part)
    return result


def _inserted(taps: list[Array], rank: int) -> Array:
    """Find the tap of `rank`, by an insertion sort of only the places that can still decide it."""
    kept: list[Array] = []
    for seen, tap in enumerate(taps):
        lowest = max(rank - (len(taps) - 1 - seen), 0)
        if seen <= rank:
            kept.append(np.maximum(kept[-1], tap) if kept else tap)
        # fmin and maximum both put NaN last.
        for at in reversed(range(lowest, min(seen, rank + 1))):
            kept[at] = np.fmin(kept[at], tap)
            if at:
                np.maximum(kept[at - 1], kept[at], out=kept[at])
    return kept[rank]


def _partitioned(operation: Rank, region: Array, used: Array) -> Array:
    axes, sizes, _ = zip(*operation.window, strict=True)
    windows = sliding_window_view(region, sizes, axes)
    flat = windows.reshape(*windows.shape[: region.ndim], -1)
    chosen = flat if len(used) == operation.taps else flat.take(used, axis=-1)
    return np.partition(chosen, operation.rank, axis=-1)[..., operation.rank]
