"""`jit`, which traces a function and replays it."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar, overload

from glbackend.graph import tracing
from glbackend.tracer.cache import Cache
from glbackend.tracer.inlining import call_inlined
from glbackend.tracer.source import Miss

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


@overload
def jit(
    fn: Callable[_Parameters, _Result], *, static: str | Iterable[str] = ()
) -> Callable[_Parameters, _Result]: ...
@overload
def jit(
    *, static: str | Iterable[str] = ()
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]: ...


def jit(fn: Callable[..., Any] | None = None, *, static: str | Iterable[str] = ()) -> Any:
    """Make a function that does what `fn` does, but replays its recorded work at later calls.

    `fn` is traced at the first call. Each later call checks the arguments and the Python state that
    `fn` read, and traces again only if the outcome could differ. Another tensor of the same shape
    and dtype needs no new trace, and a number that changes needs one at most, unless Python needs
    its value.

    Writes to tensors and assignments to attributes, items and variables take effect at each call.
    Other side effects, such as `print`, happen only when it is traced.

    Args:
        fn: the function or method. Without it, `jit` returns a decorator.
        static: the names of the parameters that `fn` always gets as they are, with a trace for each
            value.

    Raises:
        TypeError: `fn` is not callable.
        ValueError: `static` names no parameter. At a call, Python needs a tensor's value, as a
            branch does, or `fn` draws from another library's generator or takes items from an
            iterator.
    """
    if fn is None:
        return partial(jit, static=static)
    if not callable(fn):
        raise TypeError(f"jit takes a function, not {type(fn).__name__}")
    return jitted(fn, _static_places(fn, (static,) if isinstance(static, str) else tuple(static)))


def jitted(
    fn: Callable[..., Any], static: Iterable[str | int] = (), has_state: bool = True
) -> Callable[..., Any]:
    """Wrap `fn` as `jit` does. Without `has_state`, nothing that `fn` reads may ever change."""
    cache, active = Cache(fn, set(static), has_state), tracing.active.get

    @wraps(fn, updated=("__dict__",) if inspect.isfunction(fn) else ())
    def call(*arguments: Any, **options: Any) -> Any:
        if active() is not None:
            return call_inlined(fn, arguments, options)
        latest = cache.latest
        result = latest.replay(arguments, options)
        return cache.call(arguments, options, latest, result) if type(result) is Miss else result

    return call


def _static_places(function: Callable[..., Any], names: tuple[str, ...]) -> set[str | int]:
    """Collect the names of the static parameters, and the positions of those that have one."""
    if not names:
        return set()
    parameters = inspect.signature(function).parameters
    kinds = {name: parameter.kind for name, parameter in parameters.items()}
    takes_any_name = inspect.Parameter.VAR_KEYWORD in kinds.values()
    for name in names:
        is_starred = kinds.get(name) in (
            inspect.Parameter.VAR_POSITIONAL,
            inspect.Parameter.VAR_KEYWORD,
        )
        if is_starred or not isinstance(name, str) or not (name in kinds or takes_any_name):
            raise ValueError(f"static names {name!r}, but the parameters are {list(parameters)}")
    by_position = [name for name, kind in kinds.items() if kind < inspect.Parameter.VAR_POSITIONAL]
    return {*names, *(at for at, name in enumerate(by_position) if name in names)}
