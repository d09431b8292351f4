"""Utility functions."""

import operator

from glbackend.api.axes import Axes, reduced
from glbackend.array.tensor import Tensor, as_tensor, backend_of, namespace
from glbackend.core.dtypes import BOOL, PYTHON_DEFAULTS, promote_with_scalar
from glbackend.core.layout import as_axis
from glbackend.graph import build, reductions
from glbackend.graph.nodes import Node
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.record import Op


def all(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Whether every element along `axis`, or of all, is non-zero. True if there are none."""
    return _logical("all", MULTIPLY, x, axis, keepdims)


def any(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Whether some element along `axis`, or of all, is non-zero. False if there are none."""
    return _logical("any", ADD, x, axis, keepdims)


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
    if operator.index(n) < 0:
        raise ValueError(f"diff: n must not be negative, and is {n}")
    if prepend is not None or append is not None:
        parts = [_edge(part, x, along) for part in (prepend, x, append) if part is not None]
        x = namespace().concat(parts, axis=along)
    if n == 0:
        return x.device.asarray(x)
    before = (slice(None),) * along
    for _ in range(min(n, x.shape[along] or 1)):
        later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x


def _logical(name: str, op: Op, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    def reduction(node: Node, axes: tuple[int, ...]) -> Node:
        return reductions.reduce(name, op, build.cast(node, BOOL), axes, BOOL)

    return reduced(name, x, axis, keepdims, reduction)


def _edge(part: Tensor, x: Tensor, axis: int) -> Tensor:
    dtype = promote_with_scalar(x.dtype, type(part)) if type(part) in PYTHON_DEFAULTS else None
    tensor = backend_of([x, part]).asarray(part, dtype)
    if tensor.ndim:
        return tensor
    return namespace().broadcast_to(tensor, reductions.kept_shape(x.shape, (axis,)))
