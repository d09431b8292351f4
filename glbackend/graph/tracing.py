"""Records what a Python function computes, on inputs whose values come later.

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
from glbackend.graph.derivatives import refuse_losing_gradient, refuse_other_threads, tapes, threads
from glbackend.graph.formulas import Formulas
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
    "and a trace does not have its inputs' values. Return it from the function, or assign it to "
    "an attribute: appending to a list happens only while the function is traced"
)
NEEDS_VALUE = (
    "a jitted function cannot use a tensor's values in Python, as in a branch (if, while), "
    "float(), numpy() or a shape that depends on them: they differ from call to call. Choose with "
    "where, return the tensor and read it outside, use pure_callback, or name a scalar in static="
)


@dataclass
class TracedDraws:
    """Consecutive draws of a traced function, from a random stream that outlives the call."""

    key: int
    first: int  # the number of the first, in the call that is being traced
    repeats: bool = False  # the function has seeded the stream, so every call has these numbers
    count: int = 0
    # The low and the high word of each draw that it asked for, by that draw's number.
    numbers: dict[int, tuple[np.generic | Variable, ...]] = field(default_factory=dict)


class Graph(NamedTuple):
    """The work of a traced function. It shares no pending node with any tensor."""

    arguments: list[Node]  # placeholders
    captured: list[Node]  # placeholders for the tensors that it only reads
    results: list[Node]
    checks: list[Check]
    checks_of: list[list[int]]  # those that each result carries

    @property
    def wanted(self) -> list[Node]:
        """List all that a run computes: the results, and then the checks' values."""
        return [*self.results, *[check.value for check in self.checks]]

    def mapped(self, twins: Mapping[Node, Node]) -> "Graph":
        """Replace each result and each check's value with its twin."""
        checks = [Check(check.rule, twins[check.value]) for check in self.checks]
        return self._replace(results=[twins[node] for node in self.results], checks=checks)

    def applied(self, inputs: Sequence[Node]) -> list[Node]:
        """Record the graph's work again on `inputs`: its arguments, then what it captured."""
        given = dict(zip((*self.arguments, *self.captured), inputs, strict=True))
        twins = copy_graph(
            self.wanted, lambda node: given.get(node) or computed(node), bool(tapes.get())
        )
        for node, twin in sorted(twins.items(), key=lambda pair: pair[1].serial):
            if type(twin) is Constant and isinstance(twin.value, Variable):
                twin.origin = FROM_ARGUMENT
            for source in twin.inputs if node not in given else ():
                twin.origin |= source.origin
                twin.checks |= source.checks
        graph = self.mapped(twins)
        for check in graph.checks:
            note_check(check)
        return [
            with_checks(node, [graph.checks[at] for at in own])
            for node, own in zip(graph.results, self.checks_of, strict=True)
        ]


class Trace:
    """The state of one run of a function that is being traced.

    One that is made while another is active nests in it. It captures the outer trace's values as
    it does any tensor from outside, and the two share their formulas.
    """

    portable = False  # its graph will run on no backend of this process, so their tensors may meet
    needs_value = NEEDS_VALUE
    draw: Callable[..., tuple[Constant, ...]] | None = None  # takes random draws in its own way
    is_eager = False  # it only keeps work pending, and the function runs as it does in no trace
    is_replayed = True  # its graph, or that of a trace around it, serves later calls too

    def __init__(self) -> None:
        self.identity = object()  # marks what is made inside, without keeping the trace alive
        self.outer = outer = active.get()
        self.formulas: Formulas = Formulas() if outer is None else outer.formulas
        self.portable |= outer is not None and outer.portable
        self.refusal: ValueError | None = None  # raised at the end, even if the function catches it
        self.hid_values = False  # a tensor was shown as text, without its values
        self.reads_error_state = False  # its work would raise under np.errstate
        self.checks: list[Check] = []
        self.captured: dict[Node, Node] = {}  # the value, outside, of each node that stands for one
        self.peeked: set[Node] = set()  # the captured nodes whose values Python has seen
        # By stream; each seeding adds one.
        self.draws: dict[Any, list[TracedDraws]] = {} if outer is None else outer.draws
        # The storages of a transformed call's arguments, and the views of each that were used.
        self.uses: dict[Any, list[Any]] = {} if outer is None else outer.uses
        self._outer_values: dict[Node, Node] = {}  # of the arguments
        self._examples: dict[Node, Node] = {}  # twins that can be computed

    def run(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `function` with this trace active."""

        def traced() -> _Result:
            active.set(self)
            return function(*arguments)

        try:
            result = copy_context().run(traced)  # so that no interrupt can leave it active
            if self.refusal is not None:
                raise self.refusal
        finally:
            self.refusal = None  # its traceback holds the function's tensors
        return result

    def outside(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `function` in the trace that encloses this one, or in none."""
        return _run_in(self.outer, function, *arguments)

    def defer(self, node: Node) -> None:
        """Note a new node that stays pending because of this trace. Subclasses use it."""

    def refuse(self, message: str) -> ValueError:
        """Make the error for something that cannot be traced.

        It is raised again if it is caught.
        """
        self.refusal = self.refusal or ValueError(message)
        return self.refusal

    def argument(self, like: Node) -> Node:
        """Make the node for an argument.

        `like` has its shape, its dtype, and any value it has now.
        """
        node = Node(like.shape, like.dtype)
        self._refuse_escaped(like)
        node.origin = FROM_ARGUMENT
        self._outer_values[node] = like
        return node

    def capture(self, value: Node) -> Node:
        """Make the node that stands for a tensor from outside, which now holds `value`."""
        self._refuse_escaped(value)
        node = View(owner(value), contiguous(value.shape))
        # A later call may find another value there.
        node.origin, node.bounds, node.checks = FROM_CAPTURED | value.origin, None, Node.checks
        node.costly, node.is_piece = False, False
        self.captured[node] = value
        return node

    def variable(
        self, formula: int, dtype: DType, convert: Callable[[Any], np.generic]
    ) -> Constant:
        """Make a constant that takes a formula's value at each call, converted to `dtype`."""
        return Constant(Variable(self.formulas.add_step(convert, [formula]), dtype))

    def example(self, node: Node) -> Node:
        """Make a node that computes `node`'s value in the call that is being traced."""
        self._examples.update(copy_graph([node], self._example_leaf))
        return self._examples[node]

    def has_example(self, node: Node) -> bool:
        """Tell whether `example` has copied `node`, here or in a trace around this one."""
        return node in self._examples or (self.outer is not None and self.outer.has_example(node))

    def know_examples(self, nodes: Sequence[Node], examples: Sequence[Node]) -> None:
        """Remember the `examples` of nodes that were just computed, so they are not made again."""
        self._examples.update(zip(nodes, examples, strict=True))

    def peek(self, node: Node) -> Node:
        """Read a value that depends on captured tensors, and retrace if any of them changes."""
        if node.origin & FROM_ARGUMENT:
            raise self.refuse(self.needs_value)
        seen = self.captured.keys() & _traced_behind(node)
        self.peeked |= seen
        if self.outer is not None:
            for value in (self.captured[x] for x in seen if self.captured[x].origin):
                self.outer.peek(value)
        checks = {Check(check.rule, self.example(check.value)) for check in node.checks}
        return with_checks(
            self.example(node), checks.union(*(self.captured[x].checks for x in seen))
        )

    def graph(self, arguments: list[Node], captured: list[Node], results: list[Node]) -> Graph:
        """Copy out the graph from this trace's `arguments` and `captured` to `results`."""
        leaves = {node: placeholder(node) for node in (*arguments, *captured)}
        carried = {check for node in results for check in node.checks if not check.passed}
        # A module has no later read at which to raise, so it runs every check.
        checks = sorted(
            carried.union(self.checks if self.portable else ()), key=lambda x: x.value.serial
        )

        def leaf(node: Node) -> Node | None:
            if type(node) is Node and node not in leaves:
                raise ValueError(ESCAPED)
            return leaves.get(node) or computed(node)

        places = {check: at for at, check in enumerate(checks)}
        graph = Graph(
            [leaves[node] for node in arguments],
            [leaves[node] for node in captured],
            results,
            checks,
            [sorted(places[x] for x in node.checks if x in places) for node in results],
        )
        return graph.mapped(copy_graph(graph.wanted, leaf, bool(tapes.get())))

    def _example_leaf(self, node: Node) -> Node | None:
        if type(node) is Constant and isinstance(node.value, Variable):
            return Constant(self.formulas.examples[node.value.number], node.shape)
        if not node.origin:
            return node
        if node in self._examples:
            return self._examples[node]
        value = self._outer_values.get(node) or self.captured.get(node)
        is_outers = value is not None and value.origin and self.outer is not None
        return self.outer.example(value) if is_outers else value  # type: ignore[union-attr, arg-type]

    def _refuse_escaped(self, value: Node) -> None:
        if self.outer is None and value.origin & FROM_ARGUMENT:
            raise self.refuse(ESCAPED)
        if threads and value.origin:
            refuse_other_threads(value)


active: ContextVar[Trace | None] = ContextVar("glbackend_trace", default=None)


def untraced(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call `function` with no trace active."""
    return _run_in(None, function, *arguments)


def _run_in(trace: Trace | None, function: Callable[..., _Result], *arguments: Any) -> _Result:
    context = copy_context()
    context.run(active.set, trace)
    return context.run(function, *arguments)


def refusal(message: str) -> ValueError:
    """Make the error for something that cannot be traced, which the active trace remembers."""
    trace = active.get()
    return ValueError(message) if trace is None else trace.refuse(message)


def is_deferred(node: Node) -> bool:
    """Tell whether `node` must stay pending, because it is part of the function being traced."""
    return bool(node.origin) and active.get() is not None


def deferring(node: Node) -> bool:
    """Tell whether a new node, which has an origin, must stay pending, and note it if so."""
    trace = active.get()
    if trace is not None:
        trace.defer(node)
    elif threads:
        refuse_other_threads(node)
    return trace is not None


def recording() -> Trace | None:
    """Return the active trace, unless it is an eager one, which records nothing to replay."""
    trace = active.get()
    return None if trace is None or trace.is_eager else trace


def is_portable() -> bool:
    """Tell whether the active trace is for an export, which no backend here will run."""
    trace = active.get()
    return trace is not None and trace.portable


def is_traced(node: Node) -> bool:
    """Tell whether `node` may have other values when the traced function runs."""
    return bool(node.origin & FROM_ARGUMENT) if is_portable() else is_deferred(node)


def readable(node: Node) -> Node:
    """Find the node to compute when Python reads `node`, which has an origin, or raise."""
    trace = active.get()
    if trace is not None:
        refuse_losing_gradient(node)
        return trace.peek(node)
    refuse_escaped(node)
    return node


def refuse_escaped(node: Node) -> None:
    """Raise if `node`, which is used outside any trace, depends on a trace's arguments."""
    if node.origin & FROM_ARGUMENT:
        raise ValueError(ESCAPED)
    if threads:
        refuse_other_threads(node)


def note_check(check: Check) -> None:
    if (trace := active.get()) is not None:
        trace.checks.append(check)


def computed(node: Node) -> Node | None:
    """Return `node` if it is stored data, which a copy of a graph shares, and otherwise None."""
    return node if node.buffer and type(node) is not Constant else None


def _traced_behind(node: Node) -> set[Node]:
    """Collect `node` and all the nodes with an origin that it depends on."""
    found, stack = {node}, [node]
    while stack:
        sources = {source for source in stack.pop().inputs if source.origin} - found
        found |= sources
        stack += sources
    return found
