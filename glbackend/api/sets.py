"""Functions that treat a tensor as a set. As with `equal`, every NaN is distinct and -0 is 0."""

from typing import NamedTuple

from glbackend.api.indexing import take
from glbackend.api.manipulation import concat, reshape
from glbackend.api.searching import as_comparable
from glbackend.api.sorting import sort, sort_with_indices
from glbackend.array.arguments import as_tensor
from glbackend.array.masks import mask_positions
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INT32, INT64, Scalar
from glbackend.graph import build, movement, reductions
from glbackend.graph.nodes import Call
from glbackend.kernels.reduce import Scan
from glbackend.kernels.search import IsIn
from glbackend.ops.arithmetic import ADD, SUBTRACT


class UniqueAll(NamedTuple):
    """The result of `unique_all`."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    """The result of `unique_counts`."""

    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    """The result of `unique_inverse`."""

    values: Tensor
    inverse_indices: Tensor


def isin(x1: Tensor | Scalar, x2: Tensor | Scalar, /, *, invert: bool = False) -> Tensor:
    """Test whether each element of x1 equals some element of x2. NaN equals nothing.

    The result has x1's shape, and x2 may have any. With `invert`, the result is negated.
    """
    values, tests = as_comparable(x1, x2)
    if not tests.size:
        found = record(values.device, build.constant(False, BOOL, values.shape))
    else:
        operands = build.stored_forms([tests._node, values._node])
        found = record(values.device, Call(IsIn(), values.shape, BOOL, tuple(operands)))
    return ~found if invert else found


def unique_all(x: Tensor, /) -> UniqueAll:
    """Find the distinct values of x, with their first indices, inverse indices and counts.

    See `unique_values` for what counts as distinct, and for errors.

    Returns:
        A named tuple. `values` is sorted, `indices` has each value's first place in the flattened
        x, `values[inverse_indices]` rebuilds x, and `counts` says how often each value occurs.
    """
    x = as_tensor(x)
    groups = Groups.of(x, with_order=True)
    return UniqueAll(groups.values, groups.indices, reshape(groups.inverse, x.shape), groups.counts)


def unique_counts(x: Tensor, /) -> UniqueCounts:
    """Find the distinct values of x, sorted, and how often each occurs.

    It returns the named tuple `(values, counts)`. See `unique_values` for the rest.
    """
    groups = Groups.of(as_tensor(x))
    return UniqueCounts(groups.values, groups.counts)


def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """Find the distinct values of x, sorted, and the indices that rebuild x from them.

    It returns the named tuple `(values, inverse_indices)`. See `unique_values` for the rest.
    """
    x = as_tensor(x)
    groups = Groups.of(x, with_order=True)
    return UniqueInverse(groups.values, reshape(groups.inverse, x.shape))


def unique_values(x: Tensor, /) -> Tensor:
    """Find the distinct values of x, as a sorted vector.

    Every NaN is distinct, and -0 equals 0. The result's shape depends on the values, so one count
    is downloaded.

    Raises:
        ValueError: x depends on the arguments of a jitted function.
    """
    return Groups.of(as_tensor(x)).values


class Groups:
    """The runs of equal slices in a tensor that is sorted along its first axis."""

    def __init__(self, in_order: Tensor, order: Tensor | None, differs: Tensor) -> None:
        """Take sorted slices, the indices that sorted them, and which differ from the next."""
        reductions.check_countable("unique", in_order._node, (0,))
        self._in_order, self._order, self._backend = in_order, order, in_order.device
        first = record(self._backend, build.constant(True, BOOL, (min(len(in_order), 1),)))
        self._is_first = concat([first, differs])
        self._starts = first._new(build.cast(mask_positions(self._is_first), INT64))

    @staticmethod
    def of(x: Tensor, with_order: bool = False, equal_nan: bool = False) -> "Groups":
        """Sort and group the elements of x. `indices` and `inverse` need `with_order`."""
        flat = reshape(x, x.size)
        in_order, order = sort_with_indices(flat) if with_order else (sort(flat), None)
        earlier = in_order[:-1]
        differs = in_order[1:] != earlier
        if equal_nan and x.dtype.kind in "fc":
            differs &= earlier == earlier  # only NaN comes after a NaN
        return Groups(in_order, order, differs)

    @property
    def values(self) -> Tensor:
        return take(self._in_order, self._starts, axis=0)

    @property
    def indices(self) -> Tensor:
        """Find where each group's first member was before the sort."""
        assert self._order is not None
        return take(self._order, self._starts)

    @property
    def counts(self) -> Tensor:
        end = build.constant(len(self._in_order), INT64, (min(self._starts.size, 1),))
        return concat([self._starts[1:], self._starts._new(end)]) - self._starts

    @property
    def inverse(self) -> Tensor:
        """Find the group of each slice, in the order before the sort."""
        assert self._order is not None
        shape = self._order.shape
        running = Call(Scan("unique", ADD, 0), shape, INT32, (self._is_first._node,))
        numbers = build.elementwise(SUBTRACT, [running, 1])
        places = build.cast(self._order._node, INT32)
        inverse = movement.scatter(build.constant(0, INT32, shape), places, numbers, 0)
        inverse.bounds = (0, max(self._starts.size - 1, 0))
        return self._starts._new(build.widened(inverse, INT64))
