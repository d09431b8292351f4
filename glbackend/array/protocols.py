"""The protocols through which NumPy and pickle call a tensor.

Their answers are built on the public functions, which lie above this package. So each is a generic
function, and `numpy`, `numpy_calls` and `pickling` register its version for a class of tensor.
Callers use `.dispatch`, so that no frame of functools hides the user's line from a warning.
"""

from collections.abc import Callable, Collection
from functools import singledispatch
from typing import Any

import numpy as np


@singledispatch
def call_function(
    tensor: object,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    return NotImplemented


@singledispatch
def call_ufunc(
    tensor: object, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    return NotImplemented


@singledispatch
def pickled(tensor: object) -> tuple[Any, ...]:
    raise TypeError(f"a {type(tensor).__name__} has no pickle format")
