"""The hooks through which NumPy and pickle call a tensor.

Their implementations need the public functions, so they live in layers above this package.
"""

from functools import cache, singledispatch
from importlib import import_module
from typing import Any


@cache
def numpy_rules() -> Any:
    """Import the module that answers NumPy's calls. A program that makes none never loads it."""
    return import_module("glbackend.numpy._dispatch")


@singledispatch
def pickled(tensor: object) -> tuple[Any, ...]:
    """Return what `__reduce__` gives. Each array class registers its own format."""
    raise TypeError(f"a {type(tensor).__name__} has no pickle format")
