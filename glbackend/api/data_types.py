"""Data type functions."""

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
    """What `finfo` returns."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerLimits:
    """What `iinfo` returns."""

    bits: int
    max: int
    min: int
    dtype: DType


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: Backend | None = None
) -> Tensor:
    """`x` in another dtype. With `copy=False`, `x` itself if nothing has to change.

    Float to integer truncates, and out of range gives what x86-64 gives; `convert` rounds and
    saturates instead. Complex to real is a TypeError.
    """
    x = as_tensor(x)
    return x.to_device(as_backend(device, x)).astype(dtype, copy=copy)


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Whether `from_` promotes to `to`. Between kinds, whether NumPy calls the cast safe."""
    return np.can_cast(_dtype_of(from_), _dtype_of(to))


def finfo(type: DTypeLike | Tensor, /) -> FloatLimits:
    """The limits of a float dtype, or of a complex one's parts, as Python numbers."""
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
    """The limits of an integer dtype, as Python numbers."""
    dtype = _dtype_of(type)
    if dtype not in dtypes.INTEGERS:
        raise ValueError(f"iinfo takes an integer dtype, not {dtype}")
    limits = np.iinfo(dtype)
    return IntegerLimits(bits=limits.bits, max=limits.max, min=limits.min, dtype=dtype)


def isdtype(dtype: DTypeLike, kind: DTypeLike | str | tuple[DTypeLike | str, ...]) -> bool:
    """Whether `dtype` is `kind`, or is of that kind, or of any in a tuple.

    The kinds are "bool", "signed integer", "unsigned integer", "integral", "real floating" (which
    has float16), "complex floating" and "numeric".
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
    """The dtype in which tensors, dtypes and Python numbers meet in an operation."""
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
