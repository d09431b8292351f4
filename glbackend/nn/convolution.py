"""Convolution, with PyTorch's arguments."""

import operator
from collections.abc import Sequence

from glbackend.api.linear_algebra import factors
from glbackend.api.manipulation import reshape
from glbackend.array.products import in_dtype, sum_of_products
from glbackend.array.tensor import Tensor, record
from glbackend.core.layout import Shape, as_shape
from glbackend.graph import build
from glbackend.kernels.products import Conv2d, Pair
from glbackend.nn.arguments import pair


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """Slides `weight` (outputs, channels / groups, rows, columns), unflipped, over NCHW or CHW `x`.

    `stride`, `padding` and `dilation` are one number, or one each for the height and the width.
    `padding` adds zeros; "valid" adds none, and "same" as many as keep the size.
    """
    (x, weight, *biases), dtype = factors("conv2d", x, weight, *([] if bias is None else [bias]))
    groups = operator.index(groups)
    _check_shapes(x.shape, weight.shape, groups)
    if biases and biases[0].shape != weight.shape[:1]:
        raise ValueError(f"conv2d: bias must have shape {weight.shape[:1]}, not {biases[0].shape}")
    strides = pair("conv2d", "stride", stride, 1)
    dilations = pair("conv2d", "dilation", dilation, 1)
    reach = [(size - 1) * step + 1 for size, step in zip(weight.shape[2:], dilations, strict=True)]
    margins = _margins(padding, reach, strides)
    padded = [size + margin for size, margin in zip(x.shape[-2:], margins, strict=True)]
    if padded[0] < reach[0] or padded[1] < reach[1]:
        raise ValueError(
            f"conv2d: the filter spans {tuple(reach)}, more than the padded input's {tuple(padded)}"
        )
    height, width = ((padded[axis] - reach[axis]) // strides[axis] + 1 for axis in range(2))
    images = x._node if x.ndim == 4 else build.reshape(x._node, (1, *x.shape))
    shape = as_shape((images.shape[0], weight.shape[0], height, width))
    operation = Conv2d(strides, (margins[0] // 2, margins[1] // 2), dilations, groups)
    result = record(x.device, sum_of_products(operation, shape, images, weight._node))
    if biases:  # before the sum is narrowed, so that float16 is rounded once
        result = result + reshape(biases[0], (weight.shape[0], 1, 1))
    return in_dtype(result if x.ndim == 4 else reshape(result, shape[1:]), dtype)


def _check_shapes(images: Shape, filters: Shape, groups: int) -> None:
    if len(images) not in (3, 4):
        raise ValueError(
            f"conv2d takes x of shape ([batch,] channels, height, width), not {images}"
        )
    if len(filters) != 4 or 0 in filters[2:]:
        raise ValueError(
            f"conv2d takes weight of shape (outputs, channels / groups, rows, columns), with at "
            f"least one row and column, not {filters}"
        )
    if groups < 1 or filters[0] % groups:
        raise ValueError(f"conv2d cannot split {filters[0]} outputs into groups={groups}")
    if images[-3] != filters[1] * groups:
        raise ValueError(
            f"conv2d: weight {filters} with groups={groups} needs {filters[1] * groups} channels, "
            f"but x {images} has {images[-3]}; channels come before the height and the width"
        )


def _margins(padding: int | Sequence[int] | str, reach: list[int], strides: Pair) -> Pair:
    """The zeros along each axis, both ends together. An odd one goes at the end."""
    if not isinstance(padding, str):
        above, beside = pair("conv2d", "padding", padding, 0)
        return 2 * above, 2 * beside
    if padding == "valid":
        return 0, 0
    if padding != "same":
        raise ValueError(f'conv2d: padding must be numbers, "same" or "valid", not {padding!r}')
    if strides != (1, 1):
        raise ValueError(f'conv2d: padding="same" needs a stride of 1, not {strides}')
    return reach[0] - 1, reach[1] - 1
