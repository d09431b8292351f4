"""The ops that ONNX Runtime's optimizers put in the place of several standard ones."""

import glbackend as gl
from glbackend import Tensor
from glbackend.onnx.operators import runtime_op
from glbackend.onnx.values import cast, widened


def _biased(x: Tensor, bias: Tensor | None) -> Tensor:
    return widened(x) if bias is None else widened(x) + gl.broadcast_to(bias, x.shape)


@runtime_op("com.microsoft.Gelu")
def gelu(x: Tensor) -> Tensor:
    return gl.gelu(x)


@runtime_op("com.microsoft.BiasGelu")
def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return cast(gl.gelu(_biased(x, bias)), x.dtype)


@runtime_op("com.microsoft.FastGelu")
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return cast(gl.gelu(_biased(x, bias), "tanh"), x.dtype)


@runtime_op("com.microsoft.QuickGelu")
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return cast(widened(x) * gl.sigmoid(widened(x) * alpha), x.dtype)
