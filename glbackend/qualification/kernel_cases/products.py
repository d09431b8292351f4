"""Kernel cases of matrix products, with float and quantized weights."""

from typing import Any

from glbackend.qualification.kernel_cases.common import (
    ALIGNED,
    MATRIX,
    ROW,
    exact,
    floats,
    integers,
    near,
)
from glbackend.qualification.kernel_checks import RandomInput


def _matmul(xp: Any, x: Any, y: Any) -> Any:
    return x @ y


def _dense(xp: Any, x: Any, weight: Any, bias: Any, residual: Any) -> Any:
    return xp.maximum(x @ weight.T + bias, 0) + residual


def _recurrence(xp: Any, h: Any, weight: Any) -> Any:
    """Chain products that reuse textures just read, so that a missing barrier shows."""
    weight = weight / 64
    for _ in range(12):
        h = h + xp.tanh(h @ weight)
    return h


def _narrow(xp: Any, x: Any, weight: Any, scales: Any) -> Any:
    return x @ (xp.astype(weight, xp.float32) * scales)


def _nibbles(xp: Any, x: Any, packed: Any, scales: Any, zero_points: Any = None) -> Any:
    def levels(data: Any) -> Any:
        halves = xp.stack([data & 15, data >> 4], axis=-1)
        return xp.astype(xp.reshape(halves, (*scales.shape[:2], -1)), xp.float32)

    weight = (levels(packed) - (8 if zero_points is None else levels(zero_points))) * scales
    return x @ xp.reshape(weight, (len(packed), -1)).T


CASES = [
    near("small matmul", _matmul, floats(3, 5), floats(5, 7)),
    near("matmul", _matmul, MATRIX, floats(259, 197)),
    near("large matmul", _matmul, floats(1024, 768), floats(768, 1024)),
    near("matmul in the largest tiles", _matmul, floats(1533, 68), floats(68, 1404)),
    near("deep matmul", _matmul, floats(17, 70_001), floats(70_001, 19)),
    near("batched matmul", lambda xp, x, y: x @ y.mT, floats(12, 64, 32), floats(12, 64, 32)),
    near("matrix and vector", lambda xp, x, row: (x @ row, x[:, 0] @ x), MATRIX, ROW),
    near("large matrix and vector", _matmul, floats(1031, 1028), floats(1028)),
    near("dense layer", _dense, floats(64, 384), floats(256, 384), floats(256), floats(64, 256)),
    near("chained products", _recurrence, ALIGNED, floats(256, 256), tolerance=2e-5),
    exact("integer matmul", _matmul, integers(-99, 99, 67, 131), integers(-99, 99, 131, 71)),
    near("float16 matmul", _matmul, *[RandomInput((96, 96), "float16")] * 2, tolerance=1e-3),
    near("int8 weights", _narrow, floats(512), integers(-127, 128, 512, 259, dtype="int8"), ROW),
    near(
        "4-bit weights",
        _nibbles,
        floats(2, 256),
        integers(0, 256, 96, 128, dtype="uint8"),
        floats(96, 8, 1),
    ),
    near(
        "a vector and 4-bit weights with zero points",
        _nibbles,
        floats(1088),
        integers(0, 256, 1030, 544, dtype="uint8"),
        floats(1030, 34, 1),
        integers(0, 256, 1030, 17, dtype="uint8"),
    ),
    near(
        "many rows and 4-bit weights with zero points",
        _nibbles,
        floats(256, 256),
        integers(0, 256, 512, 128, dtype="uint8"),
        floats(512, 8, 1),
        integers(0, 256, 512, 4, dtype="uint8"),
    ),
    near(
        "many rows and weights with no strides",
        lambda xp, x, weight: x @ xp.astype(xp.roll(weight, 1, axis=1), xp.float32),
        floats(256, 224),
        integers(-127, 128, 224, 512, dtype="int8"),
    ),
]
