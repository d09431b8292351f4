"""Copies of captured host arrays, with which each call checks that they have not changed."""

import array
import sys
import weakref
from typing import Any

import numpy as np

from glbackend.core.dtypes import Array

# The attributes of an array that say nothing of its elements.
OUTLINE = {("attribute", name) for name in ("shape", "ndim", "size", "dtype")}


class Snapshot:
    """An array's elements at one time. The traces that saw the same ones share it."""

    def __init__(self, elements: Array) -> None:
        self._shape, self._dtype = elements.shape, elements.dtype
        self._bytes = elements.tobytes()
        self._objects = elements.copy() if elements.dtype.hasobject else None  # keeps their ids

    @staticmethod
    def of(value: Any) -> "Snapshot":
        found = _latest.get(id(value))
        if found is None or not found.matches(value):
            found = _latest[id(value)] = Snapshot(elements_of(value))
        return found

    def matches(self, value: Any) -> bool:
        now: Any = value if type(value) is np.ndarray else elements_of(value)
        if now.shape != self._shape or now.dtype != self._dtype:
            return False
        is_buffer = now.flags.c_contiguous and now.dtype.kind in "biufc"
        return self._bytes.startswith(now if is_buffer else now.tobytes())  # with no copy

    def elements(self) -> Array:
        if self._objects is not None:
            return self._objects
        return np.frombuffer(self._bytes, self._dtype).reshape(self._shape)


_latest: weakref.WeakValueDictionary[int, Snapshot] = weakref.WeakValueDictionary()


def has_elements(kind: type) -> bool:
    """Tell whether `kind` is a class of host arrays that `elements_of` can read."""
    pandas, torch = sys.modules.get("pandas"), sys.modules.get("torch")
    others = [getattr(pandas, "Series", ()), getattr(pandas, "DataFrame", ())]
    others.append(getattr(torch, "Tensor", ()))
    return issubclass(kind, (np.ndarray, np.void, bytearray, memoryview, array.array, *others))


def elements_of(value: Any) -> Array:
    """View a host array's elements as a NumPy array. For a pandas table, hash them."""
    if hasattr(type(value), "iloc"):  # pandas's, whose columns may be of any type
        hashed = sys.modules["pandas"].util.hash_pandas_object
        return np.concatenate([hashed(x).to_numpy() for x in (value, value.axes[-1])])
    if hasattr(value, "detach"):  # PyTorch's, which NumPy cannot take in every dtype
        torch = sys.modules["torch"]
        is_small_float = value.is_floating_point() and value.element_size() < 4
        return (value.to(torch.float32) if is_small_float else value).numpy(force=True)
    return np.asarray(value)


def put_elements(value: Any, elements: Array) -> None:
    """Write `elements` into a host array, if NumPy can write to it."""
    if isinstance(value, np.ndarray):
        value[...] = elements
    elif (shared := elements_of(value)).flags.writeable:
        shared[...] = elements
