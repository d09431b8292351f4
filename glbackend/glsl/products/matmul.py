"""Lowers matmul as a contraction."""

from glbackend.core.layout import Layout, Shape, merged
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.products.complex_parts import multiply_by_parts
from glbackend.glsl.products.contraction import contract
from glbackend.glsl.products.factors import Factor, Indexing, joined, unviewed
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.products import Matmul


@lower_operation.register
def _matmul(operation: Matmul, kernel: Kernel, schedule: Schedule, x1: Source, x2: Source) -> Slot:
    if kernel.dtype.kind == "c":
        return multiply_by_parts(schedule, kernel, x1, x2)
    left, right = _factor(x1, kernel.shape[:-2]), _factor(x2, kernel.shape[:-2])
    batch, terms, columns = right.indexing
    if not any(merged(batch).strides):  # one right matrix for all, so the left ones are its rows
        stack, rows, inner = left.indexing
        batch = Layout((), (), batch.offset)
        rows = joined(stack._replace(offset=0), rows)
        left = Factor(left.source, Indexing(Layout((), (), stack.offset), rows, inner))
    right = Factor(right.source, Indexing(batch, columns, terms))
    return contract(schedule, left, right)


def _factor(operand: Source, batch: Shape) -> Factor:
    source, layout = unviewed(operand)
    return Factor(source, Indexing.cut(layout.broadcast_to(batch + layout.shape[-2:])))
