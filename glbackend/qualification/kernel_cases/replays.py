"""Kernel cases of jitted functions, and of the checks that run on the device."""

from functools import partial
from typing import Any

import numpy as np

from glbackend.qualification.kernel_cases.common import (
    IMAGES,
    MATRIX,
    ROW,
    exact,
    floats,
    integers,
    laplacian,
    near,
)


def _simulation(xp: Any, u: Any, source: Any) -> Any:
    def step(u: Any, rate: float) -> Any:
        u += rate * laplacian(xp, u) + source
        return xp.max(u, axis=0)

    replayed = xp.jit(step)
    return *(replayed(u, rate) for rate in (0.1, 0.2, 0.15)), u


def _network(xp: Any, images: Any, filters: Any, weight: Any) -> Any:
    def scores(x: Any) -> Any:
        x = xp.maximum(xp.nn.conv2d(x, filters / 12, padding=1), 0)
        return xp.nn.softmax(xp.mean(xp.nn.max_pool2d(x, 2, 2), axis=(2, 3)) @ weight)

    replayed = xp.jit(scores)
    return replayed(images), replayed(-images)


def _bad_index(xp: Any, x: Any, indices: Any) -> Any:
    """Tell whether each of three replays raises IndexError, as only the second should."""
    replayed, raised = xp.jit(partial(xp.take, axis=0)), []
    for shift in (0, len(x), 0):
        try:
            np.asarray(replayed(x, indices + shift))
            raised.append(False)
        except IndexError:
            raised.append(True)
    return xp.asarray(raised)


CASES = [
    near("jitted simulation", _simulation, MATRIX, ROW),
    near("jitted network", _network, IMAGES, floats(24, 16, 3, 3), floats(24, 10), tolerance=2e-5),
    exact("jitted index check", _bad_index, MATRIX, integers(0, 131, 77)),
]
