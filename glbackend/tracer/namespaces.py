"""Follows the places that code finds by name: attributes, globals, closure cells and defaults."""

from enum import Enum
from functools import partial
from types import (
    CodeType,
    FunctionType,
    SimpleNamespace,
)
from typing import Any

from glbackend.tracer.holders import (
    Cell,
    ClassNamespace,
    Namespace,
    Place,
    Slots,
    SystemModule,
    ValueRole,
)
from glbackend.tracer.kinds import (
    attributes_of,
    is_users,
    slot_names,
)
from glbackend.tracer.names import names_in
from glbackend.tracer.state import Known, State


def follow_attributes(state: State, known: Known, role: ValueRole, is_open: bool = True) -> None:
    """Add holders for an object's `__dict__` and slots.

    If `is_open`, the code may also reach them without naming them, as `getattr` does.
    """
    name, value, _, label, _ = known
    attributes = attributes_of(value)
    if attributes is not None and id(attributes) not in state.holders:
        is_plain = not isinstance(type(value).__getattribute__, FunctionType)
        expression = f"{name}.__dict__" if is_plain else state.source.call(attributes_of, name)
        holder = Namespace(attributes, state.source.read(expression), label, role)
        holder.has_attributes, holder.is_open = True, is_open
        if isinstance(value, SimpleNamespace):
            holder.is_surveyable, holder.routes = True, known.routes
        state.holders[id(attributes)] = holder
    if is_open and slot_names(type(value)):
        state.holders[-id(value)] = Slots(value, name, label, role)
    state.is_settled = False


def follow_class(state: State, kind: type) -> None:
    """Add a holder for each of the user's classes that `kind` is or inherits from."""
    for base in kind.__mro__:
        if id(base) not in state.holders and is_users(base):
            state.packages.add(base.__module__.partition(".")[0])
            name = state.source.constant(base)
            holder = ClassNamespace(base, name, base.__name__, ValueRole.STATE)
            holder.has_attributes, holder.is_open = True, not issubclass(base, Enum)
            state.holders[id(base)] = holder
            follow_class(state, type(base))
            state.is_settled = False


def follow_function(state: State, known: Known) -> None:
    """Guard a function's code. Its scopes are followed only once that code runs."""
    name, function, _, label, _ = known
    code, scope = map(state.source.constant, (function.__code__, function.__globals__))
    state.source.require(f"{name}.__code__ is {code} and {name}.__globals__ is {scope}", label)
    state.packages.add(str(function.__globals__.get("__name__")).partition(".")[0])
    state.accounted.add(id(function.__code__))
    follow_attributes(
        state, known._replace(label=function.__name__), ValueRole.STATE, is_open=False
    )
    if id(function.__code__) in state.ran:
        follow_scopes(state, known)
    else:
        state.waiting[id(function.__code__)].append(known)


def follow_scopes(state: State, known: Known) -> None:
    """Follow the globals, the cells and the defaults of a function whose code runs."""
    name, function, _, _, _ = known
    code = function.__code__
    follow_globals(state, function.__globals__, code)
    for at, cell in enumerate(function.__closure__ or ()):
        variable, cell_name = (
            code.co_freevars[at],
            state.source.read(f"{name}.__closure__[{at}]"),
        )
        if (other := state.holders.get(id(cell))) is not None:
            state.source.require(f"{cell_name} is {other.name}", variable)
        else:
            holder = state.holders[id(cell)] = Cell(cell, cell_name, variable, ValueRole.STATE)
            holder.variable = variable
            state.known[id(cell)] = Known(cell_name, cell, cell, variable, set())
    positional, defaults = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
    given = [
        (x, f"__defaults__[{-at}]", defaults[-at])
        for at, x in enumerate(positional[::-1][: len(defaults)], 1)
    ]
    for key, value in (function.__kwdefaults__ or {}).items():
        given.append((key, f"__kwdefaults__[{state.source.constant(key)}]", value))
    for parameter, expression, value in given:
        step = ("cell" if parameter in code.co_cellvars else "local", parameter)
        state.follow(value, Place(f"{name}.{expression}", f"the default of {parameter}", step))
    state.is_settled = False


def module_namespace(state: State, scope: dict[str, Any]) -> Namespace:
    """Find or add the holder of a module's globals, and have its places visited again."""
    holder = state.holders.get(-id(scope)) or state.holders.get(id(scope))
    if not isinstance(holder, Namespace):
        label = str(scope.get("__name__", "__main__"))
        holder = Namespace(scope, state.source.constant(scope), label, ValueRole.STATE)
        state.holders[id(scope) if id(scope) not in state.holders else -id(scope)] = holder
    holder.stamp, state.is_settled = None, False
    return holder


def follow_system_module(state: State, known: Known) -> None:
    """Add a holder for a module such as `os` or `sys`, whose attributes may change."""
    holder = SystemModule(vars(known.value), f"{known.name}.__dict__", known.label, ValueRole.STATE)
    holder.routes = known.routes
    state.holders[id(holder.target)], state.is_settled = holder, False


def follow_globals(state: State, scope: dict[str, Any], code: CodeType) -> None:
    """Follow the globals that `code` names, and lend its module a stand-in for `id`."""
    names = names_in(code)
    used = {step for step in (*names.after, *names.stored) if step[0] == "global"}
    holder = module_namespace(state, scope)
    holder.globals |= used
    if ("global", "id") in used and "id" not in scope and not state.only_looks:
        state.lent_id.append(scope)
        scope["id"] = holder.given["id"] = partial(_noting_id, state)


def _noting_id(state: State, value: Any) -> int:
    """Stand in for `id`, to see through stand-ins and to learn which objects must stay."""
    known = state.known.get(id(value))
    address = id(value if known is None else known.value)
    state.identified.add(address)
    return address
