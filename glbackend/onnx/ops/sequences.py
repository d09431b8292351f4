"""Sequences of tensors. Their length is known while tracing, so they cost nothing in a run."""

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.core.dtypes import FLOAT32, Array, DType
from glbackend.core.layout import as_axis
from glbackend.onnx.operators import Flag, op
from glbackend.onnx.ops.shapes import along, split
from glbackend.onnx.program import Program
from glbackend.onnx.values import Items, Value, as_tensor


def _place(position: int, sequence: Items, beyond: int = 0) -> int:
    count = len(sequence.values)
    if not -count <= position < count + beyond:
        raise IndexError(f"position {position} is out of range for a sequence of {count}")
    return position + count if position < 0 else position


@op("SequenceEmpty")
def empty(*, dtype: DType = FLOAT32) -> Items:
    return Items(dtype, ())


@op("SequenceConstruct")
def construct(*values: Value) -> Items:
    return Items(values[0].dtype, values)


@op("SequenceLength")
def length(sequence: Items) -> Array:
    return np.array(len(sequence.values), np.int64)


@op("SequenceAt")
def item(sequence: Items, position: int) -> Value:
    return sequence.values[_place(position, sequence)]


@op("SequenceInsert")
def insert(sequence: Items, x: Value, position: int | None = None) -> Items:
    values = sequence.values
    at = len(values) if position is None else _place(position, sequence, beyond=1)
    return Items(sequence.dtype, (*values[:at], x, *values[at:]))


@op("SequenceErase")
def erase(sequence: Items, position: int | None = None) -> Items:
    at = _place(-1 if position is None else position, sequence)
    return Items(sequence.dtype, sequence.values[:at] + sequence.values[at + 1 :])


@op("SplitToSequence")
def split_to_sequence(x: Value, sizes: Array | None = None, *, axis: int, keepdims: Flag) -> Items:
    """`sizes` lists the parts' sizes, or is one size for all but the last."""
    axis = as_axis(axis, x.ndim)
    total = x.shape[axis]
    if sizes is not None and sizes.ndim:
        parts = split(x, tuple(sizes.tolist()), axis=axis, outputs=len(sizes))
    elif sizes is None and not keepdims:
        parts = [along(x, axis, at) for at in range(total)]
    elif (step := 1 if sizes is None else int(sizes)) > 0:
        parts = [along(x, axis, slice(at, at + step)) for at in range(0, total, step)]
    else:
        raise ValueError(f"a part's size must be positive, not {step}")
    return Items(x.dtype, tuple(parts))


@op("ConcatFromSequence")
def concat_sequence(sequence: Items, *, axis: int, new_axis: Flag) -> Tensor:
    return (gl.stack if new_axis else gl.concat)(list(map(as_tensor, sequence.values)), axis=axis)


@op("SequenceMap")
def map_sequence(
    first: Items, *others: Value | Items, body: Program, scope: dict[str, Value]
) -> list[Items]:
    """Each of the others is a sequence of the same length, or a tensor that every call gets."""
    count = len(first.values)
    columns = [x.values if isinstance(x, Items) else (x,) * count for x in (first, *others)]
    if any(len(column) != count for column in columns):
        raise ValueError(f"its sequences differ in length: {list(map(len, columns))}")
    if rows := [body(inputs, scope) for inputs in zip(*columns, strict=True)]:
        return [construct(*column) for column in zip(*rows, strict=True)]
    return [Items(declared.dtype or first.dtype, ()) for declared in body.declared]
