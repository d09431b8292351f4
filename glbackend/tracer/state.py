"""Follows the Python state that a traced function can reach, and writes the guard for it.

It starts from the arguments and the function. Just before a piece of the user's code first runs,
it follows the names in that code: globals, closure cells, attributes and items. Tensors become
inputs, a number that changes gets a stand-in, and anything else must be the same at a later call.
Afterwards it finds what the function has changed, and puts everything back.
"""

import gc
import sys
import weakref
from collections import ChainMap, UserDict, UserList, defaultdict, deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import is_dataclass
from enum import Enum
from functools import cached_property, lru_cache, partial, partialmethod
from operator import attrgetter, is_, methodcaller
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.shadows import TensorTrace
from glbackend.array.tensor import Tensor
from glbackend.graph.formulas import is_same_value
from glbackend.graph.scalars import TracedScalar
from glbackend.tracer import snapshots
from glbackend.tracer.history import History
from glbackend.tracer.holders import (
    LOG_METHODS,
    MISSING,
    Cell,
    ClassNamespace,
    Elements,
    Holder,
    Items,
    Namespace,
    Place,
    Role,
    Slots,
    refill,
    slot_names,
)
from glbackend.tracer.inputs import Inputs, is_foreign_array
from glbackend.tracer.names import ANY, Names, Step, names_in
from glbackend.tracer.snapshots import Snapshot
from glbackend.tracer.source import Miss, Source
from glbackend.tracer.watching import HELPERS, is_library

DRAWS = (
    "a jitted function cannot draw from Python's or NumPy's random generators, since every call "
    "would get the same numbers. Use gl.random, or draw outside and pass the numbers in"
)

PLAIN = {type(None), type(...), bool, int, float, complex, str, bytes, range}
# The attributes that make up each of these, and never change.
PARTS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    partialmethod: ("func", "args", "keywords"),
    cached_property: ("func",),
}
# The classes of Python's library whose instances are no more than their attributes and items.
_RECORDS = (object, SimpleNamespace, UserDict, UserList, ChainMap, tuple, list, dict, set, deque)
_RECORD_MODULES = ("abc", "argparse", "collections", "collections.abc", "typing")
_CACHE = type(lru_cache(len))
_MANY = 32  # plain items, which are then compared all at once, and get no stand-ins


class Write(NamedTuple):
    """A place's new value, or with `MISSING` for the key, all of a container's new entries."""

    holder: Holder
    key: Any
    value: Any


class _Known(NamedTuple):
    name: str  # of its variable in the guard
    value: Any
    shown: Any  # what the function gets: the value, or its stand-in
    label: str
    routes: set[Step]


class State:
    def __init__(self, trace: TensorTrace, source: Source, history: History, inputs: Inputs):
        self.trace, self.source, self.history, self.inputs = trace, source, history, inputs
        self.names = Names()
        self.known: dict[int, _Known] = {}  # by the id of the value, and of its stand-in
        self.repeated: set[int] = set()  # the ids of those that are in several places
        self.numbers: list[str] = []  # the variables of those that have stand-ins
        self.optional: dict[str, type] = {}  # the places that could do without their stand-ins
        self.arrays: dict[int, Snapshot] = {}  # of the known ones whose elements may be read
        self.writes: list[Write] = []
        self.written_arrays: list[tuple[_Known, Any]] = []
        self.once: str | None = None  # why the trace holds for this call alone
        self.is_disturbed = False  # something else changed the state meanwhile
        self._holders: dict[int, Holder] = {}
        self._unread_arrays: list[_Known] = []
        self._generators = [
            (x, snapshots.generator_state(x)) for x in snapshots.shared_generators()
        ]
        self._iterators: list[tuple[_Known, Any]] = []
        self._caches: list[Any] = []
        self._ran: dict[int, CodeType] = {}
        self._accounted: set[int] = set()  # the code of functions that were found, or made inside
        self._waiting: defaultdict[int, list[_Known]] = defaultdict(list)  # for their code to run
        self._packages: set[str] = set()  # that a followed function or class belongs to
        self._is_settled = True
        self._has_compared = False

    # What the watcher calls.

    def wants(self, frame: FrameType) -> bool:
        """Leave out installed code that nothing of the user's leads to, such as a notebook's."""
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        return package in self._packages or "-packages" not in frame.f_code.co_filename

    def entered(self, frame: FrameType) -> None:
        code, scope = frame.f_code, frame.f_globals
        self.prepare_for(code)
        if scope.get("__name__") in HELPERS:
            return
        module = sys.modules.get(scope.get("__name__"))  # type: ignore[arg-type]
        if id(scope) in self._holders or getattr(module, "__dict__", None) is scope:
            self._use_globals(scope, code)
        if id(code) not in self._accounted and set(code.co_freevars) - {"__class__"}:
            # No name led to it, and a frame does not show its function.
            for function in gc.get_referrers(code):
                if type(function) is FunctionType:
                    self.follow(function, Place(self.source.weakly(function), code.co_name))
        for name in names_in(code).imports & sys.modules.keys():
            self.follow(sys.modules[name], Place(self.source.constant(sys.modules[name]), name))
        self.settle()

    def resumed(self, frame: FrameType) -> None:
        for known, _ in self._iterators:
            if type(known.value) is GeneratorType and known.value.gi_frame is frame:
                self._refuse_iterator(known)

    def read_clock(self) -> None:
        self.once = "it reads the clock"

    def seeded_afresh(self) -> None:
        self.trace.refuse(DRAWS)

    # Following.

    def prepare_for(self, code: CodeType) -> None:
        """Follow the names of code that is about to run."""
        self._ran[id(code)] = code
        self._accounted.update(id(x) for x in code.co_consts if type(x) is CodeType)
        self.names.add(names_in(code))
        if code.co_name.startswith("__"):  # a method that Python calls by itself
            self.names.after["attribute", code.co_name].add(ANY)
        for known in self._waiting.pop(id(code), ()):
            self._open(known)
        self.settle()

    def settle(self) -> None:
        """Follow every place that the names so far lead to."""
        self._is_settled = False
        while not self._is_settled:
            self._is_settled = True
            for holder in list(self._holders.values()):
                if isinstance(holder, Items) and holder.is_needed_whole(self.names):
                    self._follow_whole(holder)
                for key, step in holder.wanted(self.names):
                    self._visit(holder, key, step)
        unread, self._unread_arrays = self._unread_arrays, []
        for known in unread:
            if self.names.following(known.routes) <= snapshots.OUTLINE:
                self._unread_arrays.append(known)
            else:
                self._guard_elements(known)

    def follow(self, value: Any, place: Place) -> Any:
        """Guard a value and what it leads to. Give what the function should find in its place."""
        kind, source = type(value), self.source
        if kind in PLAIN or issubclass(kind, np.generic):
            return self._plain(value, place)
        if kind is TracedScalar or self.inputs.is_made_inside(value):
            return value
        name = source.read(place.expression)
        if issubclass(kind, tuple) or kind is slice:
            return self._tuple(value, name, place)
        if (known := self.known.get(id(value))) is not None:
            if known.name != name:
                source.require(f"{name} is {known.name}", f"which object {place.label} is")
            self.repeated.add(id(value))
            self._add_route(value, place.step)
            if known.shown is not value and not place.can_change and isinstance(value, Tensor):
                self.inputs.leave_hidden(value, name, place.label)
            return known.shown if place.can_change else value
        shown = self._stand_in(value, name, place)
        known = _Known(name, value, shown, place.label, {place.step})
        self.known[id(value)] = self.known[id(shown)] = known
        if not isinstance(shown, Tensor):
            self._object(known, place)
        return shown

    def _stand_in(self, value: Any, name: str, place: Place) -> Any:
        if isinstance(value, Tensor):
            return self.inputs.tensor(value, name, place)
        is_given = place.role in (Role.ARGUMENT, Role.FIELD) and place.can_change
        if (
            is_given
            and is_foreign_array(value)
            and place.label not in ("self", *self.history.fixed)
        ):
            if place.role is Role.FIELD:
                self.optional[place.label] = type(value)
            return self.inputs.array(value, name, place.label)
        return value

    def _plain(self, value: Any, place: Place) -> Any:
        source, label = self.source, place.label
        name = source.read(place.expression)
        if _is_number(value) and self._is_traced(value, place):
            source.require(
                f"type({name}) is {source.constant(type(value))}", f"the type of {label}"
            )
            self.numbers.append(name)
            self.optional[label] = type(value)
            formulas = self.trace.formulas
            return TracedScalar(formulas, formulas.add_argument(value, label))
        same = source.constant(value)
        source.require(f"{name} is {same} or {source.call(is_same_value, name, same)}", label)
        return value

    def _is_traced(self, number: Any, place: Place) -> bool:
        """Whether a number gets a stand-in."""
        varies = self.history.varies(place.label, number)
        if not place.can_change or place.role is Role.STATIC or place.label in self.history.fixed:
            return False
        if self.trace.portable or self.trace.outer or place.step in self.names.typed:
            return False
        is_given = place.role is not Role.STATE and isinstance(number, float)
        return varies or is_given or place.is_stored

    def _tuple(self, value: Any, name: str, place: Place) -> Any:
        kind, source = type(value), self.source
        source.require(f"type({name}) is {source.constant(kind)}", place.label)
        if kind is slice:
            items, name = (value.start, value.stop, value.step), source.read(_SLICE.format(name))
        else:
            items = tuple(value)
            self._follow_class(kind)
            if self._are_many_plain(items, name, place.label, place.role):
                return value
            source.require(f"len({name}) == {len(items)}", f"the length of {place.label}")
        can_change = place.can_change and (kind in (tuple, slice) or hasattr(kind, "_fields"))
        within = place._replace(step=ANY, can_change=can_change)
        shown = [
            self.follow(
                x, within._replace(expression=f"{name}[{at}]", label=f"{place.label}[{at}]")
            )
            for at, x in enumerate(items)
        ]
        if all(map(is_, shown, items)):
            return value
        return slice(*shown) if kind is slice else tuple.__new__(kind, shown)

    def _are_many_plain(self, items: Any, name: str, label: str, role: Role) -> bool:
        """Guard a long run of plain values all at once, if that is what `items` are."""
        kinds = set(map(type, items)) if len(items) > _MANY else {object}
        if not kinds <= PLAIN or (role is Role.ARGUMENT and float in kinds):
            return False
        self.source.require(self.source.call(_are_same, name, self.source.constant(items)), label)
        return True

    def _object(self, known: _Known, place: Place) -> None:
        name, value, _, label, _ = known
        kind, source = type(value), self.source
        if issubclass(kind, type):
            source.require_same(name, value, label)
            self._follow_class(value)
            return
        if kind is FunctionType and not is_library(value.__globals__.get("__name__")):
            self._function(known)
            return
        if issubclass(kind, ModuleType):
            source.require_same(name, value, label)
            if not is_library(value.__name__):
                self._packages.add(value.__name__.partition(".")[0])
                self._module_namespace(vars(value)).has_attributes = True
            return
        source.require(f"type({name}) is {source.constant(kind)}", f"the type of {label}")
        if kind in PARTS:
            for part in PARTS[kind]:
                owner = "self" if part == "__self__" and not label else f"{label}.{part}"
                self.follow(getattr(value, part), Place(f"{name}.{part}", owner))
        elif kind in (frozenset, MappingProxyType):
            is_set = kind is frozenset
            entries = f"tuple({name})" if is_set else f"tuple({name}.items())"
            self.follow(tuple(value if is_set else value.items()), Place(entries, label))
        elif kind is weakref.ref:
            self.follow(value(), Place(f"{name}()", f"{label}()"))
        elif snapshots.has_elements(kind):
            if issubclass(kind, np.ndarray):
                outline = source.constant((value.shape, value.dtype))
                source.require(f"({name}.shape, {name}.dtype) == {outline}", label)
            else:
                known.routes.add(ANY)
            if isinstance(value, np.ma.MaskedArray):
                self.follow(value.mask, Place(f"{name}.mask", f"{label}.mask"))
            self._unread_arrays.append(known)
        elif is_record(kind):
            self._instance(known, place)
        else:
            self._library_object(known, place)

    def _instance(self, known: _Known, place: Place) -> None:
        """Follow the items and attributes of an object that another like it may replace."""
        name, value, _, label, routes = known
        kind = type(value)
        self._follow_class(kind)
        if isinstance(value, dict | list | deque | set):
            holder = (Items if isinstance(value, dict) else Elements)(
                value, name, label, place.role
            )
            holder.routes = routes
            if self._holders.setdefault(id(value), holder) is not holder:  # it is a namespace too
                self.names.reads_any = self.names.writes_any = True
            elif holder.is_needed_whole(self.names):
                self._follow_whole(holder)
            for part in ("maxlen", "default_factory"):
                if hasattr(holder.base if part == "maxlen" else kind, part):
                    self.follow(getattr(value, part), Place(f"{name}.{part}", f"{label}.{part}"))
        is_given = place.role in (Role.ARGUMENT, Role.FIELD) and label != "self"
        self._attributes(known, Role.FIELD if is_given and is_dataclass(kind) else Role.STATE)
        self._is_settled = False

    def _attributes(self, known: _Known, role: Role, is_open: bool = True) -> None:
        name, value, _, label, _ = known
        attributes = attributes_of(value)
        if attributes is not None and id(attributes) not in self._holders:
            is_plain = vars_are_plain(type(value))
            expression = f"{name}.__dict__" if is_plain else self.source.call(attributes_of, name)
            holder = Namespace(attributes, self.source.read(expression), label, role)
            holder.has_attributes, holder.is_open = True, is_open
            self._holders[id(attributes)] = holder
        if is_open and slot_names(type(value)):
            self._holders[-id(value)] = Slots(value, name, label, role)
        self._is_settled = False

    def _library_object(self, known: _Known, place: Place) -> None:
        """Guard an object whose insides do not all show, so that no other can take its place."""
        name, value, _, label, _ = known
        kind, source = type(value), self.source
        owner = getattr(value, "__self__", None) if _may_be_bound(kind) else None
        if owner is not None and not isinstance(owner, ModuleType | type):
            source.require(f"{name}.__name__ == {source.constant(value.__name__)}", label)
            if ("attribute", value.__name__) not in LOG_METHODS:
                self.follow(owner, Place(f"{name}.__self__", label))
            return
        if is_value(value) or owner is not None:
            same = source.constant(value)
            source.require(f"{name} is {same} or {source.call(is_same_value, name, same)}", label)
        else:
            source.require_same(name, value, label)
        self._follow_class(kind)
        if isinstance(value, snapshots.GENERATORS):
            self._generators.append((value, snapshots.generator_state(value)))
        elif snapshots.is_iterator(kind) and is_library(kind.__module__):
            self._iterators.append((known, snapshots.iterator_state(value)))
        elif kind is ContextVar:
            self.follow(value.get(None), Place(f"{name}.get(None)", f"{label}.get()"))
        elif kind in (attrgetter, methodcaller):
            self.names.reads_any = True
        elif kind is _CACHE:
            self._caches.append(value)
            self.inputs.hidden_objects.update(map(id, held_by([value])))
        wrapped = (attributes_of(value) or {}).get("__wrapped__")
        if wrapped is not None:
            self.follow(wrapped, Place(f"{name}.__wrapped__", label))
        elif kind.__module__.startswith("glbackend"):
            self.inputs.note_backend(getattr(value, "device", value))
        elif kind is not FunctionType and not isinstance(value, Enum):
            self._attributes(known, Role.STATE, is_open=not is_library(kind.__module__))

    def _follow_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if id(base) not in self._holders and not is_library(base.__module__):
                self._packages.add(base.__module__.partition(".")[0])
                name = self.source.constant(base)
                holder = ClassNamespace(base, name, base.__name__, Role.STATE)
                holder.has_attributes, holder.is_open = True, not issubclass(base, Enum)
                self._holders[id(base)] = holder
                self._is_settled = False

    def _function(self, known: _Known) -> None:
        name, function, _, label, _ = known
        code, scope = map(self.source.constant, (function.__code__, function.__globals__))
        self.source.require(f"{name}.__code__ is {code} and {name}.__globals__ is {scope}", label)
        self._packages.add(str(function.__globals__.get("__name__")).partition(".")[0])
        self._accounted.add(id(function.__code__))
        self._attributes(known._replace(label=function.__name__), Role.STATE, is_open=False)
        if id(function.__code__) in self._ran:
            self._open(known)
        else:
            self._waiting[id(function.__code__)].append(known)

    def _open(self, known: _Known) -> None:
        """Follow the globals, the cells and the defaults of a function whose code runs."""
        name, function, _, _, _ = known
        code = function.__code__
        self._use_globals(function.__globals__, code)
        for at, cell in enumerate(function.__closure__ or ()):
            variable, cell_name = (
                code.co_freevars[at],
                self.source.read(f"{name}.__closure__[{at}]"),
            )
            if (other := self._holders.get(id(cell))) is not None:
                self.source.require(f"{cell_name} is {other.name}", variable)
            else:
                holder = self._holders[id(cell)] = Cell(cell, cell_name, variable, Role.STATE)
                holder.variable = variable
                self.known[id(cell)] = _Known(cell_name, cell, cell, variable, set())
        positional, defaults = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
        given = [
            (x, f"__defaults__[{-at}]", defaults[-at])
            for at, x in enumerate(positional[::-1][: len(defaults)], 1)
        ]
        for key, value in (function.__kwdefaults__ or {}).items():
            given.append((key, f"__kwdefaults__[{self.source.constant(key)}]", value))
        for parameter, expression, value in given:
            step = ("cell" if parameter in code.co_cellvars else "local", parameter)
            self.follow(value, Place(f"{name}.{expression}", f"the default of {parameter}", step))
        self._is_settled = False

    def _module_namespace(self, scope: dict[str, Any]) -> Namespace:
        holder = self._holders.get(id(scope))
        if not isinstance(holder, Namespace):
            label = str(scope.get("__name__", "__main__"))
            holder = Namespace(scope, self.source.constant(scope), label, Role.STATE)
            self._holders[id(scope) if id(scope) not in self._holders else -id(scope)] = holder
        self._is_settled = False
        return holder

    def _use_globals(self, scope: dict[str, Any], code: CodeType) -> None:
        names = names_in(code)
        used = {step for step in (*names.after, *names.stored) if step[0] == "global"}
        self._module_namespace(scope).globals |= used

    def _follow_whole(self, holder: Items) -> None:
        source, label, before = self.source, holder.label, holder.before
        holder.is_whole = True
        holder.values = source.read(holder.listed(source, "values"))
        if isinstance(holder.target, dict):
            keys = tuple(before)
            name = source.read(holder.listed(source, "keys"))
            if set(map(type, keys)) <= {str}:
                source.require(f"{name} == {source.constant(list(keys))}", f"what {label} holds")
            else:
                self.follow(keys, Place(f"tuple({name})", f"the keys of {label}"))
        else:
            source.require(f"len({holder.values}) == {len(before)}", f"the length of {label}")
        if holder.followed or not self._are_many_plain(
            list(before.values()), holder.values, label, holder.role
        ):
            for key in before:
                self._visit(holder, key, ANY)

    def _visit(self, holder: Holder, key: Any, step: Step) -> None:
        value, names = holder.before[key], self.names
        if key in holder.followed:
            self._add_route(value, step)
            return
        if step != ANY and step not in names.after and not _is_number(value):
            return  # it is only assigned to
        holder.followed.add(key)
        is_stored = step in names.stored or (holder.is_whole and ("key", key) in names.stored)
        if step == ANY and not holder.is_whole:
            is_stored = ("attribute", key) in names.stored
        is_free = holder.current(key) is value and holder.setter is not None
        expression, label = holder.read(self.source, key), holder.label_of(key)
        shown = self.follow(value, Place(expression, label, step, holder.role, is_free, is_stored))
        if shown is not value:
            holder.given[key] = shown
            holder.put(key, shown)

    def _add_route(self, value: Any, step: Step) -> None:
        known = self.known.get(id(value))
        if known is not None and step not in known.routes:
            known.routes.add(step)
            self._is_settled = False

    def _guard_elements(self, known: _Known) -> None:
        snapshot = self.arrays[id(known.value)] = Snapshot.of(known.value)
        changed = Miss(f"the elements of {known.label} change; make it a tensor", is_stale=True)
        matches = f"{self.source.constant(snapshot)}.matches({known.name})"
        is_another = f"{known.name} is not {self.source.weakly(known.value)}"
        self.source.require(f"(same := {matches}) or {is_another}", changed)
        self.source.require("same", changed._replace(is_stale=False))

    def _refuse_iterator(self, known: _Known) -> None:
        self.trace.refuse(
            f"a jitted function cannot take items from the iterator {known.label}, since every "
            "call would get the same ones. Take them outside, and pass them in"
        )

    # The end of the trace.

    def check_unrepeatable(self) -> None:
        """Refuse a function that drew random numbers or took an iterator's items."""
        # Another thread may have drawn from the two generators that everything shares.
        reaches_shared = (
            "random" in self.names.imports or ("attribute", "random") in self.names.after
        )
        reaches_shared |= any(id(sys.modules[x]) in self.known for x in ("random", "numpy.random"))
        for generator, before in self._generators[0 if reaches_shared else 2 :]:
            if snapshots.generator_state(generator) != before:
                self.trace.refuse(DRAWS)
        for known, before in self._iterators:
            is_hidden = before is None and type(known.value) is not GeneratorType
            if snapshots.iterator_state(known.value) != before or (
                is_hidden and self.names.uses("next")
            ):
                self._refuse_iterator(known)

    def find_writes(self) -> None:
        """Compare every holder and array with what the function was given."""
        if self._has_compared:
            return
        names, writes = self.names, []
        for holder in self._holders.values():
            if isinstance(holder, Items) and holder.is_rearranged():
                writes.append(Write(holder, MISSING, holder.entries(holder.contents())))
                continue
            for key, value in holder.changes().items():
                if holder.may_be_stored(key, names):
                    writes.append(Write(holder, key, value))
                elif key in holder.followed:
                    self.is_disturbed = True
        arrays = [(self.known[at], x) for at, x in self.arrays.items()]
        self.written_arrays = [
            (known, np.array(snapshots.elements_of(known.value)))
            for known, snapshot in arrays
            if not snapshot.matches(known.value)
        ]
        self.writes, self._has_compared = writes, True

    def restore(self) -> None:
        """Undo the writes, and take the stand-ins away. It may be called again."""
        for holder, key, _ in self.writes:
            if key is MISSING:
                assert isinstance(holder, Items)
                refill(holder.base, holder.target, holder.entries(holder.before))
            else:
                holder.put(key, holder.before.get(key, MISSING))
        for holder in self._holders.values():
            for key in holder.followed:
                shown = holder.given[key]
                if shown is not holder.before[key] and holder.current(key) is shown:
                    holder.put(key, holder.before[key])
        for known, _ in self.written_arrays:
            elements = snapshots.elements_of(known.value)
            before = self.arrays[id(known.value)].elements()
            if elements.flags.writeable and elements.shape == before.shape:
                np.copyto(elements, before)

    def finish_guard(self, kept_functions: Iterable[Callable[..., Any]]) -> None:
        """Add the tests that need all the names. `kept_functions` will run at later calls."""
        names, source = self.names, self.source
        written = {(holder, key) for holder, key, _ in self.writes}
        for holder in list(self._holders.values()):
            # A place that was given the value which it already had shows no change.
            for key, step in list(holder.wanted(names)):
                value = holder.before[key]
                if key not in holder.followed and (holder, key) not in written:
                    is_immutable = isinstance(value, tuple) or not is_record(type(value))
                    if id(value) in self.known or (is_immutable and not _is_array(value)):
                        self.follow(
                            value, Place(holder.read(source, key), holder.label_of(key), step)
                        )
            if type(holder) is Namespace and holder.steps_to("", names) == [ANY]:
                source.require(f"len({holder.name}) == {len(holder.before)}", holder.label)
            if absent := holder.absent(names):
                holder.require_absent(source, absent)
        self._guard_identities(kept_functions)

    def _guard_identities(self, kept_functions: Iterable[Callable[..., Any]]) -> None:
        """Require that what were two objects are two, and that those known by identity stay."""
        source, everything = self.source, {x.name: x for x in self.known.values()}.values()
        held = set(map(id, held_by([*self._caches, *kept_functions])))
        asks_identity = self.names.uses("id") or self.names.uses("hash")
        groups: defaultdict[Any, list[str]] = defaultdict(list)
        for name, value, shown, label, _ in everything:
            kind = type(value)
            is_state = not self.inputs.is_argument(value) and shown is value
            is_mutable = is_record(kind) or isinstance(value, Tensor)
            if is_state and is_mutable and (asks_identity or id(value) in held):
                source.require_same(name, value, f"which object {label} is")
            if is_mutable or kind is FunctionType or kind is CellType or _is_array(value):
                groups[value.__code__ if kind is FunctionType else kind].append(name)
        for group in groups.values():
            if len(group) == 2:
                source.require(" is not ".join(group), _ALIASING)
            elif len(group) > 2:
                ids = f"{{*map(id, ({', '.join(group)}))}}"
                source.require(f"len({ids}) == {len(group)}", _ALIASING)


_ALIASING = "which of its values are the same object"
_SLICE = "({0}.start, {0}.stop, {0}.step)"


def is_record(kind: type) -> bool:
    """Whether an instance is no more than the items and attributes that it shows."""
    return (
        kind is not object
        and all(
            base in _RECORDS
            or base.__module__ in _RECORD_MODULES
            or not is_library(base.__module__)
            for base in kind.__mro__
        )
        and all(
            base.__flags__ & _IS_HEAP_TYPE or base in _RECORDS or base.__module__ == "collections"
            for base in kind.__mro__
        )
    )


_IS_HEAP_TYPE = 1 << 9


def is_value(value: Any) -> bool:
    """Whether it is immutable and equals its likes, as a dtype, a Fraction or a Path does."""
    kind: Any = type(value)
    return (
        kind.__hash__ is not None
        and kind.__eq__ is not object.__eq__
        and not isinstance(value, Tensor)
    )


def vars_are_plain(kind: Any) -> bool:
    """Whether reading an instance's `__dict__` runs no code of the user's."""
    return not isinstance(kind.__getattribute__, FunctionType)


def attributes_of(value: Any) -> dict[str, Any] | None:
    """Find an object's own `__dict__`, without running code of the user's."""
    getter = next(x.__getattribute__ for x in type(value).__mro__ if is_library(x.__module__))
    try:
        found = getter(value, "__dict__")  # type: ignore[call-arg]
    except AttributeError:
        return None
    return found if isinstance(found, dict) else None


def held_by(roots: Iterable[Any]) -> list[Any]:
    """List what caches and closures refer to, through containers but not through other objects."""
    found: dict[int, Any] = {}
    stack = [y for x in roots for y in (gc.get_referents(x) if type(x) is _CACHE else [x])]
    while stack:
        value = stack.pop()
        if id(value) in found or type(value) in PLAIN:
            continue
        found[id(value)] = value
        if type(value) is FunctionType:
            stack += [*(value.__closure__ or ()), *(value.__defaults__ or ())]
        elif issubclass(type(value), tuple | list | dict | partial | MethodType | CellType):
            stack += gc.get_referents(value)
    return list(found.values())


def _is_number(value: Any) -> bool:
    kind = type(value)
    return kind in (int, float, complex) or (
        issubclass(kind, np.number) and not issubclass(kind, np.timedelta64)
    )


def _is_array(value: Any) -> bool:
    return isinstance(value, Tensor | np.ndarray)


def _may_be_bound(kind: type) -> bool:
    return kind is BuiltinMethodType or kind.__name__ in ("method-wrapper", "builtin_method")


def _are_same(items: Any, before: Any) -> bool:
    if len(items) != len(before):
        return False
    return all(map(is_, items, before)) or all(map(is_same_value, items, before))
