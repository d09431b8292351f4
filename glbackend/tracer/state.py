"""Follows the Python state that a traced function can reach, and writes the guard for it.

It starts from the arguments and the function. Just before a piece of the user's code first runs,
it follows the names in that code: globals, closure cells, attributes and items. Tensors become
inputs, a number that changes gets a stand-in, and anything else must be the same at a later call.
"""

import sys
import weakref
from collections import defaultdict, deque
from dataclasses import is_dataclass
from enum import Enum
from io import IOBase
from operator import attrgetter, is_, methodcaller
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodWrapperType,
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
    Cell,
    ClassNamespace,
    Elements,
    Holder,
    Items,
    Namespace,
    Place,
    Role,
    Slots,
)
from glbackend.tracer.inputs import Inputs, is_foreign_array
from glbackend.tracer.kinds import (
    CACHE,
    PARTS,
    PLAIN,
    READ_BY_THEIR_METHODS,
    READERS,
    attributes_of,
    cached,
    hides_state,
    is_library,
    is_number,
    is_record,
    is_users,
    is_value,
    slot_names,
    standard_classes,
)
from glbackend.tracer.names import ANY, Names, Step, names_in
from glbackend.tracer.snapshots import Snapshot
from glbackend.tracer.source import Miss, Source
from glbackend.tracer.unrepeatable import Unrepeatable

_BOUND = (BuiltinMethodType, MethodWrapperType)
_SLICE = "({0}.start, {0}.stop, {0}.step)"
_MANY = 32  # plain items, which are then compared all at once, and get no stand-ins


class Known(NamedTuple):
    name: str  # of its variable in the guard
    value: Any
    shown: Any  # what the function gets: the value, or its stand-in
    label: str
    routes: set[Step]


class State:
    def __init__(self, trace: TensorTrace, source: Source, history: History, inputs: Inputs):
        self.trace, self.source, self.history, self.inputs = trace, source, history, inputs
        self.names = Names()
        self.traces_numbers = trace.outer is None and not trace.portable
        self.known: dict[int, Known] = {}  # by the id of the value, and of its stand-in
        self.repeated: set[int] = set()  # the ids of those that are in several places
        self.identified: set[int] = set()  # the ids that the function has asked for
        self.lent_id: list[dict[str, Any]] = []  # the globals in which `id` has a stand-in
        self.numbers: list[str] = []  # the variables of those that have stand-ins
        self.optional: dict[str, type] = {}  # the places that could do without their stand-ins
        self.arrays: dict[int, Snapshot] = {}  # of the known ones whose elements may be read
        self.once: str | None = None  # why the trace holds for this call alone
        self.holders: dict[int, Holder] = {}
        self._unread_arrays: list[Known] = []
        self.unrepeatable = Unrepeatable(trace)
        self.caches: dict[Any, int] = {}  # each `lru_cache`, and how many misses it had
        self.ran: dict[int, CodeType] = {}
        self.accounted: set[int] = set()  # the code of functions that were found, or made inside
        self._waiting: defaultdict[int, list[Known]] = defaultdict(list)  # for their code to run
        self.packages: set[str] = set()  # that a followed function or class belongs to
        self._is_settled = True

    def prepare_for(self, code: CodeType) -> None:
        """Follow the names of code that is about to run."""
        self.ran[id(code)] = code
        self.accounted.update(id(x) for x in code.co_consts if type(x) is CodeType)
        self.names.add(names_in(code))
        if code.co_name.startswith("__"):  # a method that Python calls by itself
            self.names.after["attribute", code.co_name].add(ANY)
            self.names.attributes.add(code.co_name)
        for known in self._waiting.pop(id(code), ()):
            self._open(known)
        self.settle()

    def settle(self) -> None:
        """Follow every place that the names so far lead to."""
        self._is_settled = False
        while not self._is_settled:
            self._is_settled = True
            for holder in list(self.holders.values()):
                if holder.stamp != (stamp := (len(self.ran), len(holder.routes))):
                    holder.stamp = stamp
                    self._follow_places(holder)
        unread, self._unread_arrays = self._unread_arrays, []
        for known in unread:
            if self.names.following(known.routes) <= snapshots.OUTLINE:
                self._unread_arrays.append(known)
            else:
                self._guard_elements(known)

    def _follow_places(self, holder: Holder) -> None:
        if isinstance(holder, Items) and holder.is_needed_whole(self.names):
            self._follow_whole(holder)
        if holder.is_surveyable and self.names.surveys:
            holder.is_exposed |= ANY in self.names.following(holder.routes)
        for key, step in holder.wanted(self.names):
            self._visit(holder, key, step)

    def follow(self, value: Any, place: Place) -> Any:
        """Guard a value and what it leads to. Give what the function should find in its place."""
        kind, source = type(value), self.source
        if kind in PLAIN or (issubclass(kind, np.generic) and not issubclass(kind, np.void)):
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
            if known.shown is not value and not place.can_change:
                if isinstance(value, Tensor):
                    self.inputs.leave_hidden(value, name, place.label)
                else:
                    self.once = f"{place.label} is an argument too"
            return known.shown if place.can_change else value
        shown = self._stand_in(value, name, place)
        known = Known(name, value, shown, place.label, {place.step})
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
        if is_number(value) and self._is_traced(value, place):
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
        if not self.traces_numbers or place.step in self.names.typed:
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

    def _object(self, known: Known, place: Place) -> None:
        name, value, _, label, _ = known
        kind, source = type(value), self.source
        if hides_state(value) and not snapshots.has_elements(kind):
            self.once = f"it uses {label}, whose state a trace cannot see"
        if issubclass(kind, type):
            source.require_same(name, value, label)
            self._follow_class(value)
            return
        if kind is FunctionType and not is_library(value.__globals__.get("__name__")):
            self._function(known)
            return
        if issubclass(kind, ModuleType):
            source.require_same(name, value, label)
            self.unrepeatable.note(value, label)
            if not is_library(value.__name__):
                self.packages.add(value.__name__.partition(".")[0])
                self._module_namespace(vars(value)).has_attributes = True
            elif value is sys:
                self.follow(tuple(sys.argv), Place(f"tuple({name}.argv)", "sys.argv"))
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
        elif issubclass(kind, weakref.ref):
            self.follow(value(), Place(f"{name}()", f"{label}()"))
        elif kind in weakref.ProxyTypes:
            self.follow(_referent(value), Place(source.call(_referent, name), label))
        elif snapshots.has_elements(kind):
            if issubclass(kind, np.ndarray):
                outline = source.constant((value.shape, value.dtype))
                source.require(f"({name}.shape, {name}.dtype) == {outline}", label)
            else:
                known.routes.add(ANY)
            if kind is np.ndarray and value.dtype == object:
                self.follow(tuple(value.flat), Place(f"tuple({name}.flat)", label))
            if isinstance(value, np.ma.MaskedArray):
                self.follow(value.mask, Place(f"{name}.mask", f"{label}.mask"))
            if is_users(kind):
                self._follow_class(kind)
                self._attributes(known, Role.STATE)
                known.routes.add(ANY)
            self._unread_arrays.append(known)
        elif is_record(kind):
            self._instance(known, place)
        else:
            self._library_object(known, place)

    def _instance(self, known: Known, place: Place) -> None:
        """Follow the items and attributes of an object that another like it may replace."""
        name, value, _, label, routes = known
        kind = type(value)
        self._follow_class(kind)
        if isinstance(value, dict | list | deque | set):
            holder = (Items if isinstance(value, dict) else Elements)(
                value, name, label, place.role
            )
            holder.routes = routes
            if self.holders.setdefault(id(value), holder) is not holder:  # it is a namespace too
                self.holders[id(value)].is_exposed, self.holders[id(value)].stamp = True, None
            elif holder.is_needed_whole(self.names):
                self._follow_whole(holder)
            for part in ("maxlen", "default_factory"):
                if hasattr(holder.base if part == "maxlen" else kind, part):
                    self.follow(getattr(value, part), Place(f"{name}.{part}", f"{label}.{part}"))
        is_given = place.role in (Role.ARGUMENT, Role.FIELD) and label != "self"
        self._attributes(known, Role.FIELD if is_given and is_dataclass(kind) else Role.STATE)
        self._is_settled = False

    def _attributes(self, known: Known, role: Role, is_open: bool = True) -> None:
        name, value, _, label, _ = known
        attributes = attributes_of(value)
        if attributes is not None and id(attributes) not in self.holders:
            is_plain = not isinstance(type(value).__getattribute__, FunctionType)
            expression = f"{name}.__dict__" if is_plain else self.source.call(attributes_of, name)
            holder = Namespace(attributes, self.source.read(expression), label, role)
            holder.has_attributes, holder.is_open = True, is_open
            if isinstance(value, SimpleNamespace):
                holder.is_surveyable, holder.routes = True, known.routes
            self.holders[id(attributes)] = holder
        if is_open and slot_names(type(value)):
            self.holders[-id(value)] = Slots(value, name, label, role)
        self._is_settled = False

    def _library_object(self, known: Known, place: Place) -> None:
        """Guard an object whose insides do not all show, so that no other can take its place."""
        name, value, _, label, _ = known
        kind, source = type(value), self.source
        owner = getattr(value, "__self__", None) if kind in _BOUND else None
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
        self.unrepeatable.note(value, label, place.step != ANY)
        if place.step != ANY and isinstance(value, IOBase) and not value.closed:
            self.once = f"it reads the file {label}" if value.readable() else self.once
        classes = standard_classes(kind)
        if readers := [READERS[x] for x in classes & READERS.keys()]:
            self.follow(readers[0](value), Place(source.call(readers[0], name), label))
        elif kind in (attrgetter, methodcaller):
            self.names.reads_any = True
            for holder in self.holders.values():
                holder.stamp = None
        elif kind is CACHE and value.cache_info().maxsize != 0:
            self.caches[value] = value.cache_info().misses
            entries = cached(value)  # later ones are none that the trace used
            expression = source.call(cached, name, str(len(entries[1])))
            self.follow(entries, Place(expression, f"the cache of {label}"))
        wrapped = (attributes_of(value) or {}).get("__wrapped__")
        if wrapped is not None:
            self.follow(wrapped, Place(f"{name}.__wrapped__", label))
            self._attributes(known, Role.STATE, is_open=False)
            for part in vars(kind).get("_followed", ()):
                self.follow(getattr(value, part), Place(f"{name}.{part}", f"{label}.{part}"))
        elif str(kind.__module__).startswith("glbackend."):
            self.inputs.note_backend(getattr(value, "device", value))
        elif kind is not FunctionType:
            self._attributes(
                known, Role.STATE, is_open=is_users(kind) and not isinstance(value, Enum)
            )
            if classes & READ_BY_THEIR_METHODS:
                self.holders[id(attributes_of(value))].is_exposed = True

    def _follow_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if id(base) not in self.holders and is_users(base):
                self.packages.add(base.__module__.partition(".")[0])
                name = self.source.constant(base)
                holder = ClassNamespace(base, name, base.__name__, Role.STATE)
                holder.has_attributes, holder.is_open = True, not issubclass(base, Enum)
                self.holders[id(base)] = holder
                self._follow_class(type(base))
                self._is_settled = False

    def _function(self, known: Known) -> None:
        name, function, _, label, _ = known
        code, scope = map(self.source.constant, (function.__code__, function.__globals__))
        self.source.require(f"{name}.__code__ is {code} and {name}.__globals__ is {scope}", label)
        self.packages.add(str(function.__globals__.get("__name__")).partition(".")[0])
        self.accounted.add(id(function.__code__))
        self._attributes(known._replace(label=function.__name__), Role.STATE, is_open=False)
        if id(function.__code__) in self.ran:
            self._open(known)
        else:
            self._waiting[id(function.__code__)].append(known)

    def _open(self, known: Known) -> None:
        """Follow the globals, the cells and the defaults of a function whose code runs."""
        name, function, _, _, _ = known
        code = function.__code__
        self.use_globals(function.__globals__, code)
        for at, cell in enumerate(function.__closure__ or ()):
            variable, cell_name = (
                code.co_freevars[at],
                self.source.read(f"{name}.__closure__[{at}]"),
            )
            if (other := self.holders.get(id(cell))) is not None:
                self.source.require(f"{cell_name} is {other.name}", variable)
            else:
                holder = self.holders[id(cell)] = Cell(cell, cell_name, variable, Role.STATE)
                holder.variable = variable
                self.known[id(cell)] = Known(cell_name, cell, cell, variable, set())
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
        holder = self.holders.get(-id(scope)) or self.holders.get(id(scope))
        if not isinstance(holder, Namespace):
            label = str(scope.get("__name__", "__main__"))
            holder = Namespace(scope, self.source.constant(scope), label, Role.STATE)
            self.holders[id(scope) if id(scope) not in self.holders else -id(scope)] = holder
        holder.stamp, self._is_settled = None, False
        return holder

    def use_globals(self, scope: dict[str, Any], code: CodeType) -> None:
        names = names_in(code)
        used = {step for step in (*names.after, *names.stored) if step[0] == "global"}
        holder = self._module_namespace(scope)
        holder.globals |= used
        if ("global", "id") in used and "id" not in scope:
            self.lent_id.append(scope)
            scope["id"] = holder.given["id"] = self._id

    def _id(self, value: Any) -> int:
        """Stand in for `id`, to see through stand-ins and to learn which objects must stay."""
        known = self.known.get(id(value))
        address = id(value if known is None else known.value)
        self.identified.add(address)
        return address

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
        if step != ANY and step not in names.after and not is_number(value):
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

    def _guard_elements(self, known: Known) -> None:
        snapshot = self.arrays[id(known.value)] = Snapshot.of(known.value)
        changed = Miss(f"the elements of {known.label} change; make it a tensor", is_stale=True)
        matches = f"{self.source.constant(snapshot)}.matches({known.name})"
        is_another = f"{known.name} is not {self.source.weakly(known.value)}"
        self.source.require(f"(same := {matches}) or {is_another}", changed)
        self.source.require("same", changed._replace(is_stale=False))


def _referent(proxy: Any) -> Any:
    return getattr(proxy.__repr__, "__self__", None)


def _are_same(items: Any, before: Any) -> bool:
    if len(items) != len(before):
        return False
    return all(map(is_, items, before)) or all(map(is_same_value, items, before))
