"""State that is compared by its content: NumPy's arrays, random generators and iterators."""

import array
import operator
import pickle
import random
import sys
import weakref
from collections.abc import Iterator
from io import IOBase
from itertools import count
from typing import Any

import numpy as np

from glbackend.core.dtypes import Array

# The attributes of an array that say nothing of its elements.
OUTLINE = {("attribute", name) for name in ("shape", "ndim", "size", "dtype")}
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)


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
    """Whether it is a class of arrays on the host, whose elements `elements_of` shows."""
    pandas, torch = sys.modules.get("pandas"), sys.modules.get("torch")
    others = [getattr(pandas, "Series", ()), getattr(pandas, "DataFrame", ())]
    others.append(getattr(torch, "Tensor", ()))
    return issubclass(kind, (np.ndarray, bytearray, memoryview, array.array, *others))


def elements_of(value: Any) -> Array:
    if hasattr(value, "detach"):  # PyTorch's, which NumPy cannot take in every dtype
        torch = sys.modules["torch"]
        is_small_float = value.is_floating_point() and value.element_size() < 4
        return (value.to(torch.float32) if is_small_float else value).numpy(force=True)
    return np.asarray(value)


def generator_state(generator: Any) -> bytes:
    """Describe a random generator of Python's or NumPy's, in a way that each draw changes."""
    if isinstance(generator, random.SystemRandom):
        return b""
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    return pickle.dumps(getattr(generator, "bit_generator", generator).state)


def shared_generators() -> list[Any]:
    """List the generators behind the functions of `random` and `numpy.random`."""
    return [random.random.__self__, np.random.random_sample.__self__]  # type: ignore[attr-defined]


def is_iterator(kind: type) -> bool:
    return issubclass(kind, Iterator) and not issubclass(kind, IOBase)


def iterator_state(iterator: Any) -> Any:
    """Describe how far an iterator has gone. None means that it does not show."""
    if type(iterator) is count:
        return repr(iterator)
    remaining = operator.length_hint(iterator, -1)
    return None if remaining < 0 else remaining
