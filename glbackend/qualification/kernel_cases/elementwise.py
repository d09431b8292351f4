"""Kernel cases of elementwise work, and of the views that it reads."""

from typing import Any

import numpy as np

import glbackend as gl
from glbackend.qualification.kernel_cases.common import (
    ALIGNED,
    IMAGES,
    MATRIX,
    ROW,
    exact,
    integers,
    near,
    stencil,
)
from glbackend.qualification.kernel_checks import RandomInput


def _gelu(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + xp.tanh(0.7978845 * (x + 0.044715 * x * x * x)))


def _next_multiple(x: Any, k: float) -> Any:
    return np.ceil(x / k) * k


def _count_up(xp: Any, x: Any) -> Any:
    if xp is not gl:
        return _next_multiple(x, 3)
    snippet = "y = 0.0; while (y < x0) { y += k; }"
    return gl.register_elementwise("qualify_loop", snippet, params=("k",), cpu=_next_multiple)(
        x, k=3
    )


def _mixed(xp: Any, pixels: Any, halves: Any, mask: Any) -> Any:
    return xp.where(mask, pixels / 255, xp.astype(halves, xp.float32)), pixels > 9


def _running_totals(xp: Any, rows: Any) -> Any:
    if xp is not gl:
        return rows.cumsum(0), rows.cumsum(0)[:, 7]
    return gl.scan(lambda c, x: (c + x, (c + x, (c + x)[7])), gl.zeros_like(rows[0]), rows)[1]


CASES = [
    near("loop with stacks", _running_totals, MATRIX),
    near("fused chain", _gelu, MATRIX),
    exact("2^24 + 3 elements", lambda xp, x: -x[::-1], integers(-(2**30), 2**30, 2**24 + 3)),
    near("broadcast", lambda xp, x, row: x * row + x[:, :1], MATRIX, ROW),
    near("aligned broadcast", lambda xp, x: x * x[0] + x[:, :1], ALIGNED),
    near("stencil", stencil, MATRIX),
    exact("transpose", lambda xp, x: -xp.permute_dims(x, (3, 1, 0, 2)), IMAGES),
    exact("view of a view", lambda xp, x: -xp.reshape(x[::-2, 1::3].T, -1)[5::7], MATRIX),
    near("several results", lambda xp, x, y: (x + y, x * y, x > y, xp.exp(x)), MATRIX, MATRIX),
    near(
        "mixed dtypes",
        _mixed,
        integers(0, 256, 99, 3, dtype="uint8"),
        RandomInput((99, 3), "float16"),
        integers(0, 2, 99, 1, dtype="bool"),
    ),
    exact("a user's loop", _count_up, integers(0, 900, 1001, dtype="float32")),
    exact("arange", lambda xp: xp.arange(7, 300_001, 3)),
    near("linspace", lambda xp: xp.linspace(-3, 5, 1001, dtype=xp.float32)),
    exact("triangles", lambda xp, x: (xp.tril(x, k=2), xp.eye(9, dtype=xp.float32)), MATRIX),
]
