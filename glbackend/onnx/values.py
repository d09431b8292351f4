"""What flows along a model's edges: a tensor, or a small array that is known while tracing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from onnx import TensorProto, helper

import glbackend as gl
from glbackend import Tensor
from glbackend.array.tensor import scopes
from glbackend.core.dtypes import REALS, Array, DType
from glbackend.graph import tracing
from glbackend.graph.nodes import FROM_ARGUMENT

Value: TypeAlias = Tensor | Array
Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]

MAX_HOST_ELEMENTS = 256  # constants up to this size stay on the host, and so does work on them

DTYPES: dict[int, DType] = {
    helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in (*REALS, np.dtype(bool))
}

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class TensorSequence:
    """A sequence. It passes between steps as a value does, but only some ops take one."""

    dtype: DType
    values: tuple[Value, ...]

    def __post_init__(self) -> None:
        if others := [x.dtype for x in self.values if x.dtype != self.dtype]:
            raise TypeError(f"a sequence of {self.dtype} cannot hold {others[0]}")


class NeedsWaitError(ValueError):
    """A node cannot be traced, because it needs values that only a run has."""


def dtype_name(code: int) -> str:
    """Name one of ONNX's element types, supported or not."""
    if code in DTYPES:
        return DTYPES[code].name
    is_named = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if is_named else f"number {code}"


def is_tracing() -> bool:
    return tracing.active.get() is not None


def needs_run(value: Value | None) -> bool:
    """Tell whether a value depends on a trace's arguments, so that it cannot be read yet."""
    return isinstance(value, Tensor) and bool(value._node.origin & FROM_ARGUMENT)


def refuse_traced(*values: Value | None) -> None:
    """Stop the trace here if it does not have the elements of all the `values`."""
    if any(map(needs_run, values)):
        raise NeedsWaitError(
            "it needs a value that depends on the model's inputs, so it cannot be part of a "
            "jitted or exported function. Call the model outside one"
        )


def as_array(value: Value) -> Array:
    refuse_traced(value)
    return np.asarray(value.numpy() if isinstance(value, Tensor) else value)


def as_tensor(value: Value) -> Tensor:
    """Put an array on the default backend. One repeated number becomes a fill, with no upload."""
    if isinstance(value, Tensor):
        return value
    if value.size and value.tobytes() == value.flat[0].tobytes() * value.size:
        return gl.full(value.shape, value.item(0), dtype=value.dtype)
    return gl.asarray(value, value.dtype)


def cast(x: Tensor, dtype: DType) -> Tensor:
    return gl.astype(x, dtype, copy=False)


def run_on_numpy(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call `function` outside any trace, with NumPy's kernels as the default backend."""
    return tracing.untraced(scopes.run_inside, _host(), function, *arguments)


@cache
def _host() -> gl.Backend:
    return gl.Backend("cpu")
