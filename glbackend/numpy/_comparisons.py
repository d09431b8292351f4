"""Tests of whether arrays are close or equal, and of what kind of number each element is."""

from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, INEXACT
from glbackend.core.layout import broadcast_shapes
from glbackend.numpy._arguments import ArrayLike, as_array, as_array_or_number
from glbackend.numpy._creation import zeros
from glbackend.numpy._elementwise import absolute, equal, isfinite, isnan, less_equal, subtract
from glbackend.numpy._fallback import read_by_numpy
from glbackend.numpy._functions import implements
from glbackend.numpy._rules import common_dtype, leave_to_numpy


@implements(np.isclose)
def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Tensor:
    """Test each element for `abs(a - b) <= atol + rtol * abs(b)`."""
    x, y, relative, least = map(as_array_or_number, (a, b, rtol, atol))
    if isinstance(y, Tensor):
        y = y if y.dtype in INEXACT else as_array(y, common_dtype(y, 1.0))
        size, is_finite = absolute(y), isfinite(y)
    else:
        y = y * 1.0
        size, is_finite = abs(y), np.isfinite(y)
    close = (less_equal(absolute(subtract(x, y)), least + relative * size) & is_finite) | equal(
        x, y
    )
    return close | (isnan(x) & isnan(y)) if equal_nan else close


@implements(np.allclose)
def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> bool:
    """Tell whether `isclose` holds for every element."""
    if _are_downloaded(a, b):
        return read_by_numpy(np.allclose, (a, b, rtol, atol, equal_nan), {})
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@implements(np.array_equal)
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Tell whether two arrays have the same shape and elements."""
    if _are_downloaded(a1, a2):
        return read_by_numpy(np.array_equal, (a1, a2, equal_nan), {})
    x, y = as_array(a1), as_array(a2)
    if x.shape != y.shape:
        return False
    return bool(((x == y) | (isnan(x) & isnan(y)) if equal_nan else x == y).all())


@implements(np.array_equiv)
def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    """Tell whether two arrays broadcast together, and then have the same elements."""
    if _are_downloaded(a1, a2):
        return read_by_numpy(np.array_equiv, (a1, a2), {})
    x, y = as_array(a1), as_array(a2)
    try:
        broadcast_shapes(x.shape, y.shape)
    except ValueError:
        return False
    return bool((x == y).all())


def _are_downloaded(*values: Any) -> bool:
    """Tell whether to compare on the host: the backends differ, or one has no doubles."""
    engines = {x.device._engine for x in values if isinstance(x, Tensor)}
    return len(engines) > 1 or not all(engine.runs_doubles for engine in engines)


def _is_infinity(value: ArrayLike, infinity: float, out: Any) -> Tensor:
    x = as_array(value)
    leave_to_numpy(dtype=x.dtype.kind == "c")
    return equal(x, infinity, out=out)


@implements(np.isposinf)
def isposinf(x: ArrayLike, out: Any = None) -> Tensor:
    """Test each element for positive infinity."""
    return _is_infinity(x, np.inf, out)


@implements(np.isneginf)
def isneginf(x: ArrayLike, out: Any = None) -> Tensor:
    """Test each element for negative infinity."""
    return _is_infinity(x, -np.inf, out)


@implements(np.iscomplex)
def iscomplex(x: ArrayLike) -> Tensor:
    """Test each element for an imaginary part that is not zero."""
    z = as_array(x)
    return z.imag != 0 if z.dtype.kind == "c" else zeros(z.shape, BOOL)


@implements(np.isreal)
def isreal(x: ArrayLike) -> Tensor:
    """Test each element for an imaginary part of zero."""
    return ~iscomplex(x)


@implements(np.real_if_close)
def real_if_close(a: ArrayLike, tol: float = 100) -> Tensor:
    """Drop the imaginary parts if all are below `tol`, which counts in epsilons if above 1."""
    z = as_array(a)
    if z.dtype.kind != "c":
        return z
    limit = tol * float(np.finfo(z.dtype).eps) if tol > 1 else tol
    return z.real if (abs(z.imag) < limit).all() else z
