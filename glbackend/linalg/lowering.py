"""Chooses the shaders of a factorization, by the size and dtype of its matrices."""

from dataclasses import replace
from math import prod

from glbackend.core.dtypes import BOOL, UINT8
from glbackend.core.layout import Shape
from glbackend.glsl.factorizations import factorize_small
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.factorizations import SMALL, Factorization
from glbackend.kernels.kernel import Kernel
from glbackend.linalg import large, small
from glbackend.linalg.workspace import (
    Block,
    Workspace,
    apply_op,
    concat_blocks,
    identity,
    materialize,
)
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
        outputs = small.pass_outputs(target, operation, kernel.dtype, shapes)
        blocks = [work.block(slot, *x.shape) for slot, x in zip(slots, outputs, strict=True)]
        results = small.unpacked(target, operation, shapes, blocks)
    else:
        results = _real(target, operation, *map(work.read, sources))
    if operation.may_fail:
        faults = results[-1]
        results[-1] = faults.astype(UINT8).reduce("maximum", *range(len(faults.shape)))
    return work.store(results)


def _are_small(*shapes: Shape) -> bool:
    return all(max(shape[1:]) <= SMALL for shape in shapes)


def _real(target: Target, operation: Factorization, a: Block, *sides: Block) -> list[Block]:
    """Choose the method for real matrices. Its results end with the faults, if it may fail."""
    function, (count, rows, _) = operation.function, a.shape
    if _are_small(a.shape, *[x.shape for x in sides]):
        return small.factorize_each(target, operation, a, *sides)
    if sides and _are_small(a.shape):  # an invocation for each column
        columns = sides[0].shape[-1]
        copies = (
            a[:, None].broadcast(count, columns, rows, rows).reshape(count * columns, rows, rows)
        )
        vectors = sides[0].mT.reshape(count * columns, rows, 1)
        x, faults = small.factorize_each(target, operation, copies, vectors)
        return [x.reshape(count, columns, rows).mT, faults]
    if function == "cholesky":
        upper, faults = large.cholesky(target, a.mT if operation.lower else a)
        return [upper.mT if operation.lower else upper, faults]
    if function in ("svd", "svdvals"):
        return _thin_svd(target, operation, a)
    if function == "qr":
        return large.qr(target, a, operation.full)
    if function in ("det", "slogdet"):
        return large.lu_determinant(target, a, logarithm=function == "slogdet")
    if function == "solve_triangular":
        return large.solve_triangular(target, a, sides[0], operation.lower)
    return large.solve(target, a, sides[0] if sides else identity(a.dtype, *a.shape))


def _thin_svd(target: Target, operation: Factorization, a: Block) -> list[Block]:
    """Factorize matrices with one short side, from the small triangle of their QR."""
    _, rows, columns = a.shape
    if rows < columns:
        *results, faults = _thin_svd(target, operation, a.mT)
        return [*[x.mT if len(x.shape) == 3 else x for x in reversed(results)], faults]
    q, r = large.qr(target, a, operation.full)
    results = small.factorize_each(target, operation, r[:, :columns])
    if operation.function == "svd":
        u = q[:, :, :columns] @ results[0]
        results[0] = concat_blocks([u, q[:, :, columns:]], 2) if operation.full else u
    return results


def _complex(target: Target, operation: Factorization, a: Block, *sides: Block) -> list[Block]:
    """Work on the real matrix of twice the size, in which each entry is a 2 x 2 block."""
    function, (count, side, _) = operation.function, a.shape
    if function in ("cholesky", "eigvalsh", "svdvals"):
        x, faults = _real(target, operation, _as_real(a, is_hermitian=function != "svdvals"))
        if function == "cholesky":
            return [apply_op(FROM_PARTS, x[:, ::2, ::2], x[:, 1::2, ::2]), faults]
        return [x[:, ::2], faults]  # each value comes twice
    b = sides[0] if sides else identity(a.dtype, *a.shape)
    if function == "solve_triangular":
        # Rows are turned until their diagonal is real, so that the real system is a triangle too.
        turns = materialize(apply_op("conj", apply_op("sign", a.diagonal())))[:, :, None]
        a, b = materialize(a * turns), materialize(b * turns)
    else:
        operation = replace(operation, function="solve")
    parts = concat_blocks([apply_op(name, b)[:, :, None] for name in ("real", "imag")], 2)
    x, faults = _real(target, operation, _as_real(a), parts.reshape(count, 2 * side, b.shape[-1]))
    return [apply_op(FROM_PARTS, x[:, ::2], x[:, 1::2]), faults]


def _as_real(a: Block, is_hermitian: bool = False) -> Block:
    """Replace each entry x + iy by the block [[x, -y], [y, x]]."""
    (count, rows, columns), imag = a.shape, apply_op("imag", a)
    if is_hermitian:  # as in LAPACK, the imaginary part of its diagonal is ignored
        imag = identity(BOOL, *a.shape).where(0, imag)
    real, imag = (x[:, :, None, :, None] for x in (apply_op("real", a), imag))
    matrix = concat_blocks([concat_blocks([real, -imag], 4), concat_blocks([imag, real], 4)], 2)
    return matrix.reshape(count, 2 * rows, 2 * columns)
