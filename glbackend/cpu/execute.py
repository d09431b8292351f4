"""Turns a kernel into a function that runs it on NumPy."""

from collections.abc import Callable
from contextvars import Context, copy_context
from functools import singledispatch
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.errors import quietly
from glbackend.core.layout import merged
from glbackend.cpu.chain import Variables
from glbackend.cpu.expression import Evaluator, Writer, evaluator
from glbackend.cpu.host import run_host
from glbackend.cpu.memory import empty, flat_result, is_unshared
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import Elementwise, Kernel, Operation

Runner: TypeAlias = Callable[[list[Array], Variables], list[Array]]

_IN_PLACE_ELEMENTS = 1 << 12  # for fewer, a new array is quicker than asking


def prepare(kernel: Kernel) -> Runner:
    """Make the function from a kernel's flat inputs and its variables to its flat outputs.

    It is kept for every later run, on any thread. It may overwrite an input that `is_unshared`.
    """
    run = prepare_operation(kernel.operation, kernel)
    has_user_code = any(op.snippet for x in kernel.operands for op in x.expression.ops)
    context = _callers_context if has_user_code or kernel.operation.calls_user_code else quietly
    return lambda inputs, variables: context().run(run, inputs, variables)


def _callers_context() -> Context:
    """Silence NumPy's errors, but keep the caller's context variables for a user's code."""
    context = copy_context()
    context.run(np.seterr, all="ignore")
    return context


@singledispatch
def compute(operation: Operation, kernel: Kernel, *operands: Array) -> Array:
    """Run an operation's NumPy twin. The operands have their shapes, and must not be written to."""
    raise TypeError(f"{operation.name} has no NumPy kernel")


@singledispatch
def prepare_operation(operation: Operation, kernel: Kernel) -> Runner:
    """Make a kernel's runner. By default it computes each operand whole, and calls `compute`.

    An operation registers its own to work in blocks or in place.
    """
    return on_whole_operands(kernel)


def on_whole_operands(kernel: Kernel) -> Runner:
    """Make the runner that computes each operand whole, and calls `compute`."""
    operation, dtype, operands = kernel.operation, kernel.dtype, evaluators(kernel)
    twin = compute.dispatch(type(operation))

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result = twin(operation, kernel, *[operand(inputs, variables) for operand in operands])
        return [flat_result(np.asarray(result), dtype)]

    return run


def first_inputs(kernel: Kernel) -> list[int]:
    """Find where each operand's inputs start among the kernel's."""
    return [0, *accumulate(len(operand.input_sizes) for operand in kernel.operands[:-1])]


def evaluators(kernel: Kernel) -> list[Evaluator]:
    return list(map(evaluator, kernel.operands, first_inputs(kernel)))


@compute.register
def _store(operation: Elementwise, kernel: Kernel, operand: Array) -> Array:
    return operand


@prepare_operation.register
def _prepare_store(operation: Elementwise, kernel: Kernel) -> Runner:
    (operand,) = kernel.operands
    view = operand.as_view()
    if view is not None and merged(view).strides in ((1,), ()):
        return on_whole_operands(kernel)  # a run of the input, which may be shared as it is
    writer, shape, dtype = Writer(operand, 0), (kernel.size,), kernel.dtype
    overwritable = writer.chain.call_list.overwritable if kernel.size >= _IN_PLACE_ELEMENTS else ()

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        for at in overwritable:
            if is_unshared(inputs, at):
                result = inputs[at]
                break
        else:
            result = empty(shape, dtype)
        writer.write(inputs, variables, result)
        return [result]

    return run


@prepare_operation.register
def _prepare_host(operation: Host, kernel: Kernel) -> Runner:
    operands = evaluators(kernel)

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        results = run_host(operation, [operand(inputs, variables) for operand in operands])
        return [flat_result(result, result.dtype) for result in results]

    return run
