"""If, Loop and Scan.

A branch, or a short loop whose length is known, becomes part of the trace around it. Any other loop
runs in Python, with its body jitted, and waits only for a condition that the body computes.
"""

from collections.abc import Sequence
from itertools import count

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.core.layout import as_axis
from glbackend.onnx.operators import op
from glbackend.onnx.program import Program, can_wait
from glbackend.onnx.values import Ints, NeedsWaitError, Value, as_array, as_tensor, is_tracing

_MAX_UNROLLED = 32  # iterations


@op("If")
def branch(
    condition: bool, *, then_branch: Program, else_branch: Program, scope: dict[str, Value]
) -> list[Value]:
    return (then_branch if condition else else_branch)([], scope)


@op("Loop")
def loop(
    limit: int | None = None,
    condition: bool | None = None,
    *initial: Value,
    body: Program,
    scope: dict[str, Value],
) -> list[Value]:
    if limit is None and condition is None:
        raise ValueError("it has neither a trip count nor a condition, so it would never end")
    carried, rows = list(initial), list[list[Value]]()
    goes_on = condition is not False
    for iteration in count():
        if not goes_on or (limit is not None and iteration >= limit):
            break
        _refuse_unrolling(iteration + 1)
        number, *carried = _varying([np.array(iteration, np.int64), *carried])
        decision, *results = body([number, np.array(True), *carried], scope)
        carried = results[: len(initial)]
        rows.append(results[len(initial) :])
        # Also with no first condition: that is how exporters write a `for` with a `break`.
        goes_on = bool(as_array(decision))
    return [*carried, *_stacked(body, rows, 1 + len(initial))]


@op("Scan", since=9)
def scan(
    *inputs: Value,
    body: Program,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
    scope: dict[str, Value],
) -> list[Value]:
    states = len(inputs) - num_scan_inputs
    carried, rows = list(inputs[:states]), []
    sequences = [
        _directed(
            gl.moveaxis(as_tensor(x), _item(scan_input_axes, at), 0), scan_input_directions, at
        )
        for at, x in enumerate(inputs[states:])
    ]
    if len({len(x) for x in sequences}) != 1:
        raise ValueError(f"its sequences differ in length: {[len(x) for x in sequences]}")
    _refuse_unrolling(len(sequences[0]))
    for elements in zip(*sequences, strict=True):
        results = body([*_varying(carried), *elements], scope)
        carried = results[:states]
        rows.append(results[states:])
    for at, x in enumerate(_stacked(body, rows, states)):
        axis = as_axis(_item(scan_output_axes, at), x.ndim)
        carried.append(gl.moveaxis(_directed(x, scan_output_directions, at), 0, axis))
    return carried


@op("Scan")
def scan_batches(
    lengths: Ints | None,
    *inputs: Tensor,
    body: Program,
    num_scan_inputs: int,
    directions: Ints = (),
    scope: dict[str, Value],
) -> list[Value]:
    """In opset 8 the first axis is a batch, of sequences that may end early."""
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


def _refuse_unrolling(iterations: int) -> None:
    if iterations > _MAX_UNROLLED and is_tracing() and can_wait.get():
        raise NeedsWaitError("it is too long to unroll")


def _varying(values: Sequence[Value]) -> list[Value]:
    """Outside a trace, an array would be part of the body's signature at every iteration."""
    return list(values) if is_tracing() else [as_tensor(x) for x in values]


def _item(numbers: Ints, at: int) -> int:
    return numbers[at] if numbers else 0


def _directed(x: Tensor, directions: Ints, at: int) -> Tensor:
    return gl.flip(x, axis=0) if _item(directions, at) else x


def _stacked(body: Program, rows: list[list[Value]], first: int) -> list[Tensor]:
    """Each output's values from all iterations. With none, only the body's declaration is known."""
    if rows:
        return [gl.stack([as_tensor(x) for x in column]) for column in zip(*rows, strict=True)]
    empty = []
    for name, dtype, shape in body.declared[first:]:
        if dtype is None:
            raise ValueError(f"it ran no iteration, and its body declares no dtype for {name!r}")
        sizes = [size if isinstance(size, int) else 0 for size in shape or ()]
        empty.append(gl.zeros((0, *sizes), dtype=dtype))
    return empty
