"""Kernel descriptions to NumPy results. Importing a module registers its operations."""

from glbackend.cpu import movement, products, ramp, reduce, search
from glbackend.cpu.execute import run

__all__ = ["movement", "products", "ramp", "reduce", "run", "search"]
