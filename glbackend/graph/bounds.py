"""Tracks the range of each integer node.

An index that is known to be in range needs no check, and a small int64 is stored in 32 bits.
"""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from glbackend.core.dtypes import INT32, DType
from glbackend.graph.nodes import Apply, Constant, Node, owner, stored_form

Bounds: TypeAlias = tuple[int, int]  # the least and the greatest value


@cache
def limits(dtype: DType) -> Bounds:
    """Return the least and the greatest value of an integer or bool dtype."""
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def bounds_of(node: Node) -> Bounds:
    """Bound the elements of an integer or bool node. At worst, these are its dtype's limits."""
    node = stored_form(node)
    if type(node) is Constant and isinstance(node.value, np.integer | np.bool_):
        return int(node.value), int(node.value)
    return owner(node).bounds or limits(node.dtype)


def lie_within(node: Node, outer: Bounds) -> bool:
    """Tell whether every element of an integer node is known to lie within `outer`."""
    low, high = bounds_of(node)
    return outer[0] <= low and high <= outer[1]


def holds(dtype: DType, found: Bounds) -> bool:
    """Tell whether `dtype` can represent every value in the range `found`."""
    least, greatest = limits(dtype)
    return least <= found[0] and found[1] <= greatest


def is_small(found: Bounds, dtype: DType) -> bool:
    """Tell whether these values of the 64-bit `dtype` can be stored as int32."""
    return holds(INT32, found) and holds(dtype, found)


def of_total(op_name: str, terms: Bounds, count: int) -> Bounds:
    """Bound the sum or the product of up to `count` terms."""
    low, high = terms
    if op_name == "add":
        return min(low, 0) * count, max(high, 0) * count
    return _power(terms, (0, count))


def union(*each: Bounds) -> Bounds:
    return min(low for low, _ in each), max(high for _, high in each)


def infer(node: Apply) -> Bounds | None:
    """Bound an integer op's result from its inputs' bounds, or return None if nothing is known."""
    rule = _RULES.get(node.op.name)
    # A float says nothing, even a clipped one: it may be NaN.
    if rule is None or any(source.dtype.kind in "fc" for source in node.inputs):
        return None
    found = rule(*map(bounds_of, node.inputs))
    return found if found is not None and holds(node.dtype, found) else None  # or it may wrap


def of_product(a: Bounds, b: Bounds) -> Bounds:
    """Bound the product of a value in `a` and a value in `b`."""
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def _quotient(a: Bounds, b: Bounds) -> Bounds:
    if b[0] <= 0:
        return (0, a[1]) if min(a[0], b[0]) >= 0 else (-_size(a), _size(a))
    corners = [x // y for x in a for y in b]
    return min(corners), max(corners)


def _power(a: Bounds, b: Bounds) -> Bounds:
    size = max(_size(a), 1) ** min(max(b[1], 0), 65)  # 2 to the 65 fits no dtype
    return -size if a[0] < 0 else 0, size


def _size(a: Bounds) -> int:
    return max(-a[0], a[1])


def _shifted_left(a: Bounds, b: Bounds) -> Bounds | None:
    return of_product(a, (1 << b[0], 1 << b[1])) if b[0] >= 0 and b[1] < 64 else None


def _shifted_right(a: Bounds, b: Bounds) -> Bounds:
    least = min(max(b[0], 0), 64)
    return min(a[0], 0) >> least, max(a[1], 0) >> least


def _mixed_bits(a: Bounds, b: Bounds) -> Bounds:
    """Bound a bitwise op, whose result needs no more bits than its wider operand."""
    low, high = union(a, b)
    top = 1 << max(~low, high, 0).bit_length()
    return -top if low < 0 else 0, top - 1


def _minimum(a: Bounds, b: Bounds) -> Bounds:
    return min(a[0], b[0]), min(a[1], b[1])


def _maximum(a: Bounds, b: Bounds) -> Bounds:
    return max(a[0], b[0]), max(a[1], b[1])


def _masked(a: Bounds, b: Bounds) -> Bounds:
    """Bound a bitwise and, which is at most any operand that is not negative."""
    masks = [high for low, high in (a, b) if low >= 0]
    return (0, min(masks)) if masks else _mixed_bits(a, b)


# Each of these ops gives the same values in any dtype that holds its operands and its result.
_RULES: dict[str, Callable[..., Bounds | None]] = {
    **dict.fromkeys(("astype", "ceil", "floor", "positive", "round", "trunc"), lambda a: a),
    "abs": lambda a: (0, _size(a)),
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "bitwise_and": _masked,
    "bitwise_invert": lambda a: (~a[1], ~a[0]),
    "bitwise_left_shift": _shifted_left,
    "bitwise_or": _mixed_bits,
    "bitwise_right_shift": _shifted_right,
    "bitwise_xor": _mixed_bits,
    "clip": lambda a, low, high: _minimum(_maximum(a, low), high),
    "floor_divide": _quotient,
    "fmax": _maximum,
    "fmin": _minimum,
    "fmod": lambda a, b: union(a, (0, 0)),
    "maximum": _maximum,
    "minimum": _minimum,
    "multiply": of_product,
    "negative": lambda a: (-a[1], -a[0]),
    "pow": _power,
    "relu": lambda a: _maximum(a, (0, 0)),
    "remainder": lambda a, b: (min(b[0] + 1, 0), max(b[1] - 1, 0)),
    "sign": lambda a: (-int(a[0] < 0), 1),
    "square": lambda a: (0, _size(a) ** 2),
    "subtract": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "where": lambda condition, a, b: union(a, b),
}
