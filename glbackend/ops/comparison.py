"""Comparisons, and the ops that pick one of their inputs by comparing them."""

import operator
from collections.abc import Callable

import numpy as np

from glbackend.core.dtypes import ALL, BOOL, BOOLS, FLOAT16, REALS, Array, DType
from glbackend.ops.record import NanRule, Op, define

ORDERED = REALS | BOOLS


def always_bool(dtype: DType) -> DType:
    """Return bool, which is the result dtype of a comparison or a test."""
    return BOOL


def _comparison(
    name: str,
    cpu: Callable[..., Array],
    dtypes: frozenset[DType] = ORDERED,
    nan: NanRule = NanRule.FALSE,
) -> Op:
    return define(Op(name, cpu, dtypes, arity=2, nan=nan, cost=6, result=always_bool))


def _choice(name: str, cpu: Callable[..., Array], nan: NanRule) -> Op:
    """Define a minimum or a maximum, with its derivative."""
    loses = operator.gt if "min" in name else operator.lt
    if nan is NanRule.PROPAGATE:  # a tie shares the gradient
        derivative = (
            lambda f, g, y, x1, x2: f.where(loses(x1, x2), 0, f.where(x1 == x2, g / 2, g)),
            lambda f, g, y, x1, x2: f.where(loses(x2, x1), 0, f.where(x1 == x2, g / 2, g)),
        )
    else:
        derivative = (
            lambda f, g, y, x1, x2: f.where((x1 == y) | f.isnan(x2), g, 0),
            lambda f, g, y, x1, x2: f.where((x1 == y) | f.isnan(x2), 0, g),
        )
    return define(Op(name, cpu, ORDERED, arity=2, nan=nan, cost=14, derivative=derivative))


def _skipping_nan(choose: Callable[..., Array]) -> Callable[..., Array]:
    """Wrap `np.minimum` or `np.maximum` so that it returns the operand that is not NaN."""

    # NumPy's fmin and fmax call C's for some elements, which differ on zeros and signalling NaNs.
    def kernel(x1: Array, x2: Array) -> Array:
        chosen = choose(x1, x2)
        if chosen.dtype.kind == "f" and np.isnan(chosen).any():
            return np.where(np.isnan(x1), x2, np.where(np.isnan(x2), x1, chosen))
        return chosen

    return kernel


def _clip(x: Array, low: Array, high: Array, out: Array | None = None) -> Array:
    # NumPy's own `clip` is one quick pass, but which of two zeros it gives depends on the strides.
    if out is None or low.ndim or high.ndim or x.shape != out.shape:
        return np.minimum(np.maximum(x, low), high, out=out)
    zeros = [bound for bound in (low, high) if bound == 0] if out.dtype.kind == "f" else []
    if zeros and (out.dtype == FLOAT16 or np.signbit(zeros).any()):
        return np.minimum(np.maximum(x, low), high, out=out)
    x.clip(low, high, out)
    return np.add(out, 0, out) if zeros else out  # in a tie, the bound's zero wins


EQUAL = _comparison("equal", np.equal, ALL)
NOT_EQUAL = _comparison("not_equal", np.not_equal, ALL, NanRule.TRUE)
LESS = _comparison("less", np.less)
LESS_EQUAL = _comparison("less_equal", np.less_equal)
GREATER = _comparison("greater", np.greater)
GREATER_EQUAL = _comparison("greater_equal", np.greater_equal)

MINIMUM = _choice("minimum", np.minimum, NanRule.PROPAGATE)
MAXIMUM = _choice("maximum", np.maximum, NanRule.PROPAGATE)
FMIN = _choice("fmin", _skipping_nan(np.minimum), NanRule.OWN)
FMAX = _choice("fmax", _skipping_nan(np.maximum), NanRule.OWN)
CLIP = define(
    Op(
        "clip",
        _clip,
        ORDERED,
        arity=3,
        cost=24,
        takes_out=True,
        derivative=(
            lambda f, g, y, x, low, high: f.where((x < low) | (x > high), 0, g),
            lambda f, g, y, x, low, high: f.where((x < low) & (low < high), g, 0),
            lambda f, g, y, x, low, high: f.where((x > high) | ((x < low) & (low >= high)), g, 0),
        ),
    )
)
