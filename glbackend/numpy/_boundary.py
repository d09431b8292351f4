"""The boundary between a user's code and ours, at which a 0-d result becomes NumPy's scalar.

Our functions call each other's public names. Only the outermost call reads a value, so none of
them waits for the device in the middle.
"""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import wraps
from typing import Any

import numpy as np

from glbackend.array.base import TensorBase, as_numpy_scalar
from glbackend.array.nesting import SEQUENCES, mapped
from glbackend.core.errors import raised_kinds
from glbackend.graph.tracing import recording
from glbackend.numpy._float_errors import call_with_error_checks, note_in_trace

Function = Callable[..., Any]

inside: ContextVar[bool] = ContextVar("inside_glbackend_numpy", default=False)


def outermost(
    function: Function,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    numpys: Function | None = None,
) -> Any:
    """Call `function`. If a user's code is the caller, turn 0-d results into NumPy's scalars.

    Under `errstate` with "raise", also raise the errors that NumPy's function `numpys` would.
    """
    if inside.get():
        return function(*arguments, **options)
    context = copy_context()  # so that no interrupt can leave the variable set
    context.run(inside.set, True)
    if (trace := recording()) is not None and numpys is not None:
        note_in_trace(trace)
    if raised_kinds():
        context.run(np.seterr, all="ignore")  # our own steps are not NumPy's
        if numpys is not None and trace is None:
            return with_scalars(
                call_with_error_checks(context.run, function, numpys, arguments, options)
            )
    return with_scalars(context.run(function, *arguments, **options))


def with_scalars(result: Any) -> Any:
    """Download the 0-d results that stand for scalars, unless our own code is the caller."""
    if isinstance(result, TensorBase):
        is_read = result._is_scalar and result._gives_scalars and not inside.get()
        return as_numpy_scalar(result) if is_read else result
    return mapped(with_scalars, result, SEQUENCES) if isinstance(result, SEQUENCES) else result


def public(function: Function) -> Any:
    """Wrap a function so that each call goes through `outermost`."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return outermost(function, arguments, options)

    return call
