"""Functions that convert, compare and describe dtypes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array.arguments import as_backend, as_tensor
from glbackend.array.operands import is_scalar, kind_of
from glbackend.array.tensor import Backend, Tensor
from glbackend.core import dtypes
from glbackend.core.dtypes import DType, Scalar, as_dtype
from glbackend.core.errors import UnsupportedError

_KINDS = {
    "bool": dtypes.BOOLS,
    "signed integer": dtypes.SIGNED,
    "unsigned integer": dtypes.UNSIGNED,
    "integral": dtypes.INTEGERS,
    "real floating": dtypes.FLOATS,
    "complex floating": dtypes.COMPLEXES,
    "numeric": dtypes.NUMBERS,
}


@dataclass(frozen=True)
class FloatLimits:
    """The limits of a float dtype, as `finfo` returns them."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerLimits:
    """The limits of an integer dtype, as `iinfo` returns them."""

    bits: int
    max: int
    min: int
    dtype: DType


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: Backend | None = None
) -> Tensor:
    """Convert x to `dtype`. From float to integer it truncates.

    A value out of range gives what x86-64 gives. Use `convert` to round and saturate instead.

    Args:
        copy: if False, return x itself when it has that dtype and device already.
        device: the `Backend` of the result, by default x's.

    Raises:
        TypeError: x is complex and `dtype` is an integer or a real float.
    """
    x = as_tensor(x)
    return x.to_device(as_backend(device, x)).astype(dtype, copy=copy)


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Tell whether the dtype or tensor `from_` can be cast to `to` by NumPy's "safe" rule.

    Raises:
        TypeError: an argument is not a supported dtype.
    """
    return np.can_cast(_dtype_of(from_), _dtype_of(to))


def finfo(type: DTypeLike | Tensor, /) -> FloatLimits:
    """Describe a float dtype or tensor: bits, eps, max, min, smallest_normal and dtype.

    The limits are Python numbers. Those of a complex dtype are those of its parts.

    Raises:
        ValueError: the dtype is neither float nor complex.
    """
    dtype = _dtype_of(type)
    if dtype not in dtypes.INEXACT:
        raise ValueError(f"finfo takes a float or complex dtype, not {dtype}")
    limits = np.finfo(dtype)
    return FloatLimits(
        bits=limits.bits,
        eps=float(limits.eps),
        max=float(limits.max),
        min=float(limits.min),
        smallest_normal=float(limits.smallest_normal),
        dtype=limits.dtype,
    )


def iinfo(type: DTypeLike | Tensor, /) -> IntegerLimits:
    """Describe an integer dtype or tensor: bits, max, min and dtype.

    Raises:
        ValueError: the dtype is not an integer one.
    """
    dtype = _dtype_of(type)
    if dtype not in dtypes.INTEGERS:
        raise ValueError(f"iinfo takes an integer dtype, not {dtype}")
    limits = np.iinfo(dtype)
    return IntegerLimits(bits=limits.bits, max=limits.max, min=limits.min, dtype=dtype)


def isdtype(dtype: DTypeLike, kind: DTypeLike | str | tuple[DTypeLike | str, ...]) -> bool:
    """Tell whether `dtype` is of a given kind.

    Args:
        kind: a dtype, a name, or a tuple of those, of which any may match. The names are "bool",
            "signed integer", "unsigned integer", "integral", "real floating" (which includes
            float16), "complex floating" and "numeric".

    Raises:
        ValueError: a name is not one of those.
    """
    accepted: set[DType] = set()
    for choice in kind if isinstance(kind, tuple) else (kind,):
        if not isinstance(choice, str):
            accepted.add(_dtype_of(choice))
        elif choice in _KINDS:
            accepted |= _KINDS[choice]
        else:
            raise ValueError(f"{choice!r} is no kind of dtype; the kinds are {list(_KINDS)}")
    return _dtype_of(dtype) in accepted


def result_type(*arrays_and_dtypes: Tensor | Scalar | DTypeLike) -> DType:
    """Find the dtype to which an operation promotes these tensors, dtypes and Python numbers.

    It is NumPy's, except that float64 and complex128 become float32 and complex64 unless an
    operand brought 64 bits. Python numbers and default integers, such as `arange`'s, bring none.

    Raises:
        ValueError: there are no arguments.
    """
    if not arrays_and_dtypes:
        raise ValueError("result_type needs at least one tensor or dtype")
    return dtypes.promote(
        *[
            kind_of(x) if isinstance(x, Tensor) or is_scalar(x) else _dtype_of(x)  # type: ignore[arg-type]
            for x in arrays_and_dtypes
        ]
    )


def _dtype_of(value: Tensor | DTypeLike) -> DType:
    if value is None:  # which NumPy would take for float64
        raise UnsupportedError("None is not a dtype")
    return as_dtype(value.dtype if isinstance(value, Tensor | np.ndarray | np.generic) else value)
