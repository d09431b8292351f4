"""The nodes of the lazy graph.

A node is a value. A write to a tensor makes a new node, unless nothing else can see the old one.
"""

import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import count
from math import prod
from operator import attrgetter
from typing import Any, Protocol

import numpy as np

from glbackend.core.dtypes import DOUBLES, INT32, WIDE, Array, DType
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.kernels.expression import Variable
from glbackend.kernels.kernel import ArraySpec, Operation
from glbackend.ops.record import Op
from glbackend.ops.shader_functions import has_shader

# The bits of `Node.origin`: what a node that was made during tracing depends on.
FROM_CAPTURED = 1
FROM_ARGUMENT = 2

# An op of this many instructions costs more to repeat under a broadcast than to fetch.
_COSTLY_INSTRUCTIONS = 16
_next_serial = count().__next__
_recorded = (0, 0)  # all the ops recorded so far, and the bytes of the stored inputs that they read


class Buffer:
    """The flat elements of a computed value: on the host, in a texture, or both."""

    __slots__ = ("credit", "host", "texture")

    def __init__(self, host: Array | None = None, texture: Any = None) -> None:
        self.host = host
        self.texture = texture
        self.credit = 0.0  # the share of its transfer that placement counts as already repaid


class Rule(Protocol):
    """The condition that a check tests. It is hashable, and checks of equal rules can be merged."""

    def error(self, found: int) -> Exception: ...


class Check:
    """A test that needs values. It passes if `value`, one unsigned integer, is zero."""

    __slots__ = ("passed", "rule", "value")

    def __init__(self, rule: Rule, value: "Node") -> None:
        self.rule = rule
        self.value = value
        self.passed = False


class Node:
    """A value in the graph. It is pending until it has a buffer, and then lets go of its inputs."""

    # Class-level defaults, so that making a node sets only the fields that differ from them.
    inputs: tuple["Node", ...] = ()
    buffer: Buffer | None = None
    detail: Hashable = None  # what defines it besides its type, shape, dtype and inputs
    wide_dtype: DType | None = None  # its own or an input's, and one of doubles if there is one
    origin = 0
    checks: frozenset[Check] = frozenset()  # must pass before anything reads it
    bounds: tuple[int, int] | None = None  # no element of an integer node lies outside them
    widens = False  # it only makes 64-bit integers of its int32 input: see `stored_form`
    is_piece = False  # a small part of a host array, or made from one: see runtime/at_once.py
    asks = 0  # how often a small part of it was wanted on the host
    needs_device = False  # it waits on data that is not on the host
    was_fused = False  # computed inside another node's kernel, and not kept
    is_composite = False  # it is a composite, or the result of one's decomposition
    marks: int | None = None  # in a marker, which result it is: see graph/derivatives.py
    costly = False  # fusing it would bring in a costly op
    # Running totals of the work and the data behind it, in which shared inputs may count twice.
    pending_ops = 0
    pinned_bytes = 0
    since = (0, 0)  # `_recorded`, before the oldest pending node behind it was made

    def __init__(self, shape: Shape, dtype: DType, inputs: tuple["Node", ...] = ()) -> None:
        self.shape = shape
        self.size = prod(shape)
        self.dtype = dtype
        self.serial = _next_serial()  # inputs are older, so this orders any graph
        if dtype in WIDE:
            self.wide_dtype = dtype
        if not inputs:
            return
        self.inputs = inputs
        global _recorded
        all_ops, all_bytes = since = _recorded
        pending_ops, pinned_bytes = 1, 0
        for source in inputs:
            pinned_bytes += source.pinned_bytes
            if not source.pending_ops:
                all_bytes += source.pinned_bytes
            else:
                pending_ops += source.pending_ops
                if source.since < since:
                    since = source.since
            if source.costly:
                self.costly = True
            if source.wide_dtype is not None and source.dtype in WIDE:
                self.wide_dtype = self.wide_dtype if self.wide_dtype in DOUBLES else source.dtype
            if source.origin:
                self.origin |= source.origin
            if source.is_piece:
                self.is_piece = True
            if source.checks and source.checks is not self.checks:
                self.checks = self.checks | source.checks if self.checks else source.checks
        _recorded = (all_ops + 1, all_bytes)
        # The sums double wherever branches meet. All that was recorded meanwhile is another bound.
        self.since, ops_since, bytes_since = since, all_ops + 1 - since[0], all_bytes - since[1]
        self.pending_ops = pending_ops if pending_ops < ops_since else ops_since
        self.pinned_bytes = pinned_bytes if pinned_bytes < bytes_since else bytes_since

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def settle(self, buffer: Buffer) -> None:
        """Store the computed value, and let go of the inputs."""
        self.buffer = buffer  # first, so that an interrupt cannot leave it with neither
        self.inputs = ()
        self.pending_ops = self.origin = 0
        self.pinned_bytes = self.size * self.dtype.itemsize
        self.costly = False


class Data(Node):
    """A node whose elements were given, and need no computing."""

    def __init__(self, shape: Shape, dtype: DType, buffer: Buffer) -> None:
        Node.__init__(self, shape, dtype)
        self.buffer = buffer
        self.pinned_bytes = self.size * dtype.itemsize


class Constant(Node):
    """A node with one value in every element. It reaches a shader as a uniform."""

    def __init__(self, value: np.generic | Variable, shape: Shape = ()) -> None:
        Node.__init__(self, shape, value.dtype)
        self.value = value
        if type(value) is Variable:
            self.origin = FROM_ARGUMENT


class Iota(Node):
    """A node whose elements are their own flat indices."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, INT32)
        self.bounds = (0, max(self.size - 1, 0))


class Reshape(Node):
    """Shows its input's elements in another shape. It never has a buffer of its own."""


class View(Node):
    """A strided view of its input's flat elements."""

    def __init__(self, source: Node, layout: Layout) -> None:
        Node.__init__(self, layout.shape, source.dtype, (source,))
        self.layout = self.detail = layout
        if source.bounds:
            self.bounds = source.bounds


class Apply(Node):
    """An elementwise op. Its inputs have its shape, or are constants."""

    def __init__(self, op: Op, shape: Shape, dtype: DType, inputs: tuple[Node, ...]) -> None:
        Node.__init__(self, shape, dtype, inputs)  # super() is slow, and this is the hot path
        self.op = self.detail = op
        if op.cost >= _COSTLY_INSTRUCTIONS:
            self.costly = True

    @property
    def cost(self) -> int:
        """Estimate the shader instructions for one element."""
        return self.op.cost_in(self.inputs[self.op.conditions].dtype)


class Gather(Node):
    """Reads its first input's flat elements at the indices in its second, all in range."""

    def __init__(self, source: Node, index: Node) -> None:
        super().__init__(index.shape, source.dtype, (source, index))
        self.costly = True
        self.bounds = source.bounds


class Call(Node):
    """Applies an operation that is not elementwise, such as a reduction.

    Its operands fuse into it.
    """

    outputs: tuple["weakref.ref[Output]", ...] = ()  # if it gives several results

    def __init__(
        self, operation: Operation, shape: Shape, dtype: DType, inputs: tuple[Node, ...]
    ) -> None:
        Node.__init__(self, shape, dtype, inputs)
        self.operation = self.detail = operation
        self.costly = False


class Output(Node):
    """One result of a call that gives several. That call has no value of its own."""

    def __init__(self, call: Call, position: int, shape: Shape, dtype: DType) -> None:
        super().__init__(shape, dtype, (call,))
        self.position = self.detail = position
        call.outputs += (weakref.ref(self),)

    def siblings(self) -> list[Node]:
        """List all the results of its call that are still in use and still pending."""
        if not self.inputs:  # it has been computed
            return []
        (call,) = self.inputs
        assert type(call) is Call
        outputs = (reference() for reference in call.outputs)
        return [x for x in outputs if x is not None and x.size and x.inputs == self.inputs]


class Derivative(Node):
    """Holds a custom gradient rule, as the second input of the markers that use it.

    It has no value.
    """

    def __init__(
        self,
        name: str,
        pullback: Callable[..., Sequence[Any]],
        results: tuple[ArraySpec, ...],
        sources: tuple[Node, ...],
        lines: tuple[int, ...] | None = None,
    ) -> None:
        Node.__init__(self, (), INT32, sources)
        self.name, self.pullback, self.results, self.lines = name, pullback, results, lines


class Decomposition:
    """The graph that a composite stands for, from placeholders to one result."""

    def __init__(self, arguments: list[Node], result: Node) -> None:
        self.arguments = arguments
        self.result = result


class Composite(Node):
    """A function such as softmax, as one node.

    Copying the graph expands it to its decomposition.
    """

    is_composite = True

    def __init__(self, decomposition: Decomposition, inputs: tuple[Node, ...]) -> None:
        result = decomposition.result
        Node.__init__(self, result.shape, result.dtype, inputs)
        self.decomposition = self.detail = decomposition
        self.costly = self.costly or result.costly


def next_serial() -> int:
    """Take a serial number, which is above those of all nodes so far and below all later ones."""
    return _next_serial()


def owner(node: Node) -> Node:
    """Find the node whose buffer holds, or will hold, `node`'s elements."""
    return node.inputs[0] if type(node) is Reshape else node


def stored_form(node: Node) -> Node:
    """Find the node to compute and keep: for 64-bit integers of a small range, an int32 one."""
    return node.inputs[0] if node.widens and node.inputs else node


def host_dtype(node: Node, doubles: bool) -> DType | None:
    """Find the dtype that keeps a pending node off shaders, or None if they can compute it."""
    dtype = node.wide_dtype
    if dtype is None or (dtype in DOUBLES and not doubles):
        return dtype
    if type(node) is Apply and node.inputs:
        is_served = has_shader(node.op, node.inputs[node.op.conditions].dtype, node.dtype)
    else:
        is_served = type(node) is not Call or node.operation.has_shader(dtype)
    return None if is_served else dtype


def with_checks(node: Node, checks: Collection[Check]) -> Node:
    """Make a node with `node`'s value that also carries `checks`, and leave `node` unchanged."""
    if not checks:
        return node
    carrier = View(owner(node), contiguous(node.shape))
    carrier.checks = node.checks.union(checks)
    return carrier


def placeholder(like: Node) -> Node:
    """Make a node that is planned as computed data, and whose elements each run supplies."""
    return Data(like.shape, like.dtype, Buffer())


def reachable(roots: Iterable[Node]) -> set[Node]:
    """Collect `roots` and all that they depend on, down to the computed nodes."""
    stack = list(roots)
    found = set(stack)
    while stack:
        for source in stack.pop().inputs:
            if source not in found:
                found.add(source)
                stack.append(source)
    return found


def recount(node: Node) -> None:
    """Replace a node's estimates of its pending ops and pinned bytes with exact counts."""
    behind = reachable([node])
    pending = [source for source in behind if source.inputs]
    node.pending_ops = len(pending)
    node.pinned_bytes = sum([source.pinned_bytes for source in behind if not source.inputs])
    # As if just now recorded, or one old node that stays pending would spoil every later total.
    since = (_recorded[0] - node.pending_ops, _recorded[1] - node.pinned_bytes)
    for source in pending:
        source.since = since


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """Sort `nodes` so that each comes after its inputs."""
    return sorted(nodes, key=attrgetter("serial"))


def copy_graph(
    roots: Collection[Node], replacement: Callable[[Node], Node | None], keeps_markers: bool = False
) -> dict[Node, Node]:
    """Copy the graph behind `roots`, and map each node to its twin.

    A node for which `replacement` gives a twin is not copied, nor is what lies behind it. Copies
    have no origin and no checks. Composites are expanded, and markers are dropped unless
    `keeps_markers`.
    """
    twins: dict[Node, Node] = {}
    copied: set[Node] = set()
    stack = list(roots)
    while stack:
        node = stack.pop()
        if node in twins or node in copied:
            continue
        if (twin := replacement(node)) is not None:
            twins[node] = twin
        else:
            copied.add(node)
            stack += node.inputs if node.marks is None or keeps_markers else node.inputs[:1]
    for node in in_order(copied):
        if node.marks is not None and node.inputs and not keeps_markers:
            source = owner(twins[node.inputs[0]])
            twins[node] = (
                View(source, contiguous(node.shape))
                if node in roots
                else Reshape(node.shape, node.dtype, (source,))
            )
            twins[node].origin, twins[node].checks = 0, Node.checks
            continue
        if type(node) is Composite:
            twins[node] = _decomposed(node, [twins[source] for source in node.inputs])
            continue
        twin = twins[node] = object.__new__(type(node))
        twin.__dict__ = node.__dict__.copy()  # five times as fast as copy.copy
        twin.inputs = tuple([twins[source] for source in node.inputs])
        if node.inputs and isinstance(node, View | Reshape | Gather):
            twin.inputs = (owner(twin.inputs[0]), *twin.inputs[1:])
        twin.serial, twin.origin, twin.checks = _next_serial(), 0, Node.checks
        if type(twin) is Call:
            twin.outputs = ()
        elif type(twin) is Output and twin.inputs and node.inputs[0] in copied:
            twin.inputs[0].outputs += (weakref.ref(twin),)  # type: ignore[attr-defined]
    return twins


def _decomposed(composite: Composite, inputs: list[Node]) -> Node:
    """Copy a composite's decomposition onto `inputs`, and return its result."""
    arguments, result = composite.decomposition.arguments, composite.decomposition.result
    twins = copy_graph([result], dict(zip(arguments, inputs, strict=True)).get)
    for twin in in_order(set(twins.values()).difference(inputs)):
        if type(twin) is not Call and any(source.costly for source in twin.inputs):
            twin.costly = True
    twins[result].was_fused, twins[result].is_composite = composite.was_fused, True
    return twins[result]
