"""The activation functions of neural networks."""

from glbackend.array.arguments import apply
from glbackend.array.tensor import Tensor
from glbackend.ops import activations, gaussian


def clipped_relu(x: Tensor, /, cap: float = 6.0) -> Tensor:
    """0 if x < 0, `cap` if x > cap, else x."""
    return apply(activations.CLIPPED_RELU, x, cap=cap)


def elu(x: Tensor, /, alpha: float = 1.0) -> Tensor:
    """x if x > 0, else alpha · expm1(x)."""
    return apply(activations.ELU, x, alpha=alpha)


def gelu(x: Tensor, /, approximate: str = "none") -> Tensor:
    """x · Φ(x), Φ being the normal distribution function. `"tanh"` gives the usual tanh form."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return apply(gaussian.GELU_TANH if approximate == "tanh" else gaussian.GELU, x)


def hardswish(x: Tensor, /) -> Tensor:
    """x · clip(x + 3, 0, 6) / 6."""
    return apply(activations.HARDSWISH, x)


def leaky_relu(x: Tensor, /, slope: float = 0.01) -> Tensor:
    """x if x > 0, else slope · x."""
    return apply(activations.LEAKY_RELU, x, slope=slope)


def relu(x: Tensor, /) -> Tensor:
    """The greater of x and 0, for integers too."""
    return apply(activations.RELU, x)


def sigmoid(x: Tensor, /) -> Tensor:
    """1 / (1 + exp(-x)), accurate in both tails."""
    return apply(activations.SIGMOID, x)


def softplus(x: Tensor, /, beta: float = 1.0) -> Tensor:
    """log(1 + exp(beta · x)) / beta, without overflow."""
    return apply(activations.SOFTPLUS, x, beta=beta)


def threshold_relu(x: Tensor, /, threshold: float = 1.0) -> Tensor:
    """x if x > threshold, else 0."""
    return apply(activations.THRESHOLD_RELU, x, threshold=threshold)
