"""Convolution, with PyTorch's arguments."""

import operator
from collections.abc import Sequence
from functools import reduce
from math import prod

from glbackend.api.linear_algebra import as_factors
from glbackend.api.manipulation import moveaxis, reshape
from glbackend.array.products import in_dtype, sum_of_products
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import DType
from glbackend.core.layout import Shape, as_shape
from glbackend.kernels.products import Conv2d
from glbackend.nn.arguments import per_axis
from glbackend.nn.padding import pad

Margins = Sequence[tuple[int, int]]  # before and after, for each spatial axis

_SIZES = {1: "length", 2: "height, width"}


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve along one axis, as PyTorch's `conv1d` does.

    `input` is ([batch,] channels, length), and `weight` is (outputs, channels / groups, taps). The
    other arguments and the errors are those of `conv2d`.
    """
    return _layer("conv1d", 1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters over images without flipping them, as PyTorch's `conv2d` does.

    float16 is summed in float32 and rounded once. Integers are exact, and wrap.

    Args:
        x: ([batch,] channels, height, width).
        weight: (outputs, channels / groups, rows, columns).
        bias: (outputs,).
        stride: the step between windows: one integer, or one each for the height and the width.
        padding: the zeros on each side, in the same form. "valid" adds none, and "same", which
            needs a stride of 1, adds as many as keep the size.
        dilation: the step between a filter's taps, in the same form.
        groups: split the channels and the outputs into this many independent groups.

    Returns:
        A tensor of shape ([batch,] outputs, new height, new width).

    Raises:
        ValueError: the shapes do not fit each other or `groups`, an option is out of range, or the
            filter is larger than the padded image.
        TypeError: the operands are all bool.
    """
    return _layer("conv2d", 2, x, weight, bias, stride, padding, dilation, groups)


def _layer(
    name: str,
    axes: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int | Sequence[int],
    padding: int | Sequence[int] | str,
    dilation: int | Sequence[int],
    groups: int,
) -> Tensor:
    x, weight, *biases = as_factors(name, x, weight, *([] if bias is None else [bias]))
    dtype = x.dtype
    check_ranks(name, axes, x.shape, weight.shape, "outputs, channels / groups")
    strides = per_axis(name, "stride", stride, 1, axes)
    dilations = per_axis(name, "dilation", dilation, 1, axes)
    margins = _margins(name, padding, spans(weight.shape[2:], dilations), strides)
    images = x if x.ndim == axes + 2 else x[None]
    sums = convolve_batch(name, images, weight, strides, margins, dilations, operator.index(groups))
    result = with_bias(name, sums, biases[0] if biases else None, dtype)
    return result if images is x else reshape(result, result.shape[1:])


def check_ranks(name: str, axes: int, images: Shape, filters: Shape, leading: str) -> None:
    sizes = _SIZES.get(axes, f"{axes} sizes")
    if len(images) not in (axes + 1, axes + 2):
        raise ValueError(f"{name} takes x of shape ([batch,] channels, {sizes}), not {images}")
    if len(filters) != axes + 2 or 0 in filters[2:]:
        taps = "rows, columns" if axes == 2 else sizes
        least = "one row and column" if axes == 2 else "one tap"
        raise ValueError(
            f"{name} takes weight of shape ({leading}, {taps}), with at least {least}, "
            f"not {filters}"
        )


def spans(kernel: Sequence[int], dilations: Sequence[int]) -> Shape:
    """Count the input elements that a dilated filter spans along each axis."""
    return tuple((size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True))


def with_bias(name: str, sums: Tensor, bias: Tensor | None, dtype: DType) -> Tensor:
    """Add the bias, and only then convert to `dtype`, so that float16 is rounded once."""
    if bias is not None:
        if bias.shape != sums.shape[1:2]:
            raise ValueError(f"{name}: bias must have shape {sums.shape[1:2]}, not {bias.shape}")
        sums = sums + reshape(bias, (bias.size, *[1] * (sums.ndim - 2)))
    return in_dtype(sums, dtype)


def convolve_batch(
    name: str,
    x: Tensor,
    weight: Tensor,
    strides: Shape,
    margins: Margins,
    dilations: Shape,
    groups: int,
) -> Tensor:
    """Convolve a batch over any number of spatial axes. The result has the accumulator's dtype."""
    _check_channels(name, x.shape, weight.shape, groups)
    reach = spans(weight.shape[2:], dilations)
    padded = tuple(size + sum(ends) for size, ends in zip(x.shape[2:], margins, strict=True))
    if any(map(operator.lt, padded, reach)):
        raise ValueError(f"{name}: the filter spans {reach}, more than the padded input's {padded}")
    sizes = [(n - span) // step + 1 for n, span, step in zip(padded, reach, strides, strict=True)]
    shape = as_shape((x.shape[0], weight.shape[0], *sizes))
    if len(sizes) == 1:
        x, weight = (reshape(t, (*t.shape[:2], 1, t.shape[2])) for t in (x, weight))
        row = convolve_batch(
            name, x, weight, (1, *strides), [(0, 0), *margins], (1, *dilations), groups
        )
        return reshape(row, shape)
    if len(sizes) == 2:
        operation = Conv2d(
            (strides[0], strides[1]),
            (margins[0][0], margins[1][0]),
            (dilations[0], dilations[1]),
            groups,
        )
        return x._new(sum_of_products(operation, shape, x._node, weight._node))
    # The first spatial axis joins the batch, and each of the filter's layers is one convolution.
    x = moveaxis(pad(x, [0, 0] * (len(sizes) - 1) + [*margins[0]]), 2, 1)
    layers = []
    for tap in range(weight.shape[2]):
        seen = x[:, tap * dilations[0] :: strides[0]][:, : sizes[0]]
        batch = reshape(seen, (prod(seen.shape[:2]), *seen.shape[2:]))
        filters = weight[:, :, tap]
        layers.append(
            convolve_batch(name, batch, filters, strides[1:], margins[1:], dilations[1:], groups)
        )
    total = reduce(operator.add, layers)
    return moveaxis(reshape(total, (shape[0], sizes[0], *total.shape[1:])), 1, 2)


def _check_channels(name: str, images: Shape, filters: Shape, groups: int) -> None:
    if groups < 1 or filters[0] % groups:
        raise ValueError(f"{name} cannot split {filters[0]} outputs into groups={groups}")
    if images[1] != filters[1] * groups:
        sizes = "the height and the width" if len(images) == 4 else "the other sizes"
        raise ValueError(
            f"{name}: weight {filters} with groups={groups} needs {filters[1] * groups} channels, "
            f"but x {images} has {images[1]}; channels come before {sizes}"
        )


def _margins(
    name: str, padding: int | Sequence[int] | str, reach: Shape, strides: Shape
) -> Margins:
    """Count the zeros before and after each axis. For "same", an odd one goes at the end."""
    if not isinstance(padding, str):
        return [(width, width) for width in per_axis(name, "padding", padding, 0, len(reach))]
    if padding == "valid":
        return [(0, 0)] * len(reach)
    if padding != "same":
        raise ValueError(f'{name}: padding must be numbers, "same" or "valid", not {padding!r}')
    if max(strides) > 1:
        raise ValueError(f'{name}: padding="same" needs a stride of 1, not {strides}')
    return [((span - 1) // 2, span // 2) for span in reach]
