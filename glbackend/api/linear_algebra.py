"""Matrix and tensor products."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

from glbackend.api.elementwise import conj
from glbackend.api.manipulation import permute_dims, reshape
from glbackend.array import products
from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Shape, as_axes, as_axis, as_int
from glbackend.graph import build


def matmul(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Multiply matrices, as `x1 @ x2` and `numpy.matmul` do.

    The last two axes are the matrices, and the leading axes broadcast. A vector counts as a row in
    x1, and as a column in x2. float16 is summed in float32 and rounded once. Integers are exact,
    and wrap.

    Raises:
        ValueError: an operand has no axes, or the shapes do not fit each other.
        TypeError: both operands are bool.
    """
    return products.matmul(_first_tensor(x1, x2), x1, x2)


def tensordot(
    x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Tensor:
    """Sum the products of x1 and x2 over pairs of axes, as `numpy.tensordot` does.

    Args:
        axes: a count n, which pairs the last n axes of x1 with the first n of x2, or two
            sequences, which list the paired axes of each.

    Returns:
        A tensor with the remaining axes of x1, and then those of x2.

    Raises:
        ValueError: an axis is out of range, or paired axes differ in size.
        TypeError: both operands are bool.
    """
    x1, x2 = as_factors("tensordot", x1, x2)
    summed1, summed2 = _paired_axes(axes, x1.ndim, x2.ndim)
    if _sizes(x1, summed1) != _sizes(x2, summed2):
        raise ValueError(
            f"tensordot: axes {summed1} of shape {x1.shape} and axes {summed2} of shape "
            f"{x2.shape} differ in size"
        )
    kept1 = tuple(axis for axis in range(x1.ndim) if axis not in summed1)
    kept2 = tuple(axis for axis in range(x2.ndim) if axis not in summed2)
    result = matmul(_as_matrix(x1, kept1, summed1), _as_matrix(x2, summed2, kept2))
    return reshape(result, _sizes(x1, kept1) + _sizes(x2, kept2))


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Compute dot products along `axis`, with x1 conjugated. The other axes broadcast.

    Raises:
        ValueError: `axis` is out of range, or the shapes do not fit each other.
        TypeError: both operands are bool.
    """
    x1, x2 = as_factors("vecdot", x1, x2)
    x1, x2 = _with_axis_last(x1, axis), _with_axis_last(x2, axis)
    length = x1.shape[-1]
    if length != x2.shape[-1]:
        raise ValueError(f"vecdot: the vectors have {length} and {x2.shape[-1]} elements")
    rows = reshape(conj(x1) if x1.dtype.kind == "c" else x1, (*x1.shape[:-1], 1, length))
    result = matmul(rows, reshape(x2, (*x2.shape, 1)))
    return result._new(build.reshape(result._node, result.shape[:-2]))


def as_factors(name: str, *values: Any) -> list[Tensor]:
    """Convert the operands of a product to tensors of one numeric dtype, on one backend."""
    return products.common_factors(name, _first_tensor(*values), *values)


def _first_tensor(*values: Any) -> Tensor:
    """Return the first tensor among `values`, or else a dummy on the default backend."""
    return as_tensor(next((x for x in values if isinstance(x, Tensor)), 0))


def _paired_axes(axes: Any, rank1: int, rank2: int) -> tuple[Shape, Shape]:
    if isinstance(axes, Iterable) and getattr(axes, "ndim", None) != 0:
        pair = tuple(axes)
        if len(pair) != 2:
            raise ValueError(f"tensordot: axes must be a count or two lists of axes, not {axes}")
        return as_axes(pair[0], rank1), as_axes(pair[1], rank2)
    count = as_int(axes)
    if not 0 <= count <= min(rank1, rank2):
        raise ValueError(f"tensordot cannot sum over {count} axes of {rank1} and of {rank2}")
    return tuple(range(rank1 - count, rank1)), tuple(range(count))


def _sizes(x: Tensor, axes: Shape) -> Shape:
    return tuple(x.shape[axis] for axis in axes)


def _as_matrix(x: Tensor, rows: Shape, columns: Shape) -> Tensor:
    shape = prod(_sizes(x, rows)), prod(_sizes(x, columns))
    return reshape(permute_dims(x, rows + columns), shape)


def _with_axis_last(x: Tensor, axis: int) -> Tensor:
    last = as_axis(axis, x.ndim)
    return permute_dims(x, [*(other for other in range(x.ndim) if other != last), last])
