"""The supported dtypes, where each is stored, and how they promote."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glbackend.core.errors import UnsupportedError

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = bool | int | float | complex

BOOL: DType = np.dtype("bool")
INT8: DType = np.dtype("int8")
INT16: DType = np.dtype("int16")
INT32: DType = np.dtype("int32")
INT64: DType = np.dtype("int64")
UINT8: DType = np.dtype("uint8")
UINT16: DType = np.dtype("uint16")
UINT32: DType = np.dtype("uint32")
UINT64: DType = np.dtype("uint64")
FLOAT16: DType = np.dtype("float16")
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
COMPLEX64: DType = np.dtype("complex64")
COMPLEX128: DType = np.dtype("complex128")

BOOLS = frozenset({BOOL})
SIGNED = frozenset({INT8, INT16, INT32, INT64})
UNSIGNED = frozenset({UINT8, UINT16, UINT32, UINT64})
INTEGERS = SIGNED | UNSIGNED
FLOATS = frozenset({FLOAT16, FLOAT32, FLOAT64})
COMPLEXES = frozenset({COMPLEX64, COMPLEX128})
INEXACT = FLOATS | COMPLEXES
REALS = INTEGERS | FLOATS
NUMBERS = REALS | COMPLEXES
ALL = NUMBERS | BOOLS

# A wide element is several 32-bit words, each in a texture of its own: a plane.
WIDE = frozenset({INT64, UINT64, FLOAT64}) | COMPLEXES
NARROW = ALL - WIDE
DOUBLES = frozenset({FLOAT64, COMPLEX128})  # on shaders only where the driver has doubles
PLANES = {dtype: max(dtype.itemsize // 4, 1) for dtype in ALL}

# Real numbers, or parts of complex ones, of 64 bits. Only a named dtype narrows them.
LONG_DTYPES = frozenset({INT64, UINT64, FLOAT64, COMPLEX128})

PYTHON_DEFAULTS: dict[type, DType] = {bool: BOOL, int: INT32, float: FLOAT32, complex: COMPLEX64}

# NumPy's functions return these for Python numbers, so they never make a result 64 bits wide.
WEAK_SCALARS = (np.float64, np.int64, np.complex128)

_KIND_ORDER = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def as_dtype(dtype: DTypeLike, source: object = None) -> DType:
    """The supported, native-order dtype that `dtype` names.

    `float` and `int` mean 32 bits, unless the data to convert, of dtype `source`, has 64.
    """
    if isinstance(dtype, type) and dtype in PYTHON_DEFAULTS:
        if not (isinstance(source, np.dtype) and source.newbyteorder("=") in LONG_DTYPES):
            return PYTHON_DEFAULTS[dtype]
        return as_dtype(np.dtype(dtype))
    named = np.dtype(dtype)
    if named.kind in _KIND_ORDER:
        # By kind and size, so that big-endian data and C's aliases map to one object.
        native = np.dtype(f"{named.kind}{named.itemsize}")
        if native in ALL:
            return native
    raise UnsupportedError(
        f"dtype {named} is not supported: tensors hold bools and numbers to 64 bits"
    )


@cache
def promote(first: DType, second: DType) -> DType:
    """The dtype in which two tensors meet. An integer of up to 32 bits takes on a float's type."""
    if (first in INEXACT) != (second in INEXACT):
        inexact, exact = (first, second) if first in INEXACT else (second, first)
        return np.promote_types(inexact, FLOAT64) if exact in LONG_DTYPES else inexact
    promoted = np.promote_types(first, second)
    if first in INTEGERS and promoted not in INTEGERS:
        raise UnsupportedError(f"no integer dtype holds both {first} and {second}; use astype")
    return promoted


def float_dtype(dtype: DType) -> DType:
    """The dtype of a float function's result."""
    return dtype if dtype in INEXACT else promote(dtype, FLOAT32)


def promote_with_scalar(dtype: DType, scalar_type: type) -> DType:
    """The dtype in which a tensor meets a Python scalar, which only ever raises its kind."""
    default = PYTHON_DEFAULTS[scalar_type]
    if _KIND_ORDER[default.kind] <= _KIND_ORDER[dtype.kind]:
        return dtype
    return promote(dtype, default)
