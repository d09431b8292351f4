"""Kernel descriptions to NumPy results. Importing a module registers its operations."""

from glbackend.cpu import (
    convolution,
    fourier,
    movement,
    ordering,
    pooling,
    products,
    ramp,
    reduce,
    sampling,
    scan,
    scatter,
    search,
    user_kernel,
)
from glbackend.cpu.execute import Runner, prepare

__all__ = [
    "Runner",
    "convolution",
    "fourier",
    "movement",
    "ordering",
    "pooling",
    "prepare",
    "products",
    "ramp",
    "reduce",
    "sampling",
    "scan",
    "scatter",
    "search",
    "user_kernel",
]
