"""The measure of a float result's error."""

import numpy as np
from numpy.typing import ArrayLike

from glbackend.core.dtypes import Array


def ulp_error(got: ArrayLike, want: ArrayLike, may_flush: bool = True) -> Array:
    """Measure how far `got` lies from the float64 `want`, in steps of got's dtype at `want`.

    - NaN is right only against NaN, and against a true infinity only that infinity is right.
    - Overflow counts as the step after the largest number.
    - With `may_flush`, a float32 zero stands for any subnormal. A subnormal that is returned is
      measured like any other number.
    - The sign of zero is not measured.
    """
    got = np.asarray(got)
    info = np.finfo(got.dtype)
    tiny = float(info.smallest_normal)
    overflow = float(info.max) if got.dtype == np.float64 else 2.0**info.maxexp
    with np.errstate(all="ignore"):
        wide, want = got.astype(np.float64), np.asarray(want, np.float64)
        bounded = np.clip(want, -overflow, overflow)
        distance = np.abs(np.clip(wide, -overflow, overflow) - bounded)
        if may_flush and got.dtype == np.float32:
            distance = np.where(wide == 0, np.maximum(distance - tiny, 0), distance)
        _, exponent = np.frexp(np.clip(np.abs(bounded), tiny, float(info.max)))
        error = np.ldexp(distance, info.nmant + 1 - exponent)
    same = (wide == want) | (np.isnan(wide) & np.isnan(want))
    return np.where(same, 0.0, np.where(np.isnan(wide) | ~np.isfinite(want), np.inf, error))


def worst_first(got: Array, want: Array, relative: bool = True) -> Array:
    """Order the positions of wrong results by their error. A wrong NaN or infinity comes first."""
    with np.errstate(all="ignore"):
        got, want = got.astype(np.complex128), want.astype(np.complex128)
        error = np.abs(got - want) / (np.abs(want) if relative else 1)
    return np.argsort(-np.where(got == want, 0, np.nan_to_num(error, nan=np.inf)), kind="stable")
