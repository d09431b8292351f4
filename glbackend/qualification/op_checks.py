"""Holds an elementwise op's results to its reference, within the bound on its record."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glbackend.core.dtypes import COMPLEX128, FLOAT16, FLOAT32, FLOAT64, Array
from glbackend.ops import Op
from glbackend.qualification.complex_checks import complex_agrees
from glbackend.qualification.op_cases import Case
from glbackend.qualification.references import (
    COMPLEX_REFERENCES,
    EITHER_ZERO,
    IN_OWN_DTYPE,
    REFERENCES,
    ROUGH_TAILS,
    may_flush,
)
from glbackend.qualification.samples import with_subnormals_flushed
from glbackend.qualification.ulp import ulp_error, worst_first

_EXAMPLES = 5
# A float64 reference has an error like the op's own. The tests hold both to mpmath.
_DOUBLE_ULP = 24
_ROUGH_TAIL_ULP = 4096


def expected(case: Case, inputs: Sequence[Array], keywords: dict[str, Any]) -> Array:
    """Compute the reference's answer."""
    if case.dtype != FLOAT64:
        keywords = {
            name: float(np.float32(value)) if isinstance(value, float) else value
            for name, value in keywords.items()
        }
    with np.errstate(all="ignore"):
        if case.dtype.kind == "c":
            # Times one, as below.
            inputs = [
                (x.astype(COMPLEX128).view(FLOAT64) * 1).view(COMPLEX128)
                if x.dtype.kind == "c"
                else x
                for x in inputs
            ]
            return COMPLEX_REFERENCES[case.op.name](*inputs, **keywords)
        if case.op.name not in IN_OWN_DTYPE:
            # Times one, to quiet signalling NaNs: C's pow(1, x) and hypot(inf, x) pass those on.
            inputs = [x.astype(FLOAT64) * 1 if x.dtype.kind == "f" else x for x in inputs]
        return REFERENCES[case.op.name](*inputs, **keywords)


def agrees(op: Op, got: Array, want: Array) -> Array:
    """Mark where `got` is as near to `want` as the op promises."""
    with np.errstate(all="ignore"):
        rounded = want.astype(got.dtype)
        if got.dtype.kind != "f":
            return got == rounded
        near = (got == rounded) | (np.isnan(got) & np.isnan(want))
        flushes = got.dtype != FLOAT16 and may_flush(op.name, got.dtype)
        if flushes:
            near |= (got == 0) & (np.abs(want) < np.finfo(got.dtype).tiny)
        if got.dtype == FLOAT16:  # which is worked out in float32
            near |= got == want.astype(FLOAT32).astype(FLOAT16)
        if op.ulp and got.dtype == FLOAT64:
            near |= np.abs(got - want) <= op.absolute * 2**-29
            near |= ulp_error(got, want) <= _DOUBLE_ULP
            if op.name in ROUGH_TAILS:  # whose references also underflow early
                near |= (ulp_error(got, want) <= _ROUGH_TAIL_ULP) | (np.abs(got - want) < 1e-290)
        elif op.ulp:
            near |= ulp_error(got, want, flushes) <= (1 if got.dtype == FLOAT16 else op.ulp)
            near |= np.abs(got - want) <= op.absolute
    if op.name in EITHER_ZERO:
        return near
    return near & ((got != 0) | (np.signbit(got) == np.signbit(want)))


def _is_right(case: Case, inputs: Sequence[Array], got: Array, want: Array) -> Array:
    if got.dtype.kind == "c" or (case.dtype.kind, got.dtype.kind) == ("c", "f"):
        with np.errstate(all="ignore"):
            return complex_agrees(case, inputs, got, want)
    return agrees(case.op, got, want)


def wrong_answers(
    case: Case, inputs: Sequence[Array], keywords: dict[str, Any], got: Array, want: Array
) -> list[str]:
    """Describe the results that break the op's promise: a few, and the worst first."""
    if (got.dtype, got.shape) != (case.result_dtype, want.shape):
        return [f"gave {got.dtype}{got.shape}, not {case.result_dtype}{want.shape}"]
    wrong = np.flatnonzero(~_is_right(case, inputs, got, want))
    if len(wrong) and may_flush(case.op.name, case.dtype):
        excused = np.zeros(len(wrong), bool)
        for flushed in with_subnormals_flushed([x[wrong] for x in inputs]):
            excused |= _is_right(case, flushed, got[wrong], expected(case, flushed, keywords))
        wrong = wrong[~excused]
    wrong = wrong[worst_first(got[wrong], want[wrong])]
    named = [f"{name}={value}" for name, value in keywords.items()]
    calls = {at: ", ".join([*(str(x[at]) for x in inputs), *named]) for at in wrong[:_EXAMPLES]}
    return [
        f"{case.op.name}({call}) gave {got[at]!s}, not {want[at]!s}" for at, call in calls.items()
    ]
