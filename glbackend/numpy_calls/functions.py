"""`__array_function__`: finds our version of a NumPy function, or else lets NumPy answer."""

import inspect
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from glbackend.array.backend import Backend
from glbackend.array.tensor import Tensor
from glbackend.numpy_calls.host import computed_by_numpy, read_by_numpy
from glbackend.numpy_calls.writes import copy_to

Function: TypeAlias = Callable[..., Any]
_Ours = TypeVar("_Ours", bound=Function)

_OURS: dict[Function, Function] = {np.copyto: copy_to}

# These save, show or check values, which is what a download is for.
_READERS = {
    *(np.save, np.savetxt, np.savez, np.savez_compressed),
    *(np.array2string, np.array_repr, np.array_str),
    *(np.allclose, np.array_equal, np.array_equiv),
}


def implements(*functions: Function) -> Callable[[_Ours], _Ours]:
    """Enter our version of NumPy's `functions`.

    It has NumPy's names, order and defaults for the parameters that it honours, and never `out`;
    those after one that it lacks are keyword-only. If it raises TypeError, NumPy answers instead.
    """

    def enter(ours: _Ours) -> _Ours:
        _OURS.update(dict.fromkeys(functions, ours))
        return ours

    return enter


def call_function(
    backend: Backend,
    function: Function,
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
        return NotImplemented  # an array that wraps others, as Dask's does, goes first
    if function in _READERS:
        return read_by_numpy(function, arguments, options)
    if not hasattr(function, "_implementation"):  # a creation function, here because of `like=`
        return _created(backend, function, arguments, options)
    name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
    if function not in _OURS:
        return computed_by_numpy(name, function, arguments, options)
    try:
        with backend:
            return _call_ours(function, arguments, options)
    except TypeError:
        return computed_by_numpy(f"{name} with these arguments", function, arguments, options)


def deliver(result: Tensor, out: Any) -> Any:
    """`result`, in `out` if there is one."""
    if out is None:
        return result
    if not isinstance(out, Tensor | np.ndarray) or out.dtype != result.dtype:
        raise TypeError(f"out is not a {result.dtype} array")  # NumPy may compute in its dtype
    if out.shape != result.shape:
        raise ValueError(f"out has the shape {out.shape}, and the result {result.shape}")
    copy_to(out, result)
    return out


def _call_ours(function: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    signature = _signature(function)
    call = signature.bind(*arguments, **options)
    given = call.arguments
    out = given.pop("out", None)
    for name, value in list(given.items()):
        default = signature.parameters[name].default
        if value is default or (isinstance(value, str) and value == default):
            del given[name]
        elif name == "dtype":
            given[name] = np.dtype(value)  # to NumPy, `float` means 64 bits
    return deliver(_OURS[function](*call.args, **call.kwargs), out)


@cache
def _signature(function: Function) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # before NumPy 2.4, functions written in C have none
        ours = inspect.signature(_OURS[function])
        out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
        return ours.replace(parameters=[*ours.parameters.values(), out])


def _created(
    backend: Backend, function: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Tensor:
    if function in (np.asarray, np.asanyarray) and len(arguments) == 1:
        (x,) = arguments
        is_here = isinstance(x, Tensor) and x.device is backend
        if is_here and all(value is None for value in options.values()):
            return x
    return backend.asarray(read_by_numpy(function, arguments, options))
