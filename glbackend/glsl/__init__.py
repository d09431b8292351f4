"""Kernel descriptions to passes and shader text. Importing a module registers its operations."""

from glbackend.glsl import (
    compaction,
    counting,
    fourier,
    movement,
    products,
    ramp,
    reduce,
    sampling,
    scan,
    scatter,
    search,
    sort,
    user_kernel,
    windows,
)
from glbackend.glsl.lowering import Lowered, lower

__all__ = [
    "Lowered",
    "compaction",
    "counting",
    "fourier",
    "lower",
    "movement",
    "products",
    "ramp",
    "reduce",
    "sampling",
    "scan",
    "scatter",
    "search",
    "sort",
    "user_kernel",
    "windows",
]
