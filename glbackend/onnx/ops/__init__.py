"""ONNX's ops, a module for each family. Importing one registers its ops."""

from glbackend.onnx.ops import (
    control,
    elementwise,
    generators,
    indexing,
    normalization,
    products,
    quantized,
    reductions,
    shapes,
)
from glbackend.onnx.ops.quantized import UNPACK

__all__ = [
    "UNPACK",
    "control",
    "elementwise",
    "generators",
    "indexing",
    "normalization",
    "products",
    "quantized",
    "reductions",
    "shapes",
]
