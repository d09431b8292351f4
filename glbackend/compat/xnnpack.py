"""XNNPACK's unary operators."""

from glbackend.api import activations, elementwise, quantized, special
from glbackend.compat.dtype_sets import Kernels

KERNELS: Kernels = {
    "abs": elementwise.abs,
    "bankers_rounding": elementwise.round,
    "bitwise_not": elementwise.bitwise_invert,
    "ceiling": elementwise.ceil,
    "clamp": elementwise.clip,
    "convert": quantized.convert,
    "cosine": elementwise.cos,
    "count_leading_zeros": special.count_leading_zeros,
    "cube_root": special.cbrt,
    "elu": activations.elu,
    "exp": elementwise.exp,
    "floor": elementwise.floor,
    "gelu": activations.gelu,
    "hardswish": activations.hardswish,
    "leaky_relu": activations.leaky_relu,
    "log": elementwise.log,
    "negate": elementwise.negative,
    "popcount": special.popcount,
    "reciprocal_square_root": special.rsqrt,
    "sigmoid": activations.sigmoid,
    "sign": elementwise.sign,
    "sine": elementwise.sin,
    "square": elementwise.square,
    "square_root": elementwise.sqrt,
    "tanh": elementwise.tanh,
}
