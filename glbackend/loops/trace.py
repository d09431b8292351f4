"""Traces one step of a loop on nodes, and builds the loop's call from it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.shadows import TensorTrace
from glbackend.core.dtypes import BOOL
from glbackend.core.layout import contiguous
from glbackend.graph import build, loops
from glbackend.graph.loops import MAX_STEPS, Counter, Loop, LoopInputs
from glbackend.graph.nodes import (
    Check,
    Constant,
    Node,
    placeholder,
    stored_form,
    with_checks,
)
from glbackend.graph.streams import Stream
from glbackend.graph.tracing import ESCAPED, active, note_check
from glbackend.kernels.expression import Variable
from glbackend.ops.arithmetic import SUBTRACT, WHERE


class Carry(NamedTuple):
    """One value that a loop passes from step to step."""

    node: Node  # what a step starts with
    first: Node  # outside the loop
    following: Node  # what a step ends with


class _Escaped:
    """Replaces the value of a loop's variable, so that work kept from its body raises."""

    def __getattr__(self, name: str) -> Any:
        raise ValueError(ESCAPED)


class LoopTrace(TensorTrace):
    """The trace of one step, which `finish` turns into the whole loop."""

    needs_value = (
        "a loop's body is traced once, so Python cannot use the values that change from step to "
        "step: in a branch, float(), a shape, an op's parameter, or as an index into a list or a "
        "NumPy array. Choose with where, and make what is indexed a tensor"
    )

    def __init__(self, steps: int | Node, reverse: bool = False, may_stop: bool = False) -> None:
        """Start a step's trace. `steps` is a count, or the 0-d node of one.

        If the loop `may_stop` early, its first carry is the condition to go on.
        """
        super().__init__()
        self.steps, self.reverse, self.may_stop = steps, reverse, may_stop
        self.is_open = True
        self._own: list[Variable] = []
        self.is_replayed = self.outer is not None and self.outer.is_replayed
        # By stream, how many draws each call took in a step, and the variables for its words.
        self.taken: dict[Stream, list[tuple[int, list[Variable]]]] = {}
        self.step = self._new_variable(np.int32(0))  # which row of the stacks it reads and writes
        self.step.bounds = 0, max(steps - 1, 0) if isinstance(steps, int) else MAX_STEPS - 1
        self._stacks: dict[Node, Node] = {}
        self._counters: list[Counter] = []
        self._counted = self._own.copy()
        self._starts: list[Node] = []
        self._keys: dict[int, Node] = {}  # the words of draws from outside, by their variables

    @property
    def steps_done(self) -> Node:
        """The number of steps before this one."""
        if not self.reverse:
            return self.step
        assert isinstance(self.steps, int)
        return build.elementwise(SUBTRACT, [self.steps - 1, self.step])

    def row(self, stack: Node) -> Node:
        """Make the node for a step's row of `stack`."""
        layout, like = contiguous(stack.shape[1:]), Constant(stack.dtype.type(0), stack.shape[1:])
        if not stack.size:
            return self.argument(like) if like.size else like
        node = self.argument(build.view(stack, layout))
        self._stacks[node] = stack
        return node

    def draw(self, stream: Stream, count: int) -> tuple[Constant, ...]:
        """Make variables for a draw's words. The stream moves on when the loop is finished."""
        words = tuple([self._new_variable(np.uint32(0)) for _ in range(4)])
        self.taken.setdefault(stream, []).append((count, self._own[-4:]))
        return words

    def variables_of(self, loop: Loop, scalars: Sequence[Any]) -> dict[Node, Node]:
        """Make constants for the variables of another loop, whose body this one will repeat."""
        values: list[Any] = [self.step.value]
        for start, offset, stride in loop.counters:
            values += [self._new_variable(np.uint32(0)).value for _ in range(2)]
            self._count(values[-2:], scalars[start : start + 2], offset, stride)
        values += map(self._variable_for, scalars)
        found = loops.variables_in(loop.nodes).items()
        return {node: Constant(values[number], node.shape) for node, (number, _) in found}

    def record(
        self, step: Callable[[], tuple[Sequence[Carry], Sequence[Node]]]
    ) -> tuple[list[Node], list[Node]]:
        """Trace `step`, which returns the arguments of `finish`, and then finish and close."""
        try:
            results = self.run(step)
            if self.written:
                raise ValueError("a backward rule in a loop cannot write to a tensor from outside")
            return self.finish(*results)
        finally:
            self.close()

    def finish(
        self, carries: Sequence[Carry], stacked: Sequence[Node]
    ) -> tuple[list[Node], list[Node]]:
        """Record the loop outside this trace. Return the carries' last values, and the stacks."""
        if self.steps == 0:
            last, stacks = [x.first for x in carries], {}
        else:
            filled = [at for at, x in enumerate(stacked) if x.size]
            last, made = self._called(carries, [stacked[at] for at in filled])
            stacks = dict(zip(filled, made, strict=True))
        return last, [
            stacks.get(at) or Constant(x.dtype.type(0), (self.steps, *x.shape))  # type: ignore[arg-type]
            for at, x in enumerate(stacked)
        ]

    def close(self) -> None:
        """End the trace, so that using anything that was made in the body raises."""
        self.is_open = False
        for variable in self._own:
            self.formulas.examples[variable.number] = _Escaped()

    def _called(
        self, carries: Sequence[Carry], stacked: Sequence[Node]
    ) -> tuple[list[Node], list[Node]]:
        """Build the loop's operation from the traced step, and record the call of it."""
        count, arguments = len(carries), [x.node for x in carries]
        captured = [x for x in self.captured if x not in set(arguments)]
        following = [x.following if x.node.size else x.node for x in carries]
        graph = self.graph([*arguments, *self._stacks], captured, [*following, *stacked])
        nodes, following = graph.arguments[:count], graph.results[:count]
        first = [x.first for x in carries]
        for check in graph.checks:  # each is one more carry, which keeps its first failure
            nodes.append(found := placeholder(check.value))
            following.append(build.elementwise(WHERE, [found, found, check.value]))
            first.append(Constant(found.dtype.type(0), found.shape))
            if self.may_stop:  # or the loop might go on for ever, on values that mean nothing
                has_failed = build.reshape(build.cast(following[-1], BOOL), ())
                following[0] = build.elementwise(WHERE, [has_failed, False, following[0]])
        bound = self._take_draws()
        is_fixed = isinstance(self.steps, int)
        loop = Loop(
            nodes,
            graph.arguments[count:],
            graph.captured,
            following,
            graph.results[count:],
            self.steps if isinstance(self.steps, int) else None,
            counters=tuple(self._counters),
            reverse=self.reverse,
            has_condition=self.may_stop,
        )
        values = [self.captured[x] for x in captured]
        counts = [] if is_fixed else [stored_form(self.steps)]  # type: ignore[arg-type]
        inputs = LoopInputs(self._starts, first, list(self._stacks.values()), values, counts)
        results = loops.closed(*loops.with_rows(loop, inputs, self._own[0]), self._counted, bound)
        made = []
        for check, value in zip(graph.checks, results[count:], strict=False):
            value.checks = Node.checks
            made.append(Check(check.rule, value))
            note_check(made[-1])
        stacks = map(loops.unpadded, results[len(nodes) :], [x.shape for x in stacked])
        checked = [_carrying(x, made) for x in (*results[:count], *stacks)]
        return checked[:count], checked[count:]

    def _take_draws(self) -> dict[int, Node]:
        """Take all the steps' draws from their streams, and return the constants for their keys."""
        steps, keys = self.steps, self._keys
        for stream, draws in self.taken.items():
            assert isinstance(steps, int)
            stride = sum([count for count, _ in draws])
            position = stream.next_draw(steps * stride)
            offset = stride * (steps - 1) if self.reverse else 0
            for count, words in draws:
                keys |= {words[at].number: position[at] for at in range(2)}
                self._count(words[2:], position[2:], offset, -stride if self.reverse else stride)
                offset += count
        return keys

    def _count(
        self, words: list[Variable], start: Sequence[Node], offset: int, stride: int
    ) -> None:
        """Make `words` a draw's counter, which begins at `start + offset` and moves by `stride`."""
        self._counters.append(Counter(len(self._starts), offset, stride))
        self._counted += words
        self._starts += start

    def _variable_for(self, scalar: Constant) -> Any:
        """Get the value that the body uses for a scalar input of the loop that it repeats.

        A draw's word gets a variable, so that the loop takes the very node that `vmap` knows.
        """
        if not (scalar.origin and scalar.dtype == np.uint32):
            return scalar.value
        variable = self._new_variable(np.uint32(0)).value
        self._keys[self._own[-1].number] = scalar
        return variable

    def _new_variable(self, example: np.generic) -> Constant:
        self._own.append(Variable(self.formulas.add_literal(example), example.dtype))
        return Constant(self._own[-1])


def is_step_variable(variable: Variable) -> bool:
    """Tell whether a variable belongs to a loop that is being traced."""
    trace = active.get()
    while trace is not None and not (isinstance(trace, LoopTrace) and variable in trace._own):
        trace = trace.outer
    return trace is not None


def _carrying(node: Node, made: list[Check]) -> Node:
    """Attach the loop's checks to one of its results."""
    if not (made and node.size):
        return node
    carrier = with_checks(node, made)
    for check in made:
        carrier.origin |= check.value.origin
    return carrier
