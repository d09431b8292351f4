"""Refuses an oversize result before any work towards it can fill the memory."""

from math import prod

import numpy as np

from glbackend.array.tensor import Backend
from glbackend.core.dtypes import DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.core.layout import ShapeLike, as_shape
from glbackend.graph import build


def check_fits(backend: Backend, sizes: ShapeLike, dtype: DType) -> None:
    """Raise OutOfMemoryError unless both the backend and the host can hold such an array."""
    shape = as_shape(sizes)
    backend._engine.admit(build.constant(0, dtype, shape))
    try:
        np.empty(shape, dtype)  # never touched, so it costs nothing
    except MemoryError:
        nbytes = prod(shape) * dtype.itemsize
        raise OutOfMemoryError(f"no memory for shape {shape} ({nbytes:,} bytes)") from None
