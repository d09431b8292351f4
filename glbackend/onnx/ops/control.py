"""If, Loop and Scan.

A branch becomes part of the trace around it, and a loop is one of glbackend's own. That cannot be
if a step changes a shape, or needs a value on the host. Such a loop is unrolled if it is short, and
otherwise runs in Python, with its body jitted.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.core.layout import as_axis
from glbackend.graph import tracing
from glbackend.graph.loops import MAX_STEPS
from glbackend.onnx.operators import op
from glbackend.onnx.program import OnnxProgram, can_wait
from glbackend.onnx.values import (
    Ints,
    NeedsWaitError,
    TensorSequence,
    Value,
    as_array,
    as_tensor,
    is_tracing,
)

_MAX_UNROLLED = 32  # iterations, each of which makes the trace longer


@op("If")
def branch(
    condition: bool, *, then_branch: OnnxProgram, else_branch: OnnxProgram, scope: dict[str, Value]
) -> list[Value]:
    return (then_branch if condition else else_branch)([], scope)


@op("Loop")
def loop(
    limit: int | None = None,
    condition: bool | None = None,
    *initial: Value | TensorSequence,
    body: OnnxProgram,
    scope: dict[str, Value],
) -> list[Value]:
    if limit is None and condition is None:
        raise ValueError("it has neither a trip count nor a condition, so it would never end")
    carried, rows = list[Any](initial), list[list[Value]]()
    goes_on = condition is not False
    has_sequence = any(isinstance(x, TensorSequence) for x in carried)
    can_trace = not has_sequence and not _stays_on_host(carried, limit)
    if goes_on and (limit is None or limit > 0) and can_trace:
        with suppress(NeedsWaitError):
            return _traced_loop(limit, list(map(as_tensor, carried)), body, scope)
    for iteration in count():
        if not goes_on or (limit is not None and iteration >= limit):
            break
        if not has_sequence:  # each of its lengths needs a trace anyway
            _refuse_unrolling(iteration + 1)
        number, *carried = _varying([np.array(iteration, np.int64), *carried])
        decision, *results = body([number, np.array(True), *carried], scope)
        carried = results[: len(initial)]
        rows.append(results[len(initial) :])
        # Also with no first condition: that is how exporters write a `for` with a `break`.
        goes_on = bool(as_array(decision))
    return [*carried, *_stacked(body, rows, 1 + len(initial))]


def _traced_loop(
    limit: int | None, initial: list[Tensor], body: OnnxProgram, scope: dict[str, Value]
) -> list[Value]:
    """Run a Loop as `fori_loop`, `scan` or `while_loop`, or raise NeedsWaitError if none fits."""

    def step(carried: list[Tensor], number: Any) -> tuple[Value, list[Tensor], list[Tensor]]:
        decision, *results = _step(
            body, [gl.asarray(number, gl.int64), np.array(True), *carried], scope
        )
        return decision, *_next_and_rows(carried, results)

    def unconditional(carried: list[Tensor], number: Any) -> tuple[list[Tensor], list[Tensor]]:
        decision, carried, rows = step(carried, number)
        if isinstance(decision, Tensor) or not decision:
            raise NeedsWaitError("its body decides when it ends")
        return carried, rows

    def conditional(state: tuple[Any, Tensor, list[Tensor]]) -> tuple[Any, Tensor, list[Tensor]]:
        decision, carried, _ = step(state[2], state[0])
        if getattr(tracing.active.get(), "taken", None):
            raise NeedsWaitError("its draws depend on when it ends")
        return state[0] + 1, as_tensor(decision).reshape(()), carried

    has_rows = len(body.outputs) > 1 + len(initial)
    if limit is not None and limit <= MAX_STEPS:
        with suppress(NeedsWaitError):
            if not has_rows:
                return gl.fori_loop(0, limit, lambda i, x: unconditional(x, i)[0], initial)
            carried, stacks = gl.scan(unconditional, initial, gl.arange(limit))
            return [*carried, *stacks]
    if has_rows or tracing.is_portable():
        raise NeedsWaitError("only a run finds how many iterations it has")
    last = MAX_STEPS if limit is None else min(limit, MAX_STEPS)
    start = (0, gl.asarray(True), initial)
    return gl.while_loop(lambda state: state[1] & (state[0] < last), conditional, start)[2]


@op("Scan", since=9)
def scan(
    *inputs: Value,
    body: OnnxProgram,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
    scope: dict[str, Value],
) -> list[Value]:
    states = len(inputs) - num_scan_inputs
    sequences = [
        _directed(
            gl.moveaxis(as_tensor(x), _item(scan_input_axes, at), 0), scan_input_directions, at
        )
        for at, x in enumerate(inputs[states:])
    ]
    if len({len(x) for x in sequences}) != 1:
        raise ValueError(f"its sequences differ in length: {[len(x) for x in sequences]}")
    carried, stacks = _scanned(list(inputs[:states]), sequences, body, scope)
    for at, x in enumerate(stacks):
        axis = as_axis(_item(scan_output_axes, at), x.ndim)
        carried.append(gl.moveaxis(_directed(x, scan_output_directions, at), 0, axis))
    return carried


def _scanned(
    carried: list[Value], sequences: list[Tensor], body: OnnxProgram, scope: dict[str, Value]
) -> tuple[list[Value], list[Tensor]]:
    def step(states: list[Tensor], elements: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        return _next_and_rows(states, _step(body, [*states, *elements], scope))

    length, states, rows = len(sequences[0]), len(carried), []
    if length and not _stays_on_host(carried, length):
        with suppress(NeedsWaitError):
            return gl.scan(step, list(map(as_tensor, carried)), sequences)
    _refuse_unrolling(length)
    for elements in zip(*sequences, strict=True):
        results = body([*_varying(carried), *elements], scope)
        carried = results[:states]
        rows.append(results[states:])
    return carried, _stacked(body, rows, states)


@op("Scan")
def scan_batches(
    lengths: Ints | None,
    *inputs: Tensor,
    body: OnnxProgram,
    num_scan_inputs: int,
    directions: Ints = (),
    scope: dict[str, Value],
) -> list[Value]:
    """Run opset 8's Scan, whose first axis is a batch of sequences that may end early."""
    states, longest, members = len(inputs) - num_scan_inputs, inputs[-1].shape[1], []
    for at in range(len(inputs[0])):
        length = longest if lengths is None else lengths[at]
        given = [x[at] for x in inputs[:states]] + [x[at, :length] for x in inputs[states:]]
        found = scan(
            *given,
            body=body,
            num_scan_inputs=num_scan_inputs,
            scan_input_directions=directions,
            scope=scope,
        )
        results = [as_tensor(x) for x in found]
        padded = [
            gl.nn.pad(x, [0] * (2 * x.ndim - 1) + [longest - length]) for x in results[states:]
        ]
        members.append(results[:states] + padded)
    return [gl.stack(column) for column in zip(*members, strict=True)]


def _step(body: OnnxProgram, inputs: list[Value], scope: dict[str, Value]) -> list[Value]:
    """Trace a loop's body, which may give up by raising NeedsWaitError."""
    if is_tracing():
        can_wait.set(True)  # a trace has a context of its own
    return body(inputs, scope)


def _next_and_rows(
    carried: list[Tensor], results: list[Value]
) -> tuple[list[Tensor], list[Tensor]]:
    tensors, count = list(map(as_tensor, results)), len(carried)
    if [(x.shape, x.dtype) for x in tensors[:count]] != [(x.shape, x.dtype) for x in carried]:
        raise NeedsWaitError("an iteration changes a shape")
    return tensors[:count], tensors[count:]


def _stays_on_host(carried: Sequence[Value], iterations: int | None) -> bool:
    """Tell whether to unroll, since later shapes may need its integers and cannot wait."""
    is_short = iterations is not None and iterations <= _MAX_UNROLLED
    has_integers = any(isinstance(x, np.ndarray) and x.dtype.kind == "i" for x in carried)
    return is_short and has_integers and is_tracing() and not can_wait.get()


def _refuse_unrolling(iterations: int) -> None:
    if iterations > _MAX_UNROLLED and is_tracing() and can_wait.get():
        raise NeedsWaitError("it is too long to unroll")


def _varying(values: Sequence[Value]) -> list[Value]:
    """Turn arrays into tensors outside a trace, or each new value would trace the body again."""
    return (
        list(values)
        if is_tracing()
        else [x if isinstance(x, TensorSequence) else as_tensor(x) for x in values]
    )


def _item(numbers: Ints, at: int) -> int:
    return numbers[at] if numbers else 0


def _directed(x: Tensor, directions: Ints, at: int) -> Tensor:
    return gl.flip(x, axis=0) if _item(directions, at) else x


def _stacked(body: OnnxProgram, rows: list[list[Value]], first: int) -> list[Tensor]:
    """Stack each output's values from all iterations. With none, use the declared type."""
    if rows:
        return [gl.stack([as_tensor(x) for x in column]) for column in zip(*rows, strict=True)]
    empty = []
    for name, dtype, shape in body.declared[first:]:
        if dtype is None:
            raise ValueError(f"it ran no iteration, and its body declares no dtype for {name!r}")
        sizes = [size if isinstance(size, int) else 0 for size in shape or ()]
        empty.append(gl.zeros((0, *sizes), dtype=dtype))
    return empty
