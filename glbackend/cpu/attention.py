"""Attention and its gradients on NumPy, for a block of the result's rows at a time.

A row is an "own" line: a query, or in some gradients a key. It meets each "other" line.
"""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from glbackend.core.dtypes import BOOL, Array
from glbackend.core.layout import Shape
from glbackend.cpu.execute import compute
from glbackend.cpu.memory import empty
from glbackend.cpu.products import multiply_matrices
from glbackend.cpu.threads import share, threads_for
from glbackend.kernels.attention import SCORE_NANOSECONDS, Attention, Role
from glbackend.kernels.kernel import Kernel

_BLOCK_SCORES = 1 << 18  # few enough to stay in the cache
_LEAST_LINES, _CAUSAL_LINES = 64, 128  # in a block; BLAS is slow with fewer
_SMALL_PRODUCT = 1 << 18  # multiply-adds, which BLAS leaves to one thread


@compute.register
def _attention(operation: Attention, kernel: Kernel, *operands: Array) -> Array:
    *batch, owns, width = kernel.shape
    given = {
        role: np.broadcast_to(x, (*batch, *x.shape[-2:]))
        for role, x in zip(operation.roles, operands, strict=True)
    }
    others, features = given["other"].shape[-2:]
    lines = max(_BLOCK_SCORES // others, _LEAST_LINES)
    lines = min(lines, owns, _CAUSAL_LINES if operation.is_causal else owns)
    blocks = [
        (matrices, slice(first, min(first + lines, owns)))
        for matrices in _runs(tuple(batch), _BLOCK_SCORES // (lines * others))
        for first in range(0, owns, lines)
    ]
    result = empty(kernel.shape, kernel.dtype)

    def work(numbers: Iterator[int]) -> None:
        for matrices, own in map(blocks.__getitem__, numbers):
            arrays = {role: x[matrices] for role, x in given.items()}
            _attend(operation, arrays, own, result[matrices][..., own, :])

    is_small = lines * others * max(features, width) <= _SMALL_PRODUCT
    nanoseconds = prod(batch) * owns * others * SCORE_NANOSECONDS
    share(work, len(blocks), threads_for(nanoseconds) if is_small else 1)
    return result


def _runs(batch: Shape, most: int) -> list[tuple[Any, ...]]:
    """Cut a batch into boxes of at most `most` matrices, and at least one."""
    if prod(batch) <= max(most, 1):
        return [()]
    if step := most // prod(batch[1:]):
        return [(slice(first, first + step),) for first in range(0, batch[0], step)]
    return [(at, *rest) for at in range(batch[0]) for rest in _runs(batch[1:], most)]


def _attend(operation: Attention, given: dict[Role, Array], own: slice, out: Array) -> None:
    """Fill `out` for the block `own` of lines, skipping the other lines that none of them sees."""
    reach, step = given["reach"], int(operation.is_causal)
    least, most, others = int(reach.min()), int(reach.max()), given["other"].shape[-2]
    # The other lines that any own line sees, and the part of them that some own line does not.
    if operation.by_key:
        begin = 0 if own.start < most else own.start - most + 1 if step else others
        seen = slice(min(begin, others), others)
        edge = slice(seen.start, seen.start if own.stop <= least else others)
        edge = (
            slice(edge.start, max(edge.start, min(edge.stop, own.stop - least))) if step else edge
        )
    else:
        seen = slice(0, min(max(most + (own.stop - 1) * step, 0), others))
        edge = slice(min(max(least + own.start * step, 0), seen.stop), seen.stop)
    nothing = np.nan if operation.nan_if_hidden else 0
    if seen.start == seen.stop:
        out[...] = nothing if "values" in given else [np.finfo(out.dtype).min, 0] * 2
        return

    def lines(role: Role, part: slice) -> Array:
        return given[role][..., part, :].astype(out.dtype, copy=False)

    def dot_products(own_role: Role, other_role: Role) -> Array:
        products = empty((*out.shape[:-1], seen.stop - seen.start), out.dtype)
        return multiply_matrices(lines(own_role, own), lines(other_role, seen).mT, products)

    def per_score(role: Role) -> Array:
        rows, columns = given[role].shape[-2:]
        return given[role][..., own if rows > 1 else slice(1), seen if columns > 1 else slice(1)]

    weights = dot_products("own", "other")
    hidden: list[tuple[Array, Array]] = []  # parts of the weights, and which of each are hidden
    if "mask" in given:
        mask = per_score("mask")
        if mask.dtype != BOOL:
            weights += mask
        hidden.append((weights, ~mask if mask.dtype == BOOL else mask == -np.inf))
    if edge.start < edge.stop:
        down, along = np.arange(own.start, own.stop)[:, None], np.arange(edge.start, edge.stop)
        keys, queries = (down, along) if operation.by_key else (along, down)
        part = weights[..., edge.start - seen.start : edge.stop - seen.start]
        hidden.append((part, keys >= reach + (queries if step else 0)))
    if "peak" in given:
        weights -= per_score("peak")
        np.exp(np.minimum(weights, 0, out=weights), out=weights)
        if "own_slope" in given:
            weights *= dot_products("own_slope", "other_slope") - per_score("baseline")
        _fill(hidden, 0)
    else:
        peak, total = _softmax_terms(weights, hidden)
        if "values" not in given:
            out[..., 0::2], out[..., 1::2] = peak, total
            return
    values = lines("values", seen)
    if least < most and not operation.by_key:  # lines that nothing sees may hold NaN
        values = np.where(np.arange(seen.stop)[:, None] < reach + (own.stop - 1) * step, values, 0)
    sums = multiply_matrices(weights, values, empty(out.shape, out.dtype))
    out[...] = sums if "peak" in given else np.where(total == 0, nothing, sums / total)


def _fill(hidden: list[tuple[Array, Array]], value: float) -> None:
    for part, is_hidden in hidden:
        if is_hidden.any():
            np.copyto(part, value, where=is_hidden)


def _softmax_terms(scores: Array, hidden: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Replace each score by e^(score - peak), and return each line's peak and total."""
    _fill(hidden, -np.inf)
    peak = scores.max(axis=-1, keepdims=True)
    is_empty = peak == -np.inf
    peak[is_empty] = np.finfo(scores.dtype).min
    np.exp(np.subtract(scores, peak, out=scores), out=scores)
    if is_empty.any():  # a line whose open scores all overflowed has no answer
        np.copyto(scores, np.nan, where=is_empty)
        _fill(hidden, 0)
    return peak, scores.sum(axis=-1, keepdims=True)
