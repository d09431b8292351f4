"""Optimizers, with PyTorch's hyperparameters and arithmetic.

A trace follows this module as it does the user's own code, so a step's Python state is replayed.
"""

from abc import ABC, abstractmethod
from math import inf, log
from types import FunctionType
from typing import Any, TypeAlias

from glbackend.api.creation import zeros
from glbackend.api.elementwise import expm1, maximum, sqrt
from glbackend.array.arguments import backend_of
from glbackend.array.nesting import flatten, leaves_like
from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT32
from glbackend.core.layout import may_overlap
from glbackend.graph import tracing
from glbackend.kernels.products import accumulator
from glbackend.loops.trace import LoopTrace

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]

_Number: TypeAlias = Any  # a Python number, a trace's stand-in for one, or a 0-d tensor
_SETTINGS = (int, str, type(None), FunctionType)


class Optimizer(ABC):
    """The base class of the optimizers, which holds the parameters and their running totals.

    Its `lr` may be set between steps, to a number or a 0-d tensor.
    """

    def __init__(
        self, params: Any, lr: _Number, weight_decay: float, maximize: bool, totals: int
    ) -> None:
        self._params = params
        parameters, self._outline = _parameters_in(params)
        _check_rate(lr)
        _check_range("weight_decay", weight_decay)
        self.lr, self.weight_decay, self.maximize = lr, weight_decay, maximize
        backend = backend_of(parameters)
        self._totals = [
            [zeros(x.shape, dtype=accumulator(x.dtype), device=backend) for _ in range(totals)]
            for x in parameters
        ]
        self._steps = 0
        # The steps that a web page or a traced loop has taken, where no Python can count them.
        self._device_steps = zeros((), dtype=INT32, device=backend)

    def step(self, gradients: Any) -> None:
        """Update the parameters in place by one step. This works inside `jit` and the loops too.

        Args:
            gradients: a gradient for each parameter, nested as `params` is, such as `grad` returns.

        Raises:
            TypeError: a gradient is None, or is not real.
            ValueError: the gradients' nesting or shapes are not the parameters', the parameters'
                own have changed, or `lr` is out of range.
        """
        parameters, outline = _parameters_in(self._params)
        if outline != self._outline:
            raise ValueError(
                "the parameters' nest, shapes or dtypes have changed; make a new optimizer"
            )
        leaves: list[Any] = []
        mismatch = "the gradients must be nested as the parameters are"
        given = leaves_like(flatten(self._params, leaves), gradients, mismatch)
        given = [g for g, x in zip(given, leaves, strict=True) if isinstance(x, Tensor)]
        given = list(map(_checked_gradient, range(len(given)), parameters, given))
        _check_rate(self.lr)
        trace, steps = tracing.active.get(), self._steps + 1
        counts_on_device = _repeats_without_python(trace)
        others = self._device_steps if counts_on_device else int(self._device_steps)
        factors = self._factors(steps + others)
        targets, values = [], []
        for parameter, gradient, totals in zip(parameters, given, self._totals, strict=True):
            gradient = -gradient if self.maximize else gradient
            x = in_dtype(parameter._as(Tensor), gradient.dtype)
            x, *moved = self._moved(x, gradient, totals, *factors)
            targets += [parameter, *totals]
            values += [x.astype(parameter.dtype), *moved]
        if trace is None:  # now, so that each tensor takes one launch
            backend_of(values)._engine.evaluate([value._node for value in values])
        for target, value in zip(targets, values, strict=True):
            target[...] = value
        if counts_on_device:
            self._device_steps[...] = self._device_steps + 1
        else:
            self._steps = steps
            self.lr = self.lr  # so that a trace expects it to change

    @abstractmethod
    def _factors(self, steps: _Number) -> tuple[_Number, ...]:
        """Compute the numbers that all parameters share in a step. The first step is number 1."""

    @abstractmethod
    def _moved(
        self, x: Tensor, gradient: Tensor, totals: list[Tensor], *factors: _Number
    ) -> list[Tensor]:
        """Compute a parameter's next value, followed by the next values of its totals."""

    def _penalized(self, x: Tensor, gradient: Tensor) -> Tensor:
        return gradient + self.weight_decay * x if self.weight_decay else gradient


class SGD(Optimizer):
    """Update parameters by gradient descent, with optional momentum, as PyTorch's `SGD` does.

    Args:
        params: a float tensor, or a nest of them, which `step` writes to.
        lr: the learning rate, a number or a 0-d tensor.
        momentum: the share of the last velocity that is kept.
        dampening: the share of the gradient that is left out of the velocity, after the first step.
        weight_decay: this times a parameter is added to its gradient.
        nesterov: use Nesterov's momentum, which needs a `momentum` and no `dampening`.
        maximize: climb the gradient.

    Raises:
        TypeError: a parameter is not a tensor of floats.
        ValueError: a hyperparameter is out of range, or the parameters are none, are read-only or
            share elements.
    """

    def __init__(
        self,
        params: Any,
        lr: _Number = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        _check_range("momentum", momentum)
        if nesterov and (not momentum or dampening):
            raise ValueError("nesterov needs a momentum, and no dampening")
        super().__init__(params, lr, weight_decay, maximize, totals=1 if momentum else 0)
        self.momentum, self.dampening, self.nesterov = momentum, dampening, nesterov

    def _factors(self, steps: _Number) -> tuple[_Number, ...]:
        if self.momentum and not self._totals[0]:
            raise ValueError("an SGD that was made with no momentum cannot be given one")
        return (1 - self.dampening * (steps > 1),) if self.dampening else ()

    def _moved(
        self, x: Tensor, gradient: Tensor, totals: list[Tensor], *factors: _Number
    ) -> list[Tensor]:
        gradient = self._penalized(x, gradient)
        if not self.momentum:
            return [x - self.lr * gradient, *totals]
        velocity = self.momentum * totals[0] + (factors[0] * gradient if factors else gradient)
        direction = gradient + self.momentum * velocity if self.nesterov else velocity
        return [x - self.lr * direction, velocity]


class Adam(Optimizer):
    """Update parameters by Kingma and Ba's method, as PyTorch's `Adam` does.

    Args:
        params: a float tensor, or a nest of them, which `step` writes to.
        lr: the learning rate, a number or a 0-d tensor.
        betas: the decay rates of the running means of the gradient and of its square.
        eps: added to the root of the mean square, before dividing by that.
        weight_decay: this times a parameter is added to its gradient.
        amsgrad: divide by the greatest mean square so far.
        maximize: climb the gradient.

    Raises:
        TypeError: a parameter is not a tensor of floats.
        ValueError: a hyperparameter is out of range, or the parameters are none, are read-only or
            share elements.
    """

    def __init__(
        self,
        params: Any,
        lr: _Number = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        first, second = betas
        _check_range("betas[0]", first, below=1)
        _check_range("betas[1]", second, below=1)
        _check_range("eps", eps)
        super().__init__(params, lr, weight_decay, maximize, totals=3 if amsgrad else 2)
        self.betas, self.eps = (first, second), eps

    def _factors(self, steps: _Number) -> tuple[_Number, ...]:
        first, second = (_one_minus_power(beta, steps) for beta in self.betas)
        root = second**0.5
        return self.lr * root / first, self.eps * root

    def _moved(
        self, x: Tensor, gradient: Tensor, totals: list[Tensor], *factors: _Number
    ) -> list[Tensor]:
        (rate, eps), (first, second) = factors, self.betas
        x, gradient = self._decayed(x, gradient)
        mean = totals[0] + (1 - first) * (gradient - totals[0])
        squares = [second * totals[1] + (1 - second) * gradient * gradient]
        squares += [maximum(greatest, squares[0]) for greatest in totals[2:]]
        return [x - rate * (mean / (sqrt(squares[-1]) + eps)), mean, *squares]

    def _decayed(self, x: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return x, self._penalized(x, gradient)


class AdamW(Adam):
    """Update parameters by Adam with decoupled weight decay, as PyTorch's `AdamW` does.

    It has the arguments and the errors of `Adam`. But `weight_decay` leaves the gradient alone, and
    each step shrinks a parameter by `lr * weight_decay` of itself.
    """

    def __init__(
        self,
        params: Any,
        lr: _Number = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)

    def _decayed(self, x: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return x - self.lr * self.weight_decay * x if self.weight_decay else x, gradient


def _repeats_without_python(trace: tracing.Trace | None) -> bool:
    """Tell whether the traced work will repeat with no Python, as in a loop or a web page."""
    while trace is not None and not (trace.portable or isinstance(trace, LoopTrace)):
        trace = trace.outer
    return trace is not None


def _parameters_in(nest: Any) -> tuple[list[Tensor], str]:
    """List a nest's tensors, and describe the nest as text, which a guard compares quickly."""
    leaves: list[Any] = []
    structure = flatten(nest, leaves)
    # As for `grad`, a nest may also hold settings, such as sizes and names.
    parameters = [x for x in leaves if not isinstance(x, _SETTINGS)]
    _check_parameters(parameters)
    specs = [(x.shape, x.dtype.char) if isinstance(x, Tensor) else None for x in leaves]
    return parameters, repr((structure, specs))


def _one_minus_power(base: float, exponent: _Number) -> _Number:
    if isinstance(exponent, Tensor):  # in float32, where the subtraction would lose digits
        return -expm1(exponent.astype("float32") * (log(base) if base else -inf))
    return 1 - base**exponent


def _check_range(name: str, value: float, below: float = inf) -> None:
    if not 0 <= value < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}")


def _check_rate(lr: _Number) -> None:
    if not isinstance(lr, Tensor):
        _check_range("lr", lr)
    elif lr.ndim:
        raise ValueError(f"lr must be a number or a 0-d tensor, not one of shape {lr.shape}")


def _check_parameters(parameters: list[Any]) -> None:
    if not parameters:
        raise ValueError("an optimizer needs at least one parameter")
    by_storage: dict[Any, list[Tensor]] = {}
    for at, x in enumerate(parameters):
        if not isinstance(x, Tensor) or x.dtype.kind != "f":
            found = x.dtype if isinstance(x, Tensor) else type(x).__name__
            raise TypeError(f"parameter {at} must be a tensor of floats, not {found}")
        if not x._writable:
            raise ValueError(f"parameter {at} is read-only")
        siblings = by_storage.setdefault(x._storage, [])
        if x.size and any(may_overlap(x._strided, other._strided) for other in siblings):
            raise ValueError(f"parameter {at} shares elements with an earlier one; list it once")
        siblings.append(x)


def _checked_gradient(at: int, parameter: Tensor, gradient: Any) -> Tensor:
    """Check a gradient, and convert it to a plain tensor in the dtype of its parameter's update."""
    if gradient is None:
        raise TypeError(f"gradient {at} is None; leave a frozen parameter out of the optimizer")
    gradient = backend_of([parameter, gradient]).asarray(gradient)._as(Tensor)
    if gradient.dtype.kind not in "fiu":
        raise TypeError(f"gradient {at} must be real numbers, not {gradient.dtype}")
    if gradient.shape != parameter.shape:
        raise ValueError(f"gradient {at} has shape {gradient.shape}, not {parameter.shape}")
    return in_dtype(gradient, accumulator(parameter.dtype))
