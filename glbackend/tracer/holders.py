"""Adapters that read, compare, restore and write each kind of object that holds Python's state."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

from glbackend.tracer.kinds import MISSING, slot_names, slot_value
from glbackend.tracer.names import ANY, Access, Names
from glbackend.tracer.source import ReplaySource

LOG_METHODS = {("attribute", name) for name in ("append", "extend", "add")}


class ValueRole(Enum):
    """What a value is to the function. It decides which values get stand-ins."""

    ARGUMENT = auto()
    FIELD = auto()  # of a dataclass that is an argument
    STATIC = auto()
    STATE = auto()


class Place(NamedTuple):
    """Where a value was found."""

    expression: str
    label: str
    step: Access = ANY
    role: ValueRole = ValueRole.STATE
    can_change: bool = False  # a stand-in can be put there
    is_stored: bool = False  # the function may assign to it
    is_direct: bool = False  # it is an argument, or in a tuple that is, so no one else sees it


class Holder:
    """An object with places in it, and what they held when the trace first saw it."""

    setter: Any  # of the target, a key and a value
    deleter: Any
    is_surveyable = False  # compiled code reads every place, for the object's `==` and `repr`
    is_whole = False  # every place is followed, and so is how many there are

    def __init__(self, target: Any, name: str, label: str, role: ValueRole) -> None:
        """`name` is the target's variable in the guard, and `label` is what messages call it."""
        self.target, self.name, self.label, self.role = target, name, label, role
        self.before = self.contents()
        self.given = self.before.copy()  # with the stand-ins
        self.routes: set[Access] = set()  # by which code gets at the target
        self.followed: set[Any] = set()
        self.is_exposed = False  # a helper such as `copy.copy` has been given its object
        self.stamp: Any = None  # the counts of code objects and routes when it was last visited

    def contents(self) -> dict[Any, Any]:
        """Copy what the places hold now, by their keys."""
        raise NotImplementedError

    def current(self, key: Any) -> Any:
        return self.contents().get(key, MISSING)

    def read(self, source: ReplaySource, key: Any) -> str:
        """Write the expression with which the guard reads one place."""
        raise NotImplementedError

    def label_of(self, key: Any) -> str:
        return f"{self.label}.{key}"

    def steps_to(self, key: Any, names: Names) -> list[Access]:
        """List the steps by which the code may load or store a place."""
        raise NotImplementedError

    def wanted(self, names: Names) -> Iterator[tuple[Any, Access]]:
        """Yield each place that the code may use, with a step that leads to it."""
        for key in self.before:
            for step in self.steps_to(key, names):
                yield key, step

    def may_be_stored(self, key: Any, names: Names) -> bool:
        return (
            names.writes_any
            or self.is_exposed
            or not names.stored.isdisjoint(self.steps_to(key, names))
        )

    def absent(self, names: Names) -> set[Any]:
        """Collect the keys that the code may look up, but that the object lacks."""
        return set()

    def require_absent(self, source: ReplaySource, keys: set[Any]) -> None:
        lacks = f"{self.name}.keys().isdisjoint({source.constant(frozenset(keys))})"
        source.require(lacks if self.before else f"not {self.name} or {lacks}", self.label)

    def changes(self) -> dict[Any, Any]:
        """Find the places that hold something other than what the function was given."""
        now, given = self.contents(), self.given
        changed = {key: x for key, x in now.items() if x is not given.get(key, MISSING)}
        return changed | {key: MISSING for key in given if key not in now}

    def put(self, key: Any, value: Any) -> None:
        """Assign to a place, or delete it if `value` is `MISSING`."""
        if value is MISSING:
            discard(self.deleter, self.target, key)
        else:
            self.setter(self.target, key, value)

    def _attribute_steps(self, key: Any, names: Names, is_open: bool) -> list[Access]:
        step = ("attribute", key)
        if not _is_special(key):
            if self.is_exposed or (is_open and names.reads_any):
                return [ANY]
            if is_open and names.writes_any:
                return [step]
        return [step] if key in names.attributes else []


class Namespace(Holder):
    """The dict of an object's attributes, or of a module's globals."""

    setter, deleter = staticmethod(dict.__setitem__), staticmethod(dict.__delitem__)

    def __init__(self, target: Any, name: str, label: str, role: ValueRole) -> None:
        super().__init__(target, name, label, role)
        self.has_attributes = False  # code reaches it through its object
        self.is_open = True  # also by `getattr` and the like
        self.globals: set[Access] = set()  # that its own functions use

    def contents(self) -> dict[Any, Any]:
        return dict(self.target)

    def current(self, key: Any) -> Any:
        return self.target.get(key, MISSING)

    def read(self, source: ReplaySource, key: Any) -> str:
        return f"{self.name}[{source.constant(key)}]"

    def label_of(self, key: Any) -> str:
        return f"{self.label}.{key}".removeprefix("__main__.")

    def wanted(self, names: Names) -> Iterator[tuple[Any, Access]]:
        keys: Iterable[Any] = self.before
        if not self.steps_to("", names):  # so only the keys that are named can be wanted
            named = {"__call__", *(key for _, key in self.globals)}
            keys = [x for x in keys if x in names.attributes or x in named]
        return ((key, step) for key in keys for step in self.steps_to(key, names))

    def steps_to(self, key: Any, names: Names) -> list[Access]:
        steps = [("global", key)] if ("global", key) in self.globals else []
        if self.has_attributes:
            steps += self._attribute_steps(key, names, self.is_open)
        if ("global", "globals") in self.globals and not _is_special(key):
            steps.append(ANY)
        return steps

    def may_be_stored(self, key: Any, names: Names) -> bool:
        if ("global", "globals") in self.globals:
            return not _is_special(key)
        is_open = self.is_exposed or (names.writes_any and self.has_attributes and self.is_open)
        return is_open or not names.stored.isdisjoint(self.steps_to(key, names))

    def absent(self, names: Names) -> set[Any]:
        keys = {key for kind, key in self.globals if (kind, key) in names.after}
        if self.has_attributes:
            keys |= {key for kind, key in names.after if kind == "attribute"}
        return {key for key in keys - self.before.keys() if not _is_special(key)}


class ClassNamespace(Namespace):
    setter, deleter = staticmethod(type.__setattr__), staticmethod(type.__delattr__)  # type: ignore[assignment]

    def contents(self) -> dict[Any, Any]:
        return dict(vars(self.target))

    def current(self, key: Any) -> Any:
        return vars(self.target).get(key, MISSING)

    def read(self, source: ReplaySource, key: Any) -> str:
        return f"{source.constant(vars(self.target))}[{source.constant(key)}]"

    def steps_to(self, key: Any, names: Names) -> list[Access]:
        return [ANY] if key == "__call__" else super().steps_to(key, names)

    def may_be_stored(self, key: Any, names: Names) -> bool:
        return not _is_special(key) and super().may_be_stored(key, names)

    def require_absent(self, source: ReplaySource, keys: set[Any]) -> None:
        present = source.constant(vars(self.target).keys())
        source.require(f"{present}.isdisjoint({source.constant(frozenset(keys))})", self.label)


class SystemModule(Namespace):
    """A module such as `os` or `time`. Only the attributes that code loads from it are followed."""

    def wanted(self, names: Names) -> Iterator[tuple[Any, Access]]:
        steps = names.following(self.routes)
        keys = names.attributes if ANY in steps else {key for _, key in steps}
        found = (keys & self.before.keys()) - {"stdout", "stderr"}  # those are only printed to
        if not names.reads_any_module:
            found.discard("modules")  # the watcher follows the entries that the code names
        return ((key, ("attribute", key)) for key in sorted(found) if not _is_special(key))

    def may_be_stored(self, key: Any, names: Names) -> bool:
        return ("attribute", key) in names.stored


class Slots(Holder):
    """The attributes of an object whose class has `__slots__`."""

    setter, deleter = staticmethod(object.__setattr__), staticmethod(object.__delattr__)

    def contents(self) -> dict[Any, Any]:
        found = {key: slot_value(self.target, key) for key in slot_names(type(self.target))}
        return {key: value for key, value in found.items() if value is not MISSING}

    def read(self, source: ReplaySource, key: Any) -> str:
        return source.call(object.__getattribute__, self.name, source.constant(key))

    def steps_to(self, key: Any, names: Names) -> list[Access]:
        return self._attribute_steps(key, names, True)

    def absent(self, names: Names) -> set[Any]:
        unset = set(slot_names(type(self.target))) - self.before.keys()
        return {key for key in unset if names.reads_any or ("attribute", key) in names.after}

    def require_absent(self, source: ReplaySource, keys: set[Any]) -> None:
        for key in keys:
            value = source.call(slot_value, self.name, source.constant(key))
            source.require(f"{value} is {source.constant(MISSING)}", self.label_of(key))


class Cell(Holder):
    """A variable that a closure shares. Its label is the variable's name."""

    setter, deleter = staticmethod(setattr), staticmethod(delattr)
    variable = ""

    def contents(self) -> dict[Any, Any]:
        try:
            return {"cell_contents": self.target.cell_contents}
        except ValueError:  # it has not been assigned yet
            return {}

    def read(self, source: ReplaySource, key: Any) -> str:
        return f"{self.name}.cell_contents"

    def label_of(self, key: Any) -> str:
        return self.label

    def steps_to(self, key: Any, names: Names) -> list[Access]:
        step = ("cell", self.variable)
        return [step] if step in names.after or step in names.stored else []

    def may_be_stored(self, key: Any, names: Names) -> bool:
        return ("cell", self.variable) in names.stored


class ItemHolder(Holder):
    """A dict. If the code only subscripts it with literal keys, only those items are followed."""

    def __init__(self, target: Any, name: str, label: str, role: ValueRole) -> None:
        self.base: Any = OrderedDict if isinstance(target, OrderedDict) else dict
        self.setter, self.deleter = self.base.__setitem__, self.base.__delitem__
        super().__init__(target, name, label, role)
        self.values = ""  # the guard's list of them, once it is whole
        self._places: dict[Any, int] = {}

    def contents(self) -> dict[Any, Any]:
        return dict(self.base.items(self.target))

    def current(self, key: Any) -> Any:
        return dict.get(self.target, key, MISSING)

    def is_needed_whole(self, names: Names) -> bool:
        """Tell whether the code needs all of it, though only parts are followed so far."""
        if self.is_whole:
            return False
        uses = names.following(self.routes)
        return any(kind != "key" for kind, _ in uses) or type(self.target) is not dict

    def listed(self, source: ReplaySource, part: str) -> str:
        return f"[*{source.call(getattr(self.base, part), self.name)}]"

    def read(self, source: ReplaySource, key: Any) -> str:
        if not self.is_whole:
            return f"{self.name}[{source.constant(key)}]"
        self._places = self._places or {key: at for at, key in enumerate(self.before)}
        return f"{self.values}[{self._places[key]}]"

    def label_of(self, key: Any) -> str:
        return f"{self.label}[{key!r}]" if type(key) in (str, int) else f"{self.label}[...]"

    def wanted(self, names: Names) -> Iterator[tuple[Any, Access]]:
        if not self.is_whole:
            yield from ((x[1], x) for x in names.following(self.routes) if x[1] in self.before)

    def may_be_stored(self, key: Any, names: Names) -> bool:
        return self.is_whole or ("key", key) in names.stored & names.following(self.routes)

    def absent(self, names: Names) -> set[Any]:
        steps = set() if self.is_whole else names.following(self.routes) & names.after.keys()
        return {key for _, key in steps} - self.before.keys()

    def is_rearranged(self) -> bool:
        """Tell whether its keys, or their order, have changed."""
        return self.is_whole and [*map(id, self.contents())] != [*map(id, self.before)]

    def entries(self, contents: dict[Any, Any]) -> list[Any]:
        return list(contents.items())


class ElementHolder(ItemHolder):
    """A list, a deque or a set. One that the code only adds to is a log, and is not followed."""

    def __init__(self, target: Any, name: str, label: str, role: ValueRole) -> None:
        self.base = next(x for x in (list, deque, set) if isinstance(target, x))
        self.setter = getattr(self.base, "__setitem__", None)
        Holder.__init__(self, target, name, label, role)

    def contents(self) -> dict[Any, Any]:
        return dict(enumerate(self.base.__iter__(self.target)))

    def current(self, key: Any) -> Any:
        is_there = self.base is not set and key < self.base.__len__(self.target)
        return self.base.__getitem__(self.target, key) if is_there else MISSING

    def is_needed_whole(self, names: Names) -> bool:
        is_window = self.base is deque and self.target.maxlen is not None
        unread = set() if is_window else LOG_METHODS
        return not self.is_whole and not names.following(self.routes) <= unread

    def listed(self, source: ReplaySource, part: str) -> str:
        is_list = type(self.target) is list
        return self.name if is_list else f"[*{source.call(self.base.__iter__, self.name)}]"

    def read(self, source: ReplaySource, key: Any) -> str:
        return f"{self.values}[{key}]"

    def wanted(self, names: Names) -> Iterator[tuple[Any, Access]]:
        return iter(())

    def may_be_stored(self, key: Any, names: Names) -> bool:
        return self.is_whole

    def absent(self, names: Names) -> set[Any]:
        return set()

    def changes(self) -> dict[Any, Any]:
        return super().changes() if self.is_whole else {}

    def is_rearranged(self) -> bool:
        if self.base is set:
            return bool(self.changes())
        return self.is_whole and self.base.__len__(self.target) != len(self.before)

    def entries(self, contents: dict[Any, Any]) -> list[Any]:
        return list(contents.values())


def _is_special(key: Any) -> bool:
    return type(key) is str and key.startswith("__")


def discard(deleter: Callable[[Any, Any], None], target: Any, key: Any) -> None:
    """Delete a place, if it is there."""
    with suppress(KeyError, AttributeError, ValueError):
        deleter(target, key)


def refill_builtin(base: Any, container: Any, entries: Iterable[Any]) -> None:
    """Replace a container's contents, using only the methods of its built-in class `base`."""
    base.clear(container)
    if issubclass(base, dict):
        for key, value in entries:
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, entries)
