"""Restricts a kernel to the dtypes that its engine supports."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

import numpy as np

from glbackend.api.data_types import result_type
from glbackend.array.arguments import backend_of
from glbackend.array.operands import in_32_bits, is_scalar
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import DType

Kernels: TypeAlias = dict[str, Callable[..., Any]]


def promoted_dtype(*inputs: Any) -> DType:
    """Find the dtype to which an op's inputs promote."""
    return result_type(*[x if is_scalar(x) else backend_of(inputs).asarray(x) for x in inputs])


def only_for(dtypes: frozenset[DType], kernels: Kernels) -> Kernels:
    """Wrap each kernel so that it raises TypeError for a tensor of any other dtype."""
    return {name: _checked(name, function, dtypes) for name, function in kernels.items()}


def _checked(
    name: str, function: Callable[..., Any], dtypes: frozenset[DType]
) -> Callable[..., Any]:
    @wraps(function)
    def kernel(*inputs: Any, **params: Any) -> Any:
        # Convert arrays to tensors, so that they are checked too, and NumPy runs no operator.
        inputs = tuple(
            backend_of(inputs).asarray(x) if isinstance(x, np.ndarray | list | tuple) else x
            for x in inputs
        )
        inputs = tuple(
            x._new(in_32_bits(x, name)) if isinstance(x, Tensor) and x._weak else x for x in inputs
        )
        for argument in (*inputs, *params.values()):
            if isinstance(argument, Tensor) and argument.dtype not in dtypes:
                allowed = ", ".join(sorted(dtype.name for dtype in dtypes))
                raise TypeError(f"{name} takes {allowed}, not {argument.dtype}")
        return function(*inputs, **params)

    return kernel
