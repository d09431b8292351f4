"""The pass that makes evenly spaced floats."""

import math

import numpy as np

from glbackend.core.dtypes import FLOAT16, FLOAT32
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import ints
from glbackend.glsl.skeletons import Skeleton
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import MAX_ELEMENTS, Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ramp import Ramp

_WORK = 50  # instructions
_MAX_EXPONENT = 252  # of two normal float32s together; past it the result is 0 or inf anyway


@lower_operation.register
def _ramp(operation: Ramp, kernel: Kernel, schedule: Schedule, index: Source) -> Slot:
    start, step = operation.start, operation.step
    pivot = round(min(max(-start / step, 0), MAX_ELEMENTS)) if step else 0
    nearest_zero = pivot * step + start
    exponent = math.frexp(max(abs(nearest_zero), abs(step)))[1]
    line = [part for value in (nearest_zero, step) for part in _parts(math.ldexp(value, -exponent))]
    exponent = min(max(exponent, -_MAX_EXPONENT), _MAX_EXPONENT)
    scales = [2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)]
    last = 0.0 if operation.last is None else operation.last
    with np.errstate(over="ignore", under="ignore"):
        exact = np.array([nearest_zero, last, start]).astype(kernel.dtype)
    ramp = Skeleton(schedule, kernel.dtype, "ramp", HALF=kernel.dtype == FLOAT16)
    ramp.uniforms |= {
        "u_line": np.array(line, FLOAT32).tobytes(),
        "u_scale": np.array(scales, FLOAT32).tobytes(),
        "u_exact_at": ints(pivot, -1 if operation.last is None else operation.count - 1, 0),
        "u_exact": exact.astype(FLOAT32).tobytes(),
    }
    ramp.read("place", index)
    ramp.spend(_WORK)
    return ramp.finish(kernel.size)[0]


def _parts(value: float) -> tuple[float, float]:
    """Split a double into its nearest float32 and the remainder."""
    high = float(np.float32(value))
    return high, value - high
