"""ONNX's ops, a module for each family. Importing one registers its ops."""

from glbackend.onnx.ops import (
    attention,
    control,
    detection,
    elementwise,
    fused,
    generators,
    indexing,
    normalization,
    products,
    quantized,
    recurrent,
    reductions,
    resizing,
    shapes,
    signals,
    windows,
)
from glbackend.onnx.ops.quantized import UNPACK

__all__ = [
    "UNPACK",
    "attention",
    "control",
    "detection",
    "elementwise",
    "fused",
    "generators",
    "indexing",
    "normalization",
    "products",
    "quantized",
    "recurrent",
    "reductions",
    "resizing",
    "shapes",
    "signals",
    "windows",
]
