"""Turns what NumPy calls array-like into arrays, with NumPy's dtypes."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from glbackend.api import manipulation
from glbackend.array import order
from glbackend.array.arguments import as_tensor, as_tensors
from glbackend.array.borrowed import borrow, can_borrow
from glbackend.array.default_backend import default_backend
from glbackend.array.host_input import host_array
from glbackend.array.nesting import COLLECTIONS, SEQUENCES, leaves
from glbackend.array.operands import is_number
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT64, NUMPY_RULES, PYTHON_DEFAULTS, DType, Rules
from glbackend.core.errors import UnsupportedError
from glbackend.graph import tracing
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import common_dtype, numpy_dtype

ArrayLike: TypeAlias = Tensor | npt.ArrayLike
DTypeLike: TypeAlias = npt.DTypeLike | None

ON_BACKEND = (Tensor, TracedScalar)
_PYTHON_DATA = (list, tuple, range, str, bytes, *PYTHON_DEFAULTS)


def as_array(value: Any, dtype: DTypeLike = None) -> ndarray:
    """Convert `value` to an array. It shares any array's elements, unless the dtype changes."""
    if isinstance(value, Tensor):
        array = value._as(ndarray)
        if dtype is None or dtype is array.dtype:
            return array
        return array.astype(numpy_dtype(dtype), copy=False)
    wanted = None if dtype is None else numpy_dtype(dtype)
    is_scalar = isinstance(value, np.generic) or is_number(value)
    if type(value) is TracedScalar:
        wanted = np.asarray(value.example, wanted).dtype
    elif isinstance(value, list | tuple) and first_of([value], ON_BACKEND) is not None:
        return _stacked(value, wanted)
    elif isinstance(value, _PYTHON_DATA):
        value = np.asarray(value, wanted)
    elif has_own_rules(value):
        raise UnsupportedError(f"a {type(value).__name__} has rules of its own; use asarray")
    elif not is_scalar:
        return _of_foreign(value, wanted)
    array = default_backend().asarray(value, wanted)._as(ndarray)
    return array._new(array._node) if is_scalar else array


def _of_foreign(value: Any, dtype: DType | None) -> ndarray:
    """Convert NumPy's array or a buffer. Share its elements where NumPy would."""
    backend = default_backend()
    array = np.asarray(value) if isinstance(value, np.ndarray) else host_array(value, dtype, True)
    if can_borrow(array) and (dtype is None or dtype == array.dtype):
        return borrow(ndarray, backend, array)
    axes = order.order_of(array)
    stored = array if axes is None else array.transpose(axes)
    copy = order.turned_back(backend.asarray(stored, dtype)._as(ndarray), axes)
    # NumPy would share a record's field, or swapped bytes, so a write to this copy would be lost.
    copy._writable = not array.size or (dtype is not None and dtype != array.dtype)
    return copy


def has_own_rules(value: Any) -> bool:
    """Tell whether `value` overrides NumPy's functions, as a pandas column does to skip NaN."""
    is_plain = type(value) in (np.ndarray, np.memmap) or isinstance(value, ON_BACKEND)
    return not is_plain and hasattr(value, "__array_ufunc__")


def under(rules: Rules, value: Any) -> Tensor:
    """Convert `value` to a plain tensor or to an `ndarray`, whichever follows `rules`."""
    return as_tensor(value) if rules.narrows else as_array(value)


def as_arrays(values: Iterable[Any], rules: Rules = NUMPY_RULES) -> list[Any]:
    """Convert the operands of one call. Beside a plain tensor, they decide a list's dtype."""
    return [under(rules, x) for x in (as_tensors(values) if rules.narrows else values)]


def in_floats(value: Any, rules: Rules = NUMPY_RULES) -> Tensor:
    """Convert `value` to the dtype in which float work on it is done."""
    x = under(rules, value)
    return x.astype(rules.float_dtype(x._kind), copy=False)


def as_indices(x: Tensor) -> Tensor:
    """Mark a result as indices or counts: int64, and for a plain tensor default integers."""
    return x.astype(INT64)._as(Tensor, weak=True)


def as_array_or_number(value: Any) -> Any:
    """Convert to an array, but keep a Python number, which adapts to the other operands' dtype."""
    if type(value) in PYTHON_DEFAULTS:
        return value
    is_weak = type(value) is TracedScalar and type(value.example) in PYTHON_DEFAULTS
    return value if is_weak else as_array(value)


def promoted(*values: Any) -> list[ndarray]:
    """Convert `values` to arrays of their common dtype."""
    operands = [as_array_or_number(value) for value in values]
    dtype = common_dtype(*operands)
    return [as_array(operand, dtype) for operand in operands]


def any_is_traced(values: Iterable[Any]) -> bool:
    """Tell whether any of these is traced, so that work on it must be a step of the trace."""
    if tracing.active.get() is None or tracing.is_portable():
        return False
    return any(
        isinstance(x, TracedScalar) or (isinstance(x, Tensor) and x._node.origin)
        for x in leaves(list(values), COLLECTIONS)
    )


def first_of(values: Iterable[Any], kinds: Any) -> Any:
    """Find the first instance of `kinds` among `values` and in their nested lists and tuples."""
    for value in values:
        if isinstance(value, kinds):
            return value
        if isinstance(value, SEQUENCES) and value:
            if isinstance(value[0], kinds):  # the usual case, which needs no walk
                return value[0]
            for leaf in leaves(value, SEQUENCES, skips_numbers=True):
                if isinstance(leaf, kinds):
                    return leaf
    return None


def _stacked(items: Iterable[Any], dtype: DType | None) -> ndarray:
    parts = [as_array(item, dtype) for item in items]
    return manipulation.stack(promoted(*parts))._as(ndarray)


def positional_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """List the parameters that can be given by position. `signature` would slow the import."""
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def with_python_ints(function: Callable[..., Any]) -> Callable[..., Any]:
    """Convert NumPy's narrow integers, which may wrap, for each parameter annotated `int`."""
    annotations = function.__annotations__.items()
    names = {name for name, kind in annotations if kind in (int, int | None)} - {"return"}
    places = {at for at, name in enumerate(positional_names(function)) if name in names}

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        given = [_widened(x) if at in places else x for at, x in enumerate(arguments)]
        named = {name: _widened(x) if name in names else x for name, x in options.items()}
        return function(*given, **named)

    return call if names else function


def _widened(value: Any) -> Any:
    dtype = getattr(value, "dtype", INT64)
    return int(value) if dtype != INT64 and dtype.kind in "iu" and not value.ndim else value
