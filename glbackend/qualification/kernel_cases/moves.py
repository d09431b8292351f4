"""Kernel cases that move elements: writes, joins, pads and gathers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.qualification.kernel_cases.common import (
    IMAGES,
    MATRIX,
    exact,
    floats,
    integers,
    laplacian,
    near,
    stencil,
)

_PAD_MODES = ("constant", "reflect", "replicate", "circular")


def _heat(xp: Any, u: Any) -> Any:
    u[1:-1, 1:-1] += 0.2 * (stencil(xp, u) - 5 * u[1:-1, 1:-1])
    u[0], u[:, -1] = 1.0, u[:, -2]
    return u


def _written(xp: Any, x: Any, values: Any) -> Any:
    x[3::2, ::-3] = values
    return x


def _scattered(xp: Any, x: Any, values: Any) -> Any:
    x[xp.asarray(np.arange(len(values), dtype=np.int32) * 7 % len(x))] = values
    return x


def _masked(xp: Any, x: Any) -> Any:
    x[x < 0] = 2.0
    return x


def _padded(mode: str) -> Callable[..., Any]:
    return lambda xp, x: xp.nn.pad(x, (2, 3, 1, 0), mode)


CASES = [
    near("rolls", laplacian, MATRIX),
    near("slice writes", _heat, MATRIX),
    exact("strided write", _written, MATRIX, floats(87)),
    exact("scatter", _scattered, MATRIX, floats(50, 259)),
    exact("masked write", _masked, MATRIX),
    exact("concat", lambda xp, x, y: xp.concat([x, y[:, :5], -x], axis=1), MATRIX, MATRIX),
    exact("stack of many", lambda xp, x: xp.stack([x[3 * n % 131] for n in range(40)]), MATRIX),
    exact("tile and repeat", lambda xp, x: xp.repeat(xp.tile(x, (2, 1)), 3, axis=1), MATRIX),
    *(exact(f"{mode} pad", _padded(mode), IMAGES) for mode in _PAD_MODES),
    exact("take", lambda xp, x, at: xp.take(x, at, axis=0), MATRIX, integers(-131, 131, 77)),
    exact(
        "take along an axis",
        lambda xp, x, at: xp.take_along_axis(x, at, axis=1),
        MATRIX,
        integers(0, 259, 131, 9),
    ),
    exact(
        "lookup table",
        lambda xp, x, table: xp.lut(x, table),
        integers(0, 256, 1001, dtype="uint8"),
        floats(256),
    ),
    exact(
        "searchsorted",
        lambda xp, x: xp.searchsorted(xp.arange(0, 9000, 7), x),
        integers(-5, 9100, 1001),
    ),
]
