"""Makes the nodes of reductions, and of the statistics that are composed from them."""

from math import prod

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
from glbackend.graph import build, movement
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.reduce import Reduce
from glbackend.ops.arithmetic import ABS, ADD, MULTIPLY, SUBTRACT, WHERE
from glbackend.ops.comparison import LESS, MAXIMUM, MINIMUM
from glbackend.ops.division import DIVIDE
from glbackend.ops.record import Op
from glbackend.ops.roots import SQRT
from glbackend.ops.squares import ADD_SQUARES, SCALINGS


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
    """The mean of floats, in the working dtype. No elements give NaN."""
    total = reduce(name, ADD, node, axes, working_dtype(node.dtype))
    return build.elementwise(DIVIDE, [total, count_along(node.shape, axes)])


class SumOfSquares:
    """The sum of squared magnitudes along `axes`, as `scaled` times the square of `unit`.

    Neither underflows, so a root of it is right wherever it is a normal number.
    """

    def __init__(self, name: str, node: Node, axes: tuple[int, ...]) -> None:
        elements = build.cast(node, working_dtype(node.dtype))
        if elements.dtype.kind == "c":
            elements = build.elementwise(ABS, [elements])
        dtype = elements.dtype
        if count_along(node.shape, axes) == 1:  # which `reduce` would leave as it is
            zeros = build.constant(0, dtype, node.shape)
            pairs = [build.reshape(x, (node.size, 1)) for x in (elements, zeros)]
            total = reduce(name, ADD_SQUARES, movement.concat(pairs, 1), (1,), dtype)
            total = build.reshape(total, node.shape)
        else:
            total = reduce(name, ADD_SQUARES, elements, axes, dtype)
        units = [build.constant(x, dtype) for x in (1 / SCALINGS[dtype].scale, 1)]
        self.unit = build.elementwise(WHERE, [build.elementwise(LESS, [total, 0]), *units])
        self.scaled = build.elementwise(ABS, [total])

    def over(self, divisor: Node | float) -> Node:
        """The sum, divided."""
        quotient = build.elementwise(DIVIDE, [self.scaled, divisor])
        return self._times_unit(self._times_unit(quotient))

    def root(self, divisor: Node | float | None = None) -> Node:
        """The square root of the sum, or of `over(divisor)`."""
        square = (
            self.scaled if divisor is None else build.elementwise(DIVIDE, [self.scaled, divisor])
        )
        return self._times_unit(build.elementwise(SQRT, [square]))

    def _times_unit(self, node: Node) -> Node:
        return build.elementwise(MULTIPLY, [node, self.unit])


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

    def squares(self) -> SumOfSquares:
        return SumOfSquares(self._name, self.node(), self._axes)

    def _shifted(self) -> Node:
        if self._stored is not None:
            return self._stored
        dtype = self._node.dtype
        working = working_dtype(dtype)
        # Above the minimum, the difference of any two integers fits the unsigned type.
        exact = working if dtype in INEXACT else np.dtype(f"u{dtype.itemsize}")
        sides = [build.cast(side, exact) for side in (self._node, self._origin)]
        return build.cast(build.elementwise(SUBTRACT, sides), working)
