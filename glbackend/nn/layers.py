"""Linear layers, and the activations that are made of several ops."""

from glbackend.api.activations import sigmoid
from glbackend.api.linear_algebra import as_factors
from glbackend.api.manipulation import broadcast_to, reshape
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensors
from glbackend.array.products import in_dtype, wide_matmul
from glbackend.array.tensor import Tensor
from glbackend.nn.arguments import in_working_dtype


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, with `weight` of shape (outputs, inputs) or (inputs,)."""
    x, weight, *biases = as_factors("linear", input, weight, *([] if bias is None else [bias]))
    if weight.ndim not in (1, 2) or x.shape[-1:] != weight.shape[-1:]:
        raise ValueError(
            f"linear: weight {weight.shape} is not (outputs, inputs) for input {x.shape}"
        )
    result = wide_matmul(x, weight.mT if weight.ndim == 2 else weight)
    return in_dtype(result + broadcast_to(biases[0], result.shape) if biases else result, x.dtype)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x · sigmoid(x)."""
    x, dtype = in_working_dtype("silu", input)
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
