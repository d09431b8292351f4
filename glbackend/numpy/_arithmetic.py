"""The elementwise functions that are not ufuncs."""

from typing import Any

import numpy as np

from glbackend.api import creation, elementwise, searching
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT64, INEXACT, INTEGERS
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_int
from glbackend.numpy._arguments import ArrayLike, as_array, as_operand, promoted
from glbackend.numpy._functions import implements
from glbackend.numpy._rules import follows_numpy, leave_to_numpy
from glbackend.numpy._ufuncs import maximum, minimum, positive, rint
from glbackend.numpy._writes import deliver

_UNSET: Any = object()


@implements(np.where)
def where(condition: ArrayLike, x: Any = _UNSET, y: Any = _UNSET, /) -> Any:
    """`x` where `condition` holds, else `y`. With `condition` alone, its `nonzero`."""
    if x is _UNSET and y is _UNSET:
        return as_array(condition).nonzero()
    if x is _UNSET or y is _UNSET:
        raise ValueError("where takes both x and y, or neither")
    return searching.where(
        as_array(condition, BOOL), *(promoted(x, y) if follows_numpy() else (x, y))
    )


@implements(np.clip)
def clip(
    a: ArrayLike,
    a_min: ArrayLike | None = _UNSET,
    a_max: ArrayLike | None = _UNSET,
    out: Any = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    **kwargs: Any,
) -> Tensor:
    """`a` held between two bounds. None is no bound."""
    if (a_min is _UNSET) != (a_max is _UNSET):
        raise TypeError("clip takes both a_min and a_max, or neither; None is no bound")
    if a_min is not _UNSET and (min is not None or max is not None):
        raise ValueError("clip takes a_min and a_max, or min and max, and not both pairs")
    x, bounds = as_array(a), [min, max] if a_min is _UNSET else [a_min, a_max]
    low, high = (None if bound is None else as_operand(bound) for bound in bounds)
    if not follows_numpy():
        return deliver(elementwise.clip(as_operand(a), low, high), out)
    if x.dtype in INTEGERS:  # a bound beyond the dtype's range never binds
        low = None if type(low) is int and low <= np.iinfo(x.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(x.dtype).max else high
    if low is not None and high is not None:
        x, low, high = promoted(x, low, high)
        x, low = maximum(x, low), None
    if high is not None:
        return minimum(x, high, out=out, **kwargs)
    return positive(x, out=out, **kwargs) if low is None else maximum(x, low, out=out, **kwargs)


@implements(np.round, np.around)
def round(a: ArrayLike, decimals: int = 0, out: Any = None) -> Tensor:
    """`a` rounded to `decimals` places, ties to even."""
    x, places = as_array(a), as_int(decimals)
    if x.dtype in INTEGERS and places >= 0:
        return deliver(x.copy(), out)
    if not places:
        return deliver(rint(x), out)
    if x.dtype.kind == "c":
        return deliver(round(x.real, places) + round(x.imag, places) * 1j, out)
    if x.dtype == BOOL:
        raise UnsupportedError("bools have no decimals")
    wide, scale = x if x.dtype in INEXACT else x.astype(FLOAT64), 10.0 ** abs(places)
    rounded = rint(wide * scale) / scale if places > 0 else rint(wide / scale) * scale
    return deliver(rounded.astype(x.dtype, copy=False), out)


around = round


@implements(np.nan_to_num)
def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Tensor:
    """`x` with numbers in place of NaN and the infinities: by default 0 and the largest ones."""
    array = as_array(x)
    leave_to_numpy(dtype=array.dtype.kind == "c")
    if array.dtype not in INEXACT:
        return array.copy() if copy else array
    largest, result = float(np.finfo(array.dtype).max), array
    for found, value in (
        (elementwise.isnan(array), nan),
        (array == np.inf, largest if posinf is None else posinf),
        (array == -np.inf, -largest if neginf is None else neginf),
    ):
        result = where(found, as_array(value, array.dtype), result)
    return deliver(result, None if copy else array)


@implements(np.real)
def real(val: ArrayLike) -> Tensor:
    """The real part."""
    x = as_array(val)
    return _read_only(elementwise.real(x)) if x.dtype.kind == "c" else x


@implements(np.imag)
def imag(val: ArrayLike) -> Tensor:
    """The imaginary part."""
    x = as_array(val)
    return _read_only(elementwise.imag(x) if x.dtype.kind == "c" else creation.zeros_like(x))


def _read_only(part: Tensor) -> Tensor:
    """In NumPy a write to a part reaches the complex array. Here it could not."""
    return part._view(part._strided, writable=False)
