"""Turns what NumPy calls array-like into arrays, with NumPy's dtypes."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from glbackend.api import manipulation
from glbackend.array.arguments import as_tensors
from glbackend.array.backend import default_backend
from glbackend.array.base import ArrayStandIn
from glbackend.array.operands import is_number
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import PYTHON_DEFAULTS, DType
from glbackend.core.errors import UnsupportedError
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import common_dtype, follows_numpy, numpy_dtype

ArrayLike: TypeAlias = Tensor | npt.ArrayLike
DTypeLike: TypeAlias = npt.DTypeLike | None

ON_BACKEND = (Tensor, ArrayStandIn, TracedScalar)
_PYTHON_DATA = (list, tuple, range, str, bytes, *PYTHON_DEFAULTS)


def as_array(value: Any, dtype: DTypeLike = None) -> ndarray:
    """`value` as an array, which shares a tensor's storage unless the dtype changes."""
    if isinstance(value, ArrayStandIn):
        value = value.tensor
    if isinstance(value, Tensor):
        array = value._as(ndarray)
        if dtype is None or dtype is array.dtype:
            return array
        return array.astype(numpy_dtype(dtype), copy=False)
    wanted = None if dtype is None else numpy_dtype(dtype)
    is_scalar = isinstance(value, np.generic) or is_number(value)
    if follows_numpy():
        if type(value) is TracedScalar:
            wanted = np.asarray(value.example, wanted).dtype
        elif isinstance(value, list | tuple) and first_of([value], ON_BACKEND) is not None:
            return _stacked(value, wanted)
        elif isinstance(value, _PYTHON_DATA):
            value = np.asarray(value, wanted)
        elif has_own_rules(value):
            raise UnsupportedError(f"a {type(value).__name__} has rules of its own; use asarray")
    array = default_backend().asarray(value, wanted)._as(ndarray)
    return array._new(array._node) if is_scalar else array


def has_own_rules(value: Any) -> bool:
    """Whether NumPy's functions let it answer in its own way, as a pandas column skips NaN."""
    is_plain = type(value) in (np.ndarray, np.memmap) or isinstance(value, ON_BACKEND)
    return not is_plain and hasattr(value, "__array_ufunc__")


def as_arrays(values: Iterable[Any]) -> list[ndarray]:
    """`as_array` of values that will meet, which decides a list's dtype for a plain tensor."""
    return [as_array(value) for value in (values if follows_numpy() else as_tensors(values))]


def as_operand(value: Any) -> Any:
    """`as_array`, but a Python number stays one, so that it adapts to the arrays that it meets."""
    if type(value) in PYTHON_DEFAULTS or not follows_numpy():
        return value
    is_weak = type(value) is TracedScalar and type(value.example) in PYTHON_DEFAULTS
    return value if is_weak else as_array(value)


def promoted(*values: Any) -> list[ndarray]:
    """`values` as arrays of the dtype in which they meet."""
    operands = [as_operand(value) for value in values] if follows_numpy() else as_arrays(values)
    dtype = common_dtype(*operands)
    return [as_array(operand, dtype) for operand in operands]


def first_of(values: Iterable[Any], kinds: Any) -> Any:
    """The first instance of `kinds` among `values` and in their nested lists and tuples."""
    for value in values:
        if isinstance(value, kinds):
            return value
        # Looking at the types first keeps a long list of numbers out of this loop.
        is_nested = isinstance(value, list | tuple) and set(map(type, value)).difference(
            PYTHON_DEFAULTS
        )
        if is_nested and (found := first_of(value, kinds)) is not None:
            return found
    return None


def _stacked(items: Iterable[Any], dtype: DType | None) -> ndarray:
    parts = [as_array(item, dtype) for item in items]
    return manipulation.stack(promoted(*parts))._as(ndarray)
