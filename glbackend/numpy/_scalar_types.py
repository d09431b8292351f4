"""Lets `np.float32(x)` and its likes convert a traced array.

The names are NumPy's own types, whose constructors need values. So in a trace, and only where the
name is called there and then, it is a function. As a dtype, in `isinstance` and with `is`, it is
always the type.
"""

import dis
import sys
from functools import partial
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.graph.scalars import TracedScalar
from glbackend.graph.tracing import active
from glbackend.numpy._arguments import ON_BACKEND, as_array, first_of


def convert_in_traces(module: ModuleType) -> None:
    """Give `module` a property in place of each scalar type that an array can have."""
    kinds = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and value in np.sctypeDict.values()
    }
    properties = {name: _property(name) for name in kinds}
    module.__class__ = type("module", (ModuleType,), properties)


def _property(name: str) -> property:
    def get(module: ModuleType) -> Any:
        kind = module.__dict__[name]
        if active.get() is None or not _is_called(sys._getframe(1)):
            return kind
        return partial(_converted, kind)

    return property(get, lambda module, value: module.__dict__.update({name: value}))


def _is_called(frame: FrameType) -> bool:
    """Tell whether a call starts, in the source, with the name that `frame` is looking up."""
    places = list(frame.f_code.co_positions())  # each has two lines, then two columns
    own = places[frame.f_lasti // 2]
    for later in dis.get_instructions(frame.f_code):
        place = places[later.offset // 2]
        if later.offset > frame.f_lasti and place != own and place[::2] == own[::2]:
            return later.opname.startswith(("CALL", "PRECALL", "KW_NAMES", "BUILD_MAP"))
    return False


def _converted(kind: type[np.generic], *arguments: Any, **options: Any) -> Any:
    if options or len(arguments) != 1 or first_of(arguments, ON_BACKEND) is None:
        return kind(*arguments, **options)
    (value,) = arguments
    if type(value) is TracedScalar:
        return value.derived(kind, value)
    array = as_array(value).astype(kind)
    array = array if array.ndim else array[()]
    return array._as(type(value)) if isinstance(value, Tensor) else array
