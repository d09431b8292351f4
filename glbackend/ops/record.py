"""The record that describes one elementwise op, and the table of all of them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from glbackend.core.dtypes import PLANES, Array, DType


class NanRule(Enum):
    """What an op gives for a NaN input. The shader's NaN guard is generated from this."""

    PROPAGATE = "returns it"
    ARITHMETIC = "gives NaN"  # the driver's own + - * do that, so there is no guard
    FALSE = "gives False"
    TRUE = "gives True"
    OWN = "as defined"  # the snippet deals with NaN itself, or never sees a float


@dataclass(frozen=True)
class Param:
    """A scalar argument. It reaches the shader as a uniform, after the op's inputs."""

    name: str
    default: Any = None  # None: the caller must give it
    dtype: DType | None = None  # None: float32, or float64 beside float64 inputs
    encode: Callable[[Any], Any] | None = None  # checks the caller's value and makes it a number


@dataclass(frozen=True)
class Snippet:
    """A user's own GLSL statements, which assign `y` from `x0`, `x1`... and the parameters."""

    scalar: str
    packed: str | None = None
    shader_only: bool = False  # it has no NumPy kernel, and its op's `cpu` only raises
    loops: bool = False


@dataclass(frozen=True, eq=False)
class Op:
    """The record of one elementwise op: its NumPy kernel, dtypes, accuracy, cost and derivative.

    Its GLSL is the function `op_<name>` in `shaders/ops/`. What it computes is said once, in the
    docstring of its function in `glbackend/api/`.
    """

    name: str
    # Takes the inputs (arrays or NumPy scalars that broadcast together), then the parameters, then
    # `dtype=` if `takes_dtype`. It never writes to an input; its result is cast to the op's dtype.
    cpu: Callable[..., Array]
    # The dtypes it computes in. Integers reach an op that only has floats as float32.
    dtypes: frozenset[DType]
    arity: int = 1
    params: tuple[Param, ...] = ()
    nan: NanRule = NanRule.PROPAGATE
    ulp: float = 0  # the bound on a float32 result's error; 0 means correctly rounded
    absolute: float = 0  # an error this small passes too, where the result cancels
    cost: int = 1  # about how many shader instructions an element takes
    loop_kinds: str = ""  # the kinds of dtype, of "fiu", for which its GLSL has a loop
    result: Callable[[DType], DType] | None = None  # None: the dtype it computes in
    takes_dtype: frozenset[DType] = frozenset()  # the result dtypes a caller may choose from
    conditions: int = 0  # leading inputs that are bool, and take no part in promotion
    snippet: Snippet | None = None  # only for users' ops
    complex_cpu: Callable[..., Array] | None = None  # in place of `cpu`, where that is wrong
    takes_out: bool = False  # `cpu` can fill an array `out=`, which may be one of its inputs
    # For an op whose input is the element's index: a faster op for when the four lanes hold
    # the four consecutive indices of one texel.
    of_texel: "Op | None" = None
    # One rule per input, which returns that input's cotangent: `rule(f, g, y, *inputs, *params)`.
    # `f` has each op by name, `g` is the result's cotangent and `y` is the result. None stands for
    # a derivative of zero. Complex cotangents are not conjugated, so a holomorphic op's rule is
    # the same as the real one.
    derivative: tuple[Callable[..., Any] | None, ...] | None = None

    def cost_in(self, dtype: DType) -> int:
        """Estimate the instructions for `dtype`. Wide ones have more words, or more terms."""
        return self.cost * PLANES[dtype] * (2 if dtype.kind == "c" else 1)

    @property
    def loops_freely(self) -> bool:
        """Tell whether the op has a loop that the user wrote, and whose length nothing bounds."""
        return self.snippet is not None and self.snippet.loops

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def unchanged(f: Any, g: Any, *values: Any) -> Any:
    """Return the cotangent as it is. This is the derivative rule of an op whose slope is 1."""
    return g


OPS: dict[str, Op] = {}


def define(op: Op) -> Op:
    """Enter `op` in the table that `Backend.run`, the tests and the docs read."""
    OPS[op.name] = op
    return op
