"""Runs a kernel on NumPy."""

from collections.abc import Callable, Sequence
from functools import partial, singledispatch
from itertools import islice
from math import prod
from typing import TypeAlias

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.cpu.expression import BLOCK_ELEMENTS, evaluate, map_blocks
from glbackend.cpu.host import run_host
from glbackend.kernels.expression import Variable
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import Elementwise, Kernel, Operation
from glbackend.kernels.reduce import Reduce

Runner: TypeAlias = Callable[[list[Array], Sequence[np.generic]], list[Array]]


def prepare(kernel: Kernel) -> Runner:
    """The function from a kernel's flat inputs and its variables to its flat outputs.

    It is kept for every later run, on any thread. It may overwrite an input that `is_unshared`.
    """
    return partial(_run, kernel)


def _run(kernel: Kernel, inputs: list[Array], variables: Sequence[np.generic]) -> list[Array]:
    bound = [
        operand._replace(
            scalars=tuple(
                variables[x.number] if isinstance(x, Variable) else x for x in operand.scalars
            )
        )
        for operand in kernel.operands
    ]
    kernel = kernel._replace(operands=tuple(bound))
    with np.errstate(all="ignore"):  # a shader cannot warn, so its twin does not
        if _has_short_lines(kernel):
            result = np.empty(kernel.shape, kernel.dtype)
            fold = partial(compute, kernel.operation, kernel)
            map_blocks(fold, kernel.operands[0], inputs, result)
        else:
            remaining = iter(inputs)
            operands = [
                evaluate(operand, list(islice(remaining, len(operand.input_sizes))))
                for operand in kernel.operands
            ]
            if isinstance(kernel.operation, Host):
                return run_host(kernel.operation, operands)
            result = compute(kernel.operation, kernel, *operands)
        return [np.ascontiguousarray(result, kernel.dtype).reshape(kernel.size)]


def _has_short_lines(kernel: Kernel) -> bool:
    """Whether it reduces a large chain whose blocks hold whole lines, and need not be stored."""
    if type(kernel.operation) is not Reduce or not kernel.operands[0].expression.ops:
        return False
    operand = kernel.operands[0]
    return prod(operand.shape[kernel.operation.axes[0] :]) <= BLOCK_ELEMENTS < operand.size


@singledispatch
def compute(operation: Operation, kernel: Kernel, *operands: Array) -> Array:
    """An operation's NumPy twin. The operands have their shapes and must not be written to."""
    raise TypeError(f"{operation.name} has no NumPy kernel")


@compute.register
def _store(operation: Elementwise, kernel: Kernel, operand: Array) -> Array:
    return operand
