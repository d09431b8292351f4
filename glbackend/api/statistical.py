"""Statistical functions."""

from numpy.typing import DTypeLike

from glbackend.api.manipulation import concat
from glbackend.array.arguments import as_tensor
from glbackend.array.reductions import (
    Axes,
    accumulated,
    average,
    extreme,
    spread,
    total,
)
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import is_default
from glbackend.core.layout import as_axis
from glbackend.graph import build, reductions
from glbackend.kernels.reduce import Scan
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.comparison import MAXIMUM, MINIMUM
from glbackend.ops.record import Op


def sum(
    x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """The sum along `axis`, or of all elements. Bools and integers give 64 bits."""
    return total("sum", ADD, as_tensor(x), axis, dtype, keepdims)


def prod(
    x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """The product along `axis`, or of all elements. Bools and integers give 64 bits."""
    return total("prod", MULTIPLY, as_tensor(x), axis, dtype, keepdims)


def min(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The least element along `axis`, or of all; NaN if any is NaN."""
    return extreme("min", MINIMUM, as_tensor(x), axis, keepdims)


def max(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The greatest element along `axis`, or of all; NaN if any is NaN."""
    return extreme("max", MAXIMUM, as_tensor(x), axis, keepdims)


def mean(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The mean along `axis`, or of all elements. Integers are added exactly, and then divided."""
    return average(as_tensor(x), axis, keepdims)


def var(
    x: Tensor, /, *, axis: Axes = None, correction: int | float = 0.0, keepdims: bool = False
) -> Tensor:
    """The sum of squared distances from the mean, over their number less `correction`."""
    return spread("var", as_tensor(x), axis, correction, keepdims)


def std(
    x: Tensor, /, *, axis: Axes = None, correction: int | float = 0.0, keepdims: bool = False
) -> Tensor:
    """The square root of `var`."""
    return spread("std", as_tensor(x), axis, correction, keepdims)


def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along `axis`. With `include_initial` it starts with a 0."""
    return _running("cumulative_sum", ADD, x, axis, dtype, include_initial)


def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product along `axis`. With `include_initial` it starts with a 1."""
    return _running("cumulative_prod", MULTIPLY, x, axis, dtype, include_initial)


def _running(
    name: str, op: Op, x: Tensor, axis: int | None, dtype: DTypeLike | None, include_initial: bool
) -> Tensor:
    x = as_tensor(x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name} needs an axis for a tensor of {x.ndim} axes")
    shape = x.shape or (1,)
    along = as_axis(0 if axis is None else axis, len(shape))
    elements, working, result = accumulated(x, build.reshape(x._node, shape), dtype)
    scan = x.device._engine.admit(reductions.scan(Scan(name, op, along), elements, working))
    totals = x._new(build.cast(scan, result), is_default(dtype, x._kind))
    if not include_initial:
        return totals
    initial = build.constant(int(op is MULTIPLY), result, reductions.kept_shape(shape, (along,)))
    return concat([totals._new(initial), totals], axis=along)
