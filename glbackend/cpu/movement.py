"""Joining, indexing and assignment on NumPy."""

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.cpu.execute import compute
from glbackend.cpu.expression import strided
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.movement import Assign, Concat, Scatter, Take, TakeAlong


@compute.register
def _concat(operation: Concat, kernel: Kernel, *parts: Array) -> Array:
    return np.concatenate(parts, operation.axis, out=np.empty(kernel.shape, kernel.dtype))


@compute.register
def _take(operation: Take, kernel: Kernel, source: Array, index: Array) -> Array:
    if source.flags.c_contiguous:  # or else `take` would first copy all of it
        return source.take(index, operation.axis)
    return source[_along(operation.axis, index)]


@compute.register
def _take_along(operation: TakeAlong, kernel: Kernel, source: Array, index: Array) -> Array:
    return np.take_along_axis(source, index, operation.axis)


@compute.register
def _assign(operation: Assign, kernel: Kernel, base: Array, value: Array) -> Array:
    result = base.copy().reshape(-1)
    strided(result, operation.layout)[...] = value.reshape(operation.layout.shape)
    return result


@compute.register
def _scatter(
    operation: Scatter, kernel: Kernel, base: Array, values: Array, positions: Array, *_: Array
) -> Array:
    result = base.copy()
    result[_along(operation.axis, positions)] = values
    return result


def _along(axis: int, index: Array) -> tuple[slice | Array, ...]:
    return (*[slice(None)] * axis, index)
