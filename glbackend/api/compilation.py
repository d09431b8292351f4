"""`jit`: trace a function once for each signature, and replay it."""

import inspect
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import fields, is_dataclass
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar, overload

import numpy as np

from glbackend.array import nesting
from glbackend.array.arguments import backend_of
from glbackend.array.backend import Backend
from glbackend.array.base import ArrayStandIn
from glbackend.array.recording import Arguments, Recording
from glbackend.array.storage import Total
from glbackend.array.tensor import Tensor
from glbackend.graph import tracing
from glbackend.graph.scalars import TracedScalar

MAX_SIGNATURES = 64  # of one function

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
    """A function that does what `fn` does, but runs its Python only once for each signature.

    Arguments and results are tensors, nested in tuples, lists and dicts. NumPy arrays are uploaded.
    A Python float is a value, and a new one costs nothing. Any other argument, and one named in
    `static`, is part of the signature, with the tensors' shapes, dtypes and backend.

    Writes to arguments and to captured tensors take effect. Python's side effects happen, and
    captured Python values are read, only when the function is traced. Needing a tensor's value in
    Python, as a branch does, is a ValueError.
    """
    if fn is None:
        return partial(jit, static=static)
    if not callable(fn):
        raise TypeError(f"jit takes a function, not {type(fn).__name__}")
    cache = _Recordings(fn, (static,) if isinstance(static, str) else tuple(static))

    @wraps(fn, updated=("__dict__",) if inspect.isfunction(fn) else ())
    def jitted(*arguments: Any, **options: Any) -> Any:
        if tracing.active.get() is not None:
            return _inlined(fn, arguments, options)
        return cache.call(arguments, options)

    return jitted


class _Recordings:
    """One function's recordings by signature, the least recently used going first."""

    def __init__(self, function: Callable[..., Any], static: tuple[str, ...]) -> None:
        self._function = function
        self._static_names, self._static_positions = _static_places(function, static)
        self._recordings: OrderedDict[Hashable, Recording] = OrderedDict()
        self._lock = threading.RLock()

    def call(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        given, signature, backend, arrays = self._taken_apart(arguments, options)
        recording = self._find(signature, given, backend, exact=False)
        if recording.needs_exact(given.tensors):
            signature = (signature, _placing(given.tensors, recording))
            recording = self._find(signature, given, backend, exact=True)
        result, written = recording.call(given)
        if arrays:
            _write_back(arrays, [given.tensors[at] for at in written])
        return result

    def _find(
        self, signature: Hashable, given: Arguments, backend: Backend, exact: bool
    ) -> Recording:
        with self._lock:
            recording = self._recordings.pop(signature, None)
            if recording is None or not recording.is_current():
                recording = Recording(
                    self._function, given, backend if given.tensors else None, exact
                )
            self._recordings[signature] = recording
            if len(self._recordings) > MAX_SIGNATURES:
                self._recordings.popitem(last=False)
            return recording

    def _taken_apart(
        self, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> tuple[Arguments, Hashable, Backend, list[tuple[Any, Tensor]]]:
        leaves: list[Any] = []
        mutables: list[Any] = []
        structure = nesting.flatten((arguments, options), leaves, mutables)
        static = self._static_leaves(arguments, options) if self._static_names else ()
        backend = backend_of(leaves)
        given = Arguments(structure, leaves, mutables, [], [], [])
        arrays: dict[int, tuple[Any, Tensor]] = {}
        signature: list[Any] = [structure, backend]
        for at, leaf in enumerate(leaves):
            if at in static:
                signature.append(_static_key(leaf))
            elif isinstance(leaf, float):
                given.floats.append(leaf)
                given.float_places.append(at)
                signature.append(type(leaf))
            elif isinstance(leaf, Tensor) or _is_array(leaf):
                if not isinstance(leaf, Tensor):
                    if id(leaf) not in arrays:
                        arrays[id(leaf)] = (leaf, _uploaded(backend, leaf)._as(_kind(leaves)))
                    leaf = leaves[at] = arrays[id(leaf)][1]
                given.tensors.append(leaf)
                signature.append(
                    (
                        type(leaf),
                        leaf.shape,
                        leaf.dtype,
                        leaf._writable,
                        leaf._is_scalar,
                        type(leaf._storage) is Total,
                    )
                )
            else:
                signature.append(_static_key(leaf))
        return given, tuple(signature), backend, list(arrays.values())

    def _static_leaves(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> set[int]:
        """The positions, among all the leaves, of those in static arguments."""
        leaves: list[Any] = []
        static: set[int] = set()
        for place, value in (*enumerate(arguments), *options.items()):
            first = len(leaves)
            nesting.flatten(value, leaves)
            if place in self._static_positions or place in self._static_names:
                static.update(range(first, len(leaves)))
        return static


def _static_places(
    function: Callable[..., Any], names: tuple[str, ...]
) -> tuple[set[str], set[int]]:
    """The names of the static parameters, and the positions of those that have one."""
    if not names:
        return set(), set()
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
    return set(names), {at for at, name in enumerate(by_position) if name in names}


def _static_key(value: Any) -> tuple[type, Any]:
    """Equal values that behave differently, such as 1 and True or 0.0 and -0.0, get two keys."""
    if isinstance(value, TracedScalar):
        raise ValueError(tracing.ESCAPED)
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"a jitted function cannot take a {type(value).__name__} here: its arguments are "
            "tensors, arrays and floats, nested in tuples, lists and dicts, or else hashable"
        ) from None
    return type(value), _exact_parts(value)


def _exact_parts(value: Any) -> Any:
    if isinstance(value, float | complex):
        return repr(value)
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, tuple):
        return tuple(map(_static_key, value))
    if isinstance(value, frozenset):
        return frozenset(map(_static_key, value))
    if is_dataclass(value) and not isinstance(value, type):
        members = [getattr(value, field.name) for field in fields(value)]
        return value, *[_static_key(x) for x in members if _is_hashable(x)]
    return value


def _is_hashable(value: Any) -> bool:
    return isinstance(value, Hashable) and not isinstance(value, Tensor)


def _is_array(value: Any) -> bool:
    is_other = isinstance(value, np.generic | TracedScalar | ArrayStandIn)
    return hasattr(type(value), "__array__") and not is_other


def _kind(leaves: list[Any]) -> type[Tensor]:
    """What a NumPy array becomes: beside glbackend.numpy's arrays, one of them."""
    kinds = (type(x) for x in leaves if isinstance(x, Tensor) and type(x) is not Tensor)
    return next(kinds, Tensor)


def _uploaded(backend: Backend, array: Any) -> Tensor:
    tensor = backend.asarray(array)
    # Only an array of NumPy's can be written back to.
    tensor._writable = isinstance(array, np.ndarray) and array.flags.writeable
    return tensor


def _write_back(arrays: list[tuple[Any, Tensor]], written: list[Tensor]) -> None:
    """Give the NumPy arrays among the arguments what was written to their tensors."""
    changed = [(array, x) for array, x in arrays if any(x is other for other in written)]
    for array, _ in changed:
        others = (x for x, _ in arrays if x is not array and isinstance(x, np.ndarray))
        if any(np.shares_memory(array, other) for other in others):
            raise ValueError(
                "a jitted function writes to a NumPy array that shares memory with another of its "
                "arguments; pass tensors, whose views it can follow"
            )
    for array, tensor in changed:
        array[...] = tensor.numpy()


def _placing(tensors: list[Tensor], recording: Recording) -> Hashable:
    """How the arguments lie in their storages, and which of those are shared or captured."""
    groups: dict[object, int] = {}
    return tuple(
        (
            groups.setdefault(x._storage, len(groups)),
            x._storage if x._storage in recording.captured else None,
            x._storage.base.shape,
            x._layout,
        )
        for x in tensors
    )


def _inlined(
    function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Inside another trace, a jitted function is just part of it."""
    leaves: list[Any] = []
    structure = nesting.flatten((arguments, options), leaves)
    is_upload = [
        (_is_array(x) and not isinstance(x, Tensor))
        or (isinstance(x, ArrayStandIn) and not x.is_scalar)
        for x in leaves
    ]
    if any(is_upload):
        backend = backend_of([x.tensor if isinstance(x, ArrayStandIn) else x for x in leaves])
        uploaded = (
            backend.asarray(x) if wanted else x for x, wanted in zip(leaves, is_upload, strict=True)
        )
        arguments, options = nesting.rebuild(structure, uploaded)
    return function(*arguments, **options)
