"""The array's attributes and methods that treat it as a block of memory."""

import pickle
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import aliases, shapes
from glbackend.array.order import (
    as_stored,
    copy_in_order,
    is_column_major,
    is_contiguous,
    letter_of,
    named,
    order_of,
)
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Array
from glbackend.core.layout import Shape, ShapeLike
from glbackend.graph import tracing
from glbackend.numpy._attributes import Flags, Flat
from glbackend.numpy._rules import ndim_of, numpy_dtype


class MemoryMethods(Tensor):
    __slots__ = ()

    @property
    def shape(self) -> Shape:
        """The size of each axis. Assigning to it reshapes the array, if that needs no copy."""
        host = self._host
        return (self._layout or self._storage.base).shape if host is None else host.shape

    @shape.setter
    def shape(self, sizes: ShapeLike) -> None:
        if tracing.active.get() is not None:  # the caller's own array would keep its shape
            raise tracing.refusal(
                "a traced function cannot assign to an array's shape; use reshape"
            )
        view = shapes.reshape(self, sizes)
        if view._storage is not self._storage:
            raise AttributeError(f"this view cannot take the shape {sizes} in place; use reshape")
        self._layout, self._viewed = view._layout, None

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next along each axis, as NumPy would store them."""
        base, _, strides = aliases.bytes_shown(self)
        base._storage.shows_strides = True
        for shown in (self, base):
            shapes.visible_layout(shown)
        return strides

    @property
    def flags(self) -> Flags:
        """Whether the array is contiguous, and whether it is writeable."""
        return Flags(self)

    @property
    def flat(self) -> Flat:
        """The elements in row-major order."""
        return Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        Flat(self)[:] = values

    def numpy(self) -> Array:
        """Copy the elements into a NumPy array that has the same memory order."""
        if (order := order_of(self)) is None or 0 in self._strided.strides:
            return Tensor.numpy(self)
        return Tensor.numpy(as_stored(self, order)).transpose(np.argsort(order))

    def copy(self, order: Any = "C") -> Self:
        """Copy the array. No elements move until one of the two is written to."""
        return copy_in_order(self, named(letter_of(order, "C"), self))

    def _is_in_order(self, letter: str) -> bool:
        """Tell whether the array already has the memory order that `order=letter` asks for."""
        return (
            letter == "K"
            or (letter != "F" and is_contiguous(self))
            or (letter != "C" and is_contiguous(self.T))
        )

    def view(self, dtype: DTypeLike | None = None) -> Self:
        """View the same bytes as `dtype`. Another width changes the last axis."""
        is_same = dtype is None or dtype is type(self) or dtype is self.__class__
        if not is_same and isinstance(dtype, type) and issubclass(dtype, Tensor | np.ndarray):
            raise TypeError(f"an array cannot be viewed as {dtype.__name__}; use numpy.array(a)")
        return aliases.as_bytes_of(self, self.dtype if is_same else numpy_dtype(dtype))

    def byteswap(self, inplace: bool = False) -> Self:
        """Reverse the bytes of each number, or of each part of a complex one."""
        width = self.itemsize // (2 if self.dtype.kind == "c" else 1)
        octets = self.flatten().view(np.uint8).reshape(-1, width)[:, ::-1].flatten()
        swapped = copy_in_order(octets.view(self.dtype).reshape(self.shape), named("A", self))
        if not inplace:
            return swapped
        self[...] = swapped
        return self

    def fill(self, value: Any) -> None:
        """Write one number to every element."""
        if ndim_of(value):
            raise ValueError(f"fill takes one number, not the shape {np.shape(value)}")
        self[...] = value

    def item(self, *index: Any) -> Any:
        """Read the only element, or one at a flat index or coordinates, as a Python number."""
        if not index:
            return Tensor.item(self)
        key = index[0] if len(index) == 1 else index
        return (self[key] if isinstance(key, tuple) else self.flat[key]).item()

    def setflags(self, write: bool | None = None) -> None:
        """Make the array read-only, if `write` is False."""
        if write is not None:
            self.flags.writeable = write

    def tobytes(self, order: Any = "C") -> bytes:
        """Copy the elements into a `bytes` object."""
        is_reversed = (letter := letter_of(order, "C")) == "A" and is_column_major(self)
        return self.numpy().tobytes("F" if is_reversed or letter == "F" else "C")

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Write the elements to a file: as bytes, or with `sep` as text."""
        self.numpy().tofile(fid, sep, format)

    def dumps(self) -> bytes:
        """Pickle the array."""
        return pickle.dumps(self)
