"""Finds the worst element of a failed comparison of arrays. NumPy prints only the first few."""

import traceback

import numpy as np

from glbackend.qualification.ulp import worst_first

_COMPARISONS = ("assert_allclose", "assert_array_equal")
_INPUTS = 6


def worst_element(trace):
    """Describe the worst element of the NumPy assertion that raised, or return None."""
    frames = [frame for frame, _ in traceback.walk_tb(trace)]
    for depth, frame in enumerate(frames):
        if frame.f_code.co_name in _COMPARISONS and "desired" in frame.f_locals:
            return _describe(frame.f_locals, frames[:depth])
    return None


def _describe(arguments, callers):
    got, want = arguments["actual"], arguments["desired"]
    try:
        got, want = np.broadcast_arrays(got, want)
        with np.errstate(all="ignore"):
            if "rtol" in arguments:
                wrong = ~np.isclose(got, want, arguments["rtol"], arguments["atol"], equal_nan=True)
            else:
                wrong = (got != want) & ~(np.isnan(got) & np.isnan(want))
        worst = worst_first(got[wrong], want[wrong], relative=not arguments.get("atol"))[0]
    except Exception:  # the fault is a shape, a dtype or an exception, and its own message says so
        return None
    at = tuple(np.argwhere(wrong)[worst].tolist())
    # The callers' arrays of the same shape are, as a rule, the inputs.
    arrays = {
        name: value[at]
        for frame in callers
        for name, value in frame.f_locals.items()
        if type(value) is np.ndarray and value.shape == got.shape and name.isidentifier()
        if not any(np.may_share_memory(value, compared) for compared in (got, want))
    }
    inputs = ", ".join(f"{name} = {value!s}" for name, value in list(arrays.items())[:_INPUTS])
    place = f"at {at}, where {inputs}" if inputs else f"at {at}"
    count = f"{wrong.sum():,} of {wrong.size:,} wrong"
    return f"{count}. The worst is {place}: got {got[at]!s}, expected {want[at]!s}"
