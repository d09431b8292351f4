"""The reductions that are both functions and methods, and their `axis` and `keepdims`."""

from collections.abc import Callable
from numbers import Real
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array.base import AnyTensor
from glbackend.array.order import as_stored, meeting, order_of, turned_back
from glbackend.core.dtypes import (
    BOOL,
    FLOAT16,
    FLOAT32,
    INEXACT,
    INT32,
    INT64,
    LONG_INTEGERS,
    DType,
    is_default,
)
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, Shape, as_axes, as_axis
from glbackend.graph import build, reductions
from glbackend.graph.nodes import Call, Node, stored_form
from glbackend.kernels.reduce import Locate
from glbackend.ops.arithmetic import real_dtype
from glbackend.ops.record import Op

Axes: TypeAlias = int | tuple[int, ...] | None
Reduction: TypeAlias = Callable[[Node, tuple[int, ...]], Node]


def chosen_axes(axis: Axes, rank: int) -> tuple[int, ...]:
    """Convert `axis` to a tuple of non-negative axes. None means all of them."""
    return tuple(range(rank)) if axis is None else as_axes(axis, rank)


def without_axes(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])


def reduced(name: str, x: AnyTensor, axis: Axes, keepdims: bool, reduction: Reduction) -> AnyTensor:
    """Apply `reduction` to `x` along `axis`.

    `reduction` must keep the axes at length 1, and must not depend on the order of the elements.
    """
    axes = chosen_axes(axis, x.ndim)
    engine = x._backend._engine
    engine.fallbacks.report_dtype(name, x.dtype)
    # A transposed view is read as it is stored, and the result is turned back.
    order = None if x._layout is None else meeting([x])
    source = as_stored(x, order)._node
    node = engine.admit(reduction(source, tuple(map(order.index, axes)) if order else axes))
    engine.watch(node, source)
    if order is None:
        return x._new(node if keepdims else build.reshape(node, without_axes(node.shape, axes)))
    result = turned_back(x._new(node), order)
    if not keepdims:
        shape, strides, _ = result._strided
        result = result._view(Layout(without_axes(shape, axes), without_axes(strides, axes)))
    return x._new(result._node) if x._rules.narrows or order_of(result) is None else result


def total(
    name: str, op: Op, x: AnyTensor, axis: Axes, dtype: DTypeLike | None, keepdims: bool
) -> AnyTensor:
    """Record a sum or a product."""

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        elements, working, result = accumulated(x, node, dtype)
        return build.cast(reductions.reduce(name, op, elements, axes, working), result)

    return reduced(name, x, axis, keepdims, reduction)._as(type(x), is_default(dtype, x._kind))


def extreme(name: str, op: Op, x: AnyTensor, axis: Axes, keepdims: bool) -> AnyTensor:
    """Record a minimum or a maximum."""

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        return reductions.reduce(name, op, node, axes, node.dtype)

    return reduced(name, x, axis, keepdims, reduction)


def logical(name: str, op: Op, x: AnyTensor, axis: Axes, keepdims: bool) -> AnyTensor:
    """Record `all` or `any`."""

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        return reductions.reduce(name, op, build.cast(node, BOOL), axes, BOOL)

    return reduced(name, x, axis, keepdims, reduction)


def average(x: AnyTensor, axis: Axes, keepdims: bool) -> AnyTensor:
    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        dtype = x._rules.float_dtype(x._kind)
        if stored_form(node).dtype in LONG_INTEGERS and not x._rules.narrows:
            node = build.cast(node, dtype)  # as NumPy does, and in one sum
        if node.dtype not in INEXACT:
            return reductions.integer_mean("mean", node, axes, dtype)
        return build.cast(reductions.mean("mean", node, axes), dtype)

    return reduced("mean", x, axis, keepdims, reduction)


def spread(name: str, x: AnyTensor, axis: Axes, correction: float, keepdims: bool) -> AnyTensor:
    """Record `var` or `std`, whose divisor is the count less `correction`."""
    if not isinstance(correction, Real):
        raise UnsupportedError(
            f"{name}: correction must be a number, not {type(correction).__name__}"
        )

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        dtype = x._rules.float_dtype(x._kind)
        result = real_dtype(dtype)
        if node.size == 0:
            return build.constant(np.nan, result, reductions.kept_shape(node.shape, axes))
        squares = reductions.Deviations(name, node, axes, reductions.working_dtype(dtype)).squares()
        freedom = reductions.count_along(node.shape, axes) - float(correction)
        finish = squares.root if name == "std" else squares.over
        return build.cast(finish(freedom if freedom > 0 else np.nan), result)

    return reduced(name, x, axis, keepdims, reduction)


def euclidean(x: AnyTensor, axis: Axes, keepdims: bool) -> AnyTensor:
    """Record the root of the sum of squared magnitudes. As in NumPy, that sum may overflow."""

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        dtype = x._rules.float_dtype(x._kind)
        root = reductions.SumOfSquares("norm", build.cast(node, dtype), axes).root()
        return build.cast(root, real_dtype(dtype))

    return reduced("norm", x, axis, keepdims, reduction)


def position(name: str, op: Op, x: AnyTensor, axis: int | None, keepdims: bool) -> AnyTensor:
    """Record `argmin` or `argmax`."""
    source = stored_form(x._node)
    if axis is None:
        axes, along, lines = tuple(range(x.ndim)), 0, build.reshape(source, (x.size,))
    else:
        along, lines = as_axis(axis, x.ndim), source
        axes = (along,)
    reductions.check_reducible(name, op, source, axes)
    reductions.check_countable(name, source, axes)
    shape = reductions.kept_shape(x.shape, axes) if keepdims else without_axes(x.shape, axes)
    node = Call(Locate(name, op, along), shape, INT32, (lines,))
    node.bounds = (0, lines.shape[along] - 1)
    return x._new(build.widened(node, INT64), weak=True)


def accumulated(x: AnyTensor, node: Node, dtype: DTypeLike | None) -> tuple[Node, DType, DType]:
    """Choose a total's input node, the dtype to accumulate in, and the dtype of the result."""
    result = reductions.total_dtype(node.dtype) if dtype is None else x._rules.named(dtype, x._kind)
    working = FLOAT32 if result == FLOAT16 else result
    if result == node.dtype:
        return node, working, result
    # The kernel widens its operand itself, which spares NumPy a copy.
    widens = (node.dtype in INEXACT) == (result in INEXACT) and np.can_cast(node.dtype, result)
    return node if widens else build.cast(node, result), working, result
