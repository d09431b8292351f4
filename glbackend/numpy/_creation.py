"""Makes arrays.

The functions ignore `device=` and `like=`, since `implements` has made that backend the default.
"""

from typing import Any

import numpy as np

from glbackend.api import creation, elementwise
from glbackend.array import protocols
from glbackend.array.aliases import Derived
from glbackend.array.borrowed import Borrowed, can_borrow
from glbackend.array.default_backend import default_backend
from glbackend.array.order import (
    arranged,
    column_major,
    copy_in_order,
    is_column_major,
    letter_of,
    named,
)
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.layout import ShapeLike
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array, has_own_rules
from glbackend.numpy._functions import implements
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import leave_to_numpy, numpy_dtype
from glbackend.numpy._writes import copy_to


@implements(np.array)
def array(
    object: Any,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = 0,
    like: Any = None,
) -> Tensor:
    """Make an array of `object`, by default a copy. Python's floats and ints get 64 bits."""
    leave_to_numpy(subclass=subok and isinstance(object, np.ndarray) and has_own_rules(object))
    x = _converted(object, dtype, order, copy)
    leave_to_numpy(ndmax=0 < ndmax < x.ndim)
    return x.reshape((1,) * (ndmin - x.ndim) + x.shape) if x.ndim < ndmin else x


@implements(np.asarray)
def asarray(
    a: Any,
    dtype: DTypeLike = None,
    order: Any = None,
    *,
    device: Backend | None = None,
    copy: bool | None = None,
    like: Any = None,
) -> Tensor:
    """Convert `a` to an array, which shares the elements of a tensor or of NumPy's array."""
    return _converted(a, dtype, order, copy)


def _converted(value: Any, dtype: DTypeLike, order: Any, copy: bool | None) -> Tensor:
    letter = letter_of(order, "K")
    given = np.asarray(value) if has_own_rules(value) else value
    x = as_array(given, dtype).to_device(default_backend())
    if x._is_scalar:  # which no write may reach
        x = x.copy()._as_array()
    is_shared = (
        isinstance(x._storage, Borrowed)
        or not x._writable
        or (isinstance(given, Tensor) and x._storage is given._storage)
    )
    is_in_order = letter == "A" or x._is_in_order(letter)
    if copy is False and not (is_shared and is_in_order):
        raise ValueError("copy=False needs an array that has this dtype, order and backend already")
    if is_shared and is_in_order and not copy:
        return x
    like = given if isinstance(given, Tensor | np.ndarray) else x
    return (copy_in_order if is_shared else arranged)(x, named(letter, like))


@implements(np.asanyarray)
def asanyarray(
    a: Any,
    dtype: DTypeLike = None,
    order: Any = None,
    *,
    device: Backend | None = None,
    copy: bool | None = None,
    like: Any = None,
) -> Tensor:
    """Convert as `asarray` does, but keep a subclass of NumPy's array, such as a masked one."""
    leave_to_numpy(subclass=isinstance(a, np.ndarray) and has_own_rules(a))
    return _converted(a, dtype, order, copy)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: DTypeLike = None, *, like: Any = None) -> Tensor:
    """Convert `a` to an array in row-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: DTypeLike = None, *, like: Any = None) -> Tensor:
    """Convert `a` to an array in column-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.require)
def require(
    a: Any, dtype: DTypeLike = None, requirements: Any = None, *, like: Any = None
) -> Tensor:
    """Convert `a`, and copy it if `requirements` such as "C", "F" and "W" need that."""
    np.require(np.empty(0), None, requirements)  # for NumPy's own errors
    if isinstance(a, np.ndarray) and a.size and not can_borrow(a):
        return np.require(a, dtype, requirements)  # type: ignore[return-value]
    wanted = {x.upper()[0] for x in requirements or ()}
    leave_to_numpy(subclass="E" not in wanted and isinstance(a, np.ndarray) and has_own_rules(a))
    letter = next((x for x in "FC" if x in wanted), "A")
    x = _converted(a, dtype, letter, None)
    is_view = x._layout is not None or isinstance(x._storage, Derived)
    if isinstance(x._storage, Borrowed):
        is_view = not (isinstance(a, np.ndarray) and a.flags.owndata)
    is_lacking = ("W" in wanted and not x._writable) or ("O" in wanted and is_view)
    return x.copy(letter) if is_lacking else x


@implements(np.isfortran)
def isfortran(a: Any) -> bool:
    """Tell whether the array is contiguous in column-major order, and not in row-major order."""
    return is_column_major(a)


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: DTypeLike = None, order: Any = None) -> Tensor:
    """Convert as `asarray` does, but raise ValueError for a NaN or an infinity."""
    x = asarray(a, dtype, order)
    if not elementwise.isfinite(x).all():
        raise ValueError("the array must not contain infs or NaNs")
    return x


@implements(np.frombuffer)
def frombuffer(
    buffer: Any, dtype: DTypeLike = float, count: int = -1, offset: int = 0, *, like: Any = None
) -> Tensor:
    """View the bytes of a buffer or a contiguous array as a vector, from `offset` bytes on."""
    wanted = numpy_dtype(dtype)
    if not isinstance(buffer, Tensor):
        return as_array(np.frombuffer(buffer, wanted, count, offset))
    x = as_array(buffer)
    if not x.flags.c_contiguous:
        raise ValueError("frombuffer needs an array that is contiguous in row-major order")
    stop = x.nbytes if count < 0 else offset + count * wanted.itemsize
    if not 0 <= offset <= stop <= x.nbytes:
        raise ValueError(f"offset={offset} and count={count} do not fit {x.nbytes} bytes")
    flat = x.reshape(-1)
    return (flat if stop - offset == x.nbytes else flat.view(np.uint8)[offset:stop]).view(wanted)


@implements(np.from_dlpack)
def from_dlpack(x: Any, /, *, device: Backend | None = None, copy: bool | None = None) -> Tensor:
    """Share the elements of another library's array, or of a tensor, unless `copy` is true."""
    return _converted(x if isinstance(x, Tensor) else np.from_dlpack(x), None, "K", copy)


@protocols.pickled.register
def _pickled(x: ndarray) -> tuple[Any, ...]:
    if is_column_major(x):  # the one other order that NumPy's pickles keep
        return np.transpose, (x.T,)
    return asarray, (x._as(Tensor),)


@implements(np.copy)
def copy(a: ArrayLike, order: Any = "K", subok: bool = False) -> Tensor:
    """Copy the array."""
    return as_array(a).copy(order)


@implements(np.copyto)
def copyto(dst: Any, src: ArrayLike, casting: Any = "same_kind", where: Any = True) -> None:
    """Write `src`, broadcast, to `dst`."""
    copy_to(dst, src, casting, where)


@implements(np.astype)
def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: Backend | None = None
) -> Tensor:
    """Convert `x` to another dtype."""
    return as_array(x).astype(numpy_dtype(dtype), copy=copy).to_device(default_backend())


@implements(np.full)
def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: Any = "C",
    *,
    device: Backend | None = None,
    like: Any = None,
) -> Tensor:
    """Make an array of `shape` that is filled with `fill_value`."""
    value: Any = as_array(fill_value, dtype)
    return in_new_order(creation.full(shape, value, device=default_backend())._as_array(), order)


def in_new_order(x: Tensor, order: Any) -> Tensor:
    """Put a newly made array in the memory order "C" or "F"."""
    if (letter := letter_of(order, "C")) not in "CF":
        raise ValueError("only 'C' or 'F' order is permitted")
    return arranged(x, column_major(x.shape) if letter == "F" else None)


@implements(np.zeros)
def zeros(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    order: Any = "C",
    *,
    device: Backend | None = None,
    like: Any = None,
) -> Tensor:
    """Make an array of zeros, by default float64."""
    return full(shape, 0, numpy_dtype(dtype), order)


@implements(np.ones)
def ones(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    order: Any = "C",
    *,
    device: Backend | None = None,
    like: Any = None,
) -> Tensor:
    """Make an array of ones, by default float64."""
    return full(shape, 1, numpy_dtype(dtype), order)


@implements(np.empty)
def empty(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    order: Any = "C",
    *,
    device: Backend | None = None,
    like: Any = None,
) -> Tensor:
    """Make an array to write to, by default float64. It costs what `zeros` does."""
    return zeros(shape, numpy_dtype(dtype), order)  # so that NumPy fills objects with None


@implements(np.full_like)
def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Backend | None = None,
) -> Tensor:
    """Make an array of `fill_value`, by default with the shape and dtype of `a`."""
    return _filled_like(a, fill_value, dtype, order, subok, shape)


def _filled_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike,
    order: Any,
    subok: bool,
    shape: ShapeLike | None,
) -> Tensor:
    letter = letter_of(order, "K")
    x = a if isinstance(a, np.ndarray) else as_array(a)
    leave_to_numpy(subclass=subok and has_own_rules(x))
    value: Any = as_array(fill_value, x.dtype if dtype is None else dtype)
    made = creation.full(x.shape if shape is None else shape, value, device=default_backend())
    return arranged(made._as_array(), named(letter, x, made.shape))


@implements(np.zeros_like)
def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Backend | None = None,
) -> Tensor:
    """Make an array of zeros, by default with the shape and dtype of `a`."""
    return _filled_like(a, 0, dtype, order, subok, shape)


@implements(np.ones_like)
def ones_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Backend | None = None,
) -> Tensor:
    """Make an array of ones, by default with the shape and dtype of `a`."""
    return _filled_like(a, 1, dtype, order, subok, shape)


@implements(np.empty_like)
def empty_like(
    prototype: ArrayLike,
    /,
    dtype: DTypeLike = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Backend | None = None,
) -> Tensor:
    """Make an array to write to, by default with the shape and dtype of `prototype`."""
    return _filled_like(prototype, 0, dtype, order, subok, shape)
