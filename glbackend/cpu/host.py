"""Calls the NumPy function behind an operation that has no shader."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glbackend.core.dtypes import Array, as_dtype
from glbackend.kernels.host import Host


def call_on_read_only(
    function: Callable[..., Any], operands: Sequence[Array], options: Sequence[Any]
) -> list[Array]:
    """Call `function` on read-only views of `operands`, and make its results contiguous."""
    views = [operand.view() for operand in operands]
    for view in views:
        view.flags.writeable = False
    with np.errstate(all="ignore"):
        result = function(*views, *options)
    results = result if isinstance(result, tuple) else (result,)
    return [np.asarray(array, as_dtype(array.dtype), order="C") for array in results]


def run_host(operation: Host, operands: Sequence[Array]) -> list[Array]:
    """Run the operation, and check that its results have the shapes and dtypes it declares."""
    results = call_on_read_only(operation.function, operands, operation.options)
    found = tuple((array.shape, array.dtype) for array in results)
    if found != operation.results:
        raise ValueError(
            f"{operation.name} gave {_described(found)}, and {_described(operation.results)} when "
            "it was traced. A shape that depends on values cannot be replayed: call it outside "
            "the jitted function"
        )
    return [array.reshape(-1) for array in results]


def _described(specs: Sequence[tuple[Any, Any]]) -> str:
    return ", ".join(f"{dtype} {shape}" for shape, dtype in specs)
