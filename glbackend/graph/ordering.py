"""Makes the nodes that sort and count. Their arguments have been checked."""

from glbackend.core.dtypes import INT32, INT64, DType
from glbackend.core.layout import Shape
from glbackend.graph import build
from glbackend.graph.nodes import Call, Node, Output, owner, stored_form
from glbackend.kernels.ordering import BinCount, Compact, OrderStatistics, Sort


def index_dtype(size: int) -> DType:
    return INT32 if size < 2**31 else INT64


def check_int32_indices(length: int) -> None:
    if length > 2**31:
        raise OverflowError(f"indices are computed in int32, which cannot hold {length - 1:,}")


def sort(node: Node, operation: Sort) -> list[Node]:
    """Make a node for each of a sort's results. Indices are int64, stored as int32."""
    shown = [node.dtype] * operation.values + [INT64] * operation.indices
    node = stored_form(node)
    axis, length = operation.axis, node.shape[operation.axis]
    shape: Shape = (*node.shape[:axis], operation.count, *node.shape[axis + 1 :])
    dtypes = [node.dtype] * operation.values + [INT32] * operation.indices
    if operation.indices:
        check_int32_indices(length)
    if 0 in shape:
        return [build.constant(0, dtype, shape) for dtype in shown]
    if len(dtypes) == 1:
        results: list[Node] = [Call(operation, shape, dtypes[0], (node,))]
    else:
        call = Call(operation, (), node.dtype, (node,))
        results = [Output(call, at, shape, dtype) for at, dtype in enumerate(dtypes)]
    if operation.values:
        results[0].bounds = owner(node).bounds
    if operation.indices:
        results[-1].bounds = (0, length - 1)
    return list(map(build.widened, results, shown))


def order_statistics(node: Node, operation: OrderStatistics) -> Node:
    """Select the elements that a sort would put at the operation's places."""
    stored, axis = stored_form(node), operation.axis
    shape = (*node.shape[:axis], len(operation.places), *node.shape[axis + 1 :])
    if 0 in shape:
        return build.constant(0, node.dtype, shape)
    found = Call(operation, shape, stored.dtype, (stored,))
    found.bounds = owner(stored).bounds
    return build.widened(found, node.dtype)


def bin_count(index: Node, bins: int) -> Node:
    """Count how often each of the `bins` occurs in `index`, which is all in range."""
    dtype = index_dtype(index.size)
    if not index.size:
        return build.constant(0, dtype, (bins,))
    counts = Call(BinCount(), (bins,), dtype, (build.reshape(index, (index.size,)),))
    counts.bounds = (0, index.size)
    return counts


def compact(counts: Node, total: int) -> Node:
    """List the flat indices where a mask holds, or repeat each index as often as `counts` says.

    `total` is the length of the result, which the caller has found.
    """
    dtype = index_dtype(counts.size)
    if not total:
        return build.constant(0, dtype, (0,))
    indices = Call(Compact(), (total,), dtype, (build.reshape(counts, (counts.size,)),))
    indices.bounds = (0, counts.size - 1)
    return indices
