"""`all`, `any` and `diff`, which the Array API standard calls utility functions."""

from glbackend.api.data_types import result_type
from glbackend.api.manipulation import broadcast_to, concat
from glbackend.api.searching import as_comparable
from glbackend.array.arguments import as_tensor, backend_of
from glbackend.array.operands import as_meeting, as_wide_scalar, kind_of
from glbackend.array.reductions import Axes, logical
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, COMPLEX64, DOUBLES, FLOAT32, INT64, UINT64, stays_weak
from glbackend.core.layout import as_axis, as_int
from glbackend.graph import checks
from glbackend.graph.reductions import kept_shape
from glbackend.ops.arithmetic import ADD, MULTIPLY


def all(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Test whether every element along `axis` is nonzero. With no elements, that is True.

    Args:
        axis: an axis or a tuple of them, by default all.
        keepdims: keep the reduced axes, with size 1.

    Raises:
        ValueError: an axis is out of range or repeated.
    """
    return logical("all", MULTIPLY, as_tensor(x), axis, keepdims)


def any(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Test whether some element along `axis` is nonzero. With no elements, that is False.

    Arguments and errors are those of `all`.
    """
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
    """Subtract each element along `axis` from the next one. Bools give whether the two differ.

    Args:
        n: how many times to take differences. Each time, the axis gets one shorter.
        prepend: values to join to the start of x first, even if `n` is 0. A single number stands
            for a whole slice.
        append: the same, for the end.

    Raises:
        ValueError: `axis` is out of range, `n` is negative, or the parts cannot be joined.
    """
    given = [part for part in (prepend, x, append) if part is not None]
    parts = as_meeting(Tensor, backend_of(given), given)
    x = as_tensor(parts[prepend is not None])
    along = as_axis(axis, x.ndim)
    if as_int(n) < 0:
        raise ValueError(f"diff: n must not be negative, and is {n}")
    if x.dtype not in (FLOAT32, COMPLEX64):
        parts = list(map(as_wide_scalar, parts))  # NumPy promotes these numbers as arrays
    dtype, weak = result_type(*parts), stays_weak(*map(kind_of, parts))
    if len(parts) > 1:
        exact = (
            as_comparable(*parts)
            if dtype not in DOUBLES
            else [x.device.asarray(part, dtype) for part in parts]
        )
        edge = kept_shape(x.shape, (along,))
        x = concat([part if part.ndim else broadcast_to(part, edge) for part in exact], axis=along)
    if x.dtype == UINT64 != dtype:  # it met a signed integer, so a difference may be negative
        x = x._new(checks.narrowed(x._node, INT64, "diff takes no uint64 of 2^63 beside an int"))
    before = (slice(None),) * along
    for _ in range(min(n, x.shape[along] or 1)):
        later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x.astype(dtype, copy=not n)._as(Tensor, weak)
