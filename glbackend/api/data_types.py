"""Data type functions."""

from numpy.typing import DTypeLike

from glbackend.backend import Backend, as_backend
from glbackend.dtypes import as_dtype
from glbackend.graph import build
from glbackend.tensor import Tensor, as_tensor, record


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: Backend | None = None
) -> Tensor:
    """`x` in another dtype. With `copy=False`, `x` itself if nothing has to change.

    Float to integer truncates, and out of range gives what x86-64 gives; `convert` rounds and
    saturates instead. Complex to real is a TypeError.
    """
    if dtype is None:
        raise TypeError("astype needs a dtype, not None")
    x, target = as_tensor(x), as_dtype(dtype)
    backend = as_backend(device, x)
    if backend is not x.device:
        x = x.to_device(backend)
    if not copy and x.dtype == target:
        return x
    return record(backend, build.cast(x._node, target))
