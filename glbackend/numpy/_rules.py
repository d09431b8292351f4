"""NumPy's dtype rules, and the way to leave a call to NumPy itself."""

from typing import Any

import numpy as np

from glbackend.array.base import TensorBase
from glbackend.core.dtypes import NUMPY_RULES, PYTHON_DEFAULTS, DType, as_dtype
from glbackend.core.errors import UnsupportedError
from glbackend.graph.scalars import TracedScalar

numpy_dtype, float_dtype = NUMPY_RULES.named, NUMPY_RULES.float_dtype


def common_dtype(*values: Any) -> DType:
    """The dtype in which arrays, dtypes and Python numbers meet."""
    return as_dtype(np.result_type(*map(_dtype_or_number, values)))


def _dtype_or_number(value: Any) -> Any:
    if isinstance(value, TracedScalar):
        return value.example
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
