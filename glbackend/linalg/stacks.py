"""Factorizations of stacks of small matrices: one pass, and for fragments, the unpacking."""

from functools import partial

from glbackend.core.dtypes import BOOL, DType
from glbackend.core.layout import Shape
from glbackend.glsl import matrices
from glbackend.glsl.storage import Target
from glbackend.kernels.factorizations import Factorization
from glbackend.kernels.kernel import ArraySpec
from glbackend.linalg.blocks import Block, joined, launched


def small(target: Target, operation: Factorization, *operands: Block) -> list[Block]:
    """Give the results, and then which matrices failed, if any may."""
    shapes = [x.shape for x in operands]
    outputs = pass_outputs(target, operation, operands[0].dtype, shapes)
    stored = launched(partial(matrices.factorize_small, operation), operands, *outputs)
    return unpacked(target, operation, shapes, stored)


def pass_outputs(
    target: Target, operation: Factorization, dtype: DType, shapes: list[Shape]
) -> list[ArraySpec]:
    """List what the pass stores, for stacks with one leading axis."""
    count = shapes[0][0]
    if target.workgroups:
        faults = [ArraySpec((count,), BOOL)] * operation.may_fail
        return [*operation.results(dtype, *shapes), *faults]
    length = sum(matrices.record_sizes(operation, dtype, *shapes)) + 1
    targets, chunks = matrices.record_layout(target, dtype, length)
    return [ArraySpec((count, chunks, target.lanes), dtype)] * targets


def unpacked(
    target: Target, operation: Factorization, shapes: list[Shape], stored: list[Block]
) -> list[Block]:
    if target.workgroups:
        return stored
    count, whole = shapes[0][0], joined(stored, 2)
    records, first, results = whole.reshape(count, whole.base.size // count), 0, []
    for result in operation.results(whole.dtype, *shapes):
        results.append(records[:, first : first + result.size // count].reshape(*result.shape))
        first += result.size // count
    return [*results, *[records[:, first] > 0] * operation.may_fail]
