"""What a tensor has in common with a NumPy array: methods, dispatch, printing and copying."""

import hashlib
from collections.abc import Callable, Collection
from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import printing, protocols, reductions, shapes, shortcuts
from glbackend.array.base import TensorBase
from glbackend.array.reductions import Axes
from glbackend.core.dtypes import UINT32, as_dtype
from glbackend.core.errors import UnsupportedError
from glbackend.graph import build, checks
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.comparison import MAXIMUM, MINIMUM

_Method = Callable[..., Any]
_RUNNING = (np.cumsum, np.cumprod)


def _numpys(function: Callable[..., Any]) -> _Method:
    """The method that is NumPy's `function`, which hands the call back to `numpy_calls`."""

    def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
        if options.get("dtype") is int and function in _RUNNING and self.dtype.kind != "c":
            self = self.astype(options.pop("dtype"))  # so that a total that does not fit raises
        if options.get("dtype") is not None:
            options["dtype"] = as_dtype(options["dtype"], self.dtype)
        return function(self, *arguments, **options)

    method.__name__ = function.__name__
    method.__doc__ = f"`np.{function.__name__}` of the tensor, with the same further arguments."
    return method


def _or_numpys(function: Callable[..., Any]) -> Callable[[_Method], _Method]:
    """The decorated method serves its own parameters, and NumPy's `function` any others."""

    def decorate(ours: _Method) -> _Method:
        parameters = list(signature(ours).parameters.values())[1:]
        names = {parameter.name for parameter in parameters}
        positional = sum(parameter.kind != Parameter.KEYWORD_ONLY for parameter in parameters)
        general = _numpys(function)

        def method(self: TensorBase, /, *arguments: Any, **options: Any) -> Any:
            if len(arguments) <= positional and options.keys() <= names:
                try:
                    return ours(self, *arguments, **options)
                except UnsupportedError:
                    pass
            return general(self, *arguments, **options)

        method.__name__, method.__doc__ = general.__name__, general.__doc__
        return method

    return decorate


class ArrayMethods(TensorBase):
    __slots__ = ()

    conj = _numpys(np.conj)
    cumprod = _numpys(np.cumprod)
    cumsum = _numpys(np.cumsum)
    dot = _numpys(np.dot)
    ravel = _numpys(np.ravel)
    round = _numpys(np.round)
    squeeze = _numpys(np.squeeze)

    @_or_numpys(np.all)
    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return reductions.logical("all", MULTIPLY, self, axis, keepdims)

    @_or_numpys(np.any)
    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return reductions.logical("any", ADD, self, axis, keepdims)

    @_or_numpys(np.argmax)
    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        return reductions.position("argmax", MAXIMUM, self, axis, keepdims)

    @_or_numpys(np.argmin)
    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        return reductions.position("argmin", MINIMUM, self, axis, keepdims)

    @_or_numpys(np.max)
    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return reductions.extreme("max", MAXIMUM, self, axis, keepdims)

    @_or_numpys(np.min)
    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return reductions.extreme("min", MINIMUM, self, axis, keepdims)

    @_or_numpys(np.mean)
    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return reductions.average(self, axis, keepdims)

    @_or_numpys(np.prod)
    def prod(
        self, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
    ) -> Self:
        return reductions.total("prod", MULTIPLY, self, axis, dtype, keepdims)

    @_or_numpys(np.sum)
    def sum(
        self, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
    ) -> Self:
        return reductions.total("sum", ADD, self, axis, dtype, keepdims)

    @_or_numpys(np.std)
    def std(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Self:
        return reductions.spread("std", self, axis, ddof, keepdims)

    @_or_numpys(np.var)
    def var(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Self:
        return reductions.spread("var", self, axis, ddof, keepdims)

    @_or_numpys(np.swapaxes)
    def swapaxes(self, axis1: int, axis2: int) -> Self:
        return shapes.swap_axes(self, axis1, axis2)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all elements, as a NumPy array would hold them."""
        return self.size * self.itemsize

    @property
    def real(self: Any) -> Any:
        """The real part: the tensor itself, or a read-only value if it is complex."""
        return np.real(self)

    @property
    def imag(self: Any) -> Any:
        """The imaginary part, read-only."""
        return np.imag(self)

    @property
    def T(self) -> Self:
        """A view with the axes reversed."""
        return self._view(self._strided.permuted(range(self.ndim)[::-1]))

    @property
    def mT(self) -> Self:
        """A view with the last two axes swapped."""
        return shapes.matrix_transpose(self)

    def tolist(self) -> Any:
        """The value, as nested lists of Python numbers."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if isinstance(value := shortcuts.known_value(self), np.generic):
            return value.item()
        if self.size != 1:
            raise ValueError(f"a tensor of shape {self.shape} is not one number")
        return self.numpy().item()

    def astype(self, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True) -> Self:
        """The tensor in another dtype, if NumPy's rule `casting` allows it."""
        if dtype is None:
            raise UnsupportedError("astype needs a dtype, not None")
        wanted = as_dtype(dtype, self.dtype)
        if casting != "unsafe" and not np.can_cast(self.dtype, wanted, casting):
            raise UnsupportedError(f"cannot cast {self.dtype} to {wanted} by rule {casting!r}")
        if not copy and wanted == self.dtype:
            return self
        if dtype is int and self.dtype == UINT32:
            node = checks.narrowed(self._node, wanted, reductions.INT_IS_32_BITS)
            return self._new(node)._as_array(self)
        return self._new(build.cast(self._node, wanted))._as_array(self)

    def clip(self: Any, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        """The tensor held between `min` and `max`. `None` is no bound."""
        return np.clip(self, min, max, out, **options)

    def copy(self, order: Any = "C") -> Self:
        """A tensor that no write to this one reaches. Nothing is copied until one is written."""
        shapes.check_order(order)
        return self._new(self._node)._as_array(self)

    def flatten(self, order: Any = "C") -> Self:
        """A copy with one axis."""
        return self.ravel(order).copy()

    def reshape(self: Any, shape: Any, /, *sizes: int, **options: Any) -> Any:
        """The elements in a shape, given as one tuple or size by size. A view if strides allow."""
        shape = (shape, *sizes) if sizes else shape
        if options or shape is None:
            return np.reshape(self, shape, **options)
        return shapes.reshape(self, shape)

    def transpose(self, axes: Any = None, /, *others: int) -> Self:
        """A view with the axes in an order, given as one tuple or one by one; or else reversed."""
        return self.T if axes is None else shapes.permute(self, (axes, *others) if others else axes)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        return protocols.call_ufunc.dispatch(type(self))(self, ufunc, method, inputs, options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        arguments: tuple[Any, ...],
        options: dict[str, Any],
    ) -> Any:
        return protocols.call_function.dispatch(type(self))(
            self, function, types, arguments, options
        )

    def __repr__(self) -> str:
        return printing.as_repr(self)

    def __str__(self) -> str:
        return printing.as_str(self)

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        if self.ndim:
            raise UnsupportedError(
                f"the format {spec!r} needs a 0-d tensor, not the shape {self.shape}"
            )
        return format(self.item(), spec)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return protocols.pickled(self)

    def __sizeof__(self) -> int:
        """With the elements, wherever they are: Dask weighs its chunks by this."""
        return object.__sizeof__(self) + self.nbytes

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        digest = hashlib.sha256(self.numpy().tobytes()).hexdigest()
        return "glbackend.Tensor", repr(self._backend), self.dtype.name, self.shape, digest
