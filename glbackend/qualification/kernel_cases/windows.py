"""Kernel cases of convolution and pooling, and of their gradients."""

from collections.abc import Callable
from typing import Any

import glbackend as gl
from glbackend.qualification.kernel_cases.common import (
    IMAGES,
    exact,
    floats,
    integers,
    near,
)

_HALVED, _TIES = floats(2, 16, 15, 16), integers(0, 3, 2, 16, 29, 31, dtype="float32")
_BATCH = floats(8, 16, 14, 15)


def _conv(**options: int) -> Callable[..., Any]:
    return lambda xp, *inputs: xp.nn.conv2d(*inputs, **options)


def _gradients(layer: str, *settings: int, **options: int) -> Callable[..., Any]:
    """Make a function of a layer's inputs and of its result's gradient."""

    def gradients(xp: Any, *inputs: Any) -> Any:
        if xp is not gl:
            return getattr(xp.nn, f"{layer}_gradients")(*inputs, *settings, **options)
        _, pullback = gl.vjp(
            lambda *x: getattr(gl.nn, layer)(*x, *settings, **options), *inputs[:-1]
        )
        return pullback(inputs[-1])

    return gradients


CASES = [
    near("convolution", _conv(padding=1), IMAGES, floats(24, 16, 3, 3), floats(24)),
    near(
        "strided convolution", _conv(stride=2, padding=3), floats(1, 3, 64, 64), floats(32, 3, 7, 7)
    ),
    near("1x1 convolution", _conv(), IMAGES, floats(40, 16, 1, 1)),
    near("grouped convolution", _conv(dilation=2, groups=2), IMAGES, floats(12, 8, 3, 3)),
    near("depthwise convolution", _conv(padding=1, groups=16), IMAGES, floats(16, 1, 3, 3)),
    near("strided depthwise", _conv(stride=2, groups=8), floats(1, 8, 32, 32), floats(8, 1, 5, 5)),
    exact("max pooling", lambda xp, x: xp.nn.max_pool2d(x, 3, 2, 1), IMAGES),
    near("average pooling", lambda xp, x: xp.nn.avg_pool2d(x, 2, 2), IMAGES),
    exact("pooling at stride 3", lambda xp, x: xp.nn.max_pool2d(x, 3, 3, 1), IMAGES),
    near(
        "convolution's gradients",
        _gradients("conv2d", padding=1),
        _BATCH,
        floats(16, 16, 3, 3),
        _BATCH,
    ),
    near(
        "strided gradients",
        _gradients("conv2d", stride=2, padding=1),
        IMAGES,
        floats(16, 16, 3, 3),
        _HALVED,
    ),
    near(
        "depthwise gradients",
        _gradients("conv2d", padding=1, groups=16),
        _BATCH,
        floats(16, 1, 3, 3),
        _BATCH,
    ),
    near("max pooling's gradient", _gradients("max_pool2d", 3, 2, 1), _TIES, _HALVED),
    near(
        "pooling's gradient at stride 3",
        _gradients("max_pool2d", 3, 3, 1),
        _TIES,
        floats(2, 16, 10, 11),
    ),
    near("average pooling's gradient", _gradients("avg_pool2d", 3, 2, 1), IMAGES, _HALVED),
]
