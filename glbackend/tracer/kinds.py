"""Classifies Python's objects by how much a trace can know about them."""

import gc
import sys
import sysconfig
from collections import ChainMap, Counter, OrderedDict, UserDict, UserList, defaultdict, deque
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache, partial, partialmethod
from operator import methodcaller
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

MISSING: Any = object()
PLAIN = {type(None), type(...), bool, int, float, complex, str, bytes, range}
CACHE = type(lru_cache(len))

# These keep no state of the user's that a name in their code would lead to.
_LIBRARIES = {
    *("glbackend", "numpy", "moderngl", "onnx", "pandas", "torch", "PIL", "matplotlib", "tqdm"),
    *("pytest", "_pytest"),
}
# But these keep Python state from call to call.
_FOLLOWED = {"glbackend.optim", "glbackend.sparse.arrays", "glbackend.sparse.patterns"}
_PYTHONS_FOLDER = sysconfig.get_path("stdlib")

# The classes of Python's library whose instances are no more than their attributes and items.
_RECORDS = {
    *(object, SimpleNamespace, tuple, list, dict, set),
    *(ChainMap, Counter, OrderedDict, UserDict, UserList, defaultdict, deque),
}
_RECORD_MODULES = ("abc", "argparse", "collections.abc", "typing")
_IS_HEAP_TYPE = 1 << 9  # which a class that is written in C mostly is not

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
    **dict.fromkeys(map(type, ({}.keys(), {}.values(), {}.items())), ("mapping",)),
}
# Classes of libraries, by name so that none is imported: how to read what these keep inside,
READERS = {
    "Event": methodcaller("is_set"),
    "ContextVar": methodcaller("get", None),
    "Logger": methodcaller("getEffectiveLevel"),
}
# and those whose attributes are all followed.
READ_BY_THEIR_METHODS = {"RawConfigParser", "SectionProxy", "ABCPolyBase", "poly1d"}
# Python's modules that talk to the operating system. `system.py` judges their functions.
SYSTEM_MODULES = {
    *("os", "posix", "nt", "posixpath", "ntpath", "genericpath", "io", "sys"),
    *("time", "datetime", "thread", "threading"),
}
# The libraries that keep no state, or whose state the tracer follows.
_OPEN_PACKAGES = SYSTEM_MODULES | {
    *("glbackend", "numpy", "ml_dtypes", "pytest", "builtins", "math", "cmath", "operator", "abc"),
    *("argparse", "bisect", "collections", "configparser", "contextlib", "contextvars", "copy"),
    *("dataclasses", "enum", "fractions", "functools", "inspect", "itertools", "json", "keyword"),
    *("logging", "numbers", "random", "re", "statistics", "string", "types", "typing"),
    *("pathlib", "warnings", "weakref"),
}


@cache
def is_library(module: str | None) -> bool:
    """Tell whether a module is Python's own, or another whose code a trace does not follow."""
    package = str(module).partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES and module not in _FOLLOWED
    # A user's module may have such a name too.
    return (getattr(sys.modules.get(package), "__file__", None) or _PYTHONS_FOLDER).startswith(
        _PYTHONS_FOLDER
    )


def is_users(kind: type) -> bool:
    """Tell whether a class is written in Python and belongs to no such library."""
    own = vars(kind)
    is_in_c = isinstance(own.get("__new__"), BuiltinFunctionType) or isinstance(
        own.get("__init__"), WrapperDescriptorType
    )
    if is_in_c or not kind.__flags__ & _IS_HEAP_TYPE or type(kind.__module__) is not str:
        return False
    # One that `exec` made may have no module of its own.
    return kind.__module__ == "builtins" or not is_library(kind.__module__)


def is_record(kind: type) -> bool:
    """Tell whether an instance of `kind` consists only of its items and attributes."""
    return kind is not object and all(
        base in _RECORDS
        or base.__module__ in _RECORD_MODULES
        or is_users(base)
        or (tuple in base.__bases__ and "_fields" in vars(base))  # any library's named tuple
        for base in kind.__mro__
    )


def standard_classes(kind: type) -> set[str]:
    """Name those of a class's bases that are Python's or NumPy's."""
    packages = ((x, str(x.__module__).partition(".")[0]) for x in kind.__mro__)
    standard = sys.stdlib_module_names | {"numpy"}
    return {x.__name__ for x, package in packages if package in standard and is_library(package)}


def hides_state(value: Any) -> bool:
    """Tell whether `value` belongs to a library that may keep state where a trace cannot see it."""
    kind = type(value)
    bases = (value if issubclass(kind, type) else kind).__mro__
    modules = [x.__module__ for x in bases if not is_users(x)]
    if kind is ModuleType and is_library(value.__name__):
        modules.append(value.__name__)
    elif kind is BuiltinFunctionType or (kind is FunctionType and is_library(value.__module__)):
        modules.append(value.__module__ or "builtins")
    return any(str(x).lstrip("_").partition(".")[0] not in _OPEN_PACKAGES for x in modules)


def is_value(value: Any) -> bool:
    """Tell whether `value` is immutable and compares by content, as a dtype or a Fraction does."""
    kind: Any = type(value)
    return kind.__hash__ is not None and kind.__eq__ is not object.__eq__


def is_traceable_number(value: Any) -> bool:
    """Tell whether `value` can have a stand-in. A bool cannot, since code may test it with `is`."""
    kind = type(value)
    is_numpys = issubclass(kind, np.number) and not issubclass(kind, np.timedelta64)
    return is_numpys or kind in (int, float, complex)


def attributes_of(value: Any) -> dict[str, Any] | None:
    """Find an object's own `__dict__`, without running code of the user's."""
    base: Any = next(x for x in type(value).__mro__ if not is_users(x))
    try:
        found = base.__getattribute__(value, "__dict__")
    except AttributeError:
        return None
    return found if isinstance(found, dict) else None


def slot_names(kind: type) -> list[str]:
    owners = (x for x in kind.__mro__ if "__slots__" in vars(x))
    return [key for x in owners for key, y in vars(x).items() if type(y) is MemberDescriptorType]


def slot_value(target: Any, key: str) -> Any:
    try:
        return object.__getattribute__(target, key)
    except AttributeError:
        return MISSING


def cached(cache: Any, count: int | None = None) -> tuple[int, tuple[Any, ...]]:
    """Read the `count` oldest entries of an `lru_cache`: a hash of the keys, and the results."""
    # Only the collector can see them: a key, a result and a type for each link, and then the table.
    parts = gc.get_referents(cache)
    table = [x for x in parts if type(x) is dict and x is not vars(cache)][-1]
    keys = tuple(table)[:count]
    if cache.cache_info().maxsize is None:
        return hash(keys), tuple(table.values())[:count]
    results = {id(parts[at]): parts[at + 1] for at in range(1, 3 * len(table), 3)}
    return hash(keys), tuple([results[id(key)] for key in keys])


def held_by(roots: Iterable[Any]) -> list[Any]:
    """List what caches and closures refer to, through containers but not through other objects."""
    found: dict[int, Any] = {}
    stack = [y for x in roots for y in (gc.get_referents(x) if type(x) is CACHE else [x])]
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
