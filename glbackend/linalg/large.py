"""Factorizations of stacks of large matrices, a panel at a time. Most of the work is in products.

Matrices are padded to whole panels, so that every block starts and ends with a texel.
"""

from functools import partial
from math import log
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import BOOL, INT32
from glbackend.core.layout import ceil_div, round_up
from glbackend.glsl import factorizations as passes
from glbackend.glsl.storage import Target
from glbackend.kernels.factorizations import Factorization
from glbackend.kernels.movement import MAX_PARTS
from glbackend.linalg.scaling import (
    equilibrating_shifts,
    exponents,
    powers_of_two,
    times_power_of_two,
)
from glbackend.linalg.small import factorize_each
from glbackend.linalg.workspace import (
    Block,
    apply_op,
    at_places,
    concat_blocks,
    constant_block,
    count_up,
    identity,
    materialize,
    pad_blocks,
    record_passes,
    take_lines,
)

_TEXEL = 4
_FRAGMENT_PANEL = 8  # each fragment of a heat repeats its whole factorization
# Putting an update off costs launches. It pays where the remainder's panels, times the square of
# those that share the update, exceed this.
_WORTH_WAITING = 176
_PROBES = 8  # random right-hand sides, which show whether a matrix is singular
_MISSED = 0.2  # a residual that leaves no digit of those, whose entries lie between -1 and 1
_TINY = 1 << 14  # epsilons of its column, below which a pivot may be rounding error
_OVERGROWN = 2.0**-9  # too much rounding error for an entry of U, if the matrix's are about 1


def _strip(triangle: Block, sides: Block, lower: bool = True, unit: bool = False) -> Block:
    """Solve a triangular system that is one panel wide. `unit` takes its diagonal for ones."""
    columns = (triangle if lower else triangle[:, ::-1, ::-1]).mT
    add = partial(passes.solve_strip, lower, unit)
    return record_passes(add, [columns, sides], (sides.shape, sides.dtype))[0]


def _substituted(triangle: Block, sides: Block, width: int, lower: bool) -> Block:
    """Solve a triangular system of whole panels, in up to four parts and those recursively."""
    side = triangle.shape[-1]
    if side == width:
        return _strip(triangle, sides, lower)
    step, parts = width, []
    while step * MAX_PARTS < side:
        step *= MAX_PARTS
    while (left := triangle.shape[-1]) > step:
        cut = step if lower else left - step
        own, rest = [slice(cut), slice(cut, None)][:: 1 if lower else -1]
        parts.append(_substituted(triangle[:, own, own], sides[:, own], width, lower))
        sides = sides[:, rest] - triangle[:, rest, own] @ parts[-1]
        triangle = triangle[:, rest, rest]
    parts.append(_substituted(triangle, sides, width, lower))
    return materialize(concat_blocks(parts[:: 1 if lower else -1], 1))


def _enlarged(a: Block, width: int) -> Block:
    """Pad square matrices to whole panels, with ones on the diagonal."""
    count, side, _ = a.shape
    size = round_up(side, width)
    if size == side:
        return a
    return (count_up(size) < side).where(
        pad_blocks(a, size, size), identity(a.dtype, count, size, size)
    )


def _widened(sides: Block, rows: int) -> Block:
    """Pad right-hand sides with zeros, to `rows` rows of whole texels."""
    return pad_blocks(sides, rows, round_up(sides.shape[-1], _TEXEL))


def _probes(like: Block, rows: int, columns: int) -> Block:
    """Make fixed pseudo-random numbers between -1 and 1, for each matrix of `like`."""
    bits = count_up(rows * columns).reshape(rows, columns) * 1103515245 + 12345
    bits = apply_op("bitwise_xor", bits, apply_op("bitwise_right_shift", bits, 15)) * 747796405
    return (bits.astype(like.dtype) * 2.0**-31).broadcast(like.shape[0], rows, columns)


def _epsilon(x: Block) -> float:
    return float(np.finfo(x.dtype).eps)


def _staircase(strips: list[Block]) -> Block:
    """Stack strips that each start one panel further right. What lies to their left is garbage."""
    count, width, columns = strips[0].shape
    flat = concat_blocks([x.reshape(count, width * x.shape[-1]) for x in strips], 1)
    row = count_up(width * len(strips))
    step = apply_op("floor_divide", row, width)
    before = (step * (2 * columns + width) - step * step * width) * (width // 2)
    starts = before + (row - step * width) * (step * -width + columns) - step * width
    places = count_up(count)[:, None, None] * flat.shape[1] + starts[:, None] + count_up(columns)
    return materialize(at_places(flat, places, in_texels=True))


class _Remainder(NamedTuple):
    """The part that is left to factorize: the `rows` of `stale`, minus `left.mT @ right`.

    Each update is a trip through memory, so those of a large remainder are put off and joined.
    """

    stale: Block
    rows: Block | None = None
    left: Block | None = None
    right: Block | None = None

    def part(self, rows: slice, columns: slice) -> Block:
        """Compute one block of it, with the pending updates applied."""
        x = self.stale[:, :, columns]
        x = x[:, rows] if self.rows is None else take_lines(x, self.rows[:, rows], in_texels=True)
        if self.left is None or self.right is None:
            return x
        return x - self.left[:, :, rows].mT @ self.right[:, :, columns]

    def reordered(self, order: Block) -> "_Remainder":
        if self.rows is None or self.left is None:
            return self._replace(rows=order)
        return self._replace(
            rows=take_lines(self.rows, order), left=take_lines(self.left, order, 2)
        )

    def less(self, left: Block, right: Block, panels: int) -> "_Remainder":
        """Drop the first panel's rows and columns, and subtract `left.mT @ right` from the rest.

        The subtraction waits until `panels` of them have gathered, if the rest is large.
        """
        width, stale, rows = left.shape[1], self.stale, self.rows
        stale, rows = (stale[:, width:], None) if rows is None else (stale, rows[:, width:])
        if self.left is not None and self.right is not None:
            is_symmetric = left is right
            left = materialize(concat_blocks([self.left[:, :, width:], left], 1))
            right = (
                left
                if is_symmetric
                else materialize(concat_blocks([self.right[:, :, width:], right], 1))
            )
        later = _Remainder(stale[:, :, width:], rows, left, right)
        if left.shape[1] < panels * width and left.shape[2] > _WORTH_WAITING * width // panels**2:
            return later
        return _Remainder(later.part(slice(None), slice(None)))


def solve_triangular(target: Target, a: Block, b: Block, lower: bool) -> list[Block]:
    """Solve for one triangle of `a`, and mark the zeros of its diagonal."""
    (_, side, columns), width = b.shape, passes.panel_width(target, a.dtype)
    triangle = materialize(_enlarged(a, width)) if side % width else a
    x = _substituted(triangle, materialize(_widened(b, triangle.shape[-1])), width, lower)
    return [x[:, :side, :columns], a.diagonal().equals(0)]


def cholesky(target: Target, a: Block) -> list[Block]:
    """Compute the upper factor from the upper triangle, a strip at a time, and mark the failures.

    A panel of probes rides along as further columns. Solved, a row's squares estimate the share of
    its pivot that is rounding error, which `matrix_cholesky.glsl` computes exactly.
    """
    (_, side, _), width = a.shape, passes.panel_width(target, a.dtype)
    size, halves = (
        round_up(side, width),
        apply_op("bitwise_right_shift", exponents(a.diagonal()), 1),
    )
    scaled = _enlarged(times_power_of_two(a, -halves[:, :, None] - halves[:, None]), width)
    roots = times_power_of_two(apply_op("sqrt", a.diagonal()), -halves)[:, :, None]
    probes = materialize(pad_blocks(_probes(a, side, width) * roots, size, width))
    whole = pad_blocks(concat_blocks([scaled, probes], 2), size + width, size + width)
    remainder, strips = _Remainder(materialize(whole)), []
    for left in range(size, 0, -width):
        rows = remainder.part(slice(width), slice(None))
        factor = factorize_each(target, Factorization("cholesky", lower=False), rows[:, :, :width])[
            0
        ]
        strips.append(_strip((factor if target.workgroups else materialize(factor)).mT, rows))
        if left > width:
            solved = strips[-1][:, :, width:]
            remainder = remainder.less(solved, solved, 4)
    upper, is_upper = _staircase(strips)[:, :side], count_up(side)[:, None] <= count_up(side)
    variances = apply_op("square", upper[:, :, size:]).reduce("add", 2) * (3 / width)
    factor = is_upper.where(times_power_of_two(upper[:, :, :side], halves[:, None]), 0)
    return [factor, ~(variances * (2 * _epsilon(a)) < 1)]


class _Elimination(NamedTuple):
    """The outcome of Gaussian elimination. Shifts are the exponents that scaling took away."""

    scaled: Block  # the matrix, the right-hand sides and the probes
    upper: Block  # with the right-hand sides after it, and garbage below the diagonal
    origins: Block  # the row of the matrix that each of its rows came from
    row_shifts: Block
    column_shifts: Block
    side_shifts: Block | None
    is_finite: Block
    width: int


def _pivots(target: Target, panel: Block) -> tuple[Block, Block]:
    """Choose a panel's pivot rows by a tournament. Return their LU factors and their indices.

    Each heat factorizes some of the rows, and its pivot rows go on to the next round.
    """
    count, rows, width = panel.shape
    names, entrants = count_up(rows).broadcast(count, rows), panel.mT
    while True:
        heats = ceil_div(names.shape[-1], passes.heat_rows(target, names.shape[-1], width))
        shape = (count, heats * width, width)
        results = (shape, panel.dtype), (shape, INT32)
        factors, winners = record_passes(passes.choose_pivots, [entrants, names], *results)
        names = winners[:, :, 0]
        if heats == 1:
            return factors, names
        entrants = take_lines(panel.mT, names, 2)


def _eliminated(target: Target, a: Block, b: Block | None) -> _Elimination:
    """Scale `a` and reduce it to a triangle, with `b` and the probes as further columns."""
    width = passes.panel_width(target, a.dtype) if target.workgroups else _FRAGMENT_PANEL
    a = materialize(_enlarged(a, width)) if a.shape[-1] % width else a
    count, size, _ = a.shape
    tops = exponents(a).reduce("maximum", 1)
    rows, columns = equilibrating_shifts(a, tops)
    rest, sides = times_power_of_two(a, -rows - columns), None
    if b is not None:  # a small right-hand side is raised, or it could underflow
        b = _widened(b, size)
        sides = apply_op("minimum", (exponents(b) - rows).reduce("maximum", 1), 0)
        rest = concat_blocks(
            [rest, times_power_of_two(b, -rows - sides), _probes(a, size, _PROBES)], 2
        )
    rest = materialize(rest)
    origins, strips, remainder = count_up(size).broadcast(count, size), [], _Remainder(rest)
    for done in range(0, size, width):
        panel = remainder.part(slice(None), slice(width))
        factors, chosen = _pivots(target, panel)
        add = partial(passes.reorder_rows, a.dtype, done)
        order, origins = record_passes(add, [chosen, origins], *[((count, size), INT32)] * 2)
        remainder = remainder.reordered(order[:, done:])
        strips.append(_strip(factors, remainder.part(slice(width), slice(None)), unit=True))
        if done + width < size:
            # Below a zero pivot there are only zeros.
            is_zero = factors.equals(0) & identity(BOOL, count, width, width)
            others = take_lines(panel.mT, order[:, done + width :], 2)
            lower = _strip(is_zero.where(1, factors).mT, others)
            remainder = remainder.less(lower, strips[-1][:, :, width:], 2)
    is_finite = tops.reduce("maximum", 2) < np.finfo(a.dtype).maxexp
    return _Elimination(rest, _staircase(strips), origins, rows, columns, sides, is_finite, width)


def solve(target: Target, a: Block, b: Block) -> list[Block]:
    """Solve by LU with pivoting, and mark the failures.

    A matrix is singular if a pivot is tiny and some row of the probes gets no digit. One whose
    entries grow so much in the elimination that hardly a digit is left fails too.
    """
    (_, side, columns), found = b.shape, _eliminated(target, a, b)
    size = found.upper.shape[1]
    upper = found.upper[:, :, :size]
    x = _substituted(upper, found.upper[:, :, size:], found.width, lower=False)
    missed = found.scaled[:, :, :size] @ x[:, :, -_PROBES:] - found.scaled[:, :, -_PROBES:]
    is_solved = (missed * missed).reduce("add", 2).reduce("maximum", 1) < _PROBES * _MISSED**2
    is_upper = count_up(size)[:, None] <= count_up(size)
    errors = is_upper.where(abs(upper), 0).reduce("maximum", 1) * _epsilon(a)
    is_tiny = ~(abs(upper.diagonal()[:, None]) > errors * _TINY)
    assert found.side_shifts is not None
    x = times_power_of_two(x[:, :, :-_PROBES], found.side_shifts - found.column_shifts.mT)
    has_failed = (is_tiny & ~is_solved) | (errors > _OVERGROWN)
    return [found.is_finite.where(x, np.nan)[:, :side, :columns], found.is_finite & has_failed]


def lu_determinant(target: Target, a: Block, logarithm: bool) -> list[Block]:
    """Compute each determinant, or with `logarithm` its sign and the logarithm of its size."""
    found = _eliminated(target, a, None)
    size = found.origins.shape[1]
    pivots = found.is_finite[:, 0].where(found.upper.diagonal(), np.nan)
    shifts = (found.row_shifts.mT + found.column_shifts)[:, 0]
    is_before = count_up(size)[:, None] < count_up(size)
    is_swapped = is_before & (found.origins[:, :, None] > found.origins[:, None])
    swaps = is_swapped.astype(INT32).reduce("add", 1, 2)[:, 0]
    sign = (apply_op("bitwise_and", swaps, 1) * -2 + 1).astype(a.dtype)
    if not logarithm:
        # A product keeps its exponent apart, so it cannot overflow on the way. One row's and
        # column's shift may be out of range, so their total is shared out evenly.
        shares = apply_op("floor_divide", shifts.reduce("add", 1) + count_up(size), size)
        factors = concat_blocks([pivots, *powers_of_two(shares, a.dtype), sign], 1)
        return [factors.reduce("multiply", 1) + 0]
    logarithms = apply_op("log", abs(pivots)) + shifts.astype(a.dtype) * log(2)
    return [apply_op("sign", pivots).reduce("multiply", 1) * sign + 0, logarithms.reduce("add", 1)]


class _Reflections(NamedTuple):
    """A panel's Householder reflections, whose product is I - V T Vᵀ.

    V is `vectors`, and T's inverse is the upper triangle of `weights`.
    """

    vectors: Block
    weights: Block

    def applied(self, x: Block, transposed: bool) -> Block:
        return x - self.vectors @ _strip(self.weights, self.vectors.mT @ x, lower=transposed)


def _reflected(panel: Block, turns: int) -> tuple[Block, _Reflections]:
    """Clear the first `turns` columns of a panel below the diagonal."""
    count, rows, width = panel.shape
    vectors = constant_block(0, panel.dtype, *panel.shape)
    for turn in range(turns):
        sums = constant_block(0, panel.dtype, count, 1, width)
        if turn + 1 < rows:
            sums = (panel[:, turn + 1 :] * panel[:, turn + 1 :, turn, None]).reduce("add", 1)
        add, result = partial(passes.reflect_panel, turn), (panel.shape, panel.dtype)
        panel, vectors = record_passes(add, [panel, vectors, sums], result, result)
    gram, squares = vectors.mT @ vectors, (vectors * vectors).reduce("add", 1)
    halves = squares.equals(0).where(1, squares * 0.5)  # a sum is more accurate than a product
    return panel, _Reflections(vectors, identity(BOOL, count, width, width).where(halves, gram))


def qr(target: Target, a: Block, full: bool) -> list[Block]:
    """Compute Q and R by Householder reflections, which are applied a panel at a time."""
    count, rows, columns = a.shape
    rank = min(rows, columns)
    width = min(passes.panel_width(target, a.dtype), round_up(rank, _TEXEL))
    size = round_up(rank, width)
    height, length = (max(size, round_up(x, _TEXEL)) for x in (rows, columns))
    shifts = exponents(a).reduce("maximum", 1)
    rest, strips, steps = (
        materialize(pad_blocks(times_power_of_two(a, -shifts), height, length)),
        [],
        [],
    )
    for done in range(0, size, width):
        panel, step = _reflected(rest[:, :, :width], min(width, rank - done))
        steps.append(step)
        rest = rest[:, :, width:]
        rest = step.applied(rest, transposed=True) if rest.shape[-1] else rest
        strips.append(concat_blocks([panel[:, :width], rest[:, :width]], 2))
        rest = rest[:, width:]
    q = identity(a.dtype, count, height - size, height - size if full else 0)
    for step in reversed(steps):
        _, down, across = q.shape
        corner = identity(a.dtype, count, down + width, width)
        beside = concat_blocks([constant_block(0, a.dtype, count, width, across), q], 1)
        q = step.applied(
            materialize(concat_blocks([corner, beside], 2) if across else corner), False
        )
    kept, is_upper = rows if full else rank, count_up(rank)[:, None] <= count_up(columns)
    r = is_upper.where(times_power_of_two(_staircase(strips)[:, :rank, :columns], shifts), 0)
    return [q[:, :rows, :kept], pad_blocks(r, kept, columns)]
