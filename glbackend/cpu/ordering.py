"""Sorting, counting and compaction on NumPy.

NumPy's stable sort is many times slower than its other one. So a value is sorted as an integer
that has the element's index in its low bits, which leaves no ties.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from glbackend.core.dtypes import BOOL, FLOAT16, INT32, UINT64, Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Grid, split_shape
from glbackend.cpu.chain import Chain, Variables
from glbackend.cpu.execute import Runner, compute, evaluators, on_whole_operands, prepare_operation
from glbackend.cpu.folding import Folding
from glbackend.cpu.memory import copied, empty, flat_result
from glbackend.cpu.threads import in_parts, threads_for
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ordering import BinCount, Compact, OrderStatistics, Sort

_SHORT_LINE = 32  # NumPy's stable sort is as quick up to here
_SMALL = 1 << 11  # elements, too few for packed keys to pay
_FEW_OF_A_LINE = 8  # to find under 1/8 of a line, select before sorting
_SORT_NANOSECONDS = 0.4  # an element, for each doubling of its line
_SELECTION_SLOWDOWN = 4  # so that only a sort of some milliseconds is split
_COUNT_NANOSECONDS = 1.0  # an element


@compute.register
def _sort(operation: Sort, kernel: Kernel, x: Array) -> Array:
    return _sorted(operation, x)[0]


@prepare_operation.register
def _prepare_sort(operation: Sort, kernel: Kernel) -> Runner:
    (operand,), outputs = evaluators(kernel), kernel.outputs

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        results = _sorted(operation, operand(inputs, variables))
        return [flat_result(x, spec.dtype) for x, spec in zip(results, outputs, strict=True)]

    return run


@compute.register
def _order_statistics(operation: OrderStatistics, kernel: Kernel, x: Array) -> Array:
    axis, places = operation.axis, operation.places
    return _sorted(Sort(axis, x.shape[axis], False, True, False, places), x)[0].take(places, axis)


def _sorted(operation: Sort, x: Array) -> list[Array]:
    lines, count, descending = x.swapaxes(operation.axis, -1), operation.count, operation.descending
    # NumPy's AVX-512 sort of float16 can leave elements out of order.
    ranked = _keys(lines, descending=False) if x.dtype == FLOAT16 else lines
    if ranked is lines and operation.places and operation.indices:
        results = [lines.argpartition(operation.places)]
    elif ranked is lines and operation.places:
        results = [copied(lines, lines.dtype)]
        _select(results[0], operation.places)
    elif ranked is lines and not operation.indices and count == lines.shape[-1]:
        results = [_ascending(lines[..., ::-1])[..., ::-1] if descending else _ascending(lines)]
    else:
        order = _first_in_order(ranked, count, descending)
        results = [np.take_along_axis(lines, order, -1)] if operation.values else []
        results += [order] * operation.indices
    return [result.swapaxes(operation.axis, -1) for result in results]


def _select(lines: Array, places: Sequence[int]) -> None:
    """Partition at each of `places`, one at a time, since only then does NumPy vectorize it."""
    if places:
        middle = len(places) // 2
        lines.partition(at := places[middle])
        _select(lines[..., :at], places[:middle])
        _select(lines[..., at + 1 :], [place - at - 1 for place in places[middle + 1 :]])


def _ascending(lines: Array) -> Array:
    """Sort each line into a new array, with the result of a stable sort."""
    if lines.dtype.kind == "c":
        return np.sort(lines, stable=True)
    # Stability shows only in zeros and NaNs, whose bits may differ, so those are put back.
    result = copied(lines, lines.dtype)
    _sort_in_place(result)
    if lines.dtype.kind == "f":
        has_nan = np.isnan(result[..., -1]).any()
        for tied in [np.isnan] * bool(has_nan) + [partial(np.equal, 0)]:
            if (original := tied(lines)).any():
                result[tied(result)] = lines[original]
    return result


def _sort_in_place(lines: Array) -> None:
    """Sort contiguous lines, on several threads. Ties may end in any order."""
    length, is_bytes = lines.shape[-1], lines.itemsize == 1
    nanoseconds = lines.size * length.bit_length() * _SORT_NANOSECONDS
    rows, step = lines.reshape(-1, length), max(1, BLOCK_ELEMENTS // length)
    if len(rows) > 1 or is_bytes:
        in_parts(lambda part: rows[part].sort(stable=is_bytes), len(rows), step, nanoseconds)
        return
    # Selecting is a sort's first step, after which each thread has a stretch of its own.
    step = -(-length // threads_for(nanoseconds / _SELECTION_SLOWDOWN))
    _select(rows, range(step, length, step))
    in_parts(lambda part: rows[0, part].sort(), length, step, nanoseconds)


def _first_in_order(lines: Array, count: int, descending: bool) -> Array:
    """Find the indices of the first `count` elements of each line, in a stable sort."""
    length = lines.shape[-1]
    if length <= _SHORT_LINE or lines.size <= _SMALL or lines.dtype.kind == "c":
        if descending:
            return length - 1 - lines[..., ::-1].argsort(stable=True)[..., : -count - 1 : -1]
        return lines.argsort(stable=True)[..., :count]
    if count * _FEW_OF_A_LINE > length:
        return _order(_keys(lines, descending))[..., :count]
    # Only the elements up to the last one wanted, and its ties, need sorting.
    last = length - count if descending else count - 1
    bound = np.partition(lines, last)[..., last, None]
    is_candidate = ~(lines < bound if descending else lines > bound)
    found = np.count_nonzero(is_candidate, axis=-1)
    if found.min() == found.max():
        candidates = np.flatnonzero(is_candidate).reshape((*lines.shape[:-1], -1)) % length
    else:
        candidates = np.argsort(~is_candidate, stable=True)[..., : found.max()]
    order = _order(_keys(np.take_along_axis(lines, candidates, -1), descending))
    return np.take_along_axis(candidates, order[..., :count], -1)


def _keys(lines: Array, descending: bool) -> Array:
    """Convert `lines` to integers of the same width that sort in the wanted order."""
    if lines.dtype.kind == "f":
        bits = lines.view(f"i{lines.itemsize}")
        greatest = np.iinfo(bits.dtype).max
        sign = bits >> (8 * lines.itemsize - 1)
        keys = ((bits & greatest) ^ sign) - sign
        keys[np.isnan(lines)] = greatest
        lines = keys
    return ~lines if descending else lines


def _order(keys: Array) -> Array:
    """Find the stable order of integers, by sorting each with its index in the low bits."""
    length = keys.shape[-1]
    if keys.itemsize <= 2 or length <= _SHORT_LINE or keys.size <= _SMALL:
        return keys.argsort(stable=True)
    least, index_bits = keys.min(), (length - 1).bit_length()
    dropped = max((int(keys.max()) - int(least)).bit_length() + index_bits - 64, 0)
    ranks = np.subtract(keys, least, order="C").view(f"u{keys.itemsize}")
    packed = np.right_shift(ranks, dropped, dtype=UINT64)
    packed <<= index_bits
    packed |= np.arange(length, dtype=UINT64)
    _sort_in_place(packed)
    order = packed.astype(INT32)
    order &= (1 << index_bits) - 1
    if dropped:
        packed >>= index_bits
        _break_ties(order, packed, ranks, dropped)
    return order


def _break_ties(order: Array, sorted_tops: Array, ranks: Array, dropped: int) -> None:
    """Reorder the runs of equal `sorted_tops` by the `dropped` low bits of their `ranks`."""
    follows: Array = np.zeros(order.shape, BOOL)
    np.equal(sorted_tops[..., 1:], sorted_tops[..., :-1], out=follows[..., 1:])
    follows, length = follows.reshape(-1), order.shape[-1]
    tied = np.flatnonzero(follows | np.roll(follows, -1))
    indices = order.take(tied)
    keys = np.cumsum(~follows[tied], dtype=UINT64) << dropped  # which number the runs
    keys |= ranks.take(tied // length * length + indices) & ((1 << dropped) - 1)
    if (keys[1:] < keys[:-1]).any():
        order.reshape(-1)[tied] = indices[keys.argsort(stable=True)]


@compute.register
def _count(operation: BinCount, kernel: Kernel, index: Array) -> Array:
    return np.bincount(index.reshape(-1), minlength=kernel.size)


@prepare_operation.register
def _prepare_count(operation: BinCount, kernel: Kernel) -> Runner:
    """Count each block while it is in the cache, unless the bins are as large as a block."""
    (index,) = kernel.operands
    if index.size <= 2 * BLOCK_ELEMENTS or kernel.size > BLOCK_ELEMENTS // 4:
        return on_whole_operands(kernel)
    shape = split_shape(index, (index.size,))
    chain, axes = Chain(index, 0, shape, BLOCK_ELEMENTS), range(len(shape))
    folding: Folding[Array] = Folding(chain, Grid.of(shape, BLOCK_ELEMENTS, axes), axes, axes)

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result = empty((kernel.size,), kernel.dtype)
        folding.run(
            inputs,
            variables,
            chain.threads(_COUNT_NANOSECONDS),
            lambda value, _: _count(operation, kernel, value),
            np.add,
            lambda counts, _: np.copyto(result, counts),
        )
        return [result]

    return run


@compute.register
def _compact(operation: Compact, kernel: Kernel, counts: Array) -> Array:
    if counts.dtype != BOOL:
        return np.repeat(np.arange(counts.size, dtype=kernel.dtype), counts)
    if kernel.size <= BLOCK_ELEMENTS:
        return np.flatnonzero(counts)
    # NumPy's positions are int64, which are narrowed while they are in the cache.
    result, mask, end = empty(kernel.shape, kernel.dtype), counts.reshape(-1), 0
    for first in range(0, mask.size, 2 * BLOCK_ELEMENTS):
        (found,) = mask[first : first + 2 * BLOCK_ELEMENTS].nonzero()
        start, end = end, end + found.size
        result[start:end] = found
        result[start:end] += first
    return result
