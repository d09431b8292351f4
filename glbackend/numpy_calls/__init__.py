"""Answers NumPy's own functions when they are given tensors. Importing this registers them."""

from glbackend.numpy_calls import arithmetic, shapes, statistics, ufuncs

__all__ = ["arithmetic", "shapes", "statistics", "ufuncs"]
