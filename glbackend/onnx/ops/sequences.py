"""Sequences of tensors. Their length is known while tracing, so they cost nothing in a run."""

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.core.dtypes import FLOAT32, Array, DType
from glbackend.core.layout import as_axis
from glbackend.onnx.operators import Flag, op
from glbackend.onnx.ops.shapes import index_axis, split
from glbackend.onnx.program import OnnxProgram
from glbackend.onnx.values import TensorSequence, Value, as_tensor


def _place(position: int, sequence: TensorSequence, beyond: int = 0) -> int:
    count = len(sequence.values)
    if not -count <= position < count + beyond:
        raise IndexError(f"position {position} is out of range for a sequence of {count}")
    return position + count if position < 0 else position


@op("SequenceEmpty")
def empty(*, dtype: DType = FLOAT32) -> TensorSequence:
    return TensorSequence(dtype, ())


@op("SequenceConstruct")
def construct(*values: Value) -> TensorSequence:
    return TensorSequence(values[0].dtype, values)


@op("SequenceLength")
def length(sequence: TensorSequence) -> Array:
    return np.array(len(sequence.values), np.int64)


@op("SequenceAt")
def item(sequence: TensorSequence, position: int) -> Value:
    return sequence.values[_place(position, sequence)]


@op("SequenceInsert")
def insert(sequence: TensorSequence, x: Value, position: int | None = None) -> TensorSequence:
    values = sequence.values
    at = len(values) if position is None else _place(position, sequence, beyond=1)
    return TensorSequence(sequence.dtype, (*values[:at], x, *values[at:]))


@op("SequenceErase")
def erase(sequence: TensorSequence, position: int | None = None) -> TensorSequence:
    at = _place(-1 if position is None else position, sequence)
    return TensorSequence(sequence.dtype, sequence.values[:at] + sequence.values[at + 1 :])


@op("SplitToSequence")
def split_to_sequence(
    x: Value, sizes: Array | None = None, *, axis: int, keepdims: Flag
) -> TensorSequence:
    """Split `x` into parts of the listed `sizes`, or of one size for all but the last."""
    axis = as_axis(axis, x.ndim)
    total = x.shape[axis]
    if sizes is not None and sizes.ndim:
        parts = split(x, tuple(sizes.tolist()), axis=axis, outputs=len(sizes))
    elif sizes is None and not keepdims:
        parts = [index_axis(x, axis, at) for at in range(total)]
    elif (step := 1 if sizes is None else int(sizes)) > 0:
        parts = [index_axis(x, axis, slice(at, at + step)) for at in range(0, total, step)]
    else:
        raise ValueError(f"a part's size must be positive, not {step}")
    return TensorSequence(x.dtype, tuple(parts))


@op("ConcatFromSequence")
def concat_sequence(sequence: TensorSequence, *, axis: int, new_axis: Flag) -> Tensor:
    return (gl.stack if new_axis else gl.concat)(list(map(as_tensor, sequence.values)), axis=axis)


@op("SequenceMap")
def map_sequence(
    first: TensorSequence,
    *others: Value | TensorSequence,
    body: OnnxProgram,
    scope: dict[str, Value],
) -> list[TensorSequence]:
    """Run `body` on each item. `others` are sequences of that length, or tensors for every call."""
    count = len(first.values)
    columns = [
        x.values if isinstance(x, TensorSequence) else (x,) * count for x in (first, *others)
    ]
    if any(len(column) != count for column in columns):
        raise ValueError(f"its sequences differ in length: {list(map(len, columns))}")
    if rows := [body(inputs, scope) for inputs in zip(*columns, strict=True)]:
        return [construct(*column) for column in zip(*rows, strict=True)]
    return [TensorSequence(declared.dtype or first.dtype, ()) for declared in body.declared]
