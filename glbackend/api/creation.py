"""Functions that create tensors."""

from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array.arguments import as_backend, as_tensor, backend_of
from glbackend.array.operators import DLPACK_HOST
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.dtypes import FLOAT32, Scalar, as_dtype, is_default
from glbackend.core.layout import Layout, ShapeLike, as_int, as_shape
from glbackend.graph import build, movement
from glbackend.graph.nodes import Iota
from glbackend.ops.arithmetic import ADD, WHERE
from glbackend.ops.comparison import GREATER_EQUAL, LESS_EQUAL
from glbackend.ops.record import Op


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: Backend | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Convert an array, a buffer, a number or nested sequences of numbers to a tensor.

    The data is copied, so later changes to `obj` never reach the result. Only a tensor that needs
    no conversion is returned as it is.

    Args:
        dtype: by default an array's own, float32 for Python floats, and int64 for Python ints.
        device: the `Backend` of the result, by default a tensor's own, or else the default one.
        copy: True to copy a tensor too, or False to refuse to copy.

    Raises:
        TypeError: `obj` holds something other than numbers, or `dtype` is not supported.
        ValueError: the sequences are ragged, or `copy` is False and a copy is needed.
        OverflowError: a Python integer does not fit the dtype.
    """
    backend = as_backend(device, obj)
    fits = isinstance(obj, Tensor) and obj.device is backend
    if fits and not copy and (dtype is None or as_dtype(dtype, obj._kind) == obj.dtype):
        return obj._as(Tensor, is_default(dtype, obj._kind))
    if copy is False:
        raise ValueError("copy=False needs a tensor that has this dtype and backend already")
    return backend.asarray(obj, dtype)._as_array()


def from_dlpack(x: Any, /, *, device: Backend | None = None, copy: bool | None = None) -> Tensor:
    """Copy any array that exports DLPack into a tensor of the same dtype, through host memory.

    `device` and `copy` are as in `asarray`.

    Raises:
        AttributeError: x does not export DLPack.
        ValueError: `copy` is False, and x is not a tensor on that backend already.
    """
    if not isinstance(x, Tensor):
        is_on_host = tuple(x.__dlpack_device__()) == DLPACK_HOST
        x = np.from_dlpack(x, device=None if is_on_host else "cpu")
    return asarray(x, device=device, copy=copy)


def full(
    shape: ShapeLike,
    fill_value: Scalar,
    *,
    dtype: DTypeLike | None = None,
    device: Backend | None = None,
) -> Tensor:
    """Create a tensor in which every element is `fill_value`.

    Args:
        shape: an integer or a tuple of them.
        dtype: by default, the one that `asarray(fill_value)` has.
        device: the `Backend` of the result, by default the default one.

    Raises:
        ValueError: a size is negative.
        OverflowError: `fill_value` is an integer that the dtype cannot hold.
        OutOfMemoryError: the backend cannot hold a tensor that large.
    """
    backend = as_backend(device, fill_value)
    value = backend.asarray(fill_value, dtype)
    return value._new(build.broadcast(value._node, as_shape(shape)))._as_array()


def full_like(
    x: Tensor,
    /,
    fill_value: Scalar,
    *,
    dtype: DTypeLike | None = None,
    device: Backend | None = None,
) -> Tensor:
    """Create a tensor of `fill_value` with x's shape, and by default x's dtype and backend.

    Raises:
        OverflowError: `fill_value` is an integer that the dtype cannot hold.
    """
    x = as_tensor(x)
    wanted = x.dtype if dtype is None else as_dtype(dtype, x._kind)
    filled = full(x.shape, fill_value, dtype=wanted, device=as_backend(device, x))
    return filled._as(Tensor, is_default(dtype, x._kind))


def zeros(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Backend | None = None
) -> Tensor:
    """Create a tensor of zeros, by default float32.

    Args:
        shape: an integer or a tuple of them.
        device: the `Backend` of the result, by default the default one.

    Raises:
        ValueError: a size is negative.
        OutOfMemoryError: the backend cannot hold a tensor that large.
    """
    return full(shape, 0, dtype=FLOAT32 if dtype is None else dtype, device=device)


def zeros_like(
    x: Tensor, /, *, dtype: DTypeLike | None = None, device: Backend | None = None
) -> Tensor:
    """Create a tensor of zeros with x's shape, and by default x's dtype and backend."""
    return full_like(x, 0, dtype=dtype, device=device)


def ones(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Backend | None = None
) -> Tensor:
    """Create a tensor of ones, by default float32. Arguments and errors are those of `zeros`."""
    return full(shape, 1, dtype=FLOAT32 if dtype is None else dtype, device=device)


def ones_like(
    x: Tensor, /, *, dtype: DTypeLike | None = None, device: Backend | None = None
) -> Tensor:
    """Create a tensor of ones with x's shape, and by default x's dtype and backend."""
    return full_like(x, 1, dtype=dtype, device=device)


def empty(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Backend | None = None
) -> Tensor:
    """Create a tensor to be written to. Arguments, errors and cost are those of `zeros`."""
    return zeros(shape, dtype=dtype, device=device)


def empty_like(
    x: Tensor, /, *, dtype: DTypeLike | None = None, device: Backend | None = None
) -> Tensor:
    """Create a tensor to be written to, with x's shape, and by default x's dtype and backend."""
    return full_like(x, 0, dtype=dtype, device=device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: Backend | None = None,
) -> Tensor:
    """Create a matrix with ones on one diagonal and zeros elsewhere, by default float32.

    Args:
        n_cols: by default `n_rows`.
        k: the diagonal: 0 is the main one, and a positive one lies above it.
        device: the `Backend` of the result, by default the default one.

    Raises:
        ValueError: a size is negative.
    """
    rows, columns = as_shape((n_rows, n_rows if n_cols is None else n_cols))
    backend, k = as_backend(device), as_int(k)
    wanted = FLOAT32 if dtype is None else as_dtype(dtype)
    blank = backend._engine.admit(build.constant(0, wanted, (rows, columns)))
    if wanted in backend._engine.host_dtypes:
        return backend.asarray(np.eye(rows, columns, k, wanted))
    row, column = max(-k, 0), max(k, 0)
    length = max(min(rows - row, columns - column), 0)
    diagonal = Layout((length,), (columns + 1,), row * columns + column)
    ones = build.constant(1, wanted, (length,))
    return record(backend, movement.assign(blank, diagonal, ones), dtype is int)


def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """Make coordinate grids from vectors: one grid each, which varies along its own axis.

    Args:
        indexing: "ij" gives the grids the shape (len(a), len(b), ...). "xy" swaps the first two.

    Raises:
        ValueError: `indexing` is neither of those.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing must be "xy" or "ij", not {indexing!r}')
    backend = backend_of(arrays)
    vectors = [backend.asarray(array) for array in arrays]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = as_shape([vectors[axis].size for axis in axes])
    return tuple(
        x._new(build.view(x._node, Layout(shape, tuple(int(at == axis) for axis in axes))))
        for at, x in enumerate(vectors)
    )


def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Copy the lower triangle of each matrix in x, and zero the rest.

    Args:
        k: the last diagonal to keep: 0 is the main one, and a positive one lies above it.

    Raises:
        ValueError: x has fewer than two axes.
    """
    return _triangle(as_tensor(x), LESS_EQUAL, k)


def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Copy the upper triangle of each matrix in x, and zero the rest.

    Args:
        k: the first diagonal to keep: 0 is the main one, and a positive one lies above it.

    Raises:
        ValueError: x has fewer than two axes.
    """
    return _triangle(as_tensor(x), GREATER_EQUAL, k)


def _triangle(x: Tensor, keeps: Op, k: int) -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"a triangle needs at least two axes, not the shape {x.shape}")
    rows, columns = x.shape[-2:]
    shift = min(max(as_int(k), -rows), columns) if x.size else 0
    diagonal = build.elementwise(ADD, [Iota((rows, 1)), shift])
    kept = build.elementwise(keeps, [Iota((columns,)), diagonal])
    return x._new(build.elementwise(WHERE, [kept, x._node, build.constant(0, x.dtype)]))
