"""Linear layers, and the activations that are made of several ops."""

from glbackend.api.activations import sigmoid
from glbackend.api.linear_algebra import as_factors
from glbackend.api.manipulation import broadcast_to, reshape
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensors
from glbackend.array.products import in_dtype, wide_matmul
from glbackend.array.tensor import Tensor
from glbackend.nn.arguments import check_updatable, in_working_dtype


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute input @ weight.T + bias, as PyTorch's `linear` does.

    Args:
        input: (..., inputs).
        weight: (outputs, inputs), or (inputs,) for a result with no last axis.
        bias: broadcasts to the result, usually as (outputs,).

    Raises:
        ValueError: the shapes do not fit each other.
    """
    x, weight, *biases = as_factors("linear", input, weight, *([] if bias is None else [bias]))
    if weight.ndim not in (1, 2) or x.shape[-1:] != weight.shape[-1:]:
        raise ValueError(
            f"linear: weight {weight.shape} is not (outputs, inputs) for input {x.shape}"
        )
    result = wide_matmul(x, weight.mT if weight.ndim == 2 else weight)
    return in_dtype(result + broadcast_to(biases[0], result.shape) if biases else result, x.dtype)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Compute x · sigmoid(x), which is also called swish. With `inplace`, write it to `input`.

    Raises:
        TypeError: `inplace` is set, and `input` is not a tensor of floats.
    """
    x, dtype = in_working_dtype("silu", input)
    result = in_dtype(x * sigmoid(x), dtype)
    if not inplace:
        return result
    check_updatable("silu", "input", input)
    input[...] = result
    return input


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Give x where x > 0, and weight · x elsewhere, as PyTorch's `prelu` does.

    Args:
        weight: one number, or one for each channel (axis 1).

    Raises:
        ValueError: `weight` has another shape.
    """
    x, weight = as_tensors([input, weight])
    if weight.ndim > 1 or (weight.size != 1 and weight.shape != x.shape[1:2]):
        raise ValueError(f"prelu: weight {weight.shape} is not one for each channel of {x.shape}")
    slope = reshape(weight, () if weight.size == 1 else (weight.size, *[1] * (x.ndim - 2)))
    return where(x > 0, x, slope * x)
