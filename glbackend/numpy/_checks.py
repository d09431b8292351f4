"""Refuses values that NumPy refuses, without making the host wait for them."""

from typing import NamedTuple

from glbackend.array.tensor import Tensor
from glbackend.graph import checks
from glbackend.numpy._ndarray import ndarray


class _Valid(NamedTuple):
    message: str

    def error(self, found: int) -> Exception:
        return ValueError(self.message)


def unless(faults: Tensor, message: str, result: Tensor) -> ndarray:
    """`result`, whose read is a ValueError if any of the bools `faults` is true."""
    if faults.size:
        result = result._new(checks.checked(result._node, _Valid(message), faults._node))
    return result._as(ndarray)
