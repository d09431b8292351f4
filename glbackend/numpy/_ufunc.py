"""The ufunc object, which also answers `__array_ufunc__`."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any, Generic, TypeVar

import numpy as np

from glbackend.array import protocols
from glbackend.array.backend import default_backend, scopes
from glbackend.array.operands import is_number
from glbackend.array.reductions import Axes
from glbackend.array.shapes import check_order
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INT32, PYTHON_DEFAULTS, DType, as_dtype
from glbackend.core.errors import UnsupportedError, quietly
from glbackend.core.layout import broadcast_shapes
from glbackend.graph import checks
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array, as_arrays, as_operand
from glbackend.numpy._fallback import answered_by_numpy
from glbackend.numpy._functions import Function, run
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import follows_numpy, leave_to_numpy, numpy_dtype, promotion_kind
from glbackend.numpy._traced import TracedArray
from glbackend.numpy._writes import copy_to

_Results = TypeVar("_Results")
_Body = TypeVar("_Body", bound=Function)

UFUNCS: dict[np.ufunc, "ufunc[Any]"] = {}  # ours, by NumPy's
METHODS: dict[str, Function] = {}  # `reduce`, `accumulate`, `reduceat` and `at`, by name


def implements_method(name: str) -> Callable[[_Body], _Body]:
    """Enter the method `name` of all ufuncs. Its first argument is NumPy's ufunc.

    The rest are those of NumPy's method, and it runs as a body of `implements` does.
    """

    def enter(body: _Body) -> _Body:
        METHODS[name] = body
        return body

    return enter


class ufunc(Generic[_Results]):
    """One of NumPy's universal functions, on shaders.

    `compute` takes the inputs in the dtypes of NumPy's loop, as arrays or, beside an array, as
    Python numbers. Without it, or if it raises UnsupportedError, NumPy answers.
    """

    def __init__(self, original: np.ufunc, compute: Function | None = None) -> None:
        self._original, self.compute = original, compute
        self.__name__, self.__doc__ = original.__name__, original.__doc__
        self.nin, self.nout, self.nargs = original.nin, original.nout, original.nargs
        self.identity, self.signature = original.identity, original.signature
        self.types, self.ntypes = original.types, original.ntypes
        self.resolve_dtypes = original.resolve_dtypes
        if compute is not None:
            UFUNCS[original] = self

    def __call__(self, *inputs: ArrayLike | None, **options: Any) -> _Results:
        """The function of `inputs`. It takes `out`, `where`, `dtype` and `casting`."""
        if self.compute is None:
            return answered_by_numpy(self._original, inputs, options)
        if not options and self._takes_as_given(inputs):
            try:
                return self.compute(*inputs)._as(ndarray)
            except UnsupportedError:
                pass  # the general path reports it
        return run(self._call, self._original, inputs, options)

    def outer(self, A: ArrayLike, B: ArrayLike, /, **options: Any) -> _Results:
        """The function of each element of `A` with each of `B`."""
        return run(self._outer, self._original.outer, (A, B), options)

    def reduce(self, array: ArrayLike, axis: Axes = 0, *rest: Any, **options: Any) -> ndarray:
        """The elements along `axis`, combined by the function."""
        return self._method("reduce", (array, axis, *rest), options)

    def accumulate(
        self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None
    ) -> ndarray:
        """The running results of the function along `axis`."""
        return self._method("accumulate", (array, axis, dtype), {"out": out})

    def reduceat(
        self,
        array: ArrayLike,
        indices: ArrayLike,
        axis: int = 0,
        dtype: DTypeLike = None,
        out: Any = None,
    ) -> ndarray:
        """`reduce` of each stretch between two of `indices`."""
        return self._method("reduceat", (array, indices, axis, dtype), {"out": out})

    def at(self, a: Tensor, indices: Any, b: ArrayLike | None = None, /) -> None:
        """Apply the function in place at `indices`, as often as each is named."""
        with a._backend._engine.lock if isinstance(a, Tensor) else nullcontext():
            self._method("at", (a, indices) if b is None else (a, indices, b), {})

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> str:
        return self.__name__

    def _takes_as_given(self, inputs: tuple[Any, ...]) -> bool:
        """Whether these are arrays of the default backend and numbers that need no cast."""
        backend = scopes.innermost()
        kinds: list[Any] = [
            x.dtype if type(x) is ndarray and x._backend is backend else type(x) for x in inputs
        ]
        return _needs_no_cast(self._original, *kinds)

    def _method(self, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        original = getattr(self._original, name)
        if name not in METHODS:
            return answered_by_numpy(original, arguments, options)
        if type(out := options.get("out")) is tuple and len(out) == 1:
            options["out"] = out[0]
        return run(partial(METHODS[name], self._original), original, arguments, options)

    def _outer(self, first: Any, second: Any, /, **options: Any) -> Any:
        if self.nin != 2 or self.signature:
            raise ValueError(f"outer needs an elementwise function of two, not {self.__name__}")
        first, second = as_arrays([first, second])
        return self._call(first.reshape(first.shape + (1,) * second.ndim), second, **options)

    def _call(self, *arguments: Any, out: Any = None, where: Any = True, **options: Any) -> Any:
        if not self.nin <= len(arguments) <= self.nargs:
            raise TypeError(f"{self.__name__} takes {self.nin} input(s), not {len(arguments)}")
        inputs, outs = arguments[: self.nin], arguments[self.nin :]
        if out is None and where is True and not outs:
            return self._computed(inputs, **options)
        if out is not None:
            if outs:
                raise TypeError("out is given both by position and by name")
            outs = out if isinstance(out, tuple) else (out,)
            if len(outs) != self.nout:
                raise ValueError(f"out must have {self.nout} array(s), not {len(outs)}")
        with default_backend()._engine.lock:  # `out` may be an input, and no write may come between
            results = self._computed(inputs, **options)
            results = results if self.nout > 1 else (_as_in_place(results, inputs, outs),)
            outs += (None,) * (self.nout - len(outs))
            casting = options.get("casting", "same_kind")
            filled = [
                self._target(*pair, where, casting) for pair in zip(results, outs, strict=True)
            ]
            for target, result in zip(filled, results, strict=True):
                copy_to(target, result, casting, where)
        return tuple(filled) if self.nout > 1 else filled[0]

    def _target(self, result: Tensor, out: Any, where: Any, casting: Any) -> Any:
        """`out`, if it can take `result`, or a new array."""
        if out is None:
            return ndarray(broadcast_shapes(result.shape, np.shape(where)), result.dtype)
        if not isinstance(out, Tensor | np.ndarray):
            raise UnsupportedError("out is not an array")
        if not follows_numpy() and out.dtype.itemsize > 4 and out.dtype != result.dtype:
            # It may hold more than our result has, as with the quotient of two integers.
            raise UnsupportedError(f"out is not a {result.dtype} array")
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

    def _computed(
        self,
        inputs: Sequence[Any],
        dtype: DTypeLike = None,
        casting: Any = "same_kind",
        order: Any = "K",
        subok: bool = True,
        **options: Any,
    ) -> Any:
        if self.compute is None:
            raise UnsupportedError(f"{self.__name__} has no shader")
        if order != "K":
            check_order(order)
        if options:  # of which a product honours `axis`
            leave_to_numpy(option=options.keys() != {"axis"} or self._original is not np.vecdot)
        wanted = None if dtype is None else numpy_dtype(dtype)
        if not follows_numpy():
            result = self.compute(*_as_for_tensors(inputs, wanted), **options)
            leave_to_numpy(dtype=wanted is not None and result.dtype != wanted)
            return result
        if all(type(x) in _NUMBERS or isinstance(x, np.number | np.bool_) for x in inputs):
            values = quietly().run(self._original, *inputs, dtype=wanted, casting=casting)
            return tuple(map(as_array, values)) if self.nout > 1 else as_array(values)
        operands = [x if isinstance(x, np.number | np.bool_) else as_operand(x) for x in inputs]
        loop = _loop(self._original, wanted, casting, *map(promotion_kind, operands))
        keeps_numbers = len(set(loop)) == 1 and any(isinstance(x, Tensor) for x in operands)
        cast = [_cast(x, to, keeps_numbers) for x, to in zip(operands, loop, strict=True)]
        return self.compute(*cast, **options)


def _as_in_place(result: Tensor, inputs: Sequence[Any], outs: Sequence[Any]) -> Tensor:
    """A plain unsigned tensor takes its result with an `np.int64` as `+=` does: if that fits."""
    wanted = getattr(outs[0], "dtype", INT32) if outs else INT32
    is_widened = result.dtype == INT32 and any(type(x) is np.int64 for x in inputs)
    if follows_numpy() or not is_widened or wanted.kind != "u" or wanted.itemsize > 4:
        return result
    message = f"a result with an np.int64 does not fit out, which is {wanted}"
    return record(result.device, checks.narrowed(result._node, wanted, message))


ufunc.__module__ = "glbackend.numpy"
_NUMBERS = frozenset(PYTHON_DEFAULTS)
_PLAIN = np.ndarray.__array_ufunc__


# Typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=4096, typed=True)
def _loop(
    function: np.ufunc, dtype: DType | None, casting: Any, *kinds: DType | type
) -> tuple[DType, ...]:
    """The dtypes in which NumPy takes the inputs."""
    signature = (None,) * function.nin + (dtype,) * function.nout
    given = (*kinds, *[None] * function.nout)
    options: dict[str, Any] = {} if dtype is None else {"signature": signature}
    resolved = function.resolve_dtypes(given, casting=casting, **options)
    return tuple(map(as_dtype, resolved[: function.nin]))


@lru_cache(maxsize=4096, typed=True)
def _needs_no_cast(function: np.ufunc, *kinds: DType | type) -> bool:
    dtypes = {kind for kind in kinds if not isinstance(kind, type)}
    numbers = {kind for kind in kinds if isinstance(kind, type)}
    if len(dtypes) != 1 or BOOL in dtypes or not numbers <= {int, float}:
        return False
    if (function.nin, function.nout) != (len(kinds), 1):
        return False
    return set(_loop(function, None, "same_kind", *kinds)) == dtypes


def _cast(value: Any, dtype: DType, keeps_numbers: bool) -> Any:
    if isinstance(value, Tensor) or not keeps_numbers or dtype == BOOL:
        return as_array(value, dtype)
    if isinstance(value, np.generic):
        return value.astype(dtype).item()
    is_lower = type(value) is int or dtype.kind == "c" or (dtype.kind, type(value)) == ("f", float)
    return value if is_lower else as_array(value, dtype)


def _as_for_tensors(inputs: Sequence[Any], dtype: DType | None) -> list[Any]:
    """The inputs, for the rules of plain tensors, by which the op itself promotes them."""
    given = list(inputs)
    if not any(isinstance(x, Tensor) for x in given):  # only `out` or `where` is one
        given[0] = as_array(given[0])
    if dtype is None:
        return given
    given = [np.asarray(x) if isinstance(x, list | tuple) else x for x in given]
    return [
        x if is_number(x) else as_array(x).astype(dtype, casting="same_kind", copy=False)
        for x in given
    ]


def defers_to_another(inputs: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether an array that wraps others, as Dask's does, must be asked first."""
    for value in (*inputs, *options.get("out", ()), options.get("where")) if options else inputs:
        is_ours = isinstance(value, Tensor | TracedScalar | TracedArray)
        # A subclass of NumPy's array may have rules of its own, as for units.
        if not is_ours and getattr(type(value), "__array_ufunc__", _PLAIN) is not _PLAIN:
            return True
    return False


@protocols.call_ufunc.register
def _call_ufunc(
    array: ndarray,
    function: np.ufunc,
    method: str,
    inputs: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if defers_to_another(inputs, options):
        return NotImplemented
    return getattr(UFUNCS.get(function) or ufunc(function), method)(*inputs, **options)
