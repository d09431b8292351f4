"""The methods that a tensor shares with a NumPy array, and its printing and copying."""

import hashlib
from collections.abc import Callable, Collection
from functools import wraps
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
    """The type of a generated method, whose result has the class of its tensor."""

    @overload
    def __get__(self, x: None, owner: type[AnyTensor], /) -> Callable[..., AnyTensor]: ...
    @overload
    def __get__(self, x: AnyTensor, owner: Any, /) -> Callable[..., AnyTensor]: ...


def _numpys(function: Callable[..., Any], summary: str | None) -> Method:
    """Make a method that calls NumPy's `function`, which dispatches to our version of it."""

    def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
        dtype = options.get("dtype")
        if not (isinstance(dtype, type) and dtype in PYTHON_DEFAULTS) or "out" in options:
            return function(self, *arguments, **options)
        options["dtype"] = self._rules.named(dtype, self._kind)
        return function(self, *arguments, **options)._as(type(self), is_default(dtype, self._kind))

    method.__name__ = function.__name__
    method.__doc__ = f"{summary}\n\nIt takes the arguments of `numpy.{function.__name__}`."
    return cast(Method, method)


def _or_numpys(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Method]:
    """Send a call to NumPy's `function` if it has arguments that the decorated method lacks."""

    def decorate(ours: Callable[..., Any]) -> Method:
        parameters = list(signature(ours).parameters.values())[1:]
        names = {parameter.name for parameter in parameters}
        positional = sum(parameter.kind != Parameter.KEYWORD_ONLY for parameter in parameters)
        general: Any = _numpys(function, ours.__doc__)

        @wraps(ours)
        def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
            if len(arguments) <= positional and options.keys() <= names and self.ndim:
                try:
                    return ours(self, *arguments, **options)
                except UnsupportedError:
                    pass
            return general(self, *arguments, **options)

        method.__doc__ = general.__doc__
        return cast(Method, method)

    return decorate


class ArrayMethods(TensorBase):
    """The methods of both `Tensor` and `glbackend.numpy.ndarray`."""

    __slots__ = ()

    argpartition = _numpys(np.argpartition, "Find the indices that partition `axis` around `kth`.")
    argsort = _numpys(np.argsort, "Find the indices that sort the tensor along `axis`.")
    choose = _numpys(np.choose, "Use each element as an index into the list `choices`.")
    cumprod = _numpys(np.cumprod, "Compute the running product along `axis`, or of all elements.")
    cumsum = _numpys(np.cumsum, "Compute the running sum along `axis`, or of all elements.")
    diagonal = _numpys(
        np.diagonal, "View the diagonal at `offset`, of the axes `axis1` and `axis2`."
    )
    dot = _numpys(np.dot, "Compute the dot product with `b`.")
    ravel = _numpys(np.ravel, "Flatten the tensor to one axis, as a view if it is contiguous.")
    repeat = _numpys(np.repeat, "Repeat each element `repeats` times along `axis`.")
    round = _numpys(np.round, "Round to `decimals` places, with ties to even.")
    searchsorted = _numpys(np.searchsorted, "Find where `v` belongs in this sorted vector.")
    squeeze = _numpys(
        np.squeeze, "View the tensor without `axis`, or without all axes of length 1."
    )
    take = _numpys(np.take, "Take the elements at `indices`, along `axis` or counted flat.")
    trace = _numpys(np.trace, "Sum the diagonal at `offset`, of the axes `axis1` and `axis2`.")

    @_or_numpys(np.all)
    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Test whether every element along `axis` is true, by default over all axes."""
        return reductions.logical("all", MULTIPLY, self, axis, keepdims)

    @_or_numpys(np.any)
    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Test whether any element along `axis` is true, by default over all axes."""
        return reductions.logical("any", ADD, self, axis, keepdims)

    @_or_numpys(np.argmax)
    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """Find the index of the first maximum along `axis`, or in the flattened tensor."""
        return reductions.position("argmax", MAXIMUM, self, axis, keepdims)

    @_or_numpys(np.argmin)
    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """Find the index of the first minimum along `axis`, or in the flattened tensor."""
        return reductions.position("argmin", MINIMUM, self, axis, keepdims)

    @_or_numpys(np.max)
    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Find the maximum along `axis`, by default over all axes. NaN propagates."""
        return reductions.extreme("max", MAXIMUM, self, axis, keepdims)

    @_or_numpys(np.min)
    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Find the minimum along `axis`, by default over all axes. NaN propagates."""
        return reductions.extreme("min", MINIMUM, self, axis, keepdims)

    @_or_numpys(np.mean)
    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Compute the mean along `axis`, by default over all axes."""
        return reductions.average(self, axis, keepdims)

    @_or_numpys(np.prod)
    def prod(
        self, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
    ) -> Self:
        """Multiply the elements along `axis`, by default over all axes."""
        return reductions.total("prod", MULTIPLY, self, axis, dtype, keepdims)

    @_or_numpys(np.sum)
    def sum(
        self, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
    ) -> Self:
        """Add up the elements along `axis`, by default over all axes."""
        return reductions.total("sum", ADD, self, axis, dtype, keepdims)

    @_or_numpys(np.std)
    def std(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Compute the standard deviation along `axis`, by default over all axes."""
        return reductions.spread("std", self, axis, 0, keepdims)

    @_or_numpys(np.var)
    def var(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Compute the variance along `axis`, by default over all axes."""
        return reductions.spread("var", self, axis, 0, keepdims)

    @_or_numpys(np.swapaxes)
    def swapaxes(self, axis1: int, axis2: int) -> Self:
        """View the tensor with two axes swapped."""
        return shapes.swap_axes(self, axis1, axis2)

    @property
    def itemsize(self) -> int:
        """Return the size of one element, in bytes."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """Return the bytes that a NumPy array of this shape and dtype would take."""
        return self.size * self.itemsize

    @property
    def real(self) -> Self:
        """View the real parts. Assigning to them writes to the tensor."""
        return aliases.real_part(self) if self.dtype.kind == "c" else self

    @real.setter
    def real(self: Any, values: Any) -> None:
        self.real[...] = values

    @property
    def imag(self) -> Self:
        """View the imaginary parts. For a real tensor they are read-only zeros."""
        return _numpy.imag(self)

    @imag.setter
    def imag(self: Any, values: Any) -> None:
        self.imag[...] = values

    @property
    def T(self) -> Self:
        """View the tensor with its axes reversed."""
        return self._view(self._strided.permuted(range(self.ndim)[::-1]))

    @property
    def mT(self) -> Self:
        """View the tensor with its last two axes swapped, as for a stack of matrices."""
        return shapes.matrix_transpose(self)

    def tolist(self) -> Any:
        """Compute the tensor, and return it as nested lists of Python numbers."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """Compute the tensor, and return its one element as a Python number.

        Raises:
            ValueError: The tensor does not have exactly one element.
        """
        if (host := self._host) is not None and host.size == 1 and active.get() is None:
            return host.item()
        if self.size != 1:
            raise ValueError(f"a tensor of shape {self.shape} is not one number")
        return self.numpy().item()

    def astype(self, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True) -> Self:
        """Convert the elements to another dtype.

        Args:
            dtype: The new dtype. On a plain tensor, `float` and `complex` mean float32 and
                complex64, unless the data has 64 bits of its own.
            casting: NumPy's rule for which conversions are allowed, such as "safe".
            copy: If False, a tensor that has the dtype already is not copied.

        Raises:
            TypeError: The dtype is not supported, or `casting` forbids the conversion.
        """
        if dtype is None:
            raise UnsupportedError("astype needs a dtype, not None")
        wanted, weak = self._rules.named(dtype, self._kind), is_default(dtype, self._kind)
        if casting != "unsafe" and not np.can_cast(self.dtype, wanted, casting):
            raise UnsupportedError(f"cannot cast {self.dtype} to {wanted} by rule {casting!r}")
        if not copy and wanted == self.dtype:
            return self._as(type(self), weak)
        return self._new(build.cast(self._node, wanted), weak)._as_array(self)

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Self:
        """Take the slices along `axis` for which `condition` is true, as NumPy does."""
        return _numpy.compress(condition, self, axis, out)

    def conj(self) -> Self:
        """Return the complex conjugate. A real tensor is returned as it is."""
        return _numpy.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def nonzero(self) -> tuple[Self, ...]:
        """Find the indices of the nonzero elements, as a tuple with a vector for each axis."""
        return _numpy.nonzero(self)

    def partition(self: Any, kth: Any, axis: int = -1, *rest: Any, **options: Any) -> None:
        """Partition in place, so that the element at `kth` along `axis` is in sorted position."""
        self[...] = np.partition(self, kth, axis, *rest, **options)

    def put(self, indices: Any, values: Any, mode: str = "raise") -> None:
        """Write `values`, repeated as needed, at flat `indices`, as `numpy.put` does."""
        _numpy.put(self, indices, values, mode)

    def sort(self: Any, axis: int = -1, *rest: Any, **options: Any) -> None:
        """Sort the tensor in place along `axis`, with NaNs last."""
        self[...] = np.sort(self, axis, *rest, **options)

    def clip(self: Any, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        """Limit the elements to the range from `min` to `max`. None means no bound."""
        return np.clip(self, min, max, out, **options)

    def copy(self, order: Any = "C") -> Self:
        """Make a copy that is independent of later writes to this tensor.

        No memory is copied until one of the two is written. A plain tensor ignores `order`.
        """
        letter_of(order, "C")  # a plain tensor has no memory order to see
        return self._new(self._node)._as_array(self)

    def flatten(self, order: Any = "C") -> Self:
        """Copy the elements to a tensor with one axis, reading them in `order`."""
        return self.ravel(order).copy()

    def reshape(self: Any, shape: Any, /, *sizes: int, **options: Any) -> Any:
        """Give the elements a new shape, as a view if the strides allow.

        Args:
            shape: A tuple of sizes, or the first of several. One size may be -1.
            **options: NumPy's `order` and `copy`.

        Raises:
            ValueError: The shape has a different number of elements.
        """
        shape = (shape, *sizes) if sizes else shape
        if options or shape is None:
            return np.reshape(self, shape, **options)
        return shapes.reshape(self, shape)

    def transpose(self, axes: Any = None, /, *others: int) -> Self:
        """View the tensor with its axes permuted, by default reversed.

        The new order of the `axes` is one tuple, or separate arguments.
        """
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
        """Count the elements too, wherever they are stored. Dask weighs its chunks by this."""
        return object.__sizeof__(self) + self.nbytes

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        digest = hashlib.sha256(self.numpy().tobytes()).hexdigest()
        return "glbackend.Tensor", repr(self._backend), self.dtype.name, self.shape, digest
