"""Integers from a range. The values depend on the range, and not on the dtype that holds them."""

from typing import Any

import numpy as np

from glbackend.array.operands import is_number
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INT32, INT64, UINT32, UINT64, DType
from glbackend.core.errors import UnsupportedError
from glbackend.graph import bounds, build
from glbackend.graph.nodes import Constant
from glbackend.ops.arithmetic import ADD, SUBTRACT
from glbackend.random.draw import Draw
from glbackend.random.parameters import Parameter, Requirement, as_parameter, with_check


def as_bound(value: Parameter) -> Parameter:
    """Convert an end of a range to a Python integer, or to an array or tensor of integers."""
    if isinstance(value, list | tuple):  # NumPy would round 2**63 and -1 together to floats
        return np.vectorize(int, otypes=[object])(np.asarray(value, object))
    value = as_parameter(value)
    if is_number(value):
        return int(value)
    if value.dtype.kind == "f":
        raise UnsupportedError(f"the ends of a range of integers are not {value.dtype}; use astype")
    return value.astype(INT32) if value.dtype == BOOL else value


def draw_integers(
    draw: Draw, low: Parameter, high: Parameter, dtype: DType, endpoint: bool
) -> Tensor:
    """Draw integers from `low` to `high`, both of which have been through `as_bound`."""
    if dtype.kind not in "biu":
        raise UnsupportedError(f"integers gives an integer dtype or bool, not {dtype}")
    if not all(draw.shape):  # as in NumPy, no element means no bounds to check
        return record(draw.backend, build.cast(draw.words()._node, dtype))
    excluded = int(not endpoint)
    out_of_order = Requirement(f"low must be {'at most' if endpoint else 'less than'} high")
    on_host = not (isinstance(low, Tensor) or isinstance(high, Tensor))
    if on_host:
        with_check(None, low > high if endpoint else low >= high, out_of_order)
    low, high = _in_range("low", low, dtype, 0), _in_range("high", high, dtype, excluded)
    if isinstance(low, int) and isinstance(high, int):
        return _in_known_range(draw, low, high - excluded, dtype)

    # Wrapping arithmetic, in a dtype that holds both ends.
    wide = dtype if dtype.itemsize >= 4 else INT32
    first, last = _as_tensor(draw, low, 0, wide), _as_tensor(draw, high, excluded, wide)
    if not on_host:
        first = with_check(first, first > last, out_of_order)
    unsigned = np.dtype(f"u{wide.itemsize}")
    start, end = (build.cast(x._node, unsigned) for x in (first, last))
    offsets = draw.up_to(build.elementwise(SUBTRACT, [end, start]), wide.itemsize // 4 + 1)
    return record(draw.backend, build.cast(build.elementwise(ADD, [offsets, start]), dtype))


def _in_known_range(draw: Draw, first: int, last: int, dtype: DType) -> Tensor:
    """Draw from `first` to `last` inclusive, with as few words and bits as that range needs."""
    most = last - first
    if most >> 32:
        offsets = draw.up_to(Constant(UINT64.type(most)), 3)
    else:  # in a power of two, the second word changes nothing
        offsets = draw.up_to(Constant(UINT32.type(most)), 2 if most & (most + 1) else 1)
    is_long = dtype in (INT64, UINT64)
    stored = INT32 if is_long and bounds.holds(INT32, (first, last)) else dtype
    wide = UINT64 if stored.itemsize == 8 else UINT32
    values = build.cast(offsets, wide)
    if first:
        values = build.elementwise(ADD, [values, first % (1 << 8 * wide.itemsize)])
    values = build.cast(values, stored)
    if dtype != BOOL:
        values.bounds = (first, last)  # so that, as indices, they need no check
    return record(draw.backend, build.widened(values, dtype))


def _in_range(name: str, bound: Parameter, dtype: DType, excluded: int) -> Any:
    """Check that `dtype` can hold `bound - excluded`, and return `bound`."""
    least, greatest = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    faults = (bound < least + excluded) | (bound > greatest + excluded)
    message = f"{name} is out of bounds for {dtype}; pass a dtype= that holds the range"
    return with_check(bound, faults, Requirement(message))


def _as_tensor(draw: Draw, bound: Parameter, less: int, dtype: DType) -> Tensor:
    if isinstance(bound, Tensor):
        return bound.astype(dtype) - less
    if isinstance(bound, int) or bound.dtype == object:
        return draw.backend.asarray(np.asarray(bound - less, dtype))
    return draw.backend.asarray(np.subtract(bound.astype(dtype), less))
