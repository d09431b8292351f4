"""The stand-in for a Python float while a jitted function is traced."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.graph import tracing
from glbackend.graph.nodes import Node

_NUMBERS = (int, float, complex, np.number, np.bool_)


def _binary(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: "TracedScalar", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            self._refuse()
        if not isinstance(other, (*_NUMBERS, TracedScalar)):
            return NotImplemented  # a tensor, which takes it as an operand
        return self.derived(function, *((other, self) if reflected else (self, other)))

    return method


def _both_ways(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _binary(function), _binary(function, reflected=True)


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self: self.derived(function, self)


class LateNumber(ABC):
    """Promotes as a Python number does, but has its value only when a replay runs."""

    __slots__ = ()

    @property
    @abstractmethod
    def example(self) -> Any:
        """A value of the type that every one will have."""

    @abstractmethod
    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node:
        """A 0-d node of `dtype`, whose value `convert` makes from this number's."""


class TracedScalar(LateNumber):
    """A float argument, or a number made from one. Arithmetic on it is done again at each call.

    It is no subclass of `float`, since C code would then read the traced value in silence.
    """

    __slots__ = ("_trace", "formula")

    def __init__(self, trace: tracing.Trace, formula: int) -> None:
        self._trace = trace
        self.formula = formula

    @property
    def example(self) -> Any:
        """Its value in the call that is being traced, which has the type of every later one."""
        return self._trace.formulas.examples[self._own_formula()]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(dt, float)` is what it is in the plain function."""
        return (
            float if isinstance(self._trace.formulas.examples[self.formula], float) else type(self)
        )

    def derived(self, function: Callable[..., Any], *operands: Any) -> "TracedScalar":
        """`function` of numbers and traced scalars."""
        formulas = self._trace.formulas
        numbers = [
            x._own_formula() if isinstance(x, TracedScalar) else formulas.add_literal(x)
            for x in operands
        ]
        return TracedScalar(self._trace, formulas.add_step(function, numbers))

    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node:
        return self._trace.variable(self._own_formula(), dtype, convert)

    def _own_formula(self) -> int:
        if tracing.active.get() is not self._trace:
            raise ValueError(tracing.ESCAPED)
        return self.formula

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise ValueError(
            "a jitted function's float argument differs from call to call, so Python cannot have "
            "its value, as in a branch, float(), math.sqrt() or a NumPy array. Use operators, "
            "NumPy's ufuncs or tensor functions on it, or name it in static="
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if not all(isinstance(x, (*_NUMBERS, TracedScalar, np.ndarray)) for x in inputs):
            return NotImplemented  # a tensor's turn
        has_array = any(isinstance(x, np.ndarray) and x.ndim for x in inputs)
        if method != "__call__" or options or ufunc.nout > 1 or has_array:
            self._refuse()
        return self.derived(ufunc, *(x[()] if isinstance(x, np.ndarray) else x for x in inputs))

    def __repr__(self) -> str:
        return "<traced float>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    __bool__ = __float__ = __int__ = __complex__ = __index__ = __round__ = _refuse
    __floor__ = __ceil__ = __trunc__ = __hash__ = __array__ = _refuse
    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __lt__, __le__ = _binary(operator.lt), _binary(operator.le)
    __gt__, __ge__ = _binary(operator.gt), _binary(operator.ge)
    __eq__, __ne__ = _binary(operator.eq), _binary(operator.ne)
    __neg__, __pos__, __abs__ = _unary(operator.neg), _unary(operator.pos), _unary(abs)
