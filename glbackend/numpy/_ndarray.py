"""The array: a tensor whose operators follow NumPy's rules."""

from collections.abc import Sequence
from importlib import import_module
from types import GenericAlias
from typing import Any, Self, overload

from numpy.typing import DTypeLike

from glbackend.array import aliases, printing
from glbackend.array.base import BackendBase
from glbackend.array.default_backend import default_backend
from glbackend.array.indexing import warn_of_lost_imaginary_part
from glbackend.array.order import (
    arranged,
    as_stored,
    column_major,
    dense,
    letter_of,
    named,
    order_of,
    turned_back,
)
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, NUMPY_RULES
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, ShapeLike, as_shape, contiguous
from glbackend.graph import build
from glbackend.numpy._memory import MemoryMethods
from glbackend.numpy._operators import make_public
from glbackend.numpy._rules import numpy_dtype
from glbackend.ops.comparison import EQUAL, NOT_EQUAL
from glbackend.ops.record import Op


class ndarray(MemoryMethods):
    """An array on a `Backend`, whose operators and methods follow NumPy's rules.

    It is a `gl.Tensor`. `gl.asarray` and `asarray` go between the two with no copy.
    """

    __slots__ = ()
    _copies_at_0d_arrays = _gives_scalars = True
    _rules = NUMPY_RULES
    __array_priority__ = 101

    @overload
    def __init__(
        self, shape: ShapeLike, dtype: DTypeLike = float, *, order: Any = None
    ) -> None: ...
    @overload
    def __init__(
        self,
        backend: BackendBase,
        storage: Storage,
        layout: Layout | None = None,
        writable: bool = True,
        weak: bool = False,
        /,
    ) -> None: ...

    def __init__(self, *arguments: Any, **options: Any) -> None:
        if not (arguments and isinstance(arguments[0], BackendBase)):
            arguments, options = _blank(*arguments, **options), {}
        Tensor.__init__(self, *arguments, **options)

    def __class_getitem__(cls, parameters: Any) -> GenericAlias:
        return GenericAlias(cls, parameters)

    def astype(
        self,
        dtype: DTypeLike | None,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        """Convert the array to another dtype, if NumPy's rule `casting` allows it.

        For a dtype that no tensor has, such as `str`, the result is one of NumPy's arrays.
        """
        letter = letter_of(order, "K")
        try:
            wanted, source = numpy_dtype(dtype), self
        except UnsupportedError:
            return self.numpy().astype(dtype, order, casting)  # type: ignore[return-value]
        if self.dtype.kind == "c" and wanted.kind not in "cb" and casting == "unsafe":
            warn_of_lost_imaginary_part()
            source, copy = self.real, True
        if not copy and wanted == self.dtype and self._is_in_order(letter):
            return self
        axes = named(letter, self)
        return turned_back(Tensor.astype(as_stored(source, axes), wanted, casting=casting), axes)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        """Return `glbackend.numpy`, in the form that has 0-d arrays in place of scalars."""
        Tensor.__array_namespace__(self, api_version=api_version)
        return import_module("glbackend.numpy.array_api")

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """A read-only snapshot, for Pillow and others that never call `__array__`."""
        base, offset, strides = aliases.bytes_shown(self)
        is_whole = base is self and self._layout is None
        if is_whole or not getattr(base._storage, "shows_strides", False):
            array = self.__array__()
            return array.__array_interface__ | {"data": array.ravel("K"), "strides": array.strides}
        # NumPy's `as_strided` may follow, and step by those strides anywhere in the storage.
        whole = Tensor(self._backend, base._storage).__array__()
        view = {"shape": self.shape, "typestr": self.dtype.str, "descr": self.dtype.descr}
        return {"version": 3, "data": whole, "offset": offset, "strides": strides, **view}

    @property
    def data(self) -> memoryview:
        """A read-only snapshot of the elements, as a buffer."""
        return self.__array__().data

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Let a vector pass for a `Sequence`, which scikit-learn's parameter grids insist on.

        A matrix must not, or pandas would read it row by row.
        """
        return _Vector if self.ndim == 1 else type(self)

    def __repr__(self) -> str:
        return printing.as_numpy_repr(self)

    def _declined(self, op: Op, other: object) -> Any:
        if isinstance(other, str | None) and op in (EQUAL, NOT_EQUAL):
            answer = self._new(build.constant(op is NOT_EQUAL, BOOL, self.shape))
            return arranged(answer, order_of(self))
        return NotImplemented


class Uploaded(ndarray):
    """Stands for NumPy's own array in a jitted function. It defers to a plain tensor's rules."""

    __slots__ = ()
    __array_priority__ = 99


@Sequence.register
class _Vector(ndarray):
    """The class that a vector claims to have, so that it counts as a `Sequence`."""

    __slots__ = ()


ndarray.__module__ = "glbackend.numpy"
# Error messages have only this name, and "expected numpy.ndarray, got ndarray" would not help.
ndarray.__name__ = _Vector.__name__ = "glbackend.numpy.ndarray"
make_public(ndarray)


def _blank(
    shape: ShapeLike, dtype: DTypeLike = float, *, order: Any = None
) -> tuple[BackendBase, Storage, Layout | None]:
    """Make the backend, storage and layout of `ndarray(shape, dtype)`, which holds zeros."""
    backend, sizes = default_backend(), as_shape(shape)
    axes = column_major(sizes) if letter_of(order, "C") == "F" else None
    zeros = build.constant(0, numpy_dtype(dtype), sizes[::-1] if axes else sizes)
    layout = dense(sizes, axes) if axes else None if sizes else contiguous(())
    return backend, Storage(backend._engine.admit(zeros)), layout
