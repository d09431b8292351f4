"""The pickle format. Stored pickles name `glbackend.pickling.load_tensor`: it must never move."""

from pickle import UnpicklingError
from typing import Any

import numpy as np

from glbackend.array import protocols
from glbackend.array.default_backend import default_backend
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import as_dtype

FORMAT_VERSION = 1


@protocols.pickled.register
def _pickled(x: Tensor) -> tuple[Any, ...]:
    """Reduce a tensor to a call of `load_tensor`, with its elements row-major and little-endian."""
    data = x.numpy().astype(x.dtype.newbyteorder("<"), copy=False).tobytes()
    return load_tensor, (FORMAT_VERSION, x.dtype.name, x.shape, data)


def load_tensor(version: int, *fields: Any) -> Tensor:
    """Rebuild a pickled tensor on the default backend."""
    if version != FORMAT_VERSION:
        raise UnpicklingError(
            f"this tensor was pickled in format {version!r}, and this glbackend reads formats up "
            f"to {FORMAT_VERSION}; upgrade glbackend"
        )
    try:
        dtype, shape, data = fields
        array = np.frombuffer(data, as_dtype(dtype).newbyteorder("<")).reshape(shape)
    except (TypeError, ValueError) as error:
        raise UnpicklingError(f"this tensor's pickle is damaged: {error}") from None
    return default_backend().asarray(array)
