"""Kernel descriptions to NumPy results. Importing a module registers its operations."""

from glbackend.cpu import movement, products, ramp, reduce, search
from glbackend.cpu.execute import Runner, prepare

__all__ = ["Runner", "movement", "prepare", "products", "ramp", "reduce", "search"]
