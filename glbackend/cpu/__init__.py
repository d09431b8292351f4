"""Kernel descriptions to NumPy results. Importing a module registers its operations."""

from glbackend.cpu.execute import run

__all__ = ["run"]
