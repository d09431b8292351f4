"""Raises `FloatingPointError` for work in the graph, where `errstate` or `seterr` asks for it.

A shader has no error flags. So each result is searched for values that an error could leave, and
only if there are some does NumPy repeat the call, to say whether there was one.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from glbackend.array.nesting import COLLECTIONS, leaves, mapped
from glbackend.array.tensor import Tensor
from glbackend.core.errors import raised_kinds
from glbackend.graph import tracing
from glbackend.graph.derivatives import looking
from glbackend.tracer.lending import UntraceableError

Function = Callable[..., Any]

_DIVISIONS = ("div", "mod", "remainder", "reciprocal")  # in a name; of integers they leave no sign
_CASTS = {"array", "asarray", "asanyarray", "astype", "copyto", "full", "full_like", "put", "fill"}
_NO_ARITHMETIC = {
    *("zeros", "ones", "empty", "zeros_like", "ones_like", "empty_like", "copy", "flatten", "eye"),
    *("reshape", "ravel", "transpose", "swapaxes", "moveaxis", "squeeze", "expand_dims", "flip"),
    *("broadcast_to", "roll", "tile", "repeat", "take", "sort", "split", "meshgrid", "diagonal"),
    *("frombuffer", "from_dlpack"),
}
_HALF = np.finfo(np.float16)


def note_in_trace(trace: tracing.Trace | None) -> None:
    """Make a trace depend on the error state. Under "raise" the function is not traced."""
    while trace is not None and not (trace.portable or trace.is_eager):
        if raised_kinds() and not trace.is_replayed:
            raise trace.refuse("errstate cannot raise inside vmap or a loop; test with isfinite")
        if raised_kinds():
            raise UntraceableError
        trace.reads_error_state, trace = True, trace.outer


def call_with_error_checks(
    run: Function, ours: Function, numpys: Function, arguments: Any, options: dict[str, Any]
) -> Any:
    """Call `ours`, and raise what `numpys` would. `run` calls a function as our own code."""
    owner = getattr(numpys, "__self__", None)
    name = getattr(owner if isinstance(owner, np.ufunc) else numpys, "__name__", "")
    calls_back = any(
        callable(x) and not isinstance(x, type) for x in leaves([arguments, options], COLLECTIONS)
    )
    if name in _NO_ARITHMETIC or calls_back:
        return run(ours, *arguments, **options)
    before = run(mapped, _snapshot, [arguments, {**options, "device": None}], COLLECTIONS)
    del before[1]["device"]
    result = run(ours, *arguments, **options)
    made = arguments[:1] if result is None else result
    if run(
        _is_suspicious,
        name,
        [*leaves(before, COLLECTIONS)],
        [*leaves(made, COLLECTIONS)],
        "under" in raised_kinds(),
    ):
        arguments, options = mapped(
            lambda x: looking(x.numpy) if isinstance(x, Tensor) else x, before, COLLECTIONS
        )
        with suppress(TypeError):  # ours takes the arguments of NumPy's later releases too
            numpys(*arguments, **options)
    return result


def check_assigned(value: Any, dtype: np.dtype[Any]) -> None:
    """Raise what NumPy would when it converts `value` for an array of `dtype`."""
    note_in_trace(trace := tracing.recording())
    if trace is not None or not raised_kinds():
        return
    if isinstance(value, Tensor):
        if value.dtype.kind in "fc" and not np.can_cast(value.dtype, dtype):
            (value if dtype.kind == "c" else value.real).astype(dtype)
    elif isinstance(value, float | np.floating | np.ndarray) and np.isrealobj(value):
        np.empty(np.shape(value), dtype)[...] = value


def _snapshot(value: Any) -> Any:
    return value.copy() if isinstance(value, Tensor | np.ndarray) else value


def _is_suspicious(name: str, given: list[Any], made: list[Any], underflows: bool) -> bool:
    """Tell whether the operands or the results hold a value that an error could leave."""
    dtypes = [x.dtype for x in given if isinstance(x, Tensor | np.ndarray | np.generic)]
    numbers = [abs(x) for x in given if type(x) in (float, int) and x]
    is_narrow = any(x.char in "efF" for x in dtypes)
    if is_narrow and not all(float(_HALF.tiny) <= x <= float(_HALF.max) for x in numbers):
        with np.errstate(all="raise"):
            try:
                [x.type(number) for x in dtypes if x.char in "efF" for number in numbers]
            except (FloatingPointError, OverflowError):
                return True
    for x in made:
        if not isinstance(x, Tensor | np.ndarray | np.generic) or not x.size:
            continue
        if x.dtype.kind in "fc":
            floats: Any = x
            limits, size = np.finfo(floats.dtype), abs(floats)
            is_usual = size <= limits.max / 4
            if not (is_usual & (size >= limits.tiny * 4) if underflows else is_usual).all():
                return True
        elif x.dtype.kind in "iu":
            has_floats = any(x.kind in "fc" for x in dtypes) or float in map(type, given)
            if any(part in name for part in _DIVISIONS) or (name in _CASTS and has_floats):
                return True
    return False
