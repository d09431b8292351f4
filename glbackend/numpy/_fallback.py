"""Lets NumPy answer what has no shader, and makes our arrays of its results."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from glbackend.array import order
from glbackend.array.default_backend import default_backend
from glbackend.array.host_calls import on_host
from glbackend.array.nesting import COLLECTIONS, leaves, mapped
from glbackend.array.tensor import Tensor, scopes
from glbackend.core.dtypes import Array
from glbackend.core.errors import UnsupportedError
from glbackend.graph import tracing
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._arguments import any_is_traced, as_array, first_of, has_own_rules
from glbackend.numpy._calls import take_out_operands
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import numpy_dtype

# These load, save, show or describe values, which is what a transfer is for. They are no fallbacks.
TRANSFERS = {
    *(np.save, np.savetxt, np.savez, np.savez_compressed),
    *(np.array2string, np.array_repr, np.array_str),
    *(np.format_float_positional, np.format_float_scientific, np.min_scalar_type),
    *(np.load, np.loadtxt, np.genfromtxt),
    *(np.fromfile, np.fromiter, np.fromregex, np.fromstring),
}
# One traced call cannot show what other values would do, so these are known by name.
WRITE_TO_FIRST = {"at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
_SHAPE_VARIES = {
    *("argwhere", "bincount", "compress", "extract", "flatnonzero", "nonzero", "roots"),
    *("intersect1d", "setdiff1d", "setxor1d", "trim_zeros", "union1d", "unique"),
    *("unique_all", "unique_counts", "unique_inverse", "unique_values"),
}


def numpy_name(function: Any) -> str:
    """Name a function for a message, such as "np.linalg.inv" or "np.add.at"."""
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{numpy_name(owner)}.{function.__name__}".removesuffix(".__call__")
    name = getattr(function, "__name__", "a function")
    if isinstance(function, np.ufunc):
        return f"np.{name}" if getattr(np, name, None) is function else name
    return f"{(function.__module__ or 'np').replace('numpy', 'np')}.{name}"


def read_by_numpy(
    function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Download the tensors, and call a function that only reads them. That is no fallback."""
    call, tensors = take_out_operands(function, arguments, options, Tensor)
    return call([x.numpy() for x in tensors])


def answered_by_numpy(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    options: dict[str, Any],
    refusal: str | None = None,
) -> Any:
    """Fall back to NumPy's `function`, and convert its results. `refusal` is the reason."""
    name = numpy_name(function)
    reason = refusal or f"{name} has no shader"
    name += "" if refusal is None else " with these arguments"
    tensor = first_of([*arguments, *options.values()], Tensor)
    backend = default_backend() if tensor is None else tensor.device
    if tensor is not None and function not in TRANSFERS:
        backend._engine.fallbacks.report(name, reason, kind=name)
        return _HostCall(function, arguments, options).answer(name)
    result = read_by_numpy(function, arguments, options)
    if type(result) is NpzFile:
        result.__class__ = _NpzFile
    # What NumPy makes of a pandas column is likely to go back to pandas, which wants NumPy's own.
    is_foreign = any(map(has_own_rules, leaves([*arguments, *options.values()], COLLECTIONS)))
    if is_foreign or not any(map(_fits_a_tensor, leaves(result, COLLECTIONS))):
        return result
    if function not in TRANSFERS:
        backend._engine.fallbacks.report(name, reason, kind=name)

    adopt = partial(scopes.run_inside, backend, as_array)
    return mapped(
        lambda value: adopt(value) if _fits_a_tensor(value) else value, result, COLLECTIONS
    )


class _NpzFile(NpzFile):
    """An archive whose members load as our arrays."""

    def __getitem__(self, key: str) -> Any:
        member = super().__getitem__(key)
        return as_array(member) if _fits_a_tensor(member) else member


class _HostCall:
    """A call of a NumPy function on copies of the tensors, with its writes copied back.

    In a jitted function it is a step, which each replay runs again.
    """

    def __init__(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
    ) -> None:
        given = [*arguments, *options.values()]
        self._name, self._is_traced = getattr(function, "__name__", ""), any_is_traced(given)
        self._varies = self._name in _SHAPE_VARIES or (function is np.where and len(given) == 1)
        self._call, operands = take_out_operands(
            function, arguments, options, Tensor | TracedScalar
        )
        self._as_given = list(map(_conversion, operands))
        device = first_of(operands, Tensor).device
        self._tensors = [
            x if isinstance(x, Tensor) else device.asarray(x, np.asarray(x.example).dtype)
            for x in operands
        ]
        self._orders = [None if x._rules.narrows else order.order_of(x) for x in self._tensors]
        targets = list(
            leaves([*arguments[: self._name in WRITE_TO_FIRST], options.get("out")], COLLECTIONS)
        )
        self._callers = [x for x in leaves(given, COLLECTIONS) if isinstance(x, np.ndarray)]
        self._written = self._places(targets, operands)
        self._first: tuple[Any, Sequence[Array], list[Array]] | None = None

    def answer(self, label: str) -> Any:
        """Make the call, write changed copies back to their tensors, and convert the results."""
        tensors = self._tensors
        versions = [x._storage.version for x in tensors]
        values = iter(
            on_host(label, self._run, *tensors, shape_varies=self._varies, is_fallback=False)
        )
        assert self._first is not None
        (result, originals, copies), self._first = self._first, None
        self._tensors = []  # a replay keeps this object, and it must keep no tensor
        for at in self._written:
            new = next(values)
            with new.device._engine.lock:
                if not self._is_traced and tensors[at]._storage.version != versions[at]:
                    # Keep what has been written since it was copied.
                    new = np.where(
                        _changed(originals[at], copies[at]), copies[at], tensors[at].numpy()
                    )
                tensors[at][...] = new

        def adopted(value: Any) -> Any:
            array = next(values) if self._is_adopted(value) else None
            for tensor, copy in zip(tensors, copies, strict=True):
                if value is copy:
                    return tensor
                if isinstance(value, np.ndarray) and np.may_share_memory(value, copy):
                    value.flags.writeable = False  # a write to a view of a copy would be lost
            return value if array is None else _like(value, array)

        return mapped(adopted, result, COLLECTIONS)

    def _run(self, *originals: Array) -> tuple[Any, ...]:
        """Call NumPy, and return the arrays that it wrote to, followed by its results."""
        writable = [at for at, x in enumerate(self._tensors) if x._writable] or self._written
        copies = [
            _in_order(x, axes) if axes else x.copy() if at in writable else x
            for at, (x, axes) in enumerate(zip(originals, self._orders, strict=True))
        ]
        for at, copy in enumerate(copies):
            copy.flags.writeable = at in writable
        result = self._call([given(x) for given, x in zip(self._as_given, copies, strict=True)])
        if self._is_traced and not all(
            x is None or _fits_a_tensor(x) for x in leaves(result, COLLECTIONS)
        ):
            raise tracing.refusal(f"{self._name} gives a Python value, but {tracing.NEEDS_VALUE}")
        if self._tensors:
            self._first = (result, originals, copies)
            changed = [at for at in writable if _changed(originals[at], copies[at]).any()]
            # An `out` that came by position is returned, and a replay may change it.
            returned = {*self._places(list(leaves(result, COLLECTIONS)), copies)} & {*writable}
            named = [*self._written, *returned]
            self._written = sorted({*changed, *named * self._is_traced})
        return (
            *[copies[at] for at in self._written],
            *filter(self._is_adopted, leaves(result, COLLECTIONS)),
        )

    def _places(self, targets: Sequence[Any], operands: Sequence[Any]) -> list[int]:
        """Find which operands are among the arrays that the call writes to."""
        if self._is_traced and any(x is y for x in self._callers for y in targets):
            raise tracing.refusal(
                f"{self._name} cannot write to a NumPy array in a jitted function; use a tensor"
            )
        return [at for at, x in enumerate(operands) if any(x is y for y in targets)]

    def _is_adopted(self, value: Any) -> bool:
        """Tell whether a result becomes a tensor. Views of the caller's own arrays do not."""
        callers = [] if self._is_traced else self._callers
        return _fits_a_tensor(value) and not any(np.may_share_memory(value, x) for x in callers)


def _conversion(operand: Any) -> Callable[[Array], Any]:
    """Choose how to turn an operand's host array into what NumPy is given: array or number."""
    if isinstance(operand, Tensor):
        return np.asarray
    return itemgetter(()) if isinstance(operand.example, np.generic) else np.ndarray.item


def _in_order(array: Array, axes: tuple[int, ...]) -> Array:
    return array.transpose(axes).copy().transpose(np.argsort(axes))


def _changed(original: Array, copy: Array) -> Array:
    """Mark the elements whose bits differ."""
    as_bytes = f"V{copy.itemsize}" if copy.itemsize > 8 else f"u{copy.itemsize}"
    return copy.view(as_bytes) != original.view(as_bytes)


def _like(value: Any, x: Tensor) -> ndarray:
    """Give `x` the form of NumPy's equal `value`: a scalar, or its order and writability."""
    if isinstance(value, np.generic):
        return as_array(x)
    array = as_array(order.arranged(x._as_array(), order.order_of(value)))
    array._writable = value.flags.writeable
    return array


def _fits_a_tensor(value: Any) -> bool:
    """Tell whether a result can be ours. Strings, dates, records, objects and the like cannot."""
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        return False
    try:
        numpy_dtype(value.dtype)
    except UnsupportedError:
        return False
    return True
