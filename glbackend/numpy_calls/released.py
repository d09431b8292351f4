"""Which of NumPy's calls on a plain tensor return tensors.

Programs depend on the types that the others return, which are NumPy's own, so this list is closed.
"""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.numpy import _functions
from glbackend.numpy._functions import Function


def _named(names: str) -> list[Any]:
    return [getattr(np, name) for name in names.split()]


# Each function, with the parameters that NumPy answers for unless they have their defaults.
FUNCTIONS: dict[Function, tuple[str, ...]] = {
    **dict.fromkeys(
        _named("""
        argmax argmin around array_split atleast_1d atleast_2d atleast_3d broadcast_arrays
        broadcast_to can_cast column_stack copy copyto count_nonzero cumprod cumsum cumulative_prod
        cumulative_sum diff dot dstack expand_dims flip fliplr flipud imag iscomplexobj isrealobj
        matrix_transpose may_share_memory moveaxis ndim outer ptp ravel real repeat reshape
        result_type roll round shape shares_memory size split squeeze swapaxes take_along_axis
        tensordot tile transpose tril triu unstack where
        """),
        (),
    ),
    **dict.fromkeys(
        _named("all amax amin any max mean min nanmax nanmean nanmin nansum prod std sum var"),
        ("initial", "where", "mean"),
    ),
    **dict.fromkeys(_named("astype empty_like full_like ones_like zeros_like"), ("device",)),
    **dict.fromkeys(_named("concatenate hstack stack vstack"), ("casting",)),
    np.clip: ("kwargs",),
    np.linalg.norm: ("ord",),
    np.nan_to_num: ("copy",),
    np.take: ("mode",),
}

_ELEMENTWISE = {
    *_named("""
    absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or
    bitwise_xor cbrt ceil conjugate copysign cos cosh deg2rad degrees divide equal exp exp2 expm1
    fabs floor floor_divide fmax fmin fmod greater greater_equal hypot invert isfinite isinf isnan
    left_shift less less_equal log log10 log1p log2 logaddexp logical_and logical_not logical_or
    logical_xor maximum minimum multiply negative nextafter not_equal positive power rad2deg radians
    reciprocal remainder right_shift rint sign signbit sin sinh sqrt square subtract tan tanh trunc
    """)
}
UFUNCS: dict[str, set[np.ufunc]] = {
    "__call__": {*_ELEMENTWISE, np.divmod, np.matmul, np.vecdot},
    "outer": _ELEMENTWISE,
    "reduce": {np.add, np.multiply, np.maximum, np.minimum, np.logical_and, np.logical_or},
    "accumulate": {np.add, np.multiply},
}


def _kinds(values: Any) -> set[str]:
    return {x.dtype.kind for x in values if isinstance(x, Tensor | np.ndarray | np.generic)}


def _is_real(*values: Any, **options: Any) -> bool:
    return "c" not in _kinds(values)


def _has_floats(x: Any = None, *rest: Any, **options: Any) -> bool:
    replacements = [*rest, *options.values()]
    return _kinds([x]) == {"f"} and all(isinstance(x, int | float | None) for x in replacements)


def _rounds(a: Any, decimals: Any = 0, out: Any = None) -> bool:
    return _kinds([a]) == {"f"} or (_kinds([a]) != {"b"} and not decimals)


# What else a call must meet, given its arguments.
_CONDITIONS: dict[Any, Callable[..., bool]] = {
    **dict.fromkeys(
        _named("""
        amax amin argmax argmin clip exp2 fmax fmin greater greater_equal less less_equal max
        maximum min minimum nanmax nanmin ptp rint
        """),
        _is_real,
    ),
    **dict.fromkeys(_named("around round"), _rounds),
    **dict.fromkeys(
        _named("dot matmul tensordot vecdot"),
        lambda *factors, **_: _kinds(factors) != {"b"} or not all(map(np.ndim, factors[:2])),
    ),
    np.astype: lambda x, dtype, **_: _is_real(x) or np.dtype(dtype).kind in "cb",
    np.nan_to_num: _has_floats,
    np.reciprocal: lambda x: _kinds([x]) <= {"f", "c"},
    np.where: lambda *arguments: len(arguments) == 3,
}


def serves_function(
    function: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> bool:
    """Whether this call of one of NumPy's functions returns tensors."""
    if function not in FUNCTIONS:
        return False
    values = (*arguments, *options.values())
    for at, default in _unserved(function, len(arguments), tuple(options)):
        if values[at] is not default and not (
            isinstance(values[at], str) and values[at] == default
        ):
            return False
    return function not in _CONDITIONS or _CONDITIONS[function](*arguments, **options)


def serves_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> bool:
    """Whether this call of a ufunc's method returns tensors."""
    if ufunc not in UFUNCS.get(method, ()):
        return False
    if ufunc in _CONDITIONS and not _CONDITIONS[ufunc](*inputs):
        return False
    if not options:
        return True
    given = {name for name, value in options.items() if value is not None}
    if method in ("reduce", "accumulate"):
        is_total = ufunc in UFUNCS["accumulate"]
        return given <= {"axis", "out", "keepdims", *["dtype"] * is_total}
    if ufunc not in _ELEMENTWISE:
        return ufunc is not np.divmod and given <= {"axis", "out"}
    return given <= {"out", "where", "dtype"} and (
        "out" in given or options.get("where", True) is True
    )


@lru_cache(maxsize=1024)
def _unserved(function: Function, count: int, names: tuple[str, ...]) -> list[tuple[int, Any]]:
    """The place and the default of each argument, then keyword, that NumPy answers for."""
    parameters = inspect.signature(_functions.FUNCTIONS[function]).parameters
    unserved = FUNCTIONS[function]
    return [
        (at, parameters[name].default if name in parameters else inspect.Parameter.empty)
        for at, name in enumerate([*[*parameters, *[""] * count][:count], *names])
        if name in unserved or (name not in parameters and at >= count)
    ]
