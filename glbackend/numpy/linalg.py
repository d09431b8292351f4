"""`numpy.linalg`. NumPy answers for the names that are not defined here."""

from typing import Any

import numpy as np

from glbackend.api import elementwise, statistical
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOATS
from glbackend.graph.reductions import working_dtype
from glbackend.numpy._arguments import ArrayLike, as_array
from glbackend.numpy._functions import implements
from glbackend.numpy._other_names import other_names
from glbackend.numpy._rules import float_dtype, follows_numpy, leave_to_numpy

__all__ = ["norm"]
__getattr__ = other_names(np.linalg)


@implements(np.linalg.norm)
def norm(x: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The norm of vectors or matrices: by default Euclid's or Frobenius's."""
    leave_to_numpy(ord=ord is not None)
    if np.size(axis) > 2:
        raise ValueError(f"a norm is over one axis or two, not {axis}")
    given = as_array(x)
    working = working_dtype(float_dtype(given.dtype) if follows_numpy() else given.dtype)
    sizes = abs(as_array(given, working))
    root = elementwise.sqrt(statistical.sum(sizes * sizes, axis=axis, keepdims=keepdims))
    return root.astype(given.dtype) if given.dtype in FLOATS else root
