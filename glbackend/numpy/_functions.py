"""Makes a function of this namespace, and answers `__array_function__` with it."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, ParamSpec, Protocol, TypeAlias, TypeVar, overload

import numpy as np

from glbackend.array import protocols
from glbackend.array.arguments import as_backend
from glbackend.array.backend import Backend, scopes
from glbackend.array.tensor import Tensor
from glbackend.core.errors import UnsupportedError
from glbackend.numpy._arguments import first_of
from glbackend.numpy._fallback import answered_by_numpy
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import follows_numpy
from glbackend.numpy._traced import TracedArray

Function: TypeAlias = Callable[..., Any]
_P = ParamSpec("_P")
_Result = TypeVar("_Result")

FUNCTIONS: dict[Function, Function] = {}  # ours, by NumPy's


class _Decorator(Protocol):
    """The function's parameters stay as they are, and the tensors that it returns become arrays."""

    @overload
    def __call__(self, body: Callable[_P, Tensor], /) -> Callable[_P, ndarray]: ...
    @overload
    def __call__(self, body: Callable[_P, list[Tensor]], /) -> Callable[_P, list[ndarray]]: ...
    @overload
    def __call__(
        self, body: Callable[_P, tuple[Tensor, ...]], /
    ) -> Callable[_P, tuple[ndarray, ...]]: ...
    @overload
    def __call__(self, body: Callable[_P, _Result], /) -> Callable[_P, _Result]: ...


def implements(original: Function, *aliases: Function) -> _Decorator:
    """Make our version of NumPy's function `original`, whose parameters the body has.

    The body runs with the backend of its tensors, or of `device=`, as the default one. If it raises
    UnsupportedError, which it must do before it writes anything, NumPy answers the call.
    """

    def decorate(body: Function) -> Function:
        @wraps(body)
        def function(*arguments: Any, **options: Any) -> Any:
            return run(body, original, arguments, options)

        function.__module__ = original.__module__.replace("numpy", "glbackend.numpy", 1)
        FUNCTIONS.update(dict.fromkeys((original, *aliases), function))
        return function

    return decorate


def run(
    body: Function, original: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Call `body` as `implements` describes."""
    backend: Backend | None
    if options.get("device") not in (None, "cpu"):
        backend = as_backend(options["device"])
        options = {**options, "device": None}
    else:
        tensor = first_of((*arguments, *options.values()) if options else arguments, Tensor)
        backend = None if tensor is None else tensor._backend
    if backend is not None and scopes.innermost() is not backend:
        return scopes.run_inside(backend, _run_here, body, original, arguments, options)
    return _run_here(body, original, arguments, options)


def _run_here(
    body: Function, original: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    try:
        return _as_arrays(body(*arguments, **options))
    except UnsupportedError as error:
        if not follows_numpy():
            raise  # a plain tensor's fallback has other return types
        refusal = error
    return answered_by_numpy(original, arguments, options, refusal)


def _as_arrays(result: Any) -> Any:
    if isinstance(result, Tensor):
        return result._as(ndarray)
    if isinstance(result, list | tuple):
        return getattr(type(result), "_make", type(result))(map(_as_arrays, result))
    return result


def are_known(types: Collection[type]) -> bool:
    """If not, an array that wraps others, as Dask's does, must be asked first."""
    return all(issubclass(kind, Tensor | np.ndarray | TracedArray) for kind in types)


@protocols.call_function.register
def _call_function(
    array: ndarray,
    function: Function,
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if not are_known(types):
        return NotImplemented
    ours = FUNCTIONS.get(function)
    if ours is not None and hasattr(function, "_implementation"):
        return ours(*arguments, **options)
    # After `like=`, NumPy has taken the array out of the arguments.
    if ours is not None:
        return scopes.run_inside(array._backend, lambda: ours(*arguments, **options))
    return scopes.run_inside(array._backend, answered_by_numpy, function, arguments, options)
