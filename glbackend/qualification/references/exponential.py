"""float64 references for exponentials, logarithms, hyperbolics, error functions and activations."""

from typing import Any

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.qualification.references import special
from glbackend.qualification.references.exact import (
    Reference,
)


def integer_power(base: Array, exponent: Array) -> Array:
    """Compute the exact power, truncated and wrapped to the dtype."""
    modulus = 2 ** (8 * base.dtype.itemsize)

    def one(x: int, n: int) -> int:
        return pow(x, abs(n), modulus) if n >= 0 or abs(x) == 1 else 0

    exact = np.frompyfunc(one, 2, 1)(base.astype(object), exponent.astype(object))
    return np.asarray(exact).astype(np.uint64).astype(base.dtype)


def power(base: Array, exponent: Array) -> Array:
    if base.dtype.kind in "iu":
        return integer_power(base, exponent)
    # float_power is C's pow, without the shortcuts that power takes for a scalar exponent.
    return np.float_power(base, exponent)


def softplus(x: Array, beta: float = 1.0) -> Array:
    return np.where(beta * x > 50, x, np.log1p(np.exp(beta * x)) / beta)


def gated(x: Array, gate: Array) -> Array:
    """Multiply `x` by a gate that closes faster than `x` grows, so that -inf gives -0."""
    return np.where(x == -np.inf, -0.0, x * gate)


def gelu_tanh(x: Array) -> Array:
    # (1 + tanh(u)) / 2 is the logistic function of 2u, which does not cancel.
    return gated(x, special.logistic(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


REFERENCES: dict[str, Reference] = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "logaddexp": np.logaddexp,
    "pow": power,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": special.erf,
    "erfc": special.erfc,
    "erfinv": special.erfinv,
    "erfcinv": special.erfcinv,
    "sigmoid": special.logistic,
    "softplus": softplus,
    "elu": lambda x, alpha=1.0: np.where(x > 0, x, alpha * np.expm1(x)),
    "gelu": lambda x: gated(x, special.normal_cdf(x)),
    "gelu_tanh": gelu_tanh,
    "hardswish": lambda x: gated(x, np.clip(x + 3, 0, 6) / 6),
    "relu": lambda x: np.where(x <= 0, 0, x),
    "leaky_relu": lambda x, slope=0.01: np.where(x > 0, x, slope * x),
    "clipped_relu": lambda x, cap=6.0: np.select([x < 0, x > cap], [0, cap], x),
    "threshold_relu": lambda x, threshold=1.0: np.where((x > threshold) | np.isnan(x), x, 0),
}

PARAMETERS: dict[str, list[dict[str, Any]]] = {
    "softplus": [{"beta": beta} for beta in (1.0, 0.3, -1.7, 1e-30, 1e20)],
    "elu": [{"alpha": alpha} for alpha in (1.0, 1.6732632, -0.5)],
    "leaky_relu": [{"slope": slope} for slope in (0.01, 0.0, -2.5)],
    "clipped_relu": [{"cap": cap} for cap in (6.0, 0.0, 0.1, np.inf)],
    "threshold_relu": [{"threshold": threshold} for threshold in (1.0, -0.5, 0.0)],
}
