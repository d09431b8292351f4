"""Finishes a result: as a new array or a scalar, and with a check of its values."""

from glbackend.api import manipulation, utility
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Shape
from glbackend.graph import checks, tracing
from glbackend.numpy._arguments import as_array
from glbackend.numpy._ndarray import ndarray


def broadcast_copy(value: Tensor, shape: Shape) -> ndarray:
    """A new array, or with no axes a scalar, of `value` broadcast."""
    return as_scalar(manipulation.broadcast_to(value, shape))


def as_scalar(x: Tensor) -> ndarray:
    """A new array with `x`'s value, which is a scalar if it has no axes."""
    return as_array(x._new(x._node))


def raise_if_any(
    faults: Tensor, x: Tensor, message: str, kind: type[Exception] = ValueError
) -> ndarray:
    """`x`, if none of the bools `faults` is true. As in NumPy that raises now, but not in `jit`."""
    rule = checks.Requirement(message, kind)
    if faults.size and tracing.is_traced(faults._node):
        return as_array(x._new(checks.checked(x._node, rule, faults._node)))
    if utility.any(faults):
        raise rule.error(1)
    return as_array(x)
