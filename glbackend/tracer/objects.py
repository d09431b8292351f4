"""Follows an object according to its kind: a class, a module, an array, a record or a library's."""

import weakref
from collections import deque
from dataclasses import is_dataclass
from enum import Enum
from io import IOBase
from operator import attrgetter, methodcaller
from types import (
    BuiltinMethodType,
    FunctionType,
    MappingProxyType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from glbackend.graph.formulas import is_same_value
from glbackend.tracer import snapshots
from glbackend.tracer.holders import (
    LOG_METHODS,
    ElementHolder,
    ItemHolder,
    Place,
    ValueRole,
)
from glbackend.tracer.kinds import (
    CACHE,
    PARTS,
    READ_BY_THEIR_METHODS,
    READERS,
    SYSTEM_MODULES,
    attributes_of,
    cached,
    hides_state,
    is_library,
    is_record,
    is_users,
    is_value,
    standard_classes,
)
from glbackend.tracer.names import ANY
from glbackend.tracer.namespaces import (
    follow_attributes,
    follow_class,
    follow_function,
    follow_system_module,
    module_namespace,
)
from glbackend.tracer.state import Known, State
from glbackend.tracer.system import builtin_reads_system, is_system_class, reads_system

_BOUND = (BuiltinMethodType, MethodWrapperType)


def follow_object(state: State, known: Known, place: Place) -> None:
    """Guard an object that the trace has not seen before, and follow what it leads to."""
    name, value, _, label, _ = known
    kind, source = type(value), state.source
    if hides_state(value) and not snapshots.has_elements(kind):
        state.once = f"it uses {label}, whose state a trace cannot see"
    if _reads_system_unseen(state, value, place):
        state.once = f"it uses {label}, which may give something else each time"
    if issubclass(kind, type):
        source.require_same(name, value, label)
        follow_class(state, value)
        return
    if kind is FunctionType and not is_library(value.__globals__.get("__name__")):
        follow_function(state, known)
        return
    if issubclass(kind, ModuleType):
        source.require_same(name, value, label)
        state.unrepeatable.note(value, label)
        if not is_library(value.__name__):
            state.packages.add(value.__name__.partition(".")[0])
            module_namespace(state, vars(value)).has_attributes = True
        elif value.__name__ in SYSTEM_MODULES:
            follow_system_module(state, known)
        return
    source.require(f"type({name}) is {source.constant(kind)}", f"the type of {label}")
    if kind in PARTS:
        for part in PARTS[kind]:
            owner = "self" if part == "__self__" and not label else f"{label}.{part}"
            state.follow(getattr(value, part), Place(f"{name}.{part}", owner))
    elif kind in (frozenset, MappingProxyType):
        is_set = kind is frozenset
        entries = f"tuple({name})" if is_set else f"tuple({name}.items())"
        state.follow(tuple(value if is_set else value.items()), Place(entries, label))
    elif issubclass(kind, weakref.ref):
        state.follow(value(), Place(f"{name}()", f"{label}()"))
    elif kind in weakref.ProxyTypes:
        state.follow(_referent(value), Place(source.call(_referent, name), label))
    elif snapshots.has_elements(kind):
        _follow_array(state, known)
    elif is_record(kind):
        _follow_instance(state, known, place)
    else:
        _follow_library_object(state, known, place)


def _reads_system_unseen(state: State, value: Any, place: Place) -> bool:
    """Tell whether `value` may read the system in a call that the profiling hook does not report.

    The hook misses the calls of a compiled class, and those made by compiled code such as `map`.
    """
    if is_system_class(value):
        return reads_system(value.__module__, value.__name__)
    is_passed = place.step == ANY or place.step in state.names.passed
    return type(value) is BuiltinMethodType and is_passed and builtin_reads_system(value)


def _follow_array(state: State, known: Known) -> None:
    """Guard a host array's shape and dtype. Its elements wait until the code may read them."""
    name, value, _, label, routes = known
    kind, source = type(value), state.source
    if issubclass(kind, np.ndarray):
        outline = source.constant((value.shape, value.dtype))
        source.require(f"({name}.shape, {name}.dtype) == {outline}", label)
    else:
        routes.add(ANY)
    if kind is np.ndarray and value.dtype == object:
        state.follow(tuple(value.flat), Place(f"tuple({name}.flat)", label))
    if isinstance(value, np.ma.MaskedArray):
        state.follow(value.mask, Place(f"{name}.mask", f"{label}.mask"))
    if is_users(kind):
        follow_class(state, kind)
        follow_attributes(state, known, ValueRole.STATE)
        routes.add(ANY)
    state.unread_arrays.append(known)


def _follow_instance(state: State, known: Known, place: Place) -> None:
    """Follow the items and attributes of an object that another like it may replace."""
    name, value, _, label, routes = known
    kind = type(value)
    follow_class(state, kind)
    if isinstance(value, dict | list | deque | set):
        holder = (ItemHolder if isinstance(value, dict) else ElementHolder)(
            value, name, label, place.role
        )
        holder.routes = routes
        if state.holders.setdefault(id(value), holder) is not holder:  # it is a namespace too
            state.holders[id(value)].is_exposed, state.holders[id(value)].stamp = True, None
        elif holder.is_needed_whole(state.names):
            state.follow_whole(holder)
        for part in ("maxlen", "default_factory"):
            if hasattr(holder.base if part == "maxlen" else kind, part):
                state.follow(getattr(value, part), Place(f"{name}.{part}", f"{label}.{part}"))
    is_given = place.role in (ValueRole.ARGUMENT, ValueRole.FIELD) and label != "self"
    follow_attributes(
        state, known, ValueRole.FIELD if is_given and is_dataclass(kind) else ValueRole.STATE
    )
    state.is_settled = False


def _follow_library_object(state: State, known: Known, place: Place) -> None:
    """Guard an object whose insides do not all show, so that no other can take its place."""
    name, value, _, label, _ = known
    kind, source = type(value), state.source
    owner = getattr(value, "__self__", None) if kind in _BOUND else None
    if owner is not None and not isinstance(owner, ModuleType | type):
        source.require(f"{name}.__name__ == {source.constant(value.__name__)}", label)
        if ("attribute", value.__name__) not in LOG_METHODS:
            state.follow(owner, Place(f"{name}.__self__", label))
        return
    if is_value(value) or owner is not None:
        same = source.constant(value)
        source.require(f"{name} is {same} or {source.call(is_same_value, name, same)}", label)
    else:
        source.require_same(name, value, label)
    follow_class(state, kind)
    state.unrepeatable.note(value, label, place.step != ANY)
    if place.step != ANY and isinstance(value, IOBase) and not value.closed:
        state.once = f"it reads the file {label}" if value.readable() else state.once
    classes = standard_classes(kind)
    if readers := [READERS[x] for x in classes & READERS.keys()]:
        state.follow(readers[0](value), Place(source.call(readers[0], name), label))
    elif kind in (attrgetter, methodcaller):
        state.names.reads_any = True
        for holder in state.holders.values():
            holder.stamp = None
    elif kind is CACHE and value.cache_info().maxsize != 0:
        state.caches[value] = value.cache_info().misses
        entries = cached(value)  # later ones are none that the trace used
        expression = source.call(cached, name, str(len(entries[1])))
        state.follow(entries, Place(expression, f"the cache of {label}"))
    wrapped = (attributes_of(value) or {}).get("__wrapped__")
    if wrapped is not None:
        state.follow(wrapped, Place(f"{name}.__wrapped__", label))
        follow_attributes(state, known, ValueRole.STATE, is_open=False)
        for part in vars(kind).get("_followed", ()):
            state.follow(getattr(value, part), Place(f"{name}.{part}", f"{label}.{part}"))
    elif str(kind.__module__).startswith("glbackend."):
        state.inputs.note_backend(getattr(value, "device", value))
    elif kind is not FunctionType:
        follow_attributes(
            state, known, ValueRole.STATE, is_open=is_users(kind) and not isinstance(value, Enum)
        )
        if classes & READ_BY_THEIR_METHODS:
            state.holders[id(attributes_of(value))].is_exposed = True


def _referent(proxy: Any) -> Any:
    """Find the object behind a weak proxy."""
    return getattr(proxy.__repr__, "__self__", None)
