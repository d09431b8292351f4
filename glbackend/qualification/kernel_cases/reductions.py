"""Kernel cases of reductions and scans."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.qualification.kernel_cases.common import (
    ALIGNED,
    IMAGES,
    LONG,
    MATRIX,
    ROW,
    exact,
    floats,
    integers,
    near,
)
from glbackend.qualification.kernel_checks import RandomInput


def _along_each(name: str, **options: Any) -> Callable[..., Any]:
    return lambda xp, x: tuple(getattr(xp, name)(x, axis=axis, **options) for axis in (0, 1, None))


def _long_scans(xp: Any, rows: Any, columns: Any) -> Any:
    return xp.cumulative_sum(rows, axis=1), xp.cumulative_sum(columns, axis=0)


def _softmaxes(xp: Any, rows: Any, long_rows: Any, columns: Any) -> Any:
    return xp.nn.softmax(rows), xp.nn.softmax(long_rows), xp.nn.softmax(columns, 0)


def _with_nan(xp: Any, x: Any) -> Any:
    x[7, 9], x[8, 3] = np.nan, np.inf
    return xp.max(x, axis=1), xp.sum(x, axis=0), xp.argmin(x, axis=1)


CASES = [
    near("sums", _along_each("sum"), MATRIX),
    near("aligned sums", _along_each("sum"), floats(1024, 1024)),
    near("long sum", lambda xp, x: xp.sum(x * x), LONG),
    near("short rows", lambda xp, x: xp.mean(x, axis=1), floats(10_001, 3)),
    near("several axes", lambda xp, x: xp.mean(x, axis=(0, 2, 3)), IMAGES),
    exact("integer sums", _along_each("sum"), integers(-100, 100, 131, 259, dtype="int8")),
    exact("sums past 32 bits", _along_each("sum"), integers(-(2**31), 2**31, 131, 259)),
    near(
        "float16 sum",
        lambda xp, x: xp.sum(x, axis=1),
        RandomInput((31, 999), "float16"),
        tolerance=1e-3,
    ),
    near("running product", lambda xp, x: xp.prod(1 + x / 64, axis=1), MATRIX, tolerance=2e-5),
    near("variances", _along_each("var"), MATRIX),
    near("long variances", lambda xp, x: (xp.std(x + 9), xp.var(x, axis=1)), floats(5, 40_003)),
    near("tiny deviations", lambda xp, x: xp.std(x * 2.0**-70, axis=1) * 2.0**70, MATRIX),
    exact("maxima", _along_each("max"), MATRIX),
    exact("positions of minima", _along_each("argmin"), integers(0, 99, 131, 259, dtype="float32")),
    exact("long argmax", lambda xp, x: xp.argmax(x), LONG),
    exact("any and all", lambda xp, x: (xp.any(x > 2.7, axis=1), xp.all(x < 2.4, axis=0)), MATRIX),
    near("reductions of NaN", _with_nan, MATRIX),
    near("scans", lambda xp, x: tuple(xp.cumulative_sum(x, axis=axis) for axis in (0, 1)), MATRIX),
    exact("long scan", lambda xp, x: xp.cumulative_sum(x), integers(-9, 10, 300_007)),
    near("scans of long lines", _long_scans, floats(3, 20_002), floats(2100, 68)),
    near("scan of products", lambda xp, x: xp.cumulative_prod(1 + x / 64), ROW, tolerance=2e-5),
    near("softmax", lambda xp, x: (xp.nn.softmax(x), xp.nn.softmax(x, 0)), MATRIX),
    near("long softmax", lambda xp, x: xp.nn.softmax(x), floats(3, 50_257)),
    near("softmax of whole texels", _softmaxes, floats(5, 4096), floats(3, 8192), ALIGNED),
    near("log softmax", lambda xp, x: (xp.nn.log_softmax(x), xp.nn.logsumexp(x, 1)), MATRIX),
    near(
        "layer norm",
        lambda xp, x, weight, bias: xp.nn.layer_norm(x, 384, weight, bias),
        floats(65, 384),
        floats(384),
        floats(384),
    ),
]
