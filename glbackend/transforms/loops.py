"""The gradient and vmap rules of loops. The gradient is a loop that runs the other way."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from glbackend.api.manipulation import concat, moveaxis
from glbackend.api.searching import where
from glbackend.array.arguments import widen_half
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.dtypes import BOOL, INEXACT
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import contiguous
from glbackend.graph import build, loops, tracing
from glbackend.graph.loops import Loop, LoopInputs
from glbackend.graph.nodes import FROM_ARGUMENT, Apply, Call, Derivative, Node, Output
from glbackend.kernels.expression import Variable
from glbackend.kernels.movement import padded_size
from glbackend.loops.trace import Carry, LoopTrace, is_step_variable
from glbackend.ops.arithmetic import WHERE
from glbackend.transforms.backward import pull_back_through
from glbackend.transforms.batching import MappingTrace
from glbackend.transforms.cotangents import fitted
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    constant_like,
    no_gradient,
    pullback,
    with_batch_axis,
)


@pullback.register
def _pull_back(loop: Loop, step: RecordedCall, *cotangents: Tensor | None) -> Cotangents:
    """Save the carry of each step, and then redo and differentiate the steps, last first."""
    if loop.has_condition:
        raise no_gradient(loop.name)
    backend, count = step.backend, len(loop.carries)
    inputs, wanted = loop.split([x._node for x in step.operands]), loop.split(step.wanted)
    given = {at: g for at, g in enumerate(cotangents) if g is not None}
    steps = _known_steps(inputs.length[0], backend) if inputs.length else loop.steps or 0
    if steps <= 0:
        return [*[None] * loop.scalars, *map(given.get, range(count))]
    leaves, chosen = loop.leaves, [*wanted.carries, *wanted.stacks, *wanted.captured]
    useful = loop.needed_for(given)[1]
    active = _affected(loop, [x for x, y in zip(leaves, chosen, strict=True) if y], True) & useful
    saved = _saved_carries(replace(loop, steps=steps), step, inputs._replace(length=()).flat)
    backward = _BackwardLoop(loop, step, steps, active, given)
    found, masks = backward.record(saved, inputs)
    step.reached.update({loop.scalars + at: mask for at, mask in masks.items()})
    return [*[None] * loop.scalars, *map(found.get, range(len(leaves)))]


class _BackwardLoop:
    """Records the loop that takes cotangents, and their masks, from the last step to the first."""

    def __init__(
        self,
        loop: Loop,
        step: RecordedCall,
        steps: int,
        active: set[Node],
        given: dict[int, Tensor],
    ) -> None:
        """`active` are the body's nodes that have cotangents, and `given` has its results'."""
        self._loop, self._backend, self._active = loop, step.backend, active
        self._trace, self._show = LoopTrace(steps, not loop.reverse), partial(record, step.backend)
        self._firsts = {at: g._node for at, g in given.items()}
        self._masks = {at: live._node for at, live in enumerate(step.live) if live is not None}
        # Masks cost carries, so they are kept only where a NaN may have been left out.
        selects = any(type(x) is Apply and x.op is WHERE for x in loop.nodes)
        is_singular = any(x.costly for x in (*loop.nodes, *[x._node for x in step.operands]))
        self._keeps_masks = bool(self._masks) or (selects and is_singular)
        # Both are keyed by the number of a leaf, and by whether it is that leaf's mask.
        self._carries: dict[tuple[int, bool], Carry] = {}
        self._rows: dict[tuple[int, bool], Node] = {}

    def record(
        self, saved: list[Node], inputs: LoopInputs[Node]
    ) -> tuple[dict[int, Tensor], dict[int, Tensor]]:
        """Return the cotangents and the masks of the loop's leaves, by their numbers."""
        last, stacks = self._trace.record(partial(self._step, saved, inputs))
        found = dict(zip([*self._carries, *self._rows], [*last, *stacks], strict=True))
        return (
            {at: self._show(x) for (at, is_mask), x in found.items() if not is_mask},
            {at: self._show(x) for (at, is_mask), x in found.items() if is_mask},
        )

    def _step(self, saved: list[Node], inputs: LoopInputs[Node]) -> tuple[list[Carry], list[Node]]:
        loop, trace, show = self._loop, self._trace, self._show
        operands = [*map(self._row, saved, loop.carries), *map(show, map(trace.row, inputs.stacks))]
        operands += [show(trace.capture(x)) for x in inputs.captured]
        seeds = [self._seed(at, node) for at, node in enumerate(loop.results)]
        variables = trace.variables_of(loop, inputs.scalars)

        def body(*tensors: Tensor) -> list[Tensor]:
            return list(map(show, loop.applied([x._node for x in tensors], variables)))

        own = RecordedCall(
            operands, [], [x in self._active for x in loop.leaves], [x for _, x in seeds]
        )
        found = pull_back_through(body, own, *[g for g, _ in seeds])
        for at, (leaf, g) in enumerate(zip(loop.leaves, found, strict=True)):
            if not own.wanted[at]:
                continue
            self._pass_on(
                at, False, constant_like(leaf, self._backend) if g is None else fitted(g, leaf)
            )
            if self._keeps_masks:
                everywhere = show(build.constant(g is not None, BOOL, leaf.shape))
                self._pass_on(at, True, own.reached.get(at, everywhere))
        return list(self._carries.values()), list(self._rows.values())

    def _seed(self, at: int, result: Node) -> tuple[Tensor | None, Tensor | None]:
        """Make the cotangent and the mask that one of the body's results has in this step."""
        first, mask, carries = self._firsts.get(at), self._masks.get(at), self._loop.carries
        if at >= len(carries):
            return self._row(first, result), self._row(mask, result)
        if carries[at] not in self._active:
            return None, None
        g = self._carry((at, False), first or constant_like(result, self._backend)._node)
        if self._keeps_masks:
            mask = mask or build.constant(first is not None, BOOL, result.shape)
            return g, self._carry((at, True), mask)
        # The last step's value may have no slope where nothing uses it.
        return g, self._show(self._trace.steps_done) > 0 if not first and result.costly else None

    def _pass_on(self, at: int, is_mask: bool, value: Tensor) -> None:
        """Carry, stack or add up a leaf's cotangent or mask, as suits that kind of leaf."""
        key = at, is_mask
        if self._loop.leaves[at] in self._loop.rows:
            self._rows[key] = value._node
            return
        if at >= len(self._loop.carries):
            value = widen_half(value)  # so that the sum is rounded once
            total = self._carry(key, constant_like(value, self._backend)._node)
            value = total | value if is_mask else total + value
        self._carries[key] = self._carries[key]._replace(following=value._node)

    def _carry(self, key: tuple[int, bool], first: Node) -> Tensor:
        self._carries[key] = Carry(self._trace.argument(first), first, first)
        return self._show(self._carries[key].node)

    def _row(self, stack: Node | None, like: Node) -> Any:
        return stack and self._show(build.view(self._trace.row(stack), contiguous(like.shape)))


def _known_steps(count: Node, backend: Backend) -> int:
    """Read a step count that is an input. A jitted function is then traced for each value."""
    trace, value = tracing.active.get(), getattr(count, "value", None)
    if isinstance(value, Variable) and trace is not None and not is_step_variable(value):
        return int(trace.formulas.pin(value.number))
    if count.origin & FROM_ARGUMENT:
        raise UnsupportedError(
            "fori_loop has no gradient if only the device knows its bounds, since each step's "
            "carry is kept; use the most steps that it can have, and choose with where"
        )
    return int(backend._engine.read(count))


def _saved_carries(loop: Loop, step: RecordedCall, inputs: list[Node]) -> list[Node]:
    """Stack the carry that each step starts with. The forward loop does so, unless it has run."""
    longer, first = replace(loop, stacked=[*loop.stacked, *loop.carries]), len(loop.results)
    output = next(x for x in step.results if x is not None)._node
    call = output.inputs[0] if type(output) is Output and output.inputs else None
    trace = tracing.active.get()
    is_same = call is not None and len(call.inputs) == len(inputs)
    if type(call) is not Call or not is_same or trace is None or trace.has_example(call):
        return longer.called(inputs)[first:]
    call.operation = call.detail = longer
    return [Output(call, at, *spec) for at, spec in enumerate(longer.specs) if at >= first]


def _affected(loop: Loop, sources: Collection[Node], by_gradients: bool = False) -> set[Node]:
    """Find the body's nodes that depend on `sources`, in the same step or in a later one."""
    found = set(sources)
    while True:
        for node in loop.nodes:
            passes = not by_gradients or node.dtype in INEXACT or type(node) in (Call, Derivative)
            if passes and not found.isdisjoint(node.inputs):
                found.add(node)
        more = {x for x, y in zip(loop.carries, loop.following, strict=True) if y in found} - found
        if not more:
            return found
        found |= more


@batched.register
def _batched(loop: Loop, batch: BatchedCall) -> Sequence[Tensor]:
    """Record one loop for the whole batch. A sample that has ended early keeps its carry."""
    backend, size, count = batch.backend, batch.size, len(loop.carries)
    tensors, flags = loop.split(batch.operands), loop.split(batch.mapped)
    scalars, leaves = [x._node for x in tensors.scalars], loop.leaves
    draws = {at for at, is_mapped in enumerate(flags.scalars, loop.first_scalar) if is_mapped}
    sources = [x for x, y in loops.variables_in(loop.nodes).items() if y.number in draws]
    own = [*flags.carries, *flags.stacks, *flags.captured]
    mapped = _affected(loop, [*sources, *[x for x, y in zip(leaves, own, strict=True) if y]])
    ends_apart = any(flags.length) or (loop.has_condition and leaves[0] in mapped)
    mapped.update(loop.carries if ends_apart else ())

    firsts = [
        (with_batch_axis(x, size) if leaf in mapped and not is_mapped else x)._node
        for x, is_mapped, leaf in zip(tensors.carries, flags.carries, leaves, strict=False)
    ]
    stacks = [
        (moveaxis(x, 0, 1) if is_mapped else x)._node
        for x, is_mapped in zip(tensors.stacks, flags.stacks, strict=True)
    ]
    captured = [x._node for x in (*tensors.captured, *tensors.length[: any(flags.length)])]
    steps: Any = loop.steps
    if steps is None:
        steps = (tensors.length[0].max() if any(flags.length) else tensors.length[0])._node
    any_goes_on = loop.has_condition and ends_apart
    at_first = record(backend, firsts[0]).any()._node if any_goes_on else None
    trace, show = LoopTrace(steps, loop.reverse, loop.has_condition), partial(record, backend)

    def one_sample(inner: MappingTrace, nodes: list[Node]) -> list[Node]:
        variables = trace.variables_of(loop, scalars)
        variables |= {node: inner.sample(variables[node]) for node in sources}
        flagged = zip(nodes, [*[x in mapped for x in leaves], True], strict=False)
        samples = [inner.sample(x) if is_mapped else x for x, is_mapped in flagged]
        results = loop.applied(samples[: len(leaves)], variables)
        if ends_apart:
            goes_on = (
                show(samples[0]) if loop.has_condition else show(trace.step) < show(samples[-1])
            )
            for at in range(count):
                results[at] = where(goes_on, show(results[at]), show(samples[at]))._node
        return results

    def all_samples() -> tuple[list[Carry], list[Node]]:
        nodes = [
            *map(trace.argument, firsts),
            *map(trace.row, stacks),
            *map(trace.capture, captured),
        ]
        inner = MappingTrace(backend, size)
        found = inner.batched(inner.run(one_sample, inner, nodes))
        results = [
            (
                y
                if is_mapped or (at < count and leaves[at] not in mapped)
                else with_batch_axis(y, size)
            )._node
            for at, (y, is_mapped) in enumerate(found)
        ]
        carries = list(map(Carry, nodes, firsts, results))
        if at_first is not None:
            carries.insert(
                0, Carry(trace.argument(at_first), at_first, show(results[0]).any()._node)
            )
        return carries, results[count:]

    last, made = trace.record(all_samples)
    finals = [
        show(node) if leaf in mapped else with_batch_axis(show(node), size)
        for node, leaf in zip(last[any_goes_on:], leaves, strict=False)
    ]
    outputs = [*finals, *[_padded(moveaxis(show(x), 0, 1)) for x in made]]
    return [outputs[at] for at in batch.results]


def _padded(stacks: Tensor) -> Tensor:
    """Flatten and pad the rows of each sample's stack to whole texels, as a loop's stacks are."""
    flat = stacks.reshape((*stacks.shape[:2], -1))
    spare = padded_size(flat.shape[2]) - flat.shape[2]
    zeros = constant_like(Node((*flat.shape[:2], spare), flat.dtype), flat.device)
    return concat([flat, zeros], axis=2) if spare else flat
