"""Functions that create evenly spaced numbers."""

import cmath
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array.arguments import as_backend
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.dtypes import (
    COMPLEXES,
    INT32,
    INTEGERS,
    NUMBERS,
    WIDE,
    DType,
    as_dtype,
    brings_64_bits,
    is_default,
)
from glbackend.core.errors import UnsupportedError, quietly
from glbackend.core.layout import as_shape
from glbackend.graph import build
from glbackend.graph.nodes import Call, Iota
from glbackend.kernels.ramp import Ramp
from glbackend.ops.arithmetic import ADD, MULTIPLY, WHERE
from glbackend.ops.comparison import EQUAL

_MAX_COUNT = 2**31  # elements are numbered in int32


def arange(
    start: int | float,
    /,
    stop: int | float | None = None,
    step: int | float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: Backend | None = None,
) -> Tensor:
    """Count from `start` up to but excluding `stop`, in steps of `step`. `arange(n)` starts at 0.

    Integers are exact. Floats are within one ULP of NumPy's float64 values.

    Args:
        dtype: by default int64 if all three numbers are integers, and otherwise float32.
        device: the `Backend` of the result, by default the default one.

    Raises:
        ValueError: `step` is 0, a number is not finite, or an integer dtype meets a fractional
            `start` or `step`.
        OverflowError: an integer dtype cannot hold the numbers.
    """
    backend = as_backend(device, start if stop is None else stop)
    given = (0, start, step) if stop is None else (start, stop, step)
    first, end, stride = map(_number, given)
    exact = all(isinstance(value, int) for value in (first, end, stride))
    wanted = _numeric(dtype, int if exact else float, start, stop, step)
    if not stride or not all(map(math.isfinite, (first, end, stride))):
        raise ValueError(f"arange cannot count from {first} to {end} in steps of {stride}")
    if exact:
        steps = -((first - end) // stride)
    else:  # as in NumPy, narrow floats give the length in their own arithmetic
        low, high, by = map(_with_dtype, given)
        quotient = quietly().run(lambda: (high - low) / by)
        steps = math.ceil(quotient if math.isfinite(quotient) else (end - first) / stride)
    has_first = end > first if stride > 0 else end < first  # even if the quotient underflows
    (count,) = as_shape(max(steps, int(has_first)))
    if wanted in INTEGERS:
        if first % 1 or stride % 1:
            raise ValueError(f"{wanted} cannot count from {first} in steps of {stride}")
        integers = _integer_range(backend, int(first), int(stride), count, wanted)
        return integers._as(Tensor, is_default(dtype, _source(start, stop, step)))
    _check_size(backend, count, wanted)
    if count > 1:
        stride = (first + stride) - first  # the step that NumPy takes
    if not _has_ramp(backend, wanted, count):
        return backend.asarray(np.arange(count) * float(stride) + float(first), wanted)
    return _ramp(backend, Ramp(float(first), float(stride), count), wanted)


def linspace(
    start: int | float | complex,
    stop: int | float | complex,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: Backend | None = None,
    endpoint: bool = True,
) -> Tensor:
    """Create `num` evenly spaced numbers from `start` to `stop`.

    The ends are exact, and the rest are within one ULP of NumPy's float64 values.

    Args:
        dtype: by default float32, or complex64 for a complex end. An integer dtype rounds down.
        device: the `Backend` of the result, by default the default one.
        endpoint: if False, stop one step short of `stop`.

    Raises:
        ValueError: `num` is negative.
        TypeError: an end is complex, and `dtype` is not.
        OverflowError: an integer dtype cannot hold the numbers.
    """
    backend, (count,) = as_backend(device, start), as_shape(operator.index(num))
    first, end = _number(start), _number(stop)
    is_complex = isinstance(first, complex) or isinstance(end, complex)
    wanted = _numeric(dtype, complex if is_complex else float, start, stop)
    if is_complex and wanted not in COMPLEXES:
        raise UnsupportedError(f"{wanted} would drop the imaginary parts of {first} and {end}")
    _check_size(backend, count, wanted)
    first, end = first * 1.0, end * 1.0
    step = (end - first) / max(count - 1 if endpoint else count, 1)
    if _has_ramp(backend, wanted, count) and cmath.isfinite(step) and (step or first == end):
        return _ramp(backend, Ramp(first, step, count, end if endpoint else None), wanted)
    values = np.linspace(first, end, count, endpoint)
    if wanted in INTEGERS and count:
        values = np.floor(values)
        _check_holds(wanted, int(values[0]), int(values[-1]))
    return backend.asarray(values, wanted)._as(Tensor, is_default(dtype, _source(start, stop)))


def _number(value: Any) -> Any:
    number = value.item() if hasattr(value, "item") else value
    if not isinstance(number, int | float | complex):
        raise UnsupportedError(f"a range is made of numbers, not of {type(value).__name__}")
    return number


def _with_dtype(value: Any) -> Any:
    """Convert a float that has a dtype to a NumPy scalar, and anything else to a Python number."""
    dtype = getattr(value, "dtype", None)
    is_float = isinstance(dtype, np.dtype) and dtype.kind == "f"
    return np.dtype(dtype).type(_number(value)) if is_float else _number(value)


def _numeric(dtype: DTypeLike | None, default: type, *ends: object) -> DType:
    """Choose a range's dtype. The default has 64 bits if a tensor among `ends` brings them."""
    wanted = as_dtype(default if dtype is None else dtype, _source(*ends))
    if wanted not in NUMBERS:
        raise UnsupportedError(f"a range is made of numbers, not of {wanted}")
    return wanted


def _source(*ends: object) -> DType | None:
    """Find the dtype of a tensor that brings 64 bits."""
    return next((x.dtype for x in ends if isinstance(x, Tensor) and brings_64_bits(x._kind)), None)


def _check_size(backend: Backend, count: int, dtype: DType) -> None:
    """Refuse a length that the backend cannot hold, before NumPy is asked for the memory."""
    backend._engine.admit(build.constant(0, dtype, (count,)))


def _check_holds(dtype: DType, first: int, last: int) -> None:
    limits = np.iinfo(dtype)
    if min(first, last) < limits.min or max(first, last) > limits.max:
        raise OverflowError(f"{dtype} cannot hold {first} to {last}; pass a dtype= that does")


def _integer_range(backend: Backend, first: int, step: int, count: int, dtype: DType) -> Tensor:
    if count:
        _check_holds(dtype, first, first + step * (count - 1))
    _check_size(backend, count, dtype)
    # Every result fits, so arithmetic that wraps on the way still ends at the right one.
    wide_first, wide_step = np.array([first % 2**64, step % 2**64], np.uint64)
    if count > _MAX_COUNT:
        return backend.asarray(np.arange(count, dtype=np.uint64) * wide_step + wide_first, dtype)
    working = dtype if dtype in WIDE else INT32
    node = build.cast(Iota((count,)), working)
    if step != 1:
        node = build.elementwise(MULTIPLY, [node, int(wide_step.astype(working))])
    if first:
        node = build.elementwise(ADD, [node, int(wide_first.astype(working))])
    return record(backend, build.cast(node, dtype))


def _has_ramp(backend: Backend, dtype: DType, count: int) -> bool:
    """Tell whether a kernel can compute this range, so that it need not be uploaded."""
    return dtype.kind == "f" and dtype not in backend._engine.host_dtypes and count <= _MAX_COUNT


def _ramp(backend: Backend, ramp: Ramp, dtype: DType) -> Tensor:
    count = ramp.count
    if count == 1:
        return record(backend, build.constant(ramp.start, dtype, (1,)))
    index = Iota((count,))
    if dtype not in WIDE:
        return record(backend, Call(ramp, (count,), dtype, (index,)))
    steps = build.elementwise(MULTIPLY, [build.cast(index, dtype), ramp.step])
    node = build.elementwise(ADD, [steps, ramp.start])
    if ramp.last is not None:
        is_last = build.elementwise(EQUAL, [index, count - 1])
        node = build.elementwise(WHERE, [is_last, ramp.last, node])
    return record(backend, node)
