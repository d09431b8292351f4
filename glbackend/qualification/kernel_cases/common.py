"""Shorthands, inputs and functions that several modules of kernel cases use."""

from collections.abc import Callable
from typing import Any

from glbackend.qualification.kernel_checks import KernelCase, RandomInput


def near(
    name: str, function: Callable[..., Any], *inputs: RandomInput, tolerance: float = 4e-6
) -> KernelCase:
    """Make a case whose results may be off by `tolerance` times the largest of them."""
    return KernelCase(name, function, inputs, tolerance)


def exact(name: str, function: Callable[..., Any], *inputs: RandomInput) -> KernelCase:
    """Make a case whose results must equal NumPy's."""
    return KernelCase(name, function, inputs, 0)


def floats(*shape: int) -> RandomInput:
    return RandomInput(shape)


def integers(low: int, high: int, *shape: int, dtype: str = "int32") -> RandomInput:
    return RandomInput(shape, dtype, low, high)


MATRIX, ROW, ALIGNED = floats(131, 259), floats(259), floats(128, 256)
LONG = floats(1_000_003)
IMAGES = floats(2, 16, 29, 31)


def stencil(xp: Any, x: Any) -> Any:
    return x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]


def laplacian(xp: Any, x: Any) -> Any:
    return sum(xp.roll(x, shift, axis=axis) for shift in (1, -1) for axis in (0, 1)) - 4 * x
