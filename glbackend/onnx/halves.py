"""Keeps a float16 model's arithmetic in float32 from one node to the next, as ONNX Runtime does.

Neither GL nor NumPy computes in float16, so each rounding is extra work. A value is left unrounded
only if all its readers take it so, and no two of them can disagree about it.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from glbackend import Tensor
from glbackend.core.dtypes import FLOAT16, FLOAT32
from glbackend.onnx.values import Value, cast

_ARITHMETIC = """Add Sub Mul Div Pow Neg Sqrt Reciprocal Exp Log Erf Tanh Sigmoid Relu LeakyRelu
    Gelu HardSigmoid HardSwish ReduceMean ReduceSum GlobalAveragePool MatMul Gemm Conv
    BatchNormalization InstanceNormalization LayerNormalization MatMulSoftmaxMatMul"""
_FUSED = """Attention MultiHeadAttention Gelu BiasGelu FastGelu QuickGelu FusedMatMul
    SkipLayerNormalization"""
_COMPUTING = {*_ARITHMETIC.split(), *(f"com.microsoft.{name}" for name in _FUSED.split())}
_MOVING = {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Concat"}


def takes_unrounded(kind: str, outputs: Sequence[str], has_only_computed_inputs: bool) -> bool:
    """Tell whether a step may do float16 work in float32.

    A Softmax may not, nor a product of two computed factors: ONNX's tests fix how those round.
    """
    if len(outputs) != 1 or (kind == "MatMul" and has_only_computed_inputs):
        return False
    return kind in _COMPUTING or kind in _MOVING


def unrounded_name(name: str) -> str:
    return f"{name}:unrounded"


def unrounded_inputs(
    kind: str, names: Sequence[str], values: Mapping[str, Value]
) -> list[Value | None] | None:
    """Give a step's inputs in float32, or None if it is to run on them as they are."""
    if values[names[0]].dtype != FLOAT16:
        return None
    if kind in _MOVING and not any(unrounded_name(name) in values for name in names):
        return None
    return [
        _widened(values.get(unrounded_name(name), values[name])) if name else None for name in names
    ]


def _widened(x: Value) -> Value:
    if x.dtype != FLOAT16:
        return x
    return cast(x, FLOAT32) if isinstance(x, Tensor) else np.asarray(x, FLOAT32)
