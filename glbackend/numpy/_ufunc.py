"""The class of our ufuncs, which handles `out`, `where`, casting and memory order for them all."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import lru_cache, partial
from typing import Any, Generic, TypeVar

import numpy as np

from glbackend.array import order as orders
from glbackend.array.default_backend import default_backend
from glbackend.array.operands import as_meeting
from glbackend.array.reductions import Axes
from glbackend.array.tensor import Tensor, scopes
from glbackend.core.dtypes import (
    BOOL,
    DOUBLES,
    FLOAT16,
    FLOAT32,
    PYTHON_DEFAULTS,
    DType,
    Rules,
    as_dtype,
    shared_dtype,
)
from glbackend.core.errors import UnsupportedError, quietly
from glbackend.core.layout import broadcast_shapes
from glbackend.graph.tracing import active
from glbackend.numpy._arguments import (
    ArrayLike,
    DTypeLike,
    as_array,
    as_array_or_number,
    as_arrays,
    first_of,
)
from glbackend.numpy._boundary import inside, outermost
from glbackend.numpy._functions import Function, run
from glbackend.numpy._help import document
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._on_host import LAZY, NUMBERS
from glbackend.numpy._on_host import call as call_on_host
from glbackend.numpy._operators import binary, unary
from glbackend.numpy._result_order import with_numpys_order
from glbackend.numpy._result_sizes import RESULT_SIZES, outer_size
from glbackend.numpy._rules import leave_to_numpy, numpy_dtype, promotion_kind
from glbackend.numpy._writes import copy_to

_Results = TypeVar("_Results")
_Body = TypeVar("_Body", bound=Function)

UFUNCS: dict[np.ufunc, "ufunc[Any]"] = {}  # ours, by NumPy's
METHODS: dict[str, Function] = {}  # `reduce`, `accumulate`, `reduceat` and `at`, by name


def implements_method(name: str) -> Callable[[_Body], _Body]:
    """Register the method `name` for all ufuncs. Its first argument is NumPy's ufunc.

    The rest are those of NumPy's method, and it runs as a body of `implements` does.
    """

    def enter(body: _Body) -> _Body:
        METHODS[name] = with_numpys_order(name, body)
        return body

    return enter


class ufunc(Generic[_Results]):
    """One of NumPy's universal functions, on shaders.

    `compute` takes the inputs in the dtypes of NumPy's loop, as arrays or, beside an array, as
    Python numbers. Without it, or if it raises UnsupportedError, NumPy answers. If it `promotes`,
    it also takes a plain tensor's operands as they are, and so spares that tensor the doubles.
    """

    def __init__(
        self, original: np.ufunc, compute: Function | None = None, promotes: bool = False
    ) -> None:
        self._original, self.compute, self._promotes = original, compute, promotes
        loops = [set(types.split("->")[0]) for types in original.types]
        self._own_dtypes = {np.dtype(min(codes)) for codes in loops if len(codes) == 1} - {BOOL}
        self.__name__ = name = original.__name__
        where = "host copies of the arrays" if compute is None else "the arrays' backend"
        document(self, original, f"Compute NumPy's ufunc `{name}` on {where}.")
        self.nin, self.nout, self.nargs = original.nin, original.nout, original.nargs
        self.identity, self.signature = original.identity, original.signature
        self.types, self.ntypes = original.types, original.ntypes
        self.resolve_dtypes = original.resolve_dtypes
        if compute is not None:
            UFUNCS[original] = self
        # For a call with no options, whose first input is one of our arrays, or else whose second.
        self._quick: Any = None
        self._swapped: Any = None
        if self.nout == 1 and self.nin <= 2 and (not self.signature or original is np.matmul):
            lazy = partial(self._recorded, ndarray, "__call__")
            self._quick = (unary if self.nin == 1 else binary)(original, lazy)
            self._swapped = binary(original, lazy, swaps=True)

    def __call__(self, *inputs: ArrayLike | None, **options: Any) -> _Results:
        """Apply the function to `inputs`. It takes `out`, `where`, `dtype` and `casting`."""
        if not options and len(inputs) == self.nin and self._quick:
            first, last = type(inputs[0]), type(inputs[-1])
            if first is ndarray:
                return self._quick(*inputs)
            if last is ndarray:
                return self._swapped(inputs[1], inputs[0])
            if first in NUMBERS and last in NUMBERS and active.get() is None and not inside.get():
                return self._original(*inputs)
        return self.answer(ndarray, "__call__", inputs, options)

    def outer(self, A: ArrayLike, B: ArrayLike, /, **options: Any) -> _Results:
        """Apply the function to each element of `A` with each of `B`."""
        return self.answer(ndarray, "outer", (A, B), options)

    def reduce(self, array: ArrayLike, axis: Axes = 0, *rest: Any, **options: Any) -> ndarray:
        """Combine the elements along `axis` with the function."""
        return self.answer(ndarray, "reduce", (array, axis, *rest), options)

    def accumulate(
        self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None
    ) -> ndarray:
        """Compute the running results of the function along `axis`."""
        return self.answer(ndarray, "accumulate", (array, axis, dtype), {"out": out})

    def reduceat(
        self,
        array: ArrayLike,
        indices: ArrayLike,
        axis: int = 0,
        dtype: DTypeLike = None,
        out: Any = None,
    ) -> ndarray:
        """Reduce each stretch between two neighbouring `indices`."""
        return self.answer(ndarray, "reduceat", (array, indices, axis, dtype), {"out": out})

    def at(self, a: Tensor, indices: Any, b: ArrayLike | None = None, /) -> None:
        """Apply the function in place at `indices`, as often as each is named."""
        self.answer(ndarray, "at", (a, indices) if b is None else (a, indices, b), {})

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> str:
        return self.__name__

    def answer(
        self, kind: type[Tensor], method: str, inputs: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        """Call a method of the ufunc by the rules of the class `kind`, which results have."""
        if kind is ndarray and (result := self._at_once(method, inputs, options)) is not LAZY:
            return result
        numpys = None if kind._rules.narrows else getattr(self._original, method)
        return outermost(partial(self._recorded, kind, method), inputs, options, numpys)

    def _at_once(self, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        function = self._original if method == "__call__" else getattr(self._original, method)
        target = inputs[0] if method == "at" and inputs else options.get("out")
        if method == "__call__" and len(inputs) == self.nin + 1:
            target = inputs[-1]
        elif len(inputs) > _MOST_INPUTS.get(method, self.nin):
            return LAZY
        if type(target) is tuple and len(target) == 1:
            (target,) = target
        result_size = outer_size if method == "outer" else RESULT_SIZES.get(function)
        return call_on_host(function, inputs, options, result_size, target)

    def _recorded(self, kind: type[Tensor], method: str, /, *inputs: Any, **options: Any) -> Any:
        if method == "__call__":
            if not options and self.compute is not None and self._takes_as_given(inputs):
                with suppress(UnsupportedError):  # the general path reports it
                    return self.compute(*inputs)._as(kind)
            body = self.compute and partial(self._call, kind._rules)
            return run(kind, body, self._original, inputs, options)
        original = getattr(self._original, method)
        if method == "outer":
            return run(kind, partial(self._outer, kind._rules), original, inputs, options)
        if type(out := options.get("out")) is tuple and len(out) == 1:
            options["out"] = out[0]
        is_update = method == "at" and isinstance(inputs[0], Tensor)
        with inputs[0]._backend._engine.lock if is_update else nullcontext():
            return run(kind, partial(METHODS[method], self._original), original, inputs, options)

    def _takes_as_given(self, inputs: tuple[Any, ...]) -> bool:
        """Tell whether these are arrays of the default backend and numbers that need no cast."""
        backend = scopes.innermost()
        kinds: list[Any] = [
            x._kind if isinstance(x, Tensor) and x._backend is backend else type(x) for x in inputs
        ]
        is_whole_call = len(kinds) == self.nin and self.nout == 1 and bool not in map(type, inputs)
        is_as_given = is_whole_call and shared_dtype(*kinds) in self._own_dtypes
        return is_as_given and not any(map(orders.order_of, inputs))

    def _outer(self, rules: Rules, first: Any, second: Any, /, **options: Any) -> Any:
        if self.nin != 2 or self.signature:
            raise ValueError(f"outer needs an elementwise function of two, not {self.__name__}")
        first, second = as_arrays([first, second], rules)
        return self._call(rules, first.reshape(first.shape + (1,) * second.ndim), second, **options)

    def _call(
        self, rules: Rules, /, *arguments: Any, out: Any = None, where: Any = True, **options: Any
    ) -> Any:
        if not self.nin <= len(arguments) <= self.nargs:
            raise TypeError(f"{self.__name__} takes {self.nin} input(s), not {len(arguments)}")
        inputs, outs = arguments[: self.nin], arguments[self.nin :]
        if out is None and where is True and not outs:
            return self._in_order(rules, inputs, **options)
        if out is not None:
            if outs:
                raise TypeError("out is given both by position and by name")
            outs = out if isinstance(out, tuple) else (out,)
            if len(outs) != self.nout:
                raise ValueError(f"out must have {self.nout} array(s), not {len(outs)}")
        with default_backend()._engine.lock:  # `out` may be an input, and no write may come between
            holds_more = any(getattr(x, "dtype", None) in DOUBLES for x in outs)
            results = self._in_order(rules, inputs, needs_doubles=holds_more, **options)
            results = results if self.nout > 1 else (results,)
            outs += (None,) * (self.nout - len(outs))
            casting = options.get("casting", "same_kind")
            filled = [
                self._target(*pair, where, casting) for pair in zip(results, outs, strict=True)
            ]
            for target, result in zip(filled, results, strict=True):
                copy_to(target, result, casting, where)
        return tuple(filled) if self.nout > 1 else filled[0]

    def _target(self, result: Tensor, out: Any, where: Any, casting: Any) -> Any:
        """Check that `out` can take `result`, or make a new array if it is None."""
        if out is None:
            made = ndarray(broadcast_shapes(result.shape, np.shape(where)), result.dtype)
            return orders.arranged(made, orders.meeting([result, where]))
        if not isinstance(out, Tensor | np.ndarray):
            raise UnsupportedError("out is not an array")
        if not np.can_cast(result.dtype, out.dtype, casting):
            raise TypeError(
                f"cannot cast the {result.dtype} result of {self.__name__} to {out.dtype} "
                f"by rule {casting!r}"
            )
        if out.shape != (
            result.shape if self.signature else broadcast_shapes(result.shape, out.shape)
        ):
            raise ValueError(f"out has the shape {out.shape}, and the result {result.shape}")
        return out

    def _in_order(
        self, rules: Rules, inputs: Sequence[Any], order: Any = "K", **options: Any
    ) -> Any:
        """Apply the function, and give its results NumPy's memory order."""
        letter = orders.letter_of(order, "K")
        if rules.narrows:
            return self.computed(rules, inputs, **options)
        if self.signature:
            result = self.computed(rules, inputs, **options)
            cores = [len(x.split(",")) for x in self.signature.split("->")[0].split("),")]
            stacked = () if "axis" in options and letter == "K" else inputs
            return orders.arranged(result, orders.of_product(letter, stacked, cores, result.shape))
        inputs = [as_array(x) if isinstance(x, list | tuple) else x for x in inputs]
        axes = orders.of_elementwise(letter, inputs)
        return orders.call_in_order(lambda *xs: self.computed(rules, xs, **options), inputs, axes)

    def computed(
        self,
        rules: Rules,
        inputs: Sequence[Any],
        dtype: DTypeLike = None,
        casting: Any = "same_kind",
        subok: bool = True,
        needs_doubles: bool = False,
        **options: Any,
    ) -> Any:
        """Apply the function. With `needs_doubles`, the result keeps NumPy's dtype."""
        if self.compute is None:
            raise UnsupportedError(f"{self.__name__} has no shader")
        if options:  # of which a product honours `axis`
            leave_to_numpy(option=options.keys() != {"axis"} or self._original is not np.vecdot)
        wanted = None if dtype is None else numpy_dtype(dtype)
        is_plain = wanted is None and casting == "same_kind" and not needs_doubles
        if rules.narrows and self._promotes and is_plain and first_of(inputs, Tensor) is not None:
            with suppress(UnsupportedError):  # NumPy's loop may serve, as for the square of a bool
                return self.compute(*as_meeting(Tensor, default_backend(), inputs), **options)
        if all(x in _NUMBERS or issubclass(x, np.number | np.bool_) for x in map(type, inputs)):
            values = quietly().run(self._original, *inputs, dtype=wanted, casting=casting)
            return tuple(map(as_array, values)) if self.nout > 1 else as_array(values)
        operands = [
            x if isinstance(x, np.number | np.bool_) else as_array_or_number(x) for x in inputs
        ]
        loop = _loop(self._original, wanted, casting, *map(promotion_kind, operands))
        if (
            rules.narrows
            and wanted is None
            and not any(getattr(x, "dtype", BOOL) == FLOAT16 for x in operands)
        ):
            loop = tuple(FLOAT32 if dtype == FLOAT16 else dtype for dtype in loop)
        keeps_numbers = len(set(loop)) == 1 and any(isinstance(x, Tensor) for x in operands)
        cast = [_cast(x, to, keeps_numbers) for x, to in zip(operands, loop, strict=True)]
        return self.compute(*cast, **options)


ufunc.__module__ = "glbackend.numpy"
for _name in ("outer", "reduce", "accumulate", "reduceat", "at"):
    document(getattr(ufunc, _name), getattr(np.ufunc, _name))
_NUMBERS = frozenset(PYTHON_DEFAULTS)
_MOST_INPUTS = {"reduce": 3, "accumulate": 3, "reduceat": 4, "at": 3}  # that come before `out`


# Typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=4096, typed=True)
def _loop(
    function: np.ufunc, dtype: DType | None, casting: Any, *kinds: DType | type
) -> tuple[DType, ...]:
    """Find the dtypes to which NumPy casts the inputs."""
    signature = (None,) * function.nin + (dtype,) * function.nout
    given = (*kinds, *[None] * function.nout)
    options: dict[str, Any] = {} if dtype is None else {"signature": signature}
    resolved = function.resolve_dtypes(given, casting=casting, **options)
    return tuple(map(as_dtype, resolved[: function.nin]))


def _cast(value: Any, dtype: DType, keeps_numbers: bool) -> Any:
    """Cast an operand to `dtype`. With `keeps_numbers`, a number that fits stays a number."""
    if isinstance(value, Tensor) or not keeps_numbers or dtype == BOOL:
        return as_array(value, dtype)
    if isinstance(value, np.generic):
        return value.astype(dtype).item()
    is_lower = type(value) is int or dtype.kind == "c" or (dtype.kind, type(value)) == ("f", float)
    return value if is_lower else as_array(value, dtype)
