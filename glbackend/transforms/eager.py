"""The trace that `grad` uses outside `jit`, to keep work pending until its gradient is recorded."""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from glbackend.array import nesting
from glbackend.array.tensor import Tensor
from glbackend.graph import tracing
from glbackend.graph.nodes import FROM_CAPTURED, Check, Node, Reshape, with_checks

_Result = TypeVar("_Result")


class EagerTrace(tracing.Trace):
    """A trace whose nodes all have values, so that Python may read them and branch on them."""

    is_eager, is_replayed = True, False

    def __init__(self) -> None:
        super().__init__()
        self._deferred: list[weakref.ref[Node]] = []

    def defer(self, node: Node) -> None:
        self._deferred.append(weakref.ref(node))

    def peek(self, node: Node) -> Node:
        tracing.refuse_escaped(node)
        checks = [Check(x.rule, self.example(x.value)) for x in node.checks if not x.passed]
        return with_checks(self.example(node), checks)

    def release(self) -> None:
        """Turn the nodes that outlive the trace into ordinary ones, and keep what was computed."""
        stack = [node for reference in self._deferred if (node := reference()) is not None]
        while stack:
            node = stack.pop()
            if node.origin & FROM_CAPTURED:
                node.origin &= ~FROM_CAPTURED
                stack += [*node.inputs, *[check.value for check in node.checks]]
                if node.marks is not None:  # its rule would keep the values of this call alive
                    node.inputs = node.inputs[:1]
        for node, twin in self._examples.items():
            if twin.buffer is not None and node.inputs and type(node) is not Reshape:
                node.settle(twin.buffer)
        self._deferred, self._examples, self.checks = [], {}, []


def in_trace(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call `function` in the active trace, or in a new eager one if there is none.

    The tensors that an eager trace returns are computed together, so that they share their work and
    each activation is freed after its last use.
    """
    if tracing.active.get() is not None:
        return function(*arguments)
    trace = EagerTrace()
    try:
        result = trace.run(function, *arguments)
    finally:
        trace.release()
    tensors = [x for x in nesting.leaves(result) if isinstance(x, Tensor)]
    for backend in dict.fromkeys(x.device for x in tensors):
        backend._engine.evaluate([x._node for x in tensors if x.device is backend])
    return result
