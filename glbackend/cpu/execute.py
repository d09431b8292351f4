"""Runs a kernel on NumPy."""

from collections.abc import Sequence
from functools import singledispatch
from itertools import islice

import numpy as np

from glbackend.cpu.expression import evaluate
from glbackend.dtypes import Array
from glbackend.kernels.kernel import Elementwise, Kernel, Operation


def run(kernel: Kernel, inputs: Sequence[Array]) -> Array:
    """The kernel's result, flat, from its flat inputs."""
    remaining = iter(inputs)
    with np.errstate(all="ignore"):  # a shader cannot warn, so its twin does not
        operands = [
            evaluate(operand, list(islice(remaining, len(operand.input_sizes))))
            for operand in kernel.operands
        ]
        result = compute(kernel.operation, kernel, *operands)
        return np.ascontiguousarray(result, kernel.dtype).reshape(kernel.size)


@singledispatch
def compute(operation: Operation, kernel: Kernel, *operands: Array) -> Array:
    """An operation's NumPy twin. The operands have their shapes and must not be written to."""
    raise TypeError(f"{operation.name} has no NumPy kernel")


@compute.register
def _store(operation: Elementwise, kernel: Kernel, operand: Array) -> Array:
    return operand
