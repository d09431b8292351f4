"""Gives NumPy's call on a plain tensor to `glbackend.numpy`, or else lets NumPy answer."""

from collections.abc import Collection
from contextlib import nullcontext
from typing import Any

import numpy as np

from glbackend.array.backend import Backend, scopes
from glbackend.array.tensor import Tensor
from glbackend.core.errors import UnsupportedError
from glbackend.numpy._calls import Fallback
from glbackend.numpy._fallback import TRANSFERS, name_of
from glbackend.numpy._functions import FUNCTIONS, Function, are_known
from glbackend.numpy._host import computed_by_numpy, read_by_numpy
from glbackend.numpy._rules import by_tensor_rules
from glbackend.numpy._ufunc import METHODS, UFUNCS, defers_to_another
from glbackend.numpy_calls import released

_READERS = {*TRANSFERS, np.allclose, np.array_equal, np.array_equiv} - {np.min_scalar_type}
_SIMPLE = frozenset({Tensor, int, float})
_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}


def call_function(
    tensor: Tensor,
    function: Function,
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if not are_known(types):
        return NotImplemented
    if not hasattr(function, "_implementation"):  # a creation function, here because of `like=`
        return _created(tensor.device, function, arguments, options)
    if function in _READERS:
        return read_by_numpy(function, arguments, options)
    if released.serves_function(function, arguments, options):
        try:
            return _by_ours(FUNCTIONS[function], arguments, options)
        except UnsupportedError:
            pass
    fallback = _fallback(function, function in FUNCTIONS, function in released.FUNCTIONS)
    return computed_by_numpy(fallback, function, arguments, options)


def call_ufunc(
    tensor: Tensor, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    is_simple = method == "__call__" and not options and _SIMPLE.issuperset(map(type, inputs))
    if not is_simple and defers_to_another(inputs, options):
        return NotImplemented
    if released.serves_ufunc(ufunc, method, inputs, options):
        given = inputs
        if ufunc in _COMPARISONS and type(inputs[0]) is np.ndarray and not inputs[0].ndim:
            given = (inputs[0][()], inputs[1])  # `np.float64(1) < x` arrives as a 0-d array
        try:
            if is_simple:  # the commonest call, which has nothing to convert
                compute = UFUNCS[ufunc].compute
                return _plain(
                    by_tensor_rules(scopes.run_inside, tensor.device, compute, *inputs), ()
                )
            return _by_ours(getattr(UFUNCS[ufunc], method), given, dict(options))
        except UnsupportedError:
            pass
    function = getattr(ufunc, method)
    has_shader = ufunc in UFUNCS and method in ("__call__", "outer", *METHODS)
    fallback = _fallback(function, has_shader, ufunc in released.UFUNCS.get(method, ()))
    is_update = method == "at" and isinstance(inputs[0], Tensor)
    with inputs[0]._backend._engine.lock if is_update else nullcontext():
        return computed_by_numpy(fallback, function, inputs, options)


def _by_ours(ours: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    result = by_tensor_rules(ours, *arguments, **options)
    out = options.get("out")
    return _plain(result, (*arguments, *(out if type(out) is tuple else [out])))


def _plain(result: Any, given: tuple[Any, ...]) -> Any:
    """`result` in plain tensors. One that is just an argument, as `out` is, is that argument."""
    if type(result) in (list, tuple):
        return type(result)(_plain(item, given) for item in result)
    if not isinstance(result, Tensor):
        return result
    for x in given:
        is_same = isinstance(x, Tensor) and x._storage is result._storage
        if is_same and x._layout is result._layout and x._writable == result._writable:
            return x
    return result._as(Tensor)


def _fallback(function: Function, has_shader: bool, is_sometimes_served: bool) -> Fallback:
    name = name_of(function)
    if not has_shader:
        return Fallback(name, f"{name} has no shader")
    ours = name.replace("np.", "glbackend.numpy.", 1)
    return Fallback(
        f"{name} with these arguments" if is_sometimes_served else name,
        f"for a plain tensor it returns NumPy's own arrays; call {ours} to stay on shaders",
    )


def _created(
    backend: Backend, function: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Tensor:
    if function in (np.asarray, np.asanyarray) and len(arguments) == 1:
        (x,) = arguments
        is_here = isinstance(x, Tensor) and x.device is backend
        if is_here and all(value is None for value in options.values()):
            return x
    return backend.asarray(read_by_numpy(function, arguments, options))
