"""Kernel descriptions to NumPy results. Importing a module registers its operations."""

from glbackend.cpu import movement, ramp
from glbackend.cpu.execute import run

__all__ = ["movement", "ramp", "run"]
