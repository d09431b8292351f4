"""Calls the NumPy twin of a user's kernel, on whole arrays."""

import inspect
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOAT16, FLOAT32, Array
from glbackend.core.layout import Shape
from glbackend.cpu.call_list import call_in_turn
from glbackend.cpu.chain import Variables
from glbackend.cpu.execute import Runner, evaluators, prepare_operation
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.user_kernel import UserKernel
from glbackend.ops.user_kernel import KernelCode, missing_twin, twin_caller


@prepare_operation.register
def _prepare_user_kernel(operation: UserKernel, kernel: Kernel) -> Runner:
    code, twin = operation.code, operation.cpu
    if twin is None:
        raise missing_twin(code.name, "an OpenGL context", "register_kernel")
    operands, arity = evaluators(kernel), len(code.inputs)
    mapped = operation.mapped
    shape = kernel.shape[1:] if mapped else kernel.shape
    keywords = {"shape": shape} if _takes_shape(twin) and "shape" not in code.inputs else {}
    call = twin_caller(twin, arity, [param.name for param, _ in code.parameters], **keywords)

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        arrays = [operand(inputs, variables) for operand in operands]
        given = [_read_only(array) for array in arrays[:arity]]
        values = list(_parameter_values(code, (array[()] for array in arrays[arity:])))
        samples = [
            [x[at, ...] if mapped and mapped[number] else x for number, x in enumerate(given)]
            for at in range(kernel.shape[0] if mapped else 1)
        ]
        each = [_flat_results(code, shape, call_in_turn(call, x, values)) for x in samples]
        results = list(map(np.concatenate, zip(*each, strict=True))) if mapped else each[0]
        return results + [np.zeros(kernel.size, np.uint8)] * operation.checks_loops

    return run


def _takes_shape(function: Callable[..., Any]) -> bool:
    try:
        return "shape" in inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False


def _read_only(array: Array) -> Array:
    view = np.asarray(array, FLOAT32 if array.dtype == FLOAT16 else array.dtype).view()
    view.flags.writeable = False
    return view


def _parameter_values(code: KernelCode, numbers: Iterator[Any]) -> Iterator[Any]:
    for _, length in code.parameters:
        yield tuple(islice(numbers, length)) if length else next(numbers)


def _flat_results(code: KernelCode, shape: Shape, returned: Any) -> list[Array]:
    count = len(code.outputs)
    is_group = isinstance(returned, tuple) or (count > 1 and isinstance(returned, list))
    arrays = [np.asarray(each) for each in (returned if is_group else [returned])]
    fits = all(x.dtype.kind in "biuf" and x.shape in (shape, ()) for x in arrays)
    if len(arrays) != count or not fits:
        found = ", ".join(f"{array.dtype} of shape {array.shape}" for array in arrays)
        raise TypeError(
            f"the cpu function of {code.name} must return {count} real array(s) of shape {shape}, "
            f"not {found}"
        )
    # Copies, since the function may keep what it returned.
    return [
        np.broadcast_to(array, shape).astype(dtype, order="C").reshape(-1)
        for array, (_, dtype) in zip(arrays, code.outputs, strict=True)
    ]
