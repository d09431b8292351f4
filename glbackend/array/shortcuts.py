"""The commonest small work on the host, with no node for its operands: see runtime/at_once.py.

Each function gives None for anything unusual, an error included, and the general path then runs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glbackend.array.base import BackendBase, TensorBase
from glbackend.core.dtypes import HOST_DTYPES, WEAK_SCALARS, DType
from glbackend.core.errors import quietly
from glbackend.core.layout import Layout, broadcast_shapes
from glbackend.cpu.expression import strided
from glbackend.graph import build
from glbackend.graph.nodes import Buffer, Constant, Data, Node, Reshape
from glbackend.graph.tracing import active
from glbackend.ops.arithmetic import SQUARE
from glbackend.ops.exponential import POW
from glbackend.ops.record import Op
from glbackend.runtime import at_once
from glbackend.runtime.engine import Engine

_NUMBERS = (float, int, bool)


def elementwise(backend: BackendBase, op: Op, inputs: Sequence[Any]) -> Node | None:
    """The computed node of a built-in op."""
    operands: list[Any] = []
    kinds: list[Any] = []
    is_due = False
    for value in inputs:
        kind = type(value)
        if kind in _NUMBERS:
            kinds.append(kind)
        elif isinstance(value, TensorBase) and value._backend is backend:
            is_due = is_due or _is_due(value)
            kinds.append(value._storage.base.dtype)
            if (value := small_value(value)) is None:
                return None
        elif isinstance(value, WEAK_SCALARS):
            value = value.item()
            kinds.append(type(value))
        else:
            return None
        operands.append(value)
    if not is_due or op.snippet or op.params or op.takes_dtype or op.conditions:
        return None
    dtype, result = build.signature(op, *kinds)
    if op is POW and isinstance(kinds[1], type):
        if operands[1] == 2:
            op, operands, kinds = SQUARE, operands[:1], kinds[:1]
        elif dtype.kind != "f":
            return None
    engine = backend._engine
    if not _may_run(engine, op.name, dtype):
        return None
    try:
        value = quietly().run(_apply, op, dtype, result, operands, kinds)
    except (OverflowError, ValueError):
        return None
    return None if value is None else _computed(engine, value)


def product(x1: TensorBase, x2: TensorBase) -> Node | None:
    """The computed node of a product of vectors and matrices in double precision."""
    dtype = x1._storage.base.dtype
    if dtype.char not in "dD" or x2._storage.base.dtype is not dtype:
        return None
    if not (_is_due(x1) or _is_due(x2)):
        return None
    left, right, engine = small_value(x1), small_value(x2), x1._backend._engine
    if left is None or right is None or not (0 < left.ndim <= 2 and 0 < right.ndim <= 2):
        return None
    if left.shape[-1] != right.shape[0] or x2._backend is not x1._backend:
        return None
    if left.size * right.size > at_once.MAX_ELEMENTS * len(right) ** 2:  # the result is large
        return None
    if not _may_run(engine, "matmul", dtype):
        return None
    return _computed(engine, quietly().run(np.matmul, left, right))


def element(x: TensorBase, position: int) -> Node | None:
    """A constant with the element at `position` in `x`'s storage."""
    storage = x._storage
    base = storage.base
    if base.buffer is None or base.buffer.host is None or storage.waiting or base.checks:
        return None
    if active.get() or not (x._backend._engine.prefers_host or base.dtype in HOST_DTYPES):
        return None
    node = Constant(base.buffer.host[position])
    node.is_piece = True
    return node


def wrote(x: TensorBase, layout: Layout, value: Any) -> bool:
    """Try to write a number or a small tensor to the view `layout` of `x`'s storage."""
    storage, engine = x._storage, x._backend._engine
    dtype, size = storage.base.dtype, layout.size
    if isinstance(value, TensorBase):
        if value._storage.base.dtype is not dtype or value._backend is not x._backend:
            return False
        shares = value._storage is storage
        if (value := small_value(value)) is None or value.shape not in ((), layout.shape):
            return False
        if shares:
            value = value.copy()  # a view would count as another reader of the old elements
    elif type(value) in _NUMBERS and dtype.kind in "fc" and abs(value) < 6e4:  # it cannot overflow
        value = dtype.type(value)
    else:
        return False
    with engine.lock:
        if not size or not storage.is_written_on_host(engine, size):
            return False
        engine.fallbacks.report_dtype("assign", dtype)
        storage.write_on_host(engine, layout, value)
    return True


def known_value(x: TensorBase) -> Any:
    """`x` as a NumPy scalar, if it was read or computed as one."""
    base = x._storage.base
    is_known = type(base) is Constant and base.is_piece and x._layout is None
    return small_value(x) if is_known and not active.get() else None


def small_value(x: TensorBase) -> Any:
    """`x` as a NumPy scalar or a view of its host array, if it is small and computed."""
    storage, layout = x._storage, x._layout
    base = storage.base
    if base.checks or base.origin or storage.waiting:
        return None
    if type(base) is Constant and not base.shape and layout is None:
        return base.value
    buffer = base.inputs[0].buffer if type(base) is Reshape else base.buffer
    if buffer is None or buffer.host is None:
        return None
    if layout is None:
        return buffer.host.reshape(base.shape) if base.size <= at_once.MAX_ELEMENTS else None
    return strided(buffer.host, layout) if 0 < layout.size <= at_once.MAX_ELEMENTS else None


def _is_due(x: TensorBase) -> bool:
    base = x._storage.base
    if base.is_piece:
        return True
    return x._layout is not None and x._layout.size < base.size


def _may_run(engine: Engine, name: str, dtype: DType) -> bool:
    if engine.worker.profiles or active.get():
        return False
    if dtype in HOST_DTYPES:
        engine.fallbacks.report_dtype(name, dtype)
        return True
    return engine.prefers_host


def _apply(op: Op, dtype: DType, result: DType, operands: list[Any], kinds: list[Any]) -> Any:
    shape = ()
    for at, kind in enumerate(kinds):
        if isinstance(kind, type):
            operands[at] = dtype.type(operands[at])
            continue
        if kind is not dtype:
            if kind in HOST_DTYPES and dtype not in HOST_DTYPES:
                return None  # a fallback, which the general path reports
            operands[at] = operands[at].astype(dtype)
        own = operands[at].shape
        if own and own != shape:
            if shape and np.prod(broadcast_shapes(shape, own)) > at_once.MAX_ELEMENTS:
                return None
            shape = broadcast_shapes(shape, own) if shape else own
    value = at_once.apply_op(op, result, operands)
    if not shape:
        return value[()]
    if type(op.cpu) is np.ufunc:
        return value
    return np.array(np.broadcast_to(value, shape))  # other functions may return their operand


def _computed(engine: Engine, value: Any) -> Node:
    engine.worker.cpu_kernels += 1
    node: Node = (
        Data(value.shape, value.dtype, Buffer(value.ravel())) if value.shape else Constant(value)
    )
    node.is_piece = True
    return node
