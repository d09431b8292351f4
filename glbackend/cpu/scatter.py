"""Writes at given positions, on NumPy."""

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
    touched: tuple[slice | Array, ...] = (slice(None),)
    if positions.size * _SPARSE < result.shape[axis]:
        distinct, positions = np.unique(positions, return_inverse=True)
        touched = along(axis, distinct)
    totals = result[touched].astype(DOUBLED[result.dtype], order="C")
    _combine(ufunc, totals, axis, positions, values.astype(totals.dtype))
    result[touched] = totals


def _combine(ufunc: np.ufunc, result: Array, axis: int, positions: Array, values: Array) -> None:
    """Apply `ufunc.at` along `axis` through flat indices, which is ten times as quick."""
    length = result.shape[axis]
    if result.size > length:
        inner = int(np.prod(result.shape[axis + 1 :]))
        lines = np.arange(0, result.size, length * inner)[:, None, None]
        positions = lines + positions.astype(np.intp)[:, None] * inner + np.arange(inner)
    ufunc.at(result.reshape(-1), positions.reshape(-1), values.reshape(-1))
