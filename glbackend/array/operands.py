"""Turns the tensors, arrays and numbers that a call is given into nodes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from glbackend.array import shortcuts
from glbackend.array.base import ArrayStandIn, BackendBase, TensorBase, check_backend
from glbackend.array.host_calls import host_nodes
from glbackend.array.host_input import host_array
from glbackend.array.storage import Storage, Total
from glbackend.core.dtypes import (
    ALL,
    FLOAT32,
    INEXACT,
    INT32,
    LONG_DTYPES,
    PYTHON_DEFAULTS,
    UINT32,
    WEAK_SCALARS,
    DType,
    as_dtype,
)
from glbackend.graph import build, checks, tracing, widening
from glbackend.graph.nodes import Apply, Constant, Node
from glbackend.graph.scalars import LateNumber, TracedScalar
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import ArraySpec
from glbackend.ops.casts import ASTYPE
from glbackend.ops.record import Op


class _WeakScalar(LateNumber):
    """A traced `np.float64` or `np.int64` from one of NumPy's functions."""

    def __init__(self, value: Node) -> None:
        self._value = value

    @property
    def example(self) -> Any:
        return self._value.dtype.type(0)

    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node:
        operation = Host("a scalar", lambda x: convert(x.item()), (), (ArraySpec((), dtype),))
        return host_nodes(operation, [self._value])[0]


def as_node(
    backend: BackendBase, value: Any, dtype: DType | None = None, beside: Sequence[Any] = ()
) -> Node:
    """The node that `backend.asarray` gives for `value`.

    Python's numbers keep the precision that a result with the arrays among `beside` can hold.
    """
    if isinstance(value, ArrayStandIn):
        value = value.tensor
    if isinstance(value, TensorBase) and (value._backend is backend or tracing.is_portable()):
        return value._node if dtype is None else build.cast(value._node, dtype)
    if isinstance(value, TracedScalar):
        dtype = host_array(value.example, dtype, _widest(beside)).dtype
        return value.node(dtype, partial(_host_scalar, dtype))
    array = host_array(value, dtype, _widest(beside))
    return backend._engine.store(array) if array.ndim else Constant(array.flat[0])


def as_operand(value: Any, backend: BackendBase, beside: Sequence[Any] = ()) -> Node | build.Number:
    """A node for `value`, unless it is a number whose dtype the other operands decide."""
    if isinstance(value, TensorBase):
        return value._node
    if type(value) in PYTHON_DEFAULTS:
        return value
    if isinstance(value, ArrayStandIn) and is_wide_scalar(value):
        return _WeakScalar(value.tensor._node)
    if isinstance(value, WEAK_SCALARS):
        return value.item()
    if isinstance(value, np.number | np.bool_) and not isinstance(value, TracedScalar):
        return Constant(as_dtype(value.dtype).type(value))
    if is_number(value):
        return value
    return backend._engine.admit(as_node(backend, value, beside=beside))


def marked_operands(
    backend: BackendBase, values: Sequence[Any]
) -> list[widening.Operand | widening.Wide]:
    """`as_operand` of values that meet, with a mark on each that was a 64-bit scalar."""
    operands = [as_operand(value, backend, values) for value in values]
    return [
        widening.Wide(x) if not isinstance(x, Node) and is_wide_scalar(value) else x
        for x, value in zip(operands, values, strict=True)
    ]


def is_number(value: Any) -> bool:
    """Whether `value` is a Python number, or stands for one in a trace."""
    if isinstance(value, TracedScalar):
        value = value.example
        return type(value) in PYTHON_DEFAULTS or isinstance(value, WEAK_SCALARS)
    return type(value) in PYTHON_DEFAULTS


def is_wide_scalar(value: Any) -> bool:
    """Whether `value` is an `np.int64`, `np.float64` or `np.complex128`, or stands for one."""
    if isinstance(value, ArrayStandIn):
        return value.is_scalar and value.tensor.dtype.type in WEAK_SCALARS
    return isinstance(value.example if isinstance(value, TracedScalar) else value, WEAK_SCALARS)


def as_wide_scalar(value: Any) -> Any:
    """A Python number as NumPy's scalar of 64 bits, for the functions that take it so."""
    if not is_number(value):
        return value
    return (
        value.derived(_numpy_scalar, value)
        if isinstance(value, TracedScalar)
        else _numpy_scalar(value)
    )


def elementwise(
    backend: BackendBase, op: Op, inputs: Sequence[Any], params: Mapping[str, Any]
) -> Storage:
    """The result of an op on tensors, arrays and numbers."""
    engine = backend._engine
    if not params and (piece := shortcuts.elementwise(backend, op, inputs)) is not None:
        return piece
    check_backend(backend, inputs)
    kind: type[Storage] = Storage
    if _need_no_widening(op, inputs):
        operands = [x._node if isinstance(x, TensorBase) else x for x in inputs]
        node = build.elementwise(op, operands, params)
    else:
        has_total = any(isinstance(x, TensorBase) and type(x._storage) is Total for x in inputs)
        node = widening.elementwise(
            op, marked_operands(backend, inputs), params, engine.runs_doubles, has_total
        )
        if has_total and not node.shape and node.dtype in (INT32, UINT32):
            kind = Total
        if type(node) is Apply and node.op is ASTYPE and op is not ASTYPE:
            engine.admit(node.inputs[0])  # the wider work, which may be a fallback
    if op.loops_freely and node.size and node.wide_dtype is None and may_cut_loops(backend):
        node = _with_loop_check(op, node)
    return kind(engine.admit(node))


def may_cut_loops(backend: BackendBase) -> bool:
    """Whether work that is recorded now may run on a driver that ends long loops silently."""
    target = backend._engine.worker.target
    return tracing.is_portable() or (target is not None and target.profile.loop_cap is not None)


def _need_no_widening(op: Op, inputs: Sequence[Any]) -> bool:
    """Whether they are tensors and Python's numbers that meet as they are. It must be quick."""
    kinds: list[Any] = []
    for value in inputs:
        if isinstance(value, TensorBase) and type(value._storage) is not Total:
            kinds.append(value._storage.base.dtype)
        elif type(value) in PYTHON_DEFAULTS:
            kinds.append(type(value))
        else:
            return False
    return not widening.is_needed(op, *kinds)


def _widest(values: Sequence[Any]) -> DType | None:
    """The dtype of the array among `values` that has the most bits in a number, a float first."""
    found = [x.dtype for x in values if hasattr(x, "dtype") and not is_wide_scalar(x)]
    known = [as_dtype(dtype) for dtype in found if isinstance(dtype, np.dtype) and dtype in ALL]
    return max(known, key=lambda x: (x in LONG_DTYPES, x in INEXACT, x.itemsize), default=None)


def _with_loop_check(op: Op, node: Node) -> Node:
    """`node`, computed in float32, which has room for the mark of a loop that was cut short."""
    inputs = [build.cast(x, FLOAT32) for x in node.inputs[: op.arity]]
    wide = Apply(op, node.shape, FLOAT32, (*inputs, *node.inputs[op.arity :]))
    return build.cast(checks.checked_loops(wide, op.name), node.dtype)


def _numpy_scalar(number: Any) -> Any:
    return np.asarray(number)[()]


def _host_scalar(dtype: DType, value: Any) -> np.generic:
    return host_array(value, dtype).flat[0]
