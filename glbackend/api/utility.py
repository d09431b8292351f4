"""Utility functions."""

from typing import Any

from glbackend.api.manipulation import broadcast_to, concat
from glbackend.array.arguments import as_tensor, backend_of
from glbackend.array.operands import is_number
from glbackend.array.reductions import Axes, logical
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, promote_with_scalar
from glbackend.core.layout import as_axis, as_int
from glbackend.graph import build, reductions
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
    x = as_tensor(x)
    along = as_axis(axis, x.ndim)
    if as_int(n) < 0:
        raise ValueError(f"diff: n must not be negative, and is {n}")
    if prepend is not None or append is not None:
        parts = [_edge(part, x, along) for part in (prepend, x, append) if part is not None]
        x = concat(parts, axis=along)
    if n == 0:
        return x.device.asarray(x)
    before = (slice(None),) * along
    for _ in range(min(n, x.shape[along] or 1)):
        later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x


def _edge(part: Any, x: Tensor, axis: int) -> Tensor:
    dtype = promote_with_scalar(x.dtype, build.number_type(part)) if is_number(part) else None
    tensor = backend_of([x, part]).asarray(part, dtype)
    if tensor.ndim:
        return tensor
    return broadcast_to(tensor, reductions.kept_shape(x.shape, (axis,)))
