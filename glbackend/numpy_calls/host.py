"""Lets NumPy itself answer, on host copies of the tensors, and loses no write to them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor, on_host
from glbackend.core.dtypes import Array

_CONTAINERS = (list, tuple, deque)


def read_by_numpy(
    function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Call a function that only reads, as a download would: that is no fallback."""
    arrays = {id(x): x.numpy() for x in _tensors_in([*arguments, *options.values()])}
    return _call(function, arguments, options, arrays)


def computed_by_numpy(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    """NumPy's result, as a fallback called `name`. What it writes to a copy reaches the tensor."""
    tensors = {id(x): x for x in _tensors_in([*arguments, *options.values()])}
    results = []

    def run(*originals: Array) -> tuple[()]:
        copies = dict(zip(tensors, map(np.array, originals), strict=True))
        for key, copy in copies.items():
            copy.flags.writeable = tensors[key]._writable
        result = _call(function, arguments, options, copies)
        pairs = list(zip(tensors.values(), copies.values(), strict=True))
        for (tensor, copy), original in zip(pairs, originals, strict=True):
            if copy.tobytes() != original.tobytes():
                tensor[...] = copy
        results.append(_without_copies(result, pairs))
        return ()

    on_host(name, run, *tensors.values())
    return results[0]


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, _CONTAINERS):
        for item in value:
            yield from _tensors_in(item)


def _call(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    options: dict[str, Any],
    arrays: dict[int, Array],
) -> Any:
    def replaced(value: Any) -> Any:
        if isinstance(value, Tensor):
            return arrays[id(value)]
        if isinstance(value, _CONTAINERS):
            return (tuple if isinstance(value, tuple) else list)(map(replaced, value))
        return value

    # Undispatched, or a tensor in a container of another kind would bring the call back here.
    function = getattr(function, "_implementation", function)
    return function(*replaced(arguments), **{key: replaced(options[key]) for key in options})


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
