"""Kernel descriptions to passes and shader text. Importing a module registers its operations."""

from glbackend.glsl import movement, products, ramp, reduce, scan, search, windows
from glbackend.glsl.lowering import Lowered, lower

__all__ = [
    "Lowered",
    "lower",
    "movement",
    "products",
    "ramp",
    "reduce",
    "scan",
    "search",
    "windows",
]
