"""Convolution and pooling, over any number of spatial axes."""

from collections.abc import Mapping, Sequence
from math import inf, prod
from typing import Any, Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.array.tensor import record
from glbackend.core.layout import Layout, contiguous
from glbackend.graph import build
from glbackend.nn.convolution import Margins, check_ranks, convolve_batch, spans, with_bias
from glbackend.nn.grid_sampling import weighted_neighbours
from glbackend.nn.pooling import PoolAxis, average_windows, reduce_windows
from glbackend.nn.transposed import convolve_transposed, overlap_add
from glbackend.onnx.operators import Flag, op
from glbackend.onnx.ops.indexing import coordinates, requiring
from glbackend.onnx.values import Ints, cast
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import MAXIMUM

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


def _each(name: str, given: Ints, axes: int, default: int) -> Ints:
    """Check an attribute that has a number for each axis. Its default is also its least value."""
    if given and (len(given) != axes or min(given) < default):
        raise ValueError(f"{name} must be {axes} numbers from {default}, not {given}")
    return given or (default,) * axes


def _explicit(pads: Ints, axes: int, auto_pad: str = "NOTSET") -> Margins:
    if any(pads) and auto_pad != "NOTSET":
        raise ValueError(f"it has both pads {pads} and auto_pad {auto_pad}")
    pads = _each("pads", pads, 2 * axes, 0)
    return list(zip(pads[:axes], pads[axes:], strict=True))


def _halves(totals: Sequence[int], auto_pad: str) -> Margins:
    """Split each axis's padding in two. SAME_UPPER puts an odd element last, other modes first."""
    return [
        (n // 2, n - n // 2) if auto_pad == "SAME_UPPER" else (n - n // 2, n // 2) for n in totals
    ]


def slides_of(
    sizes: Ints,
    kernel: Ints,
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    auto_pad: str,
    ceil_mode: int = 0,
) -> list[PoolAxis]:
    """Work out from a node's attributes how its window moves along each spatial axis."""
    axes = len(sizes)
    kernel, strides = _each("kernel_shape", kernel, axes, 1), _each("strides", strides, axes, 1)
    dilations, margins = _each("dilations", dilations, axes, 1), _explicit(pads, axes, auto_pad)
    if auto_pad.startswith("SAME"):
        each = zip(sizes, strides, spans(kernel, dilations), strict=True)
        margins = _halves([max(span - 1 - (n - 1) % step, 0) for n, step, span in each], auto_pad)
    rounds_up = bool(ceil_mode) and auto_pad == "NOTSET"
    slides = [
        PoolAxis(sizes[at], kernel[at], strides[at], *margins[at], dilations[at], rounds_up)
        for at in range(axes)
    ]
    if not slides or any(slide.windows < 1 for slide in slides):
        raise ValueError(f"a window that spans {spans(kernel, dilations)} does not fit in {sizes}")
    return slides


def _kernel(x: Tensor, weight: Tensor, kernel_shape: Ints) -> Ints:
    check_ranks("it", x.ndim - 2, x.shape, weight.shape, "channels, channels")
    if kernel_shape and kernel_shape != weight.shape[2:]:
        raise ValueError(f"kernel_shape {kernel_shape} is not that of the weight, {weight.shape}")
    return weight.shape[2:]


@op("Conv")
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    group: int = 1,
    dilations: Ints = (),
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    kernel = _kernel(x, weight, kernel_shape)
    slides = slides_of(x.shape[2:], kernel, strides, dilations, pads, auto_pad)
    strides, dilations = zip(*((slide.stride, slide.dilation) for slide in slides), strict=True)
    margins = [(slide.padding, slide.end_padding) for slide in slides]
    sums = convolve_batch("convolution", x, weight, strides, margins, dilations, group)
    return with_bias("convolution", sums, bias, x.dtype)


@op("ConvTranspose")
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: Ints = (),
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    sizes, axes = x.shape[2:], x.ndim - 2
    strides, dilations = _each("strides", strides, axes, 1), _each("dilations", dilations, axes, 1)
    extras = _each("output_padding", output_padding, axes, 0)
    reach = spans(_kernel(x, weight, kernel_shape), dilations)
    full = [(sizes[at] - 1) * strides[at] + reach[at] + extras[at] for at in range(axes)]
    crops = _explicit(pads, axes, auto_pad)
    if output_shape or auto_pad.startswith("SAME"):
        wanted = output_shape[-axes:] or [n * step for n, step in zip(sizes, strides, strict=True)]
        totals = [a - b for a, b in zip(full, wanted, strict=True)]
        halves = _halves([max(total, 0) for total in totals], auto_pad)
        crops = [
            (before, total - before) for (before, _), total in zip(halves, totals, strict=True)
        ]
    crops = [(before, after - extra) for (before, after), extra in zip(crops, extras, strict=True)]
    sums = convolve_transposed("convolution", x, weight, strides, crops, dilations, group)
    return with_bias("convolution", sums, bias, x.dtype)


@op("Col2Im")
def columns_to_image(
    x: Tensor,
    sizes: Ints,
    block: Ints,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    slides = slides_of(sizes, block, strides, dilations, pads, "NOTSET")
    patches = x.reshape(len(x), x.shape[1] // prod(block), *block, *(s.windows for s in slides))
    strides, dilations = zip(*((slide.stride, slide.dilation) for slide in slides), strict=True)
    crops = [(s.padding, (s.windows - 1) * s.stride + s.reach - s.padding - s.size) for s in slides]
    return cast(overlap_add("Col2Im", widen_half(patches), strides, crops, dilations), x.dtype)


@op("DeformConv")
def deform_conv(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int,
    offset_group: int,
    dilations: Ints = (),
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    kernel = _kernel(x, weight, kernel_shape)
    slides = slides_of(x.shape[2:], kernel, strides, dilations, pads, "NOTSET")
    batch, axes, sizes = len(x), len(slides), tuple(slide.windows for slide in slides)
    shape, members = (*kernel, *sizes), batch * offset_group
    offsets = widen_half(offsets).reshape(members, prod(kernel), axes, *sizes)
    points = [
        offsets[:, :, at].reshape(members, *shape)
        + (
            coordinates(shape, at) * s.dilation
            + coordinates(shape, axes + at) * s.stride
            - s.padding
        )
        for at, s in enumerate(slides)
    ]
    images = widen_half(x).reshape(members, x.shape[1] // offset_group, *x.shape[2:])
    columns = gl.sum(weighted_neighbours(images, points, "bilinear", "zeros", False), axis=2)
    if mask is not None:
        columns = columns * mask.reshape(members, 1, *shape)
    filters = widen_half(weight).reshape(group, len(weight) // group, prod(weight.shape[1:]))
    sums = filters @ columns.reshape(batch, group, filters.shape[2], prod(sizes))
    return with_bias("convolution", sums.reshape(batch, len(weight), *sizes), bias, x.dtype)


@op("MaxPool")
def max_pool(
    x: Tensor,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    ceil_mode: Flag = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: Flag = 0,
    strides: Ints = (),
    outputs: int,
) -> list[Tensor]:
    slides = slides_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    real = x if x.dtype.kind == "f" else cast(x, gl.float32)  # its integers have 8 bits
    peaks = reduce_windows("MaxPool", MAXIMUM, real, slides, -inf, real.dtype)
    if outputs == 1:
        return [gl.convert(peaks, x.dtype)]
    places = gl.arange(x.size).reshape(x.shape)
    seen = _windows(real, slides, -inf)
    candidates = gl.where(
        (seen == peaks) | gl.isnan(seen), _windows(places, slides, x.size), x.size
    )
    first = gl.min(candidates, axis=tuple(range(len(slides))))
    if storage_order:
        by_columns = places.reshape(*x.shape[:2], *x.shape[:1:-1])
        first = gl.take(by_columns.transpose(0, 1, *range(x.ndim - 1, 1, -1)), first)
    return [gl.convert(peaks, x.dtype), cast(first, gl.int64)]


def _windows(x: Tensor, slides: list[PoolAxis], filling: float) -> Tensor:
    """Pad `x`, and view its windows as (taps..., batch, channels, windows...)."""
    x = gl.nn.pad(x, [width for slide in slides[::-1] for width in slide.margins], value=filling)
    whole = contiguous(x.shape).strides
    each = list(zip(slides, whole[2:], strict=True))
    shape = (*(s.kernel for s in slides), *x.shape[:2], *(s.windows for s in slides))
    strides = (*(s.dilation * n for s, n in each), *whole[:2], *(s.stride * n for s, n in each))
    return record(x.device, build.view(x._node, Layout(shape, strides)))


def _is_disputed(given: Mapping[str, Any]) -> bool:
    """Tell whether ONNX's tests count what hangs over the edge, which ONNX Runtime never does."""
    is_dilated = max(given.get("dilations", ()), default=1) > 1
    return bool(is_dilated and given.get("ceil_mode") and given.get("count_include_pad"))


@op("AveragePool", refuses={"ceil_mode, count_include_pad and dilations together": _is_disputed})
def average_pool(
    x: Tensor,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    count_include_pad: Flag,
    ceil_mode: Flag = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    slides = slides_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    return average_windows("AveragePool", x, slides, bool(count_include_pad))


@op("LpPool")
def lp_pool(
    x: Tensor,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    p: int,
    ceil_mode: Flag = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    slides = slides_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    powers = abs(widen_half(x)) ** p
    return cast(reduce_windows("LpPool", ADD, powers, slides, 0, powers.dtype) ** (1 / p), x.dtype)


@op("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return gl.mean(x, axis=tuple(range(2, x.ndim)), keepdims=True)


@op("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return gl.max(x, axis=tuple(range(2, x.ndim)), keepdims=True)


@op("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: int) -> Tensor:
    return gl.linalg.vector_norm(x, axis=tuple(range(2, x.ndim)), keepdims=True, ord=p)


@op("MaxUnpool")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    shape: Ints | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    axes = x.ndim - 2
    if shape is None:
        steps, margins = _each("strides", strides, axes, 1), _explicit(pads, axes)
        each = zip(x.shape[2:], steps, kernel_shape, margins, strict=True)
        shape = (*x.shape[:2], *((n - 1) * step + taps - sum(ends) for n, step, taps, ends in each))
    result = gl.zeros(prod(shape), dtype=x.dtype)
    result[indices.reshape(x.shape)] = x
    return requiring(result.reshape(shape), indices < 0, "MaxUnpool's indices must not be negative")
