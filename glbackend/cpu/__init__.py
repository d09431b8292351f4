"""Kernel descriptions to NumPy results. Importing a module registers its operations."""

from glbackend.cpu import (
    attention,
    convolution,
    filters,
    fourier,
    movement,
    ordering,
    pooling,
    products,
    ramp,
    reduce,
    resample,
    sampling,
    scan,
    scatter,
    search,
    user_kernel,
    window_gradients,
)
from glbackend.cpu.execute import Runner, prepare

__all__ = [
    "Runner",
    "attention",
    "convolution",
    "filters",
    "fourier",
    "movement",
    "ordering",
    "pooling",
    "prepare",
    "products",
    "ramp",
    "reduce",
    "resample",
    "sampling",
    "scan",
    "scatter",
    "search",
    "user_kernel",
    "window_gradients",
]
