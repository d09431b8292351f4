"""References for quotients, remainders, roots and rounding."""

import numpy as np

from tests.references.exact import wrapped


def _by_kind(on_floats, on_integers):
    def reference(*inputs):
        if inputs[0].dtype.kind in "iu":
            return wrapped(on_integers, inputs[0].dtype)(*inputs)
        return on_floats(*inputs)

    return reference


def _division(on_floats, on_integers):
    return _by_kind(on_floats, lambda a, b: on_integers(a, b) if b else 0)


def _floor_divide(a, b):
    return np.where(np.isinf(a) | np.isinf(b), a / b, a // b)


def _truncated_modulo(a, b):
    return abs(a) % abs(b) * (-1 if a < 0 else 1)


def _round_half_away(x):
    fraction, whole = np.modf(x)
    return whole + np.copysign(np.abs(fraction) >= 0.5, x)


def _hypot(a, b):
    return np.where(np.isinf(a) | np.isinf(b), np.inf, np.hypot(a, b))


REFERENCES = {
    "divide": np.divide,
    "reciprocal": np.reciprocal,
    "floor_divide": _division(_floor_divide, lambda a, b: a // b),
    "remainder": _division(np.remainder, lambda a, b: a % b),
    "fmod": _division(np.fmod, _truncated_modulo),
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "cbrt": np.cbrt,
    "hypot": _hypot,
    "ceil": _by_kind(np.ceil, int),
    "floor": _by_kind(np.floor, int),
    "trunc": _by_kind(np.trunc, int),
    "round": _by_kind(np.rint, int),
    "round_half_away": _by_kind(_round_half_away, int),
}
