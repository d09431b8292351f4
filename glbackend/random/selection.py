"""Draws the indices for `choice` and `permutation`."""

from math import prod, sqrt

import numpy as np

from glbackend.api.data_types import astype
from glbackend.api.elementwise import clip, log, minimum
from glbackend.api.indexing import take
from glbackend.api.manipulation import concat, reshape
from glbackend.api.searching import count_nonzero, searchsorted, where
from glbackend.api.sorting import argsort, sort
from glbackend.api.statistical import cumulative_sum
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, UINT64, DType
from glbackend.core.layout import Shape
from glbackend.random.draw import Draw
from glbackend.random.integers import draw_integers
from glbackend.random.parameters import (
    Parameter,
    Requirement,
    has_64_bits,
    require,
    shape_of,
    with_check,
)

_WEIGHT_SCALE = 2.0**62  # probabilities that sum to about 1 then fit in uint64
# If the population is 16 times a sample of k, then 2k + 64 picks hold k distinct ones, except with
# a probability of 2^-192.
_SPARSE, _SPARE_PICKS = 16, 64


def permutations(draw: Draw, axis: int = -1) -> Tensor:
    """Draw a random permutation of the indices along `axis`, for each line of the draw's shape."""
    # With 32 bits, a long line would have enough ties to show.
    keys = astype(draw.words(), UINT64) << 32 | astype(draw.words(), UINT64)
    return argsort(keys, axis=axis)


def chosen_indices(draw: Draw, count: int, replace: bool, p: Parameter | None) -> Tensor:
    """Draw indices below `count` in the draw's shape, with the probabilities `p`."""
    shape, wanted = draw.shape, prod(draw.shape)
    dtype = INT32 if count <= 2**31 else INT64
    if wanted and count < 1:
        raise ValueError("choice cannot take samples from an empty population")
    if not replace and wanted > count:
        raise ValueError(f"choice cannot take {wanted} of {count} elements with replace=False")
    if p is not None:
        p = _probabilities(p, count)
    if not wanted or (replace and p is None):
        return draw_integers(draw, 0, count, dtype, endpoint=False)
    if p is not None:
        return _weighted(draw, p) if replace else _weighted_distinct(draw, p, shape)
    if count >= _SPARSE * wanted + 2 * _SPARE_PICKS:
        return reshape(_first_distinct(draw, count, wanted, dtype), shape)
    return reshape(permutations(draw.resized((count,)))[:wanted], shape)


def _probabilities(p: Parameter, count: int) -> Parameter:
    if shape_of(p) != (count,):
        raise ValueError(f"p needs the shape ({count},), one for each element, not {shape_of(p)}")
    # NumPy's tolerance, for p as it was given.
    tolerance = sqrt(np.finfo(p.dtype if p.dtype.kind == "f" else FLOAT64).eps)
    narrow = isinstance(p, Tensor) and not has_64_bits([p])
    p = p.astype(FLOAT32 if narrow else FLOAT64)
    p = require(p, lambda x: ~(x >= 0), Requirement("p must have no negative element, nor NaN"))
    return with_check(p, ~(abs(p.sum() - 1) <= tolerance), Requirement("p must sum to 1"))


def _weighted(draw: Draw, p: Parameter) -> Tensor:
    """Draw with replacement. Integer weights add up exactly, so a `p` of 0 is never drawn."""
    weights = (p * _WEIGHT_SCALE).astype(UINT64)
    ends = cumulative_sum(weights) if isinstance(p, Tensor) else np.cumsum(weights)
    last = draw.backend.asarray(ends[-1] - 1)._node
    points = record(draw.backend, draw.up_to(last, 3))
    return minimum(searchsorted(draw.operand(ends, UINT64), points, side="right"), len(p) - 1)


def _weighted_distinct(draw: Draw, p: Parameter, shape: Shape) -> Tensor:
    """Draw without replacement: give each element an exponential time of rate `p`, and sort."""
    wanted, is_tensor = prod(shape), isinstance(p, Tensor)
    possible = count_nonzero(p) if is_tensor else np.count_nonzero(p)
    too_few = Requirement(f"p has fewer than {wanted} non-zero elements, and replace is False")
    p = with_check(p, possible < wanted, too_few)
    with np.errstate(divide="ignore"):
        log_rates = draw.operand(log(p) if is_tensor else np.log(p), FLOAT32)
    log_times = log(draw.resized(p.shape).exponential(FLOAT32)) - log_rates
    return reshape(argsort(log_times)[:wanted], shape)


def _first_distinct(draw: Draw, count: int, wanted: int, dtype: DType) -> Tensor:
    """Pick with replacement and drop the repeats, so that the work does not grow with `count`."""
    length = 2 * wanted + _SPARE_PICKS
    picks = draw_integers(draw.resized((length,)), 0, count, dtype, endpoint=False)
    order = argsort(picks)
    ascending = take(picks, order)
    later = where(ascending[1:] == ascending[:-1], length - 1, order[1:])
    firsts = sort(concat([order[:1], later]))[:wanted]
    return take(picks, clip(firsts, 0, length - 1))  # which shows `take` that they are in range
