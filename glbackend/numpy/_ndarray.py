"""The array: a tensor whose operators follow NumPy's rules."""

import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from importlib import import_module
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Self, TypeAlias, overload

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import operands, printing, products
from glbackend.array.backend import default_backend
from glbackend.array.base import BackendBase, TensorBase
from glbackend.array.shapes import check_order
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor, declines
from glbackend.core.dtypes import BOOL, DType
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, ShapeLike, as_shape, contiguous
from glbackend.graph import build
from glbackend.numpy._memory import MemoryMethods
from glbackend.numpy._rules import follows_numpy, numpy_dtype
from glbackend.ops import arithmetic, bitwise, comparison, division, exponential
from glbackend.ops.record import Op

_Binary: TypeAlias = Callable[["ndarray", Any], "ndarray"]
_NO_PARAMS: dict[str, Any] = {}
_OWN_VALUES = {np.divmod, np.floor_divide, np.matmul, np.power}  # these are more than their ops


# Typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=1024, typed=True)
def _needs_no_cast(function: np.ufunc, op: Op, dtype: DType, other: DType | type) -> bool:
    """Whether NumPy computes in `dtype` too, so that a plain tensor's op gives its answer."""
    is_alike = other in (int, float) if isinstance(other, type) else other == dtype
    if function in _OWN_VALUES or dtype not in op.dtypes or not is_alike:
        return False
    return function.resolve_dtypes((dtype, other, None))[:2] == (dtype, dtype)


def _kind(value: Any) -> DType | type:
    return value.dtype if isinstance(value, TensorBase) else type(value)


def _operator(function: np.ufunc, op: Op, reflected: bool = False) -> _Binary:
    """`op` spares the commonest operands the way through NumPy's dispatch."""

    def method(self: "ndarray", other: Any) -> "ndarray":
        inputs = (other, self) if reflected else (self, other)
        if _needs_no_cast(function, op, self.dtype, _kind(other)):
            backend = self._backend
            return ndarray(backend, operands.elementwise(backend, op, inputs, _NO_PARAMS))
        if isinstance(other, str | None) and function in (np.equal, np.not_equal):
            return self._new(build.constant(function is np.not_equal, BOOL, self.shape))
        if declines(self, op, other) and type(other) is not range:
            return NotImplemented
        return function(*inputs)

    return method


def _operators(name: str, function: np.ufunc, op: Op) -> tuple[_Binary, ...]:
    """The methods for `x op y`, `y op x` and `x op= y`."""
    plain, forward = getattr(Tensor, f"__i{name}__"), _operator(function, op)

    def in_place(self: "ndarray", other: Any) -> "ndarray":
        if self._is_scalar:
            return forward(self, other)
        if _needs_no_cast(function, op, self.dtype, _kind(other)):
            return plain(self, other)
        return function(self, other, out=self)

    return forward, _operator(function, op, reflected=True), in_place


def _unary(function: np.ufunc, op: Op) -> Callable[["ndarray"], "ndarray"]:
    def method(self: "ndarray") -> "ndarray":
        if self.dtype not in op.dtypes:
            return function(self)
        return ndarray(self._backend, operands.elementwise(self._backend, op, (self,), _NO_PARAMS))

    return method


class ndarray(MemoryMethods):
    """An array on a `Backend`, whose operators and methods follow NumPy's rules.

    It is a `gl.Tensor`. `gl.asarray` and `asarray` go between the two with no copy.
    """

    __slots__ = ()
    _copies_at_0d_arrays = True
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
            if not follows_numpy():
                raise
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

    def __matmul__(self, other: Any) -> "ndarray":
        if type(other) is ndarray and other.dtype == self.dtype and self.dtype.kind != "b":
            return products.matmul(self, self, other)
        return _matmul(self, other)

    def __imatmul__(self, other: Any) -> "ndarray":
        Tensor.__imatmul__(self, other)
        return self

    if TYPE_CHECKING:

        def __getitem__(self, key: Any) -> "ndarray": ...
        def __iter__(self) -> Iterator["ndarray"]: ...
        def __divmod__(self, other: Any) -> tuple["ndarray", "ndarray"]: ...
        def __rdivmod__(self, other: Any) -> tuple["ndarray", "ndarray"]: ...
    else:
        __divmod__ = _operator(np.divmod, division.REMAINDER)
        __rdivmod__ = _operator(np.divmod, division.REMAINDER, reflected=True)

    __rmatmul__ = _operator(np.matmul, arithmetic.ADD, reflected=True)
    __neg__ = _unary(np.negative, arithmetic.NEGATIVE)
    __pos__ = _unary(np.positive, arithmetic.POSITIVE)
    __abs__ = _unary(np.absolute, arithmetic.ABS)
    __invert__ = _unary(np.invert, bitwise.BITWISE_INVERT)
    __add__, __radd__, __iadd__ = _operators("add", np.add, arithmetic.ADD)
    __sub__, __rsub__, __isub__ = _operators("sub", np.subtract, arithmetic.SUBTRACT)
    __mul__, __rmul__, __imul__ = _operators("mul", np.multiply, arithmetic.MULTIPLY)
    __truediv__, __rtruediv__, __itruediv__ = _operators("truediv", np.divide, division.DIVIDE)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(
        "floordiv", np.floor_divide, division.FLOOR_DIVIDE
    )
    __mod__, __rmod__, __imod__ = _operators("mod", np.remainder, division.REMAINDER)
    __pow__, __rpow__, __ipow__ = _operators("pow", np.power, exponential.POW)
    __and__, __rand__, __iand__ = _operators("and", np.bitwise_and, bitwise.BITWISE_AND)
    __or__, __ror__, __ior__ = _operators("or", np.bitwise_or, bitwise.BITWISE_OR)
    __xor__, __rxor__, __ixor__ = _operators("xor", np.bitwise_xor, bitwise.BITWISE_XOR)
    __lshift__, __rlshift__, __ilshift__ = _operators(
        "lshift", np.left_shift, bitwise.BITWISE_LEFT_SHIFT
    )
    __rshift__, __rrshift__, __irshift__ = _operators(
        "rshift", np.right_shift, bitwise.BITWISE_RIGHT_SHIFT
    )
    __lt__ = _operator(np.less, comparison.LESS)
    __le__ = _operator(np.less_equal, comparison.LESS_EQUAL)
    __gt__ = _operator(np.greater, comparison.GREATER)
    __ge__ = _operator(np.greater_equal, comparison.GREATER_EQUAL)
    __eq__ = _operator(np.equal, comparison.EQUAL)  # type: ignore[assignment]
    __ne__ = _operator(np.not_equal, comparison.NOT_EQUAL)  # type: ignore[assignment]
    __hash__ = Tensor.__hash__


ndarray.__module__ = "glbackend.numpy"
_matmul = _operator(np.matmul, arithmetic.ADD)


def _blank(
    shape: ShapeLike, dtype: DTypeLike = float, *, order: Any = None
) -> tuple[BackendBase, Storage, Layout | None]:
    check_order(order)
    backend, zeros = default_backend(), build.constant(0, numpy_dtype(dtype), as_shape(shape))
    return backend, Storage(backend._engine.admit(zeros)), None if zeros.shape else contiguous(())
