"""Makes the nodes that join, index and assign. Their arguments have been checked."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from glbackend.core.dtypes import INT32, INT64, Array
from glbackend.core.layout import Layout, Shape, as_shape, contiguous, merged
from glbackend.graph import build
from glbackend.graph.nodes import Buffer, Call, Data, Node
from glbackend.kernels.movement import Assign, Concat, Scatter, Take, TakeAlong


def with_axis(shape: Shape, axis: int, *sizes: int) -> Shape:
    """`shape` with `sizes` in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def concat(parts: Sequence[Node], axis: int) -> Node:
    """`parts`, of one dtype, joined along `axis`."""
    shape = as_shape(with_axis(parts[0].shape, axis, sum(part.shape[axis] for part in parts)))
    filled = tuple(part for part in parts if part.size)
    return filled[0] if len(filled) == 1 else Call(Concat(axis), shape, parts[0].dtype, filled)


def take(source: Node, index: Node, axis: int) -> Node:
    """`source`'s slices along `axis`, at `index`, whose axes take that one's place."""
    shape = as_shape(with_axis(source.shape, axis, *index.shape))
    return Call(Take(axis), shape, source.dtype, (source, index))


def take_along(source: Node, index: Node, axis: int) -> Node:
    """`source`'s elements at `index` along `axis`. The two agree in their other axes."""
    return Call(TakeAlong(axis), index.shape, source.dtype, (source, index))


def assign(base: Node, layout: Layout, value: Node) -> Node:
    """`base` with `value` in place of its view `layout`, which shows no element twice."""
    if not value.size:
        return base
    destination, order = _ascending(layout)
    value = build.view(value, order)
    if value.size == base.size:
        return build.reshape(value, base.shape)
    return Call(Assign(destination), base.shape, base.dtype, (base, value))


def scatter(base: Node, positions: Array, values: Node, axis: int, for_shaders: bool) -> Node:
    """`base` with `values` in place of its slices at `positions` along `axis`. The last wins."""
    stored = positions.astype(INT32 if base.shape[axis] < 2**31 else INT64)
    inputs = [base, values, Data(stored.shape, stored.dtype, Buffer(host=stored))]
    if for_shaders:
        inverse = inverse_positions(positions, base.shape[axis])
        inputs.append(Data(inverse.shape, INT32, Buffer(host=inverse)))
    return Call(Scatter(axis), base.shape, base.dtype, tuple(inputs))


def inverse_positions(positions: Array, size: int) -> Array:
    """For each place along an axis of `size`, the last of `positions` that names it, or -1."""
    inverse = np.full(size, -1, INT32)
    inverse[positions] = np.arange(positions.size, dtype=INT32)
    return inverse


def _ascending(layout: Layout) -> tuple[Layout, Layout]:
    """`layout` sorted by address, and the view that puts a written value in the same order."""
    backwards, order, reordered = _reordering(layout.shape, layout.strides)
    return merged(layout.flipped(backwards).permuted(order)), reordered


@lru_cache(maxsize=256)
def _reordering(shape: Shape, strides: tuple[int, ...]) -> tuple[list[int], list[int], Layout]:
    backwards = [axis for axis, stride in enumerate(strides) if stride < 0]
    order = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))
    return backwards, order, contiguous(shape).flipped(backwards).permuted(order)
