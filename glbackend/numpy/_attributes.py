"""The objects behind an array's `flat` and `flags` attributes."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array.order import is_contiguous
from glbackend.array.shapes import visible_layout
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Array
from glbackend.numpy._rules import ndim_of


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda flat, other: compare(flat.copy(), other.copy() if type(other) is Flat else other)


class Flat:
    """An array's elements in row-major order, to index, assign to or iterate over."""

    def __init__(self, array: Any) -> None:
        self.base, self.index = array, 0

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self.index == len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __getitem__(self, key: Any) -> Any:
        return self.base.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        """Write the values, repeated or cut short to fit, as NumPy does."""
        array = self.base
        with array.device._engine.lock:
            flat = array.reshape(-1)
            if ndim_of(value):
                values = np.asarray(value, array.dtype, like=array)
                if not values.size:
                    return
                value = (
                    np.resize(values, flat[key].shape) if values.size > 1 else values.reshape(())
                )
            flat[key] = value
            if flat._storage is not array._storage:
                array[...] = flat.reshape(array.shape)

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def copy(self) -> Any:
        """Copy the elements into a vector."""
        return self.base.flatten()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return self.copy().__array__(dtype, copy)


class Flags:
    """Says whether an array is contiguous, and whether it may be written to."""

    def __init__(self, array: Tensor) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        visible_layout(self._array)
        return is_contiguous(self._array)

    contiguous = c_contiguous

    @property
    def f_contiguous(self) -> bool:
        return Flags(self._array.T).c_contiguous

    fortran = f_contiguous
    aligned = True

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def forc(self) -> bool:
        return self.f_contiguous or self.c_contiguous

    @property
    def writeable(self) -> bool:
        return self._array._writable

    @writeable.setter
    def writeable(self, wanted: bool) -> None:
        if wanted and not self._array._writable:
            raise ValueError("a read-only array cannot be made writeable; write to x.copy()")
        self._array._writable = bool(wanted)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Flags) and all(self[x] == other[x] for x in "CFW")

    def __getitem__(self, name: str) -> bool:
        short = {"A": "aligned", "C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}
        if not hasattr(Flags, attribute := short.get(name, name.lower())):
            raise KeyError(name)
        return getattr(self, attribute)
