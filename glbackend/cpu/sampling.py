"""Random draws by rejection, on NumPy. shaders/kernels/sample_*.glsl explain the methods."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.dtypes import FLOAT64, Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from glbackend.cpu.execute import compute
from glbackend.cpu.threads import share, threads_for
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.sampling import MAX_SMALL_COUNT, MAX_TRIES, PARTS_A_TRY, SMALL_MEAN, Sample
from glbackend.ops.random import RANDOM_NORMAL, RANDOM_WORD

_WORD_SCALE = 2.0**-32
_FIRST_TAILS = (0.08106146679532726, 0.04134069595540929)  # at 1 and 2, where the series is poor


class _Try(NamedTuple):
    """Supplies the random numbers of one attempt, for the elements that are still undecided."""

    elements: Array
    stream: tuple[Any, ...]
    part: int

    def normal(self) -> Array:
        return RANDOM_NORMAL[FLOAT64].cpu(self.elements, *self.stream, self.part)

    def uniform(self) -> Array:
        return np.minimum(
            (self._word(0) + (self._word(1) + 0.5) * _WORD_SCALE) * _WORD_SCALE, 1 - 2**-53
        )

    def threshold(self) -> Array:
        return (self._word(2) + 0.5) * _WORD_SCALE

    def _word(self, offset: int) -> Array:
        return RANDOM_WORD.cpu(self.elements, *self.stream, self.part + offset)


_Method = Callable[..., tuple[Array, Array]]  # gives proposals, and which of them are accepted


@compute.register
def _sample(operation: Sample, kernel: Kernel, *operands: Array) -> Array:
    stream, part, result = operands[:4], int(operands[4]), np.empty(kernel.size)
    parameters = [operand.reshape(-1) for operand in operands[5:]]

    def fill(elements: Array, method: _Method) -> None:
        for number in range(MAX_TRIES):
            if not elements.size:
                return
            attempt = _Try(elements, stream, part + number * PARTS_A_TRY)
            result[elements], accepted = method(attempt, *[x[elements] for x in parameters])
            elements = elements[~accepted]

    def work(blocks: Iterator[int]) -> None:
        for block in blocks:
            first = block * BLOCK_ELEMENTS
            elements = np.arange(first, min(first + BLOCK_ELEMENTS, kernel.size))
            if operation.law == "gamma":
                fill(elements, _gamma)
                continue
            is_small = np.prod([x[elements] for x in parameters], axis=0) < SMALL_MEAN
            fill(elements[is_small], _small_count)
            fill(elements[~is_small], _poisson if operation.law == "poisson" else _binomial)

    share(
        work,
        -(-kernel.size // BLOCK_ELEMENTS),
        threads_for(operation.effort(kernel).numpy_nanoseconds),
    )
    return result


def _gamma(attempt: _Try, shape: Array) -> tuple[Array, Array]:
    scale, normal = shape - 1 / 3, attempt.normal()
    t = normal / (3 * np.sqrt(scale))
    log_ratio = normal * normal / 2 + scale * (3 * (np.log1p(t) - t) - t * t * (3 + t))
    is_rejected = (t <= -1) | (np.log(attempt.threshold()) >= log_ratio)
    return scale * (1 + t) ** 3, ~is_rejected


def _small_count(attempt: _Try, n: Array, p: Array | None = None) -> tuple[Array, Array]:
    """Draw a Poisson count, or with `p` a binomial one, by searching up from zero."""
    if p is None:
        chance, rate, decay = np.exp(-n), n, np.zeros_like(n)
    else:
        chance, decay = np.exp(n * np.log1p(-p)), p / (1 - p)
        rate = n * decay
    left, counts = attempt.uniform() - chance, np.zeros_like(n)
    for count in range(MAX_SMALL_COUNT):
        if not (is_open := left > 0).any():
            break
        counts += is_open
        chance *= (rate - count * decay) / (count + 1)
        left = np.where(is_open, left - chance, 0)
    return counts if p is None else np.minimum(counts, n), np.ones(n.shape, bool)


def _poisson(attempt: _Try, mean: Array) -> tuple[Array, Array]:
    b, mode = 0.931 + 2.53 * np.sqrt(mean), np.floor(mean)
    z = mode + 1
    log_peak = mode * np.log1p((mean - z) / z) + (z - mean) - np.log(2 * np.pi * z) / 2 - _tail(z)
    place, log_height = _under_hat(attempt, 0.02483 * b - 0.059, b, 1.1239 + 1.1328 / (b - 3.4))
    count = np.floor(place + mean + 0.43)
    log_ratio = (count - mode) * np.log1p((mean - z) / z) - _rise(z, count - mode)
    return count, (count >= 0) & ~(log_height > log_ratio + log_peak)


def _binomial(attempt: _Try, n: Array, p: Array) -> tuple[Array, Array]:
    spread, mode = np.sqrt(n * p * (1 - p)), np.floor((n + 1) * p)
    b, z, other = 1.15 + 2.53 * spread, mode + 1, n - mode + 1
    a = 0.0248 * b + 0.01 * p - 0.0873
    place, log_height = _under_hat(attempt, a, b, (2.83 + 5.1 / b) * spread)
    count = np.floor(place + n * p + 0.5)
    step = count - mode
    log_ratio = step * np.log(p * other / ((1 - p) * z)) - _rise(z, step) - _rise(other, -step)
    return count, (count >= 0) & (count <= n) & ~(log_height > log_ratio)


def _under_hat(attempt: _Try, a: Array, b: Array, height: Array) -> tuple[Array, Array]:
    """Draw a point under the hat function, and return its place and the log of its height."""
    uniform = attempt.uniform()
    edge = np.minimum(uniform, 1 - uniform)
    below = attempt.threshold() * height * edge * edge / (a + b * edge * edge)
    return (2 * a / edge + b) * (uniform - 0.5), np.log(below)


def _rise(z: Array, step: Array) -> Array:
    return (z + step - 0.5) * np.log1p(step / z) - step + _tail(z + step) - _tail(z)


def _tail(z: Array) -> Array:
    """Compute the error of Stirling's formula for log(gamma(z))."""
    w = 1 / (z * z)
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680))) / z
    return np.where(z < 2.5, np.where(z < 1.5, *_FIRST_TAILS), series)
