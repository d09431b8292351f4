"""RNN, GRU and LSTM. The inputs' product is one matmul, and the steps are a `scan`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.onnx.operators import Flag, op, runtime_op
from glbackend.onnx.ops.activations import Activation, ActivationName, named_activation
from glbackend.onnx.ops.fused_quantized import dynamic_quantize_matmul
from glbackend.onnx.ops.indexing import requiring
from glbackend.onnx.values import Floats, cast

# Multiplies rows by a direction's matrix. It is also given the direction, and 0 for W or 1 for R.
Multiply = Callable[[Tensor, Tensor, int, int], Tensor]


class _Direction(NamedTuple):
    """What one direction's steps share."""

    side: int
    recurrence: Tensor  # (hidden, gates · hidden)
    bias: Tensor  # of the recurrence
    activations: Sequence[Activation]
    clip: float | None
    multiply: Multiply

    def activate(self, which: int, x: Tensor) -> Tensor:
        return self.activations[which](
            x if self.clip is None else gl.clip(x, -self.clip, self.clip)
        )


Cell = Callable[[_Direction, Tensor, list[Tensor]], list[Tensor]]


def _recurrent(
    cell: Cell,
    defaults: Sequence[str],
    inputs: tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None],
    initial: Sequence[Tensor | None],
    multiply: Multiply = lambda rows, matrix, side, which: rows @ matrix,
    *,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: tuple[ActivationName, ...] = (),
    clip: float | None = None,
    hidden_size: int | None = None,
    layout: Flag = 0,
) -> list[Tensor]:
    """Run `cell` in each direction. Return the hidden state at every step, and the final states."""
    x, weight, recurrence, bias, lengths = inputs
    dtype, x = x.dtype, widen_half(x.swapaxes(0, 1) if layout else x)
    steps, batch, _ = x.shape
    sides, width, hidden = recurrence.shape
    if sides != 1 + (direction == "bidirectional") or hidden_size not in (None, hidden):
        raise ValueError(f"R {recurrence.shape} is not {direction} with hidden_size {hidden_size}")
    state_shape = (batch, sides, hidden) if layout else (sides, batch, hidden)
    for name, given, shape in (
        ("W", weight, (sides, width, x.shape[2])),
        ("B", bias, (sides, 2 * width)),
        ("sequence_lens", lengths, (batch,)),
        *(("an initial state", start, state_shape) for start in initial),
    ):
        if given is not None and given.shape != shape:
            raise ValueError(f"{name} must have shape {shape}, not {given.shape}")
    names, supplies = (
        activations or [*defaults] * sides,
        (iter(activation_alpha), iter(activation_beta)),
    )
    if len(names) < len(defaults) * sides:
        raise ValueError(f"it needs {len(defaults) * sides} activations, not {names}")
    functions = [named_activation(name, supplies) for name in names]
    are_live = None if lengths is None else (lengths > gl.arange(steps)[:, None])[..., None]
    if are_live is not None:  # steps that no sequence reaches must not set a quantizer's range
        x = gl.where(gl.any(are_live, axis=1, keepdims=True), x, 0)
    zeros = gl.zeros((sides, batch, hidden), dtype=x.dtype)
    starts = [
        zeros if s is None else widen_half(s.swapaxes(0, 1) if layout else s) for s in initial
    ]
    bias = gl.zeros((sides, 2 * width), dtype=x.dtype) if bias is None else widen_half(bias)
    histories, finals = [], []
    for side in range(sides):
        own = functions[side * len(defaults) :]
        shared = _Direction(
            side, widen_half(recurrence[side]).T, bias[side, width:], own, clip, multiply
        )
        fed = multiply(x, widen_half(weight[side]).T, side, 0) + bias[side, :width]
        state, history = gl.scan(
            partial(_step, cell, shared),
            [start[side] for start in starts],
            (fed, are_live),
            reverse=bool(side) or direction == "reverse",
        )
        histories.append(history)
        finals.append(state)
    every = gl.stack(histories, axis=1)
    results = [every.transpose(2, 0, 1, 3) if layout else every]
    results += [gl.stack(column, axis=layout) for column in zip(*finals, strict=True)]
    if lengths is not None:
        faults, message = (lengths < 0) | (lengths > steps), f"a length is not from 0 to {steps}"
        results = [requiring(result, faults, message) for result in results]
    return [cast(result, dtype) for result in results]


def _step(
    cell: Cell, shared: _Direction, state: list[Tensor], row: tuple[Tensor, Tensor | None]
) -> tuple[list[Tensor], Tensor]:
    """Advance the sequences that have not ended, and give their hidden state."""
    fed, is_live = row
    new = cell(shared, fed, state)
    if is_live is None:
        return new, new[0]
    kept = [gl.where(is_live, a, b) for a, b in zip(new, state, strict=True)]
    return kept, gl.where(is_live, new[0], 0)


def _gates(x: Tensor, count: int) -> list[Tensor]:
    hidden = x.shape[-1] // count
    return [x[..., at * hidden : (at + 1) * hidden] for at in range(count)]


@op("RNN", attributes_of=_recurrent)
def rnn(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    def cell(shared: _Direction, fed: Tensor, state: list[Tensor]) -> list[Tensor]:
        return [shared.activate(0, state[0] @ shared.recurrence + shared.bias + fed)]

    return _recurrent(
        cell, ["Tanh"], (x, weight, recurrence, bias, lengths), [initial], **attributes
    )


@op("GRU", attributes_of=_recurrent)
def gru(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    *,
    linear_before_reset: int,
    **attributes: Any,
) -> list[Tensor]:
    def cell(shared: _Direction, fed: Tensor, state: list[Tensor]) -> list[Tensor]:
        (old,) = state
        split = 2 * old.shape[1]
        end = None if linear_before_reset else split
        recurred = old @ shared.recurrence[:, :end] + shared.bias[:end]
        update, reset = _gates(shared.activate(0, fed[:, :split] + recurred[:, :split]), 2)
        if linear_before_reset:
            remembered = reset * recurred[:, split:]
        else:
            remembered = (reset * old) @ shared.recurrence[:, split:] + shared.bias[split:]
        return [(1 - update) * shared.activate(1, fed[:, split:] + remembered) + update * old]

    inputs = (x, weight, recurrence, bias, lengths)
    return _recurrent(cell, ["Sigmoid", "Tanh"], inputs, [initial], **attributes)


def _lstm_cell(peepholes: Tensor | None, input_forget: int) -> Cell:
    def cell(shared: _Direction, fed: Tensor, state: list[Tensor]) -> list[Tensor]:
        hidden, memory = state
        recurred = shared.multiply(hidden, shared.recurrence, shared.side, 1)
        totals = _gates(recurred + shared.bias + fed, 4)

        def gate(at: int, seen: Tensor) -> Tensor:
            if peepholes is None:
                return shared.activate(0, totals[at])
            return shared.activate(0, totals[at] + _gates(peepholes[shared.side], 3)[at] * seen)

        admit = gate(0, memory)
        keep = 1 - admit if input_forget else gate(2, memory)
        memory = keep * memory + admit * shared.activate(1, totals[3])
        return [gate(1, memory) * shared.activations[2](memory), memory]

    return cell


@op("LSTM", attributes_of=_recurrent)
def lstm(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    initial_memory: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    input_forget: Flag,
    **attributes: Any,
) -> list[Tensor]:
    cell = _lstm_cell(peepholes, input_forget)
    inputs, states = (x, weight, recurrence, bias, lengths), [initial, initial_memory]
    return _recurrent(cell, ["Sigmoid", "Tanh", "Tanh"], inputs, states, **attributes)


@runtime_op("com.microsoft.DynamicQuantizeLSTM", most_outputs=3, attributes_of=_recurrent)
def quantized_lstm(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    initial: Tensor | None,
    initial_memory: Tensor | None,
    peepholes: Tensor | None,
    weight_scale: Tensor,
    weight_zero: Tensor,
    recurrence_scale: Tensor,
    recurrence_zero: Tensor,
    *,
    input_forget: Flag = 0,
    **attributes: Any,
) -> list[Tensor]:
    """Run an LSTM on transposed 8-bit weights, quantizing the input once and each step's state."""

    def multiply(rows: Tensor, matrix: Tensor, side: int, which: int) -> Tensor:
        scale, zero = ((weight_scale, weight_zero), (recurrence_scale, recurrence_zero))[which]
        return dynamic_quantize_matmul(rows, matrix, scale[side], zero[side])

    cell = _lstm_cell(peepholes, input_forget)
    inputs, states = (x, weight.mT, recurrence.mT, bias, lengths), [initial, initial_memory]
    return _recurrent(cell, ["Sigmoid", "Tanh", "Tanh"], inputs, states, multiply, **attributes)
