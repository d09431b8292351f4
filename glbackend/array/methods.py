"""What a tensor has in common with a NumPy array: methods, dispatch, printing and copying."""

import hashlib
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import printing
from glbackend.core.dtypes import as_dtype

if TYPE_CHECKING:
    from glbackend.array.tensor import Tensor


def _method(function: Callable[..., Any]) -> Callable[..., "Tensor"]:
    """A method with the arguments of NumPy's `function`, which hands the call back to us."""

    def method(self: "Tensor", /, *arguments: Any, **options: Any) -> "Tensor":
        if options.get("dtype") is not None:
            options["dtype"] = as_dtype(options["dtype"])
        return function(self, *arguments, **options)

    method.__name__ = function.__name__
    method.__doc__ = f"`np.{function.__name__}` of the tensor, with the same further arguments."
    return method


class ArrayMethods:
    """A part of `Tensor`, which is what `self` always is."""

    __slots__ = ()

    all = _method(np.all)
    any = _method(np.any)
    argmax = _method(np.argmax)
    argmin = _method(np.argmin)
    conj = _method(np.conj)
    cumprod = _method(np.cumprod)
    cumsum = _method(np.cumsum)
    dot = _method(np.dot)
    max = _method(np.max)
    mean = _method(np.mean)
    min = _method(np.min)
    prod = _method(np.prod)
    ravel = _method(np.ravel)
    round = _method(np.round)
    squeeze = _method(np.squeeze)
    std = _method(np.std)
    sum = _method(np.sum)
    swapaxes = _method(np.swapaxes)
    var = _method(np.var)

    @property
    def itemsize(self: Any) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self: Any) -> int:
        """The bytes of all elements, as a NumPy array would hold them."""
        return self.size * self.itemsize

    @property
    def real(self: Any) -> "Tensor":
        """The real part: the tensor itself, or a read-only value if it is complex."""
        return np.real(self)

    @property
    def imag(self: Any) -> "Tensor":
        """The imaginary part, read-only."""
        return np.imag(self)

    def astype(
        self: Any, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True
    ) -> "Tensor":
        """The tensor in another dtype, if NumPy's rule `casting` allows it."""
        if not np.can_cast(self.dtype, as_dtype(dtype), casting):
            raise TypeError(f"cannot cast {self.dtype} to {as_dtype(dtype)} by rule {casting!r}")
        return self.__array_namespace__().astype(self, dtype, copy=copy)

    def clip(
        self: Any, min: Any = None, max: Any = None, out: Any = None, **options: Any
    ) -> "Tensor":
        """The tensor held between `min` and `max`. `None` is no bound."""
        return np.clip(self, min, max, out, **options)

    def copy(self: Any, order: Any = "C") -> "Tensor":
        """A tensor that no write to this one reaches. Nothing is copied until one is written."""
        return np.copy(self, order)  # type: ignore[return-value]

    def flatten(self: Any, order: Any = "C") -> "Tensor":
        """A copy with one axis."""
        return self.ravel(order).copy()

    def reshape(self: Any, shape: Any, /, *sizes: int, **options: Any) -> "Tensor":
        """The elements in a shape, given as one tuple or size by size. A view if strides allow."""
        return np.reshape(self, (shape, *sizes) if sizes else shape, **options)  # type: ignore[return-value]

    def transpose(self: Any, axes: Any = None, /, *others: int) -> "Tensor":
        """A view with the axes in an order, given as one tuple or one by one; or else reversed."""
        return np.transpose(self, (axes, *others) if others else axes)  # type: ignore[return-value]

    def __array_ufunc__(
        self: Any, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any
    ) -> Any:
        return self.__array_namespace__().numpy_calls.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(
        self: Any,
        function: Callable[..., Any],
        types: Collection[type],
        arguments: tuple[Any, ...],
        options: dict[str, Any],
    ) -> Any:
        call = self.__array_namespace__().numpy_calls.call_function
        return call(self.device, function, types, arguments, options)

    def __repr__(self: Any) -> str:
        return printing.as_repr(self)

    def __str__(self: Any) -> str:
        return printing.as_str(self)

    def __format__(self: Any, spec: str) -> str:
        if not spec:
            return str(self)
        if self.ndim:
            raise TypeError(f"the format {spec!r} needs a 0-d tensor, not the shape {self.shape}")
        return format(self.item(), spec)

    def __copy__(self) -> "Tensor":
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Tensor":
        return self.copy()

    def __reduce__(self: Any) -> tuple[Any, ...]:
        pickling = self.__array_namespace__().pickling
        return pickling.load_tensor, pickling.saved_fields(self)

    def __sizeof__(self) -> int:
        """With the elements, wherever they are: Dask weighs its chunks by this."""
        return object.__sizeof__(self) + self.nbytes

    def __dask_tokenize__(self: Any) -> tuple[Any, ...]:
        digest = hashlib.sha256(self.numpy().tobytes()).hexdigest()
        return "glbackend.Tensor", repr(self.device), self.dtype.name, self.shape, digest
