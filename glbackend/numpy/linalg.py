"""`numpy.linalg`. NumPy answers for the names that are not defined here."""

from typing import Any

import numpy as np

from glbackend.array.reductions import euclidean
from glbackend.array.tensor import Tensor
from glbackend.numpy._arguments import ArrayLike, as_array
from glbackend.numpy._functions import implements
from glbackend.numpy._other_names import other_names
from glbackend.numpy._rules import float_dtype, leave_to_numpy

__all__ = ["norm"]
__getattr__ = other_names(np.linalg)


@implements(np.linalg.norm)
def norm(x: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The norm of vectors or matrices: by default Euclid's or Frobenius's."""
    leave_to_numpy(ord=ord is not None)
    if np.size(axis) > 2:
        raise ValueError(f"a norm is over one axis or two, not {axis}")
    given = as_array(x)
    return euclidean(as_array(given, float_dtype(given.dtype)), axis, keepdims)
