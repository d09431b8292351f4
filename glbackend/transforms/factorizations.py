"""The gradients of factorizations, and their forms under vmap.

The formulas take and give conjugated cotangents, in which form they are usually written.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf, nan
from typing import Any

import numpy as np

from glbackend import linalg
from glbackend.api.creation import eye, tril, triu
from glbackend.api.elementwise import exp, minimum
from glbackend.api.indexing import take
from glbackend.api.manipulation import broadcast_to, concat
from glbackend.api.searching import where
from glbackend.array.tensor import Tensor, record
from glbackend.graph import checks
from glbackend.kernels.factorizations import IN_REGISTERS, Factorization, Function
from glbackend.linalg.calls import output_nodes, record_factorization
from glbackend.linalg.matrices import adjoint
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    constant_like,
    pullback,
)

# Two values that differ by no more epsilons than this count as equal. Dividing by a smaller gap
# would magnify rounding errors to more than a few percent of the gradient.
_RESOLUTION = 32
_NOT_UNIQUE = checks.Requirement(
    "the columns that complete an orthonormal factor are not unique, and have no gradient. "
    'Use full_matrices=False, or mode="reduced"'
)


@batched.register
def _factorization_batched(operation: Factorization, batch: BatchedCall) -> list[Tensor]:
    a, *sides = map(batch.full, range(len(batch.operands)))
    if sides and not batch.mapped[0] and a.ndim == 3:
        # The samples are more columns for the one matrix.
        columns = sides[0].transpose(1, 0, 2)
        x, fault = _with_fault(operation, batch.operands[0], columns.reshape(len(columns), -1))
        results = [x.reshape(columns.shape).transpose(1, 0, 2), fault]
    else:
        results = _with_fault(operation, a, *sides)
    return [broadcast_to(results[at], spec.shape) for at, spec in batch.results.items()]


def _with_fault(operation: Factorization, *operands: Tensor) -> list[Tensor]:
    """Record the call, with its fault among the results."""
    return [record(operands[0].device, node) for node in output_nodes(operation, operands)]


@pullback.register
def _factorization_pullback(
    operation: Factorization, step: RecordedCall, *given: Any
) -> Cotangents:
    operands, kept = step.operands, _selected(step, given)
    a, results = operands[0], step.results
    count = len(operation.results(a.dtype, *[x.shape for x in operands]))
    if len(results) < count or any(x is None for x in results[:count]):
        results = record_factorization(operation, *operands, is_checked=False)
    cotangents = [
        constant_like(x, step.backend) if g is None else _conjugated(g)
        for x, g in zip(results[:count], [*given, None, None], strict=False)
    ]
    if kept is not None and operation.function in ("det", "slogdet"):
        a = where(kept, a, _identity(a))  # which may be singular where it was not selected
    masks = _used_elements(step, given, cotangents) if operation.function in ("eigh", "svd") else []
    found = _FORMULAS[operation.function](operation, a, *results[:count], *cotangents, *masks)
    return [_conjugated(g if kept is None else where(kept, g, 0)) for g in found]


def _used_elements(
    step: RecordedCall, given: tuple[Any, ...], cotangents: list[Tensor]
) -> list[Tensor]:
    """Mark the elements of each result that the function reads, even if their cotangent is 0."""
    masks = [step.backend.asarray(False)] * len(cotangents)
    for at, (live, g) in enumerate(zip(step.live, given, strict=True)):
        if g is not None:
            masks[at] = step.backend.asarray(True) if live is None else live
    return [broadcast_to(mask, g.shape) for mask, g in zip(masks, cotangents, strict=True)]


def _selected(step: RecordedCall, given: tuple[Any, ...]) -> Tensor | None:
    """Mark the matrices of which the function reads some result. None stands for all."""
    masks = [live for live, g in zip(step.live, given, strict=True) if g is not None]
    stack, kept = step.operands[0].shape[:-2], None
    for mask in masks:
        if mask is None:
            return None
        own = mask.any(tuple(range(len(stack), mask.ndim))).reshape(*stack, 1, 1)
        kept = own if kept is None else kept | own
    return kept


def _conjugated(x: Tensor) -> Tensor:
    return x.conj() if x.dtype.kind == "c" else x


def _identity(like: Tensor) -> Tensor:
    return eye(like.shape[-1], dtype=bool, device=like.device)


def _substitute(triangle: Tensor, sides: Tensor, lower: bool) -> Tensor:
    """Solve a triangular system, with no check of its diagonal."""
    operation = Factorization("solve_triangular", lower=lower)
    return record_factorization(operation, triangle, sides, is_checked=False)[0]


def _in_triangle(operation: Factorization, g: Tensor) -> Tensor:
    """Turn the gradient for a Hermitian matrix into that for the triangle that stands for it."""
    return where(_identity(g), g.real, (tril if operation.lower else triu)(g + adjoint(g)))


def _uncertainty(left: Tensor, a: Tensor, right: Tensor, values: Tensor) -> Tensor:
    """Estimate how far rounding can move each of `values`, whose vectors are those columns."""
    terms = (abs(left) * (abs(a) @ abs(right))).sum(-2, keepdims=True)
    largest = abs(values).max(-1, keepdims=True)[..., None]
    return minimum(terms, largest) * float(_RESOLUTION * np.finfo(values.dtype).eps)


def _divisor(gap: Tensor, uncertainty: Tensor, is_used: Tensor) -> Tensor:
    """Replace a gap that may be zero: by NaN if its vectors are used, and else by a harmless 1.

    A cotangent of 0 does not make it harmless, since the limit of 0 / 0 could be anything.
    """
    is_lost = abs(gap) <= uncertainty
    return where(is_lost & is_used, nan, where(is_lost, 1, gap))


def _leading(factor: Tensor, g: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Cut an orthonormal factor and its cotangent to the columns that the matrix decides."""
    if factor.shape[-1] == rank:
        return factor, g
    node = checks.checked(g[..., :rank]._node, _NOT_UNIQUE, (g[..., rank:] != 0)._node)
    return factor[..., :rank], record(g.device, node)


def _solve(operation: Factorization, a: Tensor, x: Tensor, g: Tensor) -> list[Tensor]:
    sides = linalg.solve(adjoint(a), g)
    return [-(sides @ adjoint(x)), sides]


def _solve_triangular(operation: Factorization, a: Tensor, x: Tensor, g: Tensor) -> list[Tensor]:
    sides = _substitute(adjoint(a), g, not operation.lower)
    return [(tril if operation.lower else triu)(-(sides @ adjoint(x))), sides]


def _inv(operation: Factorization, a: Tensor, x: Tensor, g: Tensor) -> list[Tensor]:
    return [-(adjoint(x) @ g @ adjoint(x))]


def _det(operation: Factorization, a: Tensor, det: Tensor, g: Tensor) -> list[Tensor]:
    side = a.shape[-1]
    if side > IN_REGISTERS:
        # The determinant can be out of range where the cofactors are not.
        (sign, logarithm), inverse = linalg.slogdet(a), linalg.inv(a).mT
        is_in_range = (abs(det) >= np.finfo(det.dtype).tiny) & (abs(det) < inf)
        root = where(is_in_range, 1, exp(logarithm / 2))
        first = where(is_in_range, det, sign * root)
        cofactors = first[..., None, None] * inverse * root[..., None, None]
    else:  # from the minors, which serves a singular matrix too
        others: Any = np.nonzero(~np.eye(side, dtype=bool))[1].astype(np.int32).reshape(side, -1)
        places = others[:, None, :, None] * side + others[None, :, None, :]
        flat = a.reshape(*a.shape[:-2], side * side)
        minors = take(flat, a.device.asarray(places.ravel()), axis=-1)
        signs = (-1) ** np.add.outer(range(side), range(side))
        cofactors = linalg.det(minors.reshape(*a.shape[:-2], *places.shape))
        cofactors = cofactors * a.device.asarray(signs.astype(a.dtype))
    return [g[..., None, None] * _conjugated(cofactors)]


def _slogdet(
    operation: Factorization, a: Tensor, sign: Tensor, _: Tensor, g_sign: Tensor, g: Tensor
) -> list[Tensor]:
    if a.dtype.kind == "c":
        g = g + 1j * (g_sign * sign.conj()).imag
    return [g[..., None, None] * adjoint(linalg.inv(a))]


def _cholesky(operation: Factorization, a: Tensor, factor: Tensor, g: Tensor) -> list[Tensor]:
    factor, g = (factor, g) if operation.lower else (adjoint(factor), adjoint(g))
    inner = tril(adjoint(factor) @ tril(g))
    inner = where(_identity(a), inner.real / 2, inner)
    half = _substitute(adjoint(factor), inner, lower=False)
    return [_in_triangle(operation, _substitute(adjoint(factor), adjoint(half), lower=False))]


def _qr(
    operation: Factorization, a: Tensor, q: Tensor, r: Tensor, g_q: Tensor, g_r: Tensor
) -> list[Tensor]:
    rank = min(a.shape[-2:])
    (q, g_q), r, g_r = _leading(q, g_q, rank), r[..., :rank, :], triu(g_r[..., :rank, :])
    beyond = []
    if a.shape[-1] > rank:  # these columns of R are just Qᴴ times those of the matrix
        g_q, beyond = g_q + a[..., rank:] @ adjoint(g_r[..., rank:]), [q @ g_r[..., rank:]]
        r, g_r = r[..., :rank], g_r[..., :rank]
    inner = tril(r @ adjoint(g_r) - adjoint(g_q) @ q)
    inner = where(_identity(r), inner.real, inner + adjoint(inner))
    found = adjoint(_substitute(r, adjoint(g_q + q @ inner), lower=False))
    # Past a column that depends on those before it, Q is decided by rounding.
    uncertainty = abs(r).max(-2) * float(_RESOLUTION * np.finfo(r.dtype).eps)
    is_deficient = (abs(linalg.diagonal(r)) <= uncertainty).any(-1)[..., None, None]
    return [concat([found, *beyond], axis=-1) * where(is_deficient, nan, 1)]


def _eigh(
    operation: Factorization, a: Tensor, values: Tensor, v: Tensor, *given: Tensor
) -> list[Tensor]:
    (g_values, g_v, _, used), is_diagonal = given, _identity(a)
    triangle, is_used = (tril if operation.lower else triu)(a), used.any(-2, keepdims=True)
    errors = _uncertainty(v, abs(triangle) + abs(triangle.mT), v, values)
    gaps = values[..., None, :] - values[..., None]
    gaps = _divisor(gaps, errors + errors.mT, (is_used | is_used.mT) & ~is_diagonal)
    inner = where(is_diagonal, g_values[..., None], adjoint(v) @ g_v / gaps)
    return [_in_triangle(operation, v @ inner @ adjoint(v))]


def _eigvalsh(operation: Factorization, a: Tensor, values: Tensor, g: Tensor) -> list[Tensor]:
    _, v = record_factorization(replace(operation, function="eigh"), a, is_checked=False)
    return [_in_triangle(operation, (v * g[..., None, :]) @ adjoint(v))]


def _svd(
    operation: Factorization, a: Tensor, u: Tensor, s: Tensor, vh: Tensor, *given: Tensor
) -> list[Tensor]:
    rank, across, down = s.shape[-1], s[..., None, :], s[..., None]
    (u, g_u), (v, g_v) = _leading(u, given[0], rank), _leading(adjoint(vh), adjoint(given[2]), rank)
    left, right, is_diagonal = adjoint(u) @ g_u, adjoint(v) @ g_v, _identity(s)
    skew_left, skew_right = left - adjoint(left), right - adjoint(right)
    uses_u, uses_v = (x[..., :rank].any(-2, keepdims=True) for x in (given[3], given[5].mT))
    errors, is_used = _uncertainty(u, a, v, s), uses_u | uses_v
    pair_errors, is_pair_used = errors + errors.mT, is_used | is_used.mT
    # The gaps and the sums divide separately, since their product could leave the range.
    gaps = _divisor(across - down, pair_errors, is_pair_used & ~is_diagonal)
    sums = _divisor(
        across + down, pair_errors, is_pair_used & (~is_diagonal | (a.dtype.kind == "c"))
    )
    apart = where(is_diagonal, given[1][..., None], (skew_left + skew_right) / gaps / 2)
    found = u @ (apart + (skew_left - skew_right) / sums / 2)
    if a.shape[-2] > rank:
        found = found + (g_u - u @ left) / _divisor(across, errors, uses_u)
    found = found @ adjoint(v)
    if a.shape[-1] > rank:
        found = found + u @ adjoint((g_v - v @ right) / _divisor(across, errors, uses_v))
    return [found]


def _svdvals(operation: Factorization, a: Tensor, values: Tensor, g: Tensor) -> list[Tensor]:
    u, _, vh = record_factorization(replace(operation, function="svd"), a, is_checked=False)
    return [(u * g[..., None, :]) @ vh]


_FORMULAS: dict[Function, Callable[..., list[Tensor]]] = {
    "cholesky": _cholesky,
    "det": _det,
    "eigh": _eigh,
    "eigvalsh": _eigvalsh,
    "inv": _inv,
    "qr": _qr,
    "slogdet": _slogdet,
    "solve": _solve,
    "solve_triangular": _solve_triangular,
    "svd": _svd,
    "svdvals": _svdvals,
}
