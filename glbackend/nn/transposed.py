"""Transposed convolution: a matrix product gives each input's patch, and the patches are added."""

import operator
from collections.abc import Sequence
from math import prod

from glbackend.api import statistical
from glbackend.api.linear_algebra import as_factors
from glbackend.api.manipulation import reshape
from glbackend.array.products import wide_matmul
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Layout, Shape, along
from glbackend.graph import build
from glbackend.nn.arguments import per_axis
from glbackend.nn.convolution import Margins, check_ranks, with_bias
from glbackend.nn.padding import pad


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    """Apply a transposed convolution along one axis, as PyTorch's `conv_transpose1d` does.

    `input` is ([batch,] channels, length), and `weight` is (channels, outputs / groups, taps). The
    other arguments and the errors are those of `conv_transpose2d`.
    """
    return _layer(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    """Apply a transposed convolution to images, as PyTorch's `conv_transpose2d` does.

    Each input element adds a scaled copy of its filter to the result.

    Args:
        input: ([batch,] channels, height, width).
        weight: (channels, outputs / groups, rows, columns).
        bias: (outputs,).
        stride: the step between the copies: one integer, or one each for height and width.
        padding: how much to cut from both ends of the result, in the same form.
        output_padding: how much to add at the far end. It is less than `stride` or `dilation`.
        groups: split the channels and the outputs into this many independent groups.
        dilation: the step between a filter's taps.

    Raises:
        ValueError: the shapes do not fit each other or `groups`, an option is out of range, or
            `padding` leaves nothing.
    """
    return _layer(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


def _layer(
    axes: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int | Sequence[int],
    padding: int | Sequence[int],
    output_padding: int | Sequence[int],
    groups: int,
    dilation: int | Sequence[int],
) -> Tensor:
    name = f"conv_transpose{axes}d"
    x, weight, *biases = as_factors(name, x, weight, *([] if bias is None else [bias]))
    dtype = x.dtype
    check_ranks(name, axes, x.shape, weight.shape, "channels, outputs / groups")
    strides = per_axis(name, "stride", stride, 1, axes)
    dilations = per_axis(name, "dilation", dilation, 1, axes)
    cuts = per_axis(name, "padding", padding, 0, axes)
    extras = per_axis(name, "output_padding", output_padding, 0, axes)
    if any(extra >= max(steps) for extra, *steps in zip(extras, strides, dilations, strict=True)):
        raise ValueError(f"{name}: output_padding {extras} must be less than stride or dilation")
    crops = [(cut, cut - extra) for cut, extra in zip(cuts, extras, strict=True)]
    images = x if x.ndim == axes + 2 else x[None]
    sums = convolve_transposed(
        name, images, weight, strides, crops, dilations, operator.index(groups)
    )
    result = with_bias(name, sums, biases[0] if biases else None, dtype)
    return result if images is x else reshape(result, result.shape[1:])


def convolve_transposed(
    name: str,
    x: Tensor,
    weight: Tensor,
    strides: Shape,
    crops: Margins,
    dilations: Shape,
    groups: int,
) -> Tensor:
    """Transpose-convolve a batch over any number of axes, and keep the accumulator's dtype."""
    batch, channels, *sizes = x.shape
    if groups < 1 or channels % groups or channels != weight.shape[0] or 0 in sizes:
        raise ValueError(
            f"{name}: weight {weight.shape} with groups={groups} does not fit x {x.shape}"
        )
    each = channels // groups
    filters = reshape(weight, (groups, each, prod(weight.shape[1:]))).mT
    patches = wide_matmul(filters, reshape(x, (batch, groups, each, prod(sizes))))
    patches = reshape(patches, (batch, groups * weight.shape[1], *weight.shape[2:], *sizes))
    return overlap_add(name, patches, strides, crops, dilations)


def overlap_add(
    name: str, patches: Tensor, strides: Shape, crops: Margins, dilations: Shape
) -> Tensor:
    """Add up overlapping `patches` (batch, channels, taps..., places...), and crop the result.

    A negative crop adds zeros.
    """
    axis = 1 + len(strides)  # where an axis's elements lie, once its taps are gone
    for stride, dilation, (before, after) in zip(strides, dilations, crops, strict=True):
        length = (patches.shape[axis + 1] - 1) * stride + (patches.shape[2] - 1) * dilation + 1
        if length - before - after < 1:
            raise ValueError(
                f"{name}: padding {(before, after)} leaves nothing of {length} elements"
            )
        patches = _added(patches, axis + 1, stride, dilation)
        missing = max(length - after - patches.shape[axis], 0)
        if before < 0 or missing:
            patches = pad(patches, (0, 0) * (patches.ndim - 1 - axis) + (max(-before, 0), missing))
        first = max(before, 0)
        patches = patches[along(axis, slice(first, first + length - before - after))]
    return patches


def _added(patches: Tensor, axis: int, stride: int, dilation: int) -> Tensor:
    """Overlap-add the taps of axis 2 at the places of `axis`, up to a multiple of `stride`.

    The other axes keep their order, so that nothing is transposed in memory.
    """
    shape = patches.shape
    outer, middle, inner = prod(shape[:2]), prod(shape[3:axis]), prod(shape[axis + 1 :])
    taps, places = shape[2] * dilation, shape[axis]
    if dilation > 1:
        patches = pad(
            reshape(patches, (outer, shape[2], 1, prod(shape[3:]))), (0, 0, 0, dilation - 1)
        )
    lines = reshape(patches, (outer, taps, middle, places, inner))
    overlaps = -(-taps // stride)
    width = places + overlaps - 1
    if taps != stride:
        lines = pad(lines, (0, 0, 0, overlaps - 1, 0, 0, 0, overlaps * stride - taps))
    # Tap j * stride + r of place q lands on element (q + j) * stride + r. So the rows of each j are
    # read one place further back, where the zeros at the end of the row before lie.
    tap = middle * width * inner
    skewed = Layout(
        (overlaps, outer, middle, width, stride, inner),
        (stride * tap - inner, overlaps * stride * tap, width * inner, inner, tap, 1),
    )
    terms = lines._new(build.view(lines._node, skewed))
    total = statistical.sum(terms, axis=0, dtype=terms.dtype)._as(Tensor, lines._weak)
    return reshape(total, (*shape[:2], *shape[3:axis], width * stride, *shape[axis + 1 :]))
