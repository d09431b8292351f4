"""Writes at given positions, on NumPy."""

from math import prod

import numpy as np

from glbackend.core.dtypes import BOOL, Array
from glbackend.core.layout import along
from glbackend.cpu.chain import Variables
from glbackend.cpu.execute import Runner, compute, first_inputs, prepare_operation
from glbackend.cpu.expression import evaluator
from glbackend.cpu.memory import copied
from glbackend.cpu.movement import Writable
from glbackend.cpu.reduce import DOUBLED
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.movement import Scatter
from glbackend.ops.arithmetic import ADD, MULTIPLY

_SPARSE = 16  # with more places than this for each write, only the touched ones are widened
_LONG_ROW = (
    128  # elements after the axis, from which sorting the positions beats indexing each element
)
_ROUND_ELEMENTS = 1 << 12  # fewer do not repay a round's calls


@compute.register
def _scatter(
    operation: Scatter, kernel: Kernel, base: Array, values: Array, positions: Array
) -> Array:
    result = copied(base, kernel.dtype)
    _write(operation, result, positions, values)
    return result


@prepare_operation.register
def _prepare_scatter(operation: Scatter, kernel: Kernel) -> Runner:
    writable = Writable(kernel.operands[0])
    values, positions = map(evaluator, kernel.operands[1:], first_inputs(kernel)[1:])

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result, is_read = writable.array(inputs, variables)
        where, new = positions(inputs, variables), values(inputs, variables)
        if is_read:
            where, new = where.copy(), copied(new, new.dtype)
        _write(operation, result.reshape(kernel.shape), where, new)
        return [result]

    return run


def _write(operation: Scatter, result: Array, positions: Array, values: Array) -> None:
    axis, op = operation.axis, operation.op
    if op is None:
        # NumPy has its quick loop only for its own type of index.
        index = positions if positions.dtype == BOOL else positions.astype(np.intp, copy=False)
        result[along(axis, index)] = values
        return
    ufunc = getattr(np, op.name)
    if op not in (ADD, MULTIPLY) or result.dtype not in DOUBLED:
        _combine(ufunc, result, axis, positions, values)
        return
    # NumPy combines one element at a time, so a float32 total would drift, and stop at 2^24.
    if prod(result.shape[axis + 1 :]) >= _LONG_ROW:
        _combine_slices(ufunc, result, axis, positions, values)
        return
    touched: tuple[slice | Array, ...] = (slice(None),)
    if positions.size * _SPARSE < result.shape[axis]:
        distinct, positions = np.unique(positions, return_inverse=True)
        touched = along(axis, distinct)
    totals = result[touched].astype(DOUBLED[result.dtype], order="C")
    _combine(ufunc, totals, axis, positions, values.astype(totals.dtype))
    result[touched] = totals


def _combine_slices(
    ufunc: np.ufunc, result: Array, axis: int, positions: Array, values: Array
) -> None:
    """Combine whole slices in rounds: each position's first value, then its second, and so on."""
    slices = np.moveaxis(result, axis, 0)
    values = np.moveaxis(values, axis, 0)
    order = np.argsort(positions, kind="stable")
    distinct, firsts, counts = np.unique(positions[order], return_index=True, return_counts=True)
    once = counts == 1  # one operation rounds once, so these need no doubles
    slices[distinct[once]] = ufunc(slices[distinct[once]], values[order[firsts[once]]])
    repeated = np.argsort(-counts)[: np.count_nonzero(~once)]  # so a round is a leading part
    distinct, firsts, counts = distinct[repeated], firsts[repeated], counts[repeated]
    totals = slices[distinct].astype(DOUBLED[result.dtype], order="C")
    done = 0
    while (part := totals[: np.count_nonzero(counts > done)]).size >= _ROUND_ELEMENTS:
        ufunc(part, values[order[firsts[: len(part)] + done]], out=part)
        done += 1
    for row in range(len(part)):  # a few positions that have many values
        rest = values[order[firsts[row] + done : firsts[row] + counts[row]]]
        ufunc(part[row], ufunc.reduce(rest, dtype=totals.dtype), out=part[row])
    slices[distinct] = totals


def _combine(ufunc: np.ufunc, result: Array, axis: int, positions: Array, values: Array) -> None:
    """Apply `ufunc.at` along `axis` through flat indices, which is ten times as quick."""
    length = result.shape[axis]
    if result.size > length:
        inner = prod(result.shape[axis + 1 :])
        lines = np.arange(0, result.size, length * inner)[:, None, None]
        positions = lines + positions.astype(np.intp)[:, None] * inner + np.arange(inner)
    ufunc.at(result.reshape(-1), positions.reshape(-1), values.reshape(-1))
