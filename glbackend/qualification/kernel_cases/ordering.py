"""Kernel cases of sorting, masks, and writes that combine their values."""

from functools import partial
from typing import Any

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.qualification.kernel_cases.common import (
    LONG,
    MATRIX,
    exact,
    floats,
    integers,
    near,
)
from glbackend.qualification.kernel_checks import RandomInput

_WORDS = integers(-(2**31), 2**31, 131, 258)


def _top_k(xp: Any, x: Any) -> Any:
    if xp is gl:
        return tuple(gl.top_k(x, 9))
    order = np.argsort(-x, stable=True)[:, :9]
    return np.take_along_axis(x, order, -1), order


def _quantiles(xp: Any, x: Any) -> Any:
    return (gnp if xp is gl else np).quantile(x, [0.1, 0.5, 0.75], axis=-1, method="lower")


def _partitioned(xp: Any, x: Any) -> Any:
    """Partition, and sort each side, since the order within a side is not defined."""
    numpy = gnp if xp is gl else np
    both = numpy.partition(x, 40_000), x[numpy.argpartition(x, [7, 40_000])]
    return tuple(
        part for y in both for part in (xp.sort(y[:40_000]), y[40_000:40_001], xp.sort(y[40_001:]))
    )


def _sums_in_bins(xp: Any, at: Any, values: Any) -> Any:
    """Spread the values over many bins, and then crowd them into two."""
    spread, crowded = values[:999] * 1, values[:2] * 1
    for totals in (spread, crowded):
        (gnp if xp is gl else np).add.at(totals, at % totals.shape[0], values)
    return spread, crowded


def _wide_ordering(xp: Any, x: Any) -> Any:
    return (
        xp.argsort(x, stable=True),
        _quantiles(xp, x),
        *_partitioned(xp, x),
        *_sums_in_bins(xp, x, x),
    )


def _masked_update(xp: Any, x: Any) -> Any:
    x[x > 0.5] *= 2
    return x, *xp.nonzero(x < -1)


def _combined(xp: Any, x: Any, at: Any, values: Any) -> Any:
    numpy = gnp if xp is gl else np
    highest = xp.asarray(x, copy=True)
    numpy.add.at(x, at, values)
    numpy.maximum.at(highest, at, values)
    return x, highest


def _viewed(first: str, second: str, xp: Any, x: Any) -> Any:
    numpy = gnp if xp is gl else np
    return numpy.flip(numpy.asarray(x).view(first), 0).view(second).view("int32")


def _counts(xp: Any, x: Any) -> Any:
    numpy = gnp if xp is gl else np
    return numpy.histogram(x, 50, (0, 9000))[0], numpy.bincount(x % 3000), numpy.bincount(x)


CASES = [
    exact("views in other dtypes", partial(_viewed, "complex64", "float16"), _WORDS),
    exact(
        "views of doubles",
        partial(_viewed, "uint32", "float64"),
        RandomInput((131, 259), "float64"),
    ),
    near("combined writes", _combined, floats(99, 3), integers(0, 40, 5001), floats(5001, 3)),
    exact("counts", _counts, integers(0, 20_000, 100_003)),
    exact("sort with splits", lambda xp, x: xp.sort(x), LONG),
    exact("sorts", lambda xp, x: (xp.sort(x, axis=0), xp.sort(x[:, :7], axis=1)), MATRIX),
    exact("long argsort", lambda xp, x: xp.argsort(x, stable=True), integers(0, 999, 100_003)),
    exact("top k", _top_k, integers(0, 99, 131, 259, dtype="float32")),
    exact("long top k", lambda xp, x: _top_k(xp, x[None]), integers(0, 9999, 500_003)),
    exact("quantiles", _quantiles, LONG),
    exact("quantiles of rows", _quantiles, floats(3, 5001)),
    exact("quantiles of short rows", _quantiles, floats(3, 1100)),
    exact("partition", _partitioned, integers(-9999, 9999, 100_003, dtype="float32")),
    exact(
        "sums in bins",
        _sums_in_bins,
        integers(0, 999, 100_003),
        integers(-999, 999, 100_003, dtype="float32"),
    ),
    exact("wide ordering", _wide_ordering, integers(-(2**62), 2**62, 70_001, dtype="int64")),
    near(
        "wide sums in bins",
        _sums_in_bins,
        integers(0, 999, 100_003),
        RandomInput((100_003,), "float64"),
        tolerance=1e-14,
    ),
    exact("masked update", _masked_update, MATRIX),
    exact("unique", lambda xp, x: tuple(xp.unique_all(x)), integers(-99, 99, 1001)),
    exact("isin", lambda xp, x: xp.isin(x, x[:50]), integers(0, 999, 1001)),
]
