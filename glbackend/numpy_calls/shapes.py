"""NumPy's functions that ask about, make, view and join arrays, with its names and defaults."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from glbackend.api import creation, data_types, indexing, manipulation
from glbackend.array.arguments import as_tensor, as_tensors
from glbackend.array.shapes import check_order, swap_axes
from glbackend.array.tensor import Tensor
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_axis, as_int, merged
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy_calls.functions import Function, implements

implements(np.shape)(lambda a: a.shape)
implements(np.ndim)(lambda a: a.ndim)
implements(np.size)(lambda a, axis=None: a.size if axis is None else np.size(_stand_in(a), axis))
implements(np.iscomplexobj)(lambda x: x.dtype.kind == "c")
implements(np.isrealobj)(lambda x: x.dtype.kind != "c")
implements(np.can_cast)(lambda from_, to, casting="safe": np.can_cast(from_.dtype, to, casting))
implements(np.result_type)(lambda *values: np.result_type(*map(_stand_in, values)))

implements(np.expand_dims)(manipulation.expand_dims)
implements(np.matrix_transpose)(manipulation.matrix_transpose)
implements(np.moveaxis)(manipulation.moveaxis)
implements(np.squeeze)(manipulation.squeeze)
implements(np.swapaxes)(swap_axes)
implements(np.unstack)(manipulation.unstack)
implements(np.astype)(
    lambda x, dtype, *, copy=True: data_types.astype(x, dtype or np.float64, copy=copy)
)
implements(np.broadcast_arrays)(lambda *args, subok=False: manipulation.broadcast_arrays(*args))
implements(np.broadcast_to)(
    lambda array, shape, subok=False: manipulation.broadcast_to(array, shape)
)
implements(np.flip)(lambda m, axis=None: manipulation.flip(m, axis=axis))
implements(np.fliplr)(lambda m: manipulation.flip(m, axis=1))
implements(np.flipud)(lambda m: manipulation.flip(m, axis=0))
implements(np.repeat)(lambda a, repeats, axis=None: manipulation.repeat(a, repeats, axis=axis))
implements(np.roll)(lambda a, shift, axis=None: manipulation.roll(a, shift, axis=axis))
implements(np.take)(lambda a, indices, axis=None: indexing.take(a, indices, axis=axis))
implements(np.tile)(manipulation.tile)
implements(np.tril)(lambda m, k=0: creation.tril(_matrices(m), k=k))
implements(np.triu)(lambda m, k=0: creation.triu(_matrices(m), k=k))


def _stand_in(value: Any) -> Any:
    """For a tensor, an array of its shape and dtype that takes no memory."""
    if isinstance(value, TracedScalar):
        return value.example
    if isinstance(value, Tensor):
        return np.broadcast_to(value.dtype.type(0), value.shape)
    return value


def _matrices(m: Tensor) -> Tensor:
    return manipulation.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


def _overlaps(function: Function, a: Any, b: Any, max_work: Any = None) -> bool:
    """NumPy's answer for arrays that lie in one block as the tensors lie in their storage."""
    if not (isinstance(a, Tensor) and isinstance(b, Tensor) and a._storage is b._storage):
        return False
    block = np.empty(a._storage.base.size, np.uint8)  # never touched, so never really allocated
    layouts = a._strided, b._strided
    arrays = [np.ndarray(x.shape, np.uint8, block, x.offset, x.strides) for x in layouts if x.size]
    return len(arrays) == 2 and function(*arrays, max_work)


implements(np.may_share_memory)(partial(_overlaps, np.may_share_memory))
implements(np.shares_memory)(partial(_overlaps, np.shares_memory))


@implements(np.copy)
def copy(a: Tensor, order: Any = "K", subok: bool = False) -> Tensor:
    return a.copy(order)


@implements(np.full_like)
def full_like(
    a: Tensor,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
) -> Tensor:
    check_order(order)
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return creation.full(shape, fill_value, dtype=dtype, device=a.device)


def _filled_like(
    value: int,
    a: Tensor,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
) -> Tensor:
    return full_like(a, value, dtype, order, subok, shape)


@implements(np.empty_like)
def empty_like(
    prototype: Tensor, dtype: Any = None, order: Any = "K", subok: bool = True, shape: Any = None
) -> Tensor:
    return full_like(prototype, 0, dtype, order, subok, shape)


implements(np.zeros_like)(partial(_filled_like, 0))
implements(np.ones_like)(partial(_filled_like, 1))


@implements(np.reshape)
def reshape(a: Tensor, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Tensor:
    if order == "F":
        return manipulation.reshape(a.T, np.ravel(shape)[::-1].tolist(), copy=copy).T
    if order not in ("C", None):
        raise ValueError(f'a tensor has no memory order, so order is "C" or "F", not {order!r}')
    return manipulation.reshape(a, shape, copy=copy)


@implements(np.ravel)
def ravel(a: Tensor, order: Any = "C") -> Tensor:
    if order == "F":
        return ravel(a.T)
    is_contiguous = merged(a._strided).strides in ((), (1,))
    return reshape(a, a.size, order, copy=None if is_contiguous else True)


@implements(np.transpose)
def transpose(a: Tensor, axes: Any = None) -> Tensor:
    return a.T if axes is None else manipulation.permute_dims(a, axes)


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Tensor:
    if axis is None:
        arr, axis = ravel(as_tensor(arr)), 0
    return indexing.take_along_axis(arr, indices, axis=axis)


def _with_rank(rank: int, a: Any) -> Tensor:
    """`a` with at least `rank` axes, added where NumPy's `atleast_` functions add them."""
    x = as_tensor(a)
    if x.ndim >= rank:
        return x
    shape = (1,) * (min(rank, 2) - x.ndim) + x.shape
    return manipulation.reshape(x, (*shape, 1) if rank == 3 else shape)


def _at_least(rank: int, *arrays: Any) -> Tensor | tuple[Tensor, ...]:
    results = tuple(_with_rank(rank, a) for a in arrays)
    return results[0] if len(results) == 1 else results


implements(np.atleast_1d)(partial(_at_least, 1))
implements(np.atleast_2d)(partial(_at_least, 2))
implements(np.atleast_3d)(partial(_at_least, 3))


def _parts(arrays: Sequence[Any], dtype: Any) -> list[Tensor]:
    parts = as_tensors(arrays)
    return parts if dtype is None else [x.astype(dtype, casting="same_kind") for x in parts]


@implements(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0, *, dtype: Any = None) -> Tensor:
    return manipulation.concat(_parts(arrays, dtype), axis=axis)


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0, *, dtype: Any = None) -> Tensor:
    return manipulation.stack(_parts(arrays, dtype), axis=axis)


@implements(np.vstack)
def vstack(tup: Sequence[Any], *, dtype: Any = None) -> Tensor:
    return concatenate([_with_rank(2, a) for a in as_tensors(tup)], dtype=dtype)


@implements(np.hstack)
def hstack(tup: Sequence[Any], *, dtype: Any = None) -> Tensor:
    parts = [_with_rank(1, a) for a in as_tensors(tup)]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype)


@implements(np.dstack)
def dstack(tup: Sequence[Any]) -> Tensor:
    return concatenate([_with_rank(3, a) for a in as_tensors(tup)], 2)


@implements(np.column_stack)
def column_stack(tup: Sequence[Any]) -> Tensor:
    return concatenate([x if x.ndim > 1 else x.reshape(x.size, 1) for x in _parts(tup, None)], 1)


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    if not isinstance(ary, Tensor):
        raise UnsupportedError("the parts of an array are views of it")
    along = as_axis(axis, ary.ndim)
    if np.ndim(indices_or_sections):
        bounds = [0, *np.asarray(indices_or_sections).tolist(), None]
    else:
        count = as_int(indices_or_sections)
        if count < 1:
            raise ValueError(f"cannot split into {count} parts")
        size, longer = divmod(ary.shape[along], count)
        bounds = [0, *accumulate(size + (part < longer) for part in range(count))]
    return [ary[(slice(None),) * along + (slice(*ends),)] for ends in pairwise(bounds)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"{ary.shape[axis]} slices do not split into {len(parts)} equal parts")
    return parts
