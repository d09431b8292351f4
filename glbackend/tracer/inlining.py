"""Calls a jitted function inside another trace, where its work simply becomes part of that one."""

from collections.abc import Callable
from typing import Any

from glbackend.array import nesting
from glbackend.array.arguments import backend_of
from glbackend.array.tensor import Tensor
from glbackend.graph.derivatives import refuse_losing_gradient
from glbackend.tracer.inputs import is_foreign_array, returned_kind, upload, uploaded_kind
from glbackend.tracer.lending import lend


def call_inlined(
    function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Call `function` with tensors in place of its NumPy arrays, which receive its writes."""
    leaves: list[Any] = []
    containers: list[Any] = []
    nesting.flatten((arguments, options), leaves, containers)
    arrays = {id(x): x for x in leaves if is_foreign_array(x)}
    if not arrays:
        return function(*arguments, **options)
    tensors = [x for x in leaves if isinstance(x, Tensor)]
    backend = backend_of(tensors)
    uploads = {at: upload(backend, uploaded_kind(array), array) for at, array in arrays.items()}
    shown = {at: lend(x, x._node, arrays[at]) for at, x in uploads.items()}
    storages: list[Any] = [x._storage for x in shown.values()]
    originals = {id(shown[id(x)]): x for x in leaves if id(x) in shown}
    try:
        _replace_in(containers, shown)
        result = function(*_replaced(arguments, shown), **options)
        for storage in storages:
            storage.refuse_other_writes()
    finally:
        _replace_in(containers, originals)
        for storage in storages:
            storage.detach()
    for x in shown.values():
        if x._storage.version:  # the array has the values, and cannot hold their gradient
            refuse_losing_gradient(x._node)
    leaves, containers = [], []
    nesting.flatten(result, leaves, containers)
    inside, kind = {type(x) for x in shown.values()} - {Tensor}, returned_kind(tensors)
    outside = {id(x): x._as(kind) for x in leaves if type(x) in inside}
    _replace_in(containers, outside)
    return _replaced(result, outside)


def _replace_in(containers: list[Any], replacements: dict[int, Any]) -> None:
    """Replace items of the containers in place. `replacements` is keyed by their ids."""
    for container in containers:
        old = nesting.items_of(container)
        new = {key: _replaced(value, replacements) for key, value in old.items()}
        if any(new[key] is not old[key] for key in old):
            nesting.refill(container, new)


def _replaced(value: Any, replacements: dict[int, Any]) -> Any:
    return nesting.replaced(lambda x: replacements.get(id(x), x), value, tuple)
