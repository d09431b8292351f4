"""Sorting, counting and compaction on NumPy.

NumPy's stable sort is many times slower than its other one. So a value is sorted as an integer
that has the element's index in its low bits, which leaves no ties.
"""

from collections.abc import Sequence

import numpy as np

from glbackend.core.dtypes import BOOL, FLOAT16, INT32, UINT32, UINT64, Array
from glbackend.cpu.chain import Variables
from glbackend.cpu.execute import Runner, compute, evaluators, prepare_operation
from glbackend.cpu.memory import flat_result
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ordering import BinCount, Compact, Sort

_SHORT_LINE = 32  # NumPy's stable sort is as quick up to here
_SMALL = 1 << 11
_FEW_OF_A_LINE = 8  # times fewer than it holds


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


def _sorted(operation: Sort, x: Array) -> list[Array]:
    lines, count, descending = x.swapaxes(operation.axis, -1), operation.count, operation.descending
    # NumPy's AVX-512 sort of float16 can leave elements out of order.
    ranked = _keys(lines, descending=False) if x.dtype == FLOAT16 else lines
    if ranked is lines and operation.places:
        results = [lines.copy()]
        _select(results[0], operation.places)
    elif ranked is lines and not operation.indices and count == lines.shape[-1]:
        results = [_ascending(lines[..., ::-1])[..., ::-1] if descending else _ascending(lines)]
    else:
        order = _first_in_order(ranked, count, descending)
        results = [np.take_along_axis(lines, order, -1)] if operation.values else []
        results += [order] * operation.indices
    return [result.swapaxes(operation.axis, -1) for result in results]


def _select(lines: Array, places: Sequence[int]) -> None:
    """Put the right values at `places`. One at a time, NumPy selects with vector instructions."""
    if places:
        middle = len(places) // 2
        lines.partition(at := places[middle])
        _select(lines[..., :at], places[:middle])
        _select(lines[..., at + 1 :], [place - at - 1 for place in places[middle + 1 :]])


def _ascending(lines: Array) -> Array:
    if lines.dtype.kind == "c":
        return np.sort(lines, stable=True)
    # Stability shows only in zeros and NaNs, whose bits may differ, so those are put back.
    result = np.sort(lines, stable=lines.dtype.itemsize == 1)
    if lines.dtype.kind == "f":
        has_nan = np.isnan(result[..., -1]).any()
        for tied in [np.isnan] * bool(has_nan) + [np.logical_not]:
            if (original := tied(lines)).any():
                result[tied(result)] = lines[original]
    return result


def _first_in_order(lines: Array, count: int, descending: bool) -> Array:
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
    """Integers of the same width that sort as `lines` should."""
    if lines.dtype.kind == "f":
        bits = lines.view(f"i{lines.itemsize}")
        greatest = np.iinfo(bits.dtype).max
        sign = bits >> (8 * lines.itemsize - 1)
        keys = ((bits & greatest) ^ sign) - sign
        keys[np.isnan(lines)] = greatest
        lines = keys
    return ~lines if descending else lines


def _order(keys: Array) -> Array:
    """A stable `argsort` of integers."""
    length = keys.shape[-1]
    if keys.itemsize <= 2 or length <= _SHORT_LINE or keys.size <= _SMALL:
        return keys.argsort(stable=True)
    indices = np.arange(length, dtype=UINT32)
    if keys.itemsize == 8:
        indices = keys.argsort()
        in_order = np.take_along_axis(keys, indices, -1)
        is_new = np.ones(keys.shape, BOOL)
        np.not_equal(in_order[..., 1:], in_order[..., :-1], out=is_new[..., 1:])
        if is_new.all():
            return indices
        keys = is_new.cumsum(-1, UINT32)
    packed = keys.astype(UINT64 if keys.dtype.kind == "u" else np.int64, order="C")
    packed <<= 32
    packed |= indices.astype(packed.dtype, copy=False)
    packed.sort()
    return packed.astype(INT32)


@compute.register
def _count(operation: BinCount, kernel: Kernel, index: Array) -> Array:
    return np.bincount(index.reshape(-1), minlength=kernel.size)


@compute.register
def _compact(operation: Compact, kernel: Kernel, counts: Array) -> Array:
    if counts.dtype == BOOL:
        return np.flatnonzero(counts)
    return np.repeat(np.arange(counts.size, dtype=kernel.dtype), counts)
