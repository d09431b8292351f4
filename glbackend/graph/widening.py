"""Elementwise ops for which NumPy would choose a wider dtype than our result has.

The result keeps our dtype, but no operand is rounded or wrapped to it first. Wherever it can be, a
float result is still made by float32 arithmetic, which every driver has and runs quickly.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glbackend.core.dtypes import (
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    LONG_DTYPES,
    UINT64,
    DType,
    promote,
)
from glbackend.graph import bounds, build, checks
from glbackend.graph.nodes import Constant, Node
from glbackend.graph.scalars import LateNumber
from glbackend.ops.arithmetic import ADD, MULTIPLY, SUBTRACT, WHERE
from glbackend.ops.bitwise import BITWISE_AND
from glbackend.ops.comparison import NOT_EQUAL
from glbackend.ops.division import DIVIDE
from glbackend.ops.exponential import POW
from glbackend.ops.floating import COPYSIGN
from glbackend.ops.record import Op

Operand: TypeAlias = Node | build.Number

_WHOLE_FLOATS = (-(2**24), 2**24)  # float32 has every integer between these
_TINY, _HUGE = float(np.finfo(FLOAT32).tiny), float(np.finfo(FLOAT32).max)
_MAX_SHIFT = 126  # 2 to this power and its reciprocal are both normal in float32
_MAX_EXPONENT = 300  # a product of any float32 with 2 to this power is out of range

# For `x op number`, the way in which the number can be rounded without changing the answer.
_ROUNDING = {
    "less": 1,
    "greater_equal": 1,
    "greater": -1,
    "less_equal": -1,
    "equal": 0,
    "not_equal": 0,
}
# An integer result may lie outside the range of the operands.
_GROWING = {"add", "subtract", "multiply", "pow", "floor_divide", "bitwise_left_shift"}
# A float result depends on all the digits of an operand, and not only on the leading ones.
_SENSITIVE = {"remainder", "fmod", "floor_divide", "sin", "cos", "tan"}


class Wide(NamedTuple):
    """The value of a NumPy scalar of 64 bits. For the result's dtype it is a Python number."""

    number: build.Number


def elementwise(
    op: Op,
    inputs: Sequence[Operand | Wide],
    params: Mapping[str, Any],
    has_doubles: bool,
    has_total: bool = False,
) -> Node:
    """`build.elementwise`, with no operand narrowed. With `has_doubles`, float64 is no fallback.

    With `has_total`, an operand is an integer total, which NumPy would hold in 64 bits.
    """
    operands = [x.number if isinstance(x, Wide) else x for x in inputs]
    kinds = [x.dtype if isinstance(x, Node) else build.number_type(x) for x in operands]
    dtype, _ = build.signature(op, *kinds)
    has_wide = any(isinstance(x, Wide) for x in inputs)
    if dtype.kind in "iu" and dtype.itemsize < 8 and has_wide and INT64 in op.dtypes:
        return _of_integers(op, operands, params, integer_result(dtype), "an np.int64")
    if dtype.kind in "iu" and dtype.itemsize == 4 and has_total and op.name in _GROWING:
        return _of_integers(op, operands, params, dtype, "a total")
    if dtype == UINT64 and has_wide and op.name in _GROWING and FLOAT32 in op.dtypes:
        message = f"{op.name} with an np.int64 does not fit uint64; use astype first"
        estimate = _in_dtype(op, operands, params, FLOAT32)
        return checks.not_wrapped(build.elementwise(op, operands), estimate, message)
    if dtype == FLOAT16 and (has_wide or _widens_half(kinds)) and op.name != "nextafter":
        singles = [
            build.cast(x, FLOAT32) if isinstance(x, Node) and x.dtype == FLOAT16 else x
            for x in inputs
        ]
        node = elementwise(op, singles, params, has_doubles)
        return build.cast(node, FLOAT16) if node.dtype == FLOAT32 else node
    if dtype in (FLOAT32, COMPLEX64) and not params and any(isinstance(x, Node) for x in inputs):
        if _needs_doubles(op, inputs, dtype, has_doubles):
            node = _in_dtype(op, operands, params, promote(dtype, FLOAT64))
            return build.cast(node, dtype) if node.dtype.kind in "fc" else node
        if dtype == FLOAT32 and (has_wide or _refines_singles(op, kinds)):
            return _of_singles(op, inputs)
    return build.elementwise(op, operands, params)


def comparable(inputs: Sequence[Operand | Wide], has_doubles: bool) -> list[Node]:
    """Nodes of one dtype that compare with each other as `inputs` do."""
    operands = [x.number if isinstance(x, Wide) else x for x in inputs]
    kinds = [x.dtype if isinstance(x, Node) else build.number_type(x) for x in operands]
    dtype = build.common_dtype(kinds)
    wide = [x.number for x in inputs if isinstance(x, Wide)]
    if dtype.kind in "iu" and dtype.itemsize < 8:
        low, high = bounds.limits(dtype)
        dtype = dtype if all(isinstance(x, int) and low <= x <= high for x in wide) else INT64
    elif dtype.kind in "fc":
        if _widens_half(kinds) or wide:
            dtype = promote(dtype, FLOAT32)
        may_round = any(isinstance(x, Node) and _has_more_digits(x) for x in operands)
        if (may_round and has_doubles) or not all(is_exact(x, dtype) for x in wide):
            dtype = promote(dtype, FLOAT64)
        elif may_round and dtype in (FLOAT32, COMPLEX64):
            operands = [_exact_singles("a search", x) for x in operands]
    return [
        build.cast(x, dtype) if isinstance(x, Node) else build.constant(x, dtype) for x in operands
    ]


def integer_result(dtype: DType) -> DType:
    """The dtype in which integers of `dtype` meet an `np.int64`."""
    return dtype if dtype.itemsize >= 4 else INT32


# Typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=4096, typed=True)
def is_needed(op: Op, *kinds: DType | type) -> bool:
    """Whether `elementwise` may differ from `build.elementwise`, if no operand is `Wide`."""
    dtype, _ = build.signature(op, *kinds)
    if dtype == COMPLEX64:
        return any(map(_has_32_bits, kinds))
    return (
        _widens_half(kinds)
        if dtype == FLOAT16
        else (dtype == FLOAT32 and _refines_singles(op, kinds))
    )


def _exact_singles(name: str, node: Operand) -> Operand:
    """32-bit integers as float32, with a check that none is rounded. Other operands as they are."""
    if not (isinstance(node, Node) and _has_more_digits(node)):
        return node
    rounded, lost = _split(node)
    rule = checks.fitting(
        f"{name} needs every digit, and float32 lacks some of an {node.dtype} beyond 2^24; "
        "use integers, or astype(gl.float64)"
    )
    return checks.checked(rounded, rule, build.elementwise(NOT_EQUAL, [lost, 0]))


def is_exact(number: build.Number, dtype: DType) -> bool:
    """Whether the inexact `dtype` is known to hold `number` with no rounding."""
    if isinstance(number, LateNumber):
        return False
    return bool(build.converted(number, dtype).item() == number or number != number)


def can_convert(op: Op, number: Any, dtype: DType) -> bool:
    """Whether a 64-bit scalar's `number` can simply be converted to `dtype`, for `op`."""
    if dtype != FLOAT32:
        return dtype in LONG_DTYPES
    return (op in (MULTIPLY, DIVIDE) and _TINY <= abs(number) <= _HUGE) or is_exact(number, dtype)


def _widens_half(kinds: Sequence[DType | type]) -> bool:
    return any(_is_integer(kind) and np.dtype(kind).itemsize > 1 for kind in kinds)


def _refines_singles(op: Op, kinds: Sequence[DType | type]) -> bool:
    if op in (ADD, SUBTRACT) or op.name in _ROUNDING:
        has_number = any(kind is float for kind in kinds)
        return any(_has_32_bits(kind) or (has_number and _is_integer(kind)) for kind in kinds)
    return (op.name in _SENSITIVE or op is POW) and any(map(_has_32_bits, kinds))


def _is_integer(kind: DType | type) -> bool:
    return not isinstance(kind, type) and kind.kind in "iu"


def _has_32_bits(kind: DType | type) -> bool:
    return _is_integer(kind) and np.dtype(kind).itemsize == 4


def _has_more_digits(node: Node) -> bool:
    """Whether it may hold 32-bit integers that float32 rounds."""
    return _has_32_bits(node.dtype) and not bounds.lie_within(node, _WHOLE_FLOATS)


def _in_dtype(op: Op, operands: list[Operand], params: Mapping[str, Any], dtype: DType) -> Node:
    values = operands[op.conditions :]
    cast = [build.cast(x, dtype) if isinstance(x, Node) else x for x in values]
    if not any(isinstance(x, Node) for x in values):
        cast[0] = build.constant(values[0], dtype)  # type: ignore[arg-type]
    return build.elementwise(op, [*operands[: op.conditions], *cast], params)


def _of_integers(
    op: Op, operands: list[Operand], params: Mapping[str, Any], result: DType, cause: str
) -> Node:
    is_late = any(isinstance(x, LateNumber) for x in operands)
    if op.name in _ROUNDING and not is_late and any(isinstance(x, Node) for x in operands):
        return build.elementwise(op, operands, params)  # which compares any number exactly
    exact = _in_dtype(op, operands, params, INT64)
    if exact.dtype != INT64:
        return exact
    low, high = limits = bounds.limits(result)
    numbers_fit = not is_late and all(low <= x <= high for x in operands if isinstance(x, int))
    if numbers_fit and (op.name not in _GROWING or bounds.lie_within(exact, limits)):
        return _in_dtype(op, operands, params, result)
    message = f"{op.name} with {cause} does not fit {result}; use astype(gl.int64) first"
    return checks.narrowed(exact, result, message)


def _needs_doubles(
    op: Op, inputs: Sequence[Operand | Wide], dtype: DType, has_doubles: bool
) -> bool:
    """Whether rounding an operand to `dtype` would lose what `_of_singles` cannot make up for."""
    is_sensitive = op.name in _SENSITIVE or (dtype == COMPLEX64 and op not in (MULTIPLY, DIVIDE))
    for position, x in enumerate(inputs):
        if isinstance(x, Node) and _has_32_bits(x.dtype) and has_doubles and is_sensitive:
            return True
        if not isinstance(x, Wide) or is_exact(x.number, dtype):
            continue
        size = 1 if isinstance(x.number, LateNumber) else abs(x.number)
        if is_sensitive or (op is POW and (position == 0 or size > _WHOLE_FLOATS[1])):
            return True
        if (dtype == COMPLEX64 or op.name in ("pow", "atan2")) and not _TINY <= size <= _HUGE:
            return True
    return False


def _of_singles(op: Op, inputs: Sequence[Operand | Wide]) -> Node:
    """`op` in float32, where a number or an integer may have more digits, or a greater range."""
    operands = [x.number if isinstance(x, Wide) else x for x in inputs]
    if op in (ADD, SUBTRACT):
        return _sum(op, *operands)
    if op.name in _ROUNDING:
        return _comparison(op, *operands)
    if op in (MULTIPLY, DIVIDE):
        return _product(op, *operands)
    if op.name in _SENSITIVE:
        operands = [_exact_singles(op.name, x) for x in operands]
    result, last = build.elementwise(op, operands), operands[-1]
    if op is POW and isinstance(last, Node) and _has_more_digits(last):
        return _with_odd_signs(result, operands[0], last)
    return result


def _with_odd_signs(powers: Node, base: Operand, exponents: Node) -> Node:
    """`powers`, with the base's sign for an odd exponent: in float32 a large one is even."""
    is_odd = build.elementwise(BITWISE_AND, [exponents, 1])
    return build.elementwise(WHERE, [is_odd, build.elementwise(COPYSIGN, [powers, base]), powers])


def _sum(op: Op, first: Operand, second: Operand) -> Node:
    """Each side is a sum of float32 terms. If the leading ones cancel, they do so exactly."""
    left, right = _terms(first, second), _terms(second, first)
    total = build.elementwise(op, [left[0], right[0]])
    rests = [(ADD, left[1:]), (op, right[1:])]
    # An integer's second term comes first, since a number's may cancel it.
    for step, terms in rests if isinstance(first, Node) else rests[::-1]:
        for term in terms:
            total = build.elementwise(step, [total, term])
    return total


def _terms(value: Operand, other: Operand) -> list[Node]:
    if isinstance(value, Node):
        if not _may_round(value, other):
            return [build.cast(value, FLOAT32)]
        return list(_split(value))
    if isinstance(value, LateNumber):
        return [value.node(FLOAT32, partial(_part, _number_terms, at)) for at in range(3)]
    first, *rest = _number_terms(value)
    if isinstance(other, Node) and not _may_round(other, value) and abs(first.item()) < _HUGE:
        rest = rest[:1]
    return [Constant(first), *[Constant(term) for term in rest if term]]


def _may_round(node: Node, other: Operand) -> bool:
    """Whether the digits that float32 drops from `node` could matter beside `other`."""
    if not _has_more_digits(node):
        return False
    return isinstance(other, Node | LateNumber) or not abs(other) < _WHOLE_FLOATS[1] / 2


def _split(integers: Node) -> tuple[Node, Node]:
    """The nearest float32, and what that lacks."""
    rounded = build.cast(integers, FLOAT32)
    lost = build.elementwise(SUBTRACT, [integers, build.cast(rounded, integers.dtype)])
    return rounded, build.cast(build.cast(lost, INT32), FLOAT32)


def _number_terms(number: Any) -> list[np.generic]:
    """Three float32s whose sum is `number`, or else is beyond the reach of any other float32."""
    number = float(number)
    if not math.isfinite(number):
        return [np.float32(number), np.float32(0), np.float32(0)]
    terms = []
    for _ in range(3):
        terms.append(build.converted(min(max(number, -_HUGE), _HUGE), FLOAT32))
        number -= terms[-1].item()
    return terms


def _part(function: Callable[[Any], list[np.generic]], at: int, number: Any) -> np.generic:
    return function(number)[at]


def _comparison(op: Op, first: Operand, second: Operand) -> Node:
    sides = [first, second]
    pairs = [(first, second), (second, first)]
    if any(isinstance(x, Node) and _may_round(x, other) for x, other in pairs):
        terms = [x if isinstance(x, Node) else _mapped(_as_threshold, x) for x in sides]
        return build.elementwise(op, [_sum(SUBTRACT, *terms), 0])
    for at, side in enumerate(sides):
        if not isinstance(side, Node):
            rounded = partial(_rounded, _ROUNDING[op.name] * (1 if at else -1))
            is_late = isinstance(side, LateNumber)
            sides[at] = side.node(FLOAT32, rounded) if is_late else Constant(rounded(side))  # type: ignore[union-attr]
    return build.elementwise(op, sides)


class _Mapped(LateNumber):
    """A function of a number that is not known yet."""

    def __init__(self, function: Callable[[Any], float], number: LateNumber) -> None:
        self._function, self._number = function, number

    @property
    def example(self) -> float:
        return 0.0

    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node:
        return self._number.node(dtype, lambda value: convert(self._function(value)))


def _mapped(function: Callable[[Any], float], number: build.Number) -> build.Number:
    return _Mapped(function, number) if isinstance(number, LateNumber) else function(number)


def _as_threshold(number: Any) -> float:
    """A number of few digits that compares with every 32-bit integer as `number` does."""
    if number != number:
        return math.nan
    held = min(max(number, -(2.0**33)), 2.0**33)
    return (math.floor(held) + math.ceil(held)) / 2


def _rounded(direction: int, number: Any) -> np.generic:
    """`number` in float32, rounded up or down. With no direction, NaN unless it is exact."""
    number = float(number)
    nearest: Any = build.converted(number, FLOAT32)
    if nearest.item() == number or number != number:
        return nearest
    if not direction:
        return np.float32(np.nan)
    is_on_side = nearest.item() > number if direction > 0 else nearest.item() < number
    with np.errstate(over="ignore"):
        return nearest if is_on_side else np.nextafter(nearest, np.float32(direction * np.inf))


def _product(op: Op, first: Operand, second: Operand) -> Node:
    """A number beyond float32's range is applied as a float32, then as powers of two."""
    at = int(isinstance(first, Node))
    sides, number = [first, second], (first, second)[at]
    assert not isinstance(number, Node)
    factors = partial(_factors, op is DIVIDE and at == 1)
    if isinstance(number, LateNumber):
        sides[at], *powers = [number.node(FLOAT32, partial(_part, factors, n)) for n in range(3)]
    else:
        leading, *rest = factors(number)
        sides[at], powers = Constant(leading), [Constant(x) for x in rest if x != 1]
    result = build.elementwise(op, sides)
    for power in powers:
        result = build.elementwise(MULTIPLY, [result, power])
    return result


def _factors(is_divisor: bool, number: Any) -> list[np.generic]:
    """A float32 and two powers of two whose product is `number`; a divisor's are reciprocals."""
    fraction, exponent = math.frexp(number)
    if -_MAX_SHIFT < exponent <= _MAX_SHIFT:
        return [np.float32(number), np.float32(1), np.float32(1)]
    # All three on one side of 1, and far from it, so that no step is further out than the result.
    exponent = min(max(exponent, -_MAX_EXPONENT), _MAX_EXPONENT)
    third = exponent // 3
    power = np.float32(2.0 ** (-third if is_divisor else third))
    return [np.float32(math.ldexp(fraction, exponent - 2 * third)), power, power]
