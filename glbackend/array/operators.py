"""Python's operators, conversions and array protocols for a tensor."""

import math
from collections.abc import Iterator
from importlib import import_module
from typing import Any, Self, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import indexing, operands, order, products
from glbackend.array.base import AnyTensor, TensorBase, ruling_class
from glbackend.array.index_arrays import measured_bounds
from glbackend.array.methods import ArrayMethods, Method
from glbackend.core.dtypes import NUMBERS, Array, Scalar, shared_dtype
from glbackend.core.errors import UnsupportedError
from glbackend.graph import build, checks, tracing
from glbackend.graph.bounds import bounds_of
from glbackend.graph.derivatives import looking
from glbackend.graph.nodes import Node
from glbackend.graph.scalars import TracedScalar
from glbackend.ops import arithmetic, bitwise, comparison, division, exponential
from glbackend.ops.record import Op

TensorLike: TypeAlias = TensorBase | Scalar | np.generic | Array

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
DLPACK_HOST = (1, 0)  # DLPack's device type and number for host memory

_NO_PARAMS: dict[str, Any] = {}
_PYTHON_REALS = frozenset({float, int})
_OWN_VALUES = (division.FLOOR_DIVIDE, exponential.POW)  # NumPy's values are not the standard's


def _unary(op: Op, function: np.ufunc) -> Method:
    def method(self: Any) -> Any:
        if not (self._rules.narrows or self.dtype in op.dtypes):
            return function(self)
        return operands.record_op(type(self), self._backend, op, (self,), _NO_PARAMS)

    method.__doc__ = f"Compute `{function.__name__}(self)`."
    return cast(Method, method)


def _operator(op: Op, function: np.ufunc, reflected: bool = False) -> Method:
    """Make the operator method for `op`.

    It calls NumPy's `function` if NumPy's rules need a cast.
    """

    def method(self: Any, other: Any) -> Any:
        kind = type(self)
        if type(other) is not kind and type(other) not in _PYTHON_REALS:
            if _declines(self, op, other):
                return self._declined(op, other)
            if isinstance(other, TensorBase):
                kind = ruling_class((kind, type(other)))
        inputs = (other, self) if reflected else (self, other)
        if kind._rules.narrows or _needs_no_cast(op, self, other):
            result = operands.record_op(kind, self._backend, op, inputs, _NO_PARAMS)
            return checked_power(result, inputs[1]) if op is exponential.POW else result
        return function(*inputs)

    arguments = "other, self" if reflected else "self, other"
    method.__doc__ = f"Compute `{function.__name__}({arguments})`."
    return cast(Method, method)


def checked_power(result: AnyTensor, exponent: Any) -> AnyTensor:
    """Refuse an integer `result` if an exponent is negative: now, or in a trace at the read."""
    if result.dtype.kind != "i" or not result.size or operands.is_number(exponent):
        return result  # a number was checked when the power was recorded
    node = operands.as_node(result._backend, exponent)
    if node.dtype.kind != "i" or bounds_of(node)[0] >= 0:
        return result
    rule = checks.Requirement("an integer to a negative power is no integer; use a float dtype")
    if tracing.is_traced(node):
        faults = build.elementwise(comparison.LESS, [node, 0])
        return result._new(checks.checked(result._node, rule, faults))._as(
            type(result), result._weak
        )
    if measured_bounds(result._backend._engine, node)[0] < 0:
        raise rule.error(1)
    return result


def _needs_no_cast(op: Op, x: TensorBase, other: object) -> bool:
    dtype = shared_dtype(operands.kind_of(x), operands.kind_of(other))
    return dtype in op.dtypes and op not in _OWN_VALUES


def _declines(x: TensorBase, op: Op, other: object) -> bool:
    """Tell whether to return NotImplemented, and so leave the operator to the other operand."""
    if isinstance(other, list | tuple):  # an integer scalar times a list repeats the list
        return op is arithmetic.MULTIPLY and x._is_scalar and x.dtype.kind in "iu"
    if isinstance(other, np.ndarray):
        if isinstance(other, np.matrix) and op in (arithmetic.MULTIPLY, exponential.POW):
            raise UnsupportedError(
                "for an np.matrix, * and ** are matrix products; use @, or np.asarray(matrix)"
            )
        return type(other).__array_ufunc__ is not np.ndarray.__array_ufunc__  # units, say
    return not isinstance(other, _OPERAND_TYPES)


def _operators(op: Op, function: np.ufunc) -> tuple[Method, Method, Method]:
    """Make the methods for `x op y`, `y op x` and `x op= y`."""
    plain: Any = _operator(op, function)

    def in_place(self: Any, other: Any) -> Any:
        if self._is_scalar:
            return plain(self, other)
        if not (self._rules.narrows or _needs_no_cast(op, self, other)):
            return function(self, other, out=self)
        if isinstance(other, np.ndarray) and _declines(self, op, other):
            return NotImplemented
        with self._backend._engine.lock:
            result = operands.record_op(TensorBase, self._backend, op, (self, other), _NO_PARAMS)
            if op is exponential.POW:
                result = checked_power(result, other)
            self._take_result(op.name, result._node)
        return self

    in_place.__doc__ = f"Compute `{function.__name__}(self, other)`, and write it to the tensor."
    return plain, _operator(op, function, reflected=True), cast(Method, in_place)


def _matmul(x: Any, x1: Any, x2: Any) -> Any:
    other = x2 if x is x1 else x1
    if type(other) is not type(x) and _declines(x, arithmetic.ADD, other):
        return NotImplemented
    kind: Any = ruling_class((type(x), type(other)))
    if kind._rules.narrows or shared_dtype(*map(operands.kind_of, (x1, x2))) in NUMBERS:
        result = products.matmul(x._as(kind), x1, x2)
        if kind._rules.narrows or result.ndim < 3:
            return result
        return order.arranged(result, order.of_product("K", (x1, x2), (2, 2), result.shape))
    return np.matmul(x1, x2)


class Operators(ArrayMethods):
    """The operators and special methods of both kinds of array."""

    __slots__ = ()

    def _declined(self, op: Op, other: object) -> Any:
        """Give the result of an operator whose other operand is not an array or a number."""
        return NotImplemented

    def _take_result(self, name: str, result: Node) -> None:
        """Write an in-place operator's result to the tensor, if its shape and dtype fit."""
        shape, dtype = self.shape, self.dtype
        if result.shape != shape:
            raise ValueError(f"{name} in place would turn {shape} into {result.shape}")
        if result.dtype != dtype and not np.can_cast(result.dtype, dtype, "same_kind"):
            raise TypeError(f"{name} in place would turn {dtype} into {result.dtype}")
        self._overwrite(build.cast(result, dtype))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Copy to a NumPy array.

        Where NumPy would share memory it is read-only, so no write is lost.
        """
        if copy is False:
            raise ValueError("a tensor cannot become a NumPy array without a copy")
        array = np.asarray(self.numpy(), dtype)
        array.flags.writeable = bool(copy) or array.dtype != self.dtype
        return array

    def to_numpy(self) -> Array:
        """Copy the value to a new NumPy array.

        It is `numpy()`, by the name that Matplotlib uses.
        """
        return self.numpy()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        """Return the `glbackend` module, which also serves older Array API versions."""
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
        """Export a copy in host memory as a DLPack capsule, which the consumer may keep.

        Unless a copy was asked for, it is marked read-only, so no write is lost. DLPack has that
        mark from version 1.
        """
        if copy is False:
            raise BufferError("a tensor cannot be exported without a copy")
        array = self.numpy()
        array.flags.writeable = bool(copy) or max_version is None or max_version < (1, 0)
        return array.__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        """Report the host as the device, since `__dlpack__` copies the elements there."""
        return DLPACK_HOST

    def __bool__(self) -> bool:
        return bool(looking(self.item))

    def __int__(self) -> int:
        return int(looking(self.item))

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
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
            return round(looking(self.item))
        return self.copy() if self.dtype.kind in "iu" and ndigits >= 0 else self.round(ndigits)

    def __floor__(self) -> int:
        return math.floor(looking(self.item))

    def __ceil__(self) -> int:
        return math.ceil(looking(self.item))

    def __trunc__(self) -> int:
        return int(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: TensorLike) -> bool:
        return isinstance(value, _OPERAND_TYPES) and bool((self == value).any())

    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

    def __matmul__(self, other: TensorLike) -> Self:
        return _matmul(self, self, other)

    def __rmatmul__(self, other: TensorLike) -> Self:
        return _matmul(self, other, self)

    def __imatmul__(self, other: TensorLike) -> Self:
        with self._backend._engine.lock:
            self._take_result("matmul", (self @ other)._node)
        return self

    def __divmod__(self, other: TensorLike) -> tuple[Self, Self]:
        quotient = self.__floordiv__(other)
        return NotImplemented if quotient is NotImplemented else (quotient, self % other)

    def __rdivmod__(self, other: TensorLike) -> tuple[Self, Self]:
        quotient = self.__rfloordiv__(other)
        return NotImplemented if quotient is NotImplemented else (quotient, self.__rmod__(other))

    __neg__ = _unary(arithmetic.NEGATIVE, np.negative)
    __pos__ = _unary(arithmetic.POSITIVE, np.positive)
    __abs__ = _unary(arithmetic.ABS, np.absolute)
    __invert__ = _unary(bitwise.BITWISE_INVERT, np.invert)
    __add__, __radd__, __iadd__ = _operators(arithmetic.ADD, np.add)
    __sub__, __rsub__, __isub__ = _operators(arithmetic.SUBTRACT, np.subtract)
    __mul__, __rmul__, __imul__ = _operators(arithmetic.MULTIPLY, np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(division.DIVIDE, np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(division.FLOOR_DIVIDE, np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(division.REMAINDER, np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(exponential.POW, np.power)
    __and__, __rand__, __iand__ = _operators(bitwise.BITWISE_AND, np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(bitwise.BITWISE_OR, np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(bitwise.BITWISE_XOR, np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(bitwise.BITWISE_LEFT_SHIFT, np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(bitwise.BITWISE_RIGHT_SHIFT, np.right_shift)
    __lt__ = _operator(comparison.LESS, np.less)
    __le__ = _operator(comparison.LESS_EQUAL, np.less_equal)
    __gt__ = _operator(comparison.GREATER, np.greater)
    __ge__ = _operator(comparison.GREATER_EQUAL, np.greater_equal)
    __eq__ = _operator(comparison.EQUAL, np.equal)  # type: ignore[assignment]
    __ne__ = _operator(comparison.NOT_EQUAL, np.not_equal)  # type: ignore[assignment]


_OPERAND_TYPES = (
    TensorBase,
    float,
    int,
    complex,
    np.generic,
    np.ndarray,
    list,
    tuple,
    range,
    TracedScalar,
)
