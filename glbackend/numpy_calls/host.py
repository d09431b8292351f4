"""Lets NumPy itself answer, on host copies of the tensors, and loses no write to them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from glbackend.array import nesting
from glbackend.array.host_calls import on_host
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT64, Array
from glbackend.graph import tracing
from glbackend.graph.scalars import TracedScalar

_CONTAINERS = (list, tuple, deque)

# For tracing, which cannot see from one call what other values would do.
_WRITE_TO_FIRST = {"at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
_SHAPE_VARIES = {
    *("argwhere", "bincount", "compress", "extract", "flatnonzero", "nonzero", "roots"),
    *("intersect1d", "setdiff1d", "setxor1d", "trim_zeros", "union1d", "unique"),
    *("unique_all", "unique_counts", "unique_inverse", "unique_values"),
}


class _Operand(NamedTuple):
    """The place of a tensor among a call's arguments."""

    number: int


class _Call:
    """A call of NumPy's, with its tensors taken out."""

    def __init__(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
    ) -> None:
        # Undispatched, or a tensor in a container of another kind would bring the call back here.
        self._function = getattr(function, "_implementation", function)
        self._numbers: dict[int, int] = {}
        self._arguments = _mapped(self._operand, arguments)
        self._options = {name: _mapped(self._operand, value) for name, value in options.items()}

    def __call__(self, arrays: Sequence[Array]) -> Any:
        def filled(value: Any) -> Any:
            return arrays[value.number] if isinstance(value, _Operand) else value

        options = {name: _mapped(filled, value) for name, value in self._options.items()}
        return self._function(*_mapped(filled, self._arguments), **options)

    def _operand(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return _Operand(self._numbers.setdefault(id(value), len(self._numbers)))


def read_by_numpy(
    function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Call a function that only reads, as a download would: that is no fallback."""
    tensors = _tensors_in([*arguments, *options.values()])
    return _Call(function, arguments, options)([x.numpy() for x in tensors])


def computed_by_numpy(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    """NumPy's result, as a fallback called `name`. What it writes to a copy reaches the tensor."""
    values = [*arguments, *options.values()]
    tensors = _tensors_in(values)
    if tracing.active.get() is not None and not tracing.is_portable():
        has_floats = any(isinstance(value, TracedScalar) for value in _leaves(values))
        if has_floats or any(x._node.origin for x in tensors):
            return _traced(name, function, arguments, options)
    call, versions, results = _Call(function, arguments, options), _versions(tensors), []

    def run(*originals: Array) -> tuple[()]:
        copies = [np.array(original) for original in originals]
        for tensor, copy in zip(tensors, copies, strict=True):
            copy.flags.writeable = tensor._writable
        results.append(_without_copies(call(copies), list(zip(tensors, copies, strict=True))))
        for tensor, original, copy, version in zip(
            tensors, originals, copies, versions, strict=True
        ):
            _write_back(tensor, original, copy, version)
        return ()

    on_host(name, run, *tensors)
    return results[0]


def _versions(tensors: list[Tensor]) -> list[int]:
    return [x._storage.version for x in tensors]


def _write_back(tensor: Tensor, original: Array, copy: Array, version: int) -> None:
    as_bytes = f"V{copy.itemsize}" if copy.itemsize > 8 else f"u{copy.itemsize}"
    changed = copy.view(as_bytes) != original.view(as_bytes)
    if not changed.any():
        return
    with tensor.device._engine.lock:
        if tensor._storage.version != version:  # keep what was written since it was copied
            copy = np.where(changed, copy, tensor.numpy())
        tensor[...] = copy


def _traced(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    """The call as a step of a jitted function. Its arrays come back as tensors."""
    backend = _tensors_in([*arguments, *options.values()])[0].device

    def as_tensor(value: Any) -> Any:
        return backend.asarray(value, FLOAT64) if isinstance(value, TracedScalar) else value

    arguments = _mapped(as_tensor, arguments)
    options = {key: _mapped(as_tensor, value) for key, value in options.items()}
    tensors, call = (
        _tensors_in([*arguments, *options.values()]),
        _Call(function, arguments, options),
    )
    writes_first = function.__name__ in _WRITE_TO_FIRST
    targets = [x for x in _leaves([*arguments[:writes_first], options.get("out")]) if x is not None]
    if not all(isinstance(target, Tensor) for target in targets):
        raise ValueError(f"{name} cannot write to a NumPy array in a jitted function; use a tensor")
    written = [at for at, x in enumerate(tensors) if any(x is target for target in targets)]
    returned: list[tuple[Any, list[int | None]]] = []  # its structure, and which leaves are inputs

    def run(*originals: Array) -> tuple[Any, ...]:
        arrays = [x.copy() if at in written else x for at, x in enumerate(originals)]
        leaves: list[Any] = []
        structure = nesting.flatten(call(arrays), leaves)
        leaves = [] if structure is None and leaves[0] is None else leaves
        if not all(isinstance(leaf, np.ndarray | np.generic) for leaf in leaves):
            raise ValueError(f"{name} gives a Python value. {tracing.NEEDS_VALUE.capitalize()}")
        if not returned:
            places = {id(arrays[at]): at for at in written}
            returned.append((structure, [places.get(id(leaf)) for leaf in leaves]))
        return (*(arrays[at] for at in written), *leaves)

    varies = function.__name__ in _SHAPE_VARIES or (function is np.where and len(arguments) == 1)
    results = on_host(name, run, *tensors, shape_varies=varies)
    for at, value in zip(written, results, strict=False):
        tensors[at][...] = value
    structure, places = returned[0]
    pairs = zip(places, results[len(written) :], strict=True)
    leaves: list[Any] = [result if at is None else tensors[at] for at, result in pairs]
    return nesting.rebuild(structure, iter(leaves or [None]))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, _CONTAINERS):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _tensors_in(values: Any) -> list[Tensor]:
    """The distinct tensors among nested `values`, in order."""
    return list({id(x): x for x in _leaves(values) if isinstance(x, Tensor)}.values())


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """`value`, with `function` of each leaf."""
    if not isinstance(value, _CONTAINERS) or isinstance(value, _Operand):
        return function(value)
    return (tuple if isinstance(value, tuple) else list)(_mapped(function, x) for x in value)


def _without_copies(result: Any, pairs: list[tuple[Tensor, Array]]) -> Any:
    """`result`, with a tensor for its copy. A view of a copy, where a write is lost, is frozen."""
    if type(result) in (tuple, list):
        return type(result)(_without_copies(item, pairs) for item in result)
    if isinstance(result, np.ndarray):
        for tensor, copy in pairs:
            if result is copy:
                return tensor
            if np.may_share_memory(result, copy):
                result.flags.writeable = False
    return result
