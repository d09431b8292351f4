"""Pooling, with PyTorch's arguments."""

import operator
from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np

from glbackend.api.ranges import arange
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensor
from glbackend.array.composites import with_pullback
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT32, LONG_INTEGERS, REALS, UINT32, DType, Scalar, float_dtype
from glbackend.core.layout import Layout, contiguous
from glbackend.graph import build, reductions
from glbackend.graph.derivatives import tapes
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.pooling import MAX_WINDOW, Pool2d
from glbackend.nn.arguments import per_axis
from glbackend.nn.padding import pad
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import MAXIMUM
from glbackend.ops.record import Op

# One kernel reads every tap of every window. A window of more than 64 taps, which also reads each
# element more than 4 times, is cheaper to reduce one axis at a time.
_SMALL_WINDOW = 64
_FEW_OVERLAPS = 4


def max_pool2d(
    x: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """Take the maximum of each window of an image, as PyTorch's `max_pool2d` does.

    A NaN in a window wins, and padding never does. Integers work too. There is no `return_indices`.

    Args:
        x: ([batch,] channels, height, width).
        kernel_size: the window's size: one integer, or one each for the height and the width.
        stride: the step between windows, in the same form. By default it is `kernel_size`.
        padding: the margin on each side, of at most half the window.
        dilation: the step between a window's elements.
        ceil_mode: keep a last window that hangs over the edge.

    Raises:
        ValueError: x has another shape, an option is out of range, or no window fits.
        TypeError: x is bool or complex.
    """
    x = as_tensor(x)
    slides = _slides("max_pool2d", x, kernel_size, stride, padding, dilation, ceil_mode)
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return reduce_windows("max_pool2d", MAXIMUM, x, slides, lowest, x.dtype)


def avg_pool2d(
    x: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Take the mean of each window of an image, as PyTorch's `avg_pool2d` does.

    Integers give floats, as in a division. The arguments not listed here, and the errors, are those
    of `max_pool2d`.

    Args:
        count_include_pad: count the zeros of `padding` in each mean. What `ceil_mode` lets hang
            beyond the padding never counts.
        divisor_override: divide each sum by this nonzero integer, and not by the count.
    """
    x = as_tensor(x)
    slides = _slides("avg_pool2d", x, kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override is not None and operator.index(divisor_override) == 0:
        raise ValueError("avg_pool2d: divisor_override must not be 0")
    return average_windows("avg_pool2d", x, slides, count_include_pad, divisor_override)


def average_windows(
    name: str, x: Tensor, slides: list["PoolAxis"], with_padding: bool, divisor: int | None = None
) -> Tensor:
    """Average each window over the last axes, of which `slides` describes any number."""

    def total(part: Tensor) -> Tensor:
        return reduce_windows(name, ADD, part, slides, 0, reductions.working_dtype(x._kind))

    if x._weak or x.dtype in (INT32, UINT32):  # float32 has too few digits for these
        upper = x >> 16
        upper = upper + (upper < 0)  # towards zero, so that the parts of a small one do not cancel
        totals = total(upper) * 2**16 + total((x - (upper << 16)).astype(INT32))
    else:
        totals = total(x)
    counts = reduce(np.multiply.outer, [slide.counts(with_padding) for slide in slides])
    if divisor is not None or counts.min() == counts.max():
        means = totals / int(divisor or counts.flat[0])
    else:
        means = totals / x.device.asarray(counts, totals.dtype)
    return x.device.asarray(means, float_dtype(x._kind))


class PoolAxis(NamedTuple):
    """How a pooling window moves along one axis."""

    size: int
    kernel: int
    stride: int
    padding: int  # before the first element
    end_padding: int
    dilation: int
    ceil_mode: bool

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def windows(self) -> int:
        room = self.size + self.padding + self.end_padding - self.reach
        if not self.ceil_mode:
            return room // self.stride + 1
        # No window starts in the padding at the end.
        return min(-(-room // self.stride), (self.size + self.padding - 1) // self.stride) + 1

    @property
    def overlaps(self) -> bool:
        return self.windows > 1 and self.reach > self.stride

    @property
    def margins(self) -> tuple[int, int]:
        end = (self.windows - 1) * self.stride + self.reach
        return self.padding, max(0, end - self.padding - self.size)

    def counts(self, with_padding: bool) -> np.ndarray:
        """Count the elements that each window covers."""
        low, high = (-self.padding, self.end_padding) if with_padding else (0, 0)
        starts = np.arange(self.windows) * self.stride - self.padding
        ends = np.array([low, self.size + high])[:, None]
        first, end = np.clip(-((starts - ends) // self.dilation), 0, self.kernel)
        return end - first


def _slides(
    name: str,
    x: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None,
    padding: int | Sequence[int],
    dilation: int | Sequence[int],
    ceil_mode: bool,
) -> list[PoolAxis]:
    if x.dtype not in REALS:
        raise TypeError(f"{name} takes real numbers, not {x.dtype}")
    if x.ndim not in (3, 4) or 0 in x.shape[-2:]:
        raise ValueError(f"{name} takes images ([batch,] channels, height, width), not {x.shape}")
    x.device._engine.fallbacks.report_dtype(name, x.dtype)
    kernels = per_axis(name, "kernel_size", kernel_size, 1)
    strides = kernels if stride is None else per_axis(name, "stride", stride, 1)
    paddings, dilations = (
        per_axis(name, "padding", padding, 0),
        per_axis(name, "dilation", dilation, 1),
    )
    axes = zip(x.shape[-2:], kernels, strides, paddings, paddings, dilations, strict=True)
    slides = [PoolAxis._make((*axis, ceil_mode)) for axis in axes]
    if any(2 * slide.padding > slide.kernel for slide in slides):
        raise ValueError(f"{name}: padding {paddings} is more than half of kernel_size {kernels}")
    if any(slide.windows < 1 for slide in slides):
        reach = tuple(slide.reach for slide in slides)
        raise ValueError(f"{name}: a window that spans {reach} does not fit in {x.shape[-2:]}")
    return slides


def reduce_windows(
    name: str, op: Op, x: Tensor, slides: list[PoolAxis], neutral: Scalar, dtype: DType
) -> Tensor:
    """Reduce each window with `op`, over the last axes, of which `slides` describes any number."""
    if len(slides) == 1:
        return reduce_windows(name, op, x[..., None, :], [_still(1), *slides], neutral, dtype)[
            ..., 0, :
        ]
    if len(slides) > 2:
        x = reduce_windows(name, op, x, slides[1:], neutral, dtype)
        inner = x.shape[1 - len(slides) :]
        lines = x.reshape(*x.shape[: 1 - len(slides)], prod(inner))
        totals = reduce_windows(name, op, lines, [slides[0], _still(prod(inner))], neutral, dtype)
        return totals.reshape(*totals.shape[:-1], *inner)
    down, across = slides
    shape = (*x.shape[:-2], down.windows, across.windows)
    taps, step = down.kernel * across.kernel, down.stride * across.stride
    most_taps = max(_SMALL_WINDOW, min(_FEW_OVERLAPS * step, MAX_WINDOW))
    if x.size == 0:
        return x._new(build.constant(0, dtype, shape))
    if taps <= most_taps and dtype not in LONG_INTEGERS:
        return _in_one_kernel(name, op, x, down, across, dtype)
    # A reduction's gradient would unfold windows that overlap, and share a maximum's among ties.
    needs_kernel = op is MAXIMUM or any(slide.overlaps for slide in slides)
    fits_kernel = dtype.kind == "f" and max(down.kernel, across.kernel) <= MAX_WINDOW
    if tapes.get() and needs_kernel and fits_kernel:
        rows = _in_one_kernel(name, op, x, _still(down.size), across, dtype)
        return _in_one_kernel(name, op, rows, down, _still(across.windows), dtype)
    return x._new(_by_axes(name, op, x, slides, neutral, dtype))


def _still(size: int) -> PoolAxis:
    """Describe an axis that is not pooled."""
    return PoolAxis(size, 1, 1, 0, 0, 1, False)


def _in_one_kernel(
    name: str, op: Op, x: Tensor, down: PoolAxis, across: PoolAxis, dtype: DType
) -> Tensor:
    operation = Pool2d(
        name,
        op,
        (down.kernel, across.kernel),
        (down.stride, across.stride),
        (down.padding, across.padding),
        (down.dilation, across.dilation),
    )
    shape = (*x.shape[:-2], down.windows, across.windows)
    return x._new(Call(operation, shape, dtype, (build.cast(x._node, dtype),)))


def _by_axes(
    name: str, op: Op, x: Tensor, slides: list[PoolAxis], neutral: Scalar, dtype: DType
) -> Node:
    """Pool with two reductions: one down each window's rows, and one across."""
    margins = (*slides[1].margins, *slides[0].margins)
    node = (pad(x, margins, value=neutral) if any(margins) else x)._node
    # Going across first is slower, but gives a tie to the element that comes first in its rows.
    picks = op is MAXIMUM and bool(tapes.get())
    for axis in (-1, -2) if picks else (-2, -1):
        slide = slides[axis]
        shape, strides = list(node.shape), list(contiguous(node.shape).strides)
        step = strides[axis]
        shape[axis], strides[axis] = slide.windows, step * slide.stride
        windows = Layout((slide.kernel, *shape), (step * slide.dilation, *strides))
        taps = x._new(build.view(node, windows))
        total = reductions.reduce(name, op, taps._node, (0,), dtype)
        if picks:
            total = with_pullback(name, x._new(total), [taps], _to_the_first)._node
        node = build.reshape(total, tuple(shape))
    return node


def _to_the_first(step: Any, g: Tensor) -> list[Tensor]:
    """Send each window's cotangent to its first maximum, as PyTorch does."""
    (taps,) = step.operands
    numbers = arange(len(taps), device=g.device).reshape(-1, *[1] * (g.ndim - 1))
    return [where(numbers == taps.argmax(axis=0), g, 0)]
