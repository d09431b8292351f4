"""Sizes, offsets and axes that arrive as NumPy's integers, whose arithmetic may wrap."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, cast

from glbackend.core.dtypes import INT64

_Function = TypeVar("_Function", bound=Callable[..., Any])


def with_python_ints(function: _Function) -> _Function:
    """Make a function get a Python int for each parameter that is annotated as one."""
    places, names = _int_parameters(function)
    if not names:
        return function

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        given = [_widened(x) if at in places else x for at, x in enumerate(arguments)]
        named = {name: _widened(x) if name in names else x for name, x in options.items()}
        return function(*given, **named)

    return cast(_Function, call)


def _int_parameters(function: Callable[..., Any]) -> tuple[set[int], set[str]]:
    parameters = enumerate(signature(function).parameters.values())
    ints = [(at, x) for at, x in parameters if x.annotation in (int, int | None)]
    return {at for at, x in ints if x.kind < x.VAR_POSITIONAL}, {x.name for _, x in ints}


def _widened(value: Any) -> Any:
    dtype = getattr(value, "dtype", INT64)
    return int(value) if dtype != INT64 and dtype.kind in "iu" and not value.ndim else value
