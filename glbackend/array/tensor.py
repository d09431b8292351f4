"""The tensor: Python's operators and the array protocols, on a lazy value."""

import math
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import indexing, operands, products, shortcuts
from glbackend.array.base import ArrayStandIn, BackendBase
from glbackend.array.methods import ArrayMethods
from glbackend.array.storage import Storage
from glbackend.core.dtypes import INT32, Array, Scalar
from glbackend.core.errors import UnsupportedError
from glbackend.graph import build, checks
from glbackend.graph.nodes import Node
from glbackend.graph.scalars import TracedScalar
from glbackend.ops import arithmetic, bitwise, comparison, division, exponential
from glbackend.ops.record import Op

if TYPE_CHECKING:  # a backend makes tensors, and each tensor names its backend
    from glbackend.array.backend import Backend

TensorLike: TypeAlias = "Tensor | Scalar | np.generic | Array"
_Binary: TypeAlias = Callable[["Tensor", TensorLike], "Tensor"]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
DLPACK_HOST = (1, 0)  # DLPack's device type and number for host memory

_NO_PARAMS: dict[str, Any] = {}


def _unary(op: Op) -> Callable[["Tensor"], "Tensor"]:
    return lambda self: self._apply(op, (self,))


def _operator(op: Op, reflected: bool = False) -> _Binary:
    def method(self: "Tensor", other: TensorLike) -> "Tensor":
        if type(other) not in _PLAIN_OPERANDS and declines(self, op, other):
            return NotImplemented
        inputs, backend = (other, self) if reflected else (self, other), self._backend
        return Tensor(backend, operands.elementwise(backend, op, inputs, _NO_PARAMS))

    return method


def declines(x: "Tensor", op: Op, other: object) -> bool:
    """Whether an operator is the other operand's to answer."""
    if isinstance(other, list | tuple):  # which an integer scalar repeats
        return op is arithmetic.MULTIPLY and x._is_scalar and x.dtype.kind in "iu"
    if isinstance(other, np.ndarray):
        if isinstance(other, np.matrix) and op in (arithmetic.MULTIPLY, exponential.POW):
            raise UnsupportedError(
                "for an np.matrix, * and ** are matrix products; use @, or np.asarray(matrix)"
            )
        return type(other).__array_ufunc__ is not np.ndarray.__array_ufunc__  # as one with units
    return not isinstance(other, _OPERAND_TYPES)


def _operators(op: Op) -> tuple[_Binary, _Binary, _Binary]:
    """The methods for `x op y`, `y op x` and `x op= y`."""

    plain = _operator(op)

    def in_place(self: "Tensor", other: TensorLike) -> "Tensor":
        if self._is_scalar:
            return plain(self, other)
        if isinstance(other, np.ndarray) and declines(self, op, other):
            return NotImplemented
        backend = self._backend
        with backend._engine.lock:
            result = operands.elementwise(backend, op, (self, other), _NO_PARAMS)
            if type(other) is np.int64 and self.dtype.kind == "u" and result.base.dtype == INT32:
                message = f"{op.name} in place with an np.int64 does not fit {self.dtype}"
                result = Storage(checks.narrowed(result.base, self.dtype, message))
            if not (type(result) is shortcuts.Piece and shortcuts.took_result(self, result)):
                self._take_result(op.name, result.base)
        return self

    return plain, _operator(op, reflected=True), in_place


class Tensor(ArrayMethods):
    """An array on a `Backend`. Make one with `asarray`; work on it runs when a value is needed."""

    __slots__ = ()
    __array_priority__ = 100  # for libraries that rank arrays by it, as Dask does
    _backend: "Backend"

    def _apply(self, op: Op, inputs: tuple[Any, ...]) -> "Tensor":
        backend = self._backend
        return Tensor(backend, operands.elementwise(backend, op, inputs, _NO_PARAMS))

    def _take_result(self, name: str, result: Node) -> None:
        """Finish an in-place operator."""
        shape, dtype = self.shape, self.dtype
        if result.shape != shape:
            raise ValueError(f"{name} in place would turn {shape} into {result.shape}")
        if result.dtype != dtype and not np.can_cast(result.dtype, dtype, "same_kind"):
            raise TypeError(f"{name} in place would turn {dtype} into {result.dtype}")
        self._overwrite(build.cast(result, dtype))

    @property
    def device(self) -> "Backend":
        """The backend that holds the tensor."""
        return self._backend

    def to_device(self, device: "Backend", /, *, stream: None = None) -> Self:
        """The tensor on another backend, copied through host memory."""
        if stream is not None:
            raise ValueError("backends have no streams")
        if device is None or device is self._backend:
            return self
        if not isinstance(device, BackendBase):
            raise ValueError(f"device must be a Backend, not {device!r}")
        return device.asarray(self)._as(type(self))

    def to_texture(self, out: Any = None) -> Any:
        """The value in a moderngl texture, copied inside the driver: in `out`, or in a new one.

        The shape is (height, width) or (height, width, 1 to 4), and the backend must be on your
        context. A new texture is yours to release; for uint8 it is normalised 8-bit.
        """
        return self._backend._engine.to_texture(self._node, out)

    def to_buffer(self, out: Any = None) -> Any:
        """The elements in a moderngl buffer, copied inside the driver: in `out`, or in a new one.

        It holds the bytes of `x.numpy().tobytes()`, and `out` must have exactly that size. The
        backend must be on your context. A new buffer is yours to release.
        """
        return self._backend._engine.to_buffer(self._node, out)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        """The `glbackend` module, which serves every revision of the standard up to its own."""
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"Array API version {api_version!r} is not one of {API_VERSIONS}")
        return import_module("glbackend")

    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A DLPack capsule of a copy in host memory, which is the consumer's to keep."""
        if copy is False:
            raise BufferError("a tensor cannot be exported without a copy")
        return self.numpy().__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        """The host, since that is where `__dlpack__` puts the elements."""
        return DLPACK_HOST

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if isinstance(value := shortcuts.known_value(self), np.integer):
            return int(value)
        if self.dtype.kind not in "iu" or self.ndim:
            raise UnsupportedError(f"a {self.dtype} tensor of shape {self.shape} is not an index")
        return int(self)

    def __bytes__(self) -> bytes:
        return bytes(self.numpy())  # or Python would take each element for a byte

    def __hash__(self) -> int:
        if not self._is_scalar:
            raise TypeError(f"unhashable type: {type(self).__name__!r}")
        return hash(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        if self.ndim:
            raise TypeError(f"round() takes a 0-d tensor, not the shape {self.shape}; use gl.round")
        if ndigits is None:
            return round(self.item())
        return self.copy() if self.dtype.kind in "iu" and ndigits >= 0 else self.round(ndigits)

    def __floor__(self) -> int:
        return math.floor(self.item())

    def __ceil__(self) -> int:
        return math.ceil(self.item())

    def __trunc__(self) -> int:
        return int(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: TensorLike) -> bool:
        return isinstance(value, _OPERAND_TYPES) and bool((self == value).any())

    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

    def __matmul__(self, other: TensorLike) -> "Tensor":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return products.matmul(self, self, other)

    def __rmatmul__(self, other: TensorLike) -> "Tensor":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return products.matmul(self, other, self)

    def __imatmul__(self, other: TensorLike) -> "Tensor":
        with self._backend._engine.lock:
            self._take_result("matmul", (self @ other)._node)
        return self

    def __divmod__(self, other: TensorLike) -> tuple["Tensor", "Tensor"]:
        return self // other, self % other

    def __rdivmod__(self, other: TensorLike) -> tuple["Tensor", "Tensor"]:
        inputs = (other, self)
        return self._apply(division.FLOOR_DIVIDE, inputs), self._apply(division.REMAINDER, inputs)

    __neg__ = _unary(arithmetic.NEGATIVE)
    __pos__ = _unary(arithmetic.POSITIVE)
    __abs__ = _unary(arithmetic.ABS)
    __invert__ = _unary(bitwise.BITWISE_INVERT)
    __add__, __radd__, __iadd__ = _operators(arithmetic.ADD)
    __sub__, __rsub__, __isub__ = _operators(arithmetic.SUBTRACT)
    __mul__, __rmul__, __imul__ = _operators(arithmetic.MULTIPLY)
    __truediv__, __rtruediv__, __itruediv__ = _operators(division.DIVIDE)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(division.FLOOR_DIVIDE)
    __mod__, __rmod__, __imod__ = _operators(division.REMAINDER)
    __pow__, __rpow__, __ipow__ = _operators(exponential.POW)
    __and__, __rand__, __iand__ = _operators(bitwise.BITWISE_AND)
    __or__, __ror__, __ior__ = _operators(bitwise.BITWISE_OR)
    __xor__, __rxor__, __ixor__ = _operators(bitwise.BITWISE_XOR)
    __lshift__, __rlshift__, __ilshift__ = _operators(bitwise.BITWISE_LEFT_SHIFT)
    __rshift__, __rrshift__, __irshift__ = _operators(bitwise.BITWISE_RIGHT_SHIFT)
    __lt__ = _operator(comparison.LESS)
    __le__ = _operator(comparison.LESS_EQUAL)
    __gt__ = _operator(comparison.GREATER)
    __ge__ = _operator(comparison.GREATER_EQUAL)
    __eq__ = _operator(comparison.EQUAL)  # type: ignore[assignment]
    __ne__ = _operator(comparison.NOT_EQUAL)  # type: ignore[assignment]


_OPERAND_TYPES = (
    Tensor,
    float,
    int,
    complex,
    np.generic,
    np.ndarray,
    list,
    tuple,
    TracedScalar,
    ArrayStandIn,
)


_PLAIN_OPERANDS = frozenset({Tensor, float, int})


def record(backend: "Backend", node: Node) -> Tensor:
    """A new tensor whose value is `node`."""
    return Tensor(backend, Storage(backend._engine.admit(node)))
