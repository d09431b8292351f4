"""Chooses the shaders of a factorization, by the size and dtype of its matrices."""

from dataclasses import replace
from math import prod

from glbackend.core.dtypes import UINT8
from glbackend.core.layout import Shape
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.matrices import factorize_small
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.factorizations import SMALL, Factorization
from glbackend.kernels.kernel import Kernel
from glbackend.linalg import blocked, stacks
from glbackend.linalg.blocks import Block, Workspace, apply, counting, identity, joined
from glbackend.ops.internal import FROM_PARTS


@lower_operation.register
def _factorization(
    operation: Factorization, kernel: Kernel, schedule: Schedule, *sources: Source
) -> list[Slot]:
    target, work = schedule.target, Workspace(schedule)
    shapes: list[Shape] = [(prod(x.shape[:-2]), *x.shape[-2:]) for x in kernel.operands]
    if kernel.dtype.kind == "c":
        results = _complex(target, operation, *map(work.read, sources))
    elif _are_small(*shapes):  # the operands stay fused
        slots = factorize_small(operation, schedule, *sources)
        outputs = stacks.pass_outputs(target, operation, kernel.dtype, shapes)
        stored = [work.block(slot, *x.shape) for slot, x in zip(slots, outputs, strict=True)]
        results = stacks.unpacked(target, operation, shapes, stored)
    else:
        results = _real(target, operation, *map(work.read, sources))
    if operation.may_fail:
        faults = results[-1]
        results[-1] = faults.astype(UINT8).reduce("maximum", *range(len(faults.shape)))
    return work.store(results)


def _are_small(*shapes: Shape) -> bool:
    return all(max(shape[1:]) <= SMALL for shape in shapes)


def _real(target: Target, operation: Factorization, a: Block, *sides: Block) -> list[Block]:
    function, (count, rows, _) = operation.function, a.shape
    if _are_small(a.shape, *[x.shape for x in sides]):
        return stacks.small(target, operation, a, *sides)
    if sides and _are_small(a.shape):  # an invocation for each column
        columns = sides[0].shape[-1]
        copies = (
            a[:, None].broadcast(count, columns, rows, rows).reshape(count * columns, rows, rows)
        )
        vectors = sides[0].mT.reshape(count * columns, rows, 1)
        x, faults = stacks.small(target, operation, copies, vectors)
        return [x.reshape(count, columns, rows).mT, faults]
    if function == "cholesky":
        upper, faults = blocked.cholesky(target, a.mT if operation.lower else a)
        return [upper.mT if operation.lower else upper, faults]
    if function == "qr":
        return blocked.qr(target, a, operation.full)
    if function in ("det", "slogdet"):
        return blocked.determinant(target, a, logarithm=function == "slogdet")
    if function == "solve_triangular":
        return blocked.solve_triangular(target, a, sides[0], operation.lower)
    return blocked.solve(target, a, sides[0] if sides else identity(a.dtype, *a.shape))


def _complex(target: Target, operation: Factorization, a: Block, *sides: Block) -> list[Block]:
    """Solve the real system of twice the size, in which each entry is a 2 x 2 block."""
    count, side, _ = a.shape
    if operation.function == "solve_triangular":
        is_read = counting(side)[:, None] <= counting(side)
        a = (is_read.mT if operation.lower else is_read).where(a, 0)
    b = sides[0] if sides else identity(a.dtype, *a.shape)
    columns = b.shape[-1]
    real, imag = (apply(name, a)[:, :, None, :, None] for name in ("real", "imag"))
    matrix = joined([joined([real, imag * -1], 4), joined([imag, real], 4)], 2)
    parts = joined([apply(name, b)[:, :, None] for name in ("real", "imag")], 2)
    x, faults = _real(
        target,
        replace(operation, function="solve"),
        matrix.reshape(count, 2 * side, 2 * side),
        parts.reshape(count, 2 * side, columns),
    )
    return [apply(FROM_PARTS, x[:, ::2], x[:, 1::2]), faults]
