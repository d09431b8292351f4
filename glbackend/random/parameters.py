"""Converts a distribution's parameters, and checks their values.

A parameter stays on the host for as long as it can, so that a bad one raises at its call. A tensor
is checked on its device, and raises when the result is read.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from glbackend.array.host_input import brought_dtype, host_array
from glbackend.array.operands import is_number
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import brings_64_bits
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Shape
from glbackend.graph import checks
from glbackend.graph.checks import Requirement as Requirement
from glbackend.graph.scalars import TracedScalar

# A Python number, a traced one, a NumPy array, nested lists, or a tensor.
Parameter: TypeAlias = Any


def as_parameter(value: Parameter) -> Parameter:
    """Convert `value` to a real number, a NumPy array or a plain tensor."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Tensor):
        value = record(value.device, value._node, value._weak)
    elif isinstance(value, list | tuple | range):
        value = host_array(np.asarray(value), None)
    elif not is_number(value):
        value = host_array(value, None)
    if isinstance(value, complex) or (hasattr(value, "dtype") and value.dtype.kind == "c"):
        raise UnsupportedError("the parameters of a distribution are real numbers, not complex")
    return value


def shape_of(value: Parameter) -> Shape:
    return value.shape if isinstance(value, Tensor | np.ndarray) else ()


def has_64_bits(values: Iterable[Parameter]) -> bool:
    """Tell whether an array among `values` has 64 bits, so that the result needs them too."""
    return any(
        isinstance(x, Tensor | np.ndarray) and brings_64_bits(brought_dtype(x)) for x in values
    )


def require(value: Parameter, is_bad: Callable[[Any], Any], requirement: Requirement) -> Any:
    """Return `value`, checked to have no bad element. `is_bad` may use only Python's operators."""
    value = as_parameter(value)
    if isinstance(value, TracedScalar):
        return value.derived(partial(require, is_bad=is_bad, requirement=requirement), value)
    return with_check(value, is_bad(value), requirement)


def with_check(value: Parameter, faults: Any, requirement: Requirement) -> Any:
    """Return `value`, or raise the requirement's error if any element of `faults` is true.

    If `faults` is a tensor, `value` must be one too, and the error is raised when it is read.
    """
    if not isinstance(faults, Tensor):
        if faults is not False and np.any(faults):
            raise requirement.error(1)
        return value
    if not faults.size:
        return value
    return value._new(checks.checked(value._node, requirement, faults._node))


def require_not_negative(name: str, value: Parameter) -> Any:
    return require(value, lambda x: x < 0, Requirement(f"{name} must not be negative"))


def require_positive(name: str, value: Parameter) -> Any:
    return require(value, lambda x: x <= 0, Requirement(f"{name} must be positive"))


def require_probability(name: str, value: Parameter) -> Any:
    requirement = Requirement(f"{name} must be from 0 to 1")
    return require(value, lambda x: (x < 0) | (x > 1) | (x != x), requirement)
