"""Stands in for a Python number that differs from call to call, while a function is traced."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.graph import tracing
from glbackend.graph.formulas import Formulas
from glbackend.graph.nodes import Constant, Node

_NUMBERS = (int, float, complex, np.number, np.bool_)
_SAME_FOR_EVERY_VALUE = ("dtype", "itemsize", "nbytes", "ndim", "shape", "size")
# NumPy's functions that give a number if this many of their first arguments are numbers.
_GIVE_A_NUMBER = {np.clip: 3, np.round: 2, np.around: 2, np.interp: 1, np.sinc: 1}


def _binary(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    """Make the method for a binary operator, which records it as a formula."""

    def method(self: "TracedScalar", other: Any) -> Any:
        if isinstance(other, (TracedScalar, *_NUMBERS)):
            return self.derived(function, *((other, self) if reflected else (self, other)))
        if isinstance(other, np.ndarray) and (recipe := recipe_of(self)):
            other = recipe.uploaded(other)
            return function(other, self) if reflected else function(self, other)
        is_array = hasattr(other, "__array_ufunc__") and not isinstance(other, np.ndarray)
        if is_array or other is None:
            return NotImplemented  # a tensor takes it as an operand
        return function(other, self.pinned()) if reflected else function(self.pinned(), other)

    return method


def _both_ways(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _binary(function), _binary(function, reflected=True)


def _comparison(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a comparison method. It gives a real bool, since code may test that with `is`."""
    compare = _binary(function)

    def method(self: "TracedScalar", other: Any) -> Any:
        answer = compare(self, other)
        return real_value(answer) if isinstance(answer, bool) and not recipe_of(answer) else answer

    return method


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *options: self.derived(function, self, *options)


def _for_python(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a method such as `__bool__`, which must give a real value.

    Only the method's result is pinned, so the number itself may still change.
    """
    return lambda self, *options: real_value(self.derived(function, self, *options))


class LateNumber(ABC):
    """A number that promotes as Python's do, but whose value is known only when a replay runs."""

    __slots__ = ()

    @property
    @abstractmethod
    def example(self) -> Any:
        """Return a value of the type that the number will always have."""

    @abstractmethod
    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node:
        """Make a 0-d node of `dtype`, whose value `convert` makes from this number's."""


class Recipe(Formulas, ABC):
    """Takes the place of `Formulas` for a number that changes from step to step of a loop.

    Kernels compute such a number, so Python can never have its value.
    """

    @abstractmethod
    def derived(self, function: Callable[..., Any], operands: Sequence[Any]) -> "TracedScalar": ...

    @abstractmethod
    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node: ...

    @abstractmethod
    def tensor(self) -> Any: ...

    @abstractmethod
    def uploaded(self, value: Any) -> Any:
        """Convert a NumPy array that is combined with the number into a tensor."""

    @abstractmethod
    def as_start(self, item: slice, size: int) -> tuple["TracedScalar", slice]:
        """Split a slice that starts at the number into a checked shift, and a slice from 0."""


class TracedScalar(LateNumber):
    """A number that changes between calls. Arithmetic on it is recorded, and done at each call.

    Where Python needs the value it gets it, and the trace is pinned to that value. From then on,
    and anywhere outside its trace, it acts as the value. It is no subclass of `float` or `int`,
    since C code would then read the value with no pin.
    """

    __slots__ = ("_formulas", "formula")

    def __init__(self, formulas: Formulas, formula: int) -> None:
        self._formulas = formulas
        self.formula = formula

    @property
    def example(self) -> Any:
        """Return its value in the call that is being traced."""
        return self._formulas.examples[self.formula]

    @property
    def varies(self) -> bool:
        """Tell whether it can still change between the calls that the active trace serves."""
        trace = tracing.active.get()
        is_own = trace is not None and trace.formulas is self._formulas
        return is_own and self._formulas.is_open and self.formula not in self._formulas.pinned

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Report the value's type, so that `isinstance(dt, float)` answers as it does untraced."""
        return type(self.example)

    def pinned(self) -> Any:
        """Read the value, and retrace for any call in which it is different."""
        return self._formulas.pin(self.formula)

    def derived(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Apply `function` to numbers and traced scalars, now and at each later call."""
        if recipe := next(filter(None, map(recipe_of, operands)), None):
            return recipe.derived(function, operands)
        varying = [type(x) is TracedScalar and x.varies for x in operands]
        if not any(varying):
            return function(*map(real_value, operands))
        formulas = operands[varying.index(True)]._formulas
        numbers = [
            x.formula if varies else formulas.add_literal(real_value(x))
            for x, varies in zip(operands, varying, strict=True)
        ]
        return TracedScalar(formulas, formulas.add_step(function, numbers))

    def node(self, dtype: DType, convert: Callable[[Any], np.generic]) -> Node:
        if recipe := recipe_of(self):
            return recipe.node(dtype, convert)
        trace = tracing.active.get()
        if trace is None or not self.varies:
            return Constant(convert(self.pinned()))
        return trace.variable(self.formula, dtype, convert)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and (recipe := recipe_of(self)):
            return getattr(recipe.tensor(), name)
        if name.startswith("_") or not hasattr(self.example, name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        if name in _SAME_FOR_EVERY_VALUE:
            return getattr(self.example, name)
        if name in ("real", "imag"):
            return self.derived(getattr, self, name)
        if name in ("item", "conjugate", "astype"):
            return lambda *given, **options: self.derived(
                operator.methodcaller(name, *given, **options), self
            )
        return getattr(self.pinned(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.pinned(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        others = [x for x in inputs if not isinstance(x, (TracedScalar, *_NUMBERS))]
        if any(hasattr(x, "__array_ufunc__") and not isinstance(x, np.ndarray) for x in others):
            return NotImplemented  # a tensor's turn
        has_array = any(not isinstance(x, np.ndarray) or x.ndim for x in others)
        if has_array and "out" not in options and (recipe := recipe_of(self)):
            return getattr(ufunc, method)(*map(recipe.uploaded, inputs), **options)
        has_array |= bool(options.keys() - {"dtype", "casting"})
        if method != "__call__" or ufunc.nout > 1 or has_array:
            return getattr(ufunc, method)(*map(real_value, inputs), **options)
        numbers = [x[()] if isinstance(x, np.ndarray) else x for x in inputs]
        return self.derived(partial(ufunc, **options), *numbers)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if not all(issubclass(x, TracedScalar | np.ndarray) for x in types):
            return NotImplemented  # a tensor's turn
        count = _GIVE_A_NUMBER.get(function, 0)
        numbers = arguments[:count]
        are_numbers = all(x is None or isinstance(x, _NUMBERS) for x in numbers)
        if not count or options or len(arguments) > 3 or not are_numbers:
            return np.empty(0).__array_function__(function, (np.ndarray,), arguments, options)
        tables = [np.array(x) for x in arguments[count:]]
        return self.derived(lambda *given: function(*given, *tables), *numbers)

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __hash__(self) -> int:
        return hash(self.pinned())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return operator.getitem, ((self.pinned(),), 0)

    def __deepcopy__(self, memo: Any = None) -> "TracedScalar":
        return self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    __copy__ = __deepcopy__
    __bool__ = _for_python(bool)
    __int__, __float__, __complex__ = _for_python(int), _for_python(float), _for_python(complex)
    __repr__, __str__, __format__ = _for_python(repr), _for_python(str), _for_python(format)
    __round__, __trunc__ = _unary(round), _unary(math.trunc)
    __floor__, __ceil__ = _unary(math.floor), _unary(math.ceil)
    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __neg__, __pos__, __abs__ = _unary(operator.neg), _unary(operator.pos), _unary(abs)
    __invert__ = _unary(operator.invert)


def recipe_of(value: Any) -> Recipe | None:
    """Return the recipe of a number that a loop's steps change, or None for any other value."""
    formulas = value._formulas if type(value) is TracedScalar else None
    return formulas if isinstance(formulas, Recipe) else None


def real_value(value: Any) -> Any:
    """Pin a traced scalar and give its value. Anything else stays as it is."""
    return value.pinned() if type(value) is TracedScalar else value
