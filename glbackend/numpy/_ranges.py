"""Evenly spaced numbers."""

from typing import Any

import numpy as np

from glbackend.api import ranges
from glbackend.array.default_backend import default_backend
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import FLOAT64, INEXACT, INT64, INTEGERS
from glbackend.core.layout import as_int
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array, as_array_or_number, promoted
from glbackend.numpy._arithmetic import where
from glbackend.numpy._elementwise import floor, log10, power, sign
from glbackend.numpy._functions import implements
from glbackend.numpy._results import raise_if_any
from glbackend.numpy._rules import common_dtype, float_dtype, leave_to_numpy, ndim_of, numpy_dtype
from glbackend.numpy._shapes import moveaxis


@implements(np.arange)
def arange(
    start_or_stop: Any = None,
    /,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike = None,
    *,
    device: Backend | None = None,
    like: Any = None,
    start: Any = None,
) -> Tensor:
    """Make the numbers from `start`, by default 0, that are `step` apart and before `stop`."""
    if start is not None and start_or_stop is not None:
        raise TypeError("arange is given start both by position and by name")
    first = start_or_stop if start is None else start
    if stop is None and start_or_stop is None:
        raise TypeError("arange needs stop")
    first, stop = (0, first) if stop is None else (0 if first is None else first, stop)
    bounds: list[Any] = [
        np.asarray(number)[()] for number in (first, stop, 1 if step is None else step)
    ]
    leave_to_numpy(kind_of_number=any(np.asarray(x).dtype.kind not in "biuf" for x in bounds))
    wanted = common_dtype(INT64, *bounds) if dtype is None else numpy_dtype(dtype)
    leave_to_numpy(fraction=wanted in INTEGERS and bounds[0] % 1 + bounds[2] % 1)
    return ranges.arange(*bounds, dtype=wanted, device=default_backend())


@implements(np.linspace)
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: Backend | None = None,
) -> Any:
    """Make `num` evenly spaced numbers from `start` to `stop`; with `retstep`, also the step."""
    count = as_int(num)
    if count < 0:
        raise ValueError(f"the number of samples must not be negative, and is {count}")
    steps = count - 1 if endpoint else count
    is_traced = TracedScalar in (type(start), type(stop))
    if isinstance(start, int | float) and isinstance(stop, int | float) and not is_traced:
        # A narrower float is made directly, so that it needs no doubles.
        working = numpy_dtype(dtype) if np.dtype(dtype).kind == "f" else FLOAT64
        backend, step = default_backend(), as_array((stop - start) / max(steps, 1))
        values = as_array(
            ranges.linspace(start, stop, count, dtype=working, device=backend, endpoint=endpoint)
        )
    else:
        common = common_dtype(as_array_or_number(start), as_array_or_number(stop))
        first, last = (as_array(end, float_dtype(common)) for end in (start, stop))
        step = (last - first) / max(steps, 1)
        index = arange(count, dtype=np.int32).reshape((count,) + (1,) * step.ndim)
        count_up = index.astype(step.dtype)
        # As in NumPy, a step that is too small to hold does not make the values equal.
        tiny = count_up / max(steps, 1) * (last - first)
        values = where(step == 0, tiny, count_up * step) + first
        values = where(index == steps, last, values) if endpoint and steps > 0 else values
    if dtype is not None:
        values = as_array(floor(values) if np.dtype(dtype).kind in "iu" else values, dtype)
    values = moveaxis(values, 0, axis) if axis else values
    return (values, step if steps > 0 else np.nan) if retstep else values


@implements(np.logspace)
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Tensor:
    """Raise `base` to `num` evenly spaced powers from `start` to `stop`."""
    leave_to_numpy(base=ndim_of(base))
    values = power(base, linspace(start, stop, num, endpoint, axis=axis))
    return as_array(values, dtype)


@implements(np.geomspace)
def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Tensor:
    """Make `num` numbers from `start` to `stop`, each a constant multiple of the one before."""
    first, last, _ = promoted(as_array(start), as_array(stop), np.zeros((), dtype))
    first, last = (x if x.dtype in INEXACT else x.astype(FLOAT64) for x in (first, last))
    first = raise_if_any(
        (first == 0) | (last == 0), first, "a geometric sequence cannot include zero"
    )
    direction = sign(first)
    values = logspace(log10(first / direction), log10(last / direction), num, endpoint) * direction
    if num > 1 and endpoint:
        values[-1] = last
    if num > 0:
        values[0] = first
    values = moveaxis(values, 0, axis)
    return as_array(values, dtype)
