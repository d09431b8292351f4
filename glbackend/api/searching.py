"""Searching functions."""

from glbackend.api.axes import Axes, reduced, without_axes
from glbackend.dtypes import BOOL, INT32, Scalar
from glbackend.graph import build, reductions
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.reduce import Locate
from glbackend.layout import as_axis
from glbackend.ops import arithmetic
from glbackend.ops.comparison import MAXIMUM, MINIMUM
from glbackend.ops.record import Op
from glbackend.tensor import Tensor, apply, as_tensor, record


def where(condition: Tensor, x1: Tensor | Scalar, x2: Tensor | Scalar, /) -> Tensor:
    """x1 where `condition` holds, else x2. The side not chosen has no effect, even if NaN."""
    return apply(arithmetic.WHERE, condition, x1, x2)


def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int32 index of the first maximum, or first NaN, along `axis` or in the flattened `x`."""
    return _position("argmax", MAXIMUM, x, axis, keepdims)


def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int32 index of the first minimum, or first NaN, along `axis` or in the flattened `x`."""
    return _position("argmin", MINIMUM, x, axis, keepdims)


def count_nonzero(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """How many elements along `axis`, or of all, are not zero, as int32. NaN counts."""

    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        reductions.check_countable("count_nonzero", node, axes)
        truth = build.cast(node, BOOL)
        return reductions.reduce("count_nonzero", arithmetic.ADD, truth, axes, INT32)

    return reduced("count_nonzero", x, axis, keepdims, reduction)


def _position(name: str, op: Op, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    x = as_tensor(x)
    if axis is None:
        axes, along, lines = tuple(range(x.ndim)), 0, build.reshape(x._node, (x.size,))
    else:
        along, lines = as_axis(axis, x.ndim), x._node
        axes = (along,)
    reductions.check_reducible(name, op, x._node, axes)
    reductions.check_countable(name, x._node, axes)
    shape = reductions.kept_shape(x.shape, axes) if keepdims else without_axes(x.shape, axes)
    return record(x.device, Call(Locate(name, op, along), shape, INT32, (lines,)))
