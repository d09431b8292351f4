"""Follows immutable values: numbers, strings, tuples and slices."""

from operator import is_
from typing import Any

from glbackend.graph.formulas import is_same_value
from glbackend.graph.scalars import TracedScalar
from glbackend.tracer.holders import (
    Place,
    ValueRole,
)
from glbackend.tracer.kinds import (
    PLAIN,
    is_traceable_number,
)
from glbackend.tracer.names import ANY
from glbackend.tracer.namespaces import follow_class
from glbackend.tracer.state import State

_SLICE = "({0}.start, {0}.stop, {0}.step)"
_MANY = 32  # plain items, which are then compared all at once, and get no stand-ins


def follow_plain(state: State, value: Any, place: Place) -> Any:
    """Give a number that changes a stand-in. Require that any other plain value stays equal."""
    source, label = state.source, place.label
    name = source.read(place.expression)
    if is_traceable_number(value) and _gets_stand_in(state, value, place):
        source.require(f"type({name}) is {source.constant(type(value))}", f"the type of {label}")
        state.numbers.append(name)
        state.optional[label] = type(value)
        formulas = state.trace.formulas
        return TracedScalar(formulas, formulas.add_argument(value, label))
    same = source.constant(value)
    source.require(f"{name} is {same} or {source.call(is_same_value, name, same)}", label)
    return value


def _gets_stand_in(state: State, number: Any, place: Place) -> bool:
    varies = state.history.varies(place.label, number)
    if not place.can_change or place.role is ValueRole.STATIC or place.label in state.history.fixed:
        return False
    if not state.traces_numbers or place.step in state.names.typed:
        return False
    is_given = place.role is not ValueRole.STATE and isinstance(number, float)
    return varies or is_given or place.is_stored


def follow_tuple(state: State, value: Any, name: str, place: Place) -> Any:
    """Follow the items of a tuple or a slice. Return a new one if any has a stand-in."""
    kind, source = type(value), state.source
    source.require(f"type({name}) is {source.constant(kind)}", place.label)
    if kind is slice:
        items, name = (value.start, value.stop, value.step), source.read(_SLICE.format(name))
    else:
        items = tuple(value)
        follow_class(state, kind)
        if guard_many_plain(state, items, name, place.label, place.role):
            return value
        source.require(f"len({name}) == {len(items)}", f"the length of {place.label}")
    can_change = place.can_change and (kind in (tuple, slice) or hasattr(kind, "_fields"))
    within = place._replace(step=ANY, can_change=can_change)
    shown = [
        state.follow(x, within._replace(expression=f"{name}[{at}]", label=f"{place.label}[{at}]"))
        for at, x in enumerate(items)
    ]
    if all(map(is_, shown, items)):
        return value
    return slice(*shown) if kind is slice else tuple.__new__(kind, shown)


def guard_many_plain(state: State, items: Any, name: str, label: str, role: ValueRole) -> bool:
    """Guard a long run of plain values with one test. Return False if `items` are no such run."""
    kinds = set(map(type, items)) if len(items) > _MANY else {object}
    if not kinds <= PLAIN or (role is ValueRole.ARGUMENT and float in kinds):
        return False
    state.source.require(state.source.call(_are_same, name, state.source.constant(items)), label)
    return True


def _are_same(items: Any, before: Any) -> bool:
    if len(items) != len(before):
        return False
    return all(map(is_, items, before)) or all(map(is_same_value, items, before))
