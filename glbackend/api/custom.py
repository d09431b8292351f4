"""Users' own elementwise kernels."""

from collections.abc import Callable, Sequence
from typing import Any

from glbackend.array.arguments import apply
from glbackend.array.tensor import Tensor
from glbackend.ops.custom import custom_op
from glbackend.ops.record import OPS, define


def register_elementwise(
    name: str,
    snippet: str,
    *,
    arity: int = 1,
    params: Sequence[str] = (),
    packed: str | None = None,
    cpu: Callable[..., Any] | None = None,
) -> Callable[..., Tensor]:
    """Make an op from GLSL, and return its function. It broadcasts, fuses and is cached.

    name: what `Backend.run` finds it by. Registering it again replaces the earlier one there.
    snippet: statements that assign the float `y` from the floats `x0`, `x1`... and the parameters.
    arity: the number of inputs.
    params: the names of float uniforms, which the function takes by keyword.
    packed: the same statements over `vec4` inputs and `y`. Without it, `snippet` runs on each lane.
    cpu: its NumPy twin, which takes the inputs, then the parameters.
    """
    op = custom_op(name, snippet, packed, arity, params, cpu)
    if name == "lut" or (name in OPS and OPS[name].snippet is None):
        raise ValueError(f"{name!r} is a built-in op; choose another name")
    define(op)

    def function(*inputs: Any, **values: float) -> Tensor:
        return apply(op, *inputs, **values)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = snippet
    return function
