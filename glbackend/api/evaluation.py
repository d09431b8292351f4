"""Asking for pending work to run, or for what it is."""

from glbackend.array.backend import Backend
from glbackend.array.tensor import Tensor
from glbackend.graph.nodes import Node
from glbackend.runtime.explanation import explanation


def realize(*tensors: Tensor) -> None:
    """Compute the tensors and wait for them, with no download."""
    for backend, nodes in _by_backend(tensors).items():
        backend._engine.evaluate(nodes, wait=True)


def explain(*tensors: Tensor) -> str:
    """The passes and the GLSL that computing the tensors would run. It runs nothing."""
    work = _by_backend(tensors).items()
    return "\n\n".join(explanation(backend._engine, nodes) for backend, nodes in work)


def _by_backend(tensors: tuple[Tensor, ...]) -> dict[Backend, list[Node]]:
    nodes: dict[Backend, list[Node]] = {}
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"expected a tensor, not {type(tensor).__name__}")
        nodes.setdefault(tensor.device, []).append(tensor._node)
    return nodes
