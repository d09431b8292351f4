"""The pass that interpolates a picture. Each lane reads each of its taps."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import get_args

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.epilogue import take_epilogue
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.pictures import EMULATED_WORK, add_arithmetic, add_exact, period_row
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, count_textures
from glbackend.glsl.store_first import cheap_to_reread
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pictures import Mode, Period, Resample

_AXIS_WORK, _TAP_WORK = 60, 10  # instructions
_COORDINATE_STEPS = 10  # in float64, for each axis
# These leave texture units and uniforms for the picture and the epilogue.
_MAX_COORDINATE_TEXTURES = 10
_MAX_COORDINATE_ROWS = 64


@dataclass(frozen=True)
class ResampleProgram(Program):
    """The shader of a `Resample`, whose loops over axes and taps are written here."""

    x: Expression
    cval: Expression
    geometry: tuple[tuple[Expression, ...], ...]  # for each interpolated axis
    epilogue: Expression
    kind: str
    axes: tuple[int, ...]
    columns: tuple[int, ...]
    ranks: tuple[int, int]  # the picture's and the result's
    order: int
    periodic: bool
    dtype: DType
    exact: bool
    doubles: bool
    style: Style

    @property
    def needs_position(self) -> bool:
        """Tell whether a coordinate, or an axis that is not interpolated, follows the result's."""
        return self.kind != "given" or len(self.axes) < self.ranks[0]

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [self.epilogue.dtype])
        shader.constants(ORDER=self.order, PERIODIC=self.periodic)
        if self.dtype.kind != "f":
            limits = np.iinfo(self.dtype)
            shader.constants(LEAST=f"({limits.min + 1} - 1)", GREATEST=limits.max)
        shader.table("u_axes", 3 * len(self.axes))
        if self.needs_position:
            shader.table("u_result", self.ranks[1])
        add_expression(shader, "x", self.x, Entry.LANES, fetch_loops=False)
        add_expression(shader, "cval", self.cval, Entry.TEXEL)
        add_expression(shader, "epilogue", self.epilogue, Entry.TEXEL, sharers=3)
        for at, expressions in enumerate(self.geometry):
            for number, expression in enumerate(expressions):
                add_expression(shader, f"axis{at}_{number}", expression, Entry.TEXEL, sharers=4)
        add_exact(shader, self.doubles)
        add_arithmetic(shader, self.dtype, self.exact)
        shader.include("kernels/resample.glsl")
        lines = ["void kernel(ivec2 position) {", *self._coordinates(), *self._sum()]
        shader.define("kernel", "\n    ".join(lines) + "\n}")
        return shader

    def _coordinates(self) -> Iterator[str]:
        """Write lines that define each interpolated axis's `Taps`, and `index0` for the rest."""
        yield "int texel = texel_at(position);"
        yield "I rest = texel * LANES + LANE_OFFSETS, index0 = I(0);"
        for axis in reversed(range(self.ranks[1] if self.needs_position else 0)):
            yield f"I o{axis} = rest;"
            if axis:
                yield f"rest = divided(rest, u_result({axis}));"
                yield f"o{axis} -= rest * u_result({axis}).x;"
            if axis < self.ranks[0] and axis not in self.axes:
                yield f"index0 += o{axis} * u_result({axis}).w;"
        for at, axis in enumerate(self.axes):
            coordinate, *more = (
                f"exact(axis{at}_{n}(texel))" for n in range(len(self.geometry[at]))
            )
            if self.kind == "scaled":
                coordinate = (
                    f"plus(times(plus(exact(o{axis}), {coordinate}), {more[0]}), {more[1]})"
                )
            for column, factor in zip(self.columns, more, strict=False):
                coordinate = f"plus({coordinate}, times(exact(o{column}), {factor}))"
            yield f"Taps taps{at} = taps_at({coordinate}, {at});"

    def _sum(self) -> Iterator[str]:
        """Write the lines that sum all taps, with the products in SciPy's order."""
        count = len(self.axes)
        yield "Real total = constant(0.0);"
        yield "B outside0 = B(false), lost = B(false);"
        yield from (f"lost = either(lost, taps{at}.lost);" for at in range(count))
        term = f"tap_at(index{count}, outside{count})"
        for at in range(count):
            # With u_zero a loop is not unrolled, which would make a long shader longer.
            first = "u_zero" if (self.order + 1) ** (count - at) > (2 if self.exact else 4) else "0"
            yield f"for (int tap{at} = {first}; tap{at} <= ORDER; tap{at}++) {{"
            yield f"I at{at} = taps{at}.first + tap{at};"
            yield f"I index{at + 1} = index{at} + distance_to(at{at}, {at});"
            yield f"B outside{at + 1} = either(outside{at}, is_outside(at{at}, axis_length({at})));"
            if self.order:
                term = f"times({term}, weight_of(taps{at}, tap{at}))"
        yield f"total = plus(total, {term});" if self.order else f"total = {term};"
        yield "}" * count
        yield "store0(position, epilogue(texel, result_of(total, lost)));"


@lower_operation.register
def _resample(
    operation: Resample, kernel: Kernel, schedule: Schedule, x: Source, cval: Source, *rest: Source
) -> Slot:
    target, shape, axes = schedule.target, x.operand.shape, operation.axes
    strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    x, geometry = cheap_to_reread(schedule, x), _fitting(schedule, rest)
    inputs: dict[str, Slot] = {}
    uniforms: Uniforms = {
        "u_mode": ints(get_args(Mode).index(operation.mode)),
        "u_axes": b"".join(
            ints(shape[axis], strides[axis], operation.margin, 0)
            + period_row(operation.mode, shape[axis])
            + period_row(operation.tap_mode, shape[axis])
            for axis in axes
        ),
    }
    x.bind("x", inputs, uniforms)
    cval.bind("cval", inputs, uniforms)
    each = operation.operands_an_axis
    by_axis = [geometry[start : start + each] for start in range(0, len(geometry), each)]
    for at, sources in enumerate(by_axis):
        for number, source in enumerate(sources):
            source.bind(f"axis{at}_{number}", inputs, uniforms)
    epilogue = take_epilogue(schedule, kernel.dtype, count_textures(inputs.values()))
    epilogue.bind("epilogue", inputs, uniforms)
    output = target.slot(epilogue.operand.dtype, kernel.size)
    program = ResampleProgram(
        x.operand.expression,
        cval.operand.expression,
        tuple(tuple(source.operand.expression for source in sources) for sources in by_axis),
        epilogue.operand.expression,
        operation.kind,
        axes,
        operation.columns,
        (len(shape), len(kernel.shape)),
        operation.order,
        Period.of(operation.mode, 1) is not None,
        kernel.dtype,
        operation.exact,
        target.profile.doubles,
        target.style_for(inputs, [output]),
    )
    if program.needs_position:
        uniforms["u_result"] = b"".join(
            divisor_uniform(size)[:12] + ints(strides[axis] if axis < len(strides) else 0)
            for axis, size in enumerate(kernel.shape)
        )
    work = len(axes) * _AXIS_WORK + operation.taps * (x.work + _TAP_WORK) + epilogue.work
    if not target.profile.doubles:
        steps = len(axes) * _COORDINATE_STEPS + operation.exact * operation.taps * (len(axes) + 2)
        work += steps * EMULATED_WORK
    schedule.add(program, inputs, [output], uniforms, work * target.lanes)
    return output


def _fitting(schedule: Schedule, coordinates: tuple[Source, ...]) -> list[Source]:
    """Store the coordinates first if, fused, they would be too much for one shader."""
    expressions = [source.operand.expression for source in coordinates]
    if (
        sum(source.textures for source in coordinates) <= _MAX_COORDINATE_TEXTURES
        and sum(stage.rows for x in expressions for stage in x.stages) <= _MAX_COORDINATE_ROWS
        and sum(x.loops for x in expressions) <= len(coordinates)
    ):
        return list(coordinates)
    return [Source.of(schedule.store(source), source.operand.shape) for source in coordinates]
