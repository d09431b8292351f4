"""Kernel descriptions to NumPy results. Importing a module registers its operations."""

from glbackend.cpu import convolution, movement, pooling, products, ramp, reduce, scan, search
from glbackend.cpu.execute import Runner, prepare

__all__ = [
    "Runner",
    "convolution",
    "movement",
    "pooling",
    "prepare",
    "products",
    "ramp",
    "reduce",
    "scan",
    "search",
]
