"""Rules for the memory order of each function's result, where NumPy's is not row-major.

Views, ufuncs, joins and the functions that take `order` arrange their own results.
"""

from collections.abc import Callable, Iterable
from functools import partial
from inspect import signature
from typing import Any, TypeAlias

import numpy as np

from glbackend.array import order
from glbackend.array.borrowed import Borrowed
from glbackend.array.nesting import COLLECTIONS, mapped
from glbackend.array.order import Order
from glbackend.array.reductions import chosen_axes
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Shape, as_axis

# Takes the result's shape, the function's first array, and all its arguments by name.
_Rule: TypeAlias = Callable[[Shape, Any, dict[str, Any]], Order]


def _kept(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return order.named("K", x, shape)


def _column_major_if_so(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return order.named("A", x, shape)


def _row_major(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return None


def _elementwise(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    found = order.meeting([y for y in given.values() if y is not given.get("out")])
    added = len(shape) - len(found or ())
    return found and order.normal(shape, [*range(added), *[added + axis for axis in found]])


def _reduced(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    found = order.meeting([x, given.get("where")])
    if found is None or len(shape) == x.ndim:
        return found and order.normal(shape, found)
    kept = sorted({*range(x.ndim)} - {*chosen_axes(given["axis"], x.ndim)})
    return order.normal(shape, [kept.index(axis) for axis in found if axis in kept])


def _rolled(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return None if given["axis"] is None else order.order_of(x)


def _rounded(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    is_scaled = given["decimals"] < 0 or (given["decimals"] > 0 and x.dtype.kind == "f")
    return order.named("A" if is_scaled else "K", x)


def _of_parts(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return order.named("K" if x.dtype.kind == "c" else "A", x)


def _power(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return order.of_product("K", [x], [2], shape) if given["n"] else order.order_of(x)


def _tiled(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return order.order_of(x) if shape == x.shape else None


def _deleted(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    if isinstance(given["obj"], slice) or np.size(given["obj"]) == 1:
        return order.named("A", x, shape)
    along = as_axis(given["axis"], x.ndim)  # NumPy picks the others by a mask
    others = [axis for axis in order.order_of(x) or range(x.ndim) if axis != along]
    return order.normal(shape, [along, *others])


def _unwrapped(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    if np.lib.NumpyVersion(np.__version__) < "2.6.0":
        return _kept(shape, x, given)
    along = as_axis(given["axis"], len(shape))  # it is a ufunc's core axis, which comes last
    others = [axis for axis in order.order_of(x) or range(len(shape)) if axis != along]
    return order.normal(shape, [*others, along])


def _taken_along(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return order.named("K", given["indices"], shape)


def _transposed(shape: Shape, x: Any, given: dict[str, Any]) -> Order:
    return order.column_major(shape)


def _all(rule: _Rule, module: Any, names: str) -> dict[Any, _Rule]:
    return {getattr(module, name): rule for name in names.split()}


_RULES: dict[Any, _Rule] = {
    **_all(_kept, np, "angle diff gradient iscomplex nan_to_num partition sinc sort"),
    **_all(_kept, np, "cumprod cumsum cumulative_prod cumulative_sum nancumprod nancumsum"),
    **_all(_kept, np.fft, "fft ifft rfft irfft hfft ihfft fftshift ifftshift"),
    **_all(_kept, np.fft, "fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"),
    **_all(_column_major_if_so, np, "imag insert pad"),
    **_all(_elementwise, np, "clip isclose where"),
    **_all(
        _reduced, np, "all amax amin any count_nonzero max mean median min prod ptp std sum var"
    ),
    **_all(_reduced, np, "average nanmax nanmean nanmin nanprod nanstd nansum nanvar"),
    **_all(_rounded, np, "around round"),
    **_all(_row_major, np, "choose dot inner interp select unpackbits"),
    np.argwhere: _transposed,
    np.delete: _deleted,
    np.isreal: _of_parts,
    np.linalg.matrix_power: _power,
    np.roll: _rolled,
    np.take_along_axis: _taken_along,
    np.tile: _tiled,
    np.unwrap: _unwrapped,
    "accumulate": _kept,
    "reduce": _reduced,
}
# The others give row-major order for row-major operands.
_WITH_ANY_OPERANDS = (_deleted, _transposed, _unwrapped)


def with_numpys_order(original: Any, body: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `body` so that its results have the memory order of NumPy's function or method."""
    rule = _RULES.get(original)
    if rule is None:
        return body
    is_always = rule in _WITH_ANY_OPERANDS

    def ordered(*arguments: Any, **options: Any) -> Any:
        result = body(*arguments, **options)
        if not (is_always or any(map(order.order_of, (result, *arguments, *options.values())))):
            return result
        bound = signature(body).bind(*arguments, **options)
        bound.apply_defaults()
        return mapped(partial(_laid_out, rule, bound.arguments), result, COLLECTIONS)

    return ordered


def _laid_out(rule: _Rule, given: dict[str, Any], result: Any) -> Any:
    if not isinstance(result, Tensor) or result.ndim < 2:
        return result
    if is_view_of_any(result, given.values()):  # as `out` is
        return result
    first = next(x for x in given.values() if not isinstance(x, np.ufunc))
    if not isinstance(first, Tensor | np.ndarray):
        first = np.empty(np.shape(first), bool)
    laid = order.arranged(result, rule(result.shape, first, given))
    laid._writable = result._writable
    return laid


def is_view_of_any(result: Tensor, arguments: Iterable[Any]) -> bool:
    """Tell whether a result shows the elements of an argument, ours or NumPy's."""
    root = result._storage.root
    is_ours = (isinstance(x, Tensor) and x._storage.root is root for x in arguments)
    return isinstance(root, Borrowed) or any(is_ours)
