"""The gradient and vmap rules of `ndimage`'s filters, labels and distances."""

from dataclasses import replace
from functools import partial

from glbackend.api.elementwise import isnan
from glbackend.api.manipulation import concat, flip
from glbackend.api.searching import argmax
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import FLOAT32
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, along, contiguous
from glbackend.graph import build
from glbackend.graph.derivatives import tapes
from glbackend.graph.nodes import Call
from glbackend.kernels.pictures import Correlate, Filter, Mode, Rank, Reach
from glbackend.kernels.regions import Label, Nearest
from glbackend.ndimage.conversions import number_operand
from glbackend.ndimage.regions import label_mask
from glbackend.ndimage.windows import margin_sources, with_margins
from glbackend.transforms.backward import pull_back_through
from glbackend.transforms.batching import mapped_call
from glbackend.transforms.cotangents import moved, zero_outside
from glbackend.transforms.movement import add_slices, take_elements
from glbackend.transforms.resampling import as_floats
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    Harmless,
    Masks,
    RecordedCall,
    batched,
    pullback,
    reach,
)


@pullback.register
def _correlate_pullback(operation: Correlate, step: RecordedCall, g: Tensor) -> Cotangents:
    x, cval, weights = step.operands
    of_x = _transposed(operation, g, weights) if step.wanted[0] else None
    if not step.wanted[2]:
        return [of_x, None, None]
    terms = _windows(operation, x.astype(g.dtype), cval) * g
    return [of_x, None, zero_outside(terms, step.live[0]).sum(tuple(range(-x.ndim, 0))).reshape(-1)]


@reach.register
def _correlate_reach(operation: Correlate, step: RecordedCall, live: Tensor) -> Masks:
    kind, used = "line", record(step.backend, build.constant(1, FLOAT32, (operation.taps,)))
    if operation.kind == "window":
        kind = "window"
        # It skips the taps of weight 0. But a second derivative by such a weight needs its tap.
        used = used if tapes.get() else (step.operands[2] != 0).astype(FLOAT32)
    counting = replace(operation, exact=False, kind=kind)  # type: ignore[arg-type]
    return [Harmless(moved(lambda g: _transposed(counting, g, used), live)), None, None]


def _transposed(operation: Correlate, g: Tensor, weights: Tensor) -> Tensor:
    """Correlate with the weights reversed, and add what falls past an edge to its source."""
    backend, mode = g.device, operation.mode
    folded = () if mode in ("grid-constant", "grid-wrap") else operation.window
    for extent in folded:
        g = _padded(g, extent, "grid-constant", backend.asarray(0, g.dtype))
    window = tuple(x._replace(before=x.size - 1 - x.before) for x in operation.window)
    turned = replace(operation, window=window, mode="grid-constant" if folded else mode)
    backwards = flip(weights) if weights.ndim else weights
    zero = number_operand(0.0, operation.exact)
    g = record(backend, Call(turned, g.shape, g.dtype, (g._node, zero, backwards._node)))
    for axis, size, before in folded:
        end = g.shape[axis] - (size - 1 - before)
        inside = g[along(axis, slice(before, end))]
        margins = concat(
            [g[along(axis, slice(before))], g[along(axis, slice(end, None))]], axis=axis
        )
        sources = margin_sources(Reach(axis, size, before), inside.shape[axis], mode)
        g = inside + add_slices(inside.shape, backend.asarray(sources), margins, axis)
    return g


@pullback.register
def _rank_pullback(operation: Rank, step: RecordedCall, g: Tensor) -> Cotangents:
    (y,) = step.results

    def chosen(x: Tensor, cval: Tensor, *footprint: Tensor) -> list[Tensor]:
        """Take the first tap of each window that has the result's value."""
        taps = _windows(operation, x, cval).reshape(operation.taps, *x.shape)
        wins = (taps == y) | (isnan(taps) & isnan(y))
        for used in footprint:
            wins &= used.reshape(-1, *(1,) * x.ndim) != 0
        return [take_elements(taps, argmax(wins, axis=0, keepdims=True), 0)[0]]

    return pull_back_through(chosen, step, g)


@batched.register
def _filter_batched(operation: Filter, batch: BatchedCall) -> list[Tensor]:
    if not any(batch.mapped[1:]):
        window = tuple(x._replace(axis=x.axis + 1) for x in operation.window)
        return batch.call(replace(operation, window=window), *batch.operands)
    if batch.dtype.kind != "f":
        raise UnsupportedError(f"{operation.name} of integers cannot have weights that are mapped")
    return mapped_call(partial(_weighted, operation), batch.size, batch.operands, batch.mapped)


@batched.register
def _label_batched(operation: Label, batch: BatchedCall) -> list[Tensor]:
    return [label_mask(batch.operands[0], operation.rank, operation.links)]


@batched.register
def _nearest_batched(operation: Nearest, batch: BatchedCall) -> list[Tensor]:
    return batch.call(Nearest(operation.axis + 1), *batch.operands)


def _weighted(operation: Filter, x: Tensor, cval: Tensor, weights: Tensor) -> list[Tensor]:
    """Correlate by multiplying the windows, which also works where the weights are mapped."""
    x = x if x.dtype.kind == "f" else x.astype(weights.dtype)
    taps, count = _windows(operation, x, cval), len(operation.window)
    weights = weights.reshape(*taps.shape[:count], *(1,) * x.ndim)
    used = weights != 0 if getattr(operation, "kind", None) == "window" else True
    return [
        RecordedCall.f.where(used | RecordedCall.f.isfinite(taps), taps * weights, 0).sum(
            tuple(range(count))
        )
    ]


def _windows(operation: Filter, x: Tensor, cval: Tensor) -> Tensor:
    """Make a view with the window around each element of `x`. The window's axes come first."""
    shape, cval = x.shape, as_floats(cval, x.dtype)
    for extent in operation.window:
        x = _padded(x, extent, operation.mode, cval)
    strides = contiguous(x.shape).strides
    sizes, steps = zip(*[(x.size, strides[x.axis]) for x in operation.window], strict=True)
    return record(x.device, build.view(x._node, Layout(sizes + shape, steps + strides)))


def _padded(x: Tensor, extent: Reach, mode: Mode, cval: Tensor) -> Tensor:
    return record(x.device, with_margins(x._node, extent, mode, cval._node))
