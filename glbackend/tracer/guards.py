"""Writes the tests of a guard that are known only once the traced function has returned."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from types import CellType, FunctionType
from typing import Any

import numpy as np

from glbackend.array.tensor import Backend, Tensor, scopes
from glbackend.tracer.changes import Write
from glbackend.tracer.holders import Namespace, Place
from glbackend.tracer.kinds import held_by, is_record
from glbackend.tracer.names import ANY
from glbackend.tracer.source import Miss
from glbackend.tracer.state import State

_ALIASING = "which of its values are the same object"


def guard_remaining_places(state: State, writes: list[Write]) -> None:
    """Guard the places that were absent, and those that may have been assigned their old value."""
    names, source = state.names, state.source
    written = {(holder, key) for holder, key, _ in writes}
    for holder in list(state.holders.values()):
        for key, step in list(holder.wanted(names)):
            value = holder.before[key]
            if key in holder.followed or (holder, key) in written:
                continue
            # A place that was given the value which it already had shows no change.
            is_new_each_time = is_record(type(value)) or isinstance(value, Tensor | np.ndarray)
            if id(value) in state.known or isinstance(value, tuple) or not is_new_each_time:
                state.follow(value, Place(holder.read(source, key), holder.label_of(key), step))
        if type(holder) is Namespace and ANY in holder.steps_to("", names):
            source.require(f"len({holder.name}) == {len(holder.before)}", holder.label)
        if absent := holder.absent(names):
            holder.require_absent(source, absent)


def guard_identities(state: State, kept_functions: Iterable[Callable[..., Any]]) -> None:
    """Require that distinct objects stay distinct, and that those used by identity stay.

    `kept_functions` are steps of the graph. At later calls they run with the objects that they hold
    now.
    """
    source, everything = state.source, {x.name: x for x in state.known.values()}.values()
    held = set(map(id, held_by([*state.caches, *kept_functions])))
    groups: defaultdict[Any, list[str]] = defaultdict(list)
    for name, value, shown, label, _ in everything:
        kind = type(value)
        is_state = not state.inputs.is_argument(value) and shown is value
        is_mutable = is_record(kind) or isinstance(value, Tensor | np.ndarray)
        is_held = is_state and is_mutable and (state.names.uses("hash") or id(value) in held)
        if is_held or id(value) in state.identified:
            source.require_same(name, value, f"which object {label} is")
        if is_mutable or kind in (FunctionType, CellType):
            groups[value.__code__ if kind is FunctionType else kind].append(name)
    for group in groups.values():
        if len(group) == 2:
            source.require(" is not ".join(group), _ALIASING)
        elif len(group) > 2:
            source.require(f"len({{*map(id, ({', '.join(group)}))}}) == {len(group)}", _ALIASING)


def guard_peeked(state: State) -> None:
    """Require that the captured tensors whose values Python has read do not change."""
    source, trace = state.source, state.trace
    for real, shadow in trace.shadows.items():
        if shadow.node not in trace.peeked:
            continue
        if shadow.storage.version:
            raise ValueError(trace.needs_value)
        found, version = state.inputs.by_storage.get(real), shadow.version
        if found is None:
            label, storage = "a captured tensor", source.constant(real)
        else:
            label, storage = found.label, f"{found.name}._storage"
            version = version if found.stand_in is None else found.tensor._storage.version
            source.require_same(found.name, found.tensor, f"{label}, which Python reads,")
        stale = Miss(f"{label}, which Python reads, changes", is_stale=True)
        source.require(f"{storage}.version == {version}", stale)


def guard_default_backend(state: State, backend: Backend | None) -> None:
    """Require the same default backend, unless a tensor decided where the work goes."""
    inputs, source = state.inputs, state.source
    uploaded = {x.storage for x in inputs.uploads}
    is_decided = not state.trace.shadows.keys() <= uploaded or any(
        x.is_argument and x.array is None for x in inputs.by_storage.values()
    )
    if (backend is not None or uploaded) and not is_decided:
        default = scopes.innermost()
        same = "None" if default is None else inputs.backend_name(default)
        source.require(f"{source.call(scopes.innermost)} is {same}", "the default backend")
