"""Lets NumPy itself answer, on host copies of the tensors, and loses no write to them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glbackend.array.host_calls import on_host
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Array
from glbackend.numpy._calls import Fallback, split
from glbackend.numpy._traced import is_traced, traced_call


def read_by_numpy(
    function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Call a function that only reads, as a download would: that is no fallback."""
    call, tensors = split(function, arguments, options, Tensor)
    return call([x.numpy() for x in tensors])


def computed_by_numpy(
    fallback: Fallback,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    options: dict[str, Any],
) -> Any:
    """NumPy's result, as a fallback. What it writes to a copy reaches the tensor."""
    if is_traced([*arguments, *options.values()]):
        return traced_call(fallback, function, arguments, options)
    call, tensors = split(function, arguments, options, Tensor)
    versions, results = [x._storage.version for x in tensors], []

    def run(*originals: Array) -> tuple[()]:
        copies = [np.array(original) for original in originals]
        for tensor, copy in zip(tensors, copies, strict=True):
            copy.flags.writeable = tensor._writable
        results.append(_without_copies(call(copies), list(zip(tensors, copies, strict=True))))
        for written in zip(tensors, originals, copies, versions, strict=True):
            _write_back(*written)
        return ()

    fallback.report(tensors[0].device)
    on_host(fallback.name, run, *tensors, is_fallback=False)
    return results[0]


def _write_back(tensor: Tensor, original: Array, copy: Array, version: int) -> None:
    as_bytes = f"V{copy.itemsize}" if copy.itemsize > 8 else f"u{copy.itemsize}"
    changed = copy.view(as_bytes) != original.view(as_bytes)
    if not changed.any():
        return
    with tensor.device._engine.lock:
        if tensor._storage.version != version:  # keep what was written since it was copied
            copy = np.where(changed, copy, tensor.numpy())
        tensor[...] = copy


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
