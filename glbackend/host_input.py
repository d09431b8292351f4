"""Turns what users pass to `asarray` into a NumPy array of a supported dtype."""

from typing import Any

import numpy as np

from glbackend.dtypes import COMPLEX64, FLOAT32, INT32, PYTHON_DEFAULTS, Array, DType, as_dtype

_DEFAULT_BY_KIND = {"f": FLOAT32, "i": INT32, "u": INT32, "O": INT32, "c": COMPLEX64}


def host_array(obj: Any, dtype: DType | None) -> Array:
    """`obj` as an array, which may share its memory. Only Python's own numbers are narrowed."""
    if np.ma.isMaskedArray(obj):
        raise TypeError("a tensor has no mask; choose what fills it with obj.filled(value)")
    array = np.asarray(obj)
    if not _holds_python_numbers(obj) or array.dtype.kind in "US":
        found = as_dtype(array.dtype)
        return _converted(array, found if dtype is None else dtype)
    wanted = _DEFAULT_BY_KIND.get(array.dtype.kind, array.dtype) if dtype is None else dtype
    if wanted.kind not in "iu" and array.dtype.kind != "O":
        return _converted(array, wanted)
    try:
        return np.asarray(obj, wanted)  # from the Python values, so that none wraps or rounds
    except OverflowError as error:
        raise OverflowError(f"{error}; pass a dtype= that holds it") from None


def _converted(array: Array, dtype: DType) -> Array:
    if array.dtype.kind == "c" and dtype.kind not in "cb":
        raise TypeError(f"{array.dtype} to {dtype} would drop the imaginary part; use real or abs")
    return array.astype(dtype, copy=False)


def _holds_python_numbers(obj: Any) -> bool:
    """Whether `obj` is Python numbers, nested or not, with nothing that has a dtype of its own."""
    if not isinstance(obj, list | tuple | range):
        return isinstance(obj, tuple(PYTHON_DEFAULTS)) and not isinstance(obj, np.generic)
    return set(map(type, obj)) <= PYTHON_DEFAULTS.keys() or all(map(_holds_python_numbers, obj))
