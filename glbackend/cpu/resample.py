"""Spline interpolation on NumPy, a block of the result at a time."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.dtypes import FLOAT64, Array, DType
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Block, block_shape
from glbackend.cpu.execute import compute
from glbackend.cpu.pictures import as_numbers, by_blocks, inside_positions, summing_dtype, truncated
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pictures import FAR, Mode, Period, Resample

_TAP_NANOSECONDS = 4.0


class _Tap(NamedTuple):
    """One of the spline's taps along an axis. Its arrays broadcast to the block."""

    distance: Array  # in elements, from the axis's start
    outside: Array | None  # where it shows `cval`
    weight: Array | None


@compute.register
def _resample(operation: Resample, kernel: Kernel, x: Array, cval: Array, *rest: Array) -> Array:
    dtype, flat = summing_dtype(operation.exact), np.ascontiguousarray(x).reshape(-1)
    cval = as_numbers(cval, dtype)
    strides = [prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]

    def compute_block(block: Block) -> Array:
        own = np.ogrid[block]
        start = sum(
            own[axis] * strides[axis] for axis in range(x.ndim) if axis not in operation.axes
        )
        lost: Any = False
        by_axis = []
        for axis, at in zip(operation.axes, _coordinates(operation, block, own, rest), strict=True):
            at, is_lost = _brought_inside(at + operation.margin, x.shape[axis], operation.mode)
            by_axis.append(list(_taps(operation, at, x.shape[axis], strides[axis], dtype)))
            lost = lost | is_lost
        totals = np.zeros(block_shape(block), dtype)
        for taps in product(*by_axis):
            term = flat.take(sum((tap.distance for tap in taps), start)).astype(dtype, copy=False)
            for tap in taps:
                if tap.outside is not None:
                    np.copyto(term, cval, where=tap.outside)
            for tap in taps:
                if tap.weight is not None:
                    term *= tap.weight
            totals += term
        np.copyto(totals, cval, where=lost)
        if kernel.dtype.kind == "f":
            return totals
        return truncated(totals + np.copysign(dtype.type(0.5), totals), kernel.dtype)

    return by_blocks(kernel, compute_block, BLOCK_ELEMENTS // 2, operation.taps * _TAP_NANOSECONDS)


def _coordinates(
    operation: Resample, block: Block, own: Sequence[Array], operands: Sequence[Array]
) -> Iterator[Array]:
    each = operation.operands_an_axis
    for at, axis in enumerate(operation.axes):
        if operation.kind == "given":
            yield as_numbers(operands[at][block], FLOAT64)
            continue
        coordinate, *more = (as_numbers(x, FLOAT64) for x in operands[at * each : (at + 1) * each])
        if operation.kind == "scaled":
            coordinate = (own[axis] + coordinate) * more[0] + more[1]
        for column, factor in zip(operation.columns, more, strict=False):
            coordinate = coordinate + own[column] * factor
        yield coordinate


def _brought_inside(at: Array, size: int, mode: Mode) -> tuple[Array, Array]:
    """Map coordinates into the picture, and flag those whose result is `cval` instead."""
    period = Period.of(mode, size)
    if period is None:
        lost = ~((at >= 0) & (at <= size - 1)) if mode == "constant" else np.isnan(at)
        return np.where(lost, 0, at if mode == "constant" else np.clip(at, -FAR, FAR)), lost
    lost = ~((at >= 1 - FAR) & (at < FAR))
    at = np.where(lost, 0, at)
    outside = np.nonzero((at < 0) | (at > size - 1))
    far = at[outside]
    whole, below = np.floor(far), far < 0
    within = whole % period.length
    shift = within - whole
    if mode == "wrap":
        shift += period.length * (below & (far == whole) & (within == 0))
    turns = (within + (below & (mode == "mirror")) >= size) & (mode in ("mirror", "reflect"))
    at[outside] = np.where(turns, (period.turn - shift) - far, shift + far) if size > 1 else 0
    return at, lost


def _taps(operation: Resample, at: Array, size: int, stride: int, dtype: DType) -> Iterator[_Tap]:
    order = operation.order
    whole = np.floor(at if order % 2 else at + 0.5)
    first = whole.astype(np.intp) - order // 2
    weights = _weights((at - whole).astype(dtype, copy=False), order) if order else [None]
    for number, weight in enumerate(weights):
        positions = first + number
        outside = None
        if operation.mode == "grid-constant":
            outside = (positions < 0) | (positions >= size)
        yield _Tap(inside_positions(positions, size, operation.tap_mode) * stride, outside, weight)


def _weights(y: Array, order: int) -> list[Any]:
    z = 1 - y
    if order == 1:
        return [z, 1 - z]
    if order == 2:
        first, middle = 0.5 * (0.5 - y) * (0.5 - y), 0.75 - y * y
        return [first, middle, 1 - first - middle]
    weights = [z * z * z / 6, *((d * d * (d - 2) * 3 + 4) / 6 for d in (y, z))]
    return [*weights, 1 - weights[0] - weights[1] - weights[2]]
