"""The backward pass: takes cotangents from a tape's outputs to its inputs, newest node first."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from glbackend.api.manipulation import broadcast_to
from glbackend.array.arguments import widen_half
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INEXACT
from glbackend.graph import build
from glbackend.graph.nodes import (
    Apply,
    Call,
    Derivative,
    Node,
    Output,
    View,
    in_order,
    with_checks,
)
from glbackend.kernels.movement import Assign, Scatter, Take
from glbackend.ops.arithmetic import ADD, NEGATIVE, SUBTRACT, WHERE
from glbackend.ops.casts import ASTYPE
from glbackend.transforms.cotangents import Total, along_lines, fitted, zero_outside
from glbackend.transforms.masks import both, opposite
from glbackend.transforms.movement import FlatTake
from glbackend.transforms.rules import (
    Cotangents,
    Harmless,
    Masks,
    RecordedCall,
    no_gradient,
    pullback,
    reach,
)
from glbackend.transforms.tape import Tape

_KEEP_ZEROS = (ADD, SUBTRACT, NEGATIVE, ASTYPE, WHERE)  # their slopes are always finite


def pull_back(tape: Tape, outputs: Sequence[Node], cotangents: Cotangents) -> list[Tensor | None]:
    """Compute the cotangent of each of the tape's inputs, or None if it affects no output."""
    return [g for g, _ in _pull_back_with_masks(tape, outputs, cotangents)]


def _pull_back_with_masks(
    tape: Tape, outputs: Sequence[Node], cotangents: Cotangents
) -> list[tuple[Tensor | None, Tensor | None]]:
    backward = _Backward(tape)
    for node, g in zip(outputs, cotangents, strict=True):
        if g is not None and node in tape.sources:
            # A gradient is only as good as its value, so it takes over the checks.
            seed = with_checks(fitted(g, node)._node, node.checks)
            for check in node.checks:  # or vmap would leave it with the checks of one sample
                seed.origin |= check.value.origin
            backward.total(node).add(record(tape.backend, seed), None)
    backward.run()
    return [
        backward.totals[x].finish() if x in backward.totals else (None, None) for x in tape.inputs
    ]


def pull_back_through(
    function: Callable[..., Sequence[Tensor]], step: RecordedCall, *cotangents: Tensor | None
) -> Cotangents:
    """Differentiate `function(*operands)`, to serve as the pullback of a step that equals it."""
    tape = Tape(step.backend)
    operands = [
        record(step.backend, tape.watch(x._node)) if is_wanted else x
        for x, is_wanted in zip(step.operands, step.wanted, strict=True)
    ]

    def selected() -> Iterable[Node]:
        pairs = zip(function(*operands), step.live, strict=False)
        return [zero_outside(y, live)._node for y, live in pairs]

    outputs = list(tape.run(selected))
    tape.follow(outputs)
    each = iter(_pull_back_with_masks(tape, outputs, cotangents))
    found = [next(each) if is_wanted else (None, None) for is_wanted in step.wanted]
    step.reached.update({at: mask for at, (_, mask) in enumerate(found) if mask is not None})
    return [g for g, _ in found]


class _Backward:
    """One walk over a tape, with the cotangents that its nodes have gathered so far."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.totals: dict[Node, Total] = {}
        # For a node with several results, the cotangent and the mask of each that has one.
        self.several: dict[Node, dict[int, tuple[Tensor, Tensor | None]]] = {}

    def total(self, node: Node) -> Total:
        if node not in self.totals:
            self.totals[node] = Total(node)
        return self.totals[node]

    def run(self) -> None:
        for node in reversed(in_order(self.tape.sources)):
            sources = self.tape.sources[node]
            if node in self.several:
                self._call(node, self.several.pop(node))
            elif sources and node in self.totals:
                self._step(node, sources[-1], *self.totals.pop(node).finish())

    def _step(self, node: Node, source: Node, g: Tensor, live: Tensor | None) -> None:
        """Pass a node's cotangent and its mask on to its inputs. `source` is the last of those."""
        if type(node) is Apply:
            self._elementwise(node, g, live)
        elif type(node) is Output or type(source) is Derivative:
            position = node.position if type(node) is Output else node.marks
            self.several.setdefault(source, {})[position or 0] = (g, live)
        elif len(self.tape.sources[node]) > 1 or type(node) is Call:
            self._call(node, {0: (g, live)})
        elif type(node) is View and not node.layout.is_whole(source.size):
            if live is None and node.size // node.layout.repeats < source.size:
                live = self._all_if_singular(source, g)
            self.total(source).add_view(g, node.layout, live)
        else:
            shape = source.shape
            self.total(source).add(g.reshape(shape), None if live is None else live.reshape(shape))

    def _all_if_singular(self, source: Node, g: Tensor) -> Tensor | None:
        """Start a mask for the part of `source` that is read, if the rest may have NaN slopes."""
        if source not in self.tape.may_be_singular:
            return None
        return record(g.device, build.constant(True, BOOL, g.shape))

    def _elementwise(self, node: Apply, g: Tensor, live: Tensor | None) -> None:
        op, sources = node.op, self.tape.sources[node]
        if op.derivative is None:
            raise no_gradient(op.name)
        g, y, *operands = map(widen_half, [g, *map(self.tape.tensor, (node, *sources))])
        for at, (source, rule) in enumerate(zip(sources, op.derivative, strict=False)):
            if rule is None or source not in self.tape.sources:
                continue
            if (found := rule(RecordedCall.f, g, y, *operands)) is None:
                continue
            own = live
            if op is WHERE:
                chosen = broadcast_to(operands[0], node.shape)
                chosen = chosen if at == 1 else opposite(chosen)
                own = chosen if live is None else both(chosen, live)
            found = found if op in _KEEP_ZEROS else zero_outside(found, live)
            self.total(source).add(fitted(found, source), own)

    def _call(self, node: Node, given: dict[int, tuple[Tensor, Tensor | None]]) -> None:
        """Apply an operation's or a marker's rule. `given` has each result's cotangent and mask."""
        tape, sources = self.tape, self.tape.sources[node]
        results = tape.results.get(node, {0: node})
        count = len(node.results) if type(node) is Derivative else max(results) + 1
        cotangents, live = zip(*[given.get(at, (None, None)) for at in range(count)], strict=True)
        step = RecordedCall(
            list(map(tape.tensor, sources)),
            [tape.tensor(results[at]) if at in results else None for at in range(count)],
            [x in tape.sources for x in sources],
            list(live),
        )
        rule, reached = self._rule_and_masks(node, step, cotangents)
        masks = [x.mask if isinstance(x, Harmless) else x for x in reached]
        # What no live element depends on is set to 0, since zero times its NaN would be NaN.
        applied = [None if isinstance(x, Harmless) else x for x in reached]
        pairs = zip(step.operands, applied, strict=True)
        step.operands = [zero_outside(x, mask) if x.dtype in INEXACT else x for x, mask in pairs]
        found = rule(step, *cotangents)
        masks = [step.reached.get(at, mask) for at, mask in enumerate(masks)]
        for source, g, mask, own in zip(sources, found, masks, applied, strict=False):
            if g is not None and source in tape.sources:
                self.total(source).add(zero_outside(fitted(g, source), own), mask)

    def _rule_and_masks(
        self, node: Node, step: RecordedCall, cotangents: Sequence[Any]
    ) -> tuple[Callable[..., Cotangents], Masks]:
        live, unknown = step.live[0], [None] * len(step.operands)
        if type(node) is Derivative:
            if live is None or node.lines is None:
                return node.pullback, unknown
            return node.pullback, [along_lines(live, node.lines, step.operands[0]), *unknown[1:]]
        operation = node.operation if type(node) is Call else FlatTake(0)
        if live is None and isinstance(operation, Assign | Scatter | Take):
            live = self._all_if_singular(self.tape.sources[node][0], cotangents[0])
        masks = unknown if live is None else reach(operation, step, live)
        return partial(pullback, operation), masks
