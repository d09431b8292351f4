"""The gradient and vmap rules of the matrix product."""

from glbackend.api.manipulation import broadcast_to, moveaxis
from glbackend.array.products import wide_matmul
from glbackend.array.tensor import Tensor
from glbackend.graph.nodes import View
from glbackend.graph.reductions import kept_shape
from glbackend.kernels.products import Matmul
from glbackend.transforms.masks import any_along, unbroadcast
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    Harmless,
    Masks,
    RecordedCall,
    batched,
    pullback,
    reach,
)


@pullback.register
def _matmul_pullback(operation: Matmul, step: RecordedCall, g: Tensor) -> Cotangents:
    left, right = step.operands
    return [
        _summed_product(g, right.mT, left) if step.wanted[0] else None,
        _summed_product(left.mT, g, right) if step.wanted[1] else None,
    ]


def _summed_product(first: Tensor, second: Tensor, like: Tensor) -> Tensor:
    """Multiply, and add up the matrices of each axis along which `like` was broadcast.

    Those axes join the product's own sum, so that no gradient is stored for each matrix.
    """
    rank = max(first.ndim, second.ndim)
    first, second = (x.reshape((1,) * (rank - x.ndim) + x.shape) for x in (first, second))
    sizes = (1,) * (rank - like.ndim) + like.shape
    axes = [at for at in range(rank - 2) if sizes[at] == 1 != first.shape[at] == second.shape[at]]
    if axes:
        first, second = _axes_in_columns(first, axes), _axes_in_columns(second.mT, axes).mT
    node = like._node
    if type(node) is View and node.layout.strides[-2] == 1 != node.layout.strides[-1]:
        return (second.mT @ first.mT).mT  # in the order of the stored matrix, as for x @ w.T
    return first @ second


def _axes_in_columns(x: Tensor, axes: list[int]) -> Tensor:
    """Merge `axes` of a stack of matrices into their columns, and leave them with length 1."""
    stack = kept_shape(x.shape[:-2], tuple(axes))
    return moveaxis(x, axes, range(-len(axes) - 1, -1)).reshape(*stack, x.shape[-2], -1)


@reach.register
def _matmul_reach(operation: Matmul, step: RecordedCall, live: Tensor) -> Masks:
    masks = []
    for x, summed in zip(step.operands, (-1, -2), strict=True):
        sizes = (1,) * (live.ndim - x.ndim) + x.shape[:-2]
        axes = (*[at for at, size in enumerate(sizes) if size == 1], summed)
        lines = any_along(live, axes)
        masks.append(broadcast_to(lines.reshape(lines.shape[-x.ndim :]), x.shape))
    # If whole rows are left out, masking the left factor does all the work. So too for columns.
    *_, rows, columns = unbroadcast(live).shape
    left, right = step.operands
    if columns == 1 and left.shape[:-2] == live.shape[:-2]:
        return [masks[0], Harmless(masks[1])]
    if rows == 1 and right.shape[:-2] == live.shape[:-2]:
        return [Harmless(masks[0]), masks[1]]
    return masks


@batched.register
def _matmul_batched(operation: Matmul, batch: BatchedCall) -> list[Tensor]:
    (left, right), rank = batch.operands, len(batch.shape)
    # Beside one matrix, the samples are the rows of another, which is one large product.
    if not batch.mapped[1] and right.ndim == 2:
        return [wide_matmul(left.reshape(-1, left.shape[-1]), right).reshape(batch.shape)]
    if not batch.mapped[0] and left.ndim == 2 and right.shape[-1] == 1:
        return [wide_matmul(right.reshape(-1, left.shape[-1]), left.mT).reshape(batch.shape)]
    left, right = (
        x.reshape(batch.size, *(1,) * (rank - x.ndim), *x.shape[1:]) if is_mapped else x
        for x, is_mapped in zip(batch.operands, batch.mapped, strict=True)
    )
    return batch.call(operation, left, right)
