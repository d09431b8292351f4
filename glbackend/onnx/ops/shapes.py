"""Ops that read a shape, or rearrange elements. Most are views, of an array or a tensor alike."""

from itertools import accumulate
from math import prod
from typing import Literal

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.core.dtypes import Array
from glbackend.core.layout import as_axis
from glbackend.onnx.operators import Flag, from_body, op
from glbackend.onnx.values import Ints, TensorSequence, Value, as_tensor

PadMode = Literal["constant", "reflect", "edge", "wrap"]

from_body("CenterCropPad")


def index_axis(x: Value, axis: int, part: slice | int) -> Value:
    """Index or slice one axis of an array or a tensor."""
    return x[(*[slice(None)] * axis, part, ...)]


@op("Shape")
def shape(x: Value, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


@op("Size")
def size(x: Value) -> Array:
    return np.array(x.size, np.int64)


@op("OptionalHasElement")
def has_element(x: Value | TensorSequence | None = None) -> Array:
    return np.array(x is not None)


@op("Reshape")
def reshape(x: Value, shape: Ints, *, allowzero: Flag = 0) -> Value:
    if min(shape, default=0) < -1 or (not allowzero and 0 in shape[x.ndim :]):
        raise ValueError(f"cannot reshape {x.shape} to {shape}")
    return x.reshape(tuple(n if n or allowzero else x.shape[at] for at, n in enumerate(shape)))


@op("Flatten")
def flatten(x: Value, *, axis: int) -> Value:
    if abs(axis) > x.ndim:
        raise ValueError(f"axis {axis} is out of range for shape {x.shape}")
    return x.reshape((prod(x.shape[:axis]), prod(x.shape[axis:])))


@op("Squeeze")
def squeeze(x: Value, axes: Ints | None = None) -> Value:
    return x.squeeze(axes or None)


@op("Unsqueeze")
def unsqueeze(x: Value, axes: Ints) -> Value:
    sizes = list(x.shape)
    for axis in sorted({as_axis(axis, x.ndim + len(axes)) for axis in axes}):
        sizes.insert(axis, 1)
    if len(sizes) != x.ndim + len(axes):
        raise ValueError(f"axes {axes} name one axis twice")
    return x.reshape(tuple(sizes))


@op("Transpose")
def transpose(x: Value, *, perm: Ints | None = None) -> Value:
    return x.transpose(perm or tuple(reversed(range(x.ndim))))


@op("Expand")
def expand(x: Tensor, shape: Ints) -> Tensor:
    return gl.broadcast_to(x, gl.broadcast_shapes(x.shape, shape))


@op("Tile")
def tile(x: Tensor, repeats: Ints) -> Tensor:
    if len(repeats) != x.ndim:
        raise ValueError(f"repeats {repeats} needs a number for each axis of {x.shape}")
    return gl.tile(x, repeats)


@op("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    return gl.concat(parts, axis=axis)


@op("Split")
def split(
    x: Value, split: Ints | None = None, *, axis: int, num_outputs: int | None = None, outputs: int
) -> list[Value]:
    axis = as_axis(axis, x.ndim)
    total, count = x.shape[axis], num_outputs or outputs
    if not split:
        each = -(-total // count)
        split = (*[each] * (count - 1), total - each * (count - 1))
    if sum(split) != total or min(split) < 0 or len(split) < outputs:
        raise ValueError(f"cannot split an axis of {total} into {outputs} parts of sizes {split}")
    ends = accumulate(split)
    return [index_axis(x, axis, slice(end - n, end)) for n, end in zip(split, ends, strict=True)]


@op("Slice")
def slice_of(
    x: Value, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Value:
    axes, steps = axes or tuple(range(len(starts))), steps or (1,) * len(starts)
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        axis = as_axis(axis, x.ndim)
        length = max(x.shape[axis], 1)
        # Unlike in Python, a start before the first element is the first one, at any step.
        x = index_axis(x, axis, slice(max(start, -length), end, max(-length, min(step, length))))
    return x


@op("Pad")
def pad_by_attributes(x: Tensor, *, pads: Ints, value: float, mode: PadMode) -> Tensor:
    return pad(x, pads, np.array(value, x.dtype), mode=mode)


@op("Pad", since=11)
def pad(
    x: Tensor, pads: Ints, value: Value | None = None, axes: Ints | None = None, *, mode: PadMode
) -> Tensor:
    """Pad each axis, or crop it where a width is negative."""
    axes = tuple(range(x.ndim)) if axes is None else tuple(as_axis(a, x.ndim) for a in axes)
    if len(pads) != 2 * len(axes):
        raise ValueError(f"pads {pads} needs two numbers for each of {len(axes)} axes")
    margins = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    widths = [width for axis in reversed(range(x.ndim)) for width in margins.get(axis, (0, 0))]
    if not any(widths):
        return x
    if mode == "constant":
        if min(widths) < 0 < max(widths):  # the crop may reach into the other end's margin
            x = pad(x, tuple(max(n, 0) for n in pads), value, axes, mode=mode)
            widths = [min(n, 0) for n in widths]
        if not isinstance(value, Tensor):
            return gl.nn.pad(
                x, widths, value=value.item() if value is not None and value.size else 0
            )
        is_inside = gl.nn.pad(gl.ones(x.shape, dtype=gl.bool), widths, value=False)
        return gl.where(is_inside, gl.nn.pad(x, widths), gl.reshape(value, ()))
    if min(widths) < 0:
        x, widths = gl.nn.pad(x, [min(n, 0) for n in widths]), [max(n, 0) for n in widths]
    if mode == "edge":
        return gl.nn.pad(x, widths, "replicate")
    if all(max(margins[axis]) < x.shape[axis] for axis in axes):
        return gl.nn.pad(x, widths, "circular" if mode == "wrap" else "reflect")
    for axis in axes:  # the margin goes round the axis more than once
        sources = np.pad(np.arange(x.shape[axis]), np.maximum(margins[axis], 0), mode)
        x = gl.take(x, as_tensor(sources.astype(np.int32)), axis=axis)
    return x


@op("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    batch, depth, height, width = x.shape
    channels, block = depth // blocksize**2, (blocksize, blocksize)
    if mode == "DCR":
        x = x.reshape(batch, *block, channels, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(batch, channels, *block, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, channels, height * blocksize, width * blocksize)


@op("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    x = x.reshape(batch, channels, rows, blocksize, columns, blocksize)
    x = x.transpose((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return x.reshape(batch, channels * blocksize**2, rows, columns)


@op("Trilu")
def trilu(x: Tensor, k: int | None = None, *, upper: Flag) -> Tensor:
    reach = max(x.shape, default=0)
    return (gl.triu if upper else gl.tril)(x, k=max(-reach, min(k or 0, reach)))
