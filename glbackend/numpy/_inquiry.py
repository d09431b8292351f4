"""Questions about arrays, and about the namespace, that need no values."""

from typing import Any

import numpy as np

from glbackend.api.inspection import Info
from glbackend.array.aliases import Alias, bytes_shown
from glbackend.array.base import TensorBase
from glbackend.array.borrowed import Borrowed, numpys_own
from glbackend.array.dynamic_views import as_compared
from glbackend.array.indexing import TracedRow
from glbackend.array.nesting import SEQUENCES, mapped
from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import COMPLEX128, FLOAT64, Array, DType
from glbackend.core.layout import Layout, Shape
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._arguments import ArrayLike
from glbackend.numpy._functions import Function, implements


def _stand_in(value: Any) -> Any:
    """Replace each tensor in `value` by a NumPy array that takes no memory."""
    if isinstance(value, TracedScalar):
        return value.example
    if isinstance(value, Tensor):
        return np.broadcast_to(value.dtype.type(0), value.shape)
    return mapped(_stand_in, value, SEQUENCES) if isinstance(value, SEQUENCES) else value


@implements(np.shape)
def shape(a: ArrayLike) -> Shape:
    """Return the size of each axis."""
    return a.shape if isinstance(a, Tensor) else np.shape(_stand_in(a))


@implements(np.ndim)
def ndim(a: ArrayLike) -> int:
    """Count the axes."""
    return a.ndim if isinstance(a, Tensor) else np.ndim(_stand_in(a))


@implements(np.size)
def size(a: ArrayLike, axis: int | None = None) -> int:
    """Count the elements, in all or along `axis`."""
    return np.size(_stand_in(a), axis)


@implements(np.isscalar)
def isscalar(element: Any) -> bool:
    """Tell whether it is a number, or an element or a full reduction of an array."""
    return element._is_scalar if isinstance(element, Tensor) else np.isscalar(element)


@implements(np.iscomplexobj)
def iscomplexobj(x: ArrayLike) -> bool:
    """Tell whether the dtype is complex."""
    return np.iscomplexobj(_stand_in(x))


@implements(np.isrealobj)
def isrealobj(x: ArrayLike) -> bool:
    """Tell whether the dtype is not complex."""
    return np.isrealobj(_stand_in(x))


@implements(np.can_cast)
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Tell whether the rule `casting` allows the cast."""
    return np.can_cast(from_.dtype if isinstance(from_, Tensor) else from_, to, casting)


@implements(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> DType:
    """Find the dtype to which arrays, dtypes and Python numbers are promoted together."""
    return np.result_type(*map(_stand_in, arrays_and_dtypes))


@implements(np.common_type)
def common_type(*arrays: ArrayLike) -> type:
    """Find the float or complex scalar type that holds all of `arrays`."""
    return np.common_type(*map(_stand_in, arrays))


@implements(np.may_share_memory)
def may_share_memory(a: Any, b: Any, /, max_work: Any = 0) -> bool:
    """Tell whether the stretches of storage that two arrays span overlap."""
    return _overlaps(np.may_share_memory, a, b, max_work)


@implements(np.shares_memory)
def shares_memory(a: Any, b: Any, /, max_work: Any = -1) -> bool:
    """Tell whether two arrays have an element in common."""
    return _overlaps(np.shares_memory, a, b, max_work)


def _overlaps(function: Function, a: Any, b: Any, max_work: Any) -> bool:
    """Ask NumPy's `function` about arrays that lie in memory as the tensors lie in storage."""
    blocks: dict[Storage, Array] = {}
    first, second = (_in_memory(x, blocks) if isinstance(x, Tensor) else x for x in (a, b))
    if function is np.may_share_memory and blocks:
        # A read-only array may be a tensor's snapshot. scikit-learn asks, and then copies it.
        is_snapshot = (isinstance(x, np.ndarray) and not x.flags.writeable for x in (a, b))
        if any(is_snapshot):
            return True
    return function(first, second, max_work)


def _in_memory(x: TensorBase, blocks: dict[Storage, Array]) -> Array:
    """Make an array at the addresses of `x`, within a block that stands for its storage."""
    base, offset, strides = bytes_shown(x)
    compared = as_compared(base)
    offset += (compared._strided.offset - base._strided.offset) * base.dtype.itemsize
    storage = compared._storage
    while type(storage) is TracedRow:
        source = as_compared(storage.source)
        _, strides, offset = storage.bytes_in(source, Layout(x.shape, strides, offset))
        storage = source._storage
    if isinstance(storage, Alias):  # under an index that changes, it counts as all its source
        return _in_memory(storage.source, blocks)
    if isinstance(storage, Borrowed):
        block = numpys_own(storage)
    elif (block := blocks.get(storage)) is None:
        # It is never touched, so the system gives it no real memory.
        block = blocks[storage] = np.empty(storage.base.size, base.dtype)
    return np.ndarray(x.shape, x.dtype, block, offset, strides) if x.size else np.empty(0)


class _NumpyInfo(Info):
    def default_dtypes(self, *, device: Backend | None = None) -> dict[str, DType]:
        """List the dtypes of Python's numbers and of indices, which are NumPy's."""
        floats = {"real floating": FLOAT64, "complex floating": COMPLEX128}
        return super().default_dtypes(device=device) | floats


def __array_namespace_info__() -> Info:
    """Make an object that tells the namespace's capabilities, devices and dtypes."""
    return _NumpyInfo()
