"""The gradient and vmap rules of reductions and running totals."""

from dataclasses import replace
from functools import partial

from glbackend.api.elementwise import isnan
from glbackend.api.manipulation import broadcast_to, concat, flip, moveaxis
from glbackend.api.searching import where
from glbackend.api.statistical import cumulative_prod, cumulative_sum
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import INT32
from glbackend.graph.nodes import Call
from glbackend.kernels.reduce import Locate, Reduce, Scan
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.comparison import MAXIMUM
from glbackend.ops.squares import ADD_SQUARES, SCALINGS
from glbackend.transforms.cotangents import along_lines, moved
from glbackend.transforms.movement import add_elements, iota_along
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    constant_like,
    pullback,
    reach,
)


@pullback.register
def _reduce_pullback(operation: Reduce, step: RecordedCall, g: Tensor) -> Cotangents:
    (x,), (y,), axes = step.operands, step.results, operation.axes
    if operation.op is ADD:
        return [broadcast_to(g, x.shape)]
    if operation.op is ADD_SQUARES:
        scale = SCALINGS[y.dtype].scale
        return [2 * where(y < 0, -g * scale * (x * scale), g * x)]
    if operation.op is MULTIPLY:
        return [g * _product_of_others(x.astype(y.dtype), axes)]
    wins = (x == y) | isnan(x)
    return [where(wins, g / wins.sum(axes, keepdims=True), 0)]


@reach.register
def _reduce_reach(operation: Reduce, step: RecordedCall, live: Tensor) -> Cotangents:
    return [along_lines(live, operation.axes, step.operands[0])]


def _product_of_others(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Multiply what comes before each element by what comes after it, so no zero is divided by."""
    ends = tuple(range(-len(axes), 0))
    turned = moveaxis(x, axes, ends)
    lines = turned.reshape(*turned.shape[: -len(axes)], -1)
    others = _products_before(lines) * flip(_products_before(flip(lines, axis=-1)), axis=-1)
    return moveaxis(others.reshape(turned.shape), ends, axes)


def _products_before(x: Tensor) -> Tensor:
    return cumulative_prod(x[..., :-1], axis=-1, include_initial=True)


@pullback.register
def _scan_pullback(operation: Scan, step: RecordedCall, g: Tensor) -> Cotangents:
    (x,), (y,), axis = step.operands, step.results, operation.axis
    if operation.op is ADD:
        return [flip(cumulative_sum(flip(g, axis=axis), axis=axis), axis=axis)]
    if operation.op is MULTIPLY:
        x, g = (moveaxis(each, axis, -1) for each in (x.astype(y.dtype), g))
        return [moveaxis(_products_before(x) * _discounted_sums(g, x), -1, axis)]
    # The latest of the elements that equal a running extreme gets its cotangent.
    records = where((x == y) | isnan(x), iota_along(x, axis), 0)._node
    latest = Call(Scan(operation.function, MAXIMUM, axis), x.shape, INT32, (records,))
    return [add_elements(x.shape, record(step.backend, latest), g, axis)]


@reach.register
def _scan_reach(operation: Scan, step: RecordedCall, live: Tensor) -> Cotangents:
    return moved(partial(pullback, replace(operation, op=ADD), step), live)


def _discounted_sums(g: Tensor, x: Tensor) -> Tensor:
    """Solve s[i] = g[i] + x[i + 1] · s[i + 1] along the last axis, in doubling strides."""

    def later(values: Tensor, count: int) -> Tensor:
        return concat([values[..., count:], constant_like(values[..., :count], x.device)], axis=-1)

    factors, count = later(x, 1), 1
    while count < x.shape[-1]:
        g, factors = g + factors * later(g, count), factors * later(factors, count)
        count *= 2
    return g


@batched.register
def _reduce_batched(operation: Reduce, batch: BatchedCall) -> list[Tensor]:
    return batch.call(replace(operation, axes=tuple(axis + 1 for axis in operation.axes)))


@batched.register
def _scan_batched(operation: Scan | Locate, batch: BatchedCall) -> list[Tensor]:
    return batch.call(replace(operation, axis=operation.axis + 1))
