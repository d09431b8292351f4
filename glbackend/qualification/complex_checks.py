"""Decides whether a complex op's result is near enough to its reference."""

from collections.abc import Sequence

import numpy as np

from glbackend.core.dtypes import COMPLEX64, Array
from glbackend.qualification.op_cases import Case

BOUND = 8  # ULP of the result's larger part
_REFERENCE_ERROR = 8  # in the same unit, where the reference is no wider than the result

# The standard leaves open which parts of these are infinite or NaN, and the signs of their zeros.
_FORMULAS = {"multiply", "square", "divide", "reciprocal", "pow"}


def is_rounded(case: Case) -> bool:
    """Tell whether an op on complex numbers may be some ULP off."""
    return bool(case.op.ulp) or case.op.name in {*_FORMULAS, "abs", "sign"}


def complex_agrees(case: Case, inputs: Sequence[Array], got: Array, want: Array) -> Array:
    """Mark where each part of `got` is as near to that of `want` as the op promises."""
    info, name = np.finfo(got.dtype), case.op.name
    is_ordinary = np.all([np.isfinite(x) for x in inputs], axis=0)
    rounded = want.astype(got.dtype)
    parts = np.abs([want.real, want.imag])
    size = np.where(np.isfinite(parts), parts, 0).max(axis=0)
    steps = BOUND + _REFERENCE_ERROR * (case.dtype != COMPLEX64)
    relative = np.full(size.shape, is_rounded(case) * steps * float(info.eps))
    if name == "pow":  # e^(w ln z) magnifies the rounding of its argument
        relative *= 1 + np.abs(inputs[1].astype(complex) * np.log(inputs[0].astype(complex)))
    tolerance = relative * size + 4 * float(info.tiny) * (name != "astype")  # drivers flush

    right = np.ones(got.shape, bool)
    for part in (np.real, np.imag):
        found, nearest = part(got), part(rounded)
        # Beside a NaN, the sign of an infinity is left open.
        near = np.where(np.isnan(want), np.abs(found) == np.abs(nearest), found == nearest)
        near |= (np.isnan(found) & np.isnan(nearest)) | (np.abs(found - part(want)) <= tolerance)
        if name not in _FORMULAS:
            is_zero = (found == 0) & (part(want) == 0) & is_ordinary
            near &= ~is_zero | (np.signbit(found) == np.signbit(nearest))
        right &= near
    if name in _FORMULAS:
        right |= ~np.isfinite(got) & ~(np.abs(want) * (1 + relative) <= info.max)
    if name == "pow":
        right |= ~is_ordinary | (relative > 0.5)
    return right
