"""Linear layers, attention, and the activations that are made of several ops."""

from math import inf

from glbackend.api import statistical
from glbackend.api.activations import sigmoid
from glbackend.api.linear_algebra import factors
from glbackend.api.manipulation import broadcast_to, repeat, reshape
from glbackend.api.ranges import arange
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensors
from glbackend.array.products import in_dtype, wide_matmul
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL
from glbackend.nn.arguments import widened
from glbackend.nn.normalization import softmax


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, with `weight` of shape (outputs, inputs) or (inputs,)."""
    x, weight, *biases = factors("linear", input, weight, *([] if bias is None else [bias]))
    if weight.ndim not in (1, 2) or x.shape[-1:] != weight.shape[-1:]:
        raise ValueError(
            f"linear: weight {weight.shape} is not (outputs, inputs) for input {x.shape}"
        )
    result = wide_matmul(x, weight.mT if weight.ndim == 2 else weight)
    return in_dtype(result + broadcast_to(biases[0], result.shape) if biases else result, x.dtype)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x · sigmoid(x)."""
    x, dtype = widened("silu", input)
    result = in_dtype(x * sigmoid(x), dtype)
    if not inplace:
        return result
    if not isinstance(input, Tensor) or input.dtype != dtype:
        raise TypeError("silu: inplace=True needs a tensor of floats")
    input[...] = result
    return input


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """x if x > 0, else weight · x. `weight` is one number, or one for each channel (axis 1)."""
    x, weight = as_tensors([input, weight])
    if weight.ndim > 1 or (weight.size != 1 and weight.shape != x.shape[1:2]):
        raise ValueError(f"prelu: weight {weight.shape} is not one for each channel of {x.shape}")
    slope = reshape(weight, () if weight.size == 1 else (weight.size, *[1] * (x.ndim - 2)))
    return where(x > 0, x, slope * x)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """softmax(query @ key.mT · scale + mask) @ value, over (..., heads, length, features).

    A bool `attn_mask` is True where a query may look, and a float one is added. A query that may
    look nowhere gives zeros. With `enable_gqa`, several query heads share a key's and a value's.
    """
    name = "scaled_dot_product_attention"
    if dropout_p:
        raise ValueError(f"{name}: dropout_p must be 0, since the layers are for inference")
    if is_causal and attn_mask is not None:
        raise ValueError(f"{name}: give attn_mask or is_causal, not both")
    tensors = factors(name, query, key, value)
    (query, dtype), (key, _), (value, _) = (widened(name, x) for x in tensors)
    if min(x.ndim for x in tensors) < (3 if enable_gqa else 2):
        raise ValueError(f"{name}: shapes {[x.shape for x in tensors]} have too few axes")
    if enable_gqa:
        key, value = (_for_each_head(name, x, query.shape[-3]) for x in (key, value))
    scores = query @ key.mT * (max(query.shape[-1], 1) ** -0.5 if scale is None else scale)
    if is_causal:
        rows, columns = (arange(size, device=query.device) for size in scores.shape[-2:])
        scores = where(columns <= rows[:, None], scores, -inf)
    if attn_mask is None or not scores.size:
        return in_dtype(softmax(scores) @ value, dtype)
    _, mask = as_tensors([query, attn_mask])
    if mask.dtype.kind not in "bf":
        raise TypeError(f"{name}: attn_mask must be bool or float, not {mask.dtype}")
    if mask.dtype == BOOL:
        is_open, scores = mask, where(broadcast_to(mask, scores.shape), scores, -inf)
    else:
        is_open = mask != -inf
        scores = scores + broadcast_to(in_dtype(mask, scores.dtype), scores.shape)
    sees_any = statistical.max(is_open, axis=-1, keepdims=True) if mask.ndim else is_open
    return in_dtype(where(sees_any, softmax(scores) @ value, 0), dtype)


def _for_each_head(name: str, x: Tensor, heads: int) -> Tensor:
    if not x.shape[-3] or heads % x.shape[-3]:
        raise ValueError(f"{name}: {heads} query heads cannot share {x.shape[-3]} heads evenly")
    return repeat(x, heads // x.shape[-3], axis=-3)
