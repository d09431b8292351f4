"""`__array_function__`: finds our version of a NumPy function, or else lets NumPy answer."""

import inspect
from collections.abc import Callable, Collection
from functools import cache, lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from glbackend.array import protocols
from glbackend.array.backend import Backend, scopes
from glbackend.array.tensor import Tensor
from glbackend.core.errors import UnsupportedError
from glbackend.numpy_calls.host import computed_by_numpy, read_by_numpy
from glbackend.numpy_calls.traced import TracedArray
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
    those after one that it lacks are keyword-only. NumPy answers a call that does not fit
    those parameters, or for which it raises UnsupportedError.
    """

    def enter(ours: _Ours) -> _Ours:
        _OURS.update(dict.fromkeys(functions, ours))
        return ours

    return enter


@protocols.call_function.register
def _call_function(
    tensor: Tensor,
    function: Function,
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if not all(issubclass(kind, Tensor | np.ndarray | TracedArray) for kind in types):
        return NotImplemented  # an array that wraps others, as Dask's does, goes first
    if function in _READERS:
        return read_by_numpy(function, arguments, options)
    backend = tensor._backend
    if not hasattr(function, "_implementation"):  # a creation function, here because of `like=`
        return _created(backend, function, arguments, options)
    if function in _OURS:
        try:
            return scopes.run_inside(backend, _call_ours, function, arguments, options)
        except UnsupportedError:
            pass
    name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
    name += " with these arguments" if function in _OURS else ""
    return computed_by_numpy(name, function, arguments, options)


def check_fits(function: Function, count: int, names: tuple[str, ...]) -> None:
    """Refuse a call, with so many arguments and such keywords, that `function` does not take."""
    if not _fits(function, count, names):
        raise UnsupportedError("it has arguments that are not honoured")


def deliver(result: Tensor, out: Any) -> Any:
    """`result`, in `out` if there is one."""
    if out is None:
        return result
    if not isinstance(out, Tensor | np.ndarray) or out.dtype != result.dtype:
        raise UnsupportedError(
            f"out is not a {result.dtype} array"
        )  # NumPy may compute in its dtype
    if out.shape != result.shape:
        raise ValueError(f"out has the shape {out.shape}, and the result {result.shape}")
    copy_to(out, result)
    return out


def _call_ours(function: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if not options and _takes_as_given(function, len(arguments)):
        return _OURS[function](*arguments)
    parameters = _parameters(function, len(arguments), tuple(options))
    positional: list[Any] = []
    keywords, out = {}, None
    for at, (value, (name, default)) in enumerate(
        zip((*arguments, *options.values()), parameters, strict=True)
    ):
        if name == "out":
            out = value
        elif value is not default and not (isinstance(value, str) and value == default):
            value = np.dtype(value) if name == "dtype" else value  # to NumPy, `float` is 64 bits
            if at == len(positional) < len(arguments):
                positional.append(value)
            else:
                keywords[name] = value
    for name in _positional_names(function)[len(positional) :]:  # ours may have other names
        if name not in keywords:
            break
        positional.append(keywords.pop(name))
    ours = _OURS[function]
    check_fits(ours, len(positional), tuple(keywords))
    return deliver(ours(*positional, **keywords), out)


@lru_cache(maxsize=1024)
def _takes_as_given(function: Function, count: int) -> bool:
    """Whether so many arguments are all required ones, which ours takes in the same places."""
    parameters = _parameters(function, count, ())
    are_plain = all(
        name != "dtype" and default is inspect.Parameter.empty for name, default in parameters
    )
    return are_plain and _fits(_OURS[function], count, ())


@lru_cache(maxsize=1024)
def _parameters(function: Function, count: int, names: tuple[str, ...]) -> list[tuple[str, Any]]:
    """The name and the default of NumPy's parameter for each argument, then for each keyword."""
    signature, empty = _signature(function), inspect.Parameter.empty
    try:
        signature.bind(*range(count), **dict.fromkeys(names))
    except TypeError as error:
        raise UnsupportedError(str(error)) from None
    given = [*[*_positional_names(function), *[""] * count][:count], *names]
    return [(name, getattr(signature.parameters.get(name), "default", empty)) for name in given]


@cache
def _positional_names(function: Function) -> list[str]:
    parameters = _signature(function).parameters.values()
    return [x.name for x in parameters if x.kind < inspect.Parameter.VAR_POSITIONAL]


@lru_cache(maxsize=1024)
def _fits(function: Function, count: int, names: tuple[str, ...]) -> bool:
    try:
        inspect.signature(function).bind(*range(count), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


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
