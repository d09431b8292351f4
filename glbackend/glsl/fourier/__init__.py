"""Lowers Fourier transforms to passes. `lowering.py` registers them."""

from glbackend.glsl.fourier import lowering

__all__ = ["lowering"]
