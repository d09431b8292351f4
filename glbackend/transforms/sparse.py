"""The rules of the sparse product."""

from glbackend.api.manipulation import concat, moveaxis
from glbackend.api.searching import where
from glbackend.array.tensor import Tensor
from glbackend.kernels.sparse import SparseProduct
from glbackend.transforms.movement import add_slices, into_samples, take_slices
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    pullback,
    reach,
)


@pullback.register
def _sparse_pullback(operation: SparseProduct, step: RecordedCall, g: Tensor) -> Cotangents:
    (values, rows, columns, _, x), (live,) = step.operands, step.live

    def terms(factor: Tensor) -> Tensor:
        products = take_slices(g, rows, 0) * factor
        return products if live is None else where(take_slices(live, rows, 0), products, 0)

    of_values = terms(take_slices(x, columns, 0)).sum(1) if step.wanted[0] else None
    of_x = add_slices(x.shape, columns, terms(values[:, None]), 0) if step.wanted[4] else None
    return [of_values, None, None, None, of_x]


@reach.register
def _sparse_reach(operation: SparseProduct, step: RecordedCall, live: Tensor) -> Cotangents:
    _, rows, columns, _, x = step.operands
    terms = take_slices(live, rows, 0)
    return [terms.any(1), None, None, None, add_slices(x.shape, columns, terms.astype("f4"), 0) > 0]


@batched.register
def _sparse_batched(operation: SparseProduct, batch: BatchedCall) -> list[Tensor]:
    size, height, width = batch.shape
    if not any(batch.mapped[:4]):  # the samples are more columns for one matrix
        x = moveaxis(batch.operands[4], 0, 1).reshape(-1, size * width)
        (y,) = batch.call(operation, *batch.operands[:4], x, shape=(height, size * width))
        return [moveaxis(y.reshape(height, size, width), 1, 0)]
    # Otherwise the matrices are the blocks on the diagonal of one.
    values, rows, columns, starts, x = map(batch.full, range(5))
    starts = into_samples(starts, values.shape[1])
    (y,) = batch.call(
        operation,
        values.reshape(-1),
        into_samples(rows, height).reshape(-1),
        (into_samples(columns, x.shape[1]) if batch.mapped[4] else columns).reshape(-1),
        concat([starts[:, :-1].reshape(-1), starts[-1, -1:]]),
        batch.operands[4].reshape(-1, width),
        shape=(size * height, width),
    )
    return [y.reshape(batch.shape)]
