"""Matrix products, and the ops whose definitions are built on them."""

import glbackend as gl
import glbackend.numpy as gnp
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.onnx.operators import from_body, op
from glbackend.onnx.values import cast

from_body("ai.onnx.preview.FlexAttention", dtypes=["softmax_precision"])
from_body("CausalConvWithState", activation=("none", "silu", "swish"))
from_body("GroupedMatMul")
from_body("LinearAttention", update_rule=("linear", "gated", "delta", "gated_delta"))
from_body("RotaryEmbedding", interleaved=(0, 1))


@op("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@op("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    if b.ndim != 2:
        raise ValueError(f"B must be a matrix, not {b.shape}")
    left, right = a.mT if transA and a.ndim > 1 else a, b.mT if transB else b
    result = _scaled(widen_half(left) @ widen_half(right), alpha)
    if c is not None and beta:
        result = result + gl.broadcast_to(_scaled(widen_half(c), beta), result.shape)
    return cast(result, a.dtype)


def _scaled(x: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return x
    if x.dtype.kind == "f":
        return x * factor
    return x * int(factor) if factor.is_integer() else cast(x, gl.float64) * factor


@op("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    first = operands[0]
    return gl.asarray(gnp.einsum(equation, *operands), first.dtype, device=first.device)


@op("Det")
def determinant(x: Tensor) -> Tensor:
    """Find determinants by Gaussian elimination with partial pivoting, which stays on shaders."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(f"it takes square matrices, not {x.shape}")
    rest, result = widen_half(x), gl.ones(x.shape[:-2], dtype=widen_half(x).dtype)
    for size in range(x.shape[-1], 1, -1):
        chosen = gl.argmax(abs(rest[..., :1]), axis=-2, keepdims=True)
        top = gl.take_along_axis(rest, chosen, axis=-2)
        below = gl.where(gl.arange(1, size)[:, None] == chosen, rest[..., :1, :], rest[..., 1:, :])
        pivot = top[..., :1]
        rest = below[..., 1:] - below[..., :1] / gl.where(pivot == 0, 1, pivot) * top[..., 1:]
        result = result * gl.where(chosen == 0, pivot, -pivot)[..., 0, 0]
    return cast(result * rest[..., 0, 0] if x.shape[-1] else result, x.dtype)
