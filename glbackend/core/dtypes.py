"""The supported dtypes, where each is stored, and how they promote."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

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

LONG_INTEGERS = frozenset({INT64, UINT64})
LONG_DTYPES = LONG_INTEGERS | DOUBLES  # numbers, or parts of complex ones, of 64 bits
SINGLES = {FLOAT64: FLOAT32, COMPLEX128: COMPLEX64}

PYTHON_DEFAULTS: dict[type, DType] = {bool: BOOL, int: INT64, float: FLOAT32, complex: COMPLEX64}


@dataclass(frozen=True, eq=False)
class Weak:
    """A 64-bit dtype that the user did not choose, such as an index's.

    It never promotes to float64.
    """

    dtype: DType


# What promotion knows of an operand: its dtype, or the type of a Python number.
Kind: TypeAlias = DType | Weak | type

WEAK = {dtype: Weak(dtype) for dtype in LONG_DTYPES}
# These count as weak too, since NumPy's functions return them for Python numbers.
WEAK_SCALARS = (np.float64, np.int64, np.complex128)


class Rules(NamedTuple):
    """The dtype rules of a class of array."""

    narrows: bool  # a float64 or complex128 that no operand brought is float32 or complex64

    def named(self, dtype: DTypeLike | None, source: Kind | None = None) -> DType:
        """Resolve a `dtype` argument, for converting data of the kind `source`."""
        if self.narrows:
            return as_dtype(dtype, source)  # type: ignore[arg-type]
        named = np.dtype(dtype)
        if not named.isnative:  # its bytes would come out in the wrong order
            raise UnsupportedError(
                f"an array's bytes are in the machine's order, and {named} is not"
            )
        return as_dtype(named)

    def float_dtype(self, kind: Kind) -> DType:
        """Find the dtype of a mean, or of a quotient."""
        return float_dtype(kind) if self.narrows or kind in INEXACT else FLOAT64


TENSOR_RULES, NUMPY_RULES = Rules(narrows=True), Rules(narrows=False)


def as_dtype(dtype: DTypeLike, source: Kind | None = None) -> DType:
    """Resolve `dtype` to a supported dtype in native byte order, or raise UnsupportedError.

    `float` and `complex` mean float32 and complex64, unless the data to convert, of the kind
    `source`, has 64 bits of its own.
    """
    if isinstance(dtype, type) and dtype in PYTHON_DEFAULTS:
        return as_dtype(np.dtype(dtype)) if brings_64_bits(source) else PYTHON_DEFAULTS[dtype]
    named = np.dtype(dtype)
    if named.kind in "buifc":
        # By kind and size, so that big-endian data and C's aliases map to one object.
        native = np.dtype(f"{named.kind}{named.itemsize}")
        if native in ALL:
            return native
    raise UnsupportedError(
        f"dtype {named} is not supported: tensors hold bools and numbers to 64 bits"
    )


def brings_64_bits(*kinds: Kind | None) -> bool:
    """Tell whether any operand has a 64-bit dtype of its own, which is not a weak one."""
    return any(isinstance(x, np.dtype) and x.newbyteorder("=") in LONG_DTYPES for x in kinds)


def is_default(dtype: DTypeLike | None, *sources: Kind | None) -> bool:
    """Tell whether converting `sources` to `dtype` gives weak integers, if it gives 64-bit ones."""
    return (dtype is None or dtype is int) and not brings_64_bits(*sources)


def numpy_result(*kinds: Kind) -> DType:
    """Find the common dtype of operands, by NumPy's rules."""
    examples = [x(0) if isinstance(x, type) else x.dtype if type(x) is Weak else x for x in kinds]
    return as_dtype(np.result_type(*examples))


# These caches are typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=4096, typed=True)
def promote(*kinds: Kind) -> DType:
    """Find the common dtype of a plain tensor's operands: NumPy's, without an unasked float64."""
    dtype = numpy_result(*kinds)
    return dtype if brings_64_bits(*kinds) else SINGLES.get(dtype, dtype)


@lru_cache(maxsize=4096, typed=True)
def shared_dtype(*kinds: Kind) -> DType | None:
    """Find the dtype that all array operands have, if promotion keeps it. Else return None."""
    held = {x.dtype if type(x) is Weak else x for x in kinds if not isinstance(x, type)}
    if len(held) != 1 or any(isinstance(x, type) and x not in PYTHON_DEFAULTS for x in kinds):
        return None
    return promote(*kinds) if {promote(*kinds)} == held else None


def float_dtype(kind: Kind) -> DType:
    """Find the dtype of a float function's result."""
    return promote(kind, float)


@lru_cache(maxsize=4096, typed=True)
def stays_weak(*kinds: Kind) -> bool:
    """Tell whether a 64-bit integer result of these operands is weak."""
    return not brings_64_bits(promote(BOOL, *[x for x in kinds if isinstance(x, np.dtype)]))


def are_integers(*kinds: Kind) -> bool:
    return not any(numpy_result(kind) in INEXACT for kind in kinds)
