"""Makes the stand-in that a traced step gets for each leaf of the carry, and that leaf's result."""

from typing import Any

import numpy as np

from glbackend.array.operands import as_node, is_number, is_scalar
from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import DType
from glbackend.core.layout import contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.loops.numbers import cast_number, example_of, loop_number, number_dtype
from glbackend.loops.trace import Carry, LoopTrace


class RetraceError(Exception):
    """A step turns a number of the carry into another type, so the carry must start as `first`."""

    def __init__(self, first: Any) -> None:
        self.first = first


def tensor_like(like: Tensor, backend: Backend, node: Node, is_scalar: bool) -> Tensor:
    """Make a tensor of `node` that has `like`'s class, and promotes as it does."""
    layout = None if node.shape or is_scalar else contiguous(())
    weak = like._weak and node.dtype == like.dtype
    return type(like)(backend, Storage(backend._engine.admit(node)), layout, True, weak)


def is_python_number(value: Any) -> bool:
    return is_number(value) or isinstance(value, np.float64 | np.complex128)


def as_leaf(value: Any, backend: Backend, kind: type[Tensor]) -> Any:
    """Convert a number or an array to a tensor. Return anything else as it is."""
    if isinstance(value, Tensor) or not (is_scalar(value) or isinstance(value, np.ndarray)):
        return value
    is_weak = is_python_number(value)
    dtype = number_dtype(value, not kind._rules.narrows) if is_weak else None
    x = Tensor(backend, Storage(backend._engine.admit(as_node(backend, value, dtype))))
    x = x._as(kind, weak=is_weak)
    return x._as_array() if isinstance(value, np.ndarray) else x


class TensorSlot:
    """A tensor of the carry."""

    def __init__(self, trace: LoopTrace, first: Tensor) -> None:
        self.first, self._trace, self._backend = first, trace, first._backend
        self._first_node = trace.outside(getattr, first, "_node")
        self.node = trace.argument(self._first_node)
        self.given: Any = tensor_like(first, first._backend, self.node, first._is_scalar)
        self.given._writable = first._writable
        self.storage = self.given._storage

    def carries(self, result: Any, label: str) -> list[Carry]:
        """Check what a step returned for this leaf, and list the carry that holds it."""
        first, backend = self.first, self._backend
        if (
            is_python_number(result)
            and np.result_type(first.dtype, example_of(result)) == first.dtype
        ):
            result = first._new(build.constant(result, first.dtype), first._weak)
        self.result = result = as_leaf(result, backend, type(first))
        is_alike = isinstance(result, Tensor) and result.shape == first.shape
        if not (is_alike and result.dtype == first.dtype):
            if first._weak and is_alike and result.dtype.kind == first.dtype.kind in "fc":
                # A Python float that is being differentiated has met narrower floats.
                node = self._trace.outside(build.cast, self._first_node, result.dtype)
                raise RetraceError(self._trace.outside(tensor_like, result, backend, node, True))
            raise changed_carry(label, first, result)
        return [Carry(self.node, self._first_node, result._node)]

    def final(self, nodes: list[Node], kind: type[Tensor]) -> Tensor:
        """Make the caller's result from the last values of this leaf's carries."""
        return tensor_like(self.result, self._backend, nodes[0], self.result._is_scalar)


class NumberSlot:
    """A Python number of the carry. It is carried in each dtype that the step reads it in."""

    def __init__(self, trace: LoopTrace, backend: Backend, first: Any) -> None:
        self.first, self._trace, self._backend = first, trace, backend
        self._forms: dict[DType, tuple[Node, Node, Tensor]] = {}
        self.given: Any = loop_number(trace, backend, example_of(first), self._read)
        self.result: Any = None

    def carries(self, result: Any, label: str) -> list[Carry]:
        """Check what a step returned for this leaf, and list a carry for each of its dtypes."""
        backend, first = self._backend, self.first
        if not is_python_number(result):
            self.result = result = as_leaf(result, backend, Tensor)
            if not isinstance(result, Tensor) or result.shape or _narrows(first, result.dtype):
                raise changed_carry(label, first, result)
            if self._forms.keys() - {result.dtype}:
                node = self._trace.outside(build.constant, first, result.dtype)
                raise RetraceError(self._trace.outside(tensor_like, result, backend, node, True))
            return [Carry(*self._form(result.dtype)[:2], result._node)]
        has_doubles = backend._engine.runs_doubles
        exact, becomes = number_dtype(first, has_doubles), number_dtype(result, has_doubles)
        if exact != becomes and not _narrows(first, becomes):
            raise RetraceError(first * type(example_of(result))(1))
        node = build.constant(result, exact)
        forms = [
            self._form(dtype) for dtype in (exact, *sorted(self._forms.keys() - {exact}, key=str))
        ]
        if result is self.given:
            return [Carry(own, start, own) for own, start, _ in forms]
        return [Carry(own, start, cast_number(node, own.dtype)) for own, start, _ in forms]

    def final(self, nodes: list[Node], kind: type[Tensor]) -> Tensor:
        if self.result is not None:
            return tensor_like(self.result, self._backend, nodes[0], True)
        node = build.cast(nodes[0], number_dtype(self.first, not kind._rules.narrows))
        return Tensor(self._backend, Storage(self._backend._engine.admit(node)))._as(
            kind, weak=True
        )

    def _read(self, dtype: DType) -> Node:
        return self._form(dtype)[2]._node

    def _form(self, dtype: DType) -> tuple[Node, Node, Tensor]:
        """Find or make the carry for one dtype: its node, its first value and its tensor."""
        if dtype not in self._forms:
            first = self._trace.outside(build.constant, self.first, dtype)
            node = self._trace.argument(first)
            storage = Storage(node)
            storage.born_in = self._trace.identity  # an inner trace may be the first to ask
            self._forms[dtype] = node, first, Tensor(self._backend, storage)
        return self._forms[dtype]


def changed_carry(label: str, first: Any, result: Any) -> TypeError:
    return TypeError(
        f"a loop's carry keeps its shapes and dtypes, but a step turns {label} from "
        f"{_described(first)} into {_described(result)}"
    )


def _narrows(number: Any, dtype: DType) -> bool:
    """Tell whether `dtype` is of a lower kind than the number, as an integer is to a float."""
    return bool(np.result_type(dtype, np.asarray(example_of(number)).item()) != dtype)


def _described(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype} {value.shape}"
    return f"a Python {type(example_of(value)).__name__}"
