"""What the shaders of filters and of interpolation share."""

from glbackend.core.dtypes import FLOAT32, FLOAT64, UINT32, DType
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.passes import ints
from glbackend.kernels.pictures import Mode, Period

EMULATED_WORK = 90  # instructions in one float64 step, on a driver without doubles


def add_arithmetic(shader: ShaderBuilder, result: DType, exact: bool) -> None:
    """Add the type `Real`, and the constants that describe the result. Add `Exact` first."""
    shader.constants(
        EXACT=exact,
        R=value_type(result),
        INTEGER_BITS=0 if result.kind == "f" else 8 * result.itemsize,
    )
    shader.add_lanes(FLOAT32)
    shader.include("kernels/real.glsl")


def add_exact(shader: ShaderBuilder, doubles: bool) -> None:
    """Add the type `Exact`: float64, in the driver's doubles or in integers."""
    shader.add_lanes(FLOAT64 if doubles else UINT32)
    shader.include(f"kernels/exact_{'native' if doubles else 'emulated'}.glsl")


def period_row(mode: Mode, size: int) -> bytes:
    """Encode how an axis repeats, as the `period` of `kernels/boundary.glsl`."""
    length, turn = Period.of(mode, size) or Period(1, 0)
    return divisor_uniform(length)[:12] + ints(turn)
