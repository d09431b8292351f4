"""Gathers and scatters, and the ops whose shape depends on values."""

from typing import Literal

import glbackend as gl
import glbackend.numpy as gnp
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.array.tensor import record
from glbackend.core.layout import as_axis, contiguous
from glbackend.graph import checks, ordering
from glbackend.onnx.operators import Flag, op
from glbackend.onnx.ops.shapes import index_axis
from glbackend.onnx.values import Ints, Value, as_tensor, cast, refuse_traced

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]
_COMBINE = {"add": gnp.add, "mul": gnp.multiply, "max": gnp.maximum, "min": gnp.minimum}


def coordinates(shape: Ints, axis: int) -> Tensor:
    """Number the places along one axis, in a tensor that broadcasts against `shape`."""
    return gl.reshape(gl.arange(shape[axis]), (shape[axis], *[1] * (len(shape) - 1 - axis)))


def requiring(
    result: Tensor, faults: Tensor, message: str, kind: type[Exception] = IndexError
) -> Tensor:
    """Attach a check to `result`, so that reading it raises if any of `faults` is true."""
    if not faults.size:
        return result
    rule = checks.Requirement(message, kind)
    return record(result.device, checks.checked(result._node, rule, faults._node))


@op("Gather")
def gather(x: Value, indices: Value, *, axis: int) -> Value:
    axis = as_axis(axis, x.ndim)
    if not isinstance(indices, Tensor) and indices.ndim == 0:
        return index_axis(x, axis, int(indices))
    return gl.take(as_tensor(x), as_tensor(indices), axis=axis)


@op("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    axis = as_axis(axis, x.ndim)
    _check_elements(x, indices, axis)
    kept = tuple(slice(None if at == axis else size) for at, size in enumerate(indices.shape))
    return gl.take_along_axis(x[kept], indices, axis=axis)


def _check_elements(x: Tensor, indices: Tensor, axis: int) -> None:
    others = [at for at in range(x.ndim) if at != axis]
    if indices.ndim != x.ndim or any(indices.shape[at] > x.shape[at] for at in others):
        raise ValueError(f"indices of shape {indices.shape} do not fit data of shape {x.shape}")


@op("GatherND")
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    if indices.shape[:batch_dims] != x.shape[:batch_dims]:
        raise ValueError(f"indices {indices.shape} and data {x.shape} differ in their batch axes")
    if not 0 <= batch_dims < min(indices.ndim, x.ndim):
        raise ValueError(f"batch_dims {batch_dims} does not fit indices of shape {indices.shape}")
    if not indices.shape[-1]:  # each index names all of its batch's data
        between, rest = indices.shape[batch_dims:-1], x.shape[batch_dims:]
        x = x.reshape(*x.shape[:batch_dims], *[1] * len(between), *rest)
        return gl.broadcast_to(x, (*indices.shape[:-1], *rest))
    batch = [coordinates(indices.shape[:-1], axis) for axis in range(batch_dims)]
    return x[(*batch, *gl.unstack(indices, axis=-1))]


@op("Scatter", "ScatterElements")
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: Reduction = "none"
) -> Tensor:
    axis = as_axis(axis, x.ndim)
    _check_elements(x, indices, axis)
    index = [indices if at == axis else coordinates(indices.shape, at) for at in range(x.ndim)]
    return _scattered(x, index, updates, indices.shape, reduction)


@op("ScatterND")
def scatter_nd(
    x: Tensor, indices: Tensor, updates: Tensor, *, reduction: Reduction = "none"
) -> Tensor:
    shape = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
    return _scattered(x, list(gl.unstack(indices, axis=-1)), updates, shape, reduction)


def _scattered(x: Tensor, index: list[Tensor], updates: Tensor, shape: Ints, how: str) -> Tensor:
    if updates.shape != shape:
        raise ValueError(f"updates must have shape {shape}, not {updates.shape}")
    if how == "mean":
        wide = {"f": widen_half(x).dtype, "i": gl.int64, "u": gl.uint64}[x.dtype.kind]
        total = _scattered(cast(x, wide), index, cast(updates, wide), shape, "add")
        ones = gl.ones(x.shape, dtype=gl.int32), gl.ones(shape, dtype=gl.int32)
        count = cast(_scattered(ones[0], index, ones[1], shape, "add"), wide)
        return cast(total / count if wide.kind == "f" else total // count, x.dtype)
    result = gl.asarray(x, copy=True)
    if how == "none":
        result[tuple(index)] = updates
    else:
        _COMBINE[how].at(result, tuple(index), updates)
    return result


@op("TensorScatter")
def tensor_scatter(
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    *,
    axis: int,
    mode: Literal["linear", "circular"],
) -> Tensor:
    axis = as_axis(axis, cache.ndim)
    room, length = cache.shape[axis], update.shape[axis]
    if not axis or length > room or index_axis(cache, axis, slice(length)).shape != update.shape:
        raise ValueError(f"cannot write {update.shape} into {cache.shape} along axis {axis}")
    if not update.size:
        return cache
    starts = gl.zeros(1, dtype=gl.int32) if starts is None else starts
    starts = gl.reshape(starts, (-1, *[1] * (cache.ndim - 1)))
    first = cast(starts % room if mode == "circular" else starts, gl.int32)
    source = gl.broadcast_to(coordinates(cache.shape, axis) - first, cache.shape) % room
    written = gl.take_along_axis(update, gl.minimum(source, length - 1), axis=axis)
    result = gl.where(source < length, written, cache)
    if mode == "circular":
        return result
    faults = (starts < 0) | (starts > room - length)
    return requiring(result, faults, f"TensorScatter writes outside its cache of {room} places")


@op("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: Flag, time_axis: Flag) -> Tensor:
    steps = x.shape[time_axis]
    faults = (lengths < 0) | (lengths > steps)
    ends = cast(lengths, gl.int32).reshape(x.shape[batch_axis], *[1] * (x.ndim - 1 - batch_axis))
    time = coordinates(x.shape, time_axis)
    source = gl.clip(gl.where(time < ends, ends - 1 - time, time), 0, max(steps - 1, 0))
    result = gl.take_along_axis(x, gl.broadcast_to(source, x.shape), axis=time_axis)
    return requiring(result, faults, f"a sequence's length is not from 0 to {steps}")


@op("OneHot")
def one_hot(indices: Tensor, depth: float, values: Tensor, *, axis: int) -> Tensor:
    axis, classes = as_axis(axis, indices.ndim + 1), int(depth)
    chosen = gl.expand_dims(cast(indices, gl.int64), axis)
    each = coordinates((*indices.shape[:axis], classes, *indices.shape[axis:]), axis)
    return gl.where((chosen == each) | (chosen == each - classes), values[1], values[0])


@op("ai.onnx.ml.ArrayFeatureExtractor")
def extract_features(x: Tensor, indices: Tensor) -> Tensor:
    return gl.take(x if x.ndim > 1 else x[None], gl.reshape(indices, (indices.size,)), axis=-1)


def _count(*inputs: Tensor) -> Tensor:
    return gl.count_nonzero(inputs[-1])


def _flat_nonzero(mask: Tensor, count: int) -> Tensor:
    """Find the flat indices of the nonzero elements. Given their count, this can be traced."""
    return record(mask.device, ordering.compact(cast(mask, gl.bool)._node, count))


@op("NonZero", measure=_count)
def nonzero(x: Tensor, count: int) -> Tensor:
    if not count or not x.ndim:
        return gl.zeros((x.ndim, count), dtype=gl.int64)
    flat, strides = _flat_nonzero(x, count), contiguous(x.shape).strides
    rows = [flat // max(stride, 1) % size for stride, size in zip(strides, x.shape, strict=True)]
    return cast(gl.stack(rows), gl.int64)


@op("Compress", measure=_count)
def compress(x: Tensor, condition: Tensor, count: int, *, axis: int | None = None) -> Tensor:
    return gl.take(x, _flat_nonzero(condition, count), axis=axis)


@op("Unique")
def unique(x: Tensor, *, sorted: Flag, axis: int | None = None) -> list[Tensor]:
    refuse_traced(x)
    found = gnp.unique(x if axis is not None else x.ravel(), True, True, True, axis=axis)
    values, firsts, inverse, counts = (gl.asarray(part) for part in found)
    if not sorted:
        order = gl.argsort(firsts)
        values = gl.take(values, order, axis=axis or 0)
        firsts, inverse, counts = firsts[order], gl.argsort(order)[inverse], counts[order]
    return [values, *(cast(part, gl.int64).ravel() for part in (firsts, inverse, counts))]
