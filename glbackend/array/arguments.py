"""Helpers for the public functions: finding their arguments' backend, and recording an op."""

from collections.abc import Iterable
from typing import Any

from glbackend.array import operands
from glbackend.array.base import check_backend
from glbackend.array.default_backend import default_backend
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.dtypes import FLOAT16, FLOAT32, WEAK_SCALARS, brings_64_bits
from glbackend.ops.record import Op


def backend_of(values: Iterable[object]) -> Backend:
    """Find the backend that the tensors among `values` share, or with no tensors the default."""
    backend = None
    for value in values:
        if isinstance(value, Tensor) and value._backend is not backend:
            if backend is None:
                backend = value._backend
            else:
                check_backend(backend, [value])
    return backend or default_backend()


def as_backend(device: Backend | None, like: object = None) -> Backend:
    """Resolve a `device=` argument. None means the backend of `like`, or else the default."""
    if device is None:
        return backend_of([like])
    if not isinstance(device, Backend):
        raise ValueError(f"device must be a Backend, not {device!r}")
    return device


def as_tensor(value: Any) -> Tensor:
    """Convert `value` to a plain tensor. Anything but a tensor goes to the default backend."""
    return value._as(Tensor) if isinstance(value, Tensor) else default_backend().asarray(value)


def as_tensors(values: Iterable[Any]) -> list[Tensor]:
    """Convert `values` to plain tensors on one backend. Lists keep 64 bits beside 64-bit data."""
    given = list(values)
    backend = backend_of(given)
    if all(isinstance(x, Tensor) for x in given):
        return [x._as(Tensor) for x in given]
    numbers = [x.item() if isinstance(x, WEAK_SCALARS) else x for x in given]
    meeting = operands.as_meeting(Tensor, backend, numbers)
    is_long = brings_64_bits(*map(operands.kind_of, meeting))
    return [
        x._as(Tensor)
        if isinstance(x, Tensor)
        else record(backend, operands.as_node(backend, x, None, is_long), operands.is_number(x))
        for x in meeting
    ]


def widen_half(x: Tensor) -> Tensor:
    """Convert float16 to float32, so that work of several steps cannot overflow and rounds once."""
    return as_tensor(x).astype(FLOAT32) if x.dtype == FLOAT16 else x


def apply(op: Op, /, *inputs: Any, **params: Any) -> Tensor:
    """Record an elementwise op on tensors, arrays and scalars."""
    return operands.record_op(Tensor, backend_of(inputs), op, inputs, params)
