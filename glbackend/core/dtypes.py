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

PYTHON_DEFAULTS: dict[type, DType] = {bool: BOOL, int: INT32, float: FLOAT32, complex: COMPLEX64}

# NumPy's functions return these for Python numbers, so they promote as Python numbers do.
WEAK_SCALARS = (np.float64, np.int64, np.complex128)

_KIND_ORDER = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def as_dtype(dtype: DTypeLike) -> DType:
    """The supported, native-order dtype that `dtype` names. `float` and `int` mean 32 bits."""
    if isinstance(dtype, type) and dtype in PYTHON_DEFAULTS:
        return PYTHON_DEFAULTS[dtype]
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
    """The dtype in which two tensors meet. An integer takes on a float's type."""
    if (first in INEXACT) != (second in INEXACT):
        return first if first in INEXACT else second
    promoted = np.promote_types(first, second)
    if first in INTEGERS and promoted not in INTEGERS:
        raise UnsupportedError(f"no integer dtype holds both {first} and {second}; use astype")
    return promoted


def promote_with_scalar(dtype: DType, scalar_type: type) -> DType:
    """The dtype in which a tensor meets a Python scalar, which only ever raises its kind."""
    default = PYTHON_DEFAULTS[scalar_type]
    if _KIND_ORDER[default.kind] <= _KIND_ORDER[dtype.kind]:
        return dtype
    return promote(dtype, default)
