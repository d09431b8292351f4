"""Quantized ops."""

from math import prod

import glbackend as gl
from glbackend import Tensor
from glbackend.onnx.operators import Operator
from glbackend.onnx.values import Ints, cast


def _unpack(packed: Tensor, *, shape: Ints, signed: bool) -> Tensor:
    """4-bit integers as 8-bit ones. It fuses into its reader, so they stay packed in memory."""
    if shape and shape[-1] % 2 == 0:
        packed = packed.reshape(*shape[:-1], shape[-1] // 2)
    levels = gl.stack([packed & 15, packed >> 4], axis=-1).ravel()[: prod(shape)].reshape(shape)
    return cast(levels ^ 8, gl.int8) - 8 if signed else levels


UNPACK = Operator(_unpack)
