"""Python numbers that change from step to step: a loop's index, and numbers in its carry.

Each has the stand-in that `jit` gives a changing number, so it promotes as Python's numbers do. But
its arithmetic is recorded as tensor work, once it is known in which dtype the result is wanted.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from math import inf
from typing import Any, TypeAlias

import numpy as np

from glbackend.array import operands
from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.dtypes import (
    BOOL,
    COMPLEX64,
    DOUBLES,
    FLOAT32,
    INEXACT,
    INT32,
    INT64,
    WEAK_SCALARS,
    DType,
)
from glbackend.core.errors import quietly
from glbackend.graph import bounds, build, checks, tracing
from glbackend.graph.bounds import limits
from glbackend.graph.nodes import Apply, Node
from glbackend.graph.scalars import Recipe, TracedScalar, recipe_of
from glbackend.loops.trace import LoopTrace
from glbackend.ops.casts import ASTYPE
from glbackend.ops.comparison import CLIP, NOT_EQUAL
from glbackend.tracer.inputs import upload, uploaded_kind

_Line: TypeAlias = tuple[object, int, int]  # a number that is some other one, times a, plus b

_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_GROWING = (operator.add, operator.sub, operator.mul, operator.pow, operator.lshift)
_BY_ZERO = checks.Requirement("division by zero, in a loop", ZeroDivisionError)
_TOO_LARGE = checks.fitting("a loop's Python integer does not fit in 64 bits")
_OUTSIDE = checks.Requirement(
    "a slice that moves with a loop must stay inside its axis, and start at 0 or more", IndexError
)
_PLAIN_CONVERSIONS = (build.converted, operands.host_scalar)


def loop_number(
    trace: LoopTrace, backend: Backend, example: Any, make: Callable[[DType], Node]
) -> TracedScalar:
    """Make the stand-in for a number of `example`'s type. `make` builds its node in any dtype."""
    return TracedScalar(_Recipe(trace, backend, example, make), 0)


def example_of(number: Any) -> Any:
    return number.example if type(number) is TracedScalar else number


def number_dtype(number: Any, has_doubles: bool) -> DType:
    """Choose the dtype for a number: 64 bits, but single precision without `has_doubles`."""
    example = example_of(number)
    dtype = INT64 if type(example) is int else np.asarray(example).dtype
    if dtype in DOUBLES and not has_doubles:
        return FLOAT32 if dtype.kind == "f" else COMPLEX64
    return dtype


def cast_number(node: Node, dtype: DType) -> Node:
    """Cast a number's node. As in NumPy, an integer that does not fit is an error."""
    if node.dtype.kind in "iu" and dtype.kind in "iu":
        return checks.narrowed(node, dtype, f"a loop's Python integer is out of bounds for {dtype}")
    return build.cast(node, dtype)


class _Recipe(Recipe):
    """Says how to compute a loop's number on the device, in whichever dtype is asked for."""

    def __init__(
        self, trace: LoopTrace, backend: Backend, example: Any, make: Callable[[DType], Node]
    ) -> None:
        super().__init__()
        self.examples.append(type(example)(1))  # only its type means anything
        self.is_open = False
        self._trace, self._backend = trace, backend
        self._line: _Line = (object(), 1, 0)
        self._make = cache(lambda dtype, active: make(dtype))  # each trace has nodes of its own

    def pin(self, number: int) -> Any:
        """Raise, since Python can never have the value."""
        raise tracing.refusal(self._trace.needs_value if self._trace.is_open else tracing.ESCAPED)

    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node:
        if getattr(convert, "func", None) not in _PLAIN_CONVERSIONS:
            self.pin(0)
        return self._in(dtype)._node

    def tensor(self) -> Tensor:
        return self._in(number_dtype(self.examples[0], False))

    def derived(self, function: Callable[..., Any], operands: Sequence[Any]) -> TracedScalar:
        """Make the stand-in for `function(*operands)`, of which at least one is a loop's number."""
        examples = [example_of(x) for x in operands]
        if function is operator.invert and type(examples[0]) is bool:
            example: Any = True
        else:
            example = quietly().run(function, *examples)
        if function is operator.pow and type(example) is int and _may_be_negative(operands[1]):
            example = 1.0
        if not isinstance(example, int | float | complex | np.number | np.bool_):
            self.pin(0)
        inner = max(filter(None, map(recipe_of, operands)), key=_depth)
        assert isinstance(inner, _Recipe)

        def make(wanted: DType) -> Node:
            is_exact = wanted not in INEXACT or number_dtype(example, True) not in INEXACT
            is_wide = wanted in DOUBLES or (is_exact and self._backend._engine.runs_doubles)
            own = number_dtype(example, is_wide)
            given = [_operand(x, own, is_wide) for x in operands]
            node = build.cast(function(*given)._node, own)
            if type(example) in (int, float):
                node = _checked(node, function, given)
            return cast_number(node, wanted)

        recipe = _Recipe(inner._trace, self._backend, example, make)
        recipe._line = _line_of(function, operands) or recipe._line
        return TracedScalar(recipe, 0)

    def uploaded(self, value: Any) -> Any:
        is_array = isinstance(value, np.ndarray)
        return upload(self._backend, uploaded_kind(value), value) if is_array else value

    def as_start(self, item: slice, size: int) -> tuple[TracedScalar, slice]:
        """Split a slice that starts at this number into a checked start and a fixed slice."""
        stop, step = recipe_of(item.stop), 1 if item.step is None else operator.index(item.step)
        is_parallel = isinstance(stop, _Recipe) and stop._line[:2] == self._line[:2]
        length = stop._line[2] - self._line[2] if is_parallel else -1  # type: ignore[union-attr]
        if length < 0 or step < 1:
            self.pin(0)
        operator.index(self.examples[0])
        fixed = slice(0, length, step)
        last = size - 1 - max(range(0, length, step), default=0)
        if last < 0:
            raise _OUTSIDE.error(1)

        def make(wanted: DType) -> Node:
            node = self._in(INT64)._node
            if not bounds.lie_within(node, (0, last)):
                held = build.elementwise(CLIP, [node, 0, last])
                faults = build.elementwise(NOT_EQUAL, [held, node])
                node = checks.checked(build.cast(held, INT32), _OUTSIDE, faults)
                node.bounds = 0, last
            return build.cast(node, wanted)

        return loop_number(self._trace, self._backend, 0, make), fixed

    def _in(self, dtype: DType) -> Tensor:
        """Compute the number as a tensor of `dtype`."""
        if not self._trace.is_open:
            self.pin(0)
        is_weak = type(self.examples[0]) in (int, *WEAK_SCALARS)
        return record(self._backend, self._make(dtype, tracing.active.get()), is_weak)


def _operand(value: Any, result: DType, is_wide: bool) -> Any:
    """Convert a loop's number to a tensor, in the dtype in which Python would compute with it."""
    recipe = recipe_of(value)
    if not isinstance(recipe, _Recipe):
        return value
    dtype = number_dtype(value, is_wide)
    if result != BOOL and (dtype == BOOL or (result in INEXACT and dtype not in INEXACT)):
        dtype = result
    return recipe._in(dtype)


def _checked(node: Node, function: Callable[..., Any], given: list[Any]) -> Node:
    """Add a check where Python would raise, or would give an integer of more than 64 bits."""
    if function in _DIVISIONS and isinstance(divisor := given[1], Tensor):
        low, high = _range_of(divisor)
        return checks.checked(node, _BY_ZERO, (divisor == 0)._node) if low <= 0 <= high else node
    if function not in _GROWING or node.dtype != INT64 or bounds.bounds_of(node) != limits(INT64):
        return node
    if function in _GROWING[:2] and any(bounds.holds(INT32, _range_of(x)) for x in given):
        return node  # a counter: under 2^31 steps of under 2^31 each stay below 2^62
    a, b = (x.astype(FLOAT32) if isinstance(x, Tensor) else x * 1.0 for x in given)
    rough = a * 2.0**b if function is operator.lshift else function(a, b)
    # Wrapping changes a result by far more than rounding does.
    error = abs(rough - Tensor(rough._backend, Storage(build.cast(node, FLOAT32))))
    return checks.checked(node, _TOO_LARGE, (~(error < 2.0**62))._node)


def _range_of(value: Any) -> tuple[Any, Any]:
    """Find bounds on the value of a number or a tensor."""
    if not isinstance(value, Tensor):
        return limits(INT64) if type(value) is TracedScalar else (value, value)
    node = value._node
    if type(node) is Apply and node.op is ASTYPE and node.inputs:
        node = node.inputs[0]
    return bounds.bounds_of(node) if node.dtype.kind in "biu" else (-inf, inf)


def _line_of(function: Callable[..., Any], operands: Sequence[Any]) -> _Line | None:
    """Follow sums and products with integers, to learn the length of `x[i * n : (i + 1) * n]`."""
    if function not in _GROWING[:3] or int not in map(type, operands):
        return None
    at = int(type(operands[0]) is int)
    (root, a, b), number = recipe_of(operands[at])._line, operands[1 - at]  # type: ignore[union-attr]
    if function is operator.mul:
        return root, a * number, b * number
    sign = -1 if function is operator.sub and at else 1
    return root, sign * a, function(number, b) if at else function(b, number)


def _may_be_negative(exponent: Any) -> bool:
    if (recipe := recipe_of(exponent)) is None:
        return bool(exponent < 0)
    return bounds.bounds_of(recipe.tensor()._node)[0] < 0


def _depth(recipe: Any) -> int:
    """Return a key that sorts an inner loop after the loops around it."""
    return int(recipe._trace.step.serial)
