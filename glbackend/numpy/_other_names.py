"""Gives a module of this namespace each of NumPy's names that it does not define."""

from collections.abc import Callable
from functools import cache, wraps
from inspect import isroutine
from types import ModuleType
from typing import Any

import numpy as np

from glbackend.numpy._functions import run
from glbackend.numpy._help import document
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._ufunc import ufunc


def other_names(module: ModuleType) -> Callable[[str], Any]:
    """Make a module's `__getattr__`, which turns NumPy's other functions into fallbacks."""

    @cache
    def lookup(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"module 'glbackend.{module.__name__}' has no attribute {name!r}")
        original = getattr(module, name)
        if isinstance(original, np.ufunc):
            return ufunc(original)
        if not (isroutine(original) or hasattr(original, "_implementation")):
            return original

        @wraps(original, updated=())
        def fallback(*arguments: Any, **options: Any) -> Any:
            return run(ndarray, None, original, arguments, options)

        fallback.__module__ = f"glbackend.{module.__name__}"
        return document(fallback, original, f"Run NumPy's `{name}` on host copies of the arrays.")

    return lookup
