"""Builds float32 work that NumPy would do in float64.

No operand is rounded first where that would cost the result its digits. Wherever it can be, the
result is still made without doubles, which some drivers lack and many run slowly.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from glbackend.core import dtypes
from glbackend.core.dtypes import COMPLEX64, FLOAT32, INEXACT, INT32, INT64, UINT64, DType, Kind
from glbackend.graph import bounds, build, checks
from glbackend.graph.nodes import Constant, Node, stored_form
from glbackend.graph.reductions import signed
from glbackend.graph.scalars import LateNumber, recipe_of
from glbackend.ops.arithmetic import ABS, ADD, MULTIPLY, SUBTRACT, WHERE
from glbackend.ops.bitwise import BITWISE_AND
from glbackend.ops.comparison import CLIP, EQUAL, LESS, NOT_EQUAL
from glbackend.ops.division import DIVIDE
from glbackend.ops.exponential import EXP, POW
from glbackend.ops.floating import COPYSIGN
from glbackend.ops.record import Op

Operand: TypeAlias = Node | build.Number

_WHOLE = 2**24  # float32 has every integer up to this size
_TINY, _HUGE = float(np.finfo(FLOAT32).tiny), float(np.finfo(FLOAT32).max)
_MAX_SHIFT = 126  # 2 to this power and its reciprocal are both normal in float32
_MAX_EXPONENT = 300  # a product of any float32 with 2 to this power is out of range
_MAX_LOGARITHM = 87.0  # e to this power and its reciprocal are both normal too

# For `x op number`, the way in which the number can be rounded without changing the answer.
_ROUNDING = {"less": 1, "greater_equal": 1, "greater": -1, "less_equal": -1}
# A float result depends on all the digits of an operand, and not only on the leading ones.
_SENSITIVE = {"remainder", "fmod", "floor_divide", "sin", "cos", "tan"}


def apply_precisely(
    op: Op,
    operands: Sequence[Operand],
    params: Mapping[str, Any],
    found: build.Signature,
    has_doubles: bool,
) -> Node:
    """Apply an op in a narrower dtype than NumPy's, without losing an operand's digits.

    `has_doubles` says whether the backend can compute in float64 where nothing else will do.
    """
    operands = [_loop_number(x, found.dtype) if recipe_of(x) else x for x in operands]
    if params or not any(isinstance(x, Node) for x in operands):
        return build.elementwise(op, operands, params, found)
    if _needs_doubles(op, operands, found.dtype, has_doubles):
        exact = build.elementwise(
            op, operands, params, build.signature(op, *[found.exact] * op.arity)
        )
        return build.cast(exact, found.result)
    if op.name in _SENSITIVE or (found.dtype == COMPLEX64 and op not in (MULTIPLY, DIVIDE, WHERE)):
        operands = [_exact_singles(op.name, x) for x in operands]
    elif found.dtype == FLOAT32:
        if op in (ADD, SUBTRACT):
            return _sum(op, *operands)
        if build.compares(op):
            return _comparison(op, *operands)
        if op in (MULTIPLY, DIVIDE) and not all(isinstance(x, Node) for x in operands):
            return _product(op, *operands)
        if op is POW:
            return _power(found, *operands)
    return build.elementwise(op, operands, params, found)


def comparable(operands: Sequence[Operand], kinds: Sequence[Kind], has_doubles: bool) -> list[Node]:
    """Convert operands to one dtype that rounds none of them."""
    dtype, exact = dtypes.promote(*kinds), dtypes.numpy_result(*kinds)
    if dtype in INEXACT and dtypes.are_integers(*kinds):
        nodes = [x if isinstance(x, Node) else build.constant(x, INT64) for x in operands]
        if all(bounds.bounds_of(x)[0] >= 0 for x in nodes):
            return [build.cast(x, UINT64) for x in nodes]
        message = "no integer dtype holds both signed integers and a uint64 of 2^63; use astype"
        return [checks.narrowed(x, INT64, message) for x in nodes]
    if dtype != exact:
        is_rounded = any(not isinstance(x, Node) and not _is_exact(x, dtype) for x in operands)
        if is_rounded or (has_doubles and any(map(_has_more_digits, operands))):
            dtype = exact
        else:
            operands = [_exact_singles("a search", x) for x in operands]
    return [
        build.cast(x, dtype) if isinstance(x, Node) else build.constant(x, dtype) for x in operands
    ]


def _loop_number(number: Any, dtype: DType) -> Node:
    """Make the node of a loop's number. Kernels compute it, so the host cannot split it."""
    return build.constant(number, INT64 if build.number_type(number) in (int, bool) else dtype)


def _is_exact(number: build.Number, dtype: DType) -> bool:
    """Tell whether the inexact `dtype` is known to hold `number` with no rounding."""
    if isinstance(number, LateNumber):
        return False
    return bool(build.converted(number, dtype).item() == number or number != number)


def _has_more_digits(x: Operand) -> bool:
    """Tell whether `x` may hold integers that float32 would round."""
    is_integer = isinstance(x, Node) and x.dtype.kind in "iu"
    return is_integer and not bounds.lie_within(x, (-_WHOLE, _WHOLE))  # type: ignore[arg-type]


def _needs_doubles(op: Op, operands: Sequence[Operand], dtype: DType, has_doubles: bool) -> bool:
    """Tell whether rounding an operand to `dtype` loses digits that only doubles can keep."""
    is_sensitive = op.name in _SENSITIVE or (dtype == COMPLEX64 and op not in (MULTIPLY, DIVIDE))
    needs_range = dtype == COMPLEX64 or op.name in ("pow", "atan2")
    if op.conditions or not (is_sensitive or needs_range):
        return False
    for position, x in enumerate(operands):
        if isinstance(x, Node):
            if is_sensitive and has_doubles and _has_more_digits(x):
                return True
        elif isinstance(x, LateNumber):
            if is_sensitive or (op is POW and position == 0):
                return True
        elif not _is_exact(x, dtype):
            greatest = _WHOLE if op is POW and position else _HUGE
            if is_sensitive or not _TINY <= abs(x) <= greatest:
                return True
    return False


def _exact_singles(name: str, x: Operand) -> Operand:
    """Convert integers to float32, with a check that none is rounded."""
    if not (isinstance(x, Node) and _has_more_digits(x)):
        return x
    rounded, lost = _split(x)
    rule = checks.fitting(
        f"{name} needs every digit, and float32 lacks some of an {x.dtype} beyond 2^24; "
        "use integers, or astype(gl.float64)"
    )
    return checks.checked(rounded, rule, build.elementwise(NOT_EQUAL, [lost, 0]))


def _split(integers: Node) -> tuple[Node, Node]:
    """Split integers into the nearest float32, and the remainder as another float32."""
    integers = stored_form(integers)
    rounded = build.cast(integers, FLOAT32)
    lost = build.elementwise(SUBTRACT, [integers, build.cast(rounded, integers.dtype)])
    return rounded, build.cast(build.cast(lost, signed(integers.dtype)), FLOAT32)


def _scalars(function: Callable[[Any], list[Any]], number: build.Number) -> list[Node]:
    """Make a node of each scalar that `function` gives for `number`, now or at each replay."""
    if not isinstance(number, LateNumber):
        return [Constant(x) for x in function(number)]
    return [number.node(x.dtype, partial(_part, function, at)) for at, x in enumerate(function(1))]


def _part(function: Callable[[Any], list[np.generic]], at: int, number: Any) -> np.generic:
    return function(number)[at]


def _is_constant(node: Node, value: float) -> bool:
    return type(node) is Constant and isinstance(node.value, np.generic) and node.value == value


def _may_round(x: Operand, other: Operand) -> bool:
    """Tell whether the digits that float32 drops from `x` could matter beside `other`."""
    is_small = not isinstance(other, Node | LateNumber) and abs(other) < _WHOLE / 2
    return _has_more_digits(x) and not is_small


def _sum(op: Op, first: Operand, second: Operand) -> Node:
    """Add or subtract, with each side split into float32 terms, so that cancellation is exact."""
    has_floats = any(isinstance(x, Node) and x.dtype in INEXACT for x in (first, second))
    if not has_floats and (_may_round(first, second) or _may_round(second, first)):
        return _integer_sum(op, first, second)
    left, right = _terms(first, second), _terms(second, first)
    total = build.elementwise(op, [left[0], right[0]])
    for step, terms in ((ADD, left[1:]), (op, right[1:])):
        for term in terms:
            total = total if _is_constant(term, 0) else build.elementwise(step, [total, term])
    return total


def _terms(x: Operand, other: Operand) -> Sequence[Node]:
    """Split `x` into float32 terms, the largest first, as far as they matter beside `other`."""
    if isinstance(x, Node):
        return _split(x) if _may_round(x, other) else [build.cast(x, FLOAT32)]
    is_in_range = not isinstance(x, LateNumber) and abs(x) < _HUGE
    return _scalars(_number_terms, x)[: 2 if is_in_range else 3]


def _number_terms(number: Any) -> list[np.generic]:
    """Split a number into three float32s that add up to it.

    If it is too large for that, their sum is at least too large for any float32 to cancel.
    """
    number = float(number)
    if not math.isfinite(number):
        return [np.float32(number), np.float32(0), np.float32(0)]
    terms = []
    for _ in range(3):
        terms.append(build.converted(min(max(number, -_HUGE), _HUGE), FLOAT32))
        number -= terms[-1].item()
    return terms


def _integer_sum(op: Op, *sides: Operand, for_sign: bool = False) -> Node:
    """Add integers to integers or to a number. Where they cancel, wrapping arithmetic is exact."""
    sides = tuple(stored_form(x) if isinstance(x, Node) else x for x in sides)
    dtype = INT64 if any(isinstance(x, Node) and x.dtype.itemsize == 8 for x in sides) else INT32
    parts = [
        [build.cast(x, FLOAT32), build.cast(x, dtype), Constant(np.float32(0))]
        if isinstance(x, Node)
        else _scalars(partial(_whole_and_fraction, dtype, for_sign), x)
        for x in sides
    ]
    rough, whole, fraction = (build.elementwise(op, pair) for pair in zip(*parts, strict=True))
    exact = build.elementwise(ADD, [build.cast(whole, FLOAT32), fraction])
    limit = 0.75 * bounds.limits(dtype)[1]
    fits = build.elementwise(LESS, [build.elementwise(ABS, [rough]), limit])
    return build.elementwise(WHERE, [fits, exact, rough])


def _whole_and_fraction(dtype: DType, for_sign: bool, number: Any) -> list[np.generic]:
    """Split `number` into its float32, the nearest integer wrapped to `dtype`, and the rest."""
    whole = round(number) if math.isfinite(number) else 0
    fraction = np.sign(number - whole) / 2 if for_sign else number - whole
    wrapped = np.uint64(whole % 2**64).astype(dtype)
    return [build.converted(number, FLOAT32), wrapped, np.float32(fraction)]


def _comparison(op: Op, first: Operand, second: Operand) -> Node:
    """Compare in float32, with the answer that exact arithmetic would give."""
    sides = [first, second]
    if _may_round(first, second) or _may_round(second, first):
        if not any(isinstance(x, Node) and x.dtype in INEXACT for x in sides):
            return build.elementwise(op, [_integer_sum(SUBTRACT, *sides, for_sign=True), 0])
        zero = Constant(np.float32(0))
        left, right = [*_terms(first, second), zero], [*_terms(second, first), zero]
        leading, rest = [left[0], right[0]], [left[1], right[1]]
        choice = [build.elementwise(*x) for x in ((EQUAL, leading), (op, rest), (op, leading))]
        return build.elementwise(WHERE, choice)
    nodes = [
        build.cast(x, FLOAT32)
        if isinstance(x, Node)
        else _scalars(partial(_rounded, _ROUNDING.get(op.name, 0) * way), x)[0]
        for x, way in zip(sides, (-1, 1), strict=True)
    ]
    return build.elementwise(op, nodes)


def _rounded(direction: int, number: Any) -> list[np.generic]:
    """Round `number` up or down to float32. With no direction, give NaN unless it is exact."""
    number = float(number)
    nearest: Any = build.converted(number, FLOAT32)
    if nearest.item() == number or number != number:
        return [nearest]
    if not direction:
        return [np.float32(np.nan)]
    is_on_side = nearest.item() > number if direction > 0 else nearest.item() < number
    with np.errstate(over="ignore", under="ignore"):
        return [nearest if is_on_side else np.nextafter(nearest, np.float32(direction * np.inf))]


def _product(op: Op, first: Operand, second: Operand) -> Node:
    """Multiply or divide by a number, in up to three steps if float32 cannot hold it."""
    at = int(isinstance(first, Node))
    sides: list[Any] = [
        build.cast(x, FLOAT32) if isinstance(x, Node) else x for x in (first, second)
    ]
    sides[at], *powers = _scalars(partial(_factors, op is DIVIDE and at == 1), sides[at])
    result = build.elementwise(op, sides)
    for power in powers:
        result = result if _is_constant(power, 1) else build.elementwise(MULTIPLY, [result, power])
    return result


def _factors(is_divisor: bool, number: Any) -> list[np.generic]:
    """Split `number` into a float32 and two powers of two, which are inverted for a divisor."""
    fraction, exponent = math.frexp(number)
    if -_MAX_SHIFT < exponent <= _MAX_SHIFT:
        return [np.float32(number), np.float32(1), np.float32(1)]
    # All three on one side of 1, and far from it, so that no step is further out than the result.
    exponent = min(max(exponent, -_MAX_EXPONENT), _MAX_EXPONENT)
    third = exponent // 3
    power = np.float32(2.0 ** (-third if is_divisor else third))
    return [np.float32(math.ldexp(fraction, exponent - 2 * third)), power, power]


def _power(found: build.Signature, base: Any, exponent: Operand) -> Node:
    """Raise to a power in float32, and correct for a rounded base or a rounded odd exponent."""
    result = build.elementwise(POW, [base, exponent], found=found)
    if not isinstance(exponent, Node):
        return result
    if not isinstance(base, Node) and not _is_exact(base, FLOAT32):
        # The exponent multiplies the error of the rounded base.
        drift = math.log(base / build.converted(base, FLOAT32).item())
        logarithm = build.elementwise(MULTIPLY, [build.cast(exponent, FLOAT32), drift])
        held = build.elementwise(CLIP, [logarithm, -_MAX_LOGARITHM, _MAX_LOGARITHM])
        result = build.elementwise(MULTIPLY, [result, build.elementwise(EXP, [held])])
    if _has_more_digits(exponent):  # in float32 a large one is even
        is_odd = build.elementwise(BITWISE_AND, [exponent, 1])
        with_sign = build.elementwise(COPYSIGN, [result, base], found=found)
        result = build.elementwise(WHERE, [is_odd, with_sign, result])
    return result
