"""Turns what users pass to `asarray` into a NumPy array of a supported dtype."""

import sys
from typing import Any

import numpy as np

from glbackend.array.base import TensorBase
from glbackend.core.dtypes import (
    FLOAT32,
    PYTHON_DEFAULTS,
    SINGLES,
    Array,
    DType,
    Kind,
    as_dtype,
    brings_64_bits,
)
from glbackend.core.errors import UnsupportedError, quietly
from glbackend.graph.scalars import LateNumber


def host_array(obj: Any, dtype: DType | None, keeps_doubles: bool = False) -> Array:
    """Convert `obj` to an array, which may share its memory.

    With no `dtype`, Python's floats become float32, unless `keeps_doubles`. Arrays keep their
    dtype.
    """
    plain = _holds_python_numbers(obj)
    if not plain:
        _refuse_masks(obj)
    array = _as_array(_in_known_dtype(obj, dtype))
    if not plain:
        array = _in_known_dtype(array, dtype)
        _refuse_non_numbers(array, obj)
        found = as_dtype(array.dtype)
        return _converted(array, found if dtype is None else dtype)
    wanted = _default_dtype(obj, array) if dtype is None else dtype
    if dtype is None and not keeps_doubles:
        wanted = SINGLES.get(wanted, wanted)
    if wanted.kind not in "iu" and array.dtype.kind != "O":
        return _converted(array, wanted)
    if array.dtype == wanted:
        return array
    try:
        return np.asarray(obj, wanted)  # from the Python values, so that none wraps or rounds
    except OverflowError as error:
        raise OverflowError(f"{error}; pass a dtype= that holds it") from None


def brought_dtype(obj: Any) -> Kind | None:
    """Find the dtype that `obj` has of its own, or None for Python's numbers."""
    if isinstance(obj, TensorBase):
        return obj._kind
    if isinstance(obj, LateNumber):
        obj = obj.example
    if isinstance(own := getattr(obj, "dtype", None), np.dtype):
        return own
    if _holds_python_numbers(obj):
        return None
    if isinstance(obj, list | tuple):
        found = [x for x in map(brought_dtype, obj) if isinstance(x, np.dtype)]
        return next((x for x in found if brings_64_bits(x)), None)
    return _as_array(_in_known_dtype(obj, FLOAT32)).dtype


def _in_known_dtype(obj: Any, wanted: DType | None) -> Any:
    """Convert bfloat16 or float8 to float32, or refuse it if no dtype is `wanted`."""
    own: Any = getattr(obj, "dtype", None)
    if isinstance(obj, _loaded_class("torch", "Tensor")):
        if not (own.is_floating_point and own.itemsize < 4 and str(own) != "torch.float16"):
            return obj
    elif not (isinstance(own, np.dtype) and own.type.__module__ == "ml_dtypes"):
        return obj
    if wanted is None:
        raise UnsupportedError(
            f"tensors have no dtype {str(own).removeprefix('torch.')}; pass dtype=gl.float32 to "
            "asarray, which holds every value of it"
        )
    return np.asarray(obj).astype(FLOAT32) if isinstance(own, np.dtype) else obj.float()


def _default_dtype(numbers: Any, array: Array) -> DType:
    """Choose the dtype for Python's `numbers`, given the `array` that NumPy made of them."""
    kind = array.dtype.kind
    # Integers that no dtype of NumPy's holds become objects, or floats.
    if kind == "O" or (kind == "f" and (array >= 2.0**63).any()):
        others = [x for x in np.asarray(numbers, object).flat if not isinstance(x, int)]
        return np.asarray(others or 0).dtype
    return as_dtype(array.dtype)


def _as_array(obj: Any) -> Array:
    if type(obj) is np.ndarray:
        return obj
    if type(obj) is bytes:  # a buffer, which NumPy would take for a string
        return np.frombuffer(obj, np.uint8)
    if isinstance(obj, _loaded_class("torch", "Tensor")):
        return obj.numpy(force=True)  # even if it records gradients
    try:
        return np.asarray(obj)
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        raise ValueError(f"the input is ragged: its rows differ in length ({error})") from None


def _refuse_masks(obj: Any) -> None:
    """Refuse masked data, since NumPy would drop the mask and show the numbers under it."""
    if isinstance(obj, list | tuple):
        for item in obj:
            _refuse_masks(item)
    elif isinstance(obj, _loaded_class("numpy.ma", "MaskedArray")):
        raise UnsupportedError(
            "the input is masked, and a tensor has no mask; use obj.filled(value)"
        )
    elif _has_pandas_gaps(obj):
        raise UnsupportedError(
            "the input has missing values, and a tensor has no mask; use obj.fillna"
        )


def _has_pandas_gaps(obj: Any) -> bool:
    """Tell whether `obj` is a column in one of pandas's own dtypes, with a missing value."""
    own_dtype = _loaded_class("pandas.api.extensions", "ExtensionDtype")
    return isinstance(getattr(obj, "dtype", None), own_dtype) and bool(obj.isna().any())


def _refuse_non_numbers(array: Array, obj: Any) -> None:
    if array.dtype.kind in "UST":
        raise UnsupportedError(
            f"the input holds strings (dtype {array.dtype}); convert them to numbers"
        )
    if array.dtype.kind == "O":
        kinds = sorted({type(item).__name__ for item in array.flat[:100]})
        raise UnsupportedError(
            f"this {type(obj).__name__} has dtype object, holding {', '.join(kinds) or 'nothing'}; "
            "convert it to an array of numbers"
        )


def _loaded_class(module: str, name: str) -> Any:
    """Look up a class for `isinstance`, or `()` if its module has not been imported."""
    return getattr(sys.modules.get(module), name, ())


def _converted(array: Array, dtype: DType) -> Array:
    if array.dtype.kind == "b":
        array = np.asarray(array.view(np.uint8) != 0)  # Pillow's True is the byte 255
    if array.dtype.kind == "c" and dtype.kind not in "cb":
        raise UnsupportedError(
            f"{array.dtype} to {dtype} would drop the imaginary part; use real or abs"
        )
    return array if array.dtype is dtype else _cast(array, dtype)


def _cast(array: Array, dtype: DType) -> Array:
    if dtype.kind in "fc":  # too large a number is infinite, with no warning, as in any op
        return quietly().run(array.astype, dtype)
    return array.astype(dtype)


def _holds_python_numbers(obj: Any) -> bool:
    """Tell whether `obj` is a Python number, or nested lists with nothing else in them."""
    if not isinstance(obj, list | tuple):
        return isinstance(obj, (range, *PYTHON_DEFAULTS)) and not isinstance(obj, np.generic)
    return set(map(type, obj)) <= PYTHON_DEFAULTS.keys() or all(map(_holds_python_numbers, obj))
