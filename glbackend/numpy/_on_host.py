"""Runs small work on the host at once, by calling NumPy on views of our arrays.

For any other work `call` returns `LAZY`, before it has written anything. The caller then records
the work in the graph.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.array.default_backend import default_backend
from glbackend.array.host_storage import host_view, owning, viewing, writable_view
from glbackend.core.dtypes import ALL, Array
from glbackend.graph.tracing import active
from glbackend.numpy._boundary import Function, inside
from glbackend.numpy._result_sizes import broadcast_size
from glbackend.numpy._unfused import SIZE_FACTOR, are_at_hand, is_unfused, is_unfused_write
from glbackend.runtime import at_once

LAZY: Any = object()
NUMBERS = frozenset({bool, int, float, complex, *(np.dtype(x).type for x in "?bBhHiIlLqQefdFD")})
PLAIN = NUMBERS | {str, slice, type, type(None), type(...), *map(type, ALL)}

_tracing, _is_inside, _ndarray = active.get, inside.get, np.ndarray
ours: Any = None  # our array's class, whose methods are made from this module


class _Declined(Exception):
    """Raised inside this module when a call has to be recorded in the graph instead."""

    pass


def call(
    function: Function,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    result_size: Callable[..., float] | None = None,
    target: Any = None,
) -> Any:
    """Call NumPy's `function` and wrap its result, or return `LAZY` if the work is not small.

    The function writes to no argument but `target`. `result_size` estimates the result from the
    same arguments. Without it, the result is taken to be no larger than they broadcast to.
    """
    if _tracing() is not None or _is_inside():
        return LAZY
    if target is None:
        result = _call(function, arguments, options, result_size)
        if result is LAZY and is_unfused(function, arguments, options):
            return _call(function, arguments, options, result_size, SIZE_FACTOR)
        return result
    if type(target) is not ours or target.size >= at_once.MAX_ELEMENTS:
        return LAZY
    with target._backend._engine.lock:
        if writable_view(target) is None:
            return LAZY
        return _call(function, arguments, options, result_size)


def wrote_large(x: Any, key: Any, value: Any) -> bool:
    """Try to write a computed value to a large part of `x` in place. Hold the engine's lock."""
    operands = (x, value, *key) if type(key) is tuple else (x, value, key)
    if not is_unfused_write(key, operands) or writable_view(x) is None:
        return False
    # Making `x` writable may have dropped the views of operands that share its storage.
    return are_at_hand(operands) and (
        _call(_ndarray.__setitem__, (x, key, value), {}, lambda *_: 0, SIZE_FACTOR) is not LAZY
    )


def _call(
    function: Function,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    result_size: Callable[..., float] | None,
    size_factor: int = 1,
) -> Any:
    given: list[tuple[Any, Array]] = []  # each of our arrays or None, and what NumPy gets
    try:
        plain = []
        for x in arguments:
            kind = type(x)
            if (
                kind is ours and (host := x._host) is not None
            ):  # as `as_numpy_argument` does, with no call
                given.append((x, host))
                plain.append(host)
            else:
                plain.append(x if kind in PLAIN else as_numpy_argument(x, given))
        if options:
            options = {
                name: x if type(x) in PLAIN else as_numpy_argument(x, given)
                for name, x in options.items()
            }
    except _Declined:
        return LAZY
    backend, product, limit = None, 1, at_once.MAX_ELEMENTS * size_factor
    for x, host in given:
        if host.size >= limit:
            return LAZY
        product *= host.size
        if x is not None and x._backend is not backend:
            if backend is not None:
                return LAZY
            backend = x._backend
    if backend is None:
        backend = default_backend()
    engine = backend._engine
    if not (engine.runs_at_once and limit):
        return LAZY
    if result_size is not None:
        try:
            if not result_size(*plain, **options) < limit:
                return LAZY
        except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
            return LAZY  # whose message names the wrong argument
    elif product >= limit and broadcast_size(*[host.shape for _, host in given]) >= limit:
        return LAZY
    try:
        result = function(*plain, **options)
    except TypeError:  # ours may take more, as it does the arguments of NumPy's later releases
        return LAZY
    engine.worker.cpu_kernels += 1
    kind = type(result)
    if kind in NUMBERS:
        return result
    if kind is _ndarray and result.base is None and result.dtype in ALL:
        for _, host in given:
            if host is result:
                break
        else:
            return owning(ours, backend, result)
    try:
        return _wrapped(result, backend, given)
    except _Declined:
        return LAZY


def as_numpy_argument(value: Any, given: list[tuple[Any, Array]]) -> Any:
    """Convert an argument for NumPy, and add each array in it to `given`."""
    kind = type(value)
    if kind is ours:
        host = value._host
        if host is None and (
            value.size >= at_once.MAX_ELEMENTS or (host := host_view(value)) is None
        ):
            raise _Declined
        given.append((value, host))
        return host
    if kind is tuple or kind is list:
        if PLAIN.issuperset(map(type, value)):
            return value
        return kind([x if type(x) in PLAIN else as_numpy_argument(x, given) for x in value])
    if kind is _ndarray and value.dtype in ALL:
        given.append((None, value))
        return value
    if kind is range and len(value[: at_once.MAX_ELEMENTS]) < at_once.MAX_ELEMENTS:
        return value
    raise _Declined


def as_numpy_key(key: Any, backend: Any) -> tuple[Any, int]:
    """Convert a subscript for NumPy, and return it with the product of its arrays' sizes.

    It becomes `LAZY` if one of the arrays is large, or is not on this backend's host.
    """
    given: list[tuple[Any, Array]] = []
    try:
        key = as_numpy_argument(key, given)
    except _Declined:
        return LAZY, 0
    product = 1
    for x, host in given:
        if x is not None and x._backend is not backend:
            return LAZY, 0
        product *= host.size
    return key, product


def wrap_new(backend: Any, result: Array) -> Any:
    """Wrap a result whose memory is new. If it shows only a part of that memory, copy it."""
    base = result.base
    if base is None:
        return owning(ours, backend, result)
    if type(base) is not _ndarray or not base.flags.owndata or result.size > base.size:
        raise _Declined
    is_whole = result.nbytes == base.nbytes and min(result.strides, default=1) > 0
    is_writable = result.flags.writeable
    x = owning(ours, backend, result if is_whole and is_writable else result.copy("K"))
    x._writable = is_writable
    return x


def _wrapped(result: Any, backend: Any, given: list[tuple[Any, Array]]) -> Any:
    """Wrap each of NumPy's results as a new array, or as a view of the argument that it shows."""
    kind = type(result)
    if kind is not _ndarray:
        if kind in PLAIN:
            return result
        if not isinstance(result, tuple | list):
            raise _Declined
        return getattr(result, "_make", kind)([_wrapped(x, backend, given) for x in result])
    base, parent = result.base, None
    for x, host in given:
        if result is host or (base is not None and (base is host or base is host.base)):
            # Two storages share memory until one of them is written to.
            if x is None or (parent is not None and parent[0]._storage is not x._storage):
                raise _Declined
            parent = parent if parent is not None and parent[1] is result else (x, host)
    if parent is None:
        if result.dtype not in ALL:
            raise _Declined
        if base is None:
            return owning(ours, backend, result)
        # NumPy does not follow the bases of a memory map's view, and of some others.
        if any(x is None and np.may_share_memory(result, host) for x, host in given):
            raise _Declined
        return wrap_new(backend, result)
    x, host = parent
    if result is host:
        return x
    if result.dtype != host.dtype or (view := viewing(x, host, result)) is None:
        raise _Declined
    strides = result.strides
    repeats = 0 in strides and any(
        n > 1 and not x for n, x in zip(result.shape, strides, strict=True)
    )
    if repeats or not result.flags.writeable:
        view._writable = False
    return view
