"""Runs work on a plain tensor's elements and small slices (its *pieces*) at once, with NumPy.

A loop over them gains nothing from waiting: its shapes keep changing, and each pending read would
make the next write copy the whole array. Work on whole tensors waits, however small, so that it
fuses. For anything unusual, errors included, each function returns None or False, and its caller
records a node as usual.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.base import AnyTensor, BackendBase, TensorBase
from glbackend.array.host_storage import (
    HostStorage,
    computed_view,
    host_view,
    owning,
    writable_view,
)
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
from glbackend.core.layout import Layout, broadcast_shapes
from glbackend.graph import build
from glbackend.graph.tracing import active
from glbackend.ops.arithmetic import SQUARE
from glbackend.ops.exponential import POW
from glbackend.ops.record import Op
from glbackend.runtime import at_once

_NUMBERS = frozenset({float, int, bool})
_HALF_MAX = 65504  # the largest float16: up to here, no float dtype warns of an overflow


class _HostOp(NamedTuple):
    """The NumPy function that runs an op, for one combination of dtypes and Python types."""

    function: Callable[..., Any]
    widest: DType  # the dtype that decides whether this is a fallback
    weak: bool  # the result holds default integers


def apply_at_once(
    like: type[AnyTensor], backend: BackendBase, op: Op, inputs: Sequence[Any]
) -> AnyTensor | None:
    """Run a built-in op now, if an operand is a piece and all are small and on the host."""
    engine = backend._engine
    if not engine.runs_at_once or active.get() is not None or not any(map(_is_piece, inputs)):
        return None
    operands: list[Any] = []
    kinds: list[Any] = []
    shape = ()
    for value in inputs:
        kind: Any = type(value)
        if isinstance(value, TensorBase):
            is_weak = value._weak
            if value._backend is not backend or (value := _small_view(value)) is None:
                return None
            kind, own = WEAK[value.dtype] if is_weak else value.dtype, value.shape
            if own and own != shape:
                if shape and prod(own := broadcast_shapes(shape, own)) >= at_once.MAX_ELEMENTS:
                    return None
                shape = own
        elif kind in WEAK_SCALARS:
            kind = WEAK[value.dtype]
        elif kind not in _NUMBERS:
            return None
        operands.append(value)
        kinds.append(kind)
    if op is POW and not isinstance(inputs[1], TensorBase):
        if operands[0].dtype.kind not in "fc":
            return None
        if type(operands[1]) in _NUMBERS and operands[1] == 2:
            op, operands, kinds = SQUARE, operands[:1], kinds[:1]
    if (host_op := _host_op(op, *kinds)) is None:
        return None
    if host_op.widest in engine.host_dtypes:
        engine.fallbacks.report_dtype(op.name, host_op.widest)
    try:
        result = quietly().run(host_op.function, *operands)
    except OverflowError:
        return None
    engine.worker.cpu_kernels += 1
    return _piece(like, backend, result, host_op.weak)


def element(x: AnyTensor, key: Any) -> AnyTensor | None:
    """Read the one element that a valid `key` names, if it is on the host."""
    host = computed_view(x) if active.get() is None and x._backend._engine.runs_at_once else None
    return None if host is None else _piece(type(x), x._backend, host[key], x._weak)


def wrote(x: TensorBase, key: Any, layout: Layout, value: Any) -> bool:
    """Write a number or a small tensor to `x[key]`, whose view is `layout`. Tell whether it did."""
    engine = x._backend._engine
    if not engine.runs_at_once or active.get() is not None or layout.size >= at_once.MAX_ELEMENTS:
        return False
    with engine.lock:
        if computed_view(x) is None or not 0 < layout.size < x._storage.array.size:
            return False
        dtype = x._host.dtype
        if type(value) in _NUMBERS:
            fits = dtype.kind in "fc" and abs(value) <= _HALF_MAX
        else:
            is_ours = isinstance(value, TensorBase) and value._backend is x._backend
            fits = is_ours and _small_view(value) is not None
            fits = fits and value._host.dtype == dtype and value._host.shape in ((), layout.shape)
        if dtype in engine.host_dtypes:
            engine.fallbacks.report_dtype("assign", dtype)
        if not fits or (host := writable_view(x)) is None:
            return False
        host[key] = value if type(value) in _NUMBERS else host_view(value)
    return True


def _piece(like: type[AnyTensor], backend: BackendBase, value: Any, weak: bool) -> AnyTensor:
    x = owning(like, backend, np.asarray(value, order="C"))
    x._placed, x._weak, x._storage.is_piece = None, weak, True
    return x


def _is_piece(x: Any) -> bool:
    if not isinstance(x, TensorBase):
        return False
    storage, layout = x._storage, x._layout
    if type(storage) is HostStorage and (array := storage.array) is not None:
        is_piece, size = storage.is_piece, array.size
    else:
        is_piece, size = storage.base.is_piece, storage.base.size
    return is_piece or (layout is not None and prod(layout.shape) < size)


def _small_view(x: TensorBase) -> Any:
    host = x._host
    if host is None:
        host = computed_view(x) if x.size < at_once.MAX_ELEMENTS else None
    return host if host is not None and 0 < host.size < at_once.MAX_ELEMENTS else None


# Typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=1024, typed=True)
def _host_op(op: Op, *kinds: Kind) -> _HostOp | None:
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
            return _HostOp(op.cpu, widest, weak)
    return _HostOp(partial(_cast_and_apply, op, exact, result), widest, weak)


def _cast_and_apply(op: Op, dtype: DType, result: DType, *operands: Any) -> Any:
    cast = [x.astype(dtype) if hasattr(x, "dtype") else dtype.type(x) for x in operands]
    value, shape = at_once.apply_op(op, result, cast), np.broadcast(*cast).shape
    return np.array(np.broadcast_to(value, shape), order="C")
