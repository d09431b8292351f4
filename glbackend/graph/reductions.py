"""Makes the nodes of reductions, and of the statistics that are composed from them."""

from math import nan, prod

import numpy as np

from glbackend.core.dtypes import (
    FLOAT16,
    FLOAT32,
    INEXACT,
    INT32,
    UINT32,
    DType,
)
from glbackend.core.dtypes import float_dtype as float_dtype
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.reduce import Reduce
from glbackend.ops.arithmetic import ABS, ADD, MULTIPLY, SQUARE, SUBTRACT
from glbackend.ops.comparison import MAXIMUM, MINIMUM
from glbackend.ops.division import DIVIDE
from glbackend.ops.record import Op


def kept_shape(shape: Shape, axes: tuple[int, ...]) -> Shape:
    """`shape` with `axes` at length 1."""
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def count_along(shape: Shape, axes: tuple[int, ...]) -> int:
    return prod(shape[axis] for axis in axes)


def total_dtype(dtype: DType) -> DType:
    """The dtype of a sum or product: bools and narrow integers are widened to 32 bits."""
    if dtype in INEXACT or dtype.itemsize >= 4:
        return dtype
    return UINT32 if dtype.kind == "u" else INT32


def working_dtype(dtype: DType) -> DType:
    """The dtype in which floats made from `dtype` are accumulated."""
    return FLOAT32 if dtype == FLOAT16 else float_dtype(dtype)


def check_reducible(name: str, op: Op, node: Node, axes: tuple[int, ...]) -> None:
    if node.dtype not in op.dtypes:
        raise UnsupportedError(f"{name} needs ordered numbers, not {node.dtype}")
    if op in (MINIMUM, MAXIMUM) and count_along(node.shape, axes) == 0:
        raise ValueError(f"{name} of no elements: shape {node.shape} is empty along axes {axes}")


def check_countable(name: str, node: Node, axes: tuple[int, ...]) -> None:
    if (count := count_along(node.shape, axes)) > np.iinfo(INT32).max:
        raise OverflowError(f"{name} gives int32, which cannot count {count:,} elements")


def reduce(name: str, op: Op, node: Node, axes: tuple[int, ...], dtype: DType) -> Node:
    """`node` combined by `op` in `dtype`, its own or a wider one. `axes` stay, at length 1."""
    check_reducible(name, op, node, axes)
    shape, count = kept_shape(node.shape, axes), count_along(node.shape, axes)
    if node.size == 0:
        return build.constant(int(op is MULTIPLY), dtype, shape)
    if count == 1:
        return build.cast(node, dtype)
    operation = Reduce(name, op, tuple(axis for axis in sorted(axes) if node.shape[axis] > 1))
    return Call(operation, shape, dtype, (node,))


def mean(name: str, node: Node, axes: tuple[int, ...]) -> Node:
    """The mean, in the working dtype. No elements give NaN."""
    total = reduce(name, ADD, node, axes, working_dtype(node.dtype))
    return build.elementwise(DIVIDE, [total, count_along(node.shape, axes)])


class Deviations:
    """Each element's distance from the mean along `axes`, in the working dtype.

    An element of the same line is subtracted first. Close numbers subtract exactly, so a large
    offset never reaches the mean, whose rounding would swamp a small spread.
    """

    def __init__(self, name: str, node: Node, axes: tuple[int, ...], store: bool = False) -> None:
        """With `store`, all readers share one node for the shifted elements, which NumPy stores."""
        self._name, self._node, self._axes = name, node, axes
        if node.dtype in INEXACT:
            first = Layout(kept_shape(node.shape, axes), contiguous(node.shape).strides)
            self._origin = build.view(node, first)
        else:
            self._origin = reduce(name, MINIMUM, node, axes, node.dtype)
        self._stored: Node | None = None
        if store:
            self._stored = self._shifted()
        self._mean = mean(name, self._shifted(), axes)

    def node(self) -> Node:
        """A new node at each call, so that it fuses into its reader and is never stored."""
        return build.elementwise(SUBTRACT, [self._shifted(), self._mean])

    def variance(self, correction: float = 0) -> Node:
        distance = self.node()
        if distance.dtype.kind == "c":
            distance = build.elementwise(ABS, [distance])
        squares = build.elementwise(SQUARE, [distance])
        total = reduce(self._name, ADD, squares, self._axes, squares.dtype)
        freedom = count_along(squares.shape, self._axes) - correction
        return build.elementwise(DIVIDE, [total, freedom if freedom > 0 else nan])

    def _shifted(self) -> Node:
        if self._stored is not None:
            return self._stored
        dtype = self._node.dtype
        working = working_dtype(dtype)
        # Above the minimum, the difference of any two integers fits the unsigned type.
        exact = working if dtype in INEXACT else np.dtype(f"u{dtype.itemsize}")
        sides = [build.cast(side, exact) for side in (self._node, self._origin)]
        return build.cast(build.elementwise(SUBTRACT, sides), working)
