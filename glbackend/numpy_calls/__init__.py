"""Answers NumPy's own functions when they are given tensors."""

from glbackend.numpy_calls import arithmetic, shapes, statistics  # noqa: F401 (they fill the table)
from glbackend.numpy_calls.functions import call_function
from glbackend.numpy_calls.ufuncs import call_ufunc

__all__ = ["call_function", "call_ufunc"]
