"""What is known of an integer node's range, so that an index made from it needs no check."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.graph.nodes import Apply, Constant, Node, owner

Bounds: TypeAlias = tuple[int, int]  # the least and the greatest value


@cache
def limits(dtype: DType) -> Bounds:
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def bounds_of(node: Node) -> Bounds:
    """Bounds on the elements of an integer or bool node: at worst, those of its dtype."""
    if type(node) is Constant and isinstance(node.value, np.integer | np.bool_):
        return int(node.value), int(node.value)
    return owner(node).bounds or limits(node.dtype)


def lie_within(node: Node, outer: Bounds) -> bool:
    """Whether every element of an integer node is known to lie within `outer`."""
    low, high = bounds_of(node)
    return outer[0] <= low and high <= outer[1]


def union(*each: Bounds) -> Bounds:
    return min(low for low, _ in each), max(high for _, high in each)


def infer(node: Apply) -> Bounds | None:
    """Bounds on an integer op's result, from those of its inputs."""
    rule = _RULES.get(node.op.name)
    # A float says nothing, even a clipped one: it may be NaN.
    if rule is None or any(source.dtype.kind in "fc" for source in node.inputs):
        return None
    found, (least, greatest) = rule(*map(bounds_of, node.inputs)), limits(node.dtype)
    may_wrap = found is None or found[0] < least or found[1] > greatest
    return None if may_wrap else found


def _product(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def _quotient(a: Bounds, b: Bounds) -> Bounds | None:
    if b[0] <= 0:
        return None
    corners = [x // y for x in a for y in b]
    return min(corners), max(corners)


def _minimum(a: Bounds, b: Bounds) -> Bounds:
    return min(a[0], b[0]), min(a[1], b[1])


def _maximum(a: Bounds, b: Bounds) -> Bounds:
    return max(a[0], b[0]), max(a[1], b[1])


def _masked(*sides: Bounds) -> Bounds | None:
    masks = [high for low, high in sides if low >= 0]
    return (0, min(masks)) if masks else None


_RULES: dict[str, Callable[..., Bounds | None]] = {
    "abs": lambda a: (0, max(-a[0], a[1])),
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "astype": lambda a: a,
    "bitwise_and": _masked,
    "clip": lambda a, low, high: _minimum(_maximum(a, low), high),
    "floor_divide": _quotient,
    "maximum": _maximum,
    "minimum": _minimum,
    "multiply": _product,
    "negative": lambda a: (-a[1], -a[0]),
    "positive": lambda a: a,
    "remainder": lambda a, b: (min(b[0] + 1, 0), max(b[1] - 1, 0)),
    "square": lambda a: (0, max(a[0] ** 2, a[1] ** 2)),
    "subtract": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "where": lambda condition, a, b: union(a, b),
}
