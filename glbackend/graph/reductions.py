"""Makes the nodes of reductions, and of the statistics that are composed from them."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from glbackend.core.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INEXACT,
    INT32,
    INT64,
    LONG_INTEGERS,
    UINT64,
    DType,
    Kind,
    float_dtype,
)
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.graph import bounds, build, movement
from glbackend.graph.derivatives import stopped, with_derivative
from glbackend.graph.nodes import Call, Node, stored_form
from glbackend.kernels.reduce import Reduce, Scan
from glbackend.ops.arithmetic import ABS, ADD, MULTIPLY, SUBTRACT, WHERE
from glbackend.ops.bitwise import BITWISE_AND, BITWISE_LEFT_SHIFT, BITWISE_RIGHT_SHIFT
from glbackend.ops.comparison import LESS, MAXIMUM, MINIMUM
from glbackend.ops.division import DIVIDE
from glbackend.ops.record import Op
from glbackend.ops.roots import SQRT
from glbackend.ops.rounding import TRUNC
from glbackend.ops.squares import ADD_SQUARES, SCALINGS

_WORD = 32  # bits
_WHOLE_FLOATS = {FLOAT32: 2**24, FLOAT64: 2**53}  # each has every integer up to this size


def kept_shape(shape: Shape, axes: tuple[int, ...]) -> Shape:
    """Set the `axes` of `shape` to length 1."""
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def count_along(shape: Shape, axes: tuple[int, ...]) -> int:
    return prod(shape[axis] for axis in axes)


def total_dtype(dtype: DType) -> DType:
    """Find the dtype of a sum or product: bools and integers are widened to 64 bits."""
    return dtype if dtype in INEXACT else UINT64 if dtype.kind == "u" else INT64


def working_dtype(kind: Kind) -> DType:
    """Choose the float dtype in which to accumulate values of `kind`: at least float32."""
    dtype = float_dtype(kind)
    return FLOAT32 if dtype == FLOAT16 else dtype


def check_reducible(name: str, op: Op, node: Node, axes: tuple[int, ...]) -> None:
    if node.dtype not in op.dtypes:
        raise UnsupportedError(f"{name} needs ordered numbers, not {node.dtype}")
    if op in (MINIMUM, MAXIMUM) and count_along(node.shape, axes) == 0:
        raise ValueError(f"{name} of no elements: shape {node.shape} is empty along axes {axes}")


def check_countable(name: str, node: Node, axes: tuple[int, ...]) -> None:
    if (count := count_along(node.shape, axes)) > np.iinfo(INT32).max:
        raise OverflowError(f"{name} works in int32, which cannot count {count:,} elements")


def reduce(name: str, op: Op, node: Node, axes: tuple[int, ...], dtype: DType) -> Node:
    """Reduce `node` with `op`, in its own dtype or a wider one. `axes` stay, at length 1."""
    check_reducible(name, op, node, axes)
    shape, count = kept_shape(node.shape, axes), count_along(node.shape, axes)
    if node.size == 0:
        return build.constant(int(op is MULTIPLY), dtype, shape)
    if count == 1:
        alone = build.cast(node, dtype)
        # A sum starts from 0.0, which turns -0.0 into 0.0.
        return build.elementwise(ADD, [alone, 0]) if op is ADD and dtype.kind in "fc" else alone
    operation = Reduce(name, op, tuple(axis for axis in sorted(axes) if node.shape[axis] > 1))
    if op in (MINIMUM, MAXIMUM) and dtype == node.dtype:
        return build.picked(operation, shape, [node])
    return _totalled(operation, shape, dtype, node, count)


def scan(operation: Scan, node: Node, dtype: DType) -> Node:
    """Make the running sums or products in `dtype`, which is `node`'s own or a wider one."""
    return _totalled(operation, node.shape, dtype, node, node.shape[operation.axis])


def _totalled(operation: Reduce | Scan, shape: Shape, dtype: DType, node: Node, count: int) -> Node:
    """Combine up to `count` elements. 64-bit totals that are known to be small run in int32."""
    if dtype.kind not in "iu":
        return Call(operation, shape, dtype, (node,))
    reach = bounds.of_total(operation.op.name, bounds.bounds_of(node), count)
    working = INT32 if dtype in LONG_INTEGERS and bounds.is_small(reach, dtype) else dtype
    stored = stored_form(node)  # the kernel widens its operand itself
    elements = stored if np.can_cast(stored.dtype, working) else build.cast(node, working)
    totals = Call(operation, shape, working, (elements,))
    totals.bounds = reach if bounds.holds(dtype, reach) else None
    return build.widened(totals, dtype)


def mean(name: str, node: Node, axes: tuple[int, ...]) -> Node:
    """Average floats, in the working dtype. The mean of no elements is NaN."""
    total = reduce(name, ADD, node, axes, working_dtype(node.dtype))
    return build.elementwise(DIVIDE, [total, count_along(node.shape, axes)])


def integer_mean(name: str, node: Node, axes: tuple[int, ...], dtype: DType) -> Node:
    """Divide the exact total of integers or bools by their number, in the float `dtype`."""
    count, long = count_along(node.shape, axes), total_dtype(node.dtype)
    reach = bounds.of_total("add", bounds.bounds_of(node), count)
    if bounds.holds(long, reach):
        total = reduce(name, ADD, node, axes, long)
        estimate = build.cast(total, dtype)
    else:
        total, estimate = _long_total(name, build.cast(node, long), axes, dtype)
    rough = build.elementwise(DIVIDE, [estimate, count])
    if max(map(abs, reach)) <= _WHOLE_FLOATS[dtype]:
        return rough
    # The total was rounded. Taking out the mean's whole part leaves a small, exact remainder.
    total, whole = stored_form(total), build.elementwise(TRUNC, [rough])
    covered = build.elementwise(MULTIPLY, [build.cast(whole, total.dtype), count])
    rest = build.cast(build.elementwise(SUBTRACT, [total, covered]), signed(total.dtype))
    fraction = build.elementwise(DIVIDE, [build.cast(rest, dtype), count])
    return build.elementwise(ADD, [whole, fraction])


def signed(dtype: DType) -> DType:
    return np.dtype(f"i{dtype.itemsize}")


def _long_total(name: str, node: Node, axes: tuple[int, ...], dtype: DType) -> tuple[Node, Node]:
    """Sum 64-bit integers word by word. Return the low 64 bits, and the whole sum as a float."""
    check_countable(name, node, axes)
    upper, lower = (
        reduce(name, ADD, build.elementwise(op, [node, operand]), axes, node.dtype)
        for op, operand in ((BITWISE_RIGHT_SHIFT, _WORD), (BITWISE_AND, 2**_WORD - 1))
    )
    total = build.elementwise(ADD, [build.elementwise(BITWISE_LEFT_SHIFT, [upper, _WORD]), lower])
    # With a signed low word, the two parts of a small negative sum do not cancel.
    rounded = build.elementwise(ADD, [lower, 2 ** (_WORD - 1)])
    upper = build.elementwise(
        ADD, [upper, build.elementwise(BITWISE_RIGHT_SHIFT, [rounded, _WORD])]
    )
    high = build.elementwise(MULTIPLY, [build.cast(upper, dtype), 2**_WORD])
    return total, build.elementwise(ADD, [high, build.cast(build.cast(lower, INT32), dtype)])


class SumOfSquares:
    """The sum of squared magnitudes along `axes`, as `scaled` times the square of `unit`.

    Neither underflows, so a root of it is right wherever it is a normal number.
    """

    def __init__(self, name: str, node: Node, axes: tuple[int, ...]) -> None:
        elements = self._elements = build.cast(node, working_dtype(node.dtype))
        self._name = name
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
        """Divide the sum by `divisor`."""
        quotient = build.elementwise(DIVIDE, [self.scaled, divisor])
        return self._with_derivative(self._times_unit(self._times_unit(quotient)), divisor, False)

    def root(self, divisor: Node | float | None = None) -> Node:
        """Take the square root of the sum, or of `over(divisor)`."""
        square = (
            self.scaled if divisor is None else build.elementwise(DIVIDE, [self.scaled, divisor])
        )
        root = self._times_unit(build.elementwise(SQRT, [square]))
        return self._with_derivative(root, 1 if divisor is None else divisor, True)

    def _with_derivative(self, result: Node, divisor: Node | float, is_root: bool) -> Node:
        """Give `result` a gradient that leaves out the scaling, and that is 0 at a root of 0."""
        if not isinstance(divisor, Node):
            divisor = build.constant(divisor, result.dtype)
        rule = partial(_squares_pullback, is_root)
        return with_derivative(self._name, [result], [self._elements, divisor], rule)[0]

    def _times_unit(self, node: Node) -> Node:
        return build.elementwise(MULTIPLY, [node, self.unit])


def _squares_pullback(is_root: bool, step: Any, g: Any) -> list[Any]:
    (x, divisor), (y,), f = step.operands, step.results, step.f
    slope = f.where(y == 0, 0, f.conj(x) / y) if is_root else 2 * f.conj(x)
    return [g / divisor * slope, -g * y / divisor / (1 + is_root) if step.wanted[1] else None]


class Deviations:
    """The distances of elements from their mean along `axes`, in the dtype `working`.

    An element of the same line is subtracted first. Close numbers subtract exactly, so a large
    offset never reaches the mean, whose rounding would swamp a small spread.
    """

    def __init__(
        self, name: str, node: Node, axes: tuple[int, ...], working: DType, store: bool = False
    ) -> None:
        """With `store`, share one node for the shifted elements, so that NumPy makes it once."""
        node = stored_form(node)
        self._name, self._node, self._axes, self._working = name, node, axes, working
        if node.dtype in INEXACT:
            first = Layout(kept_shape(node.shape, axes), contiguous(node.shape).strides)
            self._origin = stopped(build.view(node, first))  # which changes no deviation
        else:
            self._origin = reduce(name, MINIMUM, node, axes, node.dtype)
        self._stored: Node | None = None
        if store:
            self._stored = self._shifted()
        self._mean = mean(name, self._shifted(), axes)

    def node(self) -> Node:
        """Make a new node of the deviations, which fuses into its reader and is not stored."""
        return build.elementwise(SUBTRACT, [self._shifted(), self._mean])

    def mean(self) -> Node:
        return build.elementwise(ADD, [build.cast(self._origin, self._working), self._mean])

    def squares(self) -> SumOfSquares:
        return SumOfSquares(self._name, self.node(), self._axes)

    def _shifted(self) -> Node:
        if self._stored is not None:
            return self._stored
        dtype, working = self._node.dtype, self._working
        # Above the minimum, the difference of any two integers fits the unsigned type.
        exact = working if dtype in INEXACT else np.dtype(f"u{dtype.itemsize}")
        sides = [build.cast(side, exact) for side in (self._node, self._origin)]
        return build.cast(build.elementwise(SUBTRACT, sides), working)
