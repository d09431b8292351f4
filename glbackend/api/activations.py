"""The activation functions of neural networks."""

from glbackend.array.arguments import apply
from glbackend.array.tensor import Tensor
from glbackend.ops import activations, gaussian


def clipped_relu(x: Tensor, /, cap: float = 6.0) -> Tensor:
    """Limit x to the range from 0 to `cap`. The default is ReLU6.

    Raises:
        ValueError: `cap` is negative or NaN.
    """
    return apply(activations.CLIPPED_RELU, x, cap=cap)


def elu(x: Tensor, /, alpha: float = 1.0) -> Tensor:
    """Give x where x > 0, and alpha · (e^x - 1) elsewhere.

    Raises:
        ValueError: `alpha` is not finite in float32.
    """
    return apply(activations.ELU, x, alpha=alpha)


def gelu(x: Tensor, /, approximate: str = "none") -> Tensor:
    """Compute x · Φ(x), where Φ is the normal distribution function.

    With `approximate="tanh"`, compute x · (1 + tanh(√(2/π) · (x + 0.044715 x³))) / 2 instead.

    Raises:
        ValueError: `approximate` is neither "none" nor "tanh".
    """
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return apply(gaussian.GELU_TANH if approximate == "tanh" else gaussian.GELU, x)


def hardswish(x: Tensor, /) -> Tensor:
    """Compute x · clip(x + 3, 0, 6) / 6."""
    return apply(activations.HARDSWISH, x)


def leaky_relu(x: Tensor, /, slope: float = 0.01) -> Tensor:
    """Give x where x > 0, and slope · x elsewhere.

    Raises:
        ValueError: `slope` is not finite in float32.
    """
    return apply(activations.LEAKY_RELU, x, slope=slope)


def relu(x: Tensor, /) -> Tensor:
    """Take the greater of x and 0."""
    return apply(activations.RELU, x)


def sigmoid(x: Tensor, /) -> Tensor:
    """Compute 1 / (1 + e^-x), accurately in both tails."""
    return apply(activations.SIGMOID, x)


def softplus(x: Tensor, /, beta: float = 1.0) -> Tensor:
    """Compute ln(1 + e^(beta · x)) / beta, with no overflow.

    Raises:
        ValueError: `beta` is zero, or is not finite in float32.
    """
    return apply(activations.SOFTPLUS, x, beta=beta)


def threshold_relu(x: Tensor, /, threshold: float = 1.0) -> Tensor:
    """Give x where x > threshold, and 0 elsewhere.

    Raises:
        ValueError: `threshold` is NaN.
    """
    return apply(activations.THRESHOLD_RELU, x, threshold=threshold)
