"""Follows the Python state that a traced function can reach, and writes the guard for it.

It starts from the arguments and the function. Just before a piece of the user's code first runs, it
follows the names in that code: globals, closure cells, attributes and items. Tensors become inputs,
a number that changes gets a stand-in, and anything else must be the same at a later call.
"""

from types import (
    CodeType,
)
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.graph.scalars import TracedScalar
from glbackend.tracer import snapshots
from glbackend.tracer.holders import (
    Holder,
    ItemHolder,
    Place,
    ValueRole,
)
from glbackend.tracer.inputs import is_foreign_array
from glbackend.tracer.kinds import (
    PLAIN,
    is_traceable_number,
)
from glbackend.tracer.names import ANY, Access, names_in
from glbackend.tracer.namespaces import follow_scopes
from glbackend.tracer.objects import follow_object
from glbackend.tracer.snapshots import Snapshot
from glbackend.tracer.source import Miss
from glbackend.tracer.state import Known, State
from glbackend.tracer.values import follow_plain, follow_tuple, guard_many_plain


class Follower(State):
    """Visits each place that the code names, until no new place turns up."""

    def prepare_for(self, code: CodeType) -> None:
        """Follow the names of code that is about to run."""
        self.ran[id(code)] = code
        self.accounted.update(id(x) for x in code.co_consts if type(x) is CodeType)
        self.names.add(names_in(code))
        if code.co_name.startswith("__"):  # a method that Python calls by itself
            self.names.after["attribute", code.co_name].add(ANY)
            self.names.attributes.add(code.co_name)
        for known in self.waiting.pop(id(code), ()):
            follow_scopes(self, known)
        self.settle()

    def settle(self) -> None:
        """Follow every place that the names so far lead to."""
        self.is_settled = False
        while not self.is_settled:
            self.is_settled = True
            for holder in list(self.holders.values()):
                if holder.stamp != (stamp := (len(self.ran), len(holder.routes))):
                    holder.stamp = stamp
                    self._follow_places(holder)
        unread, self.unread_arrays = self.unread_arrays, []
        for known in unread:
            if self.names.following(known.routes) <= snapshots.OUTLINE:
                self.unread_arrays.append(known)
            elif not self.only_looks:
                self._guard_elements(known)

    def _follow_places(self, holder: Holder) -> None:
        if isinstance(holder, ItemHolder) and holder.is_needed_whole(self.names):
            self.follow_whole(holder)
        if holder.is_surveyable and self.names.surveys:
            holder.is_exposed |= ANY in self.names.following(holder.routes)
        for key, step in holder.wanted(self.names):
            self._visit(holder, key, step)

    def follow(self, value: Any, place: Place) -> Any:
        kind, source = type(value), self.source
        if kind in PLAIN or (issubclass(kind, np.generic) and not issubclass(kind, np.void)):
            return follow_plain(self, value, place)
        if kind is TracedScalar or self.inputs.is_made_inside(value):
            return value
        name = source.read(place.expression)
        if issubclass(kind, tuple) or kind is slice:
            return follow_tuple(self, value, name, place)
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
            follow_object(self, known, place)
        return shown

    def _stand_in(self, value: Any, name: str, place: Place) -> Any:
        """Make a tensor or an array an input of the trace. Return anything else as it is."""
        if isinstance(value, Tensor):
            return self.inputs.tensor(value, name, place)
        is_given = place.role in (ValueRole.ARGUMENT, ValueRole.FIELD) and place.can_change
        if (
            is_given
            and is_foreign_array(value)
            and place.label not in ("self", *self.history.fixed)
        ):
            if place.role is ValueRole.FIELD:
                self.optional[place.label] = type(value)
            return self.inputs.array(value, name, place.label)
        return value

    def follow_whole(self, holder: ItemHolder) -> None:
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
        if holder.followed or not guard_many_plain(
            self, list(before.values()), holder.values, label, holder.role
        ):
            for key in before:
                self._visit(holder, key, ANY)

    def _visit(self, holder: Holder, key: Any, step: Access) -> None:
        """Follow the value in one place of a holder, and put its stand-in there if it has one."""
        value, names = holder.before[key], self.names
        if key in holder.followed:
            self._add_route(value, step)
            return
        if step != ANY and step not in names.after and not is_traceable_number(value):
            return  # it is only assigned to
        holder.followed.add(key)
        is_stored = step in names.stored or (holder.is_whole and ("key", key) in names.stored)
        if step == ANY and not holder.is_whole:
            is_stored = ("attribute", key) in names.stored
        is_free = holder.current(key) is value and holder.setter is not None and not self.only_looks
        expression, label = holder.read(self.source, key), holder.label_of(key)
        shown = self.follow(value, Place(expression, label, step, holder.role, is_free, is_stored))
        if shown is not value:
            holder.given[key] = shown
            holder.put(key, shown)

    def _add_route(self, value: Any, step: Access) -> None:
        """Note one more way in which the code gets at a known value."""
        known = self.known.get(id(value))
        if known is not None and step not in known.routes:
            known.routes.add(step)
            self.is_settled = False

    def _guard_elements(self, known: Known) -> None:
        """Require that a captured array has the elements that it has now."""
        snapshot = self.arrays[id(known.value)] = Snapshot.of(known.value)
        changed = Miss(f"the elements of {known.label} change; make it a tensor", is_stale=True)
        matches = f"{self.source.constant(snapshot)}.matches({known.name})"
        is_another = f"{known.name} is not {self.source.weakly(known.value)}"
        self.source.require(f"(same := {matches}) or {is_another}", changed)
        self.source.require("same", changed._replace(is_stale=False))
