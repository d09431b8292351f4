"""`__array_ufunc__`: NumPy's ufuncs and their methods, as our ops."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache, partial
from math import pi
from typing import Any

import numpy as np

from glbackend.api import elementwise, linear_algebra, special, statistical, utility
from glbackend.array import protocols
from glbackend.array.arguments import as_tensor, as_tensors
from glbackend.array.backend import scopes
from glbackend.array.operands import is_number
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, WIDE
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import broadcast_shapes
from glbackend.graph.reductions import float_dtype
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy_calls.functions import Function, check_fits, deliver
from glbackend.numpy_calls.host import computed_by_numpy
from glbackend.numpy_calls.traced import TracedArray
from glbackend.numpy_calls.writes import copy_to


def _as_float(x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        raise UnsupportedError("it takes real numbers")
    return x.astype(float_dtype(x.dtype), copy=False)


def _reciprocal(x: Tensor) -> Tensor:
    if x.dtype.kind not in "fc":
        raise UnsupportedError("NumPy's reciprocal of an integer is an integer")
    return elementwise.reciprocal(x)


def _of_truths(function: Function) -> Function:
    """NumPy's logical functions take any numbers."""
    return lambda *inputs: function(*(as_tensor(x).astype(BOOL, copy=False) for x in inputs))


_CALLS: dict[np.ufunc, Function] = {
    # NumPy has the standard's names for its ufuncs too.
    **{
        ufunc: function
        for name, function in vars(elementwise).items()
        if isinstance(ufunc := getattr(np, name, None), np.ufunc)
    },
    np.cbrt: special.cbrt,
    np.deg2rad: lambda x: _as_float(x) * (pi / 180),
    np.degrees: lambda x: _as_float(x) * (180 / pi),
    np.exp2: lambda x: 2.0 ** _as_float(x),
    np.fabs: lambda x: abs(_as_float(x)),
    np.fmax: special.fmax,
    np.fmin: special.fmin,
    np.fmod: special.fmod,
    np.logical_and: _of_truths(elementwise.logical_and),
    np.logical_not: _of_truths(elementwise.logical_not),
    np.logical_or: _of_truths(elementwise.logical_or),
    np.logical_xor: _of_truths(elementwise.logical_xor),
    np.rad2deg: lambda x: _as_float(x) * (180 / pi),
    np.radians: lambda x: _as_float(x) * (pi / 180),
    np.reciprocal: _reciprocal,
    np.rint: lambda x: elementwise.round(_as_float(x)),
}
_PRODUCTS: dict[np.ufunc, Function] = {
    np.matmul: linear_algebra.matmul,
    np.vecdot: linear_algebra.vecdot,
}
_REDUCTIONS: dict[np.ufunc, Function] = {
    np.add: statistical.sum,
    np.multiply: statistical.prod,
    np.maximum: statistical.max,
    np.minimum: statistical.min,
    np.logical_and: utility.all,
    np.logical_or: utility.any,
}
_ACCUMULATIONS: dict[np.ufunc, Function] = {
    np.add: statistical.cumulative_sum,
    np.multiply: statistical.cumulative_prod,
}
_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}


@protocols.call_ufunc.register
def _call_ufunc(
    tensor: Tensor, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    operands = (*inputs, *options.get("out", ()), options.get("where"))
    if any(map(_overrides_ufuncs, operands)):
        return NotImplemented  # an array that wraps others, as Dask's does, goes first
    ours, backend = _ours(ufunc, method), tensor._backend
    if ours is not None:
        try:
            if not options:
                return scopes.run_inside(backend, ours, *inputs)
            with backend._engine.lock:  # `out` may be an input, and no write may come between
                return scopes.run_inside(backend, _with_options, ufunc, ours, inputs, options)
        except UnsupportedError:
            pass
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    name = f"np.{name}" if getattr(np, ufunc.__name__, None) is ufunc else name
    name += "" if ours is None else " with these arguments"
    with backend._engine.lock if method == "at" else nullcontext():
        return computed_by_numpy(name, getattr(ufunc, method), inputs, options)


def _with_options(
    ufunc: np.ufunc, ours: Function, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    given = {key: value for key, value in options.items() if value is not None or key == "axis"}
    if "out" in given:
        given["out"] = given["out"][0] if ufunc.nout == 1 else given["out"]
    if "dtype" in given:
        given["dtype"] = np.dtype(given["dtype"])  # to NumPy, `float` means 64 bits
    check_fits(ours, len(inputs), tuple(given))
    return ours(*inputs, **given)


def _overrides_ufuncs(value: Any) -> bool:
    if isinstance(value, np.ndarray):  # a subclass may have rules of its own, as for units
        return type(value).__array_ufunc__ is not np.ndarray.__array_ufunc__
    is_ours = isinstance(value, Tensor | TracedScalar | TracedArray)
    return not is_ours and hasattr(value, "__array_ufunc__")


@lru_cache(maxsize=1024)
def _ours(ufunc: np.ufunc, method: str) -> Callable[..., Any] | None:
    """Our version, which raises UnsupportedError for arguments that it does not honour."""
    if method == "__call__" and ufunc is np.divmod:
        return lambda x1, x2: (_elementwise(np.floor_divide, x1, x2), elementwise.remainder(x1, x2))
    if method == "__call__" and ufunc in _PRODUCTS:
        return partial(_product, _PRODUCTS[ufunc])
    if method in ("__call__", "outer") and ufunc in _CALLS:
        return partial(_outer if method == "outer" else _elementwise, ufunc)
    table = {"reduce": _REDUCTIONS, "accumulate": _ACCUMULATIONS}.get(method, {})
    return partial(_along_axis, table[ufunc]) if ufunc in table else None


def _elementwise(
    ufunc: np.ufunc, *inputs: Any, out: Any = None, where: Any = True, dtype: Any = None
) -> Any:
    if ufunc in _COMPARISONS and type(inputs[0]) is np.ndarray and not inputs[0].ndim:
        inputs = (inputs[0][()], inputs[1])  # `np.float64(1) < x` arrives as a 0-d array
    if not any(isinstance(x, Tensor) for x in inputs):  # only `out` or `where` is one
        inputs = (as_tensor(inputs[0]), *inputs[1:])
    if dtype is not None:
        inputs = tuple(_in_dtype(x, dtype) for x in inputs)
    result = _CALLS[ufunc](*inputs)
    if dtype is not None and result.dtype != dtype:
        raise UnsupportedError(f"the result is {result.dtype}, not {dtype}")
    if out is None:
        if where is not True:
            raise UnsupportedError("where needs out")
        return result
    # A wide `out` may hold more than our result has, as with the quotient of two integers.
    is_wider = getattr(out, "dtype", None) in WIDE and out.dtype != result.dtype
    if is_wider or not isinstance(out, Tensor | np.ndarray):
        raise UnsupportedError(f"out is not a {result.dtype} array")
    if broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"out has the shape {out.shape}, and the result {result.shape}")
    copy_to(out, result, where=where)
    return out


def _in_dtype(x: Any, dtype: Any) -> Any:
    if is_number(x):
        return x
    return as_tensor(np.asarray(x) if isinstance(x, list | tuple) else x).astype(
        dtype, casting="same_kind", copy=False
    )


def _outer(ufunc: np.ufunc, x1: Any, x2: Any, **options: Any) -> Any:
    check_fits(_elementwise, 3, tuple(options))
    x1, x2 = as_tensors([x1, x2])
    return _elementwise(ufunc, x1.reshape(x1.shape + (1,) * x2.ndim), x2, **options)


def _product(function: Function, x1: Any, x2: Any, out: Any = None, **options: Any) -> Any:
    check_fits(function, 2, tuple(options))
    return deliver(function(x1, x2, **options), out)


def _along_axis(function: Function, x: Any, axis: Any = 0, out: Any = None, **options: Any) -> Any:
    if not np.ndim(x):
        raise UnsupportedError("NumPy has rules of its own for the axes of a scalar")
    check_fits(function, 1, ("axis", *options))
    return deliver(function(x, axis=axis, **options), out)
