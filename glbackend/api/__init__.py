"""The public functions, with one module for each chapter of the Array API standard."""

from glbackend.api import activations, data_types, elementwise, quantized, searching, special
from glbackend.api.op_notes import with_notes
from glbackend.array.tensor import OP_FUNCTIONS
from glbackend.ops import OPS

OP_FUNCTIONS.update(
    (name, function)
    for chapter in (activations, data_types, elementwise, quantized, searching, special)
    for name, function in vars(chapter).items()
    if (name in OPS or name == "lut") and getattr(function, "__module__", "") == chapter.__name__
)

for _name, _function in OP_FUNCTIONS.items():
    # A conversion to a chosen dtype describes its dtypes itself. `python -OO` has no docstrings.
    if _name in OPS and not OPS[_name].takes_dtype and _function.__doc__:
        _function.__doc__ = with_notes(_function.__doc__, OPS[_name])
