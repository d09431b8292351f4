"""One record an elementwise op, in modules by family. Importing this fills `OPS`."""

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
    gaussian,
    hyperbolic,
    quantization,
    roots,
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
    "gaussian",
    "hyperbolic",
    "quantization",
    "roots",
]
