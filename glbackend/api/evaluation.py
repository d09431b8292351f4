"""Functions that run pending work, or describe it."""

from collections.abc import Sequence
from typing import TypeGuard

from glbackend.array import order
from glbackend.array.tensor import Backend, Tensor
from glbackend.graph.nodes import stored_form
from glbackend.runtime.explanation import explanation


def realize(*tensors: object) -> None:
    """Compute the tensors now and wait for them, without downloading them.

    Work is otherwise put off until a value is read. Tensors that are realized together share
    their common work. Arguments that are not tensors are ignored.
    """
    if not (pending := list(filter(_may_be_pending, tensors))):
        return
    for backend, group in _by_backend(pending).items():
        nodes, views = [], []
        for tensor in group:
            if not tensor._rules.narrows:  # an array in another order is computed as it is stored
                tensor = order.as_stored(tensor, order.filling(tensor))
            version = tensor._storage.version
            nodes.append(tensor._node)
            if tensor._layout is not None:
                views.append((tensor, version, nodes[-1]))
        backend._engine.evaluate(nodes, True)
        for tensor, version, node in views:
            tensor._keep(version, node)


def explain(*tensors: Tensor) -> str:
    """Describe, as text, the passes and GLSL that computing the tensors would run.

    Nothing is computed.

    Raises:
        TypeError: an argument is not a tensor.
    """
    work = _by_backend(tensors).items()
    return "\n\n".join(
        explanation(backend._engine, [stored_form(x._node) for x in group])
        for backend, group in work
    )


def _may_be_pending(value: object) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value._host is None


def _by_backend(tensors: Sequence[Tensor]) -> dict[Backend, list[Tensor]]:
    groups: dict[Backend, list[Tensor]] = {}
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"expected a tensor, not {type(tensor).__name__}")
        groups.setdefault(tensor.device, []).append(tensor)
    return groups
