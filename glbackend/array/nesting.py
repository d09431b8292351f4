"""Walks values that are nested in tuples, lists, dicts and dataclasses.

`leaves`, `mapped` and `replaced` visit the leaves. `flatten` also describes the structure, which
can be compared, and from which `rebuild` makes the containers again.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from dataclasses import fields, is_dataclass
from functools import cached_property
from operator import is_
from typing import Any

_NUMBERS = {bool, int, float, complex}


class _NestCheck(type):
    def __instancecheck__(cls, value: Any) -> bool:
        kind = type(value)
        if issubclass(kind, tuple):
            return kind is tuple or hasattr(kind, "_fields")
        return issubclass(kind, (list, dict)) or is_dataclass(kind)


class Nest(metaclass=_NestCheck):
    """To `isinstance`, any tuple, named tuple, list, dict or dataclass."""


# Other values for `within`, which says what counts as a container.
SEQUENCES = (list, tuple)
COLLECTIONS = (list, tuple, deque, dict)


class _Blank:
    """An emptied copy of a container, which keeps its class and its other attributes.

    What a `cached_property` has kept is dropped, since that came from the old items.
    """

    def __init__(self, container: Any) -> None:
        self._empty = _copied(container)
        for name in _cached_names(container):
            del vars(self._empty)[name]
        refill(self._empty, dict.fromkeys(items_of(container)) if _is_record(container) else {})

    def __eq__(self, other: object) -> bool:
        return type(other) is _Blank and type(other._empty) is type(self._empty)

    def __hash__(self) -> int:
        return hash(type(self._empty))

    def __repr__(self) -> str:
        return repr(type(self._empty))

    def filled(self, items: dict[Any, Any]) -> Any:
        container = _copied(self._empty)
        refill(container, items)
        return container


class Assignments:
    """Finds what a function assigns in a nest's lists, dicts and dataclasses, by their numbers."""

    def __init__(self, nest: Any) -> None:
        self.containers = containers_in(nest)
        self._items = list(map(items_of, self.containers))
        self._attributes = list(map(_other_attributes, self.containers))

    def keys(self, at: int) -> list[Any]:
        """List the keys of a container's items that were replaced, added or deleted."""
        container, old = self.containers[at], self._items[at]
        new = items_of(container)
        return [x for x in old | new if new.get(x, self) is not old.get(x, self)]

    def attributes(self, at: int) -> dict[str, Any]:
        """Collect the new values of a container's attributes that are not among its items."""
        old, new = self._attributes[at], _other_attributes(self.containers[at])
        return {name: x for name, x in new.items() if x is not old.get(name, self)}


def containers_in(nest: Any) -> list[Any]:
    """List the containers of a nest other than tuples, each after those inside it."""
    if not isinstance(nest, Nest):
        return []
    inner = [x for part in _parts(nest) for x in containers_in(part)]
    return inner if isinstance(nest, tuple) else [*inner, nest]


def leaves(value: Any, within: Any = Nest, skips_numbers: bool = False) -> Iterator[Any]:
    """Yield the leaves of `value`, in order.

    `skips_numbers` passes quickly over each container that holds nothing but Python's numbers.
    """
    if not isinstance(value, within):
        yield value
        return
    parts = value if isinstance(value, SEQUENCES) else _parts(value)
    if not (skips_numbers and _NUMBERS.issuperset(map(type, parts))):
        for x in parts:
            if isinstance(x, within):
                yield from leaves(x, within, skips_numbers)
            else:
                yield x


def mapped(function: Callable[[Any], Any], value: Any, within: Any = Nest) -> Any:
    """Apply `function` to each leaf, and put the results in new containers."""
    if not isinstance(value, within):
        return function(value)
    old = value if isinstance(value, SEQUENCES) else _parts(value)
    new = [mapped(function, x, within) if isinstance(x, within) else function(x) for x in old]
    return new if type(value) is list else _container_like(value, new)


def replaced(function: Callable[[Any], Any], value: Any, within: Any = Nest) -> Any:
    """Apply `function` to each leaf, and copy only the containers in which a leaf changes."""
    if not isinstance(value, within):
        return function(value)
    old = value if isinstance(value, SEQUENCES) else _parts(value)
    new = [replaced(function, x, within) if isinstance(x, within) else function(x) for x in old]
    return value if all(map(is_, new, old)) else _container_like(value, new)


def flatten(value: Any, leaves: list[Any], mutables: list[Any] | None = None) -> Hashable:
    """Add the leaves of `value` to `leaves`, and return its structure.

    Its containers other than tuples are added to `mutables`, each after those inside it.
    """
    kind: Any = type(value)
    if not isinstance(value, Nest):
        leaves.append(value)
        return None
    if isinstance(value, tuple):
        return kind, None, tuple([flatten(item, leaves, mutables) for item in value])
    items = items_of(value)
    # The keys come with their types, since 1 equals 1.0.
    keys = None if isinstance(value, list) else tuple([(key, type(key)) for key in items])
    parts = tuple([flatten(item, leaves, mutables) for item in items.values()])
    if mutables is not None:
        mutables.append(value)
    structure: Any = kind if kind in (list, dict) else _Blank(value), keys, parts
    return structure


def rebuild(structure: Any, leaves: Iterator[Any]) -> Any:
    """Put `leaves` into new containers of the structure that `flatten` gave."""
    if structure is None:
        return next(leaves)
    kind, keys, parts = structure
    items = [rebuild(part, leaves) for part in parts]
    if keys is None and type(kind) is not _Blank:
        return kind(items) if kind in (tuple, list) else kind._make(items)
    names = range(len(items)) if keys is None else [key for key, _ in keys]
    named = dict(zip(names, items, strict=True))
    return named if kind is dict else kind.filled(named)


def leaves_like(structure: Any, value: Any, mismatch: str) -> list[Any]:
    """List the parts of `value` at the leaves of `structure`, or raise the error `mismatch`.

    A tuple can stand for a list, and keys can come in any order.
    """
    if structure is None:
        return [value]
    _, keys, parts = structure
    items = items_of(value) if isinstance(value, dict) or _is_record(value) else None
    if keys is not None and items is not None and items.keys() == {key for key, _ in keys}:
        value = [items[key] for key, _ in keys]
    elif keys is not None or not isinstance(value, tuple | list) or len(value) != len(parts):
        raise ValueError(mismatch)
    return [x for pair in zip(parts, value, strict=True) for x in leaves_like(*pair, mismatch)]


def items_of(container: Any) -> dict[Any, Any]:
    """Copy what a list, a dict or a dataclass holds, by index, key or name."""
    if _is_record(container):
        names = [x.name for x in fields(container) if hasattr(container, x.name)]
        return {name: getattr(container, name) for name in names}
    return dict(enumerate(container) if isinstance(container, list) else container.items())


def refill(container: Any, items: dict[Any, Any]) -> None:
    """Make a container hold `items`, in the form that `items_of` gives."""
    if isinstance(container, list):
        container[:] = items.values()
    elif isinstance(container, dict):
        for key in [key for key in container if key not in items]:
            del container[key]
        for key, item in items.items():
            container[key] = item
    else:
        for name, item in items.items():
            object.__setattr__(container, name, item)  # it may be frozen


def _parts(container: Any) -> Iterable[Any]:
    if isinstance(container, dict):
        return container.values()
    return container if isinstance(container, COLLECTIONS) else items_of(container).values()


def _other_attributes(container: Any) -> dict[str, Any]:
    """Copy a container's attributes, less its fields and the values that it caches."""
    own = getattr(container, "__dict__", container)
    if own is container:
        return {}
    names = own.keys() - (items_of(container) if _is_record(container) else ())
    return {x: own[x] for x in names.difference(_cached_names(container))}


def _cached_names(container: Any) -> list[str]:
    kind, own = type(container), getattr(container, "__dict__", ())
    return [x for x in own if isinstance(getattr(kind, str(x), None), cached_property)]


def _container_like(container: Any, parts: list[Any]) -> Any:
    """Make a container of the same class and keys that holds `parts`. A deque becomes a list."""
    kind = type(container)
    if kind is list or issubclass(kind, deque):
        return parts
    if issubclass(kind, tuple):
        return tuple.__new__(kind if hasattr(kind, "_fields") else tuple, parts)
    items = dict(zip(container if kind is dict else items_of(container), parts, strict=True))
    return items if kind is dict else _Blank(container).filled(items)


def _is_record(value: Any) -> bool:
    return is_dataclass(type(value)) and not isinstance(value, list | dict)


def _copied(container: Any) -> Any:
    if isinstance(container, dict) and getattr(container, "__dict__", None) is container:
        kind: Any = type(container)  # its items are its attributes
        twin = dict.__new__(kind)
        twin.__dict__ = twin
        twin.update(container)
        return twin
    return copy(container)
