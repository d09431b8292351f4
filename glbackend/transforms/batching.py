"""Turns the work that was traced for one sample into work for a batch, with a new first axis."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

from glbackend.array.shadows import TensorTrace
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.layout import Layout, Shape, as_shape, contiguous
from glbackend.graph import build, reductions, tracing
from glbackend.graph.derivatives import marker
from glbackend.graph.nodes import (
    FROM_ARGUMENT,
    Apply,
    Call,
    Check,
    Constant,
    Derivative,
    Gather,
    Iota,
    Node,
    Output,
    Reshape,
    View,
    in_order,
    next_serial,
    owner,
    with_checks,
)
from glbackend.graph.streams import Stream
from glbackend.kernels.kernel import ArraySpec
from glbackend.ops.comparison import MAXIMUM
from glbackend.transforms.cotangents import fitted
from glbackend.transforms.movement import FlatTake
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    with_batch_axis,
)

NEEDS_VALUE = (
    "a function under vmap cannot use a mapped tensor's values in Python, as in a branch (if, "
    "while), float(), numpy() or a shape that depends on them: they differ from sample to sample. "
    "Choose with where, or give that argument in_axes=None"
)


class MappingTrace(TensorTrace):
    """Traces a function on one sample of each mapped tensor."""

    needs_value = NEEDS_VALUE

    def __init__(self, backend: Backend, size: int) -> None:
        super().__init__()
        self.is_replayed = self.outer is not None and self.outer.is_replayed
        self.backend, self.size, self.start = backend, size, next_serial()
        self.batches: dict[Node, Node] = {}  # of each sample that the function is given
        self.own_draws: dict[Node, Node] = {}  # a word of each draw, by its stand-in

    def sample(self, batch: Node) -> Node:
        """Make a node that stands for any one slice along `batch`'s first axis.

        If `batch` has no axes, it is a word of a random draw, of which each sample gets its own
        part.
        """
        if not batch.shape:
            return self._own_draw(batch)
        shape = batch.shape[1:]
        if 0 in shape:
            return build.constant(0, batch.dtype, shape)
        first = build.view(batch, Layout(shape, contiguous(shape).strides)) if self.size else None
        node = self.argument(first or build.constant(0, batch.dtype, shape))
        node.bounds, self.batches[node] = batch.bounds, batch
        return node

    def draw(self, stream: Stream, count: int) -> tuple[Constant, ...]:
        """Take one draw for the whole batch, of which each sample gets its own part."""
        word, *others = self.outside(stream.next_draw, count)
        return self._own_draw(word), *others

    def _own_draw(self, word: Node) -> Constant:
        stand_in = Constant(word.value)  # type: ignore[attr-defined]
        stand_in.origin, self.own_draws[stand_in] = FROM_ARGUMENT, word
        return stand_in

    def batched(self, results: Sequence[Node]) -> list[tuple[Tensor, bool]]:
        """Record the work behind `results` for all samples. Call this outside the trace.

        Return each result as a tensor, with a flag that is True if it differs among the samples.
        """
        if self.written:
            raise ValueError(
                "a function under vmap cannot write to a tensor that all samples share; "
                "return the values, or map over that tensor too"
            )
        return _Rewriter(self).rewrite(results)


def mapped_call(
    function: Callable[..., Sequence[Tensor | None]],
    size: int,
    operands: Sequence[Tensor | None],
    mapped: Sequence[bool],
) -> list[Any]:
    """Apply `function` to each sample of the `mapped` operands, and stack each of its results."""
    trace = MappingTrace(next(x for x in operands if x is not None).device, size)
    batches = [
        x._node if x is not None and y else None for x, y in zip(operands, mapped, strict=True)
    ]

    def traced() -> list[Node | None]:
        samples = [
            x if batch is None else record(trace.backend, trace.sample(batch))
            for x, batch in zip(operands, batches, strict=True)
        ]
        return [None if y is None else y._node for y in function(*samples)]

    results = trace.run(traced)
    found = iter(trace.batched([x for x in results if x is not None]))
    stacked = (y if is_mapped else with_batch_axis(y, size) for y, is_mapped in found)
    return [None if x is None else next(stacked) for x in results]


class _Rewriter:
    """Makes a twin of each traced node. The twins of the `mapped` ones have the batch's axis."""

    def __init__(self, trace: MappingTrace) -> None:
        self.trace, self.size, self.backend = trace, trace.size, trace.backend
        self.twins: dict[Node, Node] = {**trace.captured, **trace.batches, **trace.own_draws}
        self.mapped = {*trace.batches, *trace.own_draws}
        self.outputs: dict[Node, dict[int, Output]] = {}  # those used of each call with several

    def rewrite(self, results: Sequence[Node]) -> list[tuple[Tensor, bool]]:
        carried = {check for node in results for check in node.checks if not check.passed}
        ordered = sorted(carried.union(self._always_checked()), key=lambda x: x.value.serial)
        for node in in_order(self._traced_behind([*results, *[x.value for x in ordered]])):
            if node in self.twins:
                continue
            if self.mapped.isdisjoint(node.inputs):
                self.twins[node] = self._copied(node)
            else:
                self.mapped.add(node)
                self._map(node)
        checks = {check: self._check(check) for check in ordered}
        found = []
        for node in results:
            twin = self.twins.get(node, node)
            own = {checks[x] for x in node.checks if x in checks}.difference(twin.checks)
            found.append((record(self.backend, with_checks(twin, own)), node in self.mapped))
        return found

    def _always_checked(self) -> list[Check]:
        return self.trace.checks if self.trace.portable else []

    def _traced_behind(self, roots: Sequence[Node]) -> set[Node]:
        """Collect the trace's own nodes on which `roots` depend."""
        found, stack = set(), list(roots)
        while stack:
            node = stack.pop()
            if node in found or node in self.twins or node.serial < self.trace.start:
                continue
            if node.origin and node.inputs:
                found.add(node)
                stack += node.inputs
                if type(node) is Output:
                    self.outputs.setdefault(node.inputs[0], {})[node.position] = node
        return found

    def _inputs(self, node: Node) -> list[Node]:
        return [self.twins.get(source, source) for source in node.inputs]

    def _copied(self, node: Node) -> Node:
        """Copy a node that all samples share, as if it had been made outside the trace."""
        inputs = self._inputs(node)
        if type(node) is Output:
            return Output(inputs[0], node.position, node.shape, node.dtype)  # type: ignore[arg-type]
        if isinstance(node, View | Reshape | Gather):
            inputs[0] = owner(inputs[0])
        twin = copy(node)
        twin.origin, twin.checks = 0, Node.checks
        Node.__init__(twin, node.shape, node.dtype, tuple(inputs))
        if type(twin) is Call:
            twin.outputs, twin.costly = (), False
        return twin

    def _map(self, node: Node) -> None:
        """Make the twin of a node that differs among the samples."""
        shape, inputs = self._shape(node), self._inputs(node)
        twin: Node
        if type(node) is Derivative:
            twin = self._derivative(node)
        elif not self.size:
            twin = build.constant(0, node.dtype, shape)
        elif node.marks is not None:
            twin = self._marker(node)
        elif type(node) is Reshape:
            twin = build.reshape(inputs[0], shape)
        elif type(node) is View:
            _, strides, offset = node.layout
            twin = build.view(inputs[0], Layout(shape, (node.inputs[0].size, *strides), offset))
        elif node.widens:
            twin = build.widened(inputs[0], node.dtype)
        elif type(node) is Apply:
            twin = Apply(node.op, shape, node.dtype, self._elementwise_inputs(node))
            twin.bounds = node.bounds
        else:
            self._call(node)
            return
        self.twins[node] = twin if type(node) is Derivative else self.backend._engine.admit(twin)

    def _shape(self, node: Node) -> Shape:
        return as_shape((self.size, *node.shape))

    def _full(self, node: Node) -> Node:
        """Get a node's twin with the batch's axis, by a broadcast if the samples share it."""
        twin = self.twins.get(node, node)
        return twin if node in self.mapped else build.broadcast(twin, self._shape(node))

    def _elementwise_inputs(self, node: Node) -> tuple[Node, ...]:
        shape = self._shape(node)
        if any(x in self.trace.own_draws for x in node.inputs):
            return Iota(shape), *self._inputs(node)[1:]
        return tuple(
            x if type(x) is Constant and not x.shape else build.broadcast(self._full(x), shape)
            for x in node.inputs
        )

    def _call(self, node: Node) -> None:
        outputs = dict(sorted(self.outputs.get(node, {}).items()))
        batch = BatchedCall(
            self.size,
            [record(self.backend, x) for x in self._inputs(node)],
            [x in self.mapped for x in node.inputs],
            self._shape(node),
            node.dtype,
            {at: ArraySpec(self._shape(x), x.dtype) for at, x in outputs.items()},
        )
        results = batched(node.operation if type(node) is Call else FlatTake(0), batch)
        for old, new in zip(outputs.values() or [node], results, strict=True):
            twin = self.twins[old] = build.cast(new._node, old.dtype)
            if old.bounds and twin.serial > node.serial and twin.inputs:
                twin.bounds = old.bounds
            self.mapped.add(old)

    def _marker(self, node: Node) -> Node:
        value, *rule = node.inputs
        derivative: Any = self.twins.get(rule[0], rule[0]) if rule else None
        shown = build.reshape(self._full(value), self._shape(node))
        return marker(shown, derivative, node.marks or 0)

    def _derivative(self, node: Derivative) -> Node:
        return Derivative(
            node.name,
            partial(_mapped_pullback, node.pullback, [x in self.mapped for x in node.inputs]),
            tuple(ArraySpec((self.size, *x.shape), x.dtype) for x in node.results),
            tuple(self._inputs(node)),
            None
            if node.lines is None or node.inputs[0] not in self.mapped
            else tuple(axis + 1 for axis in node.lines),
        )

    def _check(self, check: Check) -> Check:
        """Make a check that fails if the check of any sample does."""
        value = self.twins.get(check.value, check.value)
        if check.value in self.mapped and not self.size:
            value = build.constant(0, value.dtype, (1,))
        elif check.value in self.mapped:
            flat = build.reshape(value, (self.size,))
            value = owner(reductions.reduce("check", MAXIMUM, flat, (0,), flat.dtype))
        twin = check if value is check.value else Check(check.rule, value)
        tracing.note_check(twin)
        return twin


def _mapped_pullback(
    pullback: Callable[..., Cotangents],
    mapped: list[bool],
    step: RecordedCall,
    *cotangents: Tensor | None,
) -> Cotangents:
    """Apply a marker's rule to each sample. An operand that they share gets the sum of theirs."""
    first, count = len(mapped), len(cotangents)

    def of_sample(*values: Any) -> Cotangents:
        results, live, given = (values[first + n * count :][:count] for n in range(3))
        own = RecordedCall(list(values[:first]), list(results), step.wanted, list(live))
        pairs = zip(pullback(own, *given), values[:first], step.wanted, strict=False)
        return [fitted(g, x) if g is not None and is_wanted else None for g, x, is_wanted in pairs]

    size = next(len(g) for g in cotangents if g is not None)
    values = [*step.operands, *step.results, *step.live, *cotangents]
    return mapped_call(of_sample, size, values, [*mapped, *[True] * 3 * count])
