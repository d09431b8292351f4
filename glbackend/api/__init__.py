"""The public functions, one module a chapter of the Array API standard."""

from glbackend.api import activations, data_types, elementwise, quantized, searching, special
from glbackend.array.tensor import OP_FUNCTIONS
from glbackend.ops import OPS

OP_FUNCTIONS.update(
    (name, function)
    for chapter in (activations, data_types, elementwise, quantized, searching, special)
    for name, function in vars(chapter).items()
    if (name in OPS or name == "lut") and getattr(function, "__module__", "") == chapter.__name__
)
