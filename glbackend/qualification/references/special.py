"""Special functions in float64 from the standard library, since SciPy is not a dependency."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from glbackend.core.dtypes import Array
from glbackend.qualification.references.exact import OfNumbers, Reference, per_element

_quantile = NormalDist().inv_cdf
_SLOPE = 2 / math.sqrt(math.pi)  # of erf at 0


def _of_any_shape(function: OfNumbers) -> Reference:
    flat = per_element(function, np.float64)
    return lambda x: flat(np.ravel(x)).reshape(np.shape(x))


def _erfcinv(y: float) -> float:
    if not 0 < y < 2:
        return {0.0: math.inf, 2.0: -math.inf}.get(y, math.nan)
    return 0.0 - _quantile(max(y / 2, math.ulp(0))) / math.sqrt(2)


def _erfinv(x: float) -> float:
    size = abs(x)
    root = _erfcinv(1 - size) if size <= 1 else math.nan
    if size < 0.5:  # 1 - size has lost digits, which a step of Newton's method restores
        root -= (math.erf(root) - size) * math.exp(root * root) / _SLOPE
    return math.copysign(root, x)


erf = _of_any_shape(math.erf)
erfc = _of_any_shape(math.erfc)
erfinv = _of_any_shape(_erfinv)
erfcinv = _of_any_shape(_erfcinv)


def logistic(x: ArrayLike) -> Array:
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def normal_cdf(x: Array) -> Array:
    return erfc(-x / math.sqrt(2)) / 2
