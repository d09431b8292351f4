"""Factorizes stacks of small matrices in one pass, and unpacks what fragment shaders store."""

from functools import partial

from glbackend.core.dtypes import BOOL, DType
from glbackend.core.layout import Shape
from glbackend.glsl import factorizations as passes
from glbackend.glsl.storage import Target
from glbackend.kernels.factorizations import Factorization
from glbackend.kernels.kernel import ArraySpec
from glbackend.linalg.workspace import Block, concat_blocks, record_passes


def factorize_each(target: Target, operation: Factorization, *operands: Block) -> list[Block]:
    """Factorize each matrix in one invocation. If that may fail, a last result marks failures."""
    shapes = [x.shape for x in operands]
    outputs = pass_outputs(target, operation, operands[0].dtype, shapes)
    blocks = record_passes(partial(passes.factorize_small, operation), operands, *outputs)
    return unpacked(target, operation, shapes, blocks)


def pass_outputs(
    target: Target, operation: Factorization, dtype: DType, shapes: list[Shape]
) -> list[ArraySpec]:
    """List what the pass stores, for stacks with one leading axis."""
    count = shapes[0][0]
    if target.workgroups:
        faults = [ArraySpec((count,), BOOL)] * operation.may_fail
        return [*operation.results(dtype, *shapes), *faults]
    length = sum(passes.record_sizes(operation, dtype, *shapes)) + 1
    targets, chunks = passes.record_layout(target, dtype, length)
    return [ArraySpec((count, chunks, target.lanes), dtype)] * targets


def unpacked(
    target: Target, operation: Factorization, shapes: list[Shape], blocks: list[Block]
) -> list[Block]:
    """Cut the records that fragments stored into the results. Workgroups store each on its own."""
    if target.workgroups:
        return blocks
    count, whole = shapes[0][0], concat_blocks(blocks, 2)
    records, first, results = whole.reshape(count, whole.base.size // count), 0, []
    for result in operation.results(whole.dtype, *shapes):
        results.append(records[:, first : first + result.size // count].reshape(*result.shape))
        first += result.size // count
    return [*results, *[records[:, first] > 0] * operation.may_fail]
