"""Turns the tensors, arrays and numbers that a call is given into nodes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from glbackend.array import nesting, order, pieces
from glbackend.array.base import AnyTensor, BackendBase, TensorBase, check_backend
from glbackend.array.host_input import brought_dtype, host_array
from glbackend.array.storage import Storage
from glbackend.core.dtypes import (
    FLOAT32,
    INT32,
    LONG_INTEGERS,
    PYTHON_DEFAULTS,
    WEAK,
    WEAK_SCALARS,
    Array,
    DType,
    Kind,
    as_dtype,
    brings_64_bits,
    is_default,
)
from glbackend.graph import bounds, build, checks, movement, precision, tracing
from glbackend.graph.nodes import Apply, Constant, Node
from glbackend.graph.scalars import TracedScalar
from glbackend.ops.casts import ASTYPE
from glbackend.ops.record import Op

_MAX_JOINED = 64  # numbers in a list, each of which becomes a node of its own
_SCALARS = frozenset({*PYTHON_DEFAULTS, TracedScalar})


def as_node(
    backend: BackendBase, value: Any, dtype: DType | None = None, keeps_doubles: bool = False
) -> Node:
    """Convert `value` to a node, as `asarray` does.

    With `keeps_doubles`, Python floats are float64.
    """
    if isinstance(value, TensorBase) and (value._backend is backend or tracing.is_portable()):
        return value._node if dtype is None else build.cast(value._node, dtype)
    if isinstance(value, TracedScalar):
        dtype = host_array(value.example, dtype, keeps_doubles).dtype
        return value.node(dtype, partial(host_scalar, dtype))
    is_traced_list = type(value) in (list, tuple) and tracing.active.get() is not None
    if is_traced_list and (node := _joined(backend, value, dtype, keeps_doubles)) is not None:
        return node
    array = host_array(value, dtype, keeps_doubles)
    if not array.ndim:
        return Constant(array.flat[0])
    if array.dtype in LONG_INTEGERS and array.size and not brings_64_bits(brought_dtype(value)):
        return _stored_narrowly(backend, array)
    return backend._engine.store(array)


def _joined(
    backend: BackendBase, nested: Any, dtype: DType | None, keeps_doubles: bool
) -> Node | None:
    """Join a list's items into one node, if any is a traced tensor or a changing number.

    Return None if none is, or if a list of numbers is too long.
    """
    items: list[Any] = []
    structure, kinds = nesting.flatten(nested, items), set(map(type, items))
    is_short = len(items) <= _MAX_JOINED and TracedScalar in kinds and kinds <= _SCALARS
    if not (is_short or any(isinstance(x, TensorBase) and x._node.origin for x in items)):
        return None
    like = host_array(nesting.rebuild(structure, map(_example, items)), dtype, keeps_doubles)
    parts = [as_node(backend, x, like.dtype) for x in items]
    flat = [build.reshape(x, (x.size,)) for x in parts if x.size]
    if not flat:
        return build.constant(0, like.dtype, like.shape)
    return build.reshape(movement.concat(flat, 0), like.shape)


def _example(x: Any) -> Any:
    """Replace a traced item with a readable one of the same shape and dtype."""
    if isinstance(x, TensorBase):
        zeros = Storage(build.constant(0, x.dtype, x.shape))
        return type(x)(x._backend, zeros, None, True, x._weak)
    return x.example if type(x) is TracedScalar else x


def _stored_narrowly(backend: BackendBase, integers: Array) -> Node:
    """Store 64-bit integers as int32 if they fit, and note their range."""
    found = int(integers.min()), int(integers.max())
    node = backend._engine.store(integers.astype(INT32) if bounds.holds(INT32, found) else integers)
    node.bounds = found
    return build.widened(node, integers.dtype)


def as_meeting(like: type[AnyTensor], backend: BackendBase, values: Sequence[Any]) -> list[Any]:
    """Convert the arrays and lists among a call's operands to tensors. Numbers stay as they are.

    Python's floats become float64 if another operand has 64 bits of its own.
    """
    brought = [None if is_scalar(x) else brought_dtype(x) for x in values]
    keeps_doubles, admit = brings_64_bits(*brought), backend._engine.admit
    return [
        x
        if isinstance(x, TensorBase) or is_scalar(x)
        else like(backend, Storage(admit(as_node(backend, x, None, keeps_doubles))))._as(
            like, weak=not brings_64_bits(own)
        )
        for x, own in zip(values, brought, strict=True)
    ]


def kind_of(value: Any) -> Kind:
    """Find a tensor's or NumPy scalar's dtype as promotion sees it, or else the value's type."""
    if isinstance(value, TensorBase):
        return value._kind
    if type(value) is TracedScalar:
        value = value.example
    if isinstance(value, WEAK_SCALARS):
        return WEAK[value.dtype]
    return as_dtype(value.dtype) if isinstance(value, np.number | np.bool_) else type(value)


def as_operand(value: Any) -> precision.Operand:
    """Convert a tensor or NumPy scalar to a node. Numbers that adapt their dtype stay numbers."""
    if isinstance(value, TensorBase):
        return value._node
    if type(value) is TracedScalar:
        return value
    if isinstance(value, WEAK_SCALARS):
        return value.item()
    return Constant(as_dtype(value.dtype).type(value)) if isinstance(value, np.generic) else value


def is_number(value: Any) -> bool:
    """Tell whether `value` is a Python number, or stands for one in a trace."""
    if isinstance(value, TracedScalar):
        value = value.example
        return type(value) in PYTHON_DEFAULTS or isinstance(value, WEAK_SCALARS)
    return type(value) in PYTHON_DEFAULTS


def is_scalar(value: Any) -> bool:
    """Tell whether `value` is a Python number or a NumPy scalar, or stands for one in a trace."""
    return type(value) in _SCALARS or isinstance(value, np.number | np.bool_)


def as_wide_scalar(value: Any) -> Any:
    """Convert a Python number to a 64-bit NumPy scalar, as some of NumPy's functions do."""
    if not is_number(value):
        return value
    return (
        value.derived(_numpy_scalar, value)
        if isinstance(value, TracedScalar)
        else _numpy_scalar(value)
    )


def in_32_bits(x: TensorBase, taker: str) -> Node:
    """Return the node of `x` for GL, which has no 64-bit integers.

    Default integers become 32 bits, with a check that they fit. Its message names the `taker`.
    """
    if not x._weak:
        return x._node
    dtype = np.dtype(f"{x.dtype.kind}4")
    if dtype.kind == "f":  # a Python float that is being differentiated
        return build.cast(x._node, dtype)
    message = f"{taker} takes default integers as {dtype}, and one does not fit"
    return x._backend._engine.admit(checks.narrowed(x._node, dtype, message))


def record_op(
    like: type[AnyTensor],
    backend: BackendBase,
    op: Op,
    inputs: Sequence[Any],
    params: Mapping[str, Any],
) -> AnyTensor:
    """Record an elementwise op on tensors, arrays and numbers, by a plain tensor's dtype rules."""
    if not like._rules.narrows and (axes := order.meeting(inputs)) is not None:
        return order.call_in_order(
            lambda *xs: record_op(like, backend, op, xs, params), inputs, axes
        )
    if not params and (small := pieces.apply_at_once(like, backend, op, inputs)) is not None:
        return small
    engine = backend._engine
    kinds: list[Kind] = []
    operands: list[precision.Operand] = []
    for value in inputs:
        if isinstance(value, TensorBase):
            if value._backend is not backend:
                check_backend(backend, [value])
            operands.append(node := value._node)
            kinds.append(WEAK[node.dtype] if value._weak else node.dtype)
        elif type(value) in PYTHON_DEFAULTS:
            operands.append(value)
            kinds.append(type(value))
        elif is_scalar(value):
            operands.append(as_operand(value))
            kinds.append(kind_of(value))
        else:
            return record_op(like, backend, op, as_meeting(like, backend, inputs), params)
    found = build.signature(op, *kinds)
    if found.dtype == found.exact:
        node = build.elementwise(op, operands, params, found)
    elif found.dtype == INT32:  # a fixed-point op
        message = f"{op.name} takes default integers as int32, and one does not fit"
        narrow = [
            checks.narrowed(x, INT32, message) if isinstance(x, Node) else x for x in operands
        ]
        node = build.elementwise(op, narrow, params, found)
    else:
        node = precision.apply_precisely(op, operands, params, found, engine.runs_doubles)
        if type(node) is Apply and node.op is ASTYPE:
            engine.admit(node.inputs[0])  # the wider work, which may be a fallback
    if op.loops_freely and node.size and node.wide_dtype is None and may_cut_loops(backend):
        node = _with_loop_check(op, node)
    result = like(backend, Storage(engine.admit(node)), None, True, found.weak)
    return result._as(like, is_default(params["dtype"], *kinds)) if op.takes_dtype else result


def may_cut_loops(backend: BackendBase) -> bool:
    """Tell whether work recorded now may run on a driver that silently ends long loops."""
    target = backend._engine.worker.target
    return tracing.is_portable() or (target is not None and target.profile.loop_cap is not None)


def _with_loop_check(op: Op, node: Node) -> Node:
    """Compute `node` in float32, which can mark a loop that was cut short, and check it."""
    inputs = [build.cast(x, FLOAT32) for x in node.inputs[: op.arity]]
    wide = Apply(op, node.shape, FLOAT32, (*inputs, *node.inputs[op.arity :]))
    return build.cast(checks.checked_loops(wide, op.name), node.dtype)


def _numpy_scalar(number: Any) -> Any:
    return np.asarray(number)[()]


def host_scalar(dtype: DType, value: Any) -> np.generic:
    return host_array(value, dtype).flat[0]
