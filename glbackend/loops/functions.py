"""The three public loops, and the plain loop that runs where one trace is not enough."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.api.manipulation import stack
from glbackend.array import nesting
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT64
from glbackend.graph import build, tracing
from glbackend.graph.loops import MAX_STEPS, checked_length
from glbackend.graph.scalars import TracedScalar, recipe_of
from glbackend.loops.calls import LoopCall, LoopRequest, PlainLoopError, carry_leaves, stacked_leaf
from glbackend.loops.numbers import cast_number, loop_number
from glbackend.tracer.inputs import is_foreign_array


def fori_loop(lower: Any, upper: Any, body: Callable[[Any, Any], Any], init: Any) -> Any:
    """Run `carry = body(i, carry)` for `i` in `range(lower, upper)`, and return the last carry.

    This is JAX's `lax.fori_loop`. `body` is traced once, and `i` acts as a Python integer whose
    value only the device has. Writes to the carry and to captured tensors take effect as in the
    plain loop.

    Args:
        lower: the first `i`: an integer or a 0-d tensor, which may change between jitted calls.
        upper: the end of the range, in the same form.
        body: takes `i` and the carry, and returns the next carry.
        init: the first carry, which is any nest of arrays and numbers.

    Raises:
        TypeError: a bound is no integer, or a step changes the carry's nesting, shapes or dtypes.
        ValueError: Python needs a value that changes from step to step, as a branch does.
    """
    _require_callable("fori_loop", body)
    lower, upper = _bound(lower), _bound(upper)
    steps = upper - lower
    if type(steps) is int:
        steps = checked_length(max(steps, 0))

    def step(number: Any, carry: Any, _: Any) -> tuple[Any, None]:
        return body(_index(lower, number), carry), None

    request = LoopRequest(step, (body,), init, steps)
    is_empty = type(steps) is int and not steps  # then its body may not even be traceable
    return (_plain(request, LoopCall(request)) if is_empty else _run(request))[0]


def scan(
    fn: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = fn(carry, x)` for each row `x` of `xs`, and stack the `y`.

    This is JAX's `lax.scan`. `fn` is traced once.

    Args:
        fn: takes the carry and a row of each of `xs`, and returns the next carry and `y`.
        init: the first carry, which is any nest of arrays and numbers.
        xs: an array, a nest of arrays of one length, or None.
        length: the number of steps. It is needed only if there is no `xs`.
        reverse: start at the last row. Each `y` is still stacked in the place of its `x`.

    Returns:
        The last carry, and a nest like `y` whose arrays have a row for each step.

    Raises:
        TypeError: `fn` returns no pair, or changes the carry's nesting, shapes or dtypes.
        ValueError: the lengths differ or are missing, or Python needs a value that changes from
            step to step, as a branch does.
    """
    _require_callable("scan", fn)
    lengths = [] if length is None else [operator.index(length)]
    for x in (x for x in nesting.leaves(xs) if x is not None):
        if not (isinstance(x, Tensor) or is_foreign_array(x)):
            raise TypeError(f"scan takes arrays in xs, not a {type(x).__name__}")
        if not np.ndim(x):
            raise ValueError("scan cannot go along a 0-d array in xs")
        lengths.append(len(x))
    if len(set(lengths)) != 1 or lengths[0] < 0:
        raise ValueError(f"scan needs one length from xs and length, and has {lengths or 'none'}")

    def step(_: Any, carry: Any, x: Any) -> tuple[Any, Any]:
        result = fn(carry, x)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("scan's function must return a pair: the carry, and what to stack")
        return result[0], result[1]

    return _run(LoopRequest(step, (fn,), init, checked_length(lengths[0]), xs, bool(reverse)))


def while_loop(cond: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """Run `carry = body(carry)` while `cond(carry)` is true, and return the last carry.

    This is JAX's `lax.while_loop`. `body` is traced once. The result is exactly the plain loop's,
    but the host reads the condition only now and then. It has no gradient, and cannot be exported.

    Args:
        cond: takes the carry, and returns one truth value.
        body: takes the carry, and returns the next one.
        init: the first carry, which is any nest of arrays and numbers.

    Raises:
        TypeError: `cond` returns more than one value, or a step changes the carry's nesting, shapes
            or dtypes.
        ValueError: Python needs a value that changes from step to step, as a branch does.
    """
    _require_callable("while_loop", cond, body)

    def step(_: Any, carry: Any, __: Any) -> tuple[Any, None]:
        return body(carry), None

    return _run(LoopRequest(step, (cond, body), init, MAX_STEPS, None, False, cond, cond(init)))[0]


def _run(request: LoopRequest) -> tuple[Any, Any]:
    """Run a loop from one trace of its step, or else as the plain loop."""
    call, steps = LoopCall(request), request.steps
    try:
        return call.traced()
    except PlainLoopError as error:
        is_known = request.condition is None and not (isinstance(steps, Tensor) or recipe_of(steps))
        if not is_known and tracing.recording() is not None:
            raise tracing.refusal(
                f"this loop needs its number of steps while it is traced, because {error}"
            ) from None
    return _plain(request, call)


def _plain(request: LoopRequest, call: LoopCall) -> tuple[Any, Any]:
    """Run the steps one by one in Python. Inside a trace, that unrolls the loop."""
    carry, goes_on, rows = request.init, request.goes_on, list[Any]()
    stacks: list[Any] = []
    structure, y_structure = nesting.flatten(request.xs, stacks), nesting.flatten(None, [])
    order = -1 if request.reverse else 1
    for number in range(operator.index(request.steps))[::order]:
        if request.condition is not None and not goes_on:
            break
        x = nesting.rebuild(structure, (None if x is None else x[number] for x in stacks))
        carry, y = request.step(number, carry, x)
        ys: list[Any] = []
        y_structure = nesting.flatten(y, ys)
        if any(y is not None for y in ys) or not rows:
            leaves = [stacked_leaf(y, call.backend, call.kind()) for y in ys]
            rows.append([y if y is None else y.copy() for y in leaves])
        if request.condition is not None:
            goes_on = request.condition(carry)
    columns = (
        None if column[0] is None else call.shown(stack(column[::order])._as(type(column[0])))
        for column in zip(*rows or [[None]], strict=True)
    )
    structure = nesting.flatten(request.init, [])
    carry = nesting.rebuild(structure, map(call.shown, carry_leaves(structure, carry)))
    return carry, nesting.rebuild(y_structure, columns)


def _bound(value: Any) -> Any:
    """Convert a bound to an integer. Keep it traced if only a run will have its value."""
    if isinstance(value, Tensor):
        if value.ndim or value.dtype.kind not in "iu":
            raise TypeError(f"a loop's bound must be an integer, not {value.dtype} {value.shape}")
        if tracing.is_traced(node := value._node):
            return value._as(Tensor)._new(build.cast(node, INT64), weak=True)
    elif type(value) is TracedScalar and (value.varies or recipe_of(value)):
        operator.index(value.example)
        return value.derived(operator.index, value) if value.varies else value
    return operator.index(value)


def _index(lower: Any, number: Any) -> Any:
    """Make the `i` of a `fori_loop` from its lower bound and the step's number."""
    if type(lower) is int and not lower:
        return number
    if not isinstance(lower, Tensor):
        return lower + number
    trace = tracing.active.get()
    return loop_number(trace, lower._backend, 0, lambda x: cast_number((lower + number)._node, x))  # type: ignore[arg-type]


def _require_callable(name: str, *functions: Any) -> None:
    for function in functions:
        if not callable(function):
            raise TypeError(f"{name} takes a function, not {type(function).__name__}")
