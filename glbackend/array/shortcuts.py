"""The commonest small work on the host, done with no node at all: see runtime/at_once.py.

Each function gives None for anything unusual, an error included, and the general path then runs.
"""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.base import AnyTensor, BackendBase, TensorBase
from glbackend.array.order import order_of
from glbackend.array.storage import Storage
from glbackend.core.dtypes import (
    DOUBLES,
    WEAK,
    WEAK_SCALARS,
    DType,
    Kind,
    are_integers,
    shared_dtype,
)
from glbackend.core.errors import quietly
from glbackend.core.layout import Layout, Shape, broadcast_shapes
from glbackend.graph import build
from glbackend.graph.nodes import Buffer, Constant, Data, Node, Reshape, stored_form
from glbackend.graph.tracing import active
from glbackend.ops.arithmetic import SQUARE
from glbackend.ops.exponential import POW
from glbackend.ops.record import Op
from glbackend.runtime import at_once
from glbackend.runtime.engine import Engine

_NUMBERS = frozenset({float, int, bool})
_HALF_MAX = 65504
# On NumPy's scalars these are ten times as quick as their ufuncs.
_OPERATORS: dict[Any, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.less: operator.lt,
    np.greater: operator.gt,
}


class Piece(Storage):
    """A storage that holds a NumPy array or scalar, and makes its node only if one is needed."""

    __slots__ = ("array",)

    def __init__(self, array: Any) -> None:
        self.array = array  # None once it has been written in part
        self.version = 0
        self.waiting = ()
        self.born_in = None

    def __getattr__(self, name: str) -> Node:
        if name != "base":
            raise AttributeError(name)
        array = self.array
        node = (
            Data(array.shape, array.dtype, Buffer(array.ravel()))
            if array.shape
            else Constant(array)
        )
        node.is_piece = True
        self.base = node
        return node

    @property
    def shape(self) -> Shape:
        return self.base.shape if self.array is None else self.array.shape

    def become(self, other: "Piece") -> None:
        """Take another's value, of the same shape and dtype."""
        self.version += 1
        self.array = other.array
        try:  # noqa: SIM105 (`suppress` would double the cost of `+=`)
            del self.base
        except AttributeError:
            pass

    def before_write(self) -> None:
        self.base, self.array = self.base, None


class _Rule(NamedTuple):
    """How an op runs on operands of some dtypes and Python types."""

    function: Callable[..., Any]
    widest: DType
    weak: bool  # the result holds default integers


def elementwise(
    like: type[AnyTensor], backend: BackendBase, op: Op, inputs: Sequence[Any]
) -> AnyTensor | None:
    """The result of a built-in op."""
    operands: list[Any] = []
    kinds: list[Any] = []
    shape, is_due = (), False
    for value in inputs:
        kind: Any = type(value)
        if kind in _NUMBERS:
            pass
        elif isinstance(value, TensorBase):
            storage, layout, is_weak = value._storage, value._layout, value._weak
            if value._backend is not backend:
                return None
            if type(storage) is Piece and layout is None and storage.array is not None:
                value, is_due = storage.array, True
            else:
                is_due = is_due or _is_due(value)
                if (value := small_value(value)) is None:
                    return None
            kind, own = WEAK[value.dtype] if is_weak else value.dtype, value.shape
            if own and own != shape:
                if shape and prod(own := broadcast_shapes(shape, own)) > at_once.MAX_ELEMENTS:
                    return None
                shape = own
        elif kind in WEAK_SCALARS:
            kind = WEAK[value.dtype]
        else:
            return None
        operands.append(value)
        kinds.append(kind)
    if not is_due:
        return None
    if op is POW and not isinstance(inputs[1], TensorBase):
        if operands[0].dtype.kind not in "fc":
            return None
        if type(operands[1]) in _NUMBERS and operands[1] == 2:
            op, operands, kinds = SQUARE, operands[:1], kinds[:1]
    rule = _rule(op, *kinds)
    if rule is None or not _may_run(backend._engine, op.name, rule.widest):
        return None
    try:
        return like(backend, Piece(quietly().run(rule.function, *operands)), None, True, rule.weak)
    except OverflowError:
        return None


def product(x1: TensorBase, x2: TensorBase) -> Piece | None:
    """The product of vectors and matrices in double precision, if it is small."""
    if not (_is_due(x1) or _is_due(x2)) or x2._backend is not x1._backend:
        return None
    left, right = host_value(x1), host_value(x2)
    if left is None or right is None or left.dtype.char not in "dD" or right.dtype != left.dtype:
        return None
    if not (0 < left.ndim <= 2 and 0 < right.ndim <= 2 and left.shape[-1] == len(right)):
        return None
    if not left.size * right.size <= at_once.MAX_ELEMENTS * len(right) ** 2:
        return None
    if not _may_run(x1._backend._engine, "matmul", left.dtype):
        return None
    return Piece(quietly().run(np.matmul, left, right))


def element(x: TensorBase, position: int) -> Piece | None:
    """The element at `position` in `x`'s storage."""
    storage = x._storage
    base = storage.base
    buffer = stored_form(base).buffer if base.widens else base.buffer
    if buffer is None or buffer.host is None or storage.waiting or base.checks or active.get():
        return None
    engine = x._backend._engine
    if not (engine.prefers_host or base.dtype in engine.host_dtypes):
        return None
    return Piece(base.dtype.type(buffer.host[position]) if base.widens else buffer.host[position])


def gathered(x: TensorBase, index: TensorBase) -> Piece | None:
    """`x[index]`, for a vector and a piece of an integer tensor."""
    if not _is_due(index) or index._backend is not x._backend:
        return None
    source, positions = host_value(x), small_value(index)
    if source is None or positions is None or source.ndim != 1 or not positions.ndim:
        return None
    if positions.dtype.kind not in "iu" or positions.dtype == np.uint64 or order_of(positions):
        return None
    try:
        return (
            Piece(source[positions]) if _may_run(x._backend._engine, "take", source.dtype) else None
        )
    except IndexError:
        return None


def wrote(x: TensorBase, layout: Layout, value: Any) -> bool:
    """Try to write a number, a `Piece` or a small tensor to the view `layout` of `x`'s storage."""
    storage, engine = x._storage, x._backend._engine
    dtype = storage.base.dtype
    if type(value) in _NUMBERS:
        if dtype.kind not in "fc" or abs(value) > _HALF_MAX:  # it might not fit
            return False
    else:
        if type(value) is Piece:
            value = value.array
        elif isinstance(value, TensorBase) and value._backend is x._backend:
            shares, value = value._storage is storage, small_value(value)
            if shares and value is not None:
                value = value.copy()  # a view would count as another reader of the old elements
        else:
            return False
        if value is None or value.dtype != dtype or value.shape not in ((), layout.shape):
            return False
    size = prod(layout.shape)
    with engine.lock:
        if not size or not storage.is_written_on_host(engine, size):
            return False
        engine.fallbacks.report_dtype("assign", dtype)
        storage.write_on_host(engine, layout, value)
    return True


def took_result(x: TensorBase, result: Piece) -> bool:
    """Try to finish an in-place operator on `x`."""
    storage, new = x._storage, result.array
    if not x._writable:
        return False
    if x._layout is not None:
        return new.shape == x._layout.shape and wrote(x, x._layout, result)
    if type(storage) is not Piece or storage.array is None:
        return False
    if new.dtype != storage.array.dtype or new.shape != storage.array.shape:
        return False
    storage.become(result)
    return True


def known_value(x: TensorBase) -> Any:
    """`x` as a NumPy array or scalar, if it is a whole piece."""
    storage = x._storage
    return (
        storage.array if type(storage) is Piece and x._layout is None and not active.get() else None
    )


def small_value(x: TensorBase) -> Any:
    """`host_value`, if it is small."""
    value = host_value(x)
    return value if value is not None and value.size <= at_once.MAX_ELEMENTS else None


def host_value(x: TensorBase) -> Any:
    """`x` as a NumPy scalar or a view of its host array, if it is computed and has elements."""
    storage, layout = x._storage, x._layout
    if type(storage) is Piece and layout is None and storage.array is not None:
        return storage.array
    base = storage.base
    if base.checks or base.origin or storage.waiting:
        return None
    if base.widens:
        if x.size > at_once.MAX_ELEMENTS:
            return None
        narrow = _host_view(stored_form(base), layout)
        return None if narrow is None else narrow.astype(base.dtype)
    return _host_view(base, layout)


def _host_view(base: Node, layout: Layout | None) -> Any:
    buffer = base.inputs[0].buffer if type(base) is Reshape else base.buffer
    if buffer is None or (flat := buffer.host) is None:
        is_number = type(base) is Constant and not base.shape and not (layout and layout.shape)
        return base.value if is_number else None  # type: ignore[attr-defined]
    if layout is None:
        return flat.reshape(base.shape)
    shape, strides, offset = layout
    if 0 in shape:
        return None
    step = flat.itemsize
    return np.ndarray(shape, flat.dtype, flat, offset * step, [stride * step for stride in strides])


def _is_due(x: TensorBase) -> bool:
    storage = x._storage
    if type(storage) is Piece or storage.base.is_piece:
        return True
    return x._layout is not None and prod(x._layout.shape) < storage.base.size


def _may_run(engine: Engine, name: str, widest: DType) -> bool:
    worker = engine.worker
    if worker.profiles or active.get():
        return False
    if widest in engine.host_dtypes:
        engine.fallbacks.report_dtype(name, widest)
    elif not engine.prefers_host:
        return False
    worker.cpu_kernels += 1
    return True


# Typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=1024, typed=True)
def _rule(op: Op, *kinds: Kind) -> _Rule | None:
    if op.snippet or op.params or op.takes_dtype or op.conditions:
        return None
    dtype, result, exact, weak = build.signature(op, *kinds)
    if exact not in op.dtypes or (
        exact.kind == "f" and build.compares(op) and are_integers(*kinds)
    ):
        return None
    widest = next((x for x in (dtype, *kinds) if isinstance(x, np.dtype) and x in DOUBLES), dtype)
    # A Python number then meets the others as it does in NumPy.
    if shared_dtype(*kinds) is exact and dtype.kind != "c" and isinstance(op.cpu, np.ufunc):
        types = [kind if isinstance(kind, type) and kind is not bool else dtype for kind in kinds]
        if op.cpu.resolve_dtypes((*types, None)) == (*[dtype] * len(kinds), result):
            return _Rule(_OPERATORS.get(op.cpu, op.cpu), widest, weak)
    return _Rule(partial(_cast_and_apply, op, exact, result), widest, weak)


def _cast_and_apply(op: Op, dtype: DType, result: DType, *operands: Any) -> Any:
    cast = [x.astype(dtype) if hasattr(x, "dtype") else dtype.type(x) for x in operands]
    value, shape = at_once.apply_op(op, result, cast), np.broadcast(*cast).shape
    return (value if value.shape == shape else np.broadcast_to(value, shape).copy())[()]
