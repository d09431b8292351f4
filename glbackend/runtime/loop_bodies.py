"""Rewrites a loop's body for planning, either with shaders or with NumPy."""

from typing import NamedTuple

from glbackend.core.dtypes import DOUBLES, INT32
from glbackend.core.layout import contiguous
from glbackend.graph import build
from glbackend.graph.loops import Loop, loop_of, substituted
from glbackend.graph.nodes import Apply, Call, Constant, Node, copy_graph, placeholder
from glbackend.graph.shifts import shifted_view
from glbackend.kernels.expression import Variable
from glbackend.kernels.host import Host
from glbackend.kernels.movement import Put
from glbackend.ops.arithmetic import MULTIPLY, WHERE


class LoopBody(NamedTuple):
    """The graph of one step. Its arguments are the carries, the rows and the stacks it writes.

    Shaders get whole stacks in place of rows, and write the `stacked` results listed in `written`.
    The loop's runner stores the others.
    """

    arguments: list[Node]
    results: list[Node]
    captured: dict[Node, int]  # each placeholder's position
    written: list[int]
    is_predicated: bool  # a step that starts with a false condition changes nothing


def body_of(loop: Loop, with_shaders: bool, doubles: bool) -> LoopBody:
    """Prepare one step of `loop` for one side. `doubles` says whether shaders have float64."""
    captured = {node: at for at, node in enumerate(loop.captured)}
    if not with_shaders:
        return LoopBody([*loop.carries, *loop.rows], _copied(loop.results), captured, [], False)
    step = Constant(Variable(0, INT32))
    stacks = [placeholder(Node((loop.steps or 0, *x.shape), x.dtype)) for x in loop.rows]
    rows = {}
    for row, stack in zip(loop.rows, stacks, strict=True):
        shift = build.elementwise(MULTIPLY, [step, row.size])
        rows[row] = shifted_view(stack, contiguous(row.shape), shift)
    count, results = len(loop.carries), substituted(loop.results, rows)
    is_predicated = loop.has_condition and all(map(_may_run_in_vain, loop.nodes))
    if is_predicated:
        goes_on = loop.carries[0]
        for at, old in enumerate(loop.carries):
            results[at] = build.elementwise(WHERE, [goes_on, results[at], old])
    written = [at for at, x in enumerate(loop.stacked) if doubles or x.dtype not in DOUBLES]
    for at in written:
        stacks.append(stack := placeholder(Node(*loop.specs[count + at])))
        operands = (stack, results[count + at], step)
        results[count + at] = Call(Put(), stack.shape, stack.dtype, operands)
    return LoopBody([*loop.carries, *stacks], _copied(results), captured, written, is_predicated)


def _copied(results: list[Node]) -> list[Node]:
    twins = copy_graph(results, lambda node: node if node.buffer else None)
    return [twins[node] for node in results]


def _may_run_in_vain(node: Node) -> bool:
    """Tell whether `node` may safely run after the last step. A user's code might hang there."""
    if type(node) is Call:
        inner = loop_of(node)
        if inner is not None:
            is_counted = inner.steps is not None and not inner.has_condition
            return is_counted and all(map(_may_run_in_vain, inner.nodes))
        return not node.operation.calls_user_code and type(node.operation) is not Host
    return not (type(node) is Apply and node.op.loops_freely)
