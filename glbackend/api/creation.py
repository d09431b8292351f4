"""Creation functions."""

from typing import Any

from numpy.typing import DTypeLike

from glbackend.backend import Backend, as_backend
from glbackend.dtypes import as_dtype
from glbackend.tensor import Tensor


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: Backend | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor of `obj`: an array, a buffer, a number or nested sequences of numbers.

    Python floats become float32 and ints int32; an array keeps its dtype. Later changes to `obj`
    never change the result, unless `obj` is a tensor that needs no conversion and is returned.
    """
    backend = as_backend(device, obj)
    fits = isinstance(obj, Tensor) and obj.device is backend
    if fits and not copy and (dtype is None or as_dtype(dtype) == obj.dtype):
        return obj
    if copy is False:
        raise ValueError("copy=False needs a tensor that has this dtype and backend already")
    return backend.asarray(obj, dtype)
