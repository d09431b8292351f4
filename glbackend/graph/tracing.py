"""Tracing: records what a Python function does, on inputs whose values come later.

Nodes are made as they always are. Those that depend on the function's arguments, or on tensors
that it captures, have an `origin`, and stay pending for as long as the trace lasts.
"""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.core.layout import contiguous
from glbackend.graph.nodes import (
    FROM_ARGUMENT,
    FROM_CAPTURED,
    Check,
    Constant,
    Node,
    View,
    copy_graph,
    owner,
    placeholder,
    with_checks,
)
from glbackend.kernels.expression import Variable

_Result = TypeVar("_Result")

ESCAPED = (
    "this value was kept from the tracing of a jitted function or from another export's inputs, "
    "and a trace does not have its inputs' values. Return it from the function, or write it to a "
    "tensor with x[...] = value"
)
NEEDS_VALUE = (
    "a jitted function cannot use a tensor's values in Python, as in a branch (if, while), "
    "float(), numpy() or a shape that depends on them: they differ from call to call. Choose with "
    "where, return the tensor and read it outside, or pass a Python value and name it in static="
)


class Formulas:
    """The arithmetic that a function does on its Python floats, to be done again at each call."""

    def __init__(self) -> None:
        self.examples: list[Any] = []  # every value, as it was when traced
        self._arguments: list[int] = []
        self._steps: list[tuple[int, Callable[..., Any], Sequence[int]]] = []

    def add_argument(self, example: float) -> int:
        self._arguments.append(self.add_literal(example))
        return self._arguments[-1]

    def add_literal(self, value: Any) -> int:
        self.examples.append(value)
        return len(self.examples) - 1

    def add_step(self, function: Callable[..., Any], operands: Sequence[int]) -> int:
        number = self.add_literal(function(*[self.examples[at] for at in operands]))
        self._steps.append((number, function, operands))
        return number

    def add_effect(self, function: Callable[[], Any], example: Any) -> int:
        """A step that changes something outside, so it is done at each call, and not now."""
        number = self.add_literal(example)
        self._steps.append((number, function, ()))
        return number

    def evaluate(self, arguments: Sequence[float]) -> list[Any]:
        """Every value, by number, for one call's float arguments."""
        values = self.examples.copy()
        for number, argument in zip(self._arguments, arguments, strict=True):
            values[number] = argument
        for number, function, operands in self._steps:
            value = function(*[values[at] for at in operands])
            if isinstance(value, complex) != isinstance(values[number], complex):
                raise ValueError(
                    f"arithmetic on a float argument gave {value!r}, and {values[number]!r} when "
                    "it was traced; name that argument in static="
                )
            values[number] = value
        return values


@dataclass
class TracedDraws:
    """Consecutive draws of a traced function, from a random stream that outlives the call."""

    key: int
    first: int  # the number of the first, in the call that is being traced
    repeats: bool = False  # the function has seeded the stream, so every call has these numbers
    # Each draw's number, as a low and a high word.
    numbers: list[tuple[np.generic | Variable, ...]] = field(default_factory=list)


class Graph(NamedTuple):
    """What a traced function computes. It shares no pending node with any tensor."""

    arguments: list[Node]  # placeholders
    captured: list[Node]  # placeholders for the tensors that it only reads
    results: list[Node]
    checks: list[Check]
    checks_of: list[list[int]]  # those that each result carries

    @property
    def wanted(self) -> list[Node]:
        """All that a run computes: the results, then the checks' values."""
        return [*self.results, *[check.value for check in self.checks]]

    def mapped(self, twins: Mapping[Node, Node]) -> "Graph":
        """The graph with each result and each check's value replaced by its twin."""
        checks = [Check(check.rule, twins[check.value]) for check in self.checks]
        return self._replace(results=[twins[node] for node in self.results], checks=checks)


class Trace:
    """One run of a function that is being traced."""

    portable = False  # its graph will run on no backend of this process, so their tensors may meet
    needs_value = NEEDS_VALUE

    def __init__(self) -> None:
        self.identity = object()  # marks what is made inside, without keeping the trace alive
        self.formulas = Formulas()
        self.checks: list[Check] = []
        self.captured: dict[Node, Node] = {}  # the value, outside, of each node that stands for one
        self.peeked: set[Node] = set()  # the captured nodes whose values Python has seen
        self.draws: dict[object, list[TracedDraws]] = {}  # by stream; each seeding adds one
        self._examples: dict[Node, Node] = {}  # twins that can be computed

    def run(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `function` with this trace active."""

        def traced() -> _Result:
            active.set(self)
            return function(*arguments)

        return copy_context().run(traced)  # so that no interrupt can leave it active

    def outside(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `function` with no trace active."""
        context = copy_context()
        context.run(active.set, None)
        return context.run(function, *arguments)

    def argument(self, like: Node) -> Node:
        """A node for an argument. `like` has its shape and dtype, and this call's value if any."""
        node = Node(like.shape, like.dtype)
        refuse_escaped(like)
        node.origin = FROM_ARGUMENT
        self._examples[node] = like
        return node

    def capture(self, value: Node) -> Node:
        """A node for a tensor from outside, which now holds `value`."""
        refuse_escaped(value)
        node = View(owner(value), contiguous(value.shape))
        # A later call may find another value there.
        node.origin, node.bounds, node.checks = FROM_CAPTURED, None, Node.checks
        node.costly, node.is_piece = False, False
        self.captured[node] = value
        return node

    def variable(
        self, formula: int, dtype: DType, convert: Callable[[Any], np.generic]
    ) -> Constant:
        """A constant that holds a formula's value, converted to `dtype`."""
        return Constant(Variable(self.formulas.add_step(convert, [formula]), dtype))

    def example(self, node: Node) -> Node:
        """A node with `node`'s value in the call that is being traced."""
        self._examples.update(copy_graph([node], self._example_leaf))
        return self._examples[node]

    def know_examples(self, nodes: Sequence[Node], examples: Sequence[Node]) -> None:
        """Note `example`'s answers for nodes whose work has just been done."""
        self._examples.update(zip(nodes, examples, strict=True))

    def peek(self, node: Node) -> Node:
        """`example`, for Python to read. The trace then holds only while that value does."""
        if node.origin & FROM_ARGUMENT:
            raise ValueError(self.needs_value)
        seen = self.captured.keys() & _traced_behind(node)
        self.peeked |= seen
        checks = {Check(check.rule, self.example(check.value)) for check in node.checks}
        return with_checks(
            self.example(node), checks.union(*(self.captured[x].checks for x in seen))
        )

    def graph(self, arguments: list[Node], captured: list[Node], results: list[Node]) -> Graph:
        """The graph from this trace's `arguments` and `captured` nodes to `results`."""
        leaves = {node: placeholder(node) for node in (*arguments, *captured)}
        carried = {check for node in results for check in node.checks if not check.passed}
        # A module has no later read at which to raise, so it runs every check.
        checks = sorted(
            carried.union(self.checks if self.portable else ()), key=lambda x: x.value.serial
        )

        def leaf(node: Node) -> Node | None:
            if type(node) is Node and node not in leaves:
                raise ValueError(ESCAPED)
            return leaves.get(node) or (
                node if node.buffer and type(node) is not Constant else None
            )

        graph = Graph(
            [leaves[node] for node in arguments],
            [leaves[node] for node in captured],
            results,
            checks,
            [[at for at, check in enumerate(checks) if check in node.checks] for node in results],
        )
        return graph.mapped(copy_graph(graph.wanted, leaf))

    def _example_leaf(self, node: Node) -> Node | None:
        if type(node) is Constant and isinstance(node.value, Variable):
            return Constant(self.formulas.examples[node.value.number], node.shape)
        if not node.origin:
            return node
        return self._examples.get(node) or self.captured.get(node)


active: ContextVar[Trace | None] = ContextVar("glbackend_trace", default=None)


def is_deferred(node: Node) -> bool:
    """Whether `node` must stay pending, because it is part of the function being traced."""
    return bool(node.origin) and active.get() is not None


def is_portable() -> bool:
    trace = active.get()
    return trace is not None and trace.portable


def is_traced(node: Node) -> bool:
    """Whether `node` may have other values when the traced function runs."""
    return bool(node.origin & FROM_ARGUMENT) if is_portable() else is_deferred(node)


def readable(node: Node) -> Node:
    """The node to compute for the value of `node`, which has an origin."""
    trace = active.get()
    if trace is not None:
        return trace.peek(node)
    refuse_escaped(node)
    return node


def refuse_escaped(node: Node) -> None:
    """`node` is from outside any active trace, so it must not depend on one's arguments."""
    if node.origin & FROM_ARGUMENT:
        raise ValueError(ESCAPED)


def note_check(check: Check) -> None:
    if (trace := active.get()) is not None:
        trace.checks.append(check)


def _traced_behind(node: Node) -> set[Node]:
    found, stack = {node}, [node]
    while stack:
        sources = {source for source in stack.pop().inputs if source.origin} - found
        found |= sources
        stack += sources
    return found
