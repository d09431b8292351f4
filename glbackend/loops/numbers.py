"""Python numbers that change from step to step: a loop's index, and numbers in its carry.

Each has the stand-in that `jit` gives a changing number, so it promotes as Python's numbers do. But
its arithmetic is recorded as tensor work, once it is known in which dtype the result is wanted.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from glbackend.array import operands
from glbackend.array.backend import Backend
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import (
    BOOL,
    COMPLEX64,
    DOUBLES,
    FLOAT32,
    INEXACT,
    INT64,
    WEAK_SCALARS,
    DType,
)
from glbackend.core.errors import quietly
from glbackend.graph import bounds, build, checks, tracing
from glbackend.graph.nodes import Node
from glbackend.graph.scalars import Recipe, TracedScalar, recipe_of
from glbackend.loops.trace import LoopTrace

_PLAIN_CONVERSIONS = (build.converted, operands.host_scalar)


def loop_number(
    trace: LoopTrace, backend: Backend, example: Any, make: Callable[[DType], Node]
) -> TracedScalar:
    """Make a number of `example`'s type. `make` gives its node in any dtype."""
    return TracedScalar(_Recipe(trace, backend, example, make), 0)


def example_of(number: Any) -> Any:
    return number.example if type(number) is TracedScalar else number


def number_dtype(number: Any, has_doubles: bool) -> DType:
    """Choose the dtype that holds a number."""
    example = example_of(number)
    dtype = INT64 if type(example) is int else np.asarray(example).dtype
    if dtype in DOUBLES and not has_doubles:
        return FLOAT32 if dtype.kind == "f" else COMPLEX64
    return dtype


def converted(node: Node, dtype: DType) -> Node:
    """Convert a number. As in NumPy, an integer that does not fit is an error."""
    if node.dtype.kind in "iu" and dtype.kind in "iu":
        return checks.narrowed(node, dtype, f"a loop's Python integer is out of bounds for {dtype}")
    return build.cast(node, dtype)


class _Recipe(Recipe):
    def __init__(
        self, trace: LoopTrace, backend: Backend, example: Any, make: Callable[[DType], Node]
    ) -> None:
        super().__init__()
        self.examples.append(type(example)(1))  # only its type means anything
        self.is_open = False
        self._trace, self._backend = trace, backend
        self._make = cache(lambda dtype, active: make(dtype))  # each trace has nodes of its own

    def pin(self, number: int) -> Any:
        raise tracing.refusal(self._trace.needs_value if self._trace.is_open else tracing.ESCAPED)

    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node:
        if getattr(convert, "func", None) not in _PLAIN_CONVERSIONS:
            self.pin(0)
        return self._in(dtype)._node

    def tensor(self) -> Tensor:
        return self._in(number_dtype(self.examples[0], False))

    def derived(self, function: Callable[..., Any], operands: Sequence[Any]) -> TracedScalar:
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
            result = function(*[_operand(x, own, is_wide) for x in operands])
            return converted(build.cast(result._node, own), wanted)

        return loop_number(inner._trace, self._backend, example, make)

    def _in(self, dtype: DType) -> Tensor:
        if not self._trace.is_open:
            self.pin(0)
        is_weak = type(self.examples[0]) in (int, *WEAK_SCALARS)
        return record(self._backend, self._make(dtype, tracing.active.get()), is_weak)


def _operand(value: Any, result: DType, is_wide: bool) -> Any:
    """Make a tensor of a loop's number, in the dtype in which Python would compute with it."""
    recipe = recipe_of(value)
    if not isinstance(recipe, _Recipe):
        return value
    dtype = number_dtype(value, is_wide)
    if result != BOOL and (dtype == BOOL or (result in INEXACT and dtype not in INEXACT)):
        dtype = result
    return recipe._in(dtype)


def _may_be_negative(exponent: Any) -> bool:
    if type(exponent) is not TracedScalar:
        return bool(exponent < 0)
    if (recipe := recipe_of(exponent)) is None:
        return bool(exponent < 0)
    return bounds.bounds_of(recipe.tensor()._node)[0] < 0


def _depth(recipe: Any) -> int:
    """Order loops so that an inner one comes after those around it."""
    return int(recipe._trace.step.serial)
