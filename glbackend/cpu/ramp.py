"""Evenly spaced floats on NumPy."""

from collections.abc import Iterator

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Grid, split_shape
from glbackend.cpu.chain import Chain, Cursor, Variables
from glbackend.cpu.execute import Runner, compute, on_whole_operands, prepare_operation
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import share
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ramp import Ramp


@compute.register
def _ramp(operation: Ramp, kernel: Kernel, index: Array) -> Array:
    values = np.asarray(index * operation.step)
    values += operation.start
    values[index == 0] = operation.start
    if operation.last is not None:
        values[index == operation.count - 1] = operation.last
    return values


@prepare_operation.register
def _prepare_ramp(operation: Ramp, kernel: Kernel) -> Runner:
    (index,) = kernel.operands
    if index.size <= BLOCK_ELEMENTS:
        return on_whole_operands(kernel)
    shape = split_shape(index, (index.size,))
    chain, axes = Chain(index, 0, shape, BLOCK_ELEMENTS), range(len(shape))
    grid = Grid.of(shape, BLOCK_ELEMENTS, axes)

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result, bound = empty(shape, kernel.dtype), chain.bind(inputs, variables)

        def work(numbers: Iterator[int]) -> None:
            cursor = Cursor(chain, inputs, bound, grid.sides, axes)
            for number in numbers:
                block = grid.block(number, axes)
                result[block] = _ramp(operation, kernel, cursor.value(block))

        share(work, grid.boxes_along(axes), chain.threads())
        return [result.ravel()]

    return run
