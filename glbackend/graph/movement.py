"""Makes the nodes that join, index and assign. Their arguments have been checked."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from glbackend.core.dtypes import FLOAT16, FLOAT32, Array
from glbackend.core.layout import Layout, Shape, as_shape, contiguous, merged
from glbackend.graph import build
from glbackend.graph.inlining import copied_slice
from glbackend.graph.nodes import Buffer, Call, Constant, Data, Node
from glbackend.graph.ordering import bin_count, index_dtype
from glbackend.kernels.movement import Assign, Concat, Scatter, Take, TakeAlong
from glbackend.ops.arithmetic import ADD, MULTIPLY, WHERE
from glbackend.ops.record import Op

# With more bins than this for each position, counting into all of them costs more than a scatter.
_FEW_BINS = 16


def with_axis(shape: Shape, axis: int, *sizes: int) -> Shape:
    """Replace one axis of `shape` with `sizes`."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def concat(parts: Sequence[Node], axis: int) -> Node:
    """Join `parts`, which have one dtype, along `axis`."""
    shape = as_shape(with_axis(parts[0].shape, axis, sum(part.shape[axis] for part in parts)))
    filled = tuple(part for part in parts if part.size)
    return filled[0] if len(filled) == 1 else build.picked(Concat(axis), shape, filled or parts)


def take(source: Node, index: Node, axis: int) -> Node:
    """Take `source`'s slices at `index` along `axis`. The index's axes replace that one."""
    shape = as_shape(with_axis(source.shape, axis, *index.shape))
    return build.picked(Take(axis), shape, [source], index)


def take_along(source: Node, index: Node, axis: int) -> Node:
    """Take `source`'s elements at `index` along `axis`. The two agree in their other axes."""
    return build.picked(TakeAlong(axis), index.shape, [source], index)


def assign(base: Node, layout: Layout, value: Node) -> Node:
    """Make a copy of `base` with `value` written to its view `layout`, which repeats no element."""
    if not value.size:
        return base
    destination, order = _ascending(layout)
    value = build.view(value, order)
    if value.size == base.size:
        return build.reshape(value, base.shape)
    dtype, (base, value) = base.dtype, build.stored_forms([base, value])
    if copied := copied_slice(base, destination, value):
        # Read it from `base`. A reader of an earlier state would keep NumPy from writing in place.
        value = build.reshape(build.view(base, copied), value.shape)
    return build.widened(build.picked(Assign(destination), base.shape, [base, value]), dtype)


def scatter(base: Node, positions: Node, values: Node, axis: int, op: Op | None = None) -> Node:
    """Copy `base`, with `values` written or combined by `op` at `positions` on `axis`."""
    if not values.size:
        return base
    if op is not None and base.dtype == FLOAT16:  # rounded once, as a sum is
        wide = scatter(build.cast(base, FLOAT32), positions, build.cast(values, FLOAT32), axis, op)
        return build.cast(wide, FLOAT16)
    is_vector = base.size == base.shape[axis] and base.size <= _FEW_BINS * positions.size
    if op is ADD and type(values) is Constant and is_vector:  # counting is far cheaper
        counts = build.reshape(bin_count(positions, base.size), base.shape)
        added = build.elementwise(
            MULTIPLY, [build.cast(counts, base.dtype), Constant(values.value)]
        )
        return build.elementwise(WHERE, [counts, build.elementwise(ADD, [base, added]), base])
    if op is None:
        return build.picked(Scatter(axis, op), base.shape, [base, values], positions)
    return Call(Scatter(axis, op), base.shape, base.dtype, (base, values, positions))


def scatter_known(base: Node, positions: Array, values: Node, axis: int) -> Node:
    """Scatter to positions that are known on the host. The last write to a position wins."""
    stored = positions.astype(index_dtype(base.shape[axis]))
    operation = Scatter(axis, ascending=bool(np.all(stored[:-1] <= stored[1:])))
    index = Data(stored.shape, stored.dtype, Buffer(host=stored))
    return build.picked(operation, base.shape, [base, values], index)


def _ascending(layout: Layout) -> tuple[Layout, Layout]:
    """Sort `layout`'s axes by address, and find the view that reorders a written value to match."""
    backwards, order, reordered = _reordering(layout.shape, layout.strides)
    return merged(layout.flipped(backwards).permuted(order)), reordered


@lru_cache(maxsize=256)
def _reordering(shape: Shape, strides: tuple[int, ...]) -> tuple[list[int], list[int], Layout]:
    backwards = [axis for axis, stride in enumerate(strides) if stride < 0]
    order = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))
    return backwards, order, contiguous(shape).flipped(backwards).permuted(order)
