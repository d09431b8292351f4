"""The part of differentiation that the layers below `transforms/` need: tapes and markers.

A marker is a view of a whole value that tells the backward pass where to go from there. Markers are
made only while a gradient is being taken, and plans leave them out.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from threading import get_ident
from typing import Any, Protocol, TypeVar

from glbackend.core.dtypes import INEXACT
from glbackend.core.layout import contiguous
from glbackend.graph.nodes import Derivative, Node, View, owner
from glbackend.kernels.kernel import ArraySpec

_Result = TypeVar("_Result")

LOSES_GRADIENT = (
    "this value would lose its gradient by leaving for Python or NumPy, as it does in float(), "
    "math's functions, numpy() and numpy.asarray(). Use glbackend's functions on it, or "
    "stop_gradient(x) if no gradient is wanted, or give the step a gradient with custom_vjp"
)


class Tape(Protocol):
    """A gradient that is being taken. `transforms/tape.py` implements it."""

    def carries_gradient(self, node: Node) -> bool: ...
    def leads_to(self, node: Node) -> bool: ...


tapes: ContextVar[tuple[Tape, ...]] = ContextVar("glbackend_tapes", default=())  # outermost first
threads: dict[Tape, int] = {}  # in which each tape's function is running


def with_tapes(
    opened: tuple[Tape, ...], function: Callable[..., _Result], *arguments: Any
) -> _Result:
    """Call `function` with `opened` as the only active tapes."""
    context = copy_context()  # so that no interrupt can leave the variable set
    context.run(tapes.set, opened)
    return context.run(function, *arguments)


def looking(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a function that reads values only to show or test them, which no tape objects to."""
    return with_tapes((), function, *arguments) if tapes.get() else function(*arguments)


def refuse_losing_gradient(node: Node) -> None:
    """Raise if reading `node` into Python would cut a gradient that is being taken."""
    if node.dtype in INEXACT and any(tape.carries_gradient(node) for tape in tapes.get()):
        raise ValueError(LOSES_GRADIENT)


def refuse_other_threads(node: Node) -> None:
    """Raise if another thread is differentiating `node`, since it cannot follow work done here."""
    if any(at != get_ident() and tape.leads_to(node) for tape, at in threads.copy().items()):
        raise ValueError(
            "this value is being differentiated in another thread, and would lose its gradient "
            "here; do the work in that thread, or pass stop_gradient(x) from there"
        )


def marker(value: Node, derivative: Derivative | None = None, position: int = 0) -> Node:
    """Mark `value` as result number `position` of `derivative`.

    With no derivative, gradients pass through the marker to the value.
    """
    node = View(owner(value), contiguous(value.shape))
    node.marks, node.checks = position, value.checks
    if derivative is not None:
        node.inputs += (derivative,)
        node.origin |= derivative.origin
    return node


def with_derivative(
    name: str,
    results: Sequence[Node],
    sources: Sequence[Node],
    pullback: Callable[..., Sequence[Any]],
    lines: tuple[int, ...] | None = None,
) -> list[Node]:
    """Give `results` a custom gradient: `pullback` sends their cotangents to `sources`.

    `pullback(step, *cotangents)` is like an operation's rule: see transforms/rules.py. With
    `lines`, the one result has the first source's shape, and elements meet only along those axes.
    """
    if not tapes.get() or not any(x.origin for x in sources):
        return list(results)
    specs = tuple(ArraySpec(x.shape, x.dtype) for x in results)
    derivative = Derivative(name, pullback, specs, tuple(sources), lines)
    return [
        marker(x, derivative, at) if x.dtype in INEXACT and x.size else x
        for at, x in enumerate(results)
    ]


def stopped(node: Node) -> Node:
    """Mark `node` so that no gradient passes through it."""
    if not (tapes.get() and node.origin and node.size and node.dtype in INEXACT):
        return node
    return marker(node, Derivative("stop_gradient", lambda step, g: (), (), ()))
