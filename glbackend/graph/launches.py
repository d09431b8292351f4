"""Holds kernels while they are planned, merges reductions of the same lines, and makes steps."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from glbackend.core.driver_profile import DriverProfile
from glbackend.core.dtypes import FLOAT32
from glbackend.core.layout import Layout, merged
from glbackend.graph.fusion import Budget, Group, count_planes, is_recomputed
from glbackend.graph.nodes import Apply, Call, Constant, Iota, Node
from glbackend.kernels.expression import LOAD, Instruction, Operand
from glbackend.kernels.index_maps import Path
from glbackend.kernels.kernel import Elementwise, Kernel
from glbackend.kernels.reduce import Reduce, Span, Statistics, Variance, neighbouring_runs
from glbackend.ops.arithmetic import ADD, MULTIPLY, SUBTRACT
from glbackend.ops.squares import ADD_SQUARES

# One invocation or workgroup folds a whole line of a Statistics kernel. Without workgroups, a long
# line pays only when there are lines enough for every core.
_SHORT_LINE = 512
_LONG_LINE = 8192
# The folds of a merged kernel share one shader's texture units, uniforms and registers.
_MAX_STATISTICS_TEXTURES = 8
_MAX_STATISTICS_ROWS = 48
_MAX_STATISTICS_COST = 600
_SEARCHED_LAUNCHES = 16  # for a later reduction of the same lines; it keeps planning linear


class Step(NamedTuple):
    """One kernel of a plan, with the nodes that it reads, stores, and computes without storing."""

    kernel: Kernel
    inputs: list[Node]
    outputs: list[Node]  # one for each of `kernel.outputs`
    fused: list[Node]
    on_host: bool  # it has no shader


@dataclass
class PlannedKernel:
    """A call with its operands and epilogue, or with no call, one elementwise group."""

    call: Call | None
    operands: list[Group]
    outputs: list[Node]
    epilogue: Group | None = None
    wanted: dict[int, Node] = field(default_factory=dict)  # of a call with several outputs

    @property
    def groups(self) -> list[Group]:
        return self.operands if self.epilogue is None else [*self.operands, self.epilogue]

    @property
    def span(self) -> Span | None:
        """Return the lines that it reduces, or None if no `Statistics` can include it."""
        if self.call is None or type(self.call.operation) is not Reduce or self.operands[0].on_host:
            return None
        if self.call.operation.op is MULTIPLY:  # its exponents need a second output
            return None
        shape = self.operands[0].shape
        first, *others = neighbouring_runs(shape, self.call.operation.axes)
        return None if others else Span.along(shape, *first)

    def step(self, on_host: bool) -> Step:
        operands, inputs, fused = _written(self.groups)
        if self.call is None:
            kernel = Kernel(Elementwise(), operands, self.outputs[0].shape, self.outputs[0].dtype)
            return Step(kernel, inputs, self.outputs, fused, on_host)
        kernel = Kernel(self.call.operation, operands, self.call.shape, self.call.dtype)
        outputs = self.outputs
        if self.epilogue is not None:
            kernel = kernel._replace(operands=operands[:-1], epilogue=operands[-1])
            fused.append(self.call)
        elif self.wanted:
            outputs = [self.wanted.get(at) or Node(*spec) for at, spec in enumerate(kernel.outputs)]
        return Step(kernel, inputs, outputs, fused, on_host)


def with_statistics(
    launches: list[PlannedKernel], profile: DriverProfile, alone: Collection[Node] = ()
) -> list[list[PlannedKernel]]:
    """Group `launches`, in running order, so that reductions of the same lines share a list.

    A reduction is put off until the next one of its lines, if nothing needs it before then.
    """
    batches = [[launch] for launch in launches]
    spans = [None if x.outputs[0] in alone else x.span for x in launches]
    for at, batch in enumerate(batches):
        span = spans[at]
        if span is None:
            continue
        is_short = _folds_in_one_pass(span, profile)
        if not (is_short or (_shares_memory(profile) and span.inner == 1 and len(batch) == 1)):
            continue
        outputs = [launch.outputs[0] for launch in batch]
        for position in range(at + 1, min(at + 1 + _SEARCHED_LAUNCHES, len(batches))):
            later = batches[position]
            if (
                spans[position] == span
                and _fit_together([*batch, *later], span, profile)
                and (is_short or _is_variance([*batch, *later]))
            ):
                later[:0] = batch
                batch.clear()
                break
            if any(x in group.frontier for group in _groups(later) for x in outputs):
                break
    return [batch for batch in batches if batch]


def with_sweeps(
    batches: list[list[PlannedKernel]], profile: DriverProfile, roots: Collection[Node]
) -> list[list[PlannedKernel]]:
    """Join each list of reductions to the elementwise launch that is their only reader.

    The workgroup that has totalled a line then computes that launch's elements of the line.
    """
    spans = [batch[0].span for batch in batches]
    if not (_shares_memory(profile) and any(spans)):
        return batches
    readers: defaultdict[Node, set[int]] = defaultdict(set)
    for at, batch in enumerate(batches):
        for group in _groups(batch):
            for node in group.frontier:
                readers[node].add(at)
    for at, (batch, span) in enumerate(zip(batches, spans, strict=True)):
        outputs = [launch.outputs[0] for launch in batch]
        others = {position for node in outputs for position in readers[node]} - {at}
        is_kept = any(node in roots or is_recomputed(node) for node in outputs)
        if span is None or is_kept or len(others) != 1:
            continue
        later = batches[others.pop()]
        if _can_sweep(later[0], span) and _fit_together([*batch, *later], span, profile):
            later[:0] = batch
            batch.clear()
    return [batch for batch in batches if batch]


def statistics_step(batch: list[PlannedKernel]) -> Step:
    """Make the one step for a list that `with_statistics` or `with_sweeps` has put together."""
    reductions = [launch for launch in batch if launch.call is not None]
    totals = [launch.outputs[0] for launch in reductions]
    calls = [launch.call for launch in batch if launch.call is not None]
    groups = []
    for launch, call in zip(reductions, calls, strict=True):
        groups += [launch.operands[0], launch.epilogue or _as_it_is(call)]
    outputs, sweeps = totals, batch[-1].call is None
    if sweeps:
        outputs = batch[-1].outputs
        groups.append(batch[-1].operands[0])
        groups.append(_hold_common_input(groups[::2]))
    for group in groups:
        for number, total in enumerate(totals, 1):
            group.given.setdefault(total, number)
    operands, inputs, fused = _written(groups)
    folds = tuple(call.operation for call in calls if isinstance(call.operation, Reduce))
    span = batch[0].span
    assert span is not None
    kind = Variance if span.length > _LONG_LINE else Statistics
    operation = kind(folds, tuple(call.dtype for call in calls), span, sweeps)
    kernel = Kernel(operation, operands, outputs[0].shape, outputs[0].dtype)
    return Step(kernel, inputs, outputs, [x for x in fused + calls if x not in outputs], False)


def _shares_memory(profile: DriverProfile) -> bool:
    return profile.compute and profile.shared_memory


def _is_variance(batch: list[PlannedKernel]) -> bool:
    """Recognize the two reductions of `var` or `std`, of which the second subtracts the first.

    Both first subtract one element of the line, so that equal elements give exactly 0.
    """
    folds = [x.call.operation for x in batch if x.call is not None and x.call.dtype == FLOAT32]
    ops = [x.op for x in folds if isinstance(x, Reduce) and x.function in ("var", "std")]
    if len(batch) != 2 or ops != [ADD, ADD_SQUARES]:
        return False
    (values, read), (distances, also_read) = (launch.operands[0].operand() for launch in batch)
    *start, load, last = distances.expression.instructions
    mean, after, count = batch[0].outputs[0], batch[1].epilogue, len(start)
    return (
        also_read == [*read, mean]
        and tuple(start) == values.expression.instructions
        and (load.action, load.arguments[0]) == (LOAD, len(read))
        and last == Instruction(SUBTRACT, FLOAT32, (count - 1, count))
        and distances.expression.stages[: len(values.maps)] == values.expression.stages
        and (distances.maps[: len(values.maps)], distances.scalars) == (values.maps, values.scalars)
        and (after is None or mean not in after.frontier)
    )


def _can_sweep(launch: PlannedKernel, span: Span) -> bool:
    """Tell whether `launch` is plain elementwise work on lines that one workgroup can cover."""
    if launch.call is not None or launch.operands[0].on_host:
        return False
    if any(type(x.node) is Apply and x.node.op.loops_freely for x in launch.operands[0].members):
        return False
    if span.inner == 1:
        return span.length <= _LONG_LINE
    return span.length <= _SHORT_LINE and span.inner % 4 == 0


def _hold_common_input(groups: list[Group]) -> Group:
    """Make an operand of the input that most `groups` read in order, so it is fetched once."""
    counts = Counter(
        node
        for group in groups
        for node, paths in group.frontier.items()
        if () in paths and node not in group.tables and type(node) is not Iota
    )
    node = max(counts, key=counts.__getitem__, default=Constant(np.float32(0)))
    for group in groups:
        group.held = node
    operand = Group(groups[-1].shape, Budget(), 0)
    operand.results.append((node, ()))
    return operand


def _folds_in_one_pass(span: Span, profile: DriverProfile) -> bool:
    """Tell whether one invocation or workgroup should total a whole line."""
    spreads = profile.compute or 2 * span.outer * span.inner >= profile.busy_invocations
    return span.length <= (_LONG_LINE if spreads else _SHORT_LINE)


def _fit_together(batch: list[PlannedKernel], span: Span, profile: DriverProfile) -> bool:
    """Tell whether one shader can hold `batch`, with each element reading its own line's totals."""
    groups, outputs = _groups(batch), {launch.outputs[0] for launch in batch if launch.call}
    own_line: Path = (merged(Layout(tuple(span), (span.inner, 0, 1))),)
    return (
        count_planes(outputs) <= profile.kernel_outputs
        and count_planes(launch.call for launch in batch if launch.call) <= profile.kernel_outputs
        and sum(count_planes(group.frontier.keys() - outputs) for group in groups)
        <= _MAX_STATISTICS_TEXTURES + len(outputs)
        and sum(group.rows for group in groups) <= _MAX_STATISTICS_ROWS
        and sum(group.cost for group in groups) <= _MAX_STATISTICS_COST
        and not any(group.loops or outputs & group.tables for group in groups)
        and all(
            group.frontier[output] == {() if group is launch.epilogue else own_line}
            for launch in batch
            for group in launch.groups
            for output in outputs & group.frontier.keys()
        )
    )


def _groups(batch: list[PlannedKernel]) -> list[Group]:
    return [group for launch in batch for group in launch.groups]


def _as_it_is(call: Node) -> Group:
    """Make the epilogue that returns `call`'s result unchanged."""
    group = Group(call.shape, Budget(), 0)
    group.results.append((call, ()))
    group.given[call] = 0
    return group


def _written(groups: list[Group]) -> tuple[tuple[Operand, ...], list[Node], list[Node]]:
    """Write the groups' operands, and list all their inputs and all their members."""
    written = [group.operand() for group in groups]
    inputs = [node for _, nodes in written for node in nodes]
    members = [member.node for group in groups for member in group.members]
    return tuple(operand for operand, _ in written), inputs, list(dict.fromkeys(members))
