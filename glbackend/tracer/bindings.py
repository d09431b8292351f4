"""Binds one graph to the captured tensors that each call finds, and keeps the work done on them."""

import weakref
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from glbackend.array.tensor import Tensor
from glbackend.core.layout import Shape
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.graph.tracing import Graph, refuse_escaped
from glbackend.runtime.engine import Engine
from glbackend.runtime.replay import Replay

MAX_BINDINGS = 8  # such as models of one class, which each keep their packed filters
_SHORT_LIFE = 4  # calls; a binding that goes sooner has not repaid its setup
_version = attrgetter("_storage.version")


class _Binding:
    """A replay for one set of captured tensors, and their values as of its last run."""

    def __init__(self, replay: Replay, references: list[Any]) -> None:
        self.replay, self.references = replay, references
        self.versions = [-1] * len(references)
        self.nodes: list[Any] = [None] * len(references)
        self.calls = 0


class Bindings:
    """The replays of one graph, one for each set of captured tensors.

    Work on captured tensors alone is done once for a set, and is freed with it. A place that keeps
    getting another tensor would never repay that, so it becomes an argument of the graph.
    """

    def __init__(self, engine: Engine, graph: Graph, are_exact: Sequence[bool]) -> None:
        """Start with no bindings. `are_exact` has an item for each of the first captured nodes.

        It tells whether that node stands for a tensor's whole storage, and not just for the tensor.
        """
        self._engine, self._graph, self._are_exact = engine, graph, are_exact
        self._fixed = list(range(len(are_exact)))
        self._varying: list[int] = []
        self._bindings: dict[tuple[int, ...], _Binding] = {}
        self._latest: list[Any] = []  # weak references to the tensors of the last new binding
        self._spare: Replay | None = None  # of a binding that has gone
        self._was_short_lived = False
        self._changes = [0] * len(are_exact)

    def run(
        self, arguments: list[Node], tensors: list[Tensor], hidden: list[Node], numbers: Any
    ) -> list[Node]:
        """Run the graph. `hidden` has the values of the captured nodes that follow `tensors`."""
        fixed = [tensors[at] for at in self._fixed] if self._varying else tensors
        binding = self._bindings.get(tuple(map(id, fixed)))
        if binding is None:
            binding = self._bind(tensors)
            fixed = [tensors[at] for at in self._fixed]
        versions = list(map(_version, fixed))
        if versions != binding.versions:
            binding.nodes = [
                node if old == new else self._node(tensors, at)
                for at, node, old, new in zip(
                    self._fixed, binding.nodes, binding.versions, versions, strict=True
                )
            ]
            binding.versions = versions
        binding.calls += 1
        if self._varying:
            arguments += [self._node(tensors, at) for at in self._varying]
        return binding.replay.run(arguments, binding.nodes + hidden, numbers)

    def _node(self, tensors: list[Tensor], at: int) -> Node:
        return input_node(tensors[at], self._are_exact[at], self._graph.captured[at].shape)

    def _bind(self, tensors: list[Tensor]) -> _Binding:
        """Add a binding for `tensors`, after making arguments of the places that keep changing."""
        is_crowded = len(self._bindings) == MAX_BINDINGS
        if self._was_short_lived or is_crowded:
            for at, reference in zip(self._fixed, self._latest, strict=True):
                self._changes[at] += reference() is not tensors[at]
        if is_crowded:
            self._bindings.pop(next(iter(self._bindings.copy()), ()), None)
        if varying := [at for at in self._fixed if self._changes[at] > 1]:
            self._varying = self._varying + varying
            self._fixed = [at for at in self._fixed if self._changes[at] <= 1]
            self._bindings, self._spare = {}, None
        graph, fixed = self._graph, [tensors[at] for at in self._fixed]
        graph = graph._replace(
            arguments=graph.arguments + [graph.captured[at] for at in self._varying],
            captured=[graph.captured[at] for at in self._fixed] + graph.captured[len(tensors) :],
        )
        key = tuple(map(id, fixed))
        release = partial(_release, weakref.ref(self), key)
        replay, self._spare = self._spare or Replay(self._engine, graph), None
        binding = _Binding(replay, [weakref.ref(x, release) for x in fixed])
        self._latest, self._was_short_lived = list(map(weakref.ref, fixed)), False
        self._bindings[key] = binding
        return binding


def _release(reference: "weakref.ref[Bindings]", key: tuple[int, ...], _: object) -> None:
    """Drop the binding of a tensor that has been freed, and keep its replay for the next one."""
    if (replays := reference()) is not None and (binding := replays._bindings.pop(key, None)):
        replays._was_short_lived |= binding.calls <= _SHORT_LIFE
        binding.replay.forget()
        if len(key) == len(replays._fixed):
            replays._spare = binding.replay


def input_node(x: Tensor, is_exact: bool, shape: Shape) -> Node:
    """Get the value of a tensor, or if `is_exact` of its whole storage, in the traced `shape`."""
    node = x._storage.whole(x._backend._engine) if is_exact else x._node
    if node.origin:
        refuse_escaped(node)
    return node if node.shape == shape else build.reshape(node, shape)
