"""Utility functions."""

from typing import Any

import numpy as np

from glbackend.api.data_types import result_type
from glbackend.api.manipulation import broadcast_to, concat
from glbackend.array.arguments import as_tensor, as_tensors
from glbackend.array.operands import is_number, is_wide_scalar
from glbackend.array.reductions import Axes, logical
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    LONG_DTYPES,
    UINT64,
    DType,
    promote,
)
from glbackend.core.layout import as_axis, as_int
from glbackend.graph import checks, reductions, widening
from glbackend.ops.arithmetic import ADD, MULTIPLY


def all(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Whether every element along `axis`, or of all, is non-zero. True if there are none."""
    return logical("all", MULTIPLY, as_tensor(x), axis, keepdims)


def any(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Whether some element along `axis`, or of all, is non-zero. False if there are none."""
    return logical("any", ADD, as_tensor(x), axis, keepdims)


def diff(
    x: Tensor,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """The differences of neighbours along `axis`, taken `n` times. Bools give "differs".

    `prepend` and `append` are joined to `x` first; a single number stands for a whole slice.
    """
    edges = [edge for edge in (prepend, append) if edge is not None]
    x, *arrays = as_tensors([x, *[edge for edge in edges if not _is_scalar(edge)]])
    along = as_axis(axis, x.ndim)
    if as_int(n) < 0:
        raise ValueError(f"diff: n must not be negative, and is {n}")
    dtype, working = _dtypes([x, *arrays], [edge for edge in edges if _is_scalar(edge)], n)
    if edges:
        parts = [
            _part(part, x, along, working) for part in (prepend, x, append) if part is not None
        ]
        x = concat(parts, axis=along)
    before = (slice(None),) * along
    for _ in range(min(n, x.shape[along] or 1)):
        later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
        x = later != earlier if x.dtype == BOOL else later - earlier
    if dtype.kind in "iu" and dtype != working:
        message = f"a difference does not fit {dtype}; use astype(gl.int64) first"
        return record(x.device, checks.narrowed(x._node, dtype, message))
    return x if n and dtype == working else x.device.asarray(x, dtype)


def _is_scalar(edge: Any) -> bool:
    return is_number(edge) or is_wide_scalar(edge)


def _dtypes(arrays: list[Tensor], scalars: list[Any], n: int) -> tuple[DType, DType]:
    """The dtype of `diff`'s result, and the one to work in. To NumPy a scalar has 64 bits."""
    dtype = result_type(*arrays, *scalars)
    integers = [x.dtype.itemsize for x in arrays if x.dtype.kind in "iu"]
    if dtype.kind in "iu" and [x for x in scalars if not isinstance(x, bool)]:
        if dtype in LONG_DTYPES:
            return (FLOAT64, FLOAT64) if dtype == UINT64 else (dtype, dtype)
        small = [x for x in scalars if isinstance(x, int | np.integer) and abs(int(x)) < 2**16]
        fits = max(integers, default=0) < 4 and len(small) == len(scalars) and n < 15
        return widening.integer_result(dtype), INT32 if fits else INT64
    if dtype.kind not in "fc" or not (scalars or arrays[1:]):
        return dtype, dtype
    single = promote(dtype, FLOAT32)
    wide = [np.int64(x) if type(x) is int else x for x in scalars]
    wide = [x for x in wide if is_wide_scalar(x)]
    exact = [x for x in wide if isinstance(x, np.generic) and widening.is_exact(x.item(), single)]
    if len(exact) < len(wide) or 4 in integers:
        return dtype, promote(dtype, FLOAT64)
    return dtype, single if scalars or 2 in integers else dtype


def _part(part: Any, x: Tensor, axis: int, dtype: DType) -> Tensor:
    tensor = x.device.asarray(part.item() if isinstance(part, np.generic) else part, dtype)
    if tensor.ndim:
        return tensor
    return broadcast_to(tensor, reductions.kept_shape(x.shape, (axis,)))
