"""Represents a loop as one call, whose operation holds the graph of its body.

The body reads nothing but the call's inputs. Its variables are numbered by the loop: the step, two
words for each counter, and then the call's scalars.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Generic, NamedTuple, TypeVar

from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.graph import build, hoisting, tracing
from glbackend.graph.nodes import (
    Call,
    Constant,
    Derivative,
    Node,
    Output,
    in_order,
    owner,
    placeholder,
    reachable,
)
from glbackend.kernels.expression import Variable
from glbackend.kernels.kernel import ArraySpec, Kernel, Operation
from glbackend.kernels.movement import Take, padded_size

MAX_STEPS = (1 << 31) - 1  # the step is an int32

_Item = TypeVar("_Item")


class Counter(NamedTuple):
    """Gives a random draw its number at each step: `start + offset + stride * step`, in 64 bits."""

    start: int  # which scalar is the low word of the start; the next is the high word
    offset: int
    stride: int


class LoopInputs(NamedTuple, Generic[_Item]):
    """A loop's inputs, grouped by role, in the order in which its call takes them."""

    scalars: Sequence[_Item]  # constants
    carries: Sequence[_Item]  # their first values
    stacks: Sequence[_Item]  # each step reads one row
    captured: Sequence[_Item]
    length: Sequence[_Item]  # the number of steps, if the operation does not fix it

    @property
    def flat(self) -> list[_Item]:
        return [item for part in self for item in part]


@dataclass(frozen=True, eq=False)
class Loop(Operation):
    """Runs a body many times. Its results are the carries' last values, then a stack per `stacked`.

    A stack's rows are flat, and padded to whole texels. With `has_condition`, the first carry is a
    bool, and the loop ends when that is false.
    """

    carries: Sequence[Node]  # placeholders, as `rows` and `captured` are
    rows: Sequence[Node]
    captured: Sequence[Node]
    following: Sequence[Node]  # each carry's next value
    stacked: Sequence[Node]
    steps: int | None
    scalars: int = 0
    counters: tuple[Counter, ...] = ()
    reverse: bool = False
    has_condition: bool = False

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is Loop and self._key == other._key)

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def name(self) -> str:
        return "while_loop" if self.has_condition else "loop"

    @property
    def leaves(self) -> list[Node]:
        return [*self.carries, *self.rows, *self.captured]

    @property
    def results(self) -> list[Node]:
        return [*self.following, *self.stacked]

    @property
    def first_scalar(self) -> int:
        """Return the number of the first scalar among the body's variables."""
        return 1 + 2 * len(self.counters)

    @cached_property
    def nodes(self) -> list[Node]:
        """List the nodes of the body, each after its inputs."""
        return in_order(reachable(self.results))

    @cached_property
    def shader_only(self) -> bool:
        return any(map(hoisting.is_shader_only, self.nodes))

    @property
    def specs(self) -> list[ArraySpec]:
        stacks = [ArraySpec((self.steps or 0, padded_size(x.size)), x.dtype) for x in self.stacked]
        return [*[ArraySpec(x.shape, x.dtype) for x in self.carries], *stacks]

    def outputs(self, kernel: Kernel) -> tuple[ArraySpec, ...]:
        return tuple(self.specs)

    def split(self, inputs: Sequence[_Item], has_scalars: bool = True) -> LoopInputs[_Item]:
        """Group a flat list, with an item for each of the call's inputs, by the inputs' roles."""
        sizes = (self.scalars * has_scalars, len(self.carries), len(self.rows), len(self.captured))
        edges = [*accumulate(sizes, initial=0), len(inputs)]
        return LoopInputs(*[inputs[start:end] for start, end in pairwise(edges)])

    def called(self, inputs: Sequence[Node]) -> list[Node]:
        """Make the loop's call on `inputs`, and return a node for each result."""
        call = Call(self, (), self.specs[0].dtype, tuple(inputs))
        return [Output(call, at, *spec) for at, spec in enumerate(self.specs)]

    def applied(self, leaves: Sequence[Node], variables: Mapping[Node, Node]) -> list[Node]:
        """Record one step's work on `leaves`, with `variables` in place of its own."""
        return substituted(
            self.results, dict(zip(self.leaves, leaves, strict=True)) | {**variables}
        )

    def needed_for(self, wanted: Collection[int]) -> tuple[set[int], set[Node]]:
        """Find the results that the `wanted` ones need over all steps, and their nodes."""
        results, needed = self.results, {*wanted, *range(self.has_condition)}
        while True:
            read = reachable([results[at] for at in needed])
            more = {at for at, node in enumerate(self.carries) if node in read} - needed
            if not more:
                return needed, read.union(x for at, x in enumerate(self.carries) if at in needed)
            needed |= more

    def pruned(self, wanted: Collection[int]) -> tuple["Loop", list[int], list[int]]:
        """Drop the work that the `wanted` results do not need.

        Return the smaller loop, and the positions of the inputs and of the results that it keeps.
        """
        results, (needed, read) = self.results, self.needed_for(wanted)
        kept, count = sorted(needed), len(self.carries)
        loop = replace(
            self,
            carries=[x for x in self.carries if x in read],
            rows=[x for x in self.rows if x in read],
            captured=[x for x in self.captured if x in read],
            following=[results[at] for at in kept if at < count],
            stacked=[results[at] for at in kept if at >= count],
        )
        is_used = [True] * self.scalars + [x in read for x in self.leaves] + [self.steps is None]
        return loop, [at for at, used in enumerate(is_used) if used], kept

    @cached_property
    def _key(self) -> Hashable:
        """Describe all that it computes, so that equal loops share their plans."""
        found = list(dict.fromkeys([*self.leaves, *self.results]))
        places, nodes = {node: at for at, node in enumerate(found)}, []
        for x in found:  # which grows
            for source in x.inputs:
                if places.setdefault(source, len(found)) == len(found):
                    found.append(source)
            nodes.append((type(x), x.shape, x.dtype, _detail(x), *map(places.get, x.inputs)))
        sizes = (*map(len, (self.carries, self.rows, self.captured)), self.steps, self.scalars)
        results = [places[node] for node in self.results]
        described = (sizes, self.counters, self.reverse, self.has_condition, *results, *nodes)
        return frozenset([described])  # which is hashed only once


def checked_length(steps: int) -> int:
    if steps > MAX_STEPS:
        raise ValueError(f"a loop has at most {MAX_STEPS:,} steps, not {steps:,}")
    return steps


def loop_of(node: Node) -> Loop | None:
    """Return the `Loop` that `node` calls, or None if it is anything else."""
    return node.operation if type(node) is Call and type(node.operation) is Loop else None


def with_bodies(nodes: Iterable[Node]) -> Iterator[Node]:
    """Yield `nodes`, and those in the bodies of the loops among them, at any depth."""
    for node in nodes:
        yield node
        if (loop := loop_of(node)) is not None:
            yield from with_bodies(loop.nodes)


def substituted(results: Sequence[Node], given: Mapping[Node, Node]) -> list[Node]:
    """Record the work behind `results` again, with each key of `given` replaced by its value."""
    graph = tracing.Graph(list(given), [], list(results), [], [[] for _ in results])
    return graph.applied(list(given.values()))


def variables_in(nodes: Iterable[Node]) -> dict[Node, Variable]:
    return {x: x.value for x in nodes if type(x) is Constant and isinstance(x.value, Variable)}


def unpadded(stack: Node, row: Shape) -> Node:
    """View a loop's stack as rows of the shape `row`."""
    steps, stride = stack.shape
    return build.view(stack, Layout((steps, *row), (stride, *contiguous(row).strides)))


def with_rows(
    loop: Loop, inputs: LoopInputs[Node], step: Variable
) -> tuple[Loop, LoopInputs[Node]]:
    """Turn each `x[step]` in the body into a row, which fuses and whose gradient is a stack."""
    outer, steps = dict(zip(loop.captured, inputs.captured, strict=True)), loop.steps or MAX_STEPS
    rows, stacks = dict[Node, Node](), []
    for node in (x for x in loop.nodes if type(x) is Call and x.operation == Take(0)):
        source, index = node.inputs
        is_step = type(index) is Constant and not index.shape and index.value is step
        if is_step and owner(source) in outer and source.shape[0] >= steps:
            rows[node] = placeholder(node)
            stacks.append(build.view(outer[owner(source)], contiguous((steps, *node.shape))))
    results, count = substituted(loop.results, rows) if rows else loop.results, len(loop.carries)
    loop = replace(
        loop, rows=[*loop.rows, *rows.values()], following=results[:count], stacked=results[count:]
    )
    return loop, inputs._replace(stacks=[*inputs.stacks, *stacks])


def closed(
    loop: Loop, inputs: LoopInputs[Node], counted: Sequence[Variable], bound: Mapping[int, Node]
) -> list[Node]:
    """Make a loop's body self-contained, and call the loop.

    The traced body may still hold data, work that is the same at every step, and the variables of a
    trace. All of those become inputs of the call.

    `counted` are the variables of its step and its counters. `bound` has a constant for any other
    variable that means nothing outside. A carry that no step changes gives its first value.
    """
    outer = dict(zip(loop.captured, inputs.captured, strict=True))
    pairs = list(zip(loop.carries, loop.following, inputs.carries, strict=True))
    changes = [new is not old for old, new, _ in pairs]
    changes[: loop.has_condition] = [True] * loop.has_condition
    outer |= {old: x for (old, _, x), moves in zip(pairs, changes, strict=True) if not moves}
    moving = [pair for pair, moves in zip(pairs, changes, strict=True) if moves]
    carries, results = [x[0] for x in moving], [*[x[1] for x in moving], *loop.stacked]
    if not results:
        return list(inputs.carries)

    variables = variables_in(loop.nodes)
    varying = {*carries, *loop.rows, *[x for x in variables if variables[x] in counted]}
    for node in loop.nodes:
        # A marker's rule cannot be an input, so it stays. The body's own plan hoists its value.
        if not varying.isdisjoint(node.inputs) or (type(node) is Derivative and node.inputs):
            varying.add(node)
    outside = {
        node: build.broadcast(bound[number], node.shape)
        for node, (number, _) in variables.items()
        if number in bound
    }
    compact, costly = hoisting.hoisted_nodes(results, varying)
    lifted = in_order([*compact, *costly])
    outer |= dict(zip(lifted, substituted(lifted, outer | outside), strict=True))
    stand_ins = {node: placeholder(node) for node in lifted}
    results = substituted(results, stand_ins)
    outer |= {stand_in: outer[node] for node, stand_in in stand_ins.items()}

    nodes, given, scalars = in_order(reachable(results)), dict[Node, Node](), list(inputs.scalars)
    numbers = {variable: at for at, variable in enumerate(counted)}
    for node, variable in variables_in(nodes).items():
        if variable not in numbers:
            numbers[variable] = len(counted) + len(scalars)
            scalars.append(bound.get(variable.number) or Constant(variable))
        given[node] = Constant(Variable(numbers[variable], node.dtype), node.shape)
    given |= {x: Constant(x.value, x.shape) for x in nodes if type(x) is Constant and x.buffer}
    given |= {x: Constant(x.dtype.type(0), x.shape) for x in nodes if not x.size}
    data = [x for x in nodes if x.buffer and x not in varying and x not in given]
    given |= {node: placeholder(node) for node in data}
    results = substituted(results, given)
    loop = replace(
        loop,
        carries=carries,
        captured=[given[node] for node in data],
        following=results[: len(carries)],
        stacked=results[len(carries) :],
        scalars=len(scalars),
    )
    captured = [outer.get(node, node) for node in data]
    inputs = LoopInputs(scalars, [x[2] for x in moving], inputs.stacks, captured, inputs.length)
    found = iter(loop.called([build.cast(x, x.dtype) for x in inputs.flat]))
    last = [next(found) if moves else x for (*_, x), moves in zip(pairs, changes, strict=True)]
    return [*last, *found]


def _detail(node: Node) -> Hashable:
    if type(node) is not Constant:
        return node.detail
    return node.value if isinstance(node.value, Variable) else node.value.tobytes()
