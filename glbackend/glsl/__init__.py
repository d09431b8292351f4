"""Kernel descriptions to passes and shader text. Importing a module registers its operations."""

from glbackend.glsl import (
    compaction,
    counting,
    filters,
    fourier,
    movement,
    products,
    ramp,
    reduce,
    resample,
    sampling,
    scan,
    scatter,
    search,
    sort,
    unpool,
    user_kernel,
    windows,
)
from glbackend.glsl.lowering import Lowered, lower

__all__ = [
    "Lowered",
    "compaction",
    "counting",
    "filters",
    "fourier",
    "lower",
    "movement",
    "products",
    "ramp",
    "reduce",
    "resample",
    "sampling",
    "scan",
    "scatter",
    "search",
    "sort",
    "unpool",
    "user_kernel",
    "windows",
]
