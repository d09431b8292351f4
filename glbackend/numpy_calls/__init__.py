"""Answers NumPy's own functions when they are given plain tensors.

`glbackend.numpy` does the work. It is loaded by the first such call, so that a program which makes
none does not pay for the import.
"""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any

import numpy as np

from glbackend.array import protocols
from glbackend.array.tensor import Tensor


@cache
def _answers() -> tuple[Callable[..., Any], Callable[..., Any]]:
    from glbackend.numpy_calls.dispatch import call_function, call_ufunc

    return call_function, call_ufunc


@protocols.call_function.register
def _call_function(
    tensor: Tensor,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    return _answers()[0](tensor, function, types, arguments, options)


@protocols.call_ufunc.register
def _call_ufunc(
    tensor: Tensor, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    return _answers()[1](tensor, ufunc, method, inputs, options)
