"""The record of each elementwise op, in one module per family. Importing this fills `OPS`."""

from glbackend.ops import (
    activations,
    arithmetic,
    bitwise,
    casts,
    comparison,
    complex_parts,
    division,
    exponential,
    fixed_point,
    floating,
    gaussian,
    hyperbolic,
    quantization,
    roots,
    rounding,
    trigonometric,
)
from glbackend.ops.record import OPS, Op

__all__ = [
    "OPS",
    "Op",
    "activations",
    "arithmetic",
    "bitwise",
    "casts",
    "comparison",
    "complex_parts",
    "division",
    "exponential",
    "fixed_point",
    "floating",
    "gaussian",
    "hyperbolic",
    "quantization",
    "roots",
    "rounding",
    "trigonometric",
]
