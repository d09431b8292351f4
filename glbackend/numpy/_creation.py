"""Makes arrays. `implements` has made `device=`, or that of `like=`, the default backend."""

from typing import Any

import numpy as np

from glbackend.api import creation, elementwise
from glbackend.array import protocols
from glbackend.array.backend import Backend, default_backend
from glbackend.array.shapes import check_order
from glbackend.array.tensor import Tensor
from glbackend.core.layout import ShapeLike
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array, has_own_rules
from glbackend.numpy._attributes import is_contiguous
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
    """An array of `object`, by default a copy. Python's floats and ints get 64 bits."""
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
    """An array of `a`. It shares a tensor's storage, and copies anything else."""
    return _converted(a, dtype, order, copy)


def _converted(value: Any, dtype: DTypeLike, order: Any, copy: bool | None) -> Tensor:
    check_order(order)
    value = np.asarray(value) if has_own_rules(value) else value
    x = as_array(value, dtype).to_device(default_backend())
    if x._is_scalar:  # which no write may reach
        x = x.copy()._as_array()
    is_shared = isinstance(value, Tensor) and x._storage is value._storage
    is_in_order = order not in ("C", "F") or is_contiguous(x if order == "C" else x.T)
    needs_copy = not (is_shared and is_in_order)
    if copy is False and needs_copy:
        raise ValueError("copy=False needs a tensor that has this dtype, order and backend already")
    if order == "F" and (copy or not is_in_order):
        return x.T.copy().T
    return x.copy() if is_shared and (copy or needs_copy) else x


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
    """`asarray`, but a subclass of NumPy's array, such as a masked one, stays what it is."""
    leave_to_numpy(subclass=isinstance(a, np.ndarray) and has_own_rules(a))
    return _converted(a, dtype, order, copy)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: DTypeLike = None, *, like: Any = None) -> Tensor:
    """`a` in row-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: DTypeLike = None, *, like: Any = None) -> Tensor:
    """`a` in column-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: DTypeLike = None, order: Any = None) -> Tensor:
    """`asarray`, which refuses NaN and the infinities."""
    x = asarray(a, dtype, order)
    if not elementwise.isfinite(x).all():
        raise ValueError("the array must not contain infs or NaNs")
    return x


@protocols.pickled.register
def _pickled(x: ndarray) -> tuple[Any, ...]:
    return asarray, (x._as(Tensor),)


@implements(np.copy)
def copy(a: ArrayLike, order: Any = "K", subok: bool = False) -> Tensor:
    """An array that no write to `a` reaches."""
    return as_array(a).copy(order)


@implements(np.copyto)
def copyto(dst: Any, src: ArrayLike, casting: Any = "same_kind", where: Any = True) -> None:
    """Write `src`, broadcast, to `dst`."""
    copy_to(dst, src, casting, where)


@implements(np.astype)
def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: Backend | None = None
) -> Tensor:
    """`x` in another dtype."""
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
    """An array of `shape` that holds `fill_value`."""
    check_order(order)
    value: Any = as_array(fill_value, dtype)
    return creation.full(shape, value, device=default_backend())._as_array()


@implements(np.zeros)
def zeros(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    order: Any = "C",
    *,
    device: Backend | None = None,
    like: Any = None,
) -> Tensor:
    """An array of zeros, by default float64."""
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
    """An array of ones, by default float64."""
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
    """An array to be written to, by default float64. It costs what `zeros` does."""
    return zeros(shape, dtype, order)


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
    """An array of `fill_value`, by default with the shape and dtype of `a`."""
    return _filled_like(a, fill_value, dtype, order, subok, shape)


def _filled_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike,
    order: Any,
    subok: bool,
    shape: ShapeLike | None,
) -> Tensor:
    check_order(order)
    x = a if isinstance(a, np.ndarray) else as_array(a)
    leave_to_numpy(subclass=subok and has_own_rules(x))
    value: Any = as_array(fill_value, x.dtype if dtype is None else dtype)
    return creation.full(x.shape if shape is None else shape, value, device=default_backend())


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
    """Zeros, by default with the shape and dtype of `a`."""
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
    """Ones, by default with the shape and dtype of `a`."""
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
    """An array to be written to, by default with the shape and dtype of `prototype`."""
    return _filled_like(prototype, 0, dtype, order, subok, shape)
