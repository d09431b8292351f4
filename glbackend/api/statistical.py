"""Statistical functions."""

from numbers import Real

import numpy as np
from numpy.typing import DTypeLike

from glbackend.api.axes import Axes, reduced
from glbackend.array.tensor import Tensor, as_tensor, namespace, record
from glbackend.core.dtypes import FLOAT16, FLOAT32, INEXACT, DType, as_dtype
from glbackend.core.layout import as_axis
from glbackend.graph import build, reductions
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.reduce import Scan
from glbackend.ops.arithmetic import ADD, MULTIPLY, real_dtype
from glbackend.ops.comparison import MAXIMUM, MINIMUM
from glbackend.ops.record import Op
from glbackend.ops.roots import SQRT


def sum(
    x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """The sum along `axis`, or of all elements. Narrow integers are summed in 32 bits."""
    return _total("sum", ADD, x, axis, dtype, keepdims)


def prod(
    x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """The product along `axis`, or of all elements. Narrow integers are multiplied in 32 bits."""
    return _total("prod", MULTIPLY, x, axis, dtype, keepdims)


def min(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The least element along `axis`, or of all; NaN if any is NaN."""
    return _extreme("min", MINIMUM, x, axis, keepdims)


def max(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The greatest element along `axis`, or of all; NaN if any is NaN."""
    return _extreme("max", MAXIMUM, x, axis, keepdims)


def mean(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The mean along `axis`, or of all elements. Integers give float32, and cannot overflow."""

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        return build.cast(reductions.mean("mean", node, axes), reductions.float_dtype(node.dtype))

    return reduced("mean", x, axis, keepdims, reduction)


def var(
    x: Tensor, /, *, axis: Axes = None, correction: int | float = 0.0, keepdims: bool = False
) -> Tensor:
    """The sum of squared distances from the mean, over their number less `correction`."""
    return _spread("var", x, axis, correction, keepdims)


def std(
    x: Tensor, /, *, axis: Axes = None, correction: int | float = 0.0, keepdims: bool = False
) -> Tensor:
    """The square root of `var`."""
    return _spread("std", x, axis, correction, keepdims)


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


def _accumulated(node: Node, dtype: DTypeLike | None) -> tuple[Node, DType, DType]:
    """The elements to total, the dtype to total them in, and the dtype of the result."""
    result = reductions.total_dtype(node.dtype) if dtype is None else as_dtype(dtype)
    # The kernel widens its operand itself, which spares NumPy a copy.
    widens = (node.dtype in INEXACT) == (result in INEXACT) and np.can_cast(node.dtype, result)
    working = FLOAT32 if result == FLOAT16 else result
    return node if widens else build.cast(node, result), working, result


def _total(
    name: str, op: Op, x: Tensor, axis: Axes, dtype: DTypeLike | None, keepdims: bool
) -> Tensor:
    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        elements, working, result = _accumulated(node, dtype)
        return build.cast(reductions.reduce(name, op, elements, axes, working), result)

    return reduced(name, x, axis, keepdims, reduction)


def _extreme(name: str, op: Op, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    return reduced(
        name,
        x,
        axis,
        keepdims,
        lambda node, axes: reductions.reduce(name, op, node, axes, node.dtype),
    )


def _spread(name: str, x: Tensor, axis: Axes, correction: float, keepdims: bool) -> Tensor:
    if not isinstance(correction, Real):
        raise TypeError(f"{name}: correction must be a number, not {type(correction).__name__}")

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        result = real_dtype(reductions.float_dtype(node.dtype))
        if node.size == 0:
            return build.constant(np.nan, result, reductions.kept_shape(node.shape, axes))
        spread = reductions.Deviations(name, node, axes).variance(float(correction))
        return build.cast(build.elementwise(SQRT, [spread]) if name == "std" else spread, result)

    return reduced(name, x, axis, keepdims, reduction)


def _running(
    name: str, op: Op, x: Tensor, axis: int | None, dtype: DTypeLike | None, include_initial: bool
) -> Tensor:
    x = as_tensor(x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name} needs an axis for a tensor of {x.ndim} axes")
    shape = x.shape or (1,)
    along = as_axis(0 if axis is None else axis, len(shape))
    elements, working, result = _accumulated(build.reshape(x._node, shape), dtype)
    scan = x.device._engine.admit(Call(Scan(name, op, along), shape, working, (elements,)))
    totals = record(x.device, build.cast(scan, result))
    if not include_initial:
        return totals
    initial = build.constant(int(op is MULTIPLY), result, reductions.kept_shape(shape, (along,)))
    return namespace().concat([record(x.device, initial), totals], axis=along)
