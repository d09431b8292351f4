"""The activations that recurrent and fused ops name in an attribute."""

from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.onnx.values import Floats

Activation = Callable[[Tensor], Tensor]
ActivationName = Literal[
    "Relu",
    "Tanh",
    "Sigmoid",
    "Affine",
    "LeakyRelu",
    "ThresholdedRelu",
    "ScaledTanh",
    "HardSigmoid",
    "Elu",
    "Softsign",
    "Softplus",
]

# Each function, and the defaults of the numbers that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], Floats]] = {
    "Relu": (gl.relu, ()),
    "Tanh": (gl.tanh, ()),
    "Sigmoid": (gl.sigmoid, ()),
    "Affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "LeakyRelu": (gl.leaky_relu, (0.01,)),
    "ThresholdedRelu": (gl.threshold_relu, (1.0,)),
    "ScaledTanh": (lambda x, alpha, beta: alpha * gl.tanh(beta * x), (1.0, 1.0)),
    "HardSigmoid": (lambda x, alpha, beta: gl.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "Elu": (gl.elu, (1.0,)),
    "Softsign": (lambda x: x / (1 + abs(x)), ()),
    "Softplus": (gl.softplus, ()),
    "Clip": (gl.clip, (-inf, inf)),
    "HardSwish": (gl.hardswish, ()),
    "Selu": (lambda x, alpha, gamma: gamma * gl.elu(x, alpha), (1.6732632, 1.050701)),
}


def named_activation(name: str, supplies: Sequence[Iterator[float]]) -> Activation:
    """Make an activation, whose first and second numbers come from the two `supplies`."""
    function, defaults = _ACTIVATIONS[name]
    numbers = [next(supply, default) for supply, default in zip(supplies, defaults, strict=False)]
    return lambda x: function(x, *numbers)
