"""The gradient and vmap rules of sorts, searches and counts. Only sorted values have gradients."""

from dataclasses import replace

from glbackend.api.elementwise import isnan, minimum
from glbackend.api.manipulation import concat
from glbackend.api.searching import where
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import INT32
from glbackend.core.layout import along
from glbackend.graph import build, ordering
from glbackend.graph.nodes import stored_form
from glbackend.kernels.ordering import BinCount, Compact, OrderStatistics, Sort
from glbackend.kernels.search import IsIn, SearchSorted
from glbackend.transforms.cotangents import along_lines
from glbackend.transforms.movement import add_elements, into_samples, iota_along, take_elements
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    pullback,
    reach,
)


@pullback.register
def _sort_pullback(operation: Sort, step: RecordedCall, g: Tensor, *unused: None) -> Cotangents:
    (x,), (y, *given), axis = step.operands, step.results, operation.axis

    def order_of(values: Tensor) -> Tensor:
        in_full = replace(operation, values=False, indices=True, places=())
        return record(step.backend, stored_form(ordering.sort(values._node, in_full)[0]))

    if operation.places:  # a partition's order is its own, so its elements are matched by rank
        g = take_elements(g, order_of(y), axis)
    return [add_elements(x.shape, given[0] if given else order_of(x), g, axis, op=None)]


@pullback.register
def _statistics_pullback(operation: OrderStatistics, step: RecordedCall, g: Tensor) -> Cotangents:
    (x,), axis = step.operands, operation.axis
    in_full = Sort(axis, x.shape[axis], descending=False, values=False, indices=True)
    order = record(step.backend, stored_form(ordering.sort(x._node, in_full)[0]))
    chosen = concat([order[along(axis, slice(at, at + 1))] for at in operation.places], axis=axis)
    return [add_elements(x.shape, chosen, g, axis, op=None)]


@reach.register
def _sort_reach(operation: Sort | OrderStatistics, step: RecordedCall, live: Tensor) -> Cotangents:
    return [along_lines(live, (operation.axis,), step.operands[0])]


@batched.register
def _sort_batched(operation: Sort | OrderStatistics, batch: BatchedCall) -> list[Tensor]:
    return batch.call(replace(operation, axis=operation.axis + 1))


@batched.register
def _count_batched(operation: BinCount, batch: BatchedCall) -> list[Tensor]:
    bins = batch.shape[1]
    index = into_samples(batch.operands[0], bins).reshape(-1)
    return [batch.call(operation, index, shape=(batch.size * bins,))[0].reshape(batch.shape)]


@batched.register
def _compact_batched(operation: Compact, batch: BatchedCall) -> list[Tensor]:
    (counts,), total = batch.operands, batch.shape[1]
    (found,) = batch.call(operation, counts.reshape(-1), shape=(batch.size * total,))
    return [found.reshape(batch.shape) - iota_along(counts, 0) * counts.shape[1]]


@batched.register
def _search_batched(operation: SearchSorted, batch: BatchedCall) -> list[Tensor]:
    if not batch.mapped[0]:
        return batch.call(operation, *batch.operands)
    table, values = batch.operands[0], batch.full(1).reshape(batch.size, -1)
    return [_bisected(table, values, operation.side == "right").reshape(batch.shape)]


@batched.register
def _is_in_batched(operation: IsIn, batch: BatchedCall) -> list[Tensor]:
    if not batch.mapped[0]:
        return batch.call(operation, *batch.operands)
    table, values = (batch.full(at).reshape(batch.size, -1) for at in range(2))
    length = table.shape[1]
    table = record(
        batch.backend, ordering.sort(table._node, Sort(1, length, False, True, False))[0]
    )
    nearest = take_elements(table, minimum(_bisected(table, values, False), length - 1), 1)
    return [(nearest == values).reshape(batch.shape)]


def _bisected(tables: Tensor, values: Tensor, counts_equal: bool) -> Tensor:
    """Count the elements of each sorted row of `tables` that come before that row's values."""
    length = tables.shape[1]
    count = record(values.device, build.constant(0, INT32, values.shape))
    for bit in reversed(range(length.bit_length())):
        further = count + (1 << bit)
        last = take_elements(tables, minimum(further, length) - 1, 1)
        if counts_equal:
            is_before = (last <= values) | isnan(values)
        else:
            is_before = (last < values) | (isnan(values) & ~isnan(last))
        count = where(is_before & (further <= length), further, count)
    return count
