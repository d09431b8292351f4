"""Which dtype rules hold: NumPy's, or a plain tensor's while NumPy's own call on one is answered.

A function is written once for both. It asks here for any dtype in which the two differ.
"""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from glbackend.api import data_types
from glbackend.array.base import ArrayStandIn, TensorBase
from glbackend.core.dtypes import FLOAT64, INEXACT, INT32, INT64, PYTHON_DEFAULTS, DType, as_dtype
from glbackend.core.errors import UnsupportedError
from glbackend.graph import reductions
from glbackend.graph.scalars import TracedScalar

_Result = TypeVar("_Result")

_numpys_rules = ContextVar("numpys_rules", default=True)

follows_numpy: Callable[[], bool] = _numpys_rules.get


def by_tensor_rules(
    function: Callable[..., _Result], /, *arguments: Any, **options: Any
) -> _Result:
    """`function` of this namespace, with the dtypes that a plain tensor gives."""
    context = copy_context()  # so that no interrupt can leave these rules in force
    context.run(_numpys_rules.set, False)
    return context.run(function, *arguments, **options)


def numpy_dtype(dtype: DTypeLike | None) -> DType:
    """The supported dtype that `dtype` names in NumPy, where `float` and None mean float64."""
    named = np.dtype(dtype)
    if not named.isnative and follows_numpy():  # its bytes would come out in the wrong order
        raise UnsupportedError(f"an array's bytes are in the machine's order, and {named} is not")
    return as_dtype(named)


def index_dtype() -> DType:
    """The dtype of indices and counts."""
    return INT64 if follows_numpy() else INT32


def float_dtype(dtype: DType) -> DType:
    """The dtype of a mean, or of a quotient, of `dtype`."""
    if follows_numpy():
        return dtype if dtype in INEXACT else FLOAT64
    return reductions.float_dtype(dtype)


def common_dtype(*values: Any) -> DType:
    """The dtype in which arrays, dtypes and Python numbers meet."""
    if not follows_numpy():
        return data_types.result_type(*values)
    return as_dtype(np.result_type(*map(dtype_or_number, values)))


def dtype_or_number(value: Any) -> Any:
    """What `np.result_type` needs of `value`."""
    if isinstance(value, TracedScalar):
        return value.example
    if isinstance(value, ArrayStandIn):
        return value.tensor.dtype
    return value.dtype if isinstance(value, TensorBase) else value


def ndim_of(value: Any) -> int:
    """`np.ndim`, also of a jitted function's float argument."""
    return 0 if isinstance(value, TracedScalar) else np.ndim(value)


def promotion_kind(value: Any) -> DType | type:
    """A Python number's type, which adapts to the dtypes that it meets, or else a dtype."""
    value = value.example if type(value) is TracedScalar else value
    kind = type(value)
    return value.dtype if kind not in PYTHON_DEFAULTS else np.dtype(bool) if kind is bool else kind


def leave_to_numpy(**given: object) -> None:
    """Let NumPy answer the call if any of these arguments, which no shader serves, is true."""
    for name, is_given in given.items():
        if is_given:
            raise UnsupportedError(f"no shader serves this {name}")
