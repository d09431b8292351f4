"""Turns a function's body into a public function, whose results have the caller's array class."""

from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from inspect import signature
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, overload

import numpy as np

from glbackend.array import order
from glbackend.array.arguments import as_backend
from glbackend.array.borrowed import can_borrow
from glbackend.array.nesting import COLLECTIONS, leaves, mapped
from glbackend.array.operands import is_scalar, kind_of
from glbackend.array.tensor import Backend, Tensor, scopes
from glbackend.core.dtypes import LONG_DTYPES, NUMPY_RULES, SINGLES, Rules, brings_64_bits
from glbackend.core.errors import UnsupportedError
from glbackend.cpu import factorizations
from glbackend.numpy._arguments import first_of, positional_names, with_python_ints
from glbackend.numpy._boundary import inside, outermost, with_scalars
from glbackend.numpy._fallback import TRANSFERS, WRITE_TO_FIRST, answered_by_numpy, read_by_numpy
from glbackend.numpy._help import document
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._on_host import LAZY
from glbackend.numpy._on_host import call as call_on_host
from glbackend.numpy._result_order import is_view_of_any, with_numpys_order
from glbackend.numpy._result_sizes import RESULT_SIZES

Function: TypeAlias = Callable[..., Any]
_P = ParamSpec("_P")
_Result = TypeVar("_Result")

FUNCTIONS: dict[Function, Function] = {}  # ours, by NumPy's
BODIES: dict[Function, Callable[[Rules], Function]] = {}  # what each of them runs, under some rules
AT_ONCE: dict[Function, Function] = {}  # those that try the host's path first
_QUESTIONS = {"shape", "ndim", "size", "isscalar", "iscomplexobj", "isrealobj"}  # need no wrapper
# These need no values, or give views that NumPy's arrays could not show us.
_NEVER_AT_ONCE = {
    *("can_cast", "result_type", "common_type", "may_share_memory", "shares_memory", "einsum_path"),
    *("as_strided", "sliding_window_view", "broadcast_to", "broadcast_arrays"),
    *("frombuffer", "from_dlpack"),
    *("apply_along_axis", "apply_over_axes", "fromfunction", "piecewise", "mask_indices"),
}
# An array's elements must not depend on where it was made, and a bool's byte must be 0 or 1.
_ON_HOST_AS: dict[Function, Function] = {
    np.empty: np.zeros,
    np.empty_like: np.zeros_like,
    np.unique_values: lambda x, /: np.unique(x, equal_nan=False),  # sorted
    # These refuse a singular matrix, even where rounding hides it from LAPACK.
    np.linalg.cholesky: factorizations.cholesky,
    np.linalg.inv: factorizations.inv,
    np.linalg.solve: factorizations.solve,
}
# These run a user's code, which must find real scalars.
_CALL_BACK = {np.apply_along_axis, np.apply_over_axes, np.fromfunction, np.piecewise}
# A result with no axes is an array from these, and no scalar.
_GIVE_ARRAYS = {np.where, np.copy, np.select, np.isin, np.tile, np.repeat, np.resize, np.roll}


class _Decorator(Protocol):
    """For type checkers: keeps a function's parameters, and types its results as arrays."""

    @overload
    def __call__(self, body: Callable[_P, Tensor], /) -> Callable[_P, ndarray]: ...
    @overload
    def __call__(self, body: Callable[_P, list[Tensor]], /) -> Callable[_P, list[ndarray]]: ...
    @overload
    def __call__(
        self, body: Callable[_P, tuple[Tensor, ...]], /
    ) -> Callable[_P, tuple[ndarray, ...]]: ...
    @overload
    def __call__(self, body: Callable[_P, _Result], /) -> Callable[_P, _Result]: ...


def implements(original: Function, *aliases: Function) -> _Decorator:
    """Make our version of NumPy's function `original`, whose parameters the body has.

    The body runs with the backend of its tensors, or of `device=`, as the default one. If it raises
    UnsupportedError, which it must do before it writes anything, NumPy answers the call.
    """

    def decorate(written: Function) -> Any:
        body = with_python_ints(written)
        return _registered(written, lambda rules: body, original, *aliases)

    return decorate


def implements_by_rules(
    original: Function,
) -> Callable[[Callable[Concatenate[Rules, _P], Any]], Callable[_P, Any]]:
    """Work as `implements` does, for a body whose first parameter is the caller's dtype rules.

    Any other body works by NumPy's rules, and its result is then narrowed for a plain tensor. This
    kind of body spares that tensor the doubles.
    """

    def decorate(written: Function) -> Function:
        body = with_python_ints(written)
        return _registered(written, lambda rules: partial(body, rules), original)

    return decorate


def _registered(written: Function, body: Callable[[Rules], Function], *originals: Function) -> Any:
    """Make the public function from `written`, and register it as our version of `originals`."""
    original = originals[0]
    if "rules" not in written.__annotations__:
        written.__annotations__.clear()  # which spares `document` the cost of a new signature
    by_numpys_rules = with_numpys_order(original, body(NUMPY_RULES))

    def lazy(*arguments: Any, **options: Any) -> Any:
        return run(ndarray, by_numpys_rules, original, arguments, options)

    function: Function = wraps(written)(lazy)
    if original.__name__ in _QUESTIONS:
        function = written
    elif original.__name__ not in _NEVER_AT_ONCE:
        function = wraps(written)(_at_once(original, function, positional_names(written)))
        AT_ONCE.update(dict.fromkeys(originals, function))

    function.__module__ = original.__module__.replace("numpy", "glbackend.numpy", 1)
    FUNCTIONS.update(dict.fromkeys(originals, function))
    BODIES.update(dict.fromkeys(originals, lambda x: body(x) if x.narrows else by_numpys_rules))
    return document(function, original)


def _at_once(original: Function, lazy: Function, names: Sequence[str]) -> Function:
    """Make a function that leaves small work on the host to NumPy's `original`.

    `names` are the parameters that can be given by position. Other work goes to `lazy`.
    """
    numpys, result_size = _ON_HOST_AS.get(original, original), RESULT_SIZES.get(original)
    numpys = getattr(numpys, "_implementation", numpys)
    names = [name for name in names if name != "rules"]
    writes = original.__name__ in WRITE_TO_FIRST
    # These may be written to, or are not NumPy's to see.
    unusual = {"overwrite_input", "like", *(["copy"] * (original is np.nan_to_num))}
    most = min([at for at, name in enumerate(names) if name in {"out", *unusual}], default=99)

    def function(*arguments: Any, **options: Any) -> Any:
        if len(arguments) <= most and (not options or unusual.isdisjoint(options)):
            target = next(iter(arguments), LAZY) if writes else options.get("out")
            result = call_on_host(numpys, arguments, options, result_size, target)
            if result is not LAZY:
                return result
        return lazy(*arguments, **options)

    return function


def run(
    kind: type[Tensor],
    body: Function | None,
    original: Function,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Call `body`, or NumPy's `original` if there is none, and return arrays of class `kind`."""
    if original in _CALL_BACK:
        return with_scalars(_run(kind, body, original, arguments, options))
    if inside.get():
        return _run(kind, body, original, arguments, options)

    def ours(*arguments: Any, **options: Any) -> Any:
        result = _run(kind, body, original, arguments, options)
        if kind is ndarray and _views_a_copy(result, arguments):
            return read_by_numpy(original, arguments, options)
        if original in _GIVE_ARRAYS and kind is ndarray:
            return mapped(
                lambda x: x._as_array() if isinstance(x, Tensor) else x, result, COLLECTIONS
            )
        return result

    if kind._rules.narrows or original in TRANSFERS:
        return outermost(ours, arguments, options)
    if body is None and first_of((*arguments, *options.values()), Tensor) is None:
        return with_scalars(ours(*arguments, **options))  # which is NumPy's own call
    return outermost(ours, arguments, options, original)


def _views_a_copy(result: Any, arguments: tuple[Any, ...]) -> bool:
    """Tell whether a result should be a view of a NumPy array that no tensor can share.

    That is a packed record's field, or swapped bytes. Our read-only copy would miss later writes.
    """
    is_unshared = (isinstance(x, np.ndarray) and x.size and not can_borrow(x) for x in arguments)
    return any(is_unshared) and any(
        isinstance(x, Tensor) and not x._writable for x in leaves(result, COLLECTIONS)
    )


def _run(
    kind: type[Tensor],
    body: Function | None,
    original: Function,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Make the arguments' backend the default, answer the call, and convert the results."""
    backend: Backend | None
    if body is not None and options.get("device") not in (None, "cpu"):
        backend = as_backend(options["device"])
        options = {**options, "device": None}
    else:
        tensor = first_of((*arguments, *options.values()) if options else arguments, Tensor)
        backend = None if tensor is None else tensor._backend
    if backend is not None and scopes.innermost() is not backend:
        result = scopes.run_inside(backend, _answer, body, original, arguments, options)
    else:
        result = _answer(body, original, arguments, options)
    if kind is ndarray:
        return (
            result._as(ndarray)
            if isinstance(result, Tensor)
            else mapped(_as_array, result, COLLECTIONS)
        )
    return mapped(partial(_as_kind, kind, original, arguments, options), result, COLLECTIONS)


def _answer(
    body: Function | None, original: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    refusal = None
    if body is not None:
        try:
            return body(*arguments, **options)
        except UnsupportedError as error:
            refusal = str(error)  # its traceback would keep the arguments alive
    return answered_by_numpy(original, arguments, options, refusal)


def _as_array(result: Any) -> Any:
    return result._as(ndarray) if isinstance(result, Tensor) else result


def _as_kind(
    kind: type[Tensor],
    original: Function,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    result: Any,
) -> Any:
    """Convert one result to the class `kind`, and to the dtype that its rules call for."""
    if not isinstance(result, Tensor):
        return result
    given = [*arguments, *options.values()]
    for x in [*given, *leaves(options.get("out"), COLLECTIONS)]:
        if isinstance(x, Tensor) and x._storage is result._storage:
            is_same = x._layout is result._layout and x._writable == result._writable
            if not _names_dtype(original, arguments, options):
                return x if is_same else result._as(kind, x._weak)  # as `out` and views are
            if is_same and not x._weak:
                return x
    if (
        kind._rules.narrows
        and order.filling(result)
        and not is_view_of_any(result, leaves(given, COLLECTIONS))
    ):
        result = order.copy_in_order(result, None)  # a plain tensor has no memory order
    is_narrowed = (
        kind._rules.narrows
        and result.dtype in LONG_DTYPES
        and not any(map(_has_64_bits, leaves(given, COLLECTIONS, skips_numbers=True)))
    )
    if not is_narrowed or _names_dtype(original, arguments, options):
        return result._as(kind)
    return (
        result._as(kind)
        .astype(SINGLES.get(result.dtype, result.dtype), copy=False)
        ._as(kind, weak=True)
    )


def _has_64_bits(value: Any) -> bool:
    is_ours = isinstance(value, Tensor) or is_scalar(value)
    return brings_64_bits(kind_of(value) if is_ours else getattr(value, "dtype", None))


def _names_dtype(original: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    named = dict(zip(_parameters(original), arguments, strict=False)) | options
    return named.get("dtype") is not None or "signature" in options


@cache
def _parameters(original: Function) -> list[str]:
    try:
        return list(signature(FUNCTIONS.get(original, original)).parameters)
    except ValueError:  # it is written in C, and NumPy hands over its dtype by name
        return []
