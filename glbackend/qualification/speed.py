"""Measures how fast a backend's device copies, computes and launches."""

from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import NamedTuple

import numpy as np

import glbackend as gl

_TIMING = 0.3  # seconds spent on one figure, if the work is that quick
_LONG_ENOUGH = 0.03  # seconds a run, past which a larger size would measure no better
_CHAINED_LAUNCHES = 50

Work = Callable[[gl.Tensor], gl.Tensor]


class Speed(NamedTuple):
    copy_gb_per_s: float  # bytes read and written
    chain_gb_per_s: float
    elements: int  # of the copy and the chain
    matmul_gflop_per_s: float
    matmul_side: int
    launch_us: float  # one of many, with one wait for them all
    jitted_launch_us: float
    launch_and_wait_us: float


def _gelu(x: gl.Tensor) -> gl.Tensor:
    return 0.5 * x * (1 + gl.tanh(0.7978845 * (x + 0.044715 * x * x * x)))


def _negations(x: gl.Tensor) -> gl.Tensor:
    for _ in range(_CHAINED_LAUNCHES):
        x = -x
    return x


def _seconds(work: Work, x: gl.Tensor) -> float:
    """Time `work` and the wait for it, once compiled, and return the best run."""
    gl.realize(work(x))
    best, runs, deadline = inf, 0, perf_counter() + _TIMING
    while runs < 2 or perf_counter() < deadline:
        start = perf_counter()
        gl.realize(work(x))
        best, runs = min(best, perf_counter() - start), runs + 1
    return best


def _square(backend: gl.Backend, side: int) -> gl.Tensor:
    row = np.random.default_rng(0).standard_normal(side, np.float32)
    x = backend.asarray(row) * backend.asarray(row[:, None])
    gl.realize(x)
    return x


def _device_seconds(work: Work, x: gl.Tensor) -> float:
    """Time `work` less its fixed cost, which on a fast GPU is much of it."""
    whole = _seconds(work, x)
    return max(whole - _seconds(work, _square(x.device, 8)), whole / 2)


def _large_input(backend: gl.Backend, work: Work, side: int, largest: int) -> gl.Tensor:
    """Make a square matrix for which `work` takes long enough to time, or the largest that fits."""
    x = _square(backend, side)
    with suppress(MemoryError):
        while len(x) < largest and _seconds(work, x) < _LONG_ENOUGH:
            larger = _square(backend, 2 * len(x))
            gl.realize(work(larger))
            x = larger
    return x


def measure_speed(backend: gl.Backend, unfused: gl.Backend) -> Speed:
    """Measure `backend`. `unfused` is the same device, with a launch for each op."""
    x = _large_input(backend, gl.negative, 1024, 8192)  # a plain copy needs no launch
    copy, chain = (2e-9 * x.nbytes / _device_seconds(work, x) for work in (gl.negative, _gelu))
    elements = x.size

    def product(x: gl.Tensor) -> gl.Tensor:
        return x @ x

    x = _large_input(backend, product, 256, 4096)
    tiny = _square(unfused, 8)
    before = unfused.stats().launches
    gl.realize(_negations(tiny))
    launches = unfused.stats().launches - before
    return Speed(
        copy,
        chain,
        elements,
        2e-9 * len(x) ** 3 / _seconds(product, x),
        len(x),
        1e6 * _seconds(_negations, tiny) / launches,
        1e6 * _seconds(gl.jit(_negations), tiny) / launches,
        1e6 * _seconds(gl.negative, tiny),
    )
