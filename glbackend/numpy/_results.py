"""Finishes a result: as a new array or a scalar, and with a check of its values."""

from glbackend.api import manipulation, utility
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Shape
from glbackend.graph import checks, tracing
from glbackend.numpy._arguments import as_array
from glbackend.numpy._ndarray import ndarray


def broadcast_copy(value: Tensor, shape: Shape) -> ndarray:
    """Broadcast `value` into a new array, which is a scalar if `shape` has no axes."""
    return as_scalar(manipulation.broadcast_to(value, shape))


def as_scalar(x: Tensor) -> ndarray:
    """Make a new array with the value of `x`, which counts as a scalar if it has no axes."""
    return as_array(x._new(x._node))


def raise_if_any(
    faults: Tensor, x: Tensor, message: str, kind: type[Exception] = ValueError
) -> ndarray:
    """Return `x`, but raise if any of the bools `faults` is true: now, or in `jit` at the read."""
    rule = checks.Requirement(message, kind)
    if faults.size and tracing.is_traced(faults._node):
        return as_array(x._new(checks.checked(x._node, rule, faults._node)))
    if utility.any(faults):
        raise rule.error(1)
    return as_array(x)
