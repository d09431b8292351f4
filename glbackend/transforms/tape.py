"""Finds the nodes through which gradients flow. In a trace they are pending, and keep inputs."""

from collections.abc import Callable, Iterable, Sequence
from threading import get_ident
from typing import Any, TypeVar

from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import INEXACT
from glbackend.graph import tracing
from glbackend.graph.derivatives import marker, tapes, threads, with_tapes
from glbackend.graph.nodes import (
    FROM_CAPTURED,
    Apply,
    Call,
    Constant,
    Derivative,
    Node,
    Output,
    View,
    in_order,
    next_serial,
)
from glbackend.kernels.factorizations import Factorization
from glbackend.kernels.movement import Assign, Scatter, Take
from glbackend.ops.internal import FROM_BITS, TO_BITS

_Result = TypeVar("_Result")


class Tape:
    """The work of one differentiated call. Create it inside a trace."""

    def __init__(self, backend: Backend) -> None:
        trace = tracing.active.get()
        assert trace is not None
        self.backend = backend
        self.inputs: list[Node] = []
        # Each node that carries a gradient, with its inputs, which it drops if it is computed.
        self.sources: dict[Node, tuple[Node, ...]] = {}
        self.results: dict[Node, dict[int, Node]] = {}  # of those that have several
        self.may_be_singular: set[Node] = set()  # their slope may be NaN, as a root's is
        self._start, self._identity = next_serial(), trace.identity
        self._seen: set[Node] = set()
        self._bits: set[Node] = set()  # integers made from the bits of a node in `sources`

    def watch(self, value: Node) -> Node:
        """Make the node that stands for an input, and at which its gradient is collected."""
        node = marker(value) if value.size else value
        if value.size:
            node.origin |= FROM_CAPTURED
            self.sources[node] = ()
            self._seen.add(node)
        self.inputs.append(node)
        return node

    def run(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `function` with this tape open, so that a read which loses a gradient raises."""
        try:
            threads[self] = get_ident()
            return with_tapes((*tapes.get(), self), function, *arguments)
        finally:
            threads.pop(self, None)

    def leads_to(self, node: Node) -> bool:
        """Tell whether a gradient may flow from `node` to an input. Any thread may ask."""
        stack, seen = [node], set()
        while stack:
            node = stack.pop()
            if node in self.sources:
                return True
            if node.origin and node.serial > self._start and node not in seen:
                seen.add(node)
                stack += _flowing(node)
        return False

    def carries_gradient(self, node: Node) -> bool:
        self.follow([node])
        return node in self.sources

    def follow(self, roots: Iterable[Node]) -> None:
        """Add the nodes behind `roots` that carry a gradient to `sources`."""
        stack, new = list(roots), []
        while stack:
            node = stack.pop()
            if node.origin and node.serial > self._start and node not in self._seen:
                self._seen.add(node)
                new.append(node)
                stack += _flowing(node)
        for node in in_order(new):
            if self._takes_gradient(node):
                self._keep(node)

    def tensor(self, node: Node) -> Tensor:
        """Wrap a node as a tensor for a rule. A trace that started later will capture it."""
        storage = Storage(node)
        if type(node) is not Constant:
            storage.born_in = self._identity
        return Tensor(self.backend, storage)

    def _takes_gradient(self, node: Node) -> bool:
        sources, op = _flowing(node), node.op if type(node) is Apply else None
        has_gradient = not self.sources.keys().isdisjoint(sources)
        has_bits = bool(self._bits) and not self._bits.isdisjoint(node.inputs)
        if (op is TO_BITS and has_gradient) or (has_bits and node.dtype.kind in "iu"):
            self._bits.add(node)
        if op is FROM_BITS:  # it has no rule, and would otherwise pass for a constant
            return has_bits
        has_several = type(node) is Derivative or (type(node) is Call and bool(node.outputs))
        return has_gradient and (has_several or node.dtype in INEXACT)

    def _keep(self, node: Node) -> None:
        self.sources[node] = node.inputs
        if type(node) is Call and node.outputs:
            outputs = (reference() for reference in node.outputs)
            self.results[node] = {x.position: x for x in outputs if x is not None}
        elif type(node) is Output:
            self.results.setdefault(node.inputs[0], {})[node.position] = node
        elif node.marks is not None and len(node.inputs) > 1:
            self.results.setdefault(node.inputs[1], {})[node.marks] = node
        operation = type(node.operation) if type(node) is Call else None
        is_move = type(node) not in (Apply, Call) or operation in (Assign, Scatter, Take)
        is_singular = operation is Factorization or (type(node) is Apply and node.costly)
        if is_singular or (is_move and node.inputs[0] in self.may_be_singular):
            self.may_be_singular.add(node)


def _flowing(node: Node) -> Sequence[Node]:
    """List the inputs to which a node's gradient may go."""
    if type(node) is View:
        return node.inputs[-1:]
    if type(node) is Apply and (rules := node.op.derivative) is not None:
        return [x for x, rule in zip(node.inputs, rules, strict=False) if rule is not None]
    return node.inputs
