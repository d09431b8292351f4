"""Scales large matrices by powers of two, which rounds nothing. Exponents are int32 blocks."""

import numpy as np

from glbackend.core.dtypes import INT32, DType
from glbackend.linalg.workspace import Block, apply_op, materialize
from glbackend.ops.internal import FROM_BITS, TO_BITS

_NO_EXPONENT = -8192  # that of zero, which stays the least after any shift
_WORTH_CHANGING = 4  # bits of the determinant, for which a later scaling is taken


def exponents(x: Block) -> Block:
    """Take the binary exponent of each element."""
    info = np.finfo(x.dtype)
    field = apply_op("bitwise_right_shift", apply_op(TO_BITS, abs(x)), info.nmant).astype(INT32)
    return field.equals(0).where(_NO_EXPONENT, field - (info.maxexp - 1))


def powers_of_two(shift: Block, dtype: DType) -> list[Block]:
    """Make two factors whose product is 2 to the power `shift`, which may be out of range."""
    info, bits = np.finfo(dtype), np.dtype(f"u{dtype.itemsize}")
    shift = apply_op("clip", shift, 2 * info.minexp, 2 * (info.maxexp - 1))
    half = apply_op("bitwise_right_shift", shift, 1)
    fields = [(x + (info.maxexp - 1)).astype(bits) for x in (half, shift - half)]
    return [apply_op(FROM_BITS, apply_op("bitwise_left_shift", x, info.nmant)) for x in fields]


def times_power_of_two(x: Block, shift: Block) -> Block:
    """Multiply `x` by 2 to the power `shift`."""
    first, second = powers_of_two(shift, x.dtype)
    return x * first * second


def equilibrating_shifts(a: Block, tops: Block) -> tuple[Block, Block]:
    """Find exponents to take from the rows and from the columns, so that each peaks at about 1.

    `tops` has each column's greatest exponent. Scaling the rows first spoils a sparse matrix whose
    columns have different units, and the reverse. So the columns are first scaled in the four ways
    of `matrix_solve.glsl`, and the outcome that leaves the largest determinant is kept.
    """
    diagonal = exponents(a.diagonal()[:, None])
    own = materialize(diagonal.equals(_NO_EXPONENT).where(tops, diagonal))
    starts = [0, tops, apply_op("bitwise_right_shift", own, 1), own]
    rows = [(exponents(a) - start).reduce("maximum", 2) for start in starts]
    columns = [(exponents(a) - x).reduce("maximum", 1) for x in rows]
    totals = [(x.mT + y).reduce("add", 2) for x, y in zip(rows, columns, strict=True)]
    best, *others = zip(totals, rows, columns, strict=True)
    for other in others:
        is_better = other[0] < best[0] - _WORTH_CHANGING
        best = tuple(map(is_better.where, other, best))
    return best[1], best[2]
