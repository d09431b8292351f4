"""Takes apart values that are nested in tuples, lists and dicts, and puts them together again."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

_DICTS = (dict, OrderedDict)


def flatten(value: Any, leaves: list[Any], mutables: list[Any] | None = None) -> Hashable:
    """The structure of `value`. Its leaves go to `leaves`, its lists and dicts to `mutables`."""
    kind: Any = type(value)
    if kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_fields")):
        return kind, None, tuple([flatten(item, leaves, mutables) for item in value])
    if kind is not list and kind not in _DICTS:
        leaves.append(value)
        return None
    keys, items = (None, value) if kind is list else (_typed(value), value.values())
    structure = kind, keys, tuple([flatten(item, leaves, mutables) for item in items])
    if mutables is not None:
        mutables.append(value)
    return structure


def rebuild(structure: Any, leaves: Iterator[Any]) -> Any:
    """The inverse of `flatten`."""
    if structure is None:
        return next(leaves)
    kind, keys, parts = structure
    items = [rebuild(part, leaves) for part in parts]
    if keys is not None:
        return kind(zip([key for key, _ in keys], items, strict=True))
    return kind(items) if kind in (tuple, list) else kind._make(items)


def _typed(keys: Iterable[Hashable]) -> tuple[tuple[Hashable, type], ...]:
    """With their types, since 1 equals 1.0."""
    return tuple([(key, type(key)) for key in keys])
