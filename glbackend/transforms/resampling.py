"""The gradient and vmap rules of `ndimage`'s interpolation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

from glbackend.api.elementwise import floor, pow, round
from glbackend.api.searching import where
from glbackend.array.aliases import reinterpreted
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import FLOAT32, FLOAT64, INT32, UINT64, DType
from glbackend.core.layout import Shape
from glbackend.graph.nodes import Call, Iota
from glbackend.kernels.pictures import FAR, Mode, Period, Resample
from glbackend.ndimage.conversions import number_operand
from glbackend.transforms.backward import pull_back_through
from glbackend.transforms.movement import iota_along, take_slices
from glbackend.transforms.rules import BatchedCall, Cotangents, RecordedCall, batched, pullback


@pullback.register
def _resample_pullback(operation: Resample, step: RecordedCall, g: Tensor) -> Cotangents:
    return pull_back_through(partial(_as_gather, operation, g.shape, g.dtype), step, g)


@batched.register
def _resample_batched(operation: Resample, batch: BatchedCall) -> list[Tensor]:
    x, cval, *others = batch.operands
    if operation.kind == "given":
        others = list(map(batch.full, range(2, len(batch.operands))))
    if batch.mapped[0] or len(operation.axes) < x.ndim:
        axes, columns = (
            tuple(at + 1 for at in each) for each in (operation.axes, operation.columns)
        )
        x, operation = batch.full(0), replace(operation, axes=axes, columns=columns)
    return batch.call(operation, x, cval, *others)


def as_floats(x: Tensor, dtype: DType) -> Tensor:
    """Convert a kernel's operand to `dtype`. One of uint64 holds the bits of float64 numbers."""
    if x.dtype != UINT64:
        return x.astype(dtype)
    if x.device._engine.runs_doubles:
        return record(x.device, reinterpreted(x._node, FLOAT64)).astype(dtype)
    field, digits = (x >> 52).astype(INT32), ((x & (2**52 - 1)) | 2**52).astype(FLOAT32)
    size = digits * 2.0**-52 * pow(2.0, ((field & 0x7FF) - 1023).astype(FLOAT32))
    return where(field > 0x7FF, -size, size).astype(dtype)


def _as_gather(
    operation: Resample, shape: Shape, dtype: DType, x: Tensor, cval: Tensor, *geometry: Tensor
) -> list[Tensor]:
    """Interpolate again as a gather of weighted taps, whose operations have gradients."""
    axes, mode, cval = operation.axes, operation.mode, as_floats(cval, dtype)
    flat, strides = x.astype(dtype).reshape(-1), [prod(x.shape[at + 1 :]) for at in range(x.ndim)]
    # Where the result jumps, the kernel's own rounding decides. It gives -1 for `cval`.
    probe = (Iota(x.shape), number_operand(-1.0, True), *[each._node for each in geometry])
    nearest = record(x.device, Call(replace(operation, order=0, exact=True), shape, INT32, probe))
    if not operation.order:
        return [where(nearest < 0, cval, take_slices(flat, nearest.clip(0, None), 0))]
    index: Any = sum(
        iota_along(x, at, shape) * strides[at] for at in range(x.ndim) if at not in axes
    )
    lost: Any = nearest < 0 if mode == "constant" else False
    outside: Any = False
    weight: Any = 1
    for number, (axis, at) in enumerate(
        zip(axes, _coordinates(operation, shape, geometry), strict=True)
    ):
        size, is_near = x.shape[axis], abs(at) < FAR
        lost = lost | (at != at if mode == "nearest" else ~is_near)
        at = where(is_near, at + operation.margin, where(at > 0, FAR, -FAR))
        if mode == "wrap" and size > 1:
            turns = round(((nearest // strides[axis] % size).astype(at.dtype) - at) / (size - 1))
            at = at + (size - 1) * turns
        whole = floor(at if operation.order % 2 else at + 0.5)
        tap = record(x.device, Iota((operation.order + 1, *(1,) * (len(shape) + number))))
        place = whole.astype(INT32) + tap - operation.order // 2
        if mode == "grid-constant":
            outside = outside | (place < 0) | (place >= size)
        index = index + _inside(place, size, operation.tap_mode) * strides[axis]
        weight = weight * _weight(operation.order, tap, (at - whole).astype(dtype))
    terms = where(outside, cval, take_slices(flat, index, 0)) * weight
    return [where(lost, cval, terms.sum(tuple(range(len(axes)))))]


def _coordinates(operation: Resample, shape: Shape, geometry: Sequence[Tensor]) -> Iterator[Tensor]:
    """Yield, for each interpolated axis, the coordinate that each result element reads."""
    each, backend = operation.operands_an_axis, geometry[0].device
    dtype = FLOAT64 if backend._engine.runs_doubles else FLOAT32
    for number, axis in enumerate(operation.axes):
        first, *more = geometry[number * each : (number + 1) * each]
        at = first if first.dtype == FLOAT32 else as_floats(first, dtype)
        factors = [as_floats(factor, dtype) for factor in more]
        if operation.kind == "scaled":
            at = (iota_along(at, axis, shape).astype(dtype) + at) * factors[0] + factors[1]
        for column, factor in zip(operation.columns, factors, strict=False):
            at = at + iota_along(at, column, shape).astype(dtype) * factor
        yield at


def _inside(place: Tensor, size: int, mode: Mode) -> Tensor:
    """Map places beyond the ends of an axis to the elements that `mode` repeats there."""
    period = Period.of(mode, size)
    if period is None:
        return place.clip(0, size - 1)
    within = place % period.length
    return where(within < size, within, period.turn - within)


def _weight(order: int, tap: Tensor, fraction: Tensor) -> Tensor:
    """Compute the B-spline's weight for each tap, at a point `fraction` past a whole coordinate."""
    if order == 1:
        return where(tap == 0, 1 - fraction, fraction)
    if order == 2:
        d = where(tap == 0, 0.5 - fraction, 0.5 + fraction)
        return where(tap == 1, 0.75 - fraction * fraction, 0.5 * d * d)
    d = where(tap % 2 == 0, 1 - fraction, fraction)
    return where(tap % 3 == 0, d * d * d, d * d * (d - 2) * 3 + 4) / 6
