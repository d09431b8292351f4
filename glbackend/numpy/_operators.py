"""The fast path of the array's operators and methods, which runs small work on NumPy at once.

Any other work goes to the `lazy` method, which records it in the graph. The commonest cases are
written out here, since `_on_host.call` would cost more than NumPy's work.
"""

from collections.abc import Iterator
from functools import wraps
from typing import Any

import numpy as np

from glbackend.array.foreign_shuffle import refuse_foreign_shuffle
from glbackend.array.host_storage import (
    UNPLACED,
    ask,
    host_view,
    owning,
    place,
    viewing,
    writable_view,
)
from glbackend.array.storage import Storage
from glbackend.core.dtypes import ALL
from glbackend.core.layout import Layout
from glbackend.graph.tracing import active
from glbackend.numpy import _on_host
from glbackend.numpy._boundary import Function, inside, outermost, public
from glbackend.numpy._float_errors import check_assigned
from glbackend.numpy._help import document
from glbackend.numpy._on_host import LAZY, NUMBERS, PLAIN, as_numpy_key, wrap_new
from glbackend.numpy._result_sizes import RESULT_SIZES, broadcast_size, picked_size, product_size
from glbackend.runtime import at_once

_ARITHMETIC = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
    *("and", "or", "xor", "lshift", "rshift"),
)
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_UNARY = ("neg", "pos", "abs", "invert")
# Each method's `out` may be at this position, after the array.
_METHODS = {
    **dict.fromkeys(("all", "any", "argmax", "argmin", "max", "min", "round", "dot", "choose"), 1),
    **dict.fromkeys(("mean", "prod", "sum", "std", "var", "cumprod", "cumsum"), 2),
    **dict.fromkeys(("clip", "compress", "take"), 2),
    "trace": 4,
    **dict.fromkeys(("argpartition", "argsort", "astype", "copy"), 9),
    **dict.fromkeys(("conj", "conjugate"), 0),
    **dict.fromkeys(("diagonal", "flatten", "nonzero", "ravel", "repeat", "reshape", "item"), 99),
    **dict.fromkeys(("searchsorted", "squeeze", "swapaxes", "transpose"), 99),
    **dict.fromkeys(("__divmod__", "__rdivmod__", "__contains__"), 1),
}
_WRITING_METHODS = ("fill", "partition", "put", "sort")
_BASIC = frozenset({int, slice, type(None), type(...), np.int64})

_tracing, _is_inside, _ndarray = active.get, inside.get, np.ndarray
_NO_OPTIONS: dict[str, Any] = {}


def make_public(kind: Any) -> None:
    """Put the fast path in front of each of the class's operators and methods."""
    _on_host.ours = kind
    makers: dict[str, Any] = {
        **{f"__{x}{name}__": binary for name in _ARITHMETIC for x in ("", "r")},
        **{f"__i{name}__": _in_place for name in _ARITHMETIC},
        **{f"__{name}__": binary for name in _COMPARISONS},
        **{f"__{name}__": unary for name in _UNARY},
        **dict.fromkeys((*_METHODS, *_WRITING_METHODS), _method),
        "__getitem__": _get_item,
        "__setitem__": _set_item,
        "__iter__": _iterate,
    }
    for name, make in makers.items():
        lazy = getattr(kind, name)
        setattr(kind, name, wraps(lazy)(make(getattr(np.ndarray, name), lazy)))
    kind.byteswap = public(kind.byteswap)
    kind.T = property(_transposed(kind.T.fget), doc=kind.T.__doc__)
    kind.numpy = _copy_out(kind.numpy)
    kind._layout = property(_get_layout, _set_layout)
    for name in (*_METHODS, *_WRITING_METHODS):
        if not name.startswith("_"):
            document(getattr(kind, name), getattr(np.ndarray, name))


def _get_layout(x: Any) -> Layout | None:
    layout = x._placed
    return place(x) if layout is UNPLACED else layout


def _set_layout(x: Any, layout: Layout | None) -> None:
    x._placed, x._host = layout, None


def _transposed(lazy: Function) -> Function:
    def transposed(x: Any) -> Any:
        host = x._host
        view = None if host is None or _tracing() is not None else viewing(x, host, host.T)
        return lazy(x) if view is None else view

    return transposed


def _copy_out(lazy: Function) -> Function:
    @wraps(lazy)
    def numpy(x: Any) -> Any:
        host = x._host
        is_small = host is not None and host.size < at_once.MAX_ELEMENTS
        return host.copy("K") if is_small and _tracing() is None else lazy(x)

    return numpy


def _small_view(x: Any) -> Any:
    return host_view(x) if x.size < at_once.MAX_ELEMENTS else None


def _operand(value: Any, backend: Any) -> Any:
    """Convert a small array or a number for NumPy. Return None for anything else."""
    kind = type(value)
    if kind is _on_host.ours:
        if value._backend is not backend:
            return None
        value = _small_view(value) if value._host is None else value._host
    elif kind in NUMBERS:
        return value
    elif kind is not _ndarray or value.dtype not in ALL:
        return None
    return value if value is not None and value.size < at_once.MAX_ELEMENTS else None


def unary(function: Function, lazy: Function) -> Function:
    """Make a function of one array that calls NumPy's `function` if it is small, or `lazy`."""

    def method(x: Any) -> Any:
        if _tracing() is None and not _is_inside():
            host = x._host
            if host is None:
                host = _small_view(x)
            backend = x._backend
            engine = backend._engine
            if host is not None and host.size < at_once.MAX_ELEMENTS and engine.runs_at_once:
                result = function(host)
                engine.worker.cpu_kernels += 1
                return owning(type(x), backend, result) if type(result) is _ndarray else result
        return outermost(lazy, (x,), _NO_OPTIONS, function)

    return method


def binary(function: Function, lazy: Function, swaps: bool = False) -> Function:
    """Make a function of an array and an operand that calls NumPy's `function`, or `lazy`.

    With `swaps`, those two get the operand first.
    """
    size_of: Function = broadcast_size
    result_size = None
    if "matmul" in function.__name__:
        is_reflected = swaps or function.__name__ == "__rmatmul__"
        size_of = (lambda x, y: product_size(y, x)) if is_reflected else product_size
        result_size = RESULT_SIZES[np.matmul] if swaps else lambda *xs: size_of(*map(np.shape, xs))

    def method(x: Any, other: Any) -> Any:
        kind, limit = type(other), at_once.MAX_ELEMENTS
        backend = x._backend
        engine = backend._engine
        if engine.runs_at_once and _tracing() is None and not _is_inside():
            left = x._host
            if kind in NUMBERS:
                right, count = other, 1
            elif kind is type(x) and other._host is not None and other._backend is backend:
                right = other._host
                count = 0 if right is None else right.size
            else:
                right = _operand(other, backend) if x.size < limit else None
                count = 0 if right is None else right.size
            if left is None and right is not None and count < limit:
                left = _small_view(x)
            if left is not None and right is not None:
                size = left.size
                if size * count < limit > size + count or (
                    size < limit > count and size_of(left.shape, np.shape(right)) < limit
                ):
                    result = function(right, left) if swaps else function(left, right)
                    engine.worker.cpu_kernels += 1
                    return owning(type(x), backend, result) if type(result) is _ndarray else result
        operands = (other, x) if swaps else (x, other)
        if kind is list or kind is tuple or result_size is not None:
            result = _on_host.call(function, operands, _NO_OPTIONS, result_size)
            if result is not LAZY:
                return result
        return outermost(lazy, operands, _NO_OPTIONS, function)

    return method


def _in_place(function: Function, lazy: Function) -> Function:
    def method(x: Any, other: Any) -> Any:
        backend = x._backend
        engine = backend._engine
        is_eager = engine.runs_at_once and _tracing() is None and not _is_inside()
        if is_eager and x.size < at_once.MAX_ELEMENTS:
            with engine.lock:
                # No view of the operand is held meanwhile, or it might count as another reader.
                if _operand(other, backend) is not None and (left := writable_view(x)) is not None:
                    function(left, _operand(other, backend))
                    engine.worker.cpu_kernels += 1
                    return x
        return outermost(lazy, (x, other), _NO_OPTIONS, function)

    return method


def _method(function: Function, lazy: Function) -> Function:
    name = function.__name__
    result_size = RESULT_SIZES.get(getattr(np, name, None))
    writes, before_out = name in _WRITING_METHODS, _METHODS.get(name, 99)

    def method(*arguments: Any, **options: Any) -> Any:
        if len(arguments) <= before_out + 1:
            target = arguments[0] if writes else options.get("out")
            result = _on_host.call(function, arguments, options, result_size, target)
            if result is not LAZY:
                return result
        return outermost(lazy, arguments, options, function)

    return method


def _get_item(function: Function, lazy: Function) -> Function:
    def __getitem__(x: Any, key: Any) -> Any:
        if _tracing() is None and not _is_inside():
            host, kind = x._host, type(key)
            if host is None:
                if kind is int or (kind is tuple and slice not in map(type, key)):
                    ask(x)
                host = host_view(x)
            if host is None:
                pass
            elif _is_basic(key) if kind is tuple else kind in _BASIC:
                result = host[key]
                if type(result) is not _ndarray:
                    return result
                if (view := viewing(x, host, result)) is not None:
                    return view
            elif (result := _picked(x, host, key)) is not None:
                return result
        return outermost(lazy, (x, key), _NO_OPTIONS)

    return __getitem__


def _is_basic(key: tuple[Any, ...]) -> bool:
    for item in key:  # noqa: SIM110 (`all` would double the cost of reading an element)
        if type(item) not in _BASIC:
            return False
    return True


def _small_key(x: Any, key: Any) -> Any:
    """Convert a subscript with arrays, or return `LAZY` if it selects many elements."""
    if type(key) in PLAIN:
        return key
    key, count = as_numpy_key(key, x._backend)
    limit = at_once.MAX_ELEMENTS
    if key is LAZY or not x._backend._engine.runs_at_once:
        return LAZY
    is_small = count * x.size < limit or (count < limit > x.size and x.ndim == 1)
    return key if is_small or picked_size(x.shape, key) < limit else LAZY


def _picked(x: Any, host: Any, key: Any) -> Any:
    if (key := _small_key(x, key)) is LAZY:
        return None
    result = host[key]
    if type(result) is not _ndarray:
        return result
    base = result.base
    if base is not None and (base is host or base is host.base):
        return viewing(x, host, result)
    x._backend._engine.worker.cpu_kernels += 1
    return wrap_new(x._backend, result)


def _set_item(function: Function, lazy: Function) -> Function:
    def __setitem__(x: Any, key: Any, value: Any) -> None:
        backend = x._backend
        engine = backend._engine
        if engine.runs_at_once and _tracing() is None and not _is_inside():
            with engine.lock:
                host, storage, kind = x._host, x._storage, type(key)
                if (
                    host is not None
                    and storage.node is None
                    and x._writable
                    and (_is_basic(key) if kind is tuple else kind in _BASIC)
                    and (host.size < at_once.MAX_ELEMENTS or host[key].size < at_once.MAX_ELEMENTS)
                ):
                    if type(value) in NUMBERS:
                        storage.version += 1
                        host[key] = value
                        return
                    if (elements := _operand(value, backend)) is not None:
                        _refuse_shuffle(x, key, value)
                        storage.version += 1
                        host[key] = elements
                        return
                host = None
                if _wrote(x, key, value):
                    return
                _refuse_shuffle(x, key, value)
                if _on_host.wrote_large(x, key, value):
                    return
        outermost(lazy, (x, key, value), _NO_OPTIONS)
        if not _is_inside():
            check_assigned(value, x.dtype)

    return __setitem__


def _refuse_shuffle(x: Any, key: Any, value: Any) -> None:
    if type(key) is int and getattr(value, "_storage", None) is x._storage and x.ndim > 1:
        refuse_foreign_shuffle()


def _wrote(x: Any, key: Any, value: Any) -> bool:
    """Try to write at once where the subscript has arrays, or `x` has no host view yet."""
    backend = x._backend

    def converted() -> tuple[Any, Any]:
        elements, count = (value, 0) if type(value) in NUMBERS else as_numpy_key(value, backend)
        is_small = elements is not LAZY and count < at_once.MAX_ELEMENTS
        return _small_key(x, key) if is_small else LAZY, elements

    if x._host is None or x._storage.node is not None:
        # The views that this makes are dropped, or they might count as other readers.
        if converted()[0] is LAZY or _picks_much(x, key) or writable_view(x) is None:
            return False
    elif not x._writable or _picks_much(x, key):
        return False
    plain, elements = converted()
    if plain is LAZY:
        return False
    _refuse_shuffle(x, key, value)
    x._storage.version += 1
    host_view(x)[plain] = elements
    return True


def _picks_much(x: Any, key: Any) -> bool:
    """Tell whether a subscript with no arrays selects a large part."""
    is_basic = _is_basic(key if type(key) is tuple else (key,))
    limit = at_once.MAX_ELEMENTS
    return is_basic and x.size >= limit and picked_size(x.shape, key) >= limit


def _iterate(function: Function, lazy: Function) -> Function:
    def __iter__(x: Any) -> Iterator[Any]:
        is_users = _tracing() is None and not _is_inside()
        return _elements(x) if is_users and x.ndim == 1 else lazy(x)

    return __iter__


def _elements(x: Any) -> Iterator[Any]:
    """Yield a vector's elements, each as it is at its turn. Download it once at most."""
    storage, copy, version = x._storage, None, -1
    if x._host is None and host_view(x) is None and type(storage) is Storage:
        version, copy = storage.version, x.numpy()
    for at in range(len(x)):
        if (host := x._host) is not None:
            yield host[at]
        else:
            yield copy[at] if copy is not None and storage.version == version else x[at]
