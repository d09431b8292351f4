"""The tensor: a handle on a lazy value, and Python's operators on it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array.methods import ArrayMethods
from glbackend.array.storage import Storage
from glbackend.core.dtypes import PYTHON_DEFAULTS, Array, DType, Scalar, as_dtype
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.core.recording import recording
from glbackend.graph import build
from glbackend.graph.nodes import Constant, Node
from glbackend.ops import arithmetic, bitwise, comparison, division, exponential
from glbackend.ops.record import Op

if TYPE_CHECKING:
    from glbackend.array.backend import Backend

TensorLike: TypeAlias = "Tensor | Scalar | np.generic | Array"
_Binary: TypeAlias = Callable[["Tensor", TensorLike], "Tensor"]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
DLPACK_HOST = (1, 0)  # DLPack's device type and number for host memory

# NumPy's functions return these for Python numbers, so they promote as Python numbers do.
WEAK_SCALARS = (np.float64, np.int64, np.complex128)


def _operator(op: Op, reflected: bool = False) -> _Binary:
    def method(self: "Tensor", other: TensorLike) -> "Tensor":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return apply(op, other, self) if reflected else apply(op, self, other)

    return method


def _operators(op: Op) -> tuple[_Binary, _Binary, _Binary]:
    """The methods for `x op y`, `y op x` and `x op= y`."""

    def in_place(self: "Tensor", other: TensorLike) -> "Tensor":
        with self._backend._engine.lock:
            self._take_result(op.name, apply(op, self, other))
        return self

    return _operator(op), _operator(op, reflected=True), in_place


class Tensor(ArrayMethods):
    """An array on a `Backend`. Make one with `asarray`; work on it runs when a value is needed."""

    __slots__ = ("__weakref__", "_backend", "_layout", "_storage", "_viewed", "_writable")
    __array_priority__ = 100  # for libraries that rank arrays by it, as Dask does

    def __init__(
        self,
        backend: "Backend",
        storage: Storage,
        layout: Layout | None = None,
        writable: bool = True,
    ) -> None:
        self._backend = backend
        self._storage = storage
        self._layout = layout  # None: all of the storage, in its own shape
        self._writable = writable
        self._viewed: tuple[int, Node] | None = None  # the view's node, and of which version

    @property
    def _node(self) -> Node:
        """The tensor's value as of now."""
        storage, engine = self._storage, self._backend._engine
        if self._layout is None:
            return storage.whole(engine)
        viewed, version = self._viewed, storage.version
        if viewed is None or viewed[0] != version:
            viewed = self._viewed = (version, storage.view(engine, self._layout))
        return viewed[1]

    @property
    def _strided(self) -> Layout:
        """Where the tensor's elements lie in its storage."""
        return self._layout or contiguous(self._storage.base.shape)

    def _view(self, layout: Layout, writable: bool = True) -> "Tensor":
        """A tensor that shares this one's storage; `layout` derives from `_strided`.

        It must not be `writable` if it can show an element twice.
        """
        return Tensor(self._backend, self._storage, layout, writable and self._writable)

    def _check_writable(self) -> None:
        if not self._writable:
            raise ValueError("this view is read-only, as a broadcast is; write to x.copy()")
        if recording.get() not in (None, self._storage.made_under):
            raise ValueError(
                "cannot export a write to a captured tensor: a module keeps no state between runs. "
                "Copy it with asarray(x, copy=True), or make it an input"
            )

    def _overwrite(self, value: Node) -> None:
        """Give this tensor, and all that share its elements, `value` of its shape and dtype."""
        self._check_writable()
        self._storage.write(self._backend._engine, self._strided, value)

    def _take_result(self, name: str, result: "Tensor") -> None:
        """Finish an in-place operator."""
        if result.shape != self.shape:
            raise ValueError(f"{name} in place would turn {self.shape} into {result.shape}")
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"{name} in place would turn {self.dtype} into {result.dtype}")
        self._overwrite(build.cast(result._node, self.dtype))

    @property
    def shape(self) -> Shape:
        return (self._layout or self._storage.base).shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return (self._layout or self._storage.base).size

    @property
    def dtype(self) -> DType:
        return self._storage.base.dtype

    @property
    def device(self) -> "Backend":
        """The backend that holds the tensor."""
        return self._backend

    @property
    def T(self) -> "Tensor":
        """A view with the axes reversed."""
        return self._view(self._strided.permuted(range(self.ndim)[::-1]))

    @property
    def mT(self) -> "Tensor":
        """A view with the last two axes swapped."""
        return namespace().matrix_transpose(self)

    def numpy(self) -> Array:
        """The value, in a new NumPy array."""
        return self._backend._engine.read(self._node)

    def tolist(self) -> Any:
        """The value, as nested lists of Python numbers."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"a tensor of shape {self.shape} is not one number")
        return self.numpy().item()

    def to_device(self, device: "Backend", /, *, stream: None = None) -> "Tensor":
        """The tensor on another backend, copied through host memory."""
        if stream is not None:
            raise ValueError("backends have no streams")
        return namespace().asarray(self, device=device)

    def to_texture(self, out: Any = None) -> Any:
        """The value in a moderngl texture, copied inside the driver: in `out`, or in a new one.

        The shape is (height, width) or (height, width, 1 to 4), and the backend must be on your
        context. A new texture is yours to release; for uint8 it is normalised 8-bit.
        """
        return self._backend._engine.to_texture(self._node, out)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        """The `glbackend` module, which serves every revision of the standard up to its own."""
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"Array API version {api_version!r} is not one of {API_VERSIONS}")
        return namespace()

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
        if self.dtype.kind not in "iu" or self.ndim:
            raise TypeError(f"a {self.dtype} tensor of shape {self.shape} is not an index")
        return int(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: TensorLike) -> bool:
        return bool(namespace().any(self == value))

    def __getitem__(self, key: Any) -> "Tensor":
        return namespace().api.indexing.get_item(self, key)

    def __setitem__(self, key: Any, value: TensorLike) -> None:
        namespace().api.indexing.set_item(self, key, value)

    def __neg__(self) -> "Tensor":
        return apply(arithmetic.NEGATIVE, self)

    def __pos__(self) -> "Tensor":
        return apply(arithmetic.POSITIVE, self)

    def __abs__(self) -> "Tensor":
        return apply(arithmetic.ABS, self)

    def __invert__(self) -> "Tensor":
        return apply(bitwise.BITWISE_INVERT, self)

    def __matmul__(self, other: TensorLike) -> "Tensor":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return namespace().matmul(self, other)

    def __rmatmul__(self, other: TensorLike) -> "Tensor":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return namespace().matmul(other, self)

    def __imatmul__(self, other: TensorLike) -> "Tensor":
        with self._backend._engine.lock:
            self._take_result("matmul", self @ other)
        return self

    def __divmod__(self, other: TensorLike) -> tuple["Tensor", "Tensor"]:
        return self // other, self % other

    def __rdivmod__(self, other: TensorLike) -> tuple["Tensor", "Tensor"]:
        return apply(division.FLOOR_DIVIDE, other, self), apply(division.REMAINDER, other, self)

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


_OPERAND_TYPES = (Tensor, float, int, complex, np.generic, np.ndarray, list, tuple)


def namespace() -> Any:
    """The `glbackend` module, through which a tensor's methods reach the functions above it."""
    return sys.modules["glbackend"]


def record(backend: "Backend", node: Node) -> Tensor:
    """A new tensor whose value is `node`."""
    return Tensor(backend, Storage(backend._engine.admit(node)))


def on_host(name: str, function: Callable[..., Any], *tensors: Tensor) -> Any:
    """The tensor, or tuple of tensors, that NumPy's `function` gives now for `tensors`' values.

    For work that has no shader. `function` gets read-only arrays, and returns an array or a tuple
    of them, in the dtypes that the tensors are to have.
    """
    backend = backend_of(tensors)
    result = backend._engine.run_on_host(name, function, [tensor._node for tensor in tensors])
    if isinstance(result, tuple):
        return tuple(record(backend, node) for node in result)
    return record(backend, result)


def backend_of(values: Iterable[object]) -> "Backend":
    """The one backend that the tensors among `values` are on; the default if there are none."""
    backend = None
    for value in values:
        if isinstance(value, Tensor) and value._backend is not backend:
            if backend is not None:
                if recorder := recording.get():
                    return recorder
                raise ValueError("the tensors are on different backends; move one with to_device")
            backend = value._backend
    return backend or namespace().default_backend()


def as_tensor(value: Any) -> Tensor:
    """`value` itself if it is a tensor, or else a tensor of it on the default backend."""
    return value if isinstance(value, Tensor) else namespace().asarray(value)


def as_operand(value: Any, backend: "Backend") -> Node | Scalar:
    """A node for `value`, unless it is a scalar whose dtype the other operands decide."""
    if isinstance(value, Tensor):
        return value._node
    if type(value) in PYTHON_DEFAULTS:
        return value
    if isinstance(value, WEAK_SCALARS):
        return value.item()
    if isinstance(value, np.number | np.bool_):
        return Constant(as_dtype(value.dtype).type(value))
    return backend.asarray(value)._node


def apply(op: Op, /, *inputs: Any, **params: Any) -> Tensor:
    """Record an elementwise op on tensors, arrays and scalars."""
    backend = backend_of(inputs)
    operands = [as_operand(value, backend) for value in inputs]
    return record(backend, build.elementwise(op, operands, params))
