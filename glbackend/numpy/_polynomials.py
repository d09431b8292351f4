"""Polynomials, as vectors of coefficients from the highest power down, and cosine windows."""

from math import pi
from typing import Any

import numpy as np

from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Tensor
from glbackend.core.layout import as_int
from glbackend.numpy._arguments import ON_BACKEND, ArrayLike, as_array, first_of, promoted
from glbackend.numpy._creation import ones, zeros, zeros_like
from glbackend.numpy._elementwise import cos
from glbackend.numpy._functions import implements
from glbackend.numpy._joining import concatenate
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._padding import pad
from glbackend.numpy._ranges import arange
from glbackend.numpy._rules import leave_to_numpy


def _coefficients(p: Any) -> ndarray:
    leave_to_numpy(poly1d=isinstance(p, np.poly1d))
    x = as_array(p)
    return x if x.ndim else x.reshape(1)


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Tensor:
    """Evaluate a polynomial at `x`."""
    leave_to_numpy(poly1d=isinstance(x, np.poly1d))
    at = as_array(x)
    result = zeros_like(at)
    # Coefficients that are on the host become uniforms, and are not fetched for each element.
    for coefficient in np.asarray(p) if first_of([p], ON_BACKEND) is None else as_array(p):
        result = result * at + coefficient
    return result


def _aligned(a1: Any, a2: Any) -> list[ndarray]:
    both = promoted(_coefficients(a1), _coefficients(a2))
    return [pad(x, (max(map(len, both)) - len(x), 0)) for x in both]


@implements(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Tensor:
    """Add two polynomials."""
    first, second = _aligned(a1, a2)
    return first + second


@implements(np.polysub)
def polysub(a1: Any, a2: Any) -> Tensor:
    """Subtract one polynomial from another."""
    first, second = _aligned(a1, a2)
    return first - second


def _order(m: int) -> int:
    if as_int(m) < 0:
        raise ValueError(f"the order must not be negative, and is {m}")
    return m


@implements(np.polyder)
def polyder(p: Any, m: int = 1) -> Tensor:
    """Differentiate a polynomial `m` times."""
    x = _coefficients(p)
    for _ in range(min(_order(m), len(x) + 1)):
        x = x[:-1] * arange(len(x) - 1, 0, -1)
    return x


@implements(np.polyint)
def polyint(p: Any, m: int = 1, k: ArrayLike | None = None) -> Tensor:
    """Integrate a polynomial `m` times, with the constants `k`, by default zeros."""
    x, constants = _coefficients(p), zeros(1) if k is None else _coefficients(k)
    if 1 < len(constants) < _order(m) or not len(constants):
        raise ValueError(f"k must be one constant, or one for each of {m} integrations")
    check_fits(x.device, len(x) + _order(m), x.dtype)
    for at in range(_order(m)):
        x = concatenate([x / arange(len(x), 0, -1), constants[at % len(constants)]], None)
    return x


def _centred(size: int) -> ndarray:
    """Space `size` points evenly from -1 to 1. A single one is 0."""
    leave_to_numpy(dtype=isinstance(size, np.longdouble))
    return arange(1 - size, size, 2) / (size - 1) if size > 1 else zeros(int(size == 1))


@implements(np.bartlett)
def bartlett(M: int) -> Tensor:
    """Make the triangular window of `M` points."""
    return 1 - abs(_centred(M))


@implements(np.blackman)
def blackman(M: int) -> Tensor:
    """Make the Blackman window of `M` points."""
    angles = pi * _centred(M)
    return ones(1) if M == 1 else 0.42 + 0.5 * cos(angles) + 0.08 * cos(2 * angles)


@implements(np.hamming)
def hamming(M: int) -> Tensor:
    """Make the Hamming window of `M` points."""
    return 0.54 + 0.46 * cos(pi * _centred(M))


@implements(np.hanning)
def hanning(M: int) -> Tensor:
    """Make the Hann window of `M` points."""
    return 0.5 + 0.5 * cos(pi * _centred(M))
