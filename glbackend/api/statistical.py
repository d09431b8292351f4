"""Sums, products, extremes and statistics, and running totals."""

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
    """Add up the elements of x along `axis`. The sum of no elements is 0.

    Args:
        axis: an axis or a tuple of them, by default all.
        dtype: the dtype to add in. By default bools and integers give int64, or uint64 if they
            are unsigned, and others keep theirs. float16 is added in float32 and rounded once.
        keepdims: keep the reduced axes, with size 1.

    Raises:
        ValueError: an axis is out of range or repeated.
        TypeError: x is complex and `dtype` is real.
    """
    return total("sum", ADD, as_tensor(x), axis, dtype, keepdims)


def prod(
    x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Multiply the elements of x along `axis`. The product of no elements is 1.

    Arguments, dtypes and errors are those of `sum`.
    """
    return total("prod", MULTIPLY, as_tensor(x), axis, dtype, keepdims)


def min(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Find the least element along `axis`. If any element is NaN, so is the result.

    Arguments and errors are those of `max`.
    """
    return extreme("min", MINIMUM, as_tensor(x), axis, keepdims)


def max(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Find the greatest element along `axis`. If any element is NaN, so is the result.

    Args:
        axis: an axis or a tuple of them, by default all.
        keepdims: keep the reduced axes, with size 1.

    Raises:
        ValueError: an axis is out of range or repeated, or there are no elements to compare.
        TypeError: x is complex.
    """
    return extreme("max", MAXIMUM, as_tensor(x), axis, keepdims)


def mean(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Compute the mean along `axis`. The mean of no elements is NaN.

    Integers are added exactly and then divided. They give float32, or float64 for 64-bit data.

    Args:
        axis: an axis or a tuple of them, by default all.
        keepdims: keep the reduced axes, with size 1.

    Raises:
        ValueError: an axis is out of range or repeated.
    """
    return average(as_tensor(x), axis, keepdims)


def var(
    x: Tensor, /, *, axis: Axes = None, correction: int | float = 0.0, keepdims: bool = False
) -> Tensor:
    """Compute the variance along `axis`: the sum of squared deviations, over n - `correction`.

    Args:
        axis: an axis or a tuple of them, by default all.
        correction: NumPy's `ddof`. Use 1 for a sample's variance. From n up, the result is NaN.
        keepdims: keep the reduced axes, with size 1.

    Raises:
        ValueError: an axis is out of range or repeated.
    """
    return spread("var", as_tensor(x), axis, correction, keepdims)


def std(
    x: Tensor, /, *, axis: Axes = None, correction: int | float = 0.0, keepdims: bool = False
) -> Tensor:
    """Compute the standard deviation along `axis`, which is the square root of `var`.

    Arguments and errors are those of `var`.
    """
    return spread("std", as_tensor(x), axis, correction, keepdims)


def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Compute the running sum along `axis`.

    Args:
        axis: may be left out only if x has at most one axis.
        dtype: the dtype to add in, with the same default as in `sum`.
        include_initial: start with a 0, which makes the axis one longer.

    Raises:
        ValueError: `axis` is out of range, or is needed and missing.
    """
    return _running("cumulative_sum", ADD, x, axis, dtype, include_initial)


def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Compute the running product along `axis`.

    With `include_initial` it starts with a 1. The rest is as in `cumulative_sum`.
    """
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
