"""The protocols through which NumPy and pickle call a tensor.

Their answers are built on the public functions, which lie above this package.
"""

from functools import cache, singledispatch
from importlib import import_module
from typing import Any


@cache
def numpy_rules() -> Any:
    """Load the module that answers NumPy's calls. A program that makes none never pays for it."""
    return import_module("glbackend.numpy._dispatch")


@singledispatch
def pickled(tensor: object) -> tuple[Any, ...]:
    raise TypeError(f"a {type(tensor).__name__} has no pickle format")
