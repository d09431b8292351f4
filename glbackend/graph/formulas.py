"""Records the arithmetic that a traced function does on Python numbers, to repeat at each call."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

_Step: TypeAlias = tuple[int, Callable[..., Any], Sequence[int]]


class ChangedError(Exception):
    """This call's numbers would send the function down another path than the traced one."""


class Formulas:
    """A list of numbered values. Each is an argument, a literal, or a function of earlier ones."""

    def __init__(self) -> None:
        self.examples: list[Any] = []  # every value, as it was when traced
        self.pinned: set[int] = set()  # the values that Python has seen
        self.decisive: set[int] = set()  # other steps that may ask for a new trace
        self.is_open = True  # the function is being traced, and for later calls too
        self._arguments: dict[int, str] = {}  # with their names
        self._steps: list[_Step] = []
        self._effects: list[_Step] = []  # with the steps that depend on them
        self._late: set[int] = set()  # the values of those

    @property
    def has_effects(self) -> bool:
        return bool(self._effects)

    def add_argument(self, example: Any, name: str) -> int:
        number = self.add_literal(example)
        self._arguments[number] = name
        return number

    def add_literal(self, value: Any) -> int:
        self.examples.append(value)
        return len(self.examples) - 1

    def add_step(self, function: Callable[..., Any], operands: Sequence[int]) -> int:
        """Apply `function` to earlier values, now and at each later call. Return the new number."""
        try:
            number = self.add_literal(function(*[self.examples[at] for at in operands]))
        except Exception:  # which the traced function may catch
            for at in operands:
                self.pin(at)
            raise
        if self._late.isdisjoint(operands):
            self._steps.append((number, function, operands))
        else:
            self._late.add(number)
            self._effects.append((number, function, operands))
        return number

    def add_effect(self, function: Callable[[], Any], example: Any) -> int:
        """Add a step with a side effect, such as a random draw.

        It runs at each call, and not now.
        """
        number = self.add_literal(example)
        self._late.add(number)
        self._effects.append((number, function, ()))
        return number

    def pin(self, number: int) -> Any:
        """Hand a value to Python.

        The trace then serves only calls in which that value is the same.
        """
        example = self.examples[number]
        if self.is_open and number not in self.pinned:
            self.pinned.add(number)
            self.add_step(_require_same, [number, self.add_literal(example)])
        return example

    def needed_names(self) -> list[str]:
        """Name the arguments that the pinned values were made from."""
        needed = self.pinned | self.decisive
        for number, _, operands in reversed(self._steps):
            if number in needed:
                needed.update(operands)
        return [name for number, name in self._arguments.items() if number in needed]

    def evaluate(self, arguments: Sequence[Any]) -> list[Any]:
        """Compute all the values for one call's arguments.

        Any exception means it needs a new trace.
        """
        values = self.examples.copy()
        for number, argument in zip(self._arguments, arguments, strict=True):
            values[number] = argument
        read = values.__getitem__
        for number, function, operands in self._steps:
            value = function(*map(read, operands))
            if type(value) is not type(values[number]):
                raise ChangedError
            values[number] = value
        return values

    def take_effects(self, values: list[Any]) -> None:
        """Run the side effects of a call that goes ahead, and put their results in `values`."""
        read = values.__getitem__
        for number, function, operands in self._effects:
            values[number] = function(*map(read, operands))


def is_same_value(a: Any, b: Any) -> bool:
    """Compare immutable values strictly: 0.0 differs from -0.0, and 1 from 1.0."""
    if type(a) is not type(b):
        return False
    if isinstance(a, np.generic):
        return bool(a.dtype == b.dtype) and a.tobytes() == b.tobytes()
    if isinstance(a, float | complex):
        return repr(a) == repr(b)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(is_same_value, a, b))
    return (a == b) is True  # and not an array of answers


def _require_same(value: Any, example: Any) -> None:
    if value is not example and not is_same_value(value, example):
        raise ChangedError
