"""What a tensor has in common with a NumPy array: methods, dispatch, printing and copying."""

import hashlib
from collections.abc import Callable, Collection
from inspect import Parameter, signature
from typing import Any, Protocol, Self, cast, overload

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import aliases, printing, protocols, reductions, shapes
from glbackend.array.base import AnyTensor, TensorBase
from glbackend.array.order import letter_of
from glbackend.array.reductions import Axes
from glbackend.core.dtypes import PYTHON_DEFAULTS, is_default
from glbackend.core.errors import UnsupportedError
from glbackend.graph import build
from glbackend.graph.derivatives import looking
from glbackend.graph.tracing import active
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.comparison import MAXIMUM, MINIMUM

_numpy: Any = np  # its stubs know only its own arrays


class Method(Protocol):
    """For type checkers: a method whose result has the class of its tensor."""

    @overload
    def __get__(self, x: None, owner: type[AnyTensor], /) -> Callable[..., AnyTensor]: ...
    @overload
    def __get__(self, x: AnyTensor, owner: Any, /) -> Callable[..., AnyTensor]: ...


def _numpys(function: Callable[..., Any]) -> Method:
    """Make the method that is NumPy's `function`, which hands the call to our version of it."""

    def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
        dtype = options.get("dtype")
        if not (isinstance(dtype, type) and dtype in PYTHON_DEFAULTS) or "out" in options:
            return function(self, *arguments, **options)
        options["dtype"] = self._rules.named(dtype, self._kind)
        return function(self, *arguments, **options)._as(type(self), is_default(dtype, self._kind))

    method.__name__ = function.__name__
    method.__doc__ = f"Call `np.{function.__name__}` on the tensor, with these further arguments."
    return cast(Method, method)


def _or_numpys(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Method]:
    """Let the decorated method serve its own parameters, and NumPy's `function` any others."""

    def decorate(ours: Callable[..., Any]) -> Method:
        parameters = list(signature(ours).parameters.values())[1:]
        names = {parameter.name for parameter in parameters}
        positional = sum(parameter.kind != Parameter.KEYWORD_ONLY for parameter in parameters)
        general: Any = _numpys(function)

        def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
            if len(arguments) <= positional and options.keys() <= names and self.ndim:
                try:
                    return ours(self, *arguments, **options)
                except UnsupportedError:
                    pass
            return general(self, *arguments, **options)

        method.__name__, method.__doc__ = general.__name__, general.__doc__
        return cast(Method, method)

    return decorate


class ArrayMethods(TensorBase):
    """The methods of both kinds of array."""

    __slots__ = ()

    argpartition = _numpys(np.argpartition)
    argsort = _numpys(np.argsort)
    choose = _numpys(np.choose)
    cumprod = _numpys(np.cumprod)
    cumsum = _numpys(np.cumsum)
    diagonal = _numpys(np.diagonal)
    dot = _numpys(np.dot)
    ravel = _numpys(np.ravel)
    repeat = _numpys(np.repeat)
    round = _numpys(np.round)
    searchsorted = _numpys(np.searchsorted)
    squeeze = _numpys(np.squeeze)
    take = _numpys(np.take)
    trace = _numpys(np.trace)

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
    def std(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return reductions.spread("std", self, axis, 0, keepdims)

    @_or_numpys(np.var)
    def var(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return reductions.spread("var", self, axis, 0, keepdims)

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
    def real(self) -> Self:
        """A view of the real parts."""
        return aliases.real_part(self) if self.dtype.kind == "c" else self

    @real.setter
    def real(self: Any, values: Any) -> None:
        self.real[...] = values

    @property
    def imag(self) -> Self:
        """A view of the imaginary parts, or read-only zeros."""
        return _numpy.imag(self)

    @imag.setter
    def imag(self: Any, values: Any) -> None:
        self.imag[...] = values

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
        if (host := self._host) is not None and host.size == 1 and active.get() is None:
            return host.item()
        if self.size != 1:
            raise ValueError(f"a tensor of shape {self.shape} is not one number")
        return self.numpy().item()

    def astype(self, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True) -> Self:
        """The tensor in another dtype, if NumPy's rule `casting` allows it."""
        if dtype is None:
            raise UnsupportedError("astype needs a dtype, not None")
        wanted, weak = self._rules.named(dtype, self._kind), is_default(dtype, self._kind)
        if casting != "unsafe" and not np.can_cast(self.dtype, wanted, casting):
            raise UnsupportedError(f"cannot cast {self.dtype} to {wanted} by rule {casting!r}")
        if not copy and wanted == self.dtype:
            return self._as(type(self), weak)
        return self._new(build.cast(self._node, wanted), weak)._as_array(self)

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Self:
        """Take the slices along `axis` for which `condition` holds."""
        return _numpy.compress(condition, self, axis, out)

    def conj(self) -> Self:
        """Conjugate the elements. Real ones give the tensor itself."""
        return _numpy.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def nonzero(self) -> tuple[Self, ...]:
        """Find, for each axis, the indices of the elements that are not zero."""
        return _numpy.nonzero(self)

    def partition(self: Any, kth: Any, axis: int = -1, *rest: Any, **options: Any) -> None:
        """Partition the tensor in place."""
        self[...] = np.partition(self, kth, axis, *rest, **options)

    def put(self, indices: Any, values: Any, mode: str = "raise") -> None:
        """Write `values`, repeated as needed, at flat `indices`."""
        _numpy.put(self, indices, values, mode)

    def sort(self: Any, axis: int = -1, *rest: Any, **options: Any) -> None:
        """Sort the tensor in place."""
        self[...] = np.sort(self, axis, *rest, **options)

    def clip(self: Any, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        """The tensor held between `min` and `max`. `None` is no bound."""
        return np.clip(self, min, max, out, **options)

    def copy(self, order: Any = "C") -> Self:
        """A tensor that no write to this one reaches. Nothing is copied until one is written."""
        letter_of(order, "C")  # a plain tensor has no memory order to see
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
        return protocols.numpy_rules().call_ufunc(ufunc, method, inputs, options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        arguments: tuple[Any, ...],
        options: dict[str, Any],
    ) -> Any:
        return protocols.numpy_rules().call_function(self, function, types, arguments, options)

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
        return format(looking(self.item), spec)

    def __copy__(self) -> Self:
        return self.copy("K")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        return protocols.pickled(self)

    def __sizeof__(self) -> int:
        """With the elements, wherever they are: Dask weighs its chunks by this."""
        return object.__sizeof__(self) + self.nbytes

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        digest = hashlib.sha256(self.numpy().tobytes()).hexdigest()
        return "glbackend.Tensor", repr(self._backend), self.dtype.name, self.shape, digest
