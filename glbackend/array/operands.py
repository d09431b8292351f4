"""Turns the tensors, arrays and numbers that a call is given into nodes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from glbackend.array import shortcuts
from glbackend.array.base import ArrayStandIn, BackendBase, TensorBase, check_backend
from glbackend.array.host_calls import host_nodes
from glbackend.array.host_input import host_array
from glbackend.array.storage import Storage
from glbackend.core.dtypes import FLOAT32, PYTHON_DEFAULTS, WEAK_SCALARS, DType, as_dtype
from glbackend.graph import build, checks, tracing
from glbackend.graph.nodes import Apply, Constant, Node
from glbackend.graph.scalars import LateNumber, TracedScalar
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import ArraySpec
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


def as_node(backend: BackendBase, value: Any, dtype: DType | None = None) -> Node:
    """The node that `backend.asarray` gives for `value`."""
    if isinstance(value, ArrayStandIn):
        value = value.tensor
    if isinstance(value, TensorBase) and (value._backend is backend or tracing.is_portable()):
        return value._node if dtype is None else build.cast(value._node, dtype)
    if isinstance(value, TracedScalar):
        dtype = host_array(value.example, dtype).dtype
        return value.node(dtype, partial(_host_scalar, dtype))
    array = host_array(value, dtype)
    return backend._engine.store(array) if array.ndim else Constant(array.flat[0])


def as_operand(value: Any, backend: BackendBase) -> Node | build.Number:
    """A node for `value`, unless it is a number whose dtype the other operands decide."""
    if isinstance(value, TensorBase):
        return value._node
    if type(value) in PYTHON_DEFAULTS:
        return value
    if (
        isinstance(value, ArrayStandIn)
        and value.is_scalar
        and value.tensor.dtype.type in WEAK_SCALARS
    ):
        return _WeakScalar(value.tensor._node)
    if isinstance(value, WEAK_SCALARS):
        return value.item()
    if isinstance(value, np.number | np.bool_):
        return Constant(as_dtype(value.dtype).type(value))
    if is_number(value):
        return value
    return backend._engine.admit(as_node(backend, value))


def is_number(value: Any) -> bool:
    """Whether `value` is a Python number, or stands for one in a trace."""
    if isinstance(value, TracedScalar):
        value = value.example
        return type(value) in PYTHON_DEFAULTS or isinstance(value, WEAK_SCALARS)
    return type(value) in PYTHON_DEFAULTS


def elementwise(
    backend: BackendBase, op: Op, inputs: Sequence[Any], params: Mapping[str, Any]
) -> Storage:
    """The result of an op on tensors, arrays and numbers."""
    engine = backend._engine
    if not params and (piece := shortcuts.elementwise(backend, op, inputs)) is not None:
        return piece
    check_backend(backend, inputs)
    node = build.elementwise(op, [as_operand(value, backend) for value in inputs], params)
    if op.snippet is not None and op.snippet.loops and node.size and node.wide_dtype is None:
        target = engine.evaluator.target
        if tracing.is_portable() or (target is not None and target.profile.loop_cap is not None):
            node = _with_loop_check(op, node)
    return Storage(engine.admit(node))


def _with_loop_check(op: Op, node: Node) -> Node:
    """`node`, computed in float32, which has room for the mark of a loop that was cut short."""
    wide = Apply(op, node.shape, FLOAT32, tuple(build.cast(x, FLOAT32) for x in node.inputs))
    return build.cast(checks.checked_loops(wide, op.name), node.dtype)


def _host_scalar(dtype: DType, value: Any) -> np.generic:
    return host_array(value, dtype).flat[0]
