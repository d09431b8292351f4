"""Sums, products and means of integers, which never wrap in silence.

Each check is left out where the elements' bounds and their number show that it cannot fail.
"""

from glbackend.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, UINT64, DType, float_dtype
from glbackend.graph import bounds, build, checks, reductions
from glbackend.graph.bounds import Bounds
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.reduce import Scan
from glbackend.ops.arithmetic import ADD, MULTIPLY, SUBTRACT
from glbackend.ops.bitwise import BITWISE_AND, BITWISE_RIGHT_SHIFT, BITWISE_XOR
from glbackend.ops.comparison import LESS, NOT_EQUAL
from glbackend.ops.division import DIVIDE
from glbackend.ops.record import Op
from glbackend.ops.rounding import TRUNC

_WORD = 32  # bits
_WHOLE_FLOATS = {FLOAT32: 2**24, FLOAT64: 2**53}  # each has every integer up to this size


def total(name: str, op: Op, node: Node, axes: tuple[int, ...], dtype: DType) -> Node:
    """The sum or product in `dtype`, which holds each element. `axes` stay, at length 1."""
    reach = _reach(op, node, reductions.count_along(node.shape, axes))
    if _holds(dtype, reach) or not node.size:
        return _bounded(reductions.reduce(name, op, node, axes, dtype), reach)
    message = _message(name, dtype)
    if op is MULTIPLY:
        estimate = reductions.reduce(name, op, build.cast(node, FLOAT32), axes, FLOAT32)
        return checks.not_wrapped(reductions.reduce(name, op, node, axes, dtype), estimate, message)
    long = UINT64 if dtype.kind == "u" else INT64
    wrapped = _bounded(reductions.reduce(name, op, node, axes, long), reach)
    if not _holds(long, reach):
        upper = _upper_part(name, node, axes, wrapped)
        faults = build.elementwise(NOT_EQUAL, [upper, _shifted(wrapped)])
        wrapped = checks.checked(wrapped, checks.fitting(message), faults)
    return checks.narrowed(wrapped, dtype, message)


def running(scan: Scan, node: Node, dtype: DType) -> Node:
    """The running sums or products in `dtype`, which holds each element."""
    totals = Call(scan, node.shape, dtype, (node,))
    reach = _reach(scan.op, node, node.shape[scan.axis])
    if _holds(dtype, reach) or not node.size:
        return _bounded(totals, reach)
    message = _message(scan.name, dtype)
    if scan.op is MULTIPLY:
        estimate = Call(scan, node.shape, FLOAT32, (build.cast(node, FLOAT32),))
        return checks.not_wrapped(totals, estimate, message)
    # Every total has to fit, so it is enough to find an addition that wrapped.
    terms = build.cast(node, dtype)
    if dtype.kind == "u":
        faults = build.elementwise(LESS, [totals, terms])
    else:
        addends = (terms, build.elementwise(SUBTRACT, [totals, terms]))
        flips = [build.elementwise(BITWISE_XOR, [addend, totals]) for addend in addends]
        faults = build.elementwise(LESS, [build.elementwise(BITWISE_AND, flips), 0])
    return checks.checked(totals, checks.fitting(message), faults)


def mean(name: str, node: Node, axes: tuple[int, ...]) -> Node:
    """The exact total of integers or bools, divided by their number."""
    count, result = reductions.count_along(node.shape, axes), float_dtype(node.dtype)
    reach = _reach(ADD, node, count)
    dtype = next((x for x in (INT32, INT64) if _holds(x, reach)), None)
    if dtype is None:
        long = UINT64 if node.dtype.kind == "u" else INT64
        wrapped = reductions.reduce(name, ADD, node, axes, long)
        upper = build.cast(_upper_part(name, node, axes, wrapped), FLOAT64)
        lower = build.cast(build.elementwise(BITWISE_AND, [wrapped, 2**_WORD - 1]), FLOAT64)
        whole = build.elementwise(ADD, [build.elementwise(MULTIPLY, [upper, 2**_WORD]), lower])
        return build.cast(build.elementwise(DIVIDE, [whole, count]), result)
    fitted = node if node.dtype.itemsize < dtype.itemsize else build.cast(node, dtype)
    exact = reductions.reduce(name, ADD, fitted, axes, dtype)
    rough = build.elementwise(DIVIDE, [build.cast(exact, result), count])
    if max(map(abs, reach)) <= _WHOLE_FLOATS[result]:
        return rough
    # The total was rounded. What the mean's whole part leaves of it is small, and so is not.
    whole = build.elementwise(TRUNC, [rough])
    covered = build.elementwise(MULTIPLY, [build.cast(whole, dtype), count])
    rest = build.elementwise(SUBTRACT, [exact, covered])
    fraction = build.elementwise(DIVIDE, [build.cast(rest, result), count])
    return build.elementwise(ADD, [whole, fraction])


def _reach(op: Op, node: Node, count: int) -> Bounds:
    """Bounds on the sum or product of up to `count` elements."""
    low, high = bounds.bounds_of(node)
    if op is ADD:
        return min(low, 0) * count, max(high, 0) * count
    size = max(-low, high, 1) ** min(count, 65)  # 2 to the 65 fits no dtype
    return -size if low < 0 else 0, size


def _holds(dtype: DType, reach: Bounds) -> bool:
    least, greatest = bounds.limits(dtype)
    return least <= reach[0] and reach[1] <= greatest


def _bounded(node: Node, reach: Bounds) -> Node:
    if type(node) is Call and _holds(node.dtype, reach):
        node.bounds = reach
    return node


def _message(name: str, dtype: DType) -> str:
    if dtype.itemsize < 8:
        return f"the {name} does not fit {dtype}; pass dtype=gl.int64"
    return f"the {name} does not fit {dtype}; pass dtype=gl.float64, or dtype=gl.{dtype} to wrap"


def _upper_part(name: str, node: Node, axes: tuple[int, ...], wrapped: Node) -> Node:
    """The exact sum over 2^32, rounded down. `wrapped` is that sum's lowest 64 bits.

    The elements' upper words add up to this, but for the carries out of their lower words. Those
    are fewer than 2^32, so the upper word of `wrapped` shows how many.
    """
    if (count := reductions.count_along(node.shape, axes)) > 2**_WORD:
        raise OverflowError(f"the {name} of {count:,} integers may not fit; pass a dtype=")
    uppers = _shifted(build.cast(node, wrapped.dtype))
    without_carries = reductions.reduce(name, ADD, uppers, axes, wrapped.dtype)
    gap = build.elementwise(SUBTRACT, [_shifted(wrapped), without_carries])
    carries = build.elementwise(BITWISE_AND, [gap, 2**_WORD - 1])
    return build.elementwise(ADD, [without_carries, carries])


def _shifted(node: Node) -> Node:
    return build.elementwise(BITWISE_RIGHT_SHIFT, [node, _WORD])
