"""The passes that join, index and assign."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from glbackend.core.dtypes import INT32, DType
from glbackend.core.layout import Layout, Shape
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style
from glbackend.kernels.expression import (
    INDEX,
    OWN_INDEX,
    SELECT,
    Expression,
    Instruction,
    Operand,
)
from glbackend.kernels.index_maps import Path, Within
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.movement import (
    MAX_PARTS,
    Assign,
    Concat,
    Scatter,
    Take,
    TakeAlong,
    concat_regions,
)
from glbackend.kernels.writer import OperandWriter

# An operand past one of these is stored first, so that any four fit in one shader.
_MAX_TEXTURES = 4
_MAX_AXES = 32
_MAX_WORK = 400
_OWN_WORK = 100

_OWN_INDICES = Expression((), (), (Instruction(INDEX, INT32, (OWN_INDEX,)),))


class _Function(NamedTuple):
    """An operand as a skeleton calls it."""

    name: str
    expression: Expression
    entry: Entry
    aligned: bool = False  # it is given lanes' indices, but they are always those of one texel

    def add_to(self, shader: ShaderBuilder, sharers: int) -> None:
        entry = Entry.TEXEL if self.aligned else self.entry
        add_expression(shader, self.name, self.expression, entry, sharers)
        if self.aligned:
            signature = f"{value_type(self.expression.dtype)} {self.name}(ivec4 index)"
            shader.define(self.name, f"{signature} {{ return {self.name}(index.x >> 2); }}")


@dataclass(frozen=True)
class MovementProgram(Program):
    skeleton: str
    functions: tuple[_Function, ...]
    dtype: DType
    style: Style

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [self.dtype])
        shader.constants(V=value_type(self.dtype))
        for function in self.functions:
            function.add_to(shader, len(self.functions))
        shader.include(f"kernels/{self.skeleton}.glsl")
        return shader


class _Move:
    """One pass of a skeleton, as its operands are added."""

    def __init__(self, schedule: Schedule, uniforms: Uniforms) -> None:
        self._schedule = schedule
        self._uniforms = dict(uniforms)
        self._inputs: dict[str, Slot] = {}
        self._functions: list[_Function] = []
        self._work = _OWN_WORK

    def read_in_order(self, name: str, source: Source) -> None:
        """Add an operand that has an element for each of the result's."""
        self._add(_Function(name, source.operand.expression, Entry.TEXEL), source)

    def read_by_index(self, name: str, source: Source, edges: Iterable[int]) -> None:
        """Add an operand read at computed indices, in runs that are multiples of `edges`."""
        packed = self._schedule.target.lanes == 4
        aligned = packed and bool(source.slots) and all(edge % 4 == 0 for edge in edges)
        self._add(_Function(name, source.operand.expression, Entry.LANES, aligned), source)

    def finish(self, skeleton: str, dtype: DType, size: int) -> Slot:
        target = self._schedule.target
        program = MovementProgram(skeleton, tuple(self._functions), dtype, target.plain_style)
        output = target.slot(dtype, size)
        work = self._work * target.lanes
        self._schedule.add(program, self._inputs, [output], self._uniforms, work)
        return output

    def _add(self, function: _Function, source: Source) -> None:
        self._functions.append(function)
        self._work += source.work
        source.bind(function.name, self._inputs, self._uniforms)


@lower_operation.register
def _concat(operation: Concat, kernel: Kernel, schedule: Schedule, *parts: Source) -> Slot:
    rows = prod(kernel.shape[: operation.axis])
    level = [_light(schedule, part) for part in parts]
    while len(level) > MAX_PARTS:
        if len({part.operand.expression for part in level}) > 1:
            # Store them first, or each mixture of different expressions would compile a program.
            level = [stored(schedule, part) for part in level]
        groups = [level[at : at + MAX_PARTS] for at in range(0, len(level), MAX_PARTS)]
        level = [_joined(schedule, group, rows) for group in groups]
    return _joined(schedule, level, rows).slots[0]


def _joined(schedule: Schedule, parts: Sequence[Source], rows: int) -> Source:
    if len(parts) == 1:
        return parts[0]
    regions = concat_regions([part.operand.size for part in parts], rows)
    return _overlaid(schedule, parts[0], (regions[0],), parts[1:], regions[1:])


def _overlaid(
    schedule: Schedule, base: Source, path: Path, parts: Sequence[Source], regions: list[Within]
) -> Source:
    """Store `base`, read through `path`, with each of `parts` in place of its region."""
    writer, shape = OperandWriter(), (regions[0].size,)
    value, slots = writer.include(base.operand, path), base.slots
    for part, region in zip(parts, regions, strict=True):
        inside = writer.include(part.operand, (region,))
        value = writer.emit(SELECT, base.operand.dtype, writer.stage((region,)), inside, value)
        slots += part.slots
    return Source.of(schedule.store(Source(writer.operand(shape), slots)), shape)


@lower_operation.register
def _take(operation: Take, kernel: Kernel, schedule: Schedule, x: Source, index: Source) -> Slot:
    shared = not isinstance(operation, TakeAlong)
    move = _lookup(schedule, kernel, x, operation.axis, index, shared)
    return move.finish("take", kernel.dtype, kernel.size)


@lower_operation.register
def _scatter(
    operation: Scatter,
    kernel: Kernel,
    schedule: Schedule,
    base: Source,
    x: Source,
    positions: Source,
    inverse: Source,
) -> Slot:
    move = _lookup(schedule, kernel, x, operation.axis, inverse, shared=True)
    move.read_in_order("base", _light(schedule, base))
    return move.finish("scatter", kernel.dtype, kernel.size)


def _lookup(
    schedule: Schedule, kernel: Kernel, x: Source, axis: int, index: Source, shared: bool
) -> _Move:
    """A pass that reads `x` at `index` along `axis`; a `shared` index serves whole slices."""
    before, length, after = _around(x.operand.shape, axis)
    shape = (before, kernel.size // (before * after), after)
    origins = Source(Operand(_OWN_INDICES, x.operand.shape, (), (), ()), ())
    index = _light(schedule, index)
    move = _Move(schedule, {"u_step": ints(after)})
    move.read_in_order("origin", origins.viewed(Layout(shape, (length * after, 0, 1))))
    move.read_in_order("chosen", index.viewed(Layout(shape, (0, 1, 0))) if shared else index)
    move.read_by_index("x", _light(schedule, x), [after if shared else 1])
    return move


@lower_operation.register
def _assign(operation: Assign, kernel: Kernel, schedule: Schedule, base: Source, x: Source) -> Slot:
    region = Within(operation.layout, kernel.size)
    return _overlaid(schedule, _light(schedule, base), (), [_light(schedule, x)], [region]).slots[0]


def _around(shape: Shape, axis: int) -> tuple[int, int, int]:
    return prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])


def _light(schedule: Schedule, source: Source) -> Source:
    """`source`, stored first if it is too large to share a shader with three others."""
    expression = source.operand.expression
    axes = sum(stage.rows + 1 for stage in expression.stages)
    fits = source.textures <= _MAX_TEXTURES and axes <= _MAX_AXES and source.work <= _MAX_WORK
    if (max_loops := schedule.target.profile.max_loops) is not None:
        fits = fits and expression.loops <= max_loops // MAX_PARTS
    return source if fits else stored(schedule, source)


def stored(schedule: Schedule, source: Source) -> Source:
    operand = source.operand
    if operand.as_view() is not None and not operand.maps:
        return source
    return Source.of(schedule.store(source), operand.shape)
