"""Answers NumPy's own functions when they are given our arrays, of either kind."""

from collections.abc import Collection
from typing import Any

import numpy as np

from glbackend.array.base import ruling_class
from glbackend.array.tensor import Tensor, scopes
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._functions import AT_ONCE, BODIES, Function, run
from glbackend.numpy._ndarray import Uploaded, ndarray
from glbackend.numpy._on_host import NUMBERS
from glbackend.numpy._ufunc import UFUNCS, ufunc

uploaded = Uploaded

_USUAL = NUMBERS | {ndarray, np.ndarray}
_PLAIN = np.ndarray.__array_ufunc__
_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}


def call_function(
    x: Tensor,
    function: Function,
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Serve `__array_function__`: run our version of NumPy's `function`, or fall back."""
    types = [kind for kind in types if kind is not TracedScalar]
    if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
        return NotImplemented  # an array that wraps others, as Dask's does, must be asked first
    kind: Any = ruling_class(types)
    body = BODIES.get(function)
    if hasattr(function, "_implementation"):
        if kind is ndarray and function in AT_ONCE:
            return AT_ONCE[function](*arguments, **options)
        return run(kind, body and body(kind._rules), function, arguments, options)
    # After `like=`, NumPy has taken the array out of the arguments. It says only where they go.
    made = scopes.run_inside(
        x._backend, run, ndarray, body and body(ndarray._rules), function, arguments, options
    )
    given = [y for y in arguments if isinstance(y, Tensor) and y._storage is made._storage]
    return given[0] if given and given[0]._layout is made._layout else made._as(kind)


def call_ufunc(
    function: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Serve `__array_ufunc__`: run a method of our version of NumPy's ufunc, or fall back."""
    if function in _COMPARISONS and type(inputs[0]) is np.ndarray and not inputs[0].ndim:
        inputs = (inputs[0][()], *inputs[1:])  # `np.float64(1) < x` arrives as a 0-d array
    ours = UFUNCS.get(function)
    if ours and method == "__call__" and not options and _USUAL.issuperset(map(type, inputs)):
        return ours(*inputs)
    given = (*inputs, *options.get("out", ()), options.get("where")) if options else inputs
    types = set(map(type, given))
    for other in types:
        # A subclass of NumPy's array may have rules of its own too, as for units.
        is_ours = issubclass(other, Tensor | TracedScalar)
        if not is_ours and getattr(other, "__array_ufunc__", _PLAIN) is not _PLAIN:
            return NotImplemented
    kind: Any = ruling_class(types)
    return (ours or ufunc(function)).answer(kind, method, inputs, options)
