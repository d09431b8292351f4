"""The gradient and vmap rules of the operations that join, gather, scatter and assign."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from math import prod

from glbackend.api.elementwise import isnan
from glbackend.api.manipulation import moveaxis
from glbackend.api.searching import where
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, FLOAT32
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, Shape, along
from glbackend.graph import build, checks, movement, ordering
from glbackend.graph.movement import with_axis
from glbackend.graph.nodes import Iota
from glbackend.kernels.movement import Assign, Concat, Scatter, Take, TakeAlong
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.record import Op
from glbackend.transforms.cotangents import moved
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    Harmless,
    Masks,
    RecordedCall,
    batched,
    constant_like,
    pullback,
    reach,
)

# Up to this many pairs, each place is compared with each index: one launch, to a scatter's several.
_MAX_COMPARISONS = 1 << 20
_FEW_INDICES = 4  # are compared whatever the number of places


@dataclass(frozen=True)
class FlatTake(Take):
    """The operation of a `Gather` node, which takes from its source's flat elements."""


def iota_along(like: Tensor, axis: int, shape: Shape | None = None) -> Tensor:
    """Number the places along an axis of `like`, or of `shape`, in a tensor that broadcasts."""
    shape = like.shape if shape is None else shape
    return record(like.device, Iota((shape[axis], *(1,) * (len(shape) - axis - 1))))


def take_slices(x: Tensor, index: Tensor, axis: int) -> Tensor:
    """Take slices at indices that are known to be in range."""
    return record(x.device, movement.take(x._node, index._node, axis))


def take_elements(x: Tensor, index: Tensor, axis: int) -> Tensor:
    """Take elements at indices that are known to be in range."""
    return record(x.device, movement.take_along(x._node, index._node, axis))


def scattered(base: Tensor, index: Tensor, values: Tensor, axis: int, op: Op | None) -> Tensor:
    return record(base.device, movement.scatter(base._node, index._node, values._node, axis, op))


def add_slices(shape: Shape, index: Tensor, g: Tensor, axis: int) -> Tensor:
    """Add the slices of `g` to zeros of `shape`, at the places `index` along `axis`."""
    index, g = index.reshape(-1), g.reshape(with_axis(shape, axis, index.size))
    if _compares(shape, index.size):
        return _by_comparing(shape, index.reshape(-1, *(1,) * (len(shape) - axis - 1)), g, axis)
    return scattered(record(g.device, build.constant(0, g.dtype, shape)), index, g, axis, ADD)


def add_elements(shape: Shape, index: Tensor, g: Tensor, axis: int, op: Op | None = ADD) -> Tensor:
    """Add each element of `g` to zeros of `shape`, at its own index along `axis`.

    With no `op` the elements are assigned, so no index may occur twice in a line.
    """
    if _compares(shape, index.shape[axis]):
        return _by_comparing(shape, index, g, axis)
    outer, length, inner = prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])
    dtype, index = ordering.index_dtype(prod(shape)), index.reshape(outer, -1, inner)
    rows = iota_along(index, 0).astype(dtype) * length + index
    flat = (rows * inner + iota_along(index, 2)).astype(dtype).reshape(-1)
    zeros = record(g.device, build.constant(0, g.dtype, (prod(shape),)))
    return scattered(zeros, flat, g.reshape(-1), 0, op).reshape(shape)


def _compares(shape: Shape, indices: int) -> bool:
    return indices <= _FEW_INDICES or prod(shape) * indices <= _MAX_COMPARISONS


def _by_comparing(shape: Shape, index: Tensor, g: Tensor, axis: int) -> Tensor:
    """Scatter and add in one reduction, by comparing each place with each index."""
    after = (slice(None),) * (len(shape) - axis - 1)
    spread = (..., None, *after)
    return where(index[spread] == iota_along(g, axis, shape), g[spread], 0).sum(axis)


@reach.register
def _move_reach(operation: Assign | Concat | Take, step: RecordedCall, live: Tensor) -> Masks:
    return list(map(Harmless, moved(partial(pullback, operation, step), live)))


@pullback.register
def _concat_pullback(operation: Concat, step: RecordedCall, g: Tensor) -> Cotangents:
    ends = list(accumulate([x.shape[operation.axis] for x in step.operands], initial=0))
    return [g[along(operation.axis, slice(*pair))] for pair in pairwise(ends)]


@pullback.register
def _assign_pullback(operation: Assign, step: RecordedCall, g: Tensor) -> Cotangents:
    layout, node, backend = operation.layout, g._node, step.backend
    rest = movement.assign(node, layout, build.constant(0, g.dtype, layout.shape))
    written = build.reshape(build.view(node, layout), step.operands[1].shape)
    return [record(backend, rest), record(backend, written)]


@pullback.register
def _take_pullback(operation: Take, step: RecordedCall, g: Tensor) -> Cotangents:
    x, index = step.operands
    if type(operation) is FlatTake:
        return [add_slices((x.size,), index, g, 0).reshape(x.shape), None]
    add = add_elements if type(operation) is TakeAlong else add_slices
    return [add(x.shape, index, g, operation.axis), None]


@reach.register
def _scatter_reach(operation: Scatter, step: RecordedCall, live: Tensor) -> Masks:
    linear = operation if operation.op is None else replace(operation, op=ADD)
    return list(map(Harmless, moved(partial(pullback, linear, step), live)))


@pullback.register
def _scatter_pullback(operation: Scatter, step: RecordedCall, g: Tensor) -> Cotangents:
    (base, values, index), (y,) = step.operands, step.results
    axis, op = operation.axis, operation.op
    count, is_mask = values.shape[axis], index.dtype == BOOL
    if is_mask:
        index = record(step.backend, ordering.compact(index._node, count))
    if op is ADD:
        return [g, take_slices(g, index, axis), None]
    if op is None:
        zeros = record(step.backend, build.constant(0, g.dtype, values.shape))
        rest = scattered(g, step.operands[2], zeros, axis, None)
        if is_mask or not step.wanted[1]:
            return [rest, take_slices(g, index, axis), None]
        writers = iota_along(index, 0)
        last = scattered(iota_along(g, axis).reshape(-1), index, writers, 0, None)
        wins = (take_slices(last, index, 0) == writers).reshape(-1, *(1,) * (g.ndim - axis - 1))
        return [rest, where(wins, take_slices(g, index, axis), 0), None]
    if op is MULTIPLY:
        counts = add_slices(
            g.shape, index, constant_like(values, step.backend, 1).astype(FLOAT32), axis
        )
        rule = checks.Requirement("multiply.at has no gradient where a product is 0")
        vanishes, is_written = (counts > 0) & (y == 0), counts > 0
        scaled = record(step.backend, checks.checked((g * y)._node, rule, vanishes._node))
        return [
            where(is_written, scaled / base, g),
            take_slices(scaled, index, axis) / values,
            None,
        ]
    # For a maximum or a minimum, the elements that equal the result share its cotangent.
    extremes = take_slices(y, index, axis)
    base_wins, wins = (base == y) | isnan(y), (values == extremes) | isnan(extremes)
    share = g / (base_wins + add_slices(g.shape, index, wins.astype(FLOAT32), axis))
    return [where(base_wins, share, 0), where(wins, take_slices(share, index, axis), 0), None]


@batched.register
def _concat_batched(operation: Concat | TakeAlong, batch: BatchedCall) -> list[Tensor]:
    return batch.call(replace(operation, axis=operation.axis + 1))


@batched.register
def _assign_batched(operation: Assign, batch: BatchedCall) -> list[Tensor]:
    base, (shape, strides, offset) = batch.full(0), operation.layout
    layout = Layout((batch.size, *shape), (base.size // batch.size, *strides), offset)
    value = build.reshape(batch.full(1)._node, layout.shape)
    return [record(batch.backend, movement.assign(base._node, layout, value))]


@batched.register
def _take_batched(operation: Take, batch: BatchedCall) -> list[Tensor]:
    (x, index), axis = batch.operands, operation.axis
    if type(operation) is FlatTake:
        x = x.reshape(batch.size, -1) if batch.mapped[0] else x.reshape(-1)
    if not batch.mapped[1]:
        return [take_slices(x, index, axis + 1)]
    if batch.mapped[0]:
        index, x = into_samples(index, x.shape[axis + 1]), _joined(x, axis)
    return [moveaxis(take_slices(x, index, axis), axis, 0)]


@batched.register
def _scatter_batched(operation: Scatter, batch: BatchedCall) -> list[Tensor]:
    base, values, index, axis = batch.full(0), batch.full(1), batch.operands[2], operation.axis
    if not batch.mapped[2]:
        return batch.call(replace(operation, axis=axis + 1), base, values, index)
    length = base.shape[axis + 1]
    index = index if index.dtype == BOOL else into_samples(index, length)
    base = _joined(base, axis)
    (y,) = batch.call(operation, base, _joined(values, axis), index.reshape(-1), shape=base.shape)
    return [moveaxis(y.reshape(with_axis(y.shape, axis, batch.size, length)), axis, 0)]


def into_samples(index: Tensor, length: int) -> Tensor:
    """Offset each sample's indices, for an axis that joins all the samples' axes of `length`."""
    if length * len(index) > 2**31:
        raise UnsupportedError(f"vmap indexes in int32, which cannot hold {length * len(index):,}")
    return iota_along(index, 0) * length + index


def _joined(x: Tensor, axis: int) -> Tensor:
    """Join the samples of a batch along their `axis`."""
    sample = x.shape[1:]
    return moveaxis(x, 0, axis).reshape(with_axis(sample, axis, len(x) * sample[axis]))
