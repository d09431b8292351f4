"""Runs a traced graph again, on new inputs, with nothing left to plan or to lower."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from glbackend.core.dtypes import INT32
from glbackend.graph import build
from glbackend.graph.nodes import (
    Buffer,
    Check,
    Constant,
    Data,
    Node,
    copy_graph,
    in_order,
    owner,
    placeholder,
    reachable,
    stored_form,
)
from glbackend.graph.tracing import Graph
from glbackend.runtime.engine import Engine
from glbackend.runtime.evaluator import buffer_of
from glbackend.runtime.locking import exclusive
from glbackend.runtime.plans import Plan
from glbackend.runtime.runner import Runner, ShadersFailedError, Variables
from glbackend.runtime.worker import Worker

_LARGE_WEIGHTS = 1 << 16  # elements, from which storing a widened copy wastes much memory
_MAX_VARIANTS = 8  # that one graph keeps, the latest ones

_Narrow: TypeAlias = tuple[int, ...]  # the 64-bit inputs that are stored as int32


class Replay:
    """A traced graph on one engine. Its work on captured tensors is cached until one changes."""

    def __init__(self, engine: Engine, graph: Graph) -> None:
        self._engine = engine
        self._graph = graph
        behind = reachable(graph.wanted)
        self._used = [at for at, node in enumerate(graph.arguments) if node in behind]
        self._used_captured = [at for at, node in enumerate(graph.captured) if node in behind]
        self._variants: dict[_Narrow, _Variant] = {}

    def run(
        self, arguments: Sequence[Node], captured: list[Node], variables: Variables
    ) -> list[Node]:
        """Compute the graph's results, from its arguments and captured tensors as they are now."""
        return _run_locked(self._engine, self, arguments, captured, variables)

    def forget(self) -> None:
        """Free the captured values and all that was computed from them, but keep the plans."""
        self._variants = {key: x for key, x in self._variants.items() if not x._inlined}
        for variant in self._variants.values():
            variant.forget()

    def _stored(self, arguments: Sequence[Node]) -> tuple[list[Buffer], _Narrow]:
        """Compute pending arguments. Return their buffers, and which ones are stored as int32."""
        nodes = [stored_form(arguments[at]) for at in self._used]
        self._engine.evaluator.compute(nodes)
        narrow = [at for at, x in zip(self._used, nodes, strict=True) if x is not arguments[at]]
        return list(map(buffer_of, nodes)), tuple(narrow)

    def _variant_for(self, narrow: _Narrow, captured: list[Node]) -> "_Variant":
        """Find or plan the variant for inputs stored in this way, and give it `captured`."""
        variant = self._variants.pop(narrow, None)
        if variant is None or not variant.serves(captured):
            variant = _Variant(self, narrow, captured)
        for other in self._variants.values():
            if other.captured != captured:
                other.forget()
        self._variants[narrow] = variant
        if len(self._variants) > _MAX_VARIANTS:
            del self._variants[next(iter(self._variants))]
        variant.capture(self._engine, captured)
        return variant

    @cached_property
    def _sources(self) -> list[int]:
        """Find for each result a bit mask of the inputs whose checks it inherits."""
        graph = self._graph
        bits = {node: 1 << at for at, node in enumerate([*graph.arguments, *graph.captured])}
        for node in in_order(reachable(graph.results)):
            bits.setdefault(node, 0)
            for source in node.inputs:
                bits[node] |= bits[source]
        return [bits[node] for node in graph.results]

    def _with_checks(self, nodes: list[Node], inputs: list[Node]) -> list[Node]:
        """Give the results among `nodes` the graph's own checks, and those of their inputs."""
        graph, count = self._graph, len(self._graph.results)
        made = [Check(x.rule, node) for x, node in zip(graph.checks, nodes[count:], strict=True)]
        waiting = {
            at: [x for x in node.checks if not _has_passed(x)]
            for at, node in enumerate(inputs)
            if node.checks
        }
        carriers = sum([1 << at for at, checks in waiting.items() if checks])
        # Results with the same checks share their merged ones, so reading one clears them all.
        bounded: dict[frozenset[Check], frozenset[Check]] = {}
        for at, own in enumerate(graph.checks_of):
            carried = [made[number] for number in own if not _has_passed(made[number])]
            for source in _set_bits(carriers and self._sources[at] & carriers):
                carried += waiting[source]
            stored, whole = stored_form(nodes[at]), frozenset(carried)
            if whole not in bounded:
                stored.checks = whole
                self._engine.bound_checks(stored)
                bounded[whole] = stored.checks
            nodes[at].checks = stored.checks = bounded[whole]
        return nodes[:count]


@exclusive
def _run_locked(
    engine: Engine,
    replay: Replay,
    arguments: Sequence[Node],
    captured: list[Node],
    variables: Variables,
) -> list[Node]:
    """Do `Replay.run`. Every jitted call comes through here, so it makes few Python calls."""
    buffers: list[Any] = []
    narrow: _Narrow = ()
    has_checks = False
    for at in replay._used:
        node = arguments[at]
        buffers.append(node.buffer)
        if node.checks:
            has_checks = True
    if None in buffers:
        buffers, narrow = replay._stored(arguments)
    variant = replay._variants.get(narrow)
    if variant is None or variant.captured != captured:
        variant = replay._variant_for(narrow, captured)
    runner = variant.runner
    place = runner.only_place or engine.worker.placer.place(runner.plan, buffers, False)
    try:
        outputs = runner.run(place, buffers.copy(), variables)
    except ShadersFailedError as failure:
        place = runner.retreat(failure.with_traceback(None), buffers)
        outputs = runner.run(place, buffers, variables)
    nodes: list[Node] = []
    for like, shown, output in variant.results:
        if output is None:
            node = Constant(shown.type(0), like.shape)
        else:
            node = Data(like.shape, like.dtype, outputs[output])
            if like.bounds:
                node.bounds = like.bounds
        nodes.append(node if node.dtype is shown else build.widened(node, shown))
    if has_checks or variant.has_checks:
        return replay._with_checks(nodes, [*arguments, *captured])
    return nodes


class _Variant:
    """A graph's runner, for one choice of which 64-bit inputs are stored as int32."""

    def __init__(self, replay: Replay, narrow: _Narrow, captured: list[Node]) -> None:
        graph, worker = replay._graph, replay._engine.worker
        self._used_captured = replay._used_captured
        self._has_own_checks = self.has_checks = bool(graph.checks)
        self._narrow_captured = [at for at in self._used_captured if _is_narrow(captured[at])]
        # Weights that are still to be widened join the graph, so that they stay narrow.
        self._inlined = {
            at: captured[at] for at in self._used_captured if _widens(stored_form(captured[at]))
        }
        narrowed = [graph.arguments[at] for at in narrow]
        narrowed += [graph.captured[at] for at in self._narrow_captured]
        stand_ins = {x: placeholder(Node(x.shape, INT32)) for x in narrowed}
        twins = {x: build.widened(stored, x.dtype) for x, stored in stand_ins.items()}
        for at, node in self._inlined.items():
            twins[graph.captured[at]] = copy_graph([node], _computed)[node]
        if twins:
            graph = graph.mapped(copy_graph(graph.wanted, lambda x: twins.get(x) or _computed(x)))
        arguments = [graph.arguments[at] for at in replay._used]
        self._captured_at = {stand_ins.get(x, x): at for at, x in enumerate(graph.captured)}

        wanted: list[Node] = []
        self.results: list[tuple[Node, Any, int | None]] = []  # each with its dtype and its output
        for node in graph.wanted:
            stored = stored_form(owner(node))
            like = Node(node.shape, stored.dtype)
            like.bounds = stored.bounds
            self.results.append((like, node.dtype, len(wanted) if node.size else None))
            wanted += [stored] if node.size else []
        self.runner = _runner([stand_ins.get(x, x) for x in arguments], wanted, worker)
        self.captured: list[Node] | None = None

    def serves(self, captured: list[Node]) -> bool:
        """Tell whether the plan is still valid for the values `captured`."""
        narrow = [at for at in self._used_captured if _is_narrow(captured[at])]
        is_inlined = all(captured[at] is node for at, node in self._inlined.items())
        return narrow == self._narrow_captured and is_inlined

    def capture(self, engine: Engine, captured: list[Node]) -> None:
        """Make later runs read `captured`, for which `serves` must be true."""
        self.captured = None
        places = self._captured_at
        fixed = [
            stored_form(captured[places[x]]) if x in places else x for x in self.runner.plan.fixed
        ]
        engine.evaluator.compute(fixed)
        self.runner.fix(list(map(buffer_of, fixed)))
        self.has_checks = self._has_own_checks or any(node.checks for node in captured)
        self.captured = captured

    def forget(self) -> None:
        """Free the captured values, and the setup's results."""
        self.captured = None
        self.runner.fix([])
        self.runner.drop_hoisted()


def _runner(arguments: list[Node], results: list[Node], worker: Worker) -> Runner:
    fuse, may_flush = worker.settings.fuse, worker.settings.mode == "gl"
    return Runner(Plan(arguments, results, fuse, worker.target, True, may_flush), worker)


def _set_bits(bits: int) -> Iterator[int]:
    while bits:
        yield (at := bits.bit_length() - 1)
        bits ^= 1 << at


def _has_passed(check: Check) -> bool:
    """Tell whether a check is known to have passed, without waiting for the device."""
    buffer = owner(check.value).buffer
    return check.passed or (buffer is not None and buffer.host is not None and not buffer.host[0])


def _computed(node: Node) -> Node | None:
    return node if node.buffer is not None else None


def _is_narrow(node: Node) -> bool:
    return stored_form(node) is not node


def _widens(node: Node) -> bool:
    """Tell whether `node` is large, pending, and made from less data than it would take."""
    if owner(node).buffer is not None or node.size < _LARGE_WEIGHTS:
        return False
    stored = [source for source in reachable([node]) if source.buffer is not None]
    return 0 < sum(source.nbytes for source in stored) < node.nbytes
