"""Lets NumPy answer what has no shader, and makes our arrays of its results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glbackend.array.backend import Backend, default_backend
from glbackend.array.base import ArrayStandIn
from glbackend.array.tensor import Tensor
from glbackend.core.errors import UnsupportedError
from glbackend.numpy._arguments import first_of
from glbackend.numpy._calls import Fallback, leaves
from glbackend.numpy._host import computed_by_numpy, read_by_numpy
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import numpy_dtype

# These load, save, show or describe values, which is what a transfer is for. They are no fallbacks.
TRANSFERS = {
    *(np.save, np.savetxt, np.savez, np.savez_compressed),
    *(np.array2string, np.array_repr, np.array_str),
    *(np.format_float_positional, np.format_float_scientific, np.min_scalar_type),
    *(np.load, np.loadtxt, np.genfromtxt, np.from_dlpack),
    *(np.frombuffer, np.fromfile, np.fromiter, np.fromregex, np.fromstring),
}


def name_of(function: Any) -> str:
    """Such as "np.linalg.inv" or "np.add.at"."""
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{name_of(owner)}.{function.__name__}".removesuffix(".__call__")
    name = getattr(function, "__name__", "a function")
    if isinstance(function, np.ufunc):
        return f"np.{name}" if getattr(np, name, None) is function else name
    return f"{(function.__module__ or 'np').replace('numpy', 'np')}.{name}"


def answered_by_numpy(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    options: dict[str, Any],
    refusal: Exception | None = None,
) -> Any:
    """The result of NumPy's `function`, in our arrays. `refusal` says why ours did not answer."""
    name = name_of(function)
    fallback = Fallback(name, f"{name} has no shader")
    if refusal is not None:
        fallback = Fallback(f"{name} with these arguments", str(refusal))
    tensor = first_of([*arguments, *options.values()], Tensor)
    if tensor is not None and function not in TRANSFERS:
        return _adopted(computed_by_numpy(fallback, function, arguments, options), tensor.device)
    result = read_by_numpy(function, arguments, options)
    if not any(map(_fits_a_tensor, leaves(result))):
        return result
    backend = default_backend() if tensor is None else tensor.device
    if function not in TRANSFERS:
        fallback.report(backend)
    adopted = _adopted(result, backend)
    if function is np.frombuffer:  # it is a copy, so a write would never reach the buffer
        adopted.flags.writeable = False
    return adopted


def _adopted(result: Any, backend: Backend) -> Any:
    if isinstance(result, ArrayStandIn):
        result = result.tensor
    if isinstance(result, Tensor):
        return result._as(ndarray)
    if isinstance(result, list | tuple):
        items = [_adopted(item, backend) for item in result]
        return getattr(type(result), "_make", type(result))(items)
    if not _fits_a_tensor(result):
        return result
    array = backend.asarray(result)._as(ndarray)
    if isinstance(result, np.generic):
        return array._new(array._node)
    array._writable = result.flags.writeable
    return array


def _fits_a_tensor(value: Any) -> bool:
    """Strings, dates, records, objects, masks and swapped bytes do not, and stay NumPy's."""
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        return False
    try:
        numpy_dtype(value.dtype)
    except UnsupportedError:
        return False
    return True
