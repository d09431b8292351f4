"""The passes of a Fourier transform along one axis."""

from math import pi, prod

import numpy as np

from glbackend.core.dtypes import COMPLEX64, COMPLEX128, DOUBLES, FLOAT32, FLOAT64, PLANES, DType
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.fourier.plan import (
    Conditions,
    Radix,
    RadixForm,
    Route,
    complex_route,
    real_route,
)
from glbackend.glsl.fourier.programs import THREADS, LinesProgram, RadixProgram, Step
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.skeletons import stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.fourier import TAKE_REALS, Fourier
from glbackend.kernels.kernel import Kernel

_TERM_WORK = 80  # instructions, for each lane
_LINE_WORK = 200
_MAX_REPEATED_WORK = 400  # of an operand that a pass reads twice


def conditions_for(operation: Fourier, kernel: Kernel, target: Target) -> Conditions:
    inner = prod(kernel.shape[operation.axis + 1 :])
    size = kernel.size // kernel.shape[operation.axis] * operation.length
    return Conditions.of(target.lanes, target.workgroups, kernel.dtype in DOUBLES, inner, size)


@lower_operation.register
def _fourier(operation: Fourier, kernel: Kernel, schedule: Schedule, x: Source) -> Slot:
    shape, axis, length = kernel.shape, operation.axis, operation.length
    conditions, scale = conditions_for(operation, kernel, schedule.target), operation.scale
    lines = _Lines(schedule, prod(shape[:axis]), prod(shape[axis + 1 :]), kernel.dtype)
    sign, half = operation.sign, length // 2
    if not operation.is_real:
        return lines.transform(x, complex_route(length, conditions), sign, scale).slots[0]
    _, route, is_halved = real_route(length, conditions)
    if operation.function in TAKE_REALS and is_halved:
        pairs = lines.transform(x, route, sign, in_pairs=True)
        result = lines.step("split_spectrum", pairs, half + 1, length, sign, scale / 2)
    elif operation.function in TAKE_REALS:
        whole = lines.transform(x, route, sign)
        result = lines.step("half_spectrum", whole, half + 1, length, scale=scale)
    elif is_halved:
        pairs = lines.transform(lines.step("merged_spectrum", x, half, length, sign), route, sign)
        result = lines.step("unpaired", pairs, length, scale=scale, dtype=kernel.dtype)
    else:
        whole = lines.step("whole_spectrum", x, length, length)
        result = lines.transform(whole, route, sign, scale, kernel.dtype)
    return result.slots[0]


class _Lines:
    """Adds passes over arrays of the shape `(outer, any length, inner)`."""

    def __init__(self, schedule: Schedule, outer: int, inner: int, precision: DType) -> None:
        self._schedule = schedule
        self._target = schedule.target
        self._outer, self._inner = outer, inner
        self._complex = COMPLEX128 if precision in DOUBLES else COMPLEX64

    def transform(
        self,
        x: Source,
        route: Route,
        sign: int,
        scale: float = 1.0,
        dtype: DType | None = None,
        in_pairs: bool = False,
    ) -> Source:
        """Transform `x`, or its real elements `in_pairs`. A real `dtype` keeps the real part."""
        if in_pairs and (route.padded or self._inner > 1):
            x, in_pairs = self.step("paired", x, self._length(x) // 2), False
        if route.padded:
            return self._convolved(x, route, sign, scale, dtype)
        if not route.radices:
            return self.step("copied", x, 1, dtype=dtype)
        x, done = stored(self._schedule, x), 1  # since it is read once for each term
        *earlier, last = route.radices
        for radix in earlier:
            x = self._radix_pass(x, radix, done, sign, 1.0, self._complex, in_pairs)
            done, in_pairs = done * radix.size, False
        return self._radix_pass(x, last, done, sign, scale, dtype or self._complex, in_pairs)

    def step(
        self,
        step: Step,
        x: Source | None,
        length: int,
        points: int = 1,
        sign: int = 1,
        scale: float = 1.0,
        dtype: DType | None = None,
        spectrum: Source | None = None,
    ) -> Source:
        """Add a pass that makes lines of `length` from `x`'s, for a signal of `points`."""
        inputs: dict[str, Slot] = {}
        uniforms = self._numbers(2 * points if "chirp" in step else points, sign, scale)
        if x is not None:
            x = x if x.work <= _MAX_REPEATED_WORK else stored(self._schedule, x)
            x.bind("x", inputs, uniforms)
        if spectrum is not None:
            spectrum.bind("spectrum", inputs, uniforms)
        uniforms["u_inner"] = divisor_uniform(self._inner)
        uniforms["u_length"] = divisor_uniform(length)
        uniforms["u_source_length"] = ints(0 if x is None else self._length(x))
        uniforms["u_points"] = ints(points)
        size = self._outer * length * self._inner
        output = self._target.slot(dtype or self._complex, size)
        expression = None if x is None else x.operand.expression
        program = LinesProgram(
            step, expression, output.dtype, self._target.style_for(inputs, [output])
        )
        work = (_LINE_WORK + (0 if x is None else 2 * x.work)) * self._target.lanes
        self._schedule.add(program, inputs, [output], uniforms, work)
        return Source.of(output, (size,))

    def _convolved(
        self, x: Source, route: Route, sign: int, scale: float, dtype: DType | None
    ) -> Source:
        """Transform by Bluestein's method: multiply by a chirp, convolve, and multiply again."""
        length, padded, direct = self._length(x), route.padded, route._replace(padded=0)
        one = _Lines(self._schedule, 1, 1, self._complex)
        conditions = Conditions.of(
            self._target.lanes, self._target.workgroups, self._complex in DOUBLES, 1, padded
        )
        chirp = one.step("chirp_filter", None, padded, length, -sign)
        spectrum = one.transform(chirp, complex_route(padded, conditions), -1, 1 / padded)
        x = self.transform(self.step("chirped", x, padded, length, sign), direct, -1)
        x = self.transform(self.step("filtered", x, padded, spectrum=spectrum), direct, 1)
        return self.step("chirped", x, length, length, sign, scale, dtype)

    def _radix_pass(
        self,
        x: Source,
        radix: Radix,
        done: int,
        sign: int,
        scale: float,
        dtype: DType,
        in_pairs: bool,
    ) -> Source:
        size, lanes = x.operand.size // (1 + in_pairs), self._target.lanes
        inputs: dict[str, Slot] = {}
        uniforms = self._numbers(done * radix.size, sign, scale)
        x.bind("x", inputs, uniforms)
        uniforms["u_run"] = divisor_uniform(size // (self._outer * done * radix.size))
        uniforms["u_done"] = divisor_uniform(done)
        work, groups = radix.size * _TERM_WORK * PLANES[dtype] * lanes, 0
        if radix.form == RadixForm.BUTTERFLY:
            count = size // (radix.size * lanes)
            uniforms["u_butterflies"] = ints(count)
            work, groups = 2 * work * THREADS, -(-count // THREADS)
        else:
            uniforms["u_frequencies"] = divisor_uniform(done * radix.size)
        if radix.form == RadixForm.LOOP:
            uniforms["u_radix"] = ints(radix.size)
            radix = radix._replace(size=0)
        output = self._target.slot(dtype, size)
        style = self._target.style_for(inputs, [output])
        program = RadixProgram(radix, x.operand.dtype, in_pairs, dtype, style)
        self._schedule.add(program, inputs, [output], uniforms, work, groups)
        return Source.of(output, (size,))

    def _length(self, x: Source) -> int:
        return x.operand.size // (self._outer * self._inner)

    def _numbers(self, turn: int, sign: int, scale: float) -> Uniforms:
        """Make the uniforms of `fourier_numbers.glsl`, for the `turn`th roots of unity."""
        part = FLOAT64 if self._complex in DOUBLES else FLOAT32
        return {
            "u_turn": ints(turn, sign) + np.float32(4 / turn).tobytes(),
            "u_angle": np.array(pi / 2 / turn, part).tobytes().ljust(8, b"\0"),
            "u_scale": np.array(scale, part).tobytes().ljust(8, b"\0"),
        }
