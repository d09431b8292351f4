"""Estimates or measures what NumPy kernels cost on one core. Times are nanoseconds.

An op's speed differs several times over between processors and builds of NumPy, so each is timed.
"""

from collections.abc import Callable
from functools import cache
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np

from glbackend import cpu
from glbackend.core.dtypes import FLOAT32, Array, DType
from glbackend.kernels.expression import LOAD, OWN_INDEX, SCALAR, Expression, Instruction, Operand
from glbackend.kernels.kernel import Elementwise, Kernel
from glbackend.ops.record import Op

_PASS = 0.12  # an element, for a ufunc as simple as `add`
_INSTRUCTION = 0.012  # of an op's `cost`
_COMPOSED_SLOWDOWN = 7  # of an op that is several ufuncs
_MULTIPLY_ADD = 0.025  # in a float32 matrix product

_SAMPLE_ELEMENTS = 1 << 15  # few enough to stay in the cache
_MATRICES = 8
_MATRIX_SIDE = 64  # too small for BLAS's threads, whose time depends on what else is running
_SAMPLES = 9  # the first few are slow, while caches fill


class OpUse(NamedTuple):
    """An op with the dtypes and kinds of its arguments, which decide its time for an element."""

    op: Op
    dtype: DType
    arguments: tuple[tuple[DType, bool], ...]  # each one's dtype, and whether it is a scalar


class HostRates(NamedTuple):
    """The functions that give NumPy's time for an op and for a multiply-add."""

    op: Callable[[OpUse], float]  # an element, in the cache
    multiply_add: Callable[[], float]


def _assumed_op(use: OpUse) -> float:
    slowdown = 1 if isinstance(use.op.cpu, np.ufunc) else _COMPOSED_SLOWDOWN
    return _PASS + use.op.cost * slowdown * _INSTRUCTION


@cache
def _timed_op(use: OpUse) -> float:
    full, bare = (_time_on_samples(use, size) for size in (_SAMPLE_ELEMENTS, 2))
    return max(full - bare, full / 4) / _SAMPLE_ELEMENTS


def _measured_op(use: OpUse) -> float:
    # A user's function is never called on made-up data.
    is_timed = use.op.snippet is None and not all(is_scalar for _, is_scalar in use.arguments)
    return _timed_op(use) if is_timed else _assumed_op(use)


@cache
def _measured_multiply_add() -> float:
    matrices = np.ones((_MATRICES, _MATRIX_SIDE, _MATRIX_SIDE), FLOAT32)
    return _least_time(lambda: matrices @ matrices) / (matrices.size * _MATRIX_SIDE)


ASSUMED = HostRates(_assumed_op, lambda: _MULTIPLY_ADD)
MEASURED = HostRates(_measured_op, _measured_multiply_add)


def _time_on_samples(use: OpUse, size: int) -> float:
    arrays: list[Array] = []
    scalars: list[np.generic] = []
    instructions = []
    for at, (dtype, is_scalar) in enumerate(use.arguments):
        if is_scalar:
            instructions.append(Instruction(SCALAR, dtype, (len(scalars),)))
            scalars.append(dtype.type(1.25))
        else:
            instructions.append(Instruction(LOAD, dtype, (len(arrays), OWN_INDEX)))
            arrays.append(_sample(dtype, at)[:size])
    if use.op.of_texel is not None:  # it takes each element's index
        arrays[0] = np.arange(size, dtype=arrays[0].dtype)
    instructions.append(Instruction(use.op, use.dtype, tuple(range(len(instructions)))))
    expression = Expression(tuple(x.dtype for x in arrays), (), tuple(instructions))
    operand = Operand(expression, (size,), (size,) * len(arrays), (), tuple(scalars))
    run = cpu.prepare(Kernel(Elementwise(), (operand,), (size,), use.dtype))
    return _least_time(lambda: run(arrays.copy(), ()))


@cache
def _sample(dtype: DType, seed: int) -> Array:
    """Make ordinary values to time an op on, in an order that no branch predictor can follow."""
    fractions = np.random.default_rng(seed).uniform(0.1, 0.9, _SAMPLE_ELEMENTS)
    if dtype.kind == "b":
        return fractions < 0.5
    return (fractions * (10 if dtype.kind in "iu" else 1)).astype(dtype)


def _least_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(_SAMPLES):
        start = perf_counter_ns()
        work()
        times.append(perf_counter_ns() - start)
    return max(min(times), 1)
