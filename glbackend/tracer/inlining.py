"""A jitted function that is called inside a trace, of which it is then just a part."""

from collections.abc import Callable
from typing import Any

from glbackend.array import nesting
from glbackend.array.arguments import backend_of
from glbackend.array.tensor import Tensor
from glbackend.graph import tracing
from glbackend.graph.nodes import FROM_ARGUMENT
from glbackend.tracer.inputs import is_foreign_array, returned_kind, upload, uploaded_kind


class UntraceableError(BaseException):
    """The outer function must run as it is. No handler of the user's should catch this."""


def call_inlined(
    function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Call `function` with tensors for its NumPy arrays, which get back what it writes."""
    leaves: list[Any] = []
    containers: list[Any] = []
    nesting.flatten((arguments, options), leaves, containers)
    arrays = {id(x): x for x in leaves if is_foreign_array(x)}
    if not arrays:
        return function(*arguments, **options)
    tensors = [x for x in leaves if isinstance(x, Tensor)]
    backend = backend_of(tensors)
    shown = {at: upload(backend, uploaded_kind(array), array) for at, array in arrays.items()}
    originals = {id(shown[id(x)]): x for x in leaves if id(x) in shown}
    try:
        _replace_in(containers, shown)
        result = function(*_replaced(arguments, shown), **options)
    finally:
        _replace_in(containers, originals)
    for at, array in arrays.items():
        if shown[at]._storage.version:
            if shown[at]._node.origin & FROM_ARGUMENT:  # which a NumPy array cannot hold
                if tracing.is_portable():
                    raise tracing.refusal("cannot export a write to a NumPy array; use a tensor")
                raise UntraceableError
            array[...] = shown[at].numpy()
    leaves, containers = [], []
    nesting.flatten(result, leaves, containers)
    inside, kind = {type(x) for x in shown.values()} - {Tensor}, returned_kind(tensors)
    outside = {id(x): x._as(kind) for x in leaves if type(x) in inside}
    _replace_in(containers, outside)
    return _replaced(result, outside)


def _replace_in(containers: list[Any], replacements: dict[int, Any]) -> None:
    for container in containers:
        old = nesting.items_of(container)
        new = {key: _replaced(value, replacements) for key, value in old.items()}
        if any(new[key] is not old[key] for key in old):
            nesting.refill(container, new)


def _replaced(value: Any, replacements: dict[int, Any]) -> Any:
    return nesting.replaced(lambda x: replacements.get(id(x), x), value, tuple)
