"""The functions that turn a user's own GLSL into a function of tensors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import operands
from glbackend.array.arguments import apply, backend_of
from glbackend.array.base import check_backend
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.dtypes import FLOAT32, INT64
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import ShapeLike, as_shape
from glbackend.graph import build, checks
from glbackend.graph.nodes import Call, Node, Output
from glbackend.kernels.user_kernel import UserKernel
from glbackend.ops.record import OPS, define
from glbackend.ops.user_kernel import KernelCode, Params, check_twin, custom_op, kernel_code


def register_elementwise(
    name: str,
    snippet: str,
    *,
    arity: int = 1,
    params: Params = (),
    packed: str | None = None,
    cpu: Callable[..., Any] | None = None,
) -> Callable[..., Tensor]:
    """Turn a GLSL snippet into an elementwise function that broadcasts and fuses like the rest.

    Args:
        name: the name by which `Backend.run` finds it. Using a name again replaces that entry.
        snippet: statements that assign the float `y` from the floats `x0`, `x1`... and `params`.
        arity: the number of inputs, from 1 to 8.
        params: the names of float uniforms, or a dict from each name to `float` or `int`.
        packed: the same statements for `vec4` inputs and `y`. By default `snippet` runs per lane.
        cpu: the same function in NumPy, which takes the inputs and then the parameters. Without
            it, a call that cannot run as a shader raises FallbackError.

    Returns:
        A function that takes the inputs, and then the parameters by keyword.

    Raises:
        ValueError: a name is invalid, reserved or a built-in op's, or `arity` is out of range.
        ShaderError: the GLSL could affect other elements, as `discard` does. Errors that only
            the driver's compiler finds are raised when the function first runs.
    """
    op = custom_op(name, snippet, packed, arity, params, cpu)
    if name == "lut" or (name in OPS and OPS[name].snippet is None):
        raise ValueError(f"{name!r} is a built-in op; choose another name")
    define(op)

    def function(*inputs: Any, **values: float) -> Tensor:
        return apply(op, *inputs, **values)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = snippet
    return function


def register_kernel(
    name: str,
    body: str,
    *,
    inputs: Sequence[str] = (),
    outputs: Mapping[str, DTypeLike],
    params: Params = (),
    header: str = "",
    cpu: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Turn GLSL that reads its inputs at any coordinates into a function of tensors.

    Args:
        name: the function's name, which errors show.
        body: statements that assign the outputs at the coordinates `i0`, `i1`...
        inputs: the names of up to 8 inputs. In GLSL each is a function of its own coordinates,
            which are clamped to its edges. `image` has the sizes `image_shape0`, `image_shape1`...
        outputs: the name and dtype of 1 to 8 outputs, of at most 32 bits. `int` is stored as int32.
        params: each uniform's name and type: `float`, `int`, or a tuple of two to four of either.
        header: functions, structs and constants for the body.
        cpu: the same function in NumPy, which takes whole arrays, the parameters, and `shape` if
            it names that. Without it, a call that cannot run as a shader raises FallbackError.

    Returns:
        A function that takes the inputs, the parameters by keyword, and `shape=` for its results,
        by default the first input's. It returns a tensor, or a tuple for several outputs.

    Raises:
        ValueError: a name is invalid, reserved or repeated, or an output is never assigned.
        TypeError: an output is wider than 32 bits, or a parameter has another type.
        ShaderError: the GLSL could affect other elements, as `discard` does. Errors that only
            the driver's compiler finds are raised when the function first runs.
    """
    code = kernel_code(name, body, header, inputs, outputs, params)
    check_twin(cpu)
    declared = list(outputs.values())

    def function(*given: Any, shape: ShapeLike | None = None, **values: Any) -> Any:
        backend = backend_of(given)
        nodes = _input_nodes(code, backend, given)
        if shape is None and not nodes:
            raise TypeError(f"{name} has no inputs, so it needs shape=")
        sizes = nodes[0].shape if shape is None else as_shape(shape)
        if 0 not in sizes and any(node.size == 0 for node in nodes):
            raise ValueError(f"{name} cannot read an empty input for a result of shape {sizes}")
        operation = UserKernel(code, cpu, code.loops and operands.may_cut_loops(backend))
        call = Call(operation, sizes, code.outputs[0][1], (*nodes, *_numbers(code, values)))
        results = tuple(
            record(backend, build.widened(node, INT64) if dtype is int else node, weak=True)
            for node, dtype in zip(_results(operation, call), declared, strict=True)
        )
        return results if len(results) > 1 else results[0]

    function.__name__ = function.__qualname__ = name
    function.__doc__ = body
    return function


def _input_nodes(code: KernelCode, backend: Backend, given: Sequence[Any]) -> list[Node]:
    if len(given) != len(code.inputs):
        raise TypeError(f"{code.name} takes the inputs {code.inputs}, and was given {len(given)}")
    check_backend(backend, given)
    nodes = [operands.in_32_bits(backend.asarray(value), code.name) for value in given]
    for name, node in zip(code.inputs, nodes, strict=True):
        if node.dtype.itemsize > 4:
            raise UnsupportedError(
                f"{code.name} takes dtypes of at most 32 bits, and {name} is {node.dtype}; "
                "use astype"
            )
    return nodes


def _numbers(code: KernelCode, values: Mapping[str, Any]) -> Iterator[Node]:
    """Check the parameters' values, and yield a node for each number in them."""
    known = [param.name for param, _ in code.parameters]
    if unknown := [name for name in values if name not in known]:
        raise TypeError(f"{code.name} has no parameter {unknown[0]!r}; it has {known or 'none'}")
    for param, length in code.parameters:
        value = values.get(param.name)
        numbers = [value]
        if length and value is not None:
            numbers = list(value) if isinstance(value, tuple | list | np.ndarray) else []
            if len(numbers) != length:
                raise TypeError(f"{code.name}: {param.name} must be a tuple of {length} numbers")
        yield from (build.parameter(code.name, param, number, FLOAT32) for number in numbers)


def _results(operation: UserKernel, call: Call) -> list[Node]:
    """Make a node for each output, with a check that the driver cut no loop short."""
    dtypes = [dtype for _, dtype in operation.code.outputs]
    if len(dtypes) == 1 and not operation.checks_loops:
        return [call]
    results: list[Node] = [Output(call, at, call.shape, dtype) for at, dtype in enumerate(dtypes)]
    if operation.checks_loops and call.size:
        were_cut = Output(call, len(dtypes), call.shape, np.dtype(np.uint8))
        return checks.checked_outputs(results, were_cut, operation.name)
    return results
