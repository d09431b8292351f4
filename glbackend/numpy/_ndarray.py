"""The array: a tensor whose operators follow NumPy's rules."""

import warnings
from importlib import import_module
from types import GenericAlias
from typing import Any, Self, overload

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import printing
from glbackend.array.backend import default_backend
from glbackend.array.base import BackendBase
from glbackend.array.shapes import check_order
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, NUMPY_RULES
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, ShapeLike, as_shape, contiguous
from glbackend.graph import build
from glbackend.numpy._memory import MemoryMethods
from glbackend.numpy._rules import numpy_dtype
from glbackend.ops.comparison import EQUAL, NOT_EQUAL
from glbackend.ops.record import Op


class ndarray(MemoryMethods):
    """An array on a `Backend`, whose operators and methods follow NumPy's rules.

    It is a `gl.Tensor`. `gl.asarray` and `asarray` go between the two with no copy.
    """

    __slots__ = ()
    _copies_at_0d_arrays = True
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
        """The array in another dtype, if NumPy's rule `casting` allows it.

        For a dtype that no tensor has, such as `str`, the result is one of NumPy's arrays.
        """
        check_order(order)
        try:
            wanted, source = numpy_dtype(dtype), self
        except UnsupportedError:
            return self.numpy().astype(dtype, order, casting)  # type: ignore[return-value]
        if self.dtype.kind == "c" and wanted.kind not in "cb" and casting == "unsafe":
            message = "Casting complex values to real discards the imaginary part"
            warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
            source, copy = self.real, True
        return Tensor.astype(source, wanted, casting=casting, copy=copy)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        """The `glbackend.numpy` module."""
        Tensor.__array_namespace__(self, api_version=api_version)
        return import_module("glbackend.numpy")

    def __repr__(self) -> str:
        return printing.as_numpy_repr(self)

    def _declined(self, op: Op, other: object) -> Any:
        if isinstance(other, str | None) and op in (EQUAL, NOT_EQUAL):
            return self._new(build.constant(op is NOT_EQUAL, BOOL, self.shape))
        return NotImplemented


class Uploaded(ndarray):
    """One of NumPy's own arrays in a jitted function. Beside a tensor, that one's rules hold."""

    __slots__ = ()
    __array_priority__ = 99


ndarray.__module__ = "glbackend.numpy"


def _blank(
    shape: ShapeLike, dtype: DTypeLike = float, *, order: Any = None
) -> tuple[BackendBase, Storage, Layout | None]:
    check_order(order)
    backend, zeros = default_backend(), build.constant(0, numpy_dtype(dtype), as_shape(shape))
    return backend, Storage(backend._engine.admit(zeros)), None if zeros.shape else contiguous(())
