"""Writes the code that rebuilds, at each call, the values that a trace returned or stored."""

import gc
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from enum import Enum
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from glbackend.array.aliases import Alias, unchained
from glbackend.array.base import as_numpy_scalar
from glbackend.array.borrowed import Borrowed
from glbackend.array.dynamic_views import Shifted
from glbackend.array.indexing import TracedRow, within_row
from glbackend.array.order import turned_back
from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.layout import Layout
from glbackend.graph.nodes import Node
from glbackend.graph.scalars import TracedScalar
from glbackend.tracer.holders import refill_builtin
from glbackend.tracer.inputs import TraceInput
from glbackend.tracer.kinds import (
    MISSING,
    PLAIN,
    attributes_of,
    is_library,
    is_record,
    is_users,
    is_value,
    slot_names,
    slot_value,
)
from glbackend.tracer.sharing import is_row_major
from glbackend.tracer.source import listed
from glbackend.tracer.state import State

_CONTAINERS = (OrderedDict, dict, list, deque, set)


class Results:
    """Rebuilds values as the trace had them: the same objects, and views of the same storages.

    The lines that it writes expect the graph's results in `nodes`, and the formulas' in `numbers`.
    """

    def __init__(self, state: State, has_tensors: bool = True) -> None:
        self.lines: list[str] = []
        self.viewed: set[TraceInput] = set()  # the inputs of which a value is a view
        self.uploads = True  # an array that is an argument comes out as its tensor
        self.backends: set[Backend] = set()
        self._state, self._source, self._has_tensors = state, state.source, has_tensors
        self._made: dict[int, tuple[str, Any]] = {}  # with the value, which keeps its id in use
        captured = (x.value for x in state.known.values() if isinstance(x.value, np.ndarray))
        self._owners = {id(_owner(array)) for array in captured}
        self._new: defaultdict[Storage, list[tuple[str, Tensor]]] = defaultdict(list)
        self._copies_rows = True  # until it is known which other results show their sources

    def expression(self, value: Any) -> str:
        """Write an expression for `value`, which is valid once `lines` have run."""
        kind, source, state = type(value), self._source, self._state
        if kind is TracedScalar:
            is_own = value._formulas is state.trace.formulas
            return f"numbers[{value.formula}]" if is_own else source.constant(value.pinned())
        if kind is str and state.trace.hid_values and "(shape=" in value:
            raise ValueError(state.trace.needs_value)
        if kind in PLAIN or isinstance(value, np.generic | Enum):
            return source.constant(value)
        known = state.known.get(id(value))
        if known is not None and not isinstance(value if self.uploads else known.value, Tensor):
            return known.name
        if id(value) not in self._made:
            self._made[id(value)] = source.new_name(), value
            self._make(self._made[id(value)][0], value)
        return self._made[id(value)][0]

    def new_values(self, first: int) -> list[Node]:
        """List the nodes that a call must compute, to be its `nodes[first:]`. Call this last."""
        values: list[Node] = []
        self._view_shared_rows()
        lines, constant = [], self._source.constant
        for storage, tensors in self._new.items():
            one = tensors[0][1]
            # Of a storage that only one tensor shows, and only in part, the rest is not computed.
            is_part = len(tensors) == 1 and one.size < storage.base.size and bool(one.shape)
            is_part = is_part and (one._rules.narrows or is_row_major(one))  # or its strides show
            name = self._source.new_name()
            lines.append(f"{name} = {constant(Storage)}(nodes[{first + len(values)}])")
            values.append(one._node if is_part else storage.whole(one._backend._engine))
            for variable, x in tensors:
                layout = constant(None if is_part else x._layout)
                lines.append(f"{variable} = {self._tensor_on(name, layout, x)}")
        self.lines[:0] = lines
        return values

    def _view_shared_rows(self) -> None:
        """Make each row at a traced index a view, unless nothing else can show its elements.

        A view has to read the index, as the plain function does. A copy does not wait.
        """
        state, shown = self._state, Counter(storage.root for storage in self._new)
        later, self.lines, self._copies_rows = self.lines, [], False
        for row in [x for x in self._new if type(x) is TracedRow]:
            root = row.root
            is_own = root.born_in is state.trace.identity and root not in state.inputs.by_storage
            if shown[root] > 1 or not is_own or isinstance(root, Borrowed):
                for name, x in self._new.pop(row):
                    self._tensor(name, x)
        self.lines += later

    def _in_row(self, row: TracedRow, layout: str, like: Tensor) -> str:
        source, whole = self._source, self.expression(row.source)
        index = self.expression(row.source._new(row.index))
        layout = source.call(
            within_row, f"{whole}._strided", source.constant(row.axes), index, layout
        )
        return self._tensor_on(f"{whole}._storage", layout, like)

    def _make(self, name: str, value: Any) -> None:
        if isinstance(value, Tensor):
            self._tensor(name, value)
        elif is_record(type(value)) and not isinstance(value, tuple):
            self._instance(name, value)
        elif type(value) is CellType:
            self.lines.append(f"{name} = {self._source.call(CellType)}")
            if gc.get_referents(value):  # it may be empty
                contents = self.expression(value.cell_contents)
                self.lines.append(f"{name}.cell_contents = {contents}")
        else:
            expression = self._immutable(value)
            self.lines.append(f"{name} = {expression}")

    def _immutable(self, value: Any) -> str:
        """Write an expression for a value that is made in one go, or is kept as a constant."""
        kind, source, each = type(value), self._source, self.expression
        if issubclass(kind, tuple) and is_record(kind):
            items = f"({''.join(f'{each(x)}, ' for x in value)})"
            return (
                items if kind is tuple else source.call(tuple.__new__, source.constant(kind), items)
            )
        if kind is frozenset:
            return f"frozenset({listed(map(each, value))})"
        if kind is slice:
            return source.call(slice, each(value.start), each(value.stop), each(value.step))
        if kind is MethodType:
            return source.call(MethodType, each(value.__func__), each(value.__self__))
        if kind is partial:
            return source.call(
                partial, each(value.func), f"*{each(value.args)}", f"**{each(value.keywords)}"
            )
        if kind is FunctionType and not is_library(value.__globals__.get("__name__")):
            parts = (value.__defaults__, value.__closure__, value.__kwdefaults__, vars(value))
            code, scope = source.constant(value.__code__), source.constant(value.__globals__)
            return source.call(_function, code, scope, *map(each, parts))
        if kind is np.ndarray and not value.dtype.hasobject and not self._is_shared(value):
            return f"{source.constant(value.copy('K'))}.copy('K')"
        home = sys.modules.get(getattr(value, "__module__", None) or "")
        is_importable = getattr(home, str(getattr(value, "__name__", "")), None) is value
        is_fixed = is_importable or isinstance(value, type | ModuleType | Backend | np.ufunc)
        if not (is_fixed or is_value(value)):
            self._state.once = f"it makes a {kind.__name__} that outlives the call"
        return source.constant(value)

    def _is_shared(self, array: Any) -> bool:
        """Tell whether a new array shares memory with one of the caller's, or another result."""
        owner = _owner(array)
        is_shared = id(owner) in self._owners
        self._owners.add(id(owner))
        return is_shared

    def _instance(self, name: str, value: Any) -> None:
        """Make an empty object and then fill it, since it may contain itself."""
        kind, source, each, add = type(value), self._source, self.expression, self.lines.append
        base: Any = next((x for x in _CONTAINERS if isinstance(value, x)), None)
        if kind in (list, dict):
            add(f"{name} = {kind()}")
        else:
            maker = next(x for x in kind.__mro__ if not is_users(x) and "__new__" in vars(x))
            add(f"{name} = {source.call(maker.__new__, source.constant(kind))}")
        if base is deque:
            add(source.call(deque.__init__, name, "()", each(value.maxlen)))
        if isinstance(value, defaultdict):
            add(f"{name}.default_factory = {each(value.default_factory)}")
        if base is not None:
            entries = self.entries(
                list(base.items(value) if isinstance(value, dict) else base.__iter__(value))
            )
            if kind in (list, dict):
                add(f"{name}.{'extend' if kind is list else 'update'}({entries})")
            else:
                add(source.call(refill_builtin, source.constant(base), name, entries))
        attributes = attributes_of(value)
        if attributes is value:
            add(source.call(object.__setattr__, name, "'__dict__'", name))
        elif attributes:
            entries = self.entries(list(attributes.items()))
            add(f"{source.call(attributes_of, name)}.update({entries})")
        for key in slot_names(kind):
            if (part := slot_value(value, key)) is not MISSING:
                add(source.call(object.__setattr__, name, source.constant(key), each(part)))

    def entries(self, entries: list[Any]) -> str:
        """Write an expression for a list that will only be read, and so may be a constant."""
        if set(map(type, entries)) <= PLAIN - {str}:
            return self._source.constant(entries)
        return listed([self.expression(x) for x in entries])

    def _tensor(self, name: str, x: Tensor) -> None:
        """Write the line for a tensor. One on a new storage waits for `new_values`."""
        source, state, storage = self._source, self._state, x._storage
        found, layout = state.inputs.by_storage.get(storage), source.constant(x._layout)
        if found is not None and x is found.stand_in:
            if storage in state.trace.reshaped:  # with other strides, it might have been copied
                self.viewed.add(found)
            expression = found.given or source.call(turned_back, found.name, str(found.order))
        elif id(x) in state.known and state.known[id(x)].value is x:
            expression = state.known[id(x)].name
        elif found is not None:
            self.viewed.add(found)
            if state.inputs.is_loose(found):
                offset = f"{found.name}._strided.offset"
                layout = source.call(_moved, source.constant(x._strided), offset)
            expression = self._tensor_on(f"{found.name}._storage", layout, x)
        elif isinstance(storage, Alias):
            parts = self.expression(storage.source), source.constant(storage.conversion)
            expression = source.call(
                unchained, self._tensor_on(source.call(Alias, *parts), layout, x)
            )
        elif isinstance(storage, TracedRow) and not self._copies_rows:
            expression = self._in_row(storage, source.constant(x._strided), x)
        elif isinstance(storage, Shifted) and isinstance(row := storage.source._storage, TracedRow):
            expression = self._in_row(
                row, source.call(_moved, layout, self.expression(storage.shift)), x
            )
        elif isinstance(storage, Shifted):
            whole, shift = self.expression(storage.source), self.expression(storage.shift)
            layout = source.call(_moved, layout, f"{whole}._strided.offset + {shift}")
            expression = self._tensor_on(f"{whole}._storage", layout, x)
        elif isinstance(storage, Borrowed) and storage.is_held(x._backend._engine):
            if storage.born_in is state.trace.identity:
                state.once = "it returns a view of a NumPy array; pass that as an argument"
            expression = source.constant(x)
        elif storage.born_in is not state.trace.identity:
            expression = source.constant(x)  # one that it found by itself, or a view of that
        elif self._has_tensors:
            self.backends.add(x._backend)
            self._new[storage].append((name, x))
            return
        else:
            raise ValueError("a callback cannot capture a traced tensor; pass it as an argument")
        self.lines.append(f"{name} = {expression}")

    def _tensor_on(self, storage: str, layout: str, like: Tensor) -> str:
        backend = self._state.inputs.backend_name(like._backend)
        flags = str(bool(like._writable)), str(bool(like._weak))
        kind = self._state.inputs.returned_as(like)
        tensor = self._source.call(kind, backend, storage, layout, *flags)
        is_read = like._is_scalar and kind._gives_scalars
        return self._source.call(as_numpy_scalar, tensor) if is_read else tensor


def _owner(array: Any) -> Any:
    return array if array.base is None else array.base


def _moved(layout: Layout, distance: int) -> Layout:
    return Layout(layout.shape, layout.strides, layout.offset + distance)


def _function(
    code: Any, scope: Any, defaults: Any, cells: Any, keywords: Any, attributes: Any
) -> Any:
    function = FunctionType(code, scope, None, defaults, cells)
    function.__kwdefaults__, function.__dict__ = keywords, attributes
    return function
