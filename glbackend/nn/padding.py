"""Padding, with PyTorch's arguments."""

from collections.abc import Sequence
from typing import Literal

from glbackend.api.creation import asarray, full
from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Scalar
from glbackend.core.layout import Layout, as_ints, contiguous
from glbackend.graph import build, movement
from glbackend.graph.movement import with_axis
from glbackend.graph.nodes import Node

_MODES = ("constant", "reflect", "replicate", "circular")


def pad(
    input: Tensor,
    pad: Sequence[int],
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    value: Scalar | None = None,
) -> Tensor:
    """Add margins to the last axes of a tensor, as PyTorch's `pad` does.

    Args:
        pad: the widths before and after the last axis, then those of the axis before it, and so
            on. That is the reverse of NumPy's order. A negative width crops.
        mode: what the margins hold. "constant" is `value`, "reflect" the mirror image without the
            edge, "replicate" the edge, and "circular" the opposite end.
        value: by default 0. Only "constant" takes another.

    Raises:
        ValueError: `pad` is not pairs that fit the axes, `mode` is unknown or takes no `value`, or
            an axis is too short to reflect, wrap or crop that much.
    """
    x, widths = as_tensor(input), as_ints(pad)
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {_MODES}, not {mode!r}")
    if len(widths) % 2 or len(widths) > 2 * x.ndim:
        raise ValueError(f"pad {widths} must be pairs, at most one for each axis of {x.shape}")
    if value and mode != "constant":
        raise ValueError(f'only mode="constant" takes a value, not mode={mode!r}')
    pairs = list(zip(widths[::2], widths[1::2], strict=True))
    margins = [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1]
    if mode == "constant":
        return _with_constant(_cropped(x, margins), margins, 0 if value is None else value)
    # As in PyTorch, "circular" crops before it pads, and the other modes crop afterwards.
    if mode == "circular":
        x = _cropped(x, margins)
    for axis, (before, after) in enumerate(margins):
        if before > 0 or after > 0:
            x = _extended(x, axis, max(before, 0), max(after, 0), mode)
    return asarray(x if mode == "circular" else _cropped(x, margins), copy=True)


def _cropped(x: Tensor, margins: list[tuple[int, int]]) -> Tensor:
    kept = []
    for size, (before, after) in zip(x.shape, margins, strict=True):
        start, stop = max(-before, 0), size + min(after, 0)
        if stop < start:
            raise ValueError(f"pad {(before, after)} crops more than an axis of size {size} has")
        kept.append(slice(start, stop))
    return x[tuple(kept)]


def _with_constant(x: Tensor, margins: list[tuple[int, int]], value: Scalar) -> Tensor:
    shape, inside = [], []
    for size, (before, after) in zip(x.shape, margins, strict=True):
        start = max(before, 0)
        inside.append(slice(start, start + size))
        shape.append(start + size + max(after, 0))
    result = full(shape, value, dtype=x.dtype, device=x.device)
    result[tuple(inside)] = x
    return result._as(Tensor, x._weak)


def _extended(x: Tensor, axis: int, before: int, after: int, mode: str) -> Tensor:
    size, widest = x.shape[axis], max(before, after)
    if not size or widest > {"reflect": size - 1, "circular": size}.get(mode, widest):
        raise ValueError(f"an axis of size {size} is too short for a {mode} margin of {widest}")

    # Each part is a view of one node, which lets the planner read the concat as one index map.
    node, whole = x._node, contiguous(x.shape)

    def part(first: int, length: int, step: int) -> Node:
        stride = whole.strides[axis]
        strides = with_axis(whole.strides, axis, step * stride)
        return build.view(node, Layout(with_axis(x.shape, axis, length), strides, first * stride))

    if mode == "reflect":
        head, tail = part(before, before, -1), part(size - 2, after, -1)
    elif mode == "circular":
        head, tail = part(size - before, before, 1), part(0, after, 1)
    else:
        head, tail = part(0, before, 0), part(size - 1, after, 0)
    return x._new(movement.concat([head, node, tail], axis))
