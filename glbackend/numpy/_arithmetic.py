"""The elementwise functions that are not ufuncs."""

from typing import Any

import numpy as np

from glbackend.api import creation, elementwise, searching
from glbackend.array import aliases
from glbackend.array.arguments import apply
from glbackend.array.operands import as_wide_scalar
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT64, INEXACT, INTEGERS, Rules
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_int
from glbackend.numpy._arguments import ArrayLike, as_array, as_array_or_number, promoted, under
from glbackend.numpy._elementwise import arctan2, maximum, minimum, positive, rint, sin, trunc
from glbackend.numpy._functions import implements, implements_by_rules
from glbackend.numpy._writes import deliver
from glbackend.ops.internal import FROM_PARTS


class _Unset:
    """The default of an argument for which None has a meaning of its own."""

    def __repr__(self) -> str:
        return "<not given>"


_UNSET: Any = _Unset()


@implements_by_rules(np.where)
def where(rules: Rules, condition: ArrayLike, x: Any = _UNSET, y: Any = _UNSET, /) -> Any:
    """Choose `x` where `condition` holds, and else `y`. Given neither, find where it holds."""
    if x is _UNSET and y is _UNSET:
        return as_array(condition).nonzero()
    if x is _UNSET or y is _UNSET:
        raise ValueError("where takes both x and y, or neither")
    return searching.where(
        as_array(condition, BOOL), *((x, y) if rules.narrows else promoted(x, y))
    )


@implements_by_rules(np.clip)
def clip(
    rules: Rules,
    /,
    a: ArrayLike,
    a_min: ArrayLike | None = _UNSET,
    a_max: ArrayLike | None = _UNSET,
    out: Any = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    **kwargs: Any,
) -> Tensor:
    """Limit the elements to the range between two bounds. None means no bound."""
    if (a_min is _UNSET) != (a_max is _UNSET):
        raise TypeError("clip takes both a_min and a_max, or neither; None is no bound")
    if a_min is not _UNSET and (min is not None or max is not None):
        raise ValueError("clip takes a_min and a_max, or min and max, and not both pairs")
    bounds: list[Any] = [min, max] if a_min is _UNSET else [a_min, a_max]
    if rules.narrows and not kwargs:
        return deliver(elementwise.clip(as_wide_scalar(a), *bounds), out)
    x = as_array(a)
    low, high = (None if bound is None else as_array_or_number(bound) for bound in bounds)
    if x.dtype in INTEGERS:  # a bound beyond the dtype's range never binds
        low = None if type(low) is int and low <= np.iinfo(x.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(x.dtype).max else high
    if low is not None and high is not None:
        x, low, high = promoted(x, low, high)
        if out is None and not kwargs and x.dtype.kind != "c":
            return elementwise.clip(x, low, high)
        x, low = maximum(x, low), None
    if high is not None:
        return minimum(x, high, out=out, **kwargs)
    return positive(x, out=out, **kwargs) if low is None else maximum(x, low, out=out, **kwargs)


@implements(np.round, np.around)
def round(a: ArrayLike, decimals: int = 0, out: Any = None) -> Tensor:
    """Round to `decimals` places, with ties to even."""
    x, places = as_array(a), as_int(decimals)
    if x.dtype in INTEGERS and places >= 0:
        return deliver(x.copy(), out)
    if not places:
        return deliver(rint(x), out)
    if x.dtype.kind == "c":
        return deliver(apply(FROM_PARTS, round(x.real, places), round(x.imag, places)), out)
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
    """Replace NaN and the infinities, by default with 0 and the largest finite numbers."""
    array = as_array(x)
    target = None if copy else x if isinstance(x, np.ndarray) else array
    if array.dtype.kind == "c":
        parts = [nan_to_num(part, True, nan, posinf, neginf) for part in (array.real, array.imag)]
        return deliver(apply(FROM_PARTS, *parts), target)
    if array.dtype not in INEXACT:
        return array.copy() if copy else array
    largest, result = float(np.finfo(array.dtype).max), array
    for found, value in (
        (elementwise.isnan(array), nan),
        (array == np.inf, largest if posinf is None else posinf),
        (array == -np.inf, -largest if neginf is None else neginf),
    ):
        result = where(found, as_array(value, array.dtype), result)
    return deliver(result, target)


@implements(np.fix)
def fix(x: ArrayLike, out: Any = None) -> Tensor:
    """Round towards zero."""
    return trunc(x, out=out)


@implements(np.sinc)
def sinc(x: ArrayLike) -> Tensor:
    """Compute sin(πx) / (πx), which is 1 at 0."""
    angle = np.pi * as_array(x)
    return where(angle == 0, 1, sin(angle) / angle)


@implements_by_rules(np.angle)
def angle(rules: Rules, z: ArrayLike, deg: bool = False) -> Tensor:
    """Compute the argument of complex numbers, in radians or degrees."""
    x = under(rules, z)
    radians = arctan2.computed(rules, [x.imag, x.real] if x.dtype.kind == "c" else [0, x])
    return radians * (180 / np.pi) if deg else radians


@implements(np.real)
def real(val: ArrayLike) -> Tensor:
    """View the real parts."""
    return as_array(val).real


@implements(np.imag)
def imag(val: ArrayLike) -> Tensor:
    """View the imaginary parts. For a real array they are read-only zeros."""
    x = as_array(val)
    if x.dtype.kind == "c":
        return aliases.imaginary_part(x)
    if x._is_scalar:
        return as_array(x.dtype.type(0))
    zeros = creation.zeros_like(x)
    return zeros._view(zeros._strided, writable=False)  # no write could carry back to `x`
