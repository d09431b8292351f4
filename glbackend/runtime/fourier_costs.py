"""Estimates what a Fourier transform costs, beyond reading its operand and writing its result."""

from math import log2

from glbackend.core.dtypes import DOUBLES
from glbackend.cpu.fourier import STEP_NANOSECONDS, blocks_and_threads
from glbackend.cpu.threads import speedup
from glbackend.glsl.fourier.lowering import conditions_for
from glbackend.glsl.fourier.plan import complex_route, real_route
from glbackend.glsl.storage import Target
from glbackend.kernels.fourier import Fourier
from glbackend.kernels.kernel import Effort, Kernel

_HIDDEN_SLOWDOWN = 16  # doubles this many times slower take as long as their memory traffic

# Nanoseconds on NumPy, for an element and each doubling of its line.
_DOUBLE_STEP = 0.7
_LONE_LINE = 2.0  # times that: NumPy's vector instructions work across lines
_STRIDED = 1.5  # times that, along any axis but the last
_CONVOLUTION = 4.0  # times that, for a length that needs Bluestein's method
_CALL = 4_000.0  # once for each transform


def fourier_effort(operation: Fourier, kernel: Kernel, target: Target | None) -> Effort:
    if target is None:
        return Effort()
    length, doubles = operation.length, kernel.dtype in DOUBLES
    lines = kernel.size // kernel.shape[operation.axis]
    conditions = conditions_for(operation, kernel, target)
    if operation.is_real:
        cost, route, _ = real_route(length, conditions)
    else:
        route = complex_route(length, conditions)
        cost = route.cost
    launches = route.launches + operation.is_real
    if not conditions.is_large:  # its cost is mostly the launches
        cost /= 4
    if doubles:
        cost *= 2 * (1 + target.profile.double_slowdown / _HIDDEN_SLOWDOWN)

    # NumPy does a transform that it need not scale in double precision.
    step = _DOUBLE_STEP if doubles or operation.scale == 1 else STEP_NANOSECONDS
    step *= (_LONE_LINE if lines == 1 else 1) * (_STRIDED if conditions.inner > 1 else 1)
    step *= (_CONVOLUTION if route.padded else 1) / (1 + operation.is_real)
    step /= speedup(blocks_and_threads(operation, kernel)[2])
    size = lines * length
    numpy = _CALL + size * log2(length) * step
    return Effort(size * cost, numpy_nanoseconds=numpy, launches=max(launches - 1, 0))
