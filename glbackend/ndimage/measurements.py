"""Sums, extremes, centres and bounding boxes of labelled regions."""

from numbers import Integral
from typing import Any

import numpy as np

from glbackend.api.elementwise import isinf
from glbackend.api.manipulation import broadcast_arrays, concat, permute_dims, stack
from glbackend.api.searching import nonzero, searchsorted, where
from glbackend.api.sorting import sort
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, FLOAT64, INT32, INT64, UINT8, UINT64, DType
from glbackend.graph import bounds, build, checks, movement, ordering
from glbackend.ndimage.conversions import axis_positions, is_tensor
from glbackend.ndimage.request import Request
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import FMIN, MAXIMUM, MINIMUM
from glbackend.ops.record import Op

_SPARE_BINS = 1024  # for labels between those asked for, which save searching for each label


def sum_labels(input: Any, labels: Any = None, index: Any = None) -> Tensor:
    """Add up the elements of each labelled region, as SciPy's `sum_labels` does.

    Args:
        labels: each element's region, which broadcasts with `input`. By default all are in one.
        index: the label to measure, or an array of them. By default all labels above 0 are one
            region.

    Returns:
        A float tensor of the shape of `index`. A label that no element has gives 0.
    """
    regions = _Regions("sum_labels", input, labels, index)
    return regions.result(regions.totals(regions.x))


def mean(input: Any, labels: Any = None, index: Any = None) -> Tensor:
    """Average each labelled region, as SciPy's `mean` does.

    The arguments are `sum_labels`'s. A label that no element has gives NaN.
    """
    regions = _Regions("mean", input, labels, index)
    totals = regions.totals(regions.x)
    return regions.result(totals / regions.counts().astype(totals.dtype))


def maximum(input: Any, labels: Any = None, index: Any = None) -> Tensor:
    """Find each labelled region's greatest element, as SciPy's `maximum` does.

    The arguments are `sum_labels`'s. In an array as `index`, a label that no element has gives 0.

    Raises:
        ValueError: the only region is empty. It comes when the result is read.
    """
    return _Regions("maximum", input, labels, index).extremes(greatest=True)


def minimum(input: Any, labels: Any = None, index: Any = None) -> Tensor:
    """Find each labelled region's least element, as SciPy's `minimum` does.

    See `maximum`. With an array as `index`, it skips NaN, as SciPy does.
    """
    return _Regions("minimum", input, labels, index).extremes(greatest=False)


def center_of_mass(input: Any, labels: Any = None, index: Any = None) -> Any:
    """Find each region's mean position, weighted by `input`, as SciPy's function does.

    The arguments are `sum_labels`'s.

    Returns:
        A tuple of coordinates for one region. For an array as `index`, a tensor with a row for
        each label, where SciPy gives a list of tuples.
    """
    regions = _Regions("center_of_mass", input, labels, index)
    x, picture = regions.x, record(regions.request.backend, regions.request.x)
    mass, summable = regions.totals(x), regions.summable(x, max(x.shape, default=1))
    moments = (
        summable * axis_positions(picture, axis).astype(summable.dtype)
        for axis in range(picture.ndim)
    )
    mass = where(isinf(mass), np.nan, mass)  # or one that overflowed would give a centre of 0
    centres = [regions.totals(moment) / mass for moment in moments]
    if regions.chosen is None:
        return tuple(map(regions.result, centres))
    return regions.result(permute_dims(stack(centres), tuple(range(regions.chosen.ndim, -1, -1))))


def find_objects(input: Any, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """Find the bounding box of each label from 1, as SciPy's `find_objects` does.

    Args:
        max_label: the last label to look for. By default the greatest.

    Returns:
        A tuple of slices for each label, or None if no element has it.

    Raises:
        TypeError: the labels are floats.
        ValueError: it is called inside a trace, where the labels have no values.
    """
    request = Request("find_objects", input, None)
    if request.x.dtype.kind == "f":
        raise TypeError(f"find_objects: labels must be integers, not {request.x.dtype}")
    x, count = record(request.backend, request.x), request.integer(max_label, "max_label")
    count = max(int(x.max()), 0) if count < 1 else count
    if not (x.size and count):
        return [None] * count
    if count >= 2**31 - 1:
        raise ValueError(f"find_objects cannot list {count:,} labels")
    # Only the two ends of each run along the last axis can widen a box.
    rows, shape = x.reshape(-1, x.shape[-1] if x.ndim else 1), x.shape or (1,)
    edge = _filled(x, True, BOOL, (len(rows), 1))
    (starts,) = nonzero(concat([edge, rows[:, 1:] != rows[:, :-1]], axis=1).reshape(-1))
    bins = _bins(x.reshape(-1)[starts], 1, count)
    rest, last = starts.astype(INT32), concat([starts[1:], starts[:1] + x.size]).astype(INT32) - 1
    sides = [last % shape[-1], -(rest % shape[-1])]
    for inner, size in zip(shape[:0:-1], shape[-2::-1], strict=True):
        rest = rest // inner
        sides += [rest % size, -(rest % size)]
    boxes = _combined(MAXIMUM, stack(sides, axis=1), bins, count + 1, -(2**31))[:count].numpy()
    return [
        tuple(slice(-box[2 * at + 1], box[2 * at] + 1) for at in reversed(range(x.ndim)))
        if box[0] >= 0
        else None
        for box in boxes.tolist()
    ]


class _Regions:
    """Selects the regions that a call asks for, and totals them.

    One region is a mask. Several are numbered bins, with a spare bin for all other elements.
    """

    def __init__(self, name: str, picture: Any, labels: Any, index: Any) -> None:
        self.request = request = Request(name, picture, None, labels, index)
        self.x = record(request.backend, request.x)
        self.chosen: Tensor | None = None  # the bin of each label in `index`
        if labels is None:
            self._members = _filled(self.x, True, BOOL, self.x.shape)
            return
        self.x, labels = broadcast_arrays(self.x, self._numbers(_exact(labels), "labels"))
        if index is None:
            self._members = labels > 0
            return
        is_literal, index = not hasattr(index, "dtype"), _exact(index)
        wanted = self._numbers(index, "index")
        if is_literal and wanted.dtype.kind == labels.dtype.kind == "f":
            wanted = self._numbers(index.astype(labels.dtype), "index")  # so 0.1 finds a float32
        if not wanted.ndim:
            self._members = labels == wanted
            return
        labels, low, high = labels.reshape(-1), 0, 2**31
        if wanted.dtype.kind != "f" and labels.dtype.kind != "f" and wanted.size:
            ends = (
                bounds.bounds_of(wanted._node) if is_tensor(index) else (index.min(), index.max())
            )
            low, high = map(int, ends)
        if high - low < 2 * wanted.size + _SPARE_BINS and max(-low, high) < 2**30:
            self._count = high - low + 2
            self._members, self.chosen = _bins(labels, low, high), wanted.astype(INT32) - low
            return
        can_occur: Any = True
        if {wanted.dtype.kind, labels.dtype.kind} == {"i", "u"}:  # a search might round both
            converted = wanted.astype(labels.dtype)
            wanted, can_occur = converted, converted == wanted
        table, self._count = sort(wanted.reshape(-1)), wanted.size + 2
        self.chosen = where(can_occur, searchsorted(table, wanted), wanted.size + 1).astype(INT32)
        self._members = _filled(labels, 0, INT32, labels.shape)
        if wanted.size:
            at = searchsorted(table, labels).clip(0, wanted.size - 1)
            self._members = where(table[at] == labels, at, wanted.size).astype(INT32)

    def result(self, x: Tensor) -> Tensor:
        return self.request.like_input(x)

    def summable(self, x: Tensor, factor: int = 1) -> Tensor:
        """Convert `x` to int64 if that holds `factor` times its total, or else to floats."""
        if x.dtype.kind != "f":
            low, high = bounds.bounds_of(x._node)
            if max(-low, high) * factor * x.size < 2**63:
                return x._new(build.cast(x._node, INT64), weak=True)
        is_wide = x.dtype.kind != "f" and x.device._engine.runs_doubles
        return x.astype(FLOAT64 if is_wide or x.dtype == FLOAT64 else self.request.float_dtype)

    def totals(self, x: Tensor) -> Tensor:
        dtype, x = self.request.float_dtype, self.summable(x)
        if self.chosen is None:
            return where(self._members, x, 0).sum().astype(dtype)
        totals = _combined(ADD, x.reshape(-1), self._members, self._count, 0)
        return self._picked(totals).astype(dtype)

    def counts(self) -> Tensor:
        if self.chosen is None:
            return self._members.sum()
        counts = ordering.bin_count(self._members._node, self._count)
        return self._picked(record(self.x.device, counts))

    def extremes(self, greatest: bool) -> Tensor:
        x = self.x.astype(UINT8) if self.x.dtype == BOOL else self.x
        ends: Any = (-np.inf, np.inf) if x.dtype.kind == "f" else bounds.limits(x.dtype)
        loser, is_empty = ends[not greatest], self.counts() == 0
        if self.chosen is None:
            x = where(self._members, x, loser)
            found = (x.max() if greatest else x.min()).astype(self.x.dtype)
            rule = checks.Requirement(f"{self.request.name}: no element has such a label")
            return self.result(found._new(checks.checked(found._node, rule, is_empty._node)))
        op = MAXIMUM if greatest else MINIMUM
        if x.dtype.kind == "f" and not greatest:
            op, loser = FMIN, np.nan
        found = self._picked(_combined(op, x.reshape(-1), self._members, self._count, loser))
        return self.result(where(is_empty, 0, found).astype(self.x.dtype))

    def _numbers(self, value: Any, argument: str) -> Tensor:
        x = self.request.tensor(value, argument)
        return x.astype(UINT8) if x.dtype == BOOL else x

    def _picked(self, by_bin: Tensor) -> Tensor:
        assert self.chosen is not None
        return by_bin._new(movement.take(by_bin._node, self.chosen._node, 0))


def _exact(numbers: Any) -> Any:
    """Convert Python's numbers to a NumPy array that rounds none of them."""
    if is_tensor(numbers):
        return numbers
    array = np.asarray(numbers)
    is_large = array.dtype == FLOAT64 and not hasattr(numbers, "dtype") and (array >= 2**63).any()
    if is_large and all(isinstance(x, Integral) for x in np.array(numbers, object).flat):
        return np.array(numbers, UINT64)
    return array


def _bins(labels: Tensor, low: int, high: int) -> Tensor:
    """Number the labels from `low` to `high` from 0. All others get the next number."""
    labels = labels.astype(UINT8) if labels.dtype == BOOL else labels
    return where((labels >= low) & (labels <= high), labels.astype(INT32) - low, high - low + 1)


def _combined(op: Op, x: Tensor, bins: Tensor, count: int, start: Any) -> Tensor:
    """Scatter the rows of `x` into `count` bins that begin at `start`, combining them by `op`."""
    base = _filled(x, start, x.dtype, (count, *x.shape[1:]))
    return x._new(movement.scatter(base._node, bins._node, x._node, 0, op))


def _filled(like: Tensor, value: Any, dtype: DType, shape: tuple[int, ...]) -> Tensor:
    return record(like.device, build.constant(value, dtype, shape))
