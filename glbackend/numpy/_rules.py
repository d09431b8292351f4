"""NumPy's dtype rules, and the way to leave a call to NumPy itself."""

from typing import Any

import numpy as np

from glbackend.array.base import TensorBase
from glbackend.core.dtypes import NUMPY_RULES, PYTHON_DEFAULTS, DType, as_dtype
from glbackend.core.errors import UnsupportedError
from glbackend.graph.scalars import TracedScalar

numpy_dtype, float_dtype = NUMPY_RULES.named, NUMPY_RULES.float_dtype


def common_dtype(*values: Any) -> DType:
    """Find the dtype to which NumPy promotes these arrays, dtypes and Python numbers."""
    return as_dtype(np.result_type(*map(_dtype_or_number, values)))


def _dtype_or_number(value: Any) -> Any:
    if isinstance(value, TracedScalar):
        return value.example
    return value.dtype if isinstance(value, TensorBase) else value


def ndim_of(value: Any) -> int:
    """Count the axes as `np.ndim` does, also of a jitted function's changing number."""
    return 0 if isinstance(value, TracedScalar) else np.ndim(value)


def promotion_kind(value: Any) -> DType | type:
    """Find what promotion sees: the type of a Python number, which adapts, or else a dtype."""
    value = value.example if type(value) is TracedScalar else value
    kind = type(value)
    return value.dtype if kind not in PYTHON_DEFAULTS else np.dtype(bool) if kind is bool else kind


def leave_to_numpy(**given: object) -> None:
    """Fall back to NumPy if any keyword is true. Its name says what no shader serves."""
    for name, is_given in given.items():
        if is_given:
            raise UnsupportedError(f"no shader serves this {name}")
